"""Converts a page's main content to Markdown, as a whole or section by section."""

import re
from functools import cache

from turbohtml import Element, Markdown, Text

from dewline.model.document import NO_SELECTORS, OutlineEntry, Selectors
from dewline.parse.content import extract_content
from dewline.parse.dom import HtmlTree
from dewline.parse.metadata import Metadata
from dewline.parse.page_kind import classify_page
from dewline.parse.rendering.admonitions import find_title, get_alert_type
from dewline.parse.rendering.cleanup import clean_markdown, clean_tree
from dewline.parse.rendering.code_language import find_code_language
from dewline.parse.rendering.destinations import resolve_image, resolve_links
from dewline.parse.rendering.tables import simplify_table
from dewline.parse.structure.formulas import VERBATIM_TAG, replace_tex_sources
from dewline.parse.structure.normalization import normalize_tree
from dewline.parse.structure.outline import SECTION_MARKER, mark_sections, split_at_markers

_BACKTICKS = re.compile("`+")
_FENCE_TAG = "x-fence"
_ALERT_TAG = "x-alert"
_ADMONITIONS = "[class]:is(div, aside, details, section, blockquote, p):not(td *, th *)"


def to_markdown(
    body: bytes | str,
    url: str,
    *,
    charset: str | None = None,
    fragment: bool = False,
    links: bool = True,
    selectors: Selectors = NO_SELECTORS,
) -> str:
    """Return the content that `read_html` gives as `text`, as GitHub Flavored Markdown.

    With `links=False`, links and images are reduced to their text.
    """
    sections = render_sections(
        body, url, charset=charset, fragment=fragment, links=links, selectors=selectors
    )
    return "".join(markdown for _, markdown in sections).strip()


def render_sections(
    body: bytes | str,
    url: str,
    *,
    charset: str | None = None,
    fragment: bool = False,
    links: bool = True,
    selectors: Selectors = NO_SELECTORS,
) -> list[tuple[OutlineEntry, str]]:
    """Return each outline entry with its Markdown. Concatenated, these give `to_markdown`."""
    tree = HtmlTree(body, charset)
    normalize_tree(tree)
    metadata = Metadata(tree, url)
    kind = classify_page(tree, metadata)
    segments = extract_content(tree, metadata, kind, selectors, is_fragment=fragment)
    outline = mark_sections(tree, segments)
    main = segments.main
    if not any(main.stripped_strings):
        main.extend(segments.get_boilerplate())
    if segments.headline is not None:
        segments.headline.tag = "h1"
        main.insert(0, segments.headline)
    replace_tex_sources(tree, main)
    _prepare_blocks(main)
    for image in main.select("img"):
        resolve_image(image, metadata.base)
    resolve_links(main, url, metadata.base)
    markdown = _move_markers_to_line_starts(_convert_tree(main, links))
    return list(zip(outline, split_at_markers(markdown, len(outline)), strict=True))


def _move_markers_to_line_starts(markdown: str) -> str:
    """Move the first section marker of each line before the line's prefix, such as "## "."""
    parts = markdown.split("\0")  # text and section indexes alternate
    for index in range(0, len(parts) - 1, 2):
        lines, newline, prefix = parts[index].rpartition("\n")
        if newline or not index:
            parts[index] = lines + newline
            parts[index + 2] = prefix + parts[index + 2].lstrip(" ")
    return "\0".join(parts)


def _prepare_blocks(main: Element) -> None:
    main.tag = "div"
    for block in main.select("pre:not(pre *)"):
        language, code = find_code_language(block), block.text
        block.attrs["lang"] = language
        block.text = code.strip("\n")
    main.remove("input:not(li input[type=checkbox])")
    for element in main.select("tt"):
        element.tag = "code"
    for signature in main.select("dt.sig"):  # its emphasis and links are syntax highlighting
        text = signature.text
        marker = SECTION_MARKER.match(text)
        signature.text = marker[0] if marker else ""
        signature.append(Element("code", children=[Text(SECTION_MARKER.sub("", text).strip())]))
    for element in main.select(_ADMONITIONS):
        if alert_type := get_alert_type(element):
            _convert_admonition(element, alert_type)
    for table in main.select("table"):
        if table.tag == "table":
            simplify_table(table)


def _convert_admonition(admonition: Element, alert_type: str) -> None:
    title = find_title(admonition)
    if title is not None and not SECTION_MARKER.search(title.text):
        text = title.text.strip()
        if text.rstrip(":").upper() in ("", alert_type):
            title.extract()
        else:
            title.tag, title.text = "p", text
            title.wrap_children(Element("strong"))
    for cell in admonition.select("td.icon, td.content"):  # AsciiDoc lays it out as a table
        for part in (cell, *filter(None, map(cell.closest, ("tr", "tbody", "table")))):
            part.tag = "div"
    admonition.tag = "div"
    admonition.wrap_children(Element(_ALERT_TAG, {"type": alert_type}))


def _convert_tree(main: Element, links: bool) -> str:
    clean_tree(main)
    for block in main.select("pre"):  # in some lists, the converter would write it as HTML
        block.tag = _FENCE_TAG
        block.wrap(Element("div"))
    return clean_markdown(main.to_markdown(_build_options(links)))


@cache
def _build_options(links: bool) -> Markdown:
    return Markdown(
        links=Markdown.Links(ignore=not links),
        images=Markdown.Images(mode="markdown" if links else "alt"),
        tables=Markdown.Tables(cell_blocks="text"),
        converters={
            VERBATIM_TAG: lambda element, _: element.text,
            _ALERT_TAG: _render_alert,
            _FENCE_TAG: _render_fence,
        },
    )


def _render_fence(block: Element, _: str) -> str:
    code = block.text
    fence = "`" * (max([2, *map(len, _BACKTICKS.findall(code))]) + 1)
    return f"{fence}{block.attr('lang')}\n{code}\n{fence}"


def _render_alert(element: Element, content: str) -> str:
    if not content.strip():
        return ""
    lines = [f"[!{element.attr('type')}]", *content.strip("\n").split("\n")]
    return "\n".join(f"> {line}" if line else ">" for line in lines)
