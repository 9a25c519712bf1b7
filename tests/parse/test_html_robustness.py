"""Encodings, size limits and interstitials."""

import codecs

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dewline.errors import UnreadableError
from dewline.model.document import Document
from dewline.model.settings import Limits
from dewline.model.states import State
from dewline.parse.html import read_html
from dewline.parse.markdown import to_markdown

URL = "https://example.org/page"
RUSSIAN = "Цапли вернулись на водохранилище на месяц раньше, чем их ждали."


@pytest.mark.parametrize(
    ("label", "text"), [("Shift_JIS", "青鷺"), ("EUC-KR", "왜가리"), ("windows-1251", "цапля")]
)
def test_a_declared_encoding_is_used(label, text):
    assert read_html(f"<meta charset={label}>{text}".encode(label), URL).text == text
    assert read_html(text.encode(label), URL, charset=label).text == text


def test_byte_order_mark_overrides_header():
    assert read_html(codecs.BOM_UTF8 + RUSSIAN.encode(), URL, charset="cp1251").text == RUSSIAN


@pytest.mark.parametrize("label", [None, "", "klingon", "ü\0"])
def test_missing_or_unknown_charset_is_detected(label):
    assert read_html(RUSSIAN.encode("cp1251"), URL, charset=label).text == RUSSIAN


@pytest.mark.parametrize("tag", ["div", "b"])
@pytest.mark.parametrize("limit", [20, 100, 500])
def test_nesting_is_refused_exactly_past_the_limit(tag, limit):
    def read(depth):  # html and body are two levels
        nest = f"<{tag}>" * (depth - 2) + "x" + f"</{tag}>" * (depth - 2)
        return read_html(f"{'<br>' * 333}{nest}<p>y", URL, limits=Limits(nesting=limit))

    assert read(limit).text == "x\ny"
    with pytest.raises(UnreadableError, match=rf"{limit} deep \(limits.nesting\)"):
        read(limit + 1)


def test_extreme_nesting_is_rejected():
    with pytest.raises(UnreadableError, match="nesting"):
        read_html("".join(f"<b id={n}>" for n in range(100_000)), URL)


def test_link_limit_counts_distinct_urls():
    limits = Limits(links=3)
    links = [f'<a href="/{n}">x</a><a href="/{n}#more">x</a>' for n in range(4)]
    assert len(read_html("".join(links[:3]), URL, limits=limits).links) == 3
    with pytest.raises(UnreadableError, match=r"3 links \(limits.links\)"):
        read_html("".join(links), URL, limits=limits)


def test_one_wide_cell_does_not_pad_every_row():
    markup = f"<table><tr><td>{'x' * 10_000}<td>y{'<tr><td>a<td>b' * 1000}"
    assert len(read_html(markup, URL).text) < len(markup)


@pytest.mark.parametrize(
    "markup",
    [
        "<title>Un instant…</title><script>window._cf_chl_opt={}</script>",
        '<title>Denied</title><div id="px-captcha"></div><script src="/c.js"></script>',
        '<iframe src="https://geo.captcha-delivery.com/captcha/"></iframe>',
        '<h1>Please verify you are a human</h1><form><div class="g-recaptcha"></div></form>',
        "<title>Checking your browser</title><script>document.cookie='a=1'</script>",
    ],
)
def test_a_bot_challenge_is_recognised(markup):
    assert read_html(markup, URL).interstitial.state is State.CHALLENGE
    assert read_html(markup, URL, fragment=True).interstitial is None


@pytest.mark.parametrize(
    "body",
    [
        '<div id="root"></div>',
        '<noscript>You need to enable JavaScript to run this app.</noscript><div id="x"></div>',
        '<nav><a href="/">Home</a></nav><div id="app">Loading…</div>',
    ],
)
def test_an_empty_shell_is_recognised(body):
    page = read_html(f'<title>App</title><body>{body}<script src="/app.js"></script>', URL)
    assert page.interstitial.state is State.NEEDS_JAVASCRIPT


@pytest.mark.parametrize(
    "body",
    [
        '<div id="root"><p>Back at noon.</p></div>',
        '<img src="heron.jpg">',
        "<h1>Just a moment</h1><p>A short poem.</p>",
        "<h1>Loading a kiln</h1>",
        "<p>This library requires JavaScript modules and has three functions.</p>",
        "<h1>Challenges</h1><p>They set <code>_cf_chl_opt</code> in a script.</p>",
        f"<h1>Are you a robot?</h1><div id=captcha>{'<p>Why captchas fail all of us.' * 60}",
        '<form><textarea name="note"></textarea>Are you human?<div class="g-recaptcha"></div>',
    ],
)
def test_real_page_is_not_an_interstitial(body):
    assert read_html(f'<body>{body}<script src="/app.js"></script>', URL).interstitial is None


MARKUP_FRAGMENTS = [
    *(f"<{tag}>" for tag in ("main", "nav", "article", "h1", "h2", "p", "table", "td", "ul", "li")),
    *(f"<{tag}>" for tag in ("form", "frameset", "svg", "template", "noscript", "pre", "header")),
    *("</div>", "</article>", "</a>", "</nav>", "</main>", "</svg>", "</template>", "<div>"),
    *(f'<div class="{name}">' for name in ("sidebar", "comments", "teaser", "related", "lead")),
    *('<a href="/a">', '<a class="ad" href="b">', "<div role=main>", "<i data-nosnippet>"),
    *('<meta property="og:type" content="article">', '<meta property="og:title" content="t">'),
    *('<meta name="generator" content="Sphinx">', "<body hidden>", "<script></script>", "<time>"),
    *("<dt id=a>", "<dd>", "<sup>", "<math>", "<mfrac>", "<code>", "<td rowspan=2>", "<br>", "1"),
    *("<b role=tab>", "<div role=tabpanel hidden>", "<template shadowrootmode=open>", "<slot>"),
    *(
        '<div class="note">',
        '<i class="math">',
        "<blockquote>",
        "<meta name=generator content=phpBB>",
    ),
    *("5 March 2024", "A sentence that is long enough to be taken for prose. " * 5, "\ud800", "\0"),
]


@settings(max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(MARKUP_FRAGMENTS), max_size=30).map("".join))
def test_arbitrary_markup_gives_a_serializable_document(markup):
    page = read_html(markup, URL)
    stored = msgspec.msgpack.decode(msgspec.msgpack.encode(page), type=Document)
    assert stored.text == page.text
    assert "\0" not in to_markdown(markup, URL) + page.text + page.rest
