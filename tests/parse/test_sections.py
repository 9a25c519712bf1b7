"""A page's sections: their headings, fragments, text and Markdown."""

import msgspec
import pytest

from dewline.history.capture_markdown import MarkupSource, render_page_sections
from dewline.model.document import NO_SELECTORS, Document, Selectors
from dewline.model.sections import find_section, get_sections
from dewline.parse.html import read_html

URL = "https://example.org/docs/page"
MANUAL = """<p>Preamble.</p><h1 id="top">Paths</h1><p>About paths.</p>
<section id="reading"><h2>Reading</h2><p id="tip">Open it first.</p>
<dl><dt id="Path">class Path</dt><dd><p>A path.</p>
<dl><dt id="Path.read">read()</dt><dt id="Path.read_all">read_all()</dt><dd>Returns text.</dd></dl>
</dd></dl></section><h2 id="größe">Size</h2><pre><span id="line-1">stat()</span></pre>"""


def parse_sections(markup):
    return get_sections(read_html(markup, URL))


def render_markdown(markup, document):
    source = MarkupSource(URL, "text/html", "utf-8", markup.encode(), False, NO_SELECTORS)
    return render_page_sections(source, document, links=True)


def test_sections_have_breadcrumbs_fragments_and_their_own_text():
    assert [(it.breadcrumbs, it.fragment, it.text) for it in parse_sections(MANUAL)] == [
        ([], "", "Preamble."),
        (["Paths"], "top", "Paths\nAbout paths."),
        (["Paths", "Reading"], "reading", "Reading\nOpen it first."),
        (["Paths", "Reading", "class Path"], "Path", "class Path\nA path."),
        (
            ["Paths", "Reading", "class Path", "read()"],
            "Path.read",
            "read()\nread_all()\nReturns text.",
        ),
        (
            ["Paths", "Reading", "class Path", "read_all()"],
            "Path.read_all",
            "read_all()\nReturns text.",
        ),
        (["Paths", "Size"], "größe", "Size\nstat()"),
    ]


@pytest.mark.parametrize(
    "heading",
    [
        '<h2 id="setup">Setup</h2>',
        '<h2 id="setup"><a href="#setup">Setup</a></h2>',
        '<h2>Setup<a class="headerlink" href="#setup">¶</a></h2>',
        '<h2><a name="setup"></a>Setup</h2>',
        '<a name="setup"></a>\n<h2>Setup</h2>',
        '<div id="setup"><div class="titlepage"><div><h2>Setup</h2></div></div></div>',
        '<h2 id="user-content-setup">Setup</h2><a href="#setup"></a>',
        '<h2><span id="setup">Setup</span><span>[<a href="/edit">edit</a>]</span></h2>',
        '<div><h2 id="setup">Setup</h2><span>[<a href="/edit">edit</a>]</span></div>',
        '<h2 id="setup">Setup</h2><a href="#setup"><span>Section titled Setup</span></a>',
    ],
)
def test_fragment_is_the_headings_own_permalink(heading):
    section = parse_sections(f'<p id="intro">Intro.</p>{heading}<p>Run it.</p>')[-1]
    assert (section.heading, section.fragment, section.text) == ("Setup", "setup", "Setup\nRun it.")


def test_heading_without_an_id_does_not_take_that_of_earlier_text():
    assert parse_sections('<div id="a"><p>Intro.</p><h2>Setup</h2></div>')[-1].fragment == ""


@pytest.mark.parametrize(
    ("fragment", "heading"),
    [("Path", "class Path"), ("tip", "Reading"), ("gr%C3%B6%C3%9Fe", "Size"), ("line-1", None)],
)
def test_section_is_found_by_fragment_or_element_id(fragment, heading):
    section = find_section(parse_sections(MANUAL), fragment)
    assert (section and section.heading) == heading


def test_link_around_a_heading_has_clean_anchor_text():
    assert read_html('<a href="/post"><h2>Herons</h2></a>', URL).links[0].anchor == "Herons"


def test_section_url_is_percent_encoded():
    assert parse_sections(MANUAL)[-1].get_url(URL) == f"{URL}#gr%C3%B6%C3%9Fe"


def test_markdown_has_the_same_sections_as_the_text():
    rendered = render_markdown(MANUAL, read_html(MANUAL, URL))
    assert rendered[1:3] == ["# Paths\n\nAbout paths.", "## Reading\n\nOpen it first."]
    assert rendered[4] == "read()\n\nread_all()\n\nReturns text."
    assert rendered[-1] == "## Size\n\n```\nstat()\n```"


def test_section_missing_from_the_capture_is_rendered_from_its_text():
    assert render_markdown("<p>Other</p>", read_html(MANUAL, URL))[-1] == "## Size\n\nstat()"


def test_document_stored_without_an_outline_is_one_section():
    stored = msgspec.msgpack.encode({"text": "Paths\nAbout", "headings": ["Paths"]})
    [section] = get_sections(msgspec.msgpack.decode(stored, type=Document))
    assert (section.heading, section.text) == ("", "Paths\nAbout")


@pytest.mark.parametrize(
    ("selectors", "text"),
    [
        (Selectors(content=".a"), "One\nTwo\nFour"),
        (Selectors(content=".a", exclude=".b"), "One\nFour"),
        (Selectors(content=".missing"), "One\nTwo\nThree"),
    ],
)
def test_selectors_override_extraction(selectors, text):
    markup = """<div class=a>One<div class="a b"><a href="/two">Two</a></div></div>
        <p>Three</p><footer class=a>Four</footer>"""
    document = read_html(markup, URL, selectors=selectors)
    assert (document.text, len(document.links)) == (text, 1)
