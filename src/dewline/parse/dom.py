"""A parsed HTML page with its elements indexed by tag.

Each pass over a tree costs about 5% of parsing it, so one pass builds the index for all users.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from itertools import chain, islice
from typing import cast

import turbohtml
from turbohtml import Element, Node, NodeFilter, NodeIterator, Text

from dewline.errors import UnreadableError

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")

_INVISIBLE_TAGS = (
    *("script", "style", "svg", "template", "select"),
    *("datalist", "iframe", "video", "audio"),
)
# turbohtml pads tables into grids and indents lists, which can multiply a page's size by
# hundreds, and it runs a few old block elements into their neighbours. As divs they are lines.
_FLATTENED_TAGS = ("table", "tr", "caption", "ul", "ol", "blockquote", "center", "form", "legend")
_CELLS = ("td", "th")
_INDEXED_TAGS = (
    *(_INVISIBLE_TAGS + _FLATTENED_TAGS + _CELLS + HEADINGS),
    *("title", "meta", "link", "base", "frame", "body", "main", "article", "div", "section"),
    *("nav", "aside", "header", "footer", "button", "dialog", "noscript", "time"),
    *("pre", "math", "sup", "sub", "rt", "rp", "label", "textarea"),
)

MAX_PARSER_DEPTH = 512  # deeper elements become siblings, as in browsers
_TYPICAL_DEPTH = 40
_MAX_CELLS = 100_000
_LARGE_PAGE_SIZE = 500_000
_PREFIX_SIZE = 50_000


class HtmlTree:
    def __init__(
        self, markup: bytes | str, charset: str | None, nesting: int = MAX_PARSER_DEPTH + 1
    ) -> None:
        if isinstance(markup, str):  # a lone surrogate would get through, and could not be stored
            markup, charset = markup.encode(errors="replace"), "utf-8"
        if len(markup) > _LARGE_PAGE_SIZE:  # parsing deep markup is slow, so look before starting
            _check_nesting(_parse_markup(markup[:_PREFIX_SIZE], charset), nesting)
        self.document = _parse_markup(markup, charset)
        _check_nesting(self.document, nesting)
        self.root = cast(Element, self.document.root)
        self.headings: list[Element] = []  # of all levels, in order
        by_tag = defaultdict(list, dict.fromkeys(HEADINGS, self.headings))
        for element in self.root.iter_elements(_INDEXED_TAGS):
            by_tag[element.tag].append(element)
        self.by_tag = by_tag
        self.body = by_tag["body"][0] if "body" in by_tag else self.create_container("body")
        self.annotated: list[Element] = []  # with `itemtype` or `data-nosnippet`
        self.roles: dict[Element, str] = {}  # the value of each `role` attribute

    def remove_invisible(self) -> None:
        """Detach scripts, styles and embedded media. They remain in `by_tag`."""
        for element in self._iter_tags(_INVISIBLE_TAGS):
            element.extract()

    def create_container(self, tag: str) -> Element:
        """Append an empty element beside the body. Moving nodes within one tree copies nothing."""
        part = Element(tag)
        self.root.append(part)
        return part

    def flatten_blocks(self) -> None:
        """Turn lists and tables into plain blocks, as `render_lines` requires."""
        _flatten_elements(self._iter_tags(_FLATTENED_TAGS), self._iter_tags(_CELLS))

    def _iter_tags(self, tags: tuple[str, ...]) -> Iterable[Element]:
        return chain.from_iterable(filter(None, map(self.by_tag.get, tags)))


def render_lines(part: Element) -> str:
    """Return the text of the flattened `part`, one block per line. Code keeps its indentation."""
    part.tag = "div"
    return _normalize_lines(part.to_text())


def render_text(element: Element) -> str:
    """Return the text of `element` as `render_lines` does, without modifying the tree."""
    copied = copy(element)
    _flatten_elements(
        copied.iter_elements(_FLATTENED_TAGS, include_self=True), copied.iter_elements(_CELLS)
    )
    return _normalize_lines(copied.to_text())


def _normalize_lines(text: str) -> str:
    if "\xa0" in text or "\xad" in text:
        text = text.replace("\xa0", " ").replace("\xad", "")
    return "\n".join(filter(str.strip, text.split("\n"))).strip()


def iter_text_nodes(element: Element) -> Iterator[Text]:
    return cast("Iterator[Text]", NodeIterator(element, NodeFilter.SHOW_TEXT))


def get_text_prefix(node: Node, min_length: int) -> str:
    """Return the stripped text of `node`, or a prefix of it that is longer than `min_length`.

    Reading the whole text of a parent once for each of its children would take quadratic time.
    """
    prefix = ""
    for text in node.strings:
        prefix = prefix + text if prefix else text.lstrip()
        if len(prefix) > min_length and text.strip() and len(prefix.rstrip()) > min_length:
            break
    return prefix.rstrip()


def is_fragment(html: str) -> bool:
    """Return whether `html` is a post body without a surrounding page template."""
    return re.search(r"<(?:!doctype|html|head|body|title)\b", html[:4096], re.IGNORECASE) is None


def collapse_whitespace(text: str, limit: int) -> str:
    return " ".join(text.split(None, limit))[:limit]


def _flatten_elements(blocks: Iterable[Element], cells: Iterable[Element]) -> None:
    for block in blocks:
        block.tag = "div"
    cells = iter(cells)
    for cell in islice(cells, _MAX_CELLS):
        cell.append(Text(" "))
    for cell in cells:  # a line each, which takes no memory
        cell.tag = "div"


def _parse_markup(markup: bytes, charset: str | None) -> turbohtml.Document:
    try:
        return turbohtml.parse(
            markup,
            encoding=charset,
            detect_encoding=True,
            positions=False,
            allow_declarative_shadow_roots=False,
        )
    except LookupError:
        return _parse_markup(markup, None)  # browsers ignore a label that they do not know


def _check_nesting(document: turbohtml.Document, limit: int) -> None:
    if limit > MAX_PARSER_DEPTH:
        return
    if _may_be_deeper(document, limit) and document.xpath(f"boolean({'/*' * (limit + 1)})"):
        raise UnreadableError(f"elements are nested more than {limit} deep (limits.nesting)")


def _may_be_deeper(document: turbohtml.Document, limit: int) -> bool:
    """Sample the elements: nesting past `limit` needs a long run of deep ones, which is hit."""
    stride = limit - _TYPICAL_DEPTH
    if stride < _TYPICAL_DEPTH:
        return True
    sample = islice(document.iter_elements(), stride, None, stride)
    return any(len(list(element.ancestors)) >= _TYPICAL_DEPTH for element in sample)
