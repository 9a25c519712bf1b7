"""Removes markup that the Markdown converter would write as blank lines, entities or raw HTML."""

import re
from collections.abc import Sequence
from itertools import filterfalse

from turbohtml import Element, Node, Text

from dewline.parse.dom import HEADINGS, iter_text_nodes

_UNDERSCORE_PLACEHOLDER = "\ufdd0"  # a noncharacter
# The converter escapes every underscore, but one inside a word cannot start emphasis.
_INNER_UNDERSCORE = re.compile(r"_(?<=[^\W_]_)(?=[^\W_])")
_SPACES = re.compile("[\xa0\u2000-\u200a\u2028\u2029\u202f]")
_WITHOUT_MARKDOWN_FORM = "span, font, label, small, sub, sup, wbr, a:not([href])"
_SINGLE_LINE = f"{', '.join(HEADINGS)}, a"
_KEPT_WHEN_EMPTY = frozenset({"br", "td", "th", "tr", "input"})
# HTML is written for emphasis that starts or ends with punctuation or a line break.
_INLINE_HTML = re.compile(r"<(?:/?(?:em|strong|del)|br)>")
# Each alternative starts with a literal character, which lets the search skip other text.
_CODE_OR_INLINE_HTML = re.compile(r"(?s)\\.|`(`*+).+?(?<!`)`\1(?!`)|" + _INLINE_HTML.pattern)


def clean_tree(main: Element) -> None:
    """Prepare `main` for conversion. `clean_markdown` must be applied to the result."""
    for line_break in main.select(f":is({_SINGLE_LINE}) br"):
        line_break.replace_with(Text(" "))
    main.strip_tags(_WITHOUT_MARKDOWN_FORM).normalize()  # first, as it removes most nodes
    text_parents = []
    for text in iter_text_nodes(main):
        data = text.data
        if data and not data.isspace():
            text_parents.append(text.parent)
        if "_" in data or not data.isascii():
            data = _SPACES.sub(" ", data).replace("\xad", "")
            text.data = _INNER_UNDERSCORE.sub(_UNDERSCORE_PLACEHOLDER, data)
    _remove_empty_elements(main, text_parents)
    main.normalize()
    _merge_line_breaks(main)


def clean_markdown(markdown: str) -> str:
    markdown = markdown.replace(_UNDERSCORE_PLACEHOLDER, "_")
    if not _INLINE_HTML.search(markdown):
        return markdown
    return _CODE_OR_INLINE_HTML.sub(_replace_inline_html, markdown)


def _replace_inline_html(match: re.Match[str]) -> str:
    """Remove an HTML tag, but keep an escape or a code span."""
    if match[0].startswith("<"):
        return " " if match[0] == "<br>" else ""
    return match[0]


def _merge_line_breaks(main: Element) -> None:
    """Turn a run of line breaks into a paragraph break, or in inline markup into one line break."""
    for line_break in main.select("br + br"):
        previous = line_break.previous_sibling
        if isinstance(previous, Text) and previous.data.strip():
            continue
        if isinstance(parent := line_break.parent, Element) and parent.tag == "div":
            line_break.tag = "p"
        else:
            line_break.extract()


def _remove_empty_elements(main: Element, text_parents: Sequence[Node | None]) -> None:
    """Remove the elements that contain neither an image, a rule nor one of `text_parents`."""
    non_empty: set[Node] = {main}
    for node in (*text_parents, *main.iter_elements(("img", "hr"))):
        while node is not None and node not in non_empty:
            non_empty.add(node)
            node = node.parent
    for element in list(filterfalse(non_empty.__contains__, main.iter_elements())):
        if element.parent in non_empty and element.tag not in _KEPT_WHEN_EMPTY:
            is_separator = element.text or element.tag in ("div", "p") or element.select_one("br")
            element.replace_with(Text(" " if is_separator else ""))
