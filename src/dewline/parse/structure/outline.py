"""Finds where the sections of a page start, and the fragment that links to each.

A marker is inserted at the start of each section. Text and Markdown are both rendered from the
marked tree and split at the markers, so they have the same sections.
"""

import re
from itertools import batched, islice
from urllib.parse import unquote

from turbohtml import Element, Node, Text

from dewline.model.document import OutlineEntry
from dewline.model.sections import DEFINITION_LEVEL
from dewline.parse.dom import HEADINGS, HtmlTree, collapse_whitespace
from dewline.parse.extraction.boilerplate import PageSegments, is_in_main

# Holds the index of an outline entry. The HTML parser never outputs NUL, so no page can forge it.
SECTION_MARKER = re.compile(r"\0(\d+)\0")
PERMALINK_SYMBOLS = frozenset({"", "¶", "#", "§", "🔗", "⚓", "\u200b", "\uf0c1"})

_LEVELS = {tag: level for level, tag in enumerate(HEADINGS, 1)}
_SECTION_STARTS = ", ".join((*HEADINGS, "dt"))
_HEADING_PARTS = "a, br, [id]"
_ACTION_LABEL = re.compile(r"\s*\[[^\[\]]{1,40}\]\s*")  # "[edit]", "[source]"
_LETTER = re.compile(r"[^\W\d_]|[^\s\d\[\]().]")
_MAX_SECTIONS = 5000
_MAX_IDS = 200  # per section
_MAX_HEADING_LENGTH = 300
_MAX_ID_LENGTH = 300
_MAX_ANCHOR_DISTANCE = 12  # nodes between a heading and the element that has its id
_MAX_SHARED_TERMS = 20  # each one repeats the description


def mark_sections(tree: HtmlTree, segments: PageSegments) -> list[OutlineEntry]:
    """Mark the sections of the main content and return them, after an entry for the preamble.

    A headline outside the main content titles the preamble. Permalink symbols are removed from
    headings, and links such as "[edit]" are moved to the navigation.
    """
    entry, navigation = OutlineEntry(), segments.navigation
    if segments.headline is not None:
        entry = _read_heading(segments.headline, 1, navigation) or entry
    outline = [entry]
    for heading in tree.headings:  # each alternative in a selector costs as much as a pass
        if heading.attr("id") is None:
            heading.attrs["id"] = ""
    last_start: Element | None = None
    shared_count = 0
    for element in segments.main.select("[id], a[name]"):
        name = element.attr("id") or element.attr("name")
        start = element.closest("pre, dt")
        if level := _LEVELS.get(element.tag, 0):
            start = None if start and start.tag == "pre" else element
        elif start is not None:
            if start.tag == "pre":
                continue
            level = _get_term_level(start)
        is_start = (
            start and start != last_start and len(outline) < _MAX_SECTIONS and is_in_main(start)
        )
        if start and is_start and (new_entry := _read_heading(start, level, navigation)):
            if new_entry.fragment in entry.ids:
                entry.ids.remove(new_entry.fragment)
            if last_start and level >= DEFINITION_LEVEL and entry.level == level:
                is_shared = shared_count < _MAX_SHARED_TERMS and _follows_term(start, last_start)
                entry.shares_body = is_shared
            shared_count = shared_count + 1 if entry.shares_body else 0
            entry, last_start = new_entry, start
            start.insert(0, Text(f"\0{len(outline)}\0"))
            outline.append(entry)
        if name and name != entry.fragment and len(entry.ids) < _MAX_IDS:
            entry.ids.append(name[:_MAX_ID_LENGTH])
    return outline


def split_at_markers(marked_text: str, section_count: int) -> list[str]:
    """Return the part of `marked_text` that belongs to each section, without the markers."""
    first, *parts = marked_text.split("\0")
    pieces = [first] + [""] * (section_count - 1)
    index = 0
    for marker, part in batched(parts, 2, strict=True):
        index = max(index, int(marker))  # a renderer may repeat or reorder table cells
        pieces[index] += part
    return pieces


