"""Markup from common generators, as Markdown and as indexed text."""

import pytest

from dewline.parse.html import read_html
from dewline.parse.markdown import to_markdown

URL = "https://example.org/docs/page"
SITE = "https://example.org"


def convert(markup, **options):
    return to_markdown(markup, URL, **options)


@pytest.mark.parametrize(
    "markup",
    [
        "<pre>a = 1<br>b = 2</pre>",
        "<pre><code><div><div>a = 1</div></div><div><div>b = 2</div></div></code></pre>",
        '<pre><code><span class="line">a = 1</span><span class="line">b = 2</span></code></pre>',
        '<pre><span class="linenos">9</span>a = 1\n<span class="linenos">10</span>b = 2</pre>',
        '<pre><i style="user-select:none">1</i>a = 1\n<i style="user-select:none">2</i>b = 2</pre>',
        "<table><tr><td><pre>1\n2</pre><td><pre>a = 1\nb = 2</pre></table>",
        "<pre><code><table><tr><td><pre>1\n2</pre><td><pre>a = 1\nb = 2</pre></table></code></pre>",
        '<div><button>Copy</button><pre>a = 1\nb = 2</pre><div aria-hidden="true">1 2</div></div>',
    ],
)
def test_code_keeps_its_lines_and_loses_its_gutter(markup):
    assert convert(markup) == "```\na = 1\nb = 2\n```"
    assert read_html(markup, URL).text == "a = 1\nb = 2"


def test_numbers_in_code_are_not_a_gutter():
    markup = '<pre><span class="token number">1</span>\n<span class="token number">2</span></pre>'
    assert convert(markup) == "```\n1\n2\n```"


