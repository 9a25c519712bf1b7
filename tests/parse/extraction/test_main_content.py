"""Separation of main content from boilerplate."""

import pytest

from dewline.model.document import Region
from dewline.parse.html import read_html
from dewline.parse.markdown import to_markdown

URL = "https://example.org/2024/heron"
STORY = [
    "The herons came back to the reservoir this week, a month earlier than anyone expected.",
    "Wardens counted forty nests in the alders on the north bank, twice as many as last spring.",
    "The footpath under the colony will stay closed until the young birds have left in July.",
]
ARTICLE = "".join(f"<p>{sentence}</p>" for sentence in STORY)
MANUAL = '<meta name="generator" content="Sphinx 7">'


def build_news_page(advert="Cheap boots", sidebar="Otters seen", views=10, related="Swifts"):
    cards = "".join(
        f'<div><h3><a href="/{related}{n}">{related} {n}</a></h3>'
        f"<p>{related} were the subject of another story, number {n}.</p></div>"
        for n in range(3)
    )
    return f"""<title>Herons return | The Echo</title><meta property="og:type" content="article">
    <meta property="article:published_time" content="2024-03-01T08:00:00Z">
    <header><a href="/">The Echo</a><nav><a href="/sport">Sport</a></nav></header>
    <div class="content-sidebar-wrap"><div class="x1"><h1>Herons return</h1>
      <div class="x2">{ARTICLE}<div class="ad-slot">{advert}</div>
        <p><span class="view-count">{views} views</span></p>
        <p>More: <a href="/{related}">{related} are nesting in the church tower again</a></p>
        <div>{cards}</div></div></div>
      <div class="x3"><a href="/latest">{sidebar}</a> today</div></div>
    <div id="comments"><p>What wonderful news, I saw them myself from the dam on Sunday.</p></div>
    <footer><a href="/terms">Terms</a></footer>"""


def test_article_is_separated_from_template():
    page = read_html(build_news_page(), URL)
    assert page.text.splitlines() == STORY
    assert page.headings == ["Herons return"]
    assert "wonderful news" in page.rest
    assert "Sport" not in page.rest


def test_text_is_stable_when_boilerplate_changes():
    later = build_news_page(advert="Warm hats", sidebar="Floods", views=99, related="Bats")
    assert read_html(later, URL).text == read_html(build_news_page(), URL).text


def test_lead_paragraph_is_included():
    summary = "A mild winter has brought the county's largest colony back early, " * 2
    page = read_html(
        f"""<meta property="og:title" content="Herons"><header><h1>Herons</h1><p>{summary}</p>
        </header><div class="entry-content">{ARTICLE * 3}</div>""",
        URL,
    )
    assert page.text.startswith(summary.strip())


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<title>x</title><p>hello</p>", "hello"),
        ("just words", "just words"),
        ("", ""),
        ('<ul><li><a href="a">One</a><li><a href="b">Two</a></ul>', "One\nTwo"),
        ('<nav><a href="a">One</a></nav>', "One"),
        ("<p>a<br>b&nbsp;c</p><p>&nbsp;</p><ol><li>d<ul><li>e</ul></ol>", "a\nb c\nd\ne"),
        ("<p>Un<b>broken</b> Sil&shy;be<script>x()</script><style>p{}</style>", "Unbroken Silbe"),
        ("<p>x</p><pre>if a:\n\n    b()</pre>", "x\nif a:\n    b()"),
        ("<table><caption>T</caption><tr><th>a<th>b<tr><td>1<td>2</table>", "T\na b\n1 2"),
    ],
)
def test_small_pages_give_their_text_one_block_a_line(markup, text):
    page = read_html(markup, URL)
    assert (page.text, page.interstitial) == (text, None)


def test_news_home_page_keeps_headlines_and_has_no_date():
    teasers = "".join(
        f'<div class="teaser"><h2><a href="/{n}">Headline {n}</a></h2>'
        f'<time datetime="2024-03-0{n}">today</time></div>'
        for n in range(1, 9)
    )
    markup = f'<meta property="og:title" content="Echo">{teasers}<div>{ARTICLE}</div>'
    for url in ("https://example.org/", "https://example.org/world"):
        page = read_html(markup, url)
        assert all(f"Headline {n}" in page.text for n in range(1, 9))
        assert page.published is None


def test_blog_index_keeps_posts_and_drops_unlabelled_blogroll():
    posts = "".join(
        f'<article><h2><a href="/{n}">Post {n}</a></h2>{ARTICLE}'
        f'<a href="https://cited.example/{n}">source</a></article>'
        for n in range(3)
    )
    page = read_html(
        f"""<link rel="alternate" type="application/rss+xml" href="/feed">
        <div>{posts}</div><div><a href="https://friend.example/">A friend</a></div>""",
        "https://example.org/page/2",
    )
    assert page.headings == ["Post 0", "Post 1", "Post 2"]
    regions = {link.url: link.region for link in page.links}
    assert regions["https://cited.example/2"] is Region.MAIN
    assert regions["https://friend.example/"] is Region.TEMPLATE


