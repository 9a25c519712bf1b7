"""Replaces each formula rendered by KaTeX, MathJax or MathML with its TeX source."""

import re
from itertools import islice

from turbohtml import Element, Node, Text

from dewline.parse.dom import HtmlTree, iter_text_nodes

VERBATIM_TAG = "x-verbatim"  # its text is copied to Markdown without escaping

_WRAPPER_NAME = re.compile(r"katex|math|mjx", re.IGNORECASE)
_STYLE_WRAPPER = re.compile(r"\{\\(?:display|text)style(.*)\}", re.DOTALL)  # MediaWiki adds it
_DELIMITED = re.compile(r"(\\\[|\$\$)(.*)(?:\\\]|\$\$)|(?:\\\(|\$)(.*)(?:\\\)|\$)", re.DOTALL)
# Single dollar signs follow Pandoc's rule, which leaves "$5 and $10" alone.
_TEX_IN_TEXT = re.compile(
    r"\$\$([^$]{1,5000})\$\$|\\\[(.{1,5000}?)\\\]|\\\((.{1,1000}?)\\\)|\$(?!\s)([^$]{1,1000})(?<!\s)\$(?!\d)",
    re.DOTALL,
)
_TEX_SOURCES = ":is(.math, .arithmatex, .math-container, .tex, img.latex, div.math img):not(pre *)"
_TEX_RENDERER = re.compile(r"mathjax|katex")  # matched in lower case: IGNORECASE is much slower
_MAX_WRAPPER_DEPTH = 4
_MAX_WRAPPER_CHILDREN = 8


def create_formula(tex: str, *, is_display: bool) -> Element:
    """Return an element whose text is `tex` between dollar signs."""
    if styled := _STYLE_WRAPPER.fullmatch(tex.strip()):
        tex = styled[1]
    formula = Element(VERBATIM_TAG)
    if not is_display:
        formula.text = f"${' '.join(tex.split())}$"
        return formula
    formula.text = "\n".join(["$$", *filter(None, map(str.strip, tex.splitlines())), "$$"])
    return Element("div", children=[formula])


def replace_mathml(formula: Element) -> None:
    """Replace the `math` element `formula`, and the visual copy that a renderer put beside it."""
    annotation = formula.select_one("annotation[encoding*=tex i]")
    tex = annotation.text if annotation else formula.attr("data-latex") or formula.attr("alttext")
    if not tex:
        from dewline.parse.structure.mathml import convert_mathml

        tex = convert_mathml(formula)
    is_display = formula.attr("display") == "block"
    outermost = formula
    for wrapper in islice(formula.ancestors, _MAX_WRAPPER_DEPTH):
        if not isinstance(wrapper, Element) or not _is_renderer_wrapper(wrapper):
            break
        outermost = wrapper
        is_display = is_display or wrapper.has_class("katex-display")
    if outermost.parent is not None and tex.strip():
        outermost.replace_with(create_formula(tex, is_display=is_display))


def replace_tex_script(script: Element) -> None:
    """Replace MathJax 2's `<script type="math/tex">`, and the preview and output before it."""
    if script.parent is None:
        return
    for sibling in list(islice(script.previous_siblings, 3)):
        if not isinstance(sibling, Element) or "MathJax" not in (sibling.attr("class") or ""):
            break
        sibling.extract()
    is_display = "display" in (script.attr("type") or "")
    script.replace_with(create_formula(script.text, is_display=is_display))


def replace_tex_sources(tree: HtmlTree, main: Element) -> None:
    """Replace the TeX in `main` that a script would render, so that Markdown does not escape it."""
    for element in main.select(_TEX_SOURCES):
        _replace_tex_element(element)
    if any(_TEX_RENDERER.search(script.html.lower()) for script in tree.by_tag["script"]):
        _replace_delimited_tex(main)


def _replace_tex_element(element: Element) -> None:
    """Replace an image of a formula, or an element that holds TeX for a script to render."""
    if element.parent is None:
        return
    if element.tag == "img":
        tex = element.attr("alt") or ""
        is_display = element.closest("div.math") is not None
    else:
        number = element.select_one(".eqno")
        source = element.text.removeprefix(number.text if number else "").strip()
        if delimited := _DELIMITED.fullmatch(source):
            tex, is_display = delimited[2] or delimited[3] or "", bool(delimited[1])
            is_display = is_display or "source-display" in (element.attr("class") or "")
        else:
            tex, is_display = source if source.startswith("\\begin") else "", True
        if number and tex:
            element.insert_after(Element("div", children=[number]))
    if tex.strip() and element.select_one(VERBATIM_TAG) is None:
        element.replace_with(create_formula(tex, is_display=is_display))


def _replace_delimited_tex(main: Element) -> None:
    for text in list(iter_text_nodes(main)):
        if not _TEX_IN_TEXT.search(text.data) or text.closest(f"pre, code, kbd, {VERBATIM_TAG}"):
            continue
        nodes: list[Node] = []
        source, offset = text.data, 0
        for match in _TEX_IN_TEXT.finditer(source):
            group = match.lastindex or 0
            is_display = group <= 2 and text.closest("td, th, a, h1, h2, h3, h4, h5, h6") is None
            formula = create_formula(match[group], is_display=is_display)
            nodes += [Text(source[offset : match.start()]), formula]
            offset = match.end()
        if nodes:
            text.replace_with(*nodes, Text(source[offset:]))


def _is_renderer_wrapper(element: Element) -> bool:
    """Return whether `element` is generated around one formula, and has no text of its own."""
    if not _WRAPPER_NAME.search(f"{element.tag} {element.attr('class')}"):
        return False
    if len(element) > _MAX_WRAPPER_CHILDREN:
        return False
    has_own_text = any(not isinstance(it, Element) and it.text.strip() for it in element.children)
    return not has_own_text and len(element.select(f"math, p, {VERBATIM_TAG}")) == 1
