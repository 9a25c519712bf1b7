"""Content that is named like boilerplate, hidden, or made of repeated blocks."""

import pytest

from dewline.parse.html import read_html

URL = "https://example.org/page"
ARTICLE_HEAD = '<meta property="og:type" content="article">'
PROSE = "The herons came back to the reservoir this week, a month earlier than expected. " * 3
SENTENCE = "Replace the stored token first."


def extract_between_paragraphs(markup, head=ARTICLE_HEAD):
    text = read_html(f"{head}<p>{PROSE}</p>{markup}<p>Then {PROSE}</p>", URL).text
    return text.splitlines()[1:-1]


@pytest.mark.parametrize("head", ["", ARTICLE_HEAD, '<meta name="generator" content="Sphinx">'])
@pytest.mark.parametrize(
    "template",
    [
        '<dl><dt id="option-login--force">{}</dt></dl>',
        '<h2 id="search-index">{}</h2>',
        '<section id="comments"><p>{}</p></section>',
        '<div class="cookie-consent"><p>{}</p></div>',
        '<div class="share-options">{}</div>',
        '<p class="newsletter">{}</p>',
        '<ul class="menu"><li>{}</li></ul>',
        '<table><tr><td class="date">{}</td></tr></table>',
        '<h3><button aria-expanded="false">{}</button></h3>',
        '<div class="accordion-body" style="display:none">{}</div>',
        '<div hidden="until-found">{}</div>',
        '<x-card><template shadowrootmode="open"><p><slot></slot></p></template>{}</x-card>',
    ],
)
def test_text_inside_the_content_stays(head, template):
    assert extract_between_paragraphs(template.format(SENTENCE), head) == [SENTENCE]


@pytest.mark.parametrize(
    "markup",
    [
        '<div class="share"><a href="https://social.example/">Tell your friends about it</a></div>',
        '<div class="newsletter"><p>Get our stories every week.</p><input type="email"></div>',
        '<div class="ad">Advertisement</div>',
        '<div><img src="a.png"><p class="caption">A heron on the north bank.</p></div>',
        "<div hidden>A copy that only machines are meant to read.</div>",
        "<template><p>Markup for a row that a script adds.</p></template>",
    ],
)
def test_boilerplate_with_a_second_signal_leaves_the_content(markup):
    assert extract_between_paragraphs(markup) == []


def test_streamed_content_replaces_its_fallback():
    markup = f"""<main><!--$?--><template id="B:0"></template><p>Loading…</p><!--/$--></main>
        <div hidden id="S:0"><h1>Herons</h1><p>{SENTENCE}</p></div>"""
    assert read_html(markup, URL).text == f"Herons\n{SENTENCE}"


def test_thread_is_reduced_to_authors_dates_and_posts():
    replies = [f"Reply {index} adds one more observation about the herons." for index in range(3)]
    quotation = f"<blockquote>{replies[0]}</blockquote>"
    posts = "".join(
        f"""<article class="comment"><a class="username" href="/u/{index}">User{index}</a>
        <dl><dt>Posts</dt><dd>12</dd></dl><time>May {index + 1}</time>
        <div class="text">{quotation if index else ""}<p>{reply}</p></div>
        <div class="signature">Sent from the hide on the north bank.</div></article>"""
        for index, reply in enumerate(replies)
    )
    text = read_html(
        f'<meta name="generator" content="XenForo"><div id="comments">{posts}', URL
    ).text
    assert text.splitlines() == [
        line
        for index, it in enumerate(replies)
        for line in (f"User{index}", f"May {index + 1}", it)
    ]


def test_collection_keeps_its_products_beside_a_blurb_and_loses_its_filters():
    cards = "".join(f'<li><a href="/p/{it}">Field binoculars {it}</a> £{it}0' for it in range(30))
    markup = f"""<meta property="og:title" content="Optics"><main><h1>Optics</h1>
        <div class="facets"><label><input type="checkbox">Waterproof</label></div>
        <ul>{cards}</ul><div><p>{PROSE}</p></div></main>"""
    text = read_html(markup, URL).text
    assert text.count("Field binoculars") == 30 and "Waterproof" not in text


def test_product_loses_its_reviews_recommendations_and_mobile_copy():
    markup = f"""<meta property="og:type" content="product"><h1>Binoculars</h1><p>{PROSE}</p>
        <div class="mobile-only"><p>{PROSE}</p></div>
        <div class="reviews"><p>{"They are sharp and light, and I use them daily. " * 6}</p></div>
        <div><h2>You may also like</h2><a href="/a">Tripod</a> £20 <a href="/b">Strap</a></div>"""
    document = read_html(markup, URL)
    assert document.text == f"Binoculars\n{PROSE.strip()}"
    assert "sharp and light" in document.rest
