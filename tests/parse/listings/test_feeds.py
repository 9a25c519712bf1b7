import json
from datetime import datetime

import pytest

from dewline.errors import UnreadableError
from dewline.model.document import Entry, Listing
from dewline.parse.html import read_html
from dewline.parse.listings.parser import parse_listing
from dewline.urls.inline_entries import is_inline_entry_url

SITE = "https://example.org"
MARCH, APRIL = 1709251200.0, 1711929600.0  # the first of each, in 2024


def parse_feed(text):
    return parse_listing(text.encode(), f"{SITE}/blog/feed")


def parse_rss_items(*items):
    body = "".join(f"<item>{item}</item>" for item in items)
    return parse_feed(f"<rss><channel>{body}</channel></rss>").entries


def parse_atom_entry(entry):
    return parse_feed(
        f'<feed xmlns="http://www.w3.org/2005/Atom"><entry>{entry}</entry></feed>'
    ).entries


def test_rss_home_hub_and_longest_body_are_parsed():
    listing = parse_feed("""
        <?xml version="1.0"?><!-- generator -->
        <rss xmlns:a10="http://www.w3.org/2005/Atom" xmlns:m="http://search.yahoo.com/mrss/"
             xmlns:c="http://purl.org/rss/1.0/modules/content/"><channel>
          <image><title>Logo</title><link>/logo</link></image>
          <title>Dew</title><a10:link rel="self" href="/feed"/><link>/</link>
          <a10:link rel="hub" href="https://hub.example/"/>
          <item>
            <m:title>A photo</m:title><title>First</title><link> one?utm_source=rss#more </link>
            <pubDate>Fri, 01 Mar 2024 00:00:00 GMT</pubDate><a10:updated>2024-04-01</a10:updated>
            <description>Short</description><c:encoded><![CDATA[<p>A & B<br></p>]]></c:encoded>
          </item>
        </channel></rss>""")
    post = Entry(f"{SITE}/blog/one", "First", MARCH, APRIL, "<p>A & B<br></p>")
    assert listing == Listing(
        "feed", [post], "Dew", f"{SITE}/", "https://hub.example/", f"{SITE}/feed"
    )


def test_atom_with_prefix_xml_base_and_inline_xhtml():
    listing = parse_feed("""
        <a:feed xmlns:a="http://www.w3.org/2005/Atom" xml:base="/2024/"><a:entry xml:base="03/">
          <a:source><a:title>Elsewhere</a:title></a:source><a:title>Mine</a:title>
          <a:link rel="replies" href="talk"/><a:link type="application/pdf" href="a.pdf"/>
          <a:link href="post"/><a:updated>Mon, 01 Apr 2024 00:00:00 GMT</a:updated>
          <a:content type="xhtml"><x:p xmlns:x="http://www.w3.org/1999/xhtml">Hi</x:p></a:content>
        </a:entry></a:feed>""")
    [entry] = listing.entries
    assert (entry.url, entry.title, entry.updated) == (f"{SITE}/2024/03/post", "Mine", APRIL)
    assert entry.html.endswith(">Hi</p>")


def test_rdf_feed_is_parsed():
    listing = parse_feed("""
        <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
                 xmlns="http://purl.org/rss/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/">
          <channel><title>Old</title></channel>
          <item rdf:about="https://example.org/a"><dc:date>2024-03</dc:date></item>
        </rdf:RDF>""")
    assert listing == Listing("feed", [Entry(f"{SITE}/a", published=MARCH)], "Old")


def test_json_feed_with_fields_of_the_wrong_type():
    feed = {
        "version": "https://jsonfeed.org/version/1.1",
        "title": "Dew",
        "home_page_url": "/",
        "hubs": [{"type": "rssCloud", "url": "/no"}, {"type": "WebSub", "url": "/hub"}],
        "items": [
            {"id": 1, "url": "/a", "content_text": "1 < 2", "date_published": "2024-03-01T00:00Z"},
            {"id": f"{SITE}/b", "title": ["x"]},
            {"id": "no address"},
            None,
        ],
    }
    entries = [Entry(f"{SITE}/a", published=MARCH, html="<p>1 &lt; 2</p>"), Entry(f"{SITE}/b")]
    assert parse_feed(json.dumps(feed)) == Listing(
        "feed", entries, "Dew", f"{SITE}/", f"{SITE}/hub"
    )
    with pytest.raises(UnreadableError, match="JSON Feed is malformed"):
        parse_feed(json.dumps(feed)[:-9])


def test_items_sharing_a_guid_are_separate_entries():
    assert (
        len(parse_rss_items(*(f"<guid>{SITE}/same</guid><link>/{n}</link>" for n in range(10))))
        == 10
    )


