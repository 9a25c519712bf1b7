"""Reduces a highlighted code block to its lines, without line numbers or controls."""

import re
from itertools import islice

from turbohtml import Element, Text

_GUTTER_NAME = re.compile(
    r"line-?(?:num|no)|gutter|\blnt?\b|ln-n|numbers?\b|user-select: *none|select-none",
    re.IGNORECASE,
)
_LINE_BREAKS = "br, div, p, tr, button, .boring"  # mdBook's style sheet hides "boring" lines
_CONTROLS = "button, [aria-hidden=true], [class*=line-num], [class*=linenum], [class*=gutter]"
_MAX_WRAPPER_CHILDREN = 8


def normalize_code_block(block: Element) -> None:
    """Rewrite the `pre` element `block` so that its text is exactly the code."""
    text = block.text.lstrip()
    if text[:1].isdigit():
        if _remove_gutter_column(block, text):
            return
        _remove_inline_gutter(block)
    breaks = block.select(_LINE_BREAKS)
    if not breaks and "\n" not in text:  # a style sheet can display each span as a line
        breaks = block.select(":is(pre, code) > :is(.line, .code-line, [data-line])")
    for element in reversed(breaks):
        if element.tag == "br":
            element.replace_with(Text("\n"))
        elif element.tag == "button" or element.has_class("boring"):
            element.extract()
        elif not _ends_line(element):
            element.append(Text("\n"))
    _remove_controls(block)


def _ends_line(line: Element) -> bool:
    following = line.next_sibling
    return line.text.endswith("\n") or (isinstance(following, Text) and following.data[:1] == "\n")


def _is_number_sequence(words: list[str]) -> bool:
    if not all(word.isdecimal() and len(word) < 10 for word in words):
        return False
    return all(int(word) == int(words[0]) + index for index, word in enumerate(words))


def _remove_gutter_column(block: Element, text: str) -> bool:
    """If `block` holds the line numbers of code in the next table cell, remove it and the table."""
    cell = block.closest("td")
    if cell is None or not _is_number_sequence(text.split()):
        return False
    table = cell.closest("table")
    cells = list(islice(table.iter_elements(("td", "th")), 3)) if table else []
    if table is None or len(cells) != 2 or cells[0] != cell or not cells[1].select_one("pre"):
        return False
    cell.extract()
    for element in table.iter_elements(("table", "tbody", "tr", "td"), include_self=True):
        element.tag = "span" if table.closest("pre") else "div"
    return True


def _remove_inline_gutter(block: Element) -> None:
    for element in block.select(":is([class], [style], [aria-hidden]):not(code, :has(pre))"):
        names = f"{element.attr('class')} {element.attr('style')}"
        is_named = _GUTTER_NAME.search(names) or element.attr("aria-hidden") == "true"
        words = element.text.split() if is_named and not _is_literal(names) else []
        if words and _is_number_sequence([word.rstrip(".:|") for word in words]):
            element.extract()


def _is_literal(names: str) -> bool:
    """Prism and highlight.js give numeric literals the class "number" too."""
    return "number" in names and not re.search(r"line|ln|select", names, re.IGNORECASE)


def _remove_controls(block: Element) -> None:
    """Remove the copy button, language label and line numbers beside `block` in its wrapper."""
    wrapper = block.parent
    if not isinstance(wrapper, Element) or not 1 < len(wrapper) <= _MAX_WRAPPER_CHILDREN:
        return
    wrapper_names = wrapper.attr("class") or ""
    for sibling in islice(wrapper.children, _MAX_WRAPPER_CHILDREN):
        if isinstance(sibling, Element) and sibling.tag in ("button", "span", "div"):
            is_control = sibling.matches(_CONTROLS) and sibling.select_one("pre") is None
            if is_control or (
                sibling.tag == "span" and f"language-{sibling.text}" in wrapper_names
            ):
                sibling.extract()
