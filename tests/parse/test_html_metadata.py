"""A page's title, date, language, kind and works."""

import json
from datetime import UTC, datetime

import pytest

from dewline.analysis.language import detect_text_language
from dewline.model.states import Kind
from dewline.parse.html import read_html

URL = "https://example.org/page"
POST = '<meta property="og:title" content="Herons">'
TEXT = "<p>The herons came back to the reservoir this week, and that was early for them.</p>" * 4
GERMAN = (
    "Die Reiher sind in dieser Woche an den Stausee zurückgekehrt, einen Monat früher als "
    "erwartet. Der Fußweg unter der Kolonie bleibt gesperrt, bis die Jungvögel ausgeflogen sind."
)


def build_json_ld(entity):
    return f'<script type="application/ld+json">{json.dumps(entity)}</script>'


def extract_published(markup, url=URL):
    timestamp = read_html(markup, url).published
    return timestamp and f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M}"


def test_missing_title_falls_back_to_h1_not_svg_title():
    page = read_html(
        '<meta name="Description" content=" Of\n birds"><svg><title>Icon</title></svg><h1>Herons',
        URL,
    )
    assert (page.title, page.description) == ("Herons", "Of birds")


@pytest.mark.parametrize(
    "markup",
    [
        '<meta property="article:published_time" content="2024-03-05T09:30:00+01:00">',
        build_json_ld(
            {"@graph": [{"dateModified": "2025-01-01", "datePublished": "2024-03-05T08:30Z"}]}
        ),
        '<h1>Herons</h1><time datetime="2024-03-05 08:30">Tuesday</time>',
    ],
)
def test_a_declared_time_is_kept_to_the_minute(markup):
    assert extract_published(markup + TEXT) == "2024-03-05 08:30"


@pytest.mark.parametrize(
    "byline",
    [
        *("March 5th, 2024", "5 Mar 2024", "5. März 2024", "le 5 mars 2024", "5 de marzo de 2024"),
        *("5 марта 2024", "2024年3月5日", "05.03.2024", "05.03.24", "3/5/2024"),
        "Posted 2024-03-05, updated 2025-01-01",
    ],
)
def test_byline_date_formats_are_parsed(byline):
    for template in ("", POST):
        assert (
            extract_published(f"{template}<h1>Herons</h1><p>{byline}</p>{TEXT}")
            == "2024-03-05 00:00"
        )


def test_page_language_decides_day_month_order():
    assert extract_published(f'<html lang="en-GB"><p>5/3/2024</p>{TEXT}') == "2024-03-05 00:00"


def test_byline_overrides_a_generic_date_meta_tag():
    markup = f'{POST}<meta name="date" content="2025-01-01"><h1>Herons</h1>5 March 2024{TEXT}'
    assert extract_published(markup) == "2024-03-05 00:00"


def test_a_timeline_is_not_dated_by_its_first_row():
    rows = "".join(f"<tr><td>2024-03-0{n}<td>Version {n}" for n in (1, 2, 3))
    assert extract_published(f"<h1>Releases</h1><table>{rows}</table>") is None


def test_date_is_taken_from_url():
    assert extract_published(TEXT, "https://example.org/2024/03/05/herons") == "2024-03-05 00:00"


def test_date_near_headline_overrides_banner_date():
    banner = f'<div class="date">1 June 2025</div>{"<b>.</b>" * 30}'
    assert (
        extract_published(f"{POST}{banner}<h1>Herons</h1>5 March 2024{TEXT}") == "2024-03-05 00:00"
    )


@pytest.mark.parametrize("template", ["", POST, '<meta name="generator" content="MkDocs">'])
@pytest.mark.parametrize(
    "footer",
    [
        "<footer>© 5 March 2024</footer>",
        "<p>Last updated on March 5, 2024.</p>",
        '<p>Last modified: <time datetime="2024-03-05">Tuesday</time></p>',
        "<h3>Last update:</h3><p>March 5, 2024</p>",
        '<meta name="date" content="2024-13-45">',
    ],
)
def test_an_undated_page_stays_undated(template, footer):
    assert extract_published(f"{template}<h1>Herons</h1>{TEXT}{footer}") is None


@pytest.mark.parametrize(
    ("text", "declared", "language"),
    [
        ("The herons came back to the reservoir this week.", "", "en"),
        (GERMAN, "", "de"),
        (GERMAN, "en-US", "de"),
        ("アオサギが今週、貯水池に戻ってきました。", "", "ja"),
        ("Columbia disaster investigators examine debris.", "", ""),
        ("Commemorative coins become collectibles in France.", "", ""),
        ("Quebec City founded by Samuel de Champlain in New France (present-day Canada).", "", ""),
        ("Das ist ein kleines Haus mit einem Garten.", "", "de"),
        ("Les chats dorment dans la maison.", "", "fr"),
        ("Οι ερωδιοί επέστρεψαν στη λίμνη.", "", "el"),
        ("Olá", "PT_br", "pt"),
        (GERMAN, "gsw", "gsw"),
        ("os.path\nre.sub\nzlib.crc32\n" * 20, "en", "en"),
        ("12345", "{{ lang }}", ""),
        ("ALTER [ COLUMN ] column_name SET STORAGE { PLAIN | EXTERNAL | MAIN }\n" * 9, "", ""),
        ("", "", ""),
    ],
)
def test_declared_language_is_used_unless_text_contradicts_it(text, declared, language):
    assert detect_text_language(text, declared) == language


@pytest.mark.parametrize(
    ("markup", "url", "kind"),
    [
        ('<meta name="generator" content="Docusaurus v3">', URL, Kind.DOCS),
        ('<link rel="up" href="..">', URL, Kind.DOCS),
        ('<meta name="generator" content="Discourse 3">', URL, Kind.FORUM),
        (
            '<meta name="generator" content="WordPress">' + build_json_ld({"@type": "NewsArticle"}),
            URL,
            Kind.NEWS,
        ),
        ('<div itemscope itemtype="https://schema.org/BlogPosting">', URL, Kind.BLOG),
        (build_json_ld({"@type": "Product", "offers": {"@type": "Offer"}}), URL, Kind.SHOP),
        ("", "https://blog.example.org/herons", Kind.BLOG),
        (TEXT, URL, Kind.OTHER),
    ],
)
def test_page_kind_is_classified(markup, url, kind):
    assert read_html(markup, url).kind is kind


def test_works_are_identified_by_isbn_or_same_as():
    film = "https://films.example/title/tt01/"
    markup = (
        build_json_ld(
            {"@type": "Review", "itemReviewed": {"@type": "Movie", "name": "Kes", "sameAs": film}}
        )
        + build_json_ld(
            [{"@type": ["Book"], "name": "Nameless"}, {"@type": "Person", "sameAs": URL}]
        )
        + '<script type="application/ld+json">{broken</script>'
        + """<div itemscope itemtype="http://schema.org/Book"><b itemprop="name">Tides</b>
        <span itemprop="isbn">0-306-40615-2</span></div>"""
    )
    assert read_html(markup, URL).items == [(film, "Kes"), ("isbn:0306406152", "Tides")]