def test_relisted_url_keeps_latest_title():
    entries = parse_rss_items(
        "<title>Tpyo</title><link>/a</link><pubDate>2024-03-01</pubDate>",
        "<title>Typo</title><link>/a#2</link><pubDate>2024-04-01</pubDate>",
    )
    assert [entry.title for entry in entries] == ["Typo"]


def test_entry_url_must_be_http():
    entries = parse_rss_items(
        f"<guid>{SITE}/a</guid>",
        f'<guid isPermaLink="false">{SITE}/?p=1</guid>',
        "<guid>1234</guid><link/>",
        "<link>javascript:alert(1)</link>",
        f"<link>https://counter.example/x</link><feedburner:origLink>{SITE}/b</feedburner:origLink>",
    )
    assert [entry.url for entry in entries] == [f"{SITE}/a", f"{SITE}/b"]


@pytest.mark.parametrize(
    ("title", "text"),
    [
        ("<title>On Vec&lt;T&gt;\n  and R&amp;D</title>", "On Vec<T> and R&D"),
        ("<title>It&amp;#8217;s</title>", "It’s"),
        ("<title>It&#146;s&#11; &#60;&#xD83D;</title>", "It’s <\ufffd"),
        ("<title>A <x:0y>B</x:0y></title>", "A B"),
        ("<title><![CDATA[<em>New</em>s]]></title>", "News"),
        ('<title type="html">&lt;b&gt;a&lt;/b&gt; &amp;lt; b</title>', "a < b"),
        ('<title type="text">&lt;b&gt;a&lt;/b&gt;</title>', "<b>a</b>"),
        ('<title type="xhtml"><div>A <b>B</b></div></title>', "A B"),
        ('<title type="text/html" mode="base64">PGI+QTwvYj4=</title>', "A"),
    ],
)
def test_titles_are_plain_text(title, text):
    assert parse_atom_entry(f'<link href="/a"/>{title}')[0].title == text


def test_malformed_xml_is_repaired_without_data_loss():
    first, second = parse_rss_items(
        "<description>a<br>b</description><title>AT&T\x0b &nbsp;1 < 2 &eacute; &what;</title>"
        "<link>/a?x=1&copy=2&amp;y</link><dc:date>2024-03-01</dc:date>",
        "<title>B &amp; C</title><link>/b</link><pubDate>whenever</pubDate>",
    )
    assert first == Entry(f"{SITE}/a?x=1&copy=2&y", "AT&T 1 < 2 é &what;", MARCH, html="a<br>b")
    assert second == Entry(f"{SITE}/b", "B & C")


@pytest.mark.parametrize(
    "fault",
    [
        "<title>a</titel>",
        '<a b="1" b="2"/>',
        "<description><p>a<p><a href=b>c</a></div></div></div></description>",
        "<description><![CDATA[<description><b>quoted</description>]]></description>",
    ],
)
def test_malformed_item_does_not_corrupt_next_item(fault):
    first, second = parse_rss_items(
        f"{fault}<link>/a</link>", "<title>B &amp; C</title><link>/?b&amp;c</link>"
    )
    assert (first.url, second) == (f"{SITE}/a", Entry(f"{SITE}/?b&c", "B & C"))


def test_truncated_feed_keeps_complete_entries():
    listing = parse_feed("<rss><channel><item><link>/a</link></item><item><link>/half-a-na")
    assert listing.entries == [Entry(f"{SITE}/a")]


def parse_blog_items(*items):
    body = "".join(f"<item>{item}</item>" for item in items)
    namespaces = (
        'xmlns:media="http://search.yahoo.com/mrss/" xmlns:dc="http://purl.org/dc/elements/1.1/" '
        'xmlns:itunes="http://www.itunes.com/dtds/podcast-1.0.dtd"'
    )
    return parse_feed(f"<rss {namespaces}><channel><link>/</link>{body}</channel></rss>").entries


