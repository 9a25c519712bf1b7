"""URLs in a page: links, feeds, frames, canonical and refresh."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dewline.model.document import Link, Region
from dewline.parse.html import read_html
from dewline.urls.normalize import normalize_url

URL = "https://example.org/a/page?x=1"


def extract_urls(markup, url=URL):
    return [link.url for link in read_html(markup, url).links]


def test_a_relative_base_is_resolved_before_a_query_only_link():
    assert extract_urls('<base href="../b/list"><a href="?p=2">2</a>') == [
        "https://example.org/b/list?p=2"
    ]


def test_pages_of_one_directory_each_resolve_a_query_against_themselves():
    for name in ("one", "two"):
        url = f"https://example.org/a/{name}"
        assert extract_urls('<a href=" ?p=2">2</a>', url) == [f"{url}?p=2"]


@settings(max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from([*"ab./?#:%@ \t\\-_é", "..", "https:", "%2e", URL[:19]])).map("".join)
)
def test_fast_paths_match_url_normalization(href):
    expected = normalize_url(href.partition("#")[0], URL)
    assert extract_urls(f'<a href="{href}">x</a>') == (
        [] if expected in (None, URL) else [expected]
    )


def test_invalid_link_does_not_affect_others():
    markup = """<a href="http://bad]/">1</a><a href="mailto:a@b.c">2</a><a href="#top">3</a>
    <a href="page?x=1">4</a><form action="/buy"></form><a href="ok">5</a>
    <map><area href="/north" alt="North"></map><link rel="next" href="/2" title="Two">"""
    assert read_html(markup, URL).links == [
        Link("https://example.org/a/ok", "5"),
        Link("https://example.org/north", "North"),
        Link("https://example.org/2", "Two", Region.TEMPLATE),
    ]


def test_links_are_deduplicated_with_best_anchor_and_region():
    markup = f"""<nav><a href="/guide">Guide</a></nav>
    <p><a href="/guide#top">here</a> or <a href="/guide?utm_source=x">the field guide</a>
    <a href="/pic"><img alt="A heron"></a> <a href="/long">{"word " * 100}</a>"""
    guide, picture, long = read_html(markup, URL).links
    assert guide == Link("https://example.org/guide", "the field guide", Region.MAIN)
    assert (picture.anchor, len(long.anchor)) == ("A heron", 120)


def test_only_links_in_the_content_are_main():
    markup = f"""<article><p>{"Some thoughts on the matter at hand. " * 10}</p>
    <ul><li><a href="https://cited.example/">A link of the week</a></ul>
    <a href="https://social.example/intent/post?url=https%3A%2F%2Fexample.org">Tell</a></article>
    <ul class="blogroll"><li><a href="https://friend.example/">Friend</a></ul>
    <ol class="commentlist"><li><a rel="external UGC" href="https://reader.example/">Me</a></ol>"""
    links_by_host = {link.url.split("/")[2]: link for link in read_html(markup, URL).links}
    assert {host: link.region for host, link in links_by_host.items()} == {
        "cited.example": Region.MAIN,
        "social.example": Region.TEMPLATE,
        "friend.example": Region.TEMPLATE,
        "reader.example": Region.COMMENTS,
    }
    assert [host for host, link in links_by_host.items() if link.nofollow] == ["reader.example"]


def test_feeds_are_discovered_but_not_those_of_comments():
    page = read_html(
        """<link rel="alternate" type="application/rss+xml" href="/feed/" title="Notes » Feed">
        <link rel="ALTERNATE" type="application/feed+json" href="feed.json">
        <link rel="alternate" type="application/rss+xml" href="/comments/feed/">
        <link rel="alternate" type="application/rss+xml" href="f/" title="Notes » A Comments Feed">
        <link rel="alternate" type="application/json" href="/wp-json/posts/1">
        <link rel="alternate" hreflang="de" href="/de">""",
        URL,
    )
    assert page.feeds == ["https://example.org/feed/", "https://example.org/a/feed.json"]


def test_a_frameset_names_its_frames():
    page = read_html(
        """<title>Home</title><frameset><frame src="menu.html"><frame src="main.html">
        <frame src="about:blank"><noframes><p>No frames?</p></noframes></frameset>""",
        URL,
    )
    assert page.frames == ["https://example.org/a/menu.html", "https://example.org/a/main.html"]
    assert (page.title, page.interstitial) == ("Home", None)


def test_iframe_is_followed_only_if_same_site_and_page_is_short():
    frames = '<iframe src="/inner"></iframe><iframe src="https://video.example/"></iframe>'
    assert read_html(frames, URL).frames == ["https://example.org/inner"]
    assert read_html(f"<p>{'Plenty to read. ' * 30}</p>{frames}", URL).frames == []


def test_the_first_canonical_is_used_and_one_in_the_text_is_not():
    two = '<link rel="canonical" href="/one"><link rel="canonical" href="/two"><p>Text'
    assert read_html(two, URL).canonical == "https://example.org/one"
    assert read_html('<div><link rel="canonical" href="/spam"></div>', URL).canonical is None


@pytest.mark.parametrize(
    ("markup", "refresh"),
    [
        ("<META HTTP-EQUIV=REFRESH CONTENT=0;URL=new.html>", (0, "https://example.org/a/new.html")),
        ("<meta http-equiv=refresh content=\"5; url='/b'\">", (5, "https://example.org/b")),
        ("<meta http-equiv=refresh content=300>", None),
        ('<noscript><meta http-equiv=refresh content="0;url=/nojs"></noscript>', None),
    ],
)
def test_meta_refresh_is_reported_only_for_another_url(markup, refresh):
    assert read_html(markup, URL).refresh == refresh


def test_noindex_keeps_links_and_other_agents_rules_are_ignored():
    markup = """<meta name="ROBOTS" content="noindex,follow"><meta name="mybot" content="noarchive">
    <meta name="otherbot" content="nofollow"><a href="/next">On</a>"""
    page = read_html(markup, URL, agent="MyBot")
    rules = page.directives
    assert (rules.noindex, rules.noarchive, rules.nofollow) == (True, True, False)
    assert len(page.links) == 1