def test_manual_keeps_sections_with_boilerplate_like_ids():
    page = read_html(
        f"""{MANUAL}<div role="navigation"><a href="up">Up</a></div><div role="main">
        <h1>Syntax<a href="#syntax">¶</a></h1><section id="comments"><p>They start with #.</section>
        <div class="sect1" id="navigation"><p>Use the arrows.</div><aside>A footnote.</aside>
        <div hidden><pre>second tab</pre></div></div><div>Built by us</div>""",
        URL,
    )
    assert page.text == "Syntax\nThey start with #.\nUse the arrows.\nA footnote.\nsecond tab"
    assert (page.headings, page.rest) == (["Syntax"], "Built by us")


def test_text_with_misleading_class_stays_searchable():
    page = read_html(
        f"""{ARTICLE * 3}<div class="menu"><p>Leek soup</p></div>
        <nav><a href="/">Home</a><p>{"Ask for the key at the lodge. " * 3}</p><pre>make</pre>""",
        URL,
    )
    assert all(words in page.rest for words in ("Leek soup", "Ask for the key", "make"))
    assert "Home" not in page.rest


@pytest.mark.parametrize(
    "wrapper", ["form", "noscript", 'div class="sidebar-layout"', "div hidden"]
)
def test_page_wrapper_is_not_boilerplate(wrapper):
    page = read_html(f"<body><p>Welcome</p><{wrapper}>{ARTICLE}", URL)
    assert page.text.splitlines() == ["Welcome", *STORY]


def test_a_shop_keeps_its_price_and_a_forum_its_replies():
    shop = f'<meta property="og:type" content="product"><div>{ARTICLE}</div><div>£12.50</div>'
    assert "£12.50" in read_html(shop, URL).text
    forum = f'<meta name="generator" content="phpBB"><div>{ARTICLE}</div><div>Me too</div>'
    assert "Me too" in read_html(forum, URL).text


def test_a_feed_entry_is_all_main_text():
    entry = '<p>Hi</p><div class="related"><a href="/a">See this</a></div><footer>Bye</footer>'
    page = read_html(entry, URL, fragment=True)
    assert (page.text, page.rest) == ("Hi\nSee this\nBye", "")
    assert page.links[0].region is Region.MAIN


def test_passages_marked_nosnippet_are_listed_as_they_appear_in_the_text():
    page = read_html(
        "<p>Free <span data-nosnippet>paid\n part</span><div data-nosnippet>a<p>b", URL
    )
    assert page.unquotable == ["paid part", "a", "b"]
    assert page.text == "Free paid part\na\nb"


def test_markdown_keeps_headings_code_tables_and_links():
    markdown = to_markdown(
        f"""{MANUAL}<nav><a href="/">Home</a></nav><h1>Setup<a href="#setup">¶</a></h1>
        <p>See <a href="../faq#why">this</a> or <a href="javascript:go()">that</a>.</p>
        <pre>make  all\n  done</pre><table><tr><th>Key<th>Use<tr><td>a<td>b</table>
        <table><tr><td><pre>in\ncell</pre></table>""".encode(),
        URL,
    )
    assert markdown.split("\n\n") == [
        "# Setup",
        "See [this](https://example.org/faq#why) or that.",
        "```\nmake  all\n  done\n```",
        "| Key | Use |\n| --- | --- |\n| a | b |",
        "```\nin\ncell\n```",
    ]


def test_markdown_of_an_article_is_its_headline_and_main_text():
    assert to_markdown(build_news_page(), URL).split("\n\n") == ["# Herons return", *STORY]


def test_code_block_that_holds_the_article_keeps_its_lines():
    lines = [f"    print({sentence!r})" for sentence in STORY]
    code = "\n".join(["def main():", *lines])
    html = f"""<meta property="og:type" content="article"><div>Home</div>
    <div><pre><div class="listing">{code}</div></pre></div>"""
    assert code in read_html(html, URL).text


@pytest.mark.parametrize(
    ("head", "expected_kind"),
    [("", "docs"), ('<link rel=alternate type="application/atom+xml" href=/feed>', "other")],
)
def test_sphinx_manual_is_recognized_without_a_generator(head, expected_kind):
    html = f'{head}<script src="../_static/documentation_options.js?v=1"></script>{ARTICLE}'
    assert read_html(html, URL).kind == expected_kind