def parse_body(entry):
    return read_html(entry.html, entry.url, fragment=True)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Tue, 10 Jun 2025 10:00:00 CEST", "2025-06-10T08:00Z"),
        ("Tue, 10 Jun 2025 10:00:00 +0100 BST", "2025-06-10T09:00Z"),
        ("Tue, 10 Jun 2025 10:00:00 GMT+2", "2025-06-10T08:00Z"),
        ("June 10, 2025 10:00 PM AEST", "2025-06-10T12:00Z"),
        ("2025-06-10 10:00:00 JST", "2025-06-10T01:00Z"),
        ("mar., 10 juin 2025 10:00:00 +0200", "2025-06-10T08:00Z"),
        ("mar, 10 dic 2024 10:00:00 -0300", "2024-12-10T13:00Z"),
        ("Di, 04 Mär 2025 10:00:00 MEZ", "2025-03-04T09:00Z"),
        ("Вт, 10 июня 2025 10:00:00 MSK", "2025-06-10T07:00Z"),
        ("Κυρ, 11 Ιούλ 2004 12:00:00 EST", "2004-07-11T17:00Z"),
        ("10. července 2025", "2025-07-10T00:00Z"),
        ("2025. június 10. 10:00", "2025-06-10T10:00Z"),
        ("2025年6月10日 10:00 +0900", "2025-06-10T01:00Z"),
        ("10.06.2025 10:00", "2025-06-10T10:00Z"),
        ("01/02/2025", None),
    ],
)
def test_dates_in_any_zone_and_language(written, expected):
    [entry] = parse_rss_items(f"<link>/a</link><pubDate>{written}</pubDate>")
    assert entry.published == (expected and datetime.fromisoformat(expected).timestamp())


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("<content>Use Vec&lt;T&gt; if a&lt;b</content>", "Use Vec<T> if a<b"),
        ("<summary>&lt;p&gt;Untyped HTML&lt;/p&gt;</summary>", "Untyped HTML"),
    ],
)
def test_atom_text_is_plain_by_default(body, text):
    assert parse_body(*parse_atom_entry(f'<link href="/a"/>{body}')).text == text


@pytest.mark.parametrize(
    "body",
    [
        "<media:group><media:description>Grafting\napples</media:description></media:group>",
        "<media:content><media:description>Grafting\napples</media:description></media:content>",
        "<description/><itunes:summary>Grafting\napples</itunes:summary>",
    ],
)
def test_media_and_podcast_fields_are_the_body(body):
    assert parse_body(*parse_blog_items(f"<link>/a</link>{body}")).text == "Grafting\napples"


def test_links_in_the_body_are_resolved_against_xml_base():
    body = '<content type="html" xml:base="/files/">&lt;a href="a"&gt;a&lt;/a&gt;</content>'
    [link] = parse_body(*parse_atom_entry(f'<link href="/post"/>{body}')).links
    assert link.url == f"{SITE}/files/a"


@pytest.mark.parametrize("link", ["", "<link>/</link>", "<link>/show</link>"])
def test_items_without_a_page_of_their_own_get_stable_urls(link):
    def get_urls(edit):
        items = (f"{link}<guid>{n}</guid><description>Part {n}{edit}</description>" for n in "ab")
        return {entry.url for entry in parse_blog_items(*items) if entry.html}

    assert len(get_urls("")) == 2
    assert all(map(is_inline_entry_url, get_urls("")))
    assert get_urls(", edited") == get_urls("")


COMMENT = "<title>Read this</title><description>A persuasive essay.</description>"


@pytest.mark.parametrize("permalink", ["", f"{SITE}/linked/1"])
def test_link_blog_commentary_is_stored_under_the_blog_and_cites_the_target(permalink):
    item = f"<link>https://other.example/a</link><guid>{permalink}</guid>{COMMENT}"
    target, comment = parse_blog_items(item)
    assert (target.url, target.html) == ("https://other.example/a", "")
    assert comment.url.startswith(permalink or f"{SITE}/?")
    assert [link.url for link in parse_body(comment).links] == [target.url]


@pytest.mark.parametrize(
    "item",
    [
        "<link>https://blog{n}.example/a</link><dc:creator>Author {n}</dc:creator>",
        '<link>https://blog{n}.example/a</link><source url="/feed">Blog</source>',
        "<link>https://host.example/{n}</link>",
        "<link>https://blog.example.org/{n}</link>",
    ],
    ids=["aggregator", "syndicated", "hosted elsewhere", "subdomain"],
)
def test_text_of_an_external_page_is_not_commentary(item):
    entries = parse_blog_items(*(item.format(n=n) + COMMENT for n in range(5)))
    assert [entry.html for entry in entries] == ["A persuasive essay."] * 5


@pytest.mark.parametrize(
    "body",
    [
        '<![CDATA[<p><a href="https://x.example/@ann" class="u-url mention">@ann</a> see '
        '<a href="https://x.example/a" rel="nofollow noopener">this</a></p>]]>',
        "See https://x.example/a. And https://x.example/shorte...",
    ],
    ids=["Mastodon", "Bluesky"],
)
def test_links_of_a_microblog_post_are_followable_but_mentions_are_not(body):
    links = parse_body(*parse_blog_items(f"<link>/1</link><description>{body}</description>")).links
    assert [link.url for link in links if not link.nofollow] == ["https://x.example/a"]


@pytest.mark.parametrize("relation", ["next", "prev-archive"])
def test_paged_feed_names_its_next_page(relation):
    assert parse_feed(f'<feed><link rel="{relation}" href="/2"/></feed>').next_url == f"{SITE}/2"