@pytest.mark.parametrize(
    ("markup", "language"),
    [
        ('<div class="highlight-python"><div class="highlight"><pre>x</pre></div></div>', "python"),
        ('<div class="language-c++"><span class="lang">c++</span><pre>x</pre></div>', "c++"),
        ('<pre data-language="toml">x</pre>', "toml"),
        ('<pre class="sourceCode haskell">x</pre>', "haskell"),
        ('<pre><code class="hljs ruby">x</code></pre>', "ruby"),
        ('<div class="mw-highlight mw-highlight-lang-lua"><pre>x</pre></div>', "lua"),
        ('<div class="highlight-default"><pre>x</pre></div>', ""),
        ('<div class="lang-en"><pre lang="de">x</pre></div>', ""),
    ],
)
def test_code_keeps_its_language(markup, language):
    assert convert(markup) == f"```{language}\nx\n```"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("2<sup>16</sup>", "2^16"),
        ("x<sup>n + 1</sup> or x<sup>2</sup>y", "x^(n + 1) or x^(2)y"),
        ("H<sub>2</sub>O and x<sub>i</sub>", "H₂O and x_i"),
        ("the 1<sup>st</sup> Dew<sup>®</sup>", "the 1st Dew®"),
        ("<ruby>温<rt>おん</rt>室<rp>(</rp><rt>しつ</rt></ruby>", "温室"),
        ("<math><msqrt><msup><mn>10</mn><mn>3</mn></msup></msqrt></math>", r"$\sqrt{10^3}$"),
        (
            "<math><mfrac><mi>α</mi><mrow><mi>sin</mi><mi>x</mi></mrow></mfrac></math>",
            r"$\frac{\alpha}{\sin x}$",
        ),
        (
            '<span class="katex"><span class="katex-mathml"><math><mi>a</mi>'
            '<annotation encoding="application/x-tex">a_1</annotation></math></span>'
            '<span class="katex-html">a1</span></span>',
            "$a_1$",
        ),
        ('<b class="MathJax_Preview">x</b><script type="math/tex">x*y</script>', "$x*y$"),
    ],
)
def test_text_and_markdown_keep_the_meaning_of_inline_markup(markup, expected):
    markup = f"<p>So {markup} here.</p>"
    assert convert(markup) == read_html(markup, URL).text == f"So {expected} here."


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        (r'<p><span class="math">\(a_1 * b\)</span>', "$a_1 * b$"),
        (r'<div class="arithmatex">\[a * b\]</div>', "$$\na * b\n$$"),
        (r'<script src="/mathjax.js"></script><p>\(a * b\) for $5 or $6', "$a * b$ for $5 or $6"),
        ("<p>a<em>: int</em>b and <code>&lt;em></code>", "a: intb and `<em>`"),
        ("<p>max_size and __init__", r"max_size and \_\_init\_\_"),
        ('<h2 id="a"><a href="#a">Title</a></h2>', "## Title"),
        ('<p>See <a href="page#b">below</a><a href="/x"><svg></svg></a>', "See below"),
        ('<a href="/x"><h2>Card</h2><p>Text</p></a>', f"## [Card]({SITE}/x)\n\nText"),
        ('<p>A <img alt="b" src="data:," data-src="/b.png">', f"A ![b]({SITE}/b.png)"),
        ('<p>A <img alt="b" srcset="/s.png 480w, /l.png 1960w">', f"A ![b]({SITE}/l.png)"),
        (
            "<table><tr><th colspan=2>a<th>b<tr><td rowspan=2>c<td>d<td>e<tr><td>f<td>g</table>",
            "| a |  | b |\n| --- | --- | --- |\n| c | d | e |\n| c | f | g |",
        ),
        (
            '<div class="admonition warning"><p class="admonition-title">Heat</p><p>Wait.</div>',
            "> [!WARNING]\n> **Heat**\n>\n> Wait.",
        ),
        ('<aside class="callout--tip"><p class="title">Tip</p><p>Go.</aside>', "> [!TIP]\n> Go."),
        ("<h2>1.&nbsp;Dew<br>point</h2><h3></h3><ul><li><svg></svg></ul>", "## 1. Dew point"),
        ("<div>a<br><br><br>b</div>", "a\n\nb"),
        ("<table><tr><th>a<th>b<tr><td>c</table>", "| a | b |\n| --- | --- |\n| c |  |"),
        ("<pre>```\nx\n```</pre>", "````\n```\nx\n```\n````"),
        ('<div class="info">Plain</div>', "Plain"),
    ],
)
def test_markdown_form(markup, expected):
    assert convert(markup) == expected


@pytest.mark.parametrize(
    "markup",
    [
        """<div role=tablist><button role=tab aria-controls=b>Linux</button>
        <button role=tab aria-controls=a>Mac</button></div><div id=b>apt</div>
        <div id=a hidden>brew</div>""",
        """<div><ul role=tablist><li role=tab>Linux<li role=tab>Mac</ul>
        <div><div role=tabpanel>apt</div><div role=tabpanel hidden>brew</div></div></div>""",
        """<input type=radio id=a><input type=radio id=b><div><label for=a>Linux</label>
        <label for=b>Mac</label></div><div><div>apt</div><div>brew</div></div>""",
        """<input type=radio id=a><label for=a>Linux</label><div>apt</div>
        <input type=radio id=b><label for=b>Mac</label><div>brew</div>""",
    ],
)
def test_each_tab_label_precedes_its_panel(markup):
    assert convert(markup) == "**Linux**\n\napt\n\n**Mac**\n\nbrew"


def test_without_links_only_their_text_remains():
    markup = '<p>See <a href="/faq">the FAQ</a> and <img alt="this chart" src="/c.png">.'
    assert convert(markup, links=False) == "See the FAQ and this chart."


def test_word_break_opportunity_does_not_escape_an_underscore():
    assert to_markdown("<p>task_<wbr>local", "https://example.org/") == "task_local"


def test_line_break_alone_in_a_span_is_kept():
    assert to_markdown("<p>one<span><br></span>two", "https://example.org/") == "one  \ntwo"