def locate_sections(
    marked_text: str, outline: list[OutlineEntry]
) -> tuple[str, list[OutlineEntry]]:
    """Remove the markers from `marked_text`. Return it, and `outline` with each entry's offset."""
    pieces = split_at_markers(marked_text, len(outline))
    lines: list[str] = []
    offset = 0
    for entry, piece in zip(outline, pieces, strict=True):
        entry.start = offset
        if piece := piece.strip():
            lines.append(piece)
            offset += len(piece) + 1
    has_preamble = outline[0].level or pieces[0].strip()
    if not lines or outline == [OutlineEntry()]:
        outline = []
    return "\n".join(lines), outline if has_preamble else outline[1:]


def _get_term_level(term: Element) -> int:
    """Return the level of the `dt` element `term`, by its nesting depth."""
    level, node = DEFINITION_LEVEL, term
    while (description := node.closest("dd")) and isinstance(description.parent, Element):
        level, node = level + 1, description.parent
    return level


def _follows_term(term: Element, previous_term: Element) -> bool:
    """Return whether only other terms lie between `previous_term` and `term`."""
    for node in islice(term.previous_siblings, 2 * _MAX_SHARED_TERMS):
        if isinstance(node, Element) and (node == previous_term or node.tag != "dt"):
            return node == previous_term
    return False


def _read_heading(heading: Element, level: int, navigation: Element) -> OutlineEntry | None:
    """Return the entry for `heading`, or None if it has no text or is a footnote's number."""
    own_id = heading.attr("id") or ""
    permalink = inner_id = ""
    parts = heading.select(_HEADING_PARTS)
    if isinstance(sibling := heading.next_sibling, Element):
        if sibling.tag == "a":
            parts.append(sibling)
        elif sibling.tag == "span" and _is_action_link(sibling):
            navigation.append(sibling)
    for part in parts:
        if part.tag == "br":
            part.replace_with(Text(" "))
            continue
        inner_id = inner_id or part.attr("id") or part.attr("name") or ""
        target = (part.attr("href") or "").partition("#")[2]
        if target and _is_permalink(part, heading, target == own_id):
            permalink = permalink or unquote(target)
            part.extract()
    text = heading.text
    if "[" in text:
        navigation.extend(list(filter(_is_action_link, heading.children[1:])))
        text = heading.text
    text = collapse_whitespace(
        SECTION_MARKER.sub("", text) if "\0" in text else text, _MAX_HEADING_LENGTH
    )
    if not text or (level >= DEFINITION_LEVEL and not _LETTER.search(text)):
        return None
    fragment = permalink or own_id or _find_heading_id(heading, inner_id)
    return OutlineEntry(0, text, level, fragment[:_MAX_ID_LENGTH])


def _is_permalink(link: Element, heading: Element, targets_heading: bool) -> bool:
    """Return whether `link` only provides the heading's URL, and is not the heading's text."""
    text = link.text.strip()
    if text in PERMALINK_SYMBOLS:
        return link.select_one("img[alt]") is None
    return targets_heading and (link.parent == heading.parent or link.attr("aria-hidden") == "true")


def _is_action_link(node: Node) -> bool:
    if not isinstance(node, Element) or not _ACTION_LABEL.fullmatch(node.text):
        return False
    is_link = node.tag == "a" or node.select_one("a") is not None
    return is_link and node.select_one(_SECTION_STARTS) is None


def _find_heading_id(heading: Element, inner_id: str) -> str:
    """Return the id inside `heading`, or the nearest id that has no text before the heading."""
    if inner_id:
        return inner_id
    node: Node = heading
    for _ in range(_MAX_ANCHOR_DISTANCE):
        if (previous := node.previous_sibling) is not None:
            node = previous
            if isinstance(node, (Element, Text)) and node.text.strip():
                break
            if isinstance(node, Element) and not node.attr("id"):
                node_id = _get_anchor_name(node)
                if node_id:
                    return node_id
        elif isinstance(parent := node.parent, Element) and parent.tag not in ("body", "main"):
            node = parent
        else:
            break
        if isinstance(node, Element) and (node_id := node.attr("id") or ""):
            return node_id
    return ""


def _get_anchor_name(empty_element: Element) -> str:
    anchor = next(empty_element.iter_elements("a", include_self=True), None)
    return (anchor.attr("name") or anchor.attr("id") or "") if anchor else ""
