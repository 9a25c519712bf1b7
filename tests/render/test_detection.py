"""Which pages are candidates for rendering, and what counts as added content."""

import pytest

from dewline.model.messages import build_parsed_page
from dewline.model.rendering import RenderHint
from dewline.parse.html import read_html
from dewline.render.detection import has_added_content, is_render_candidate
from dewline.urls.normalize import normalize_route_url

URL = "https://example.org/"
SCRIPT = '<script src="/app.js"></script>'
SHORT = "<h1>Herbs</h1><p>We sell dried herbs by the kilogram, all through the year.</p>"
LONG = SHORT + "".join(
    f"<p>Paragraph {n} describes one more herb in detail.</p>" for n in range(60)
)


def parse_page(html):
    return build_parsed_page(read_html(html, URL), URL)


@pytest.mark.parametrize(
    ("html", "lowest_hint"),
    [
        (f'<div id="root"></div>{SCRIPT}', RenderHint.SHELL),
        (f'{SHORT}<div id="prices"></div>{SCRIPT}', RenderHint.SHORT_PAGE),
        (f"{SHORT}<div><p>Loading…</p></div>{SCRIPT}", RenderHint.SHORT_PAGE),
        (f"{SHORT}<price-table></price-table>{SCRIPT}", RenderHint.SHORT_PAGE),
        (f"{LONG}<nav> </nav>{SCRIPT}", RenderHint.ANY_PAGE),
        (f"{SHORT}{SCRIPT}", RenderHint.ALWAYS),
        (
            f'{SHORT}<div class="clear"></div><div id="search-results"></div>{SCRIPT}',
            RenderHint.ALWAYS,
        ),
        (f'{SHORT}<div id="prices"></div><script type="application/ld+json">1</script>', None),
        ("<title>Just a moment...</title><script>window._cf_chl_opt = {}</script>", None),
    ],
)
def test_lowest_hint_at_which_a_page_is_rendered(html, lowest_hint):
    hints = list(RenderHint)[1:]
    accepted = [
        hint for hint in hints if is_render_candidate(hint, html.encode(), parse_page(html))
    ]
    assert accepted == [hint for hint in hints if lowest_hint and hint >= lowest_hint]


@pytest.mark.parametrize(
    ("static", "addition", "expected"),
    [
        (SHORT, "<p>Caraway costs two pounds, and fennel costs three pounds.</p>", True),
        (LONG, "<p>This site uses cookies to remember your preferences.</p>", False),
        (LONG, '<nav><a href="/guide">Guide</a></nav>', True),
        (LONG, '<a href="https://ads.example/">Offer</a>', False),
    ],
    ids=["text", "notice", "menu", "external link"],
)
def test_added_content(static, addition, expected):
    assert has_added_content(URL, parse_page(static), parse_page(static + addition)) is expected


def test_text_that_replaces_the_static_text_is_added_content():
    rendered = "<p>Caraway costs two pounds, and fennel costs three pounds.</p>"
    assert has_added_content(URL, parse_page(SHORT), parse_page(rendered))


@pytest.mark.parametrize(
    ("href", "expected"),
    [("#/a/b?c=1", "#/a/b?c=1"), ("#!/a", "#!/a"), ("#/a#top", "#/a"), ("#/", ""), ("#top", "")],
)
def test_route_fragment_is_kept(href, expected):
    assert normalize_route_url(href, URL) == URL + expected
