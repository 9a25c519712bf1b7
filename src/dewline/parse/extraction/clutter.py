"""Removes captions, bylines, tag lists and promotions from inside the main content."""

from itertools import islice, takewhile
from typing import cast

from turbohtml import Element

from dewline.parse.dom import HEADINGS
from dewline.parse.extraction.boilerplate import PageSegments, is_in_main
from dewline.parse.extraction.class_names import Label, classify_element, classify_text
from dewline.parse.extraction.evidence import is_named_after_heading, is_plain_text
from dewline.parse.extraction.text_density import TextDensity, get_text_length

_TEASER = Label.TEASER
_MAX_CLUTTER_SHARE = 0.4  # fraction of the main content's prose
_MIN_PARAGRAPH_LENGTH = 100
_MIN_PANEL_LENGTH = 300  # characters of prose
_MAX_FIGURE_CHILDREN = 20
_CAPTION_MARGIN = 200  # characters beside a caption, such as a credit
_INLINE_TAGS = frozenset({"a", "span", "em", "strong", "b", "i", "code", "time", "small"})
_LINK_TARGET_TAGS = frozenset({"dt", "li", "tr", "span", "a", *HEADINGS})  # the id is their topic


def remove_clutter(segments: PageSegments, *, keep_panels: bool = False) -> None:
    """Remove the elements of the main content that are named like clutter, given more evidence.

    The evidence is a position before the first paragraph or after the last, links, controls, or an
    image that the element describes. `keep_panels` is for landing pages, which put their prose in
    elements named "banner" or "carousel".
    """
    main, density = segments.main, segments.density
    max_length = _MAX_CLUTTER_SHARE * density.get_length(main)
    elements = main.select("p, figcaption, [class], [id]")
    candidates = {it: index for index, it in enumerate(elements) if is_named_clutter(it)}
    if not candidates:
        return

    def is_body_paragraph(index: int) -> bool:
        element = elements[index]
        if element.tag != "p" or not density.get_length(element):
            return False
        path = takewhile(lambda it: it != main, (element, *element.ancestors))
        return not any(map(candidates.__contains__, path))

    indexes = range(len(elements))
    first = next(filter(is_body_paragraph, indexes), None)
    last = next(filter(is_body_paragraph, reversed(indexes))) if first is not None else 0
    repeated_blocks = density.find_dominant_group(candidates)
    for element, index in candidates.items():
        if element in repeated_blocks:
            continue
        length = density.get_length(element)
        if element.tag == "p" and length > _MIN_PARAGRAPH_LENGTH and _is_body_text(element):
            continue
        if length > max_length or not is_in_main(element) or _is_inside_sentence(element, density):
            continue
        is_content_position = (
            (first or 0) < index < last
            or (keep_panels and length > _MIN_PANEL_LENGTH and element.select_one("p") is not None)
            or _is_in_data(element, main)
            or is_named_after_heading(element)
        )
        if not is_content_position or _is_caption(element) or not is_plain_text(element):
            segments.move_to_boilerplate(element)


def is_named_clutter(element: Element) -> bool:
    label = classify_element(element)
    if label < _TEASER:
        return element.tag == "figcaption"
    if element.tag in _LINK_TARGET_TAGS:
        label = classify_text(element.attr("class") or "")
    if label < _TEASER or element.tag == "h1" or element.closest("pre, code"):
        return False
    if label is _TEASER:  # the article's own summary has no link
        return (element.select_one("a[href]") or element.closest("a[href]")) is not None
    # An embedded post, a code block or the headline can be inside an element named like clutter.
    return element.select_one("blockquote, pre, h1") is None


def _is_body_text(paragraph: Element) -> bool:
    """Return whether the siblings of `paragraph` share its class, which is then a text style."""
    siblings = (*islice(paragraph.previous_siblings, 6), *islice(paragraph.next_siblings, 6))
    names = paragraph.attr("class")
    return sum(isinstance(it, Element) and it.attr("class") == names for it in siblings) > 1


def _is_in_data(element: Element, main: Element) -> bool:
    """Return whether `element` is part of a definition list or of a table that has a header."""
    container = element.closest("table, dl")
    if container is None or container == main or container in main.ancestors:
        return False
    return container.select_one("th, dt[id]") is not None


def _is_caption(element: Element) -> bool:
    """Return whether `element` is in a picture's figure, or is most of the text near an image."""
    if (figure := element.closest("figure")) is not None:
        return figure.select_one("pre, table, blockquote") is None
    for container in (element, *islice(element.ancestors, 2)):
        if len(container) > _MAX_FIGURE_CHILDREN:
            break
        if container.select_one("img") is not None and isinstance(container, Element):
            return get_text_length(container) < 2 * get_text_length(element) + _CAPTION_MARGIN
    return False


def _is_inside_sentence(element: Element, density: TextDensity) -> bool:
    parent = cast(Element, element.parent)
    if element.tag not in _INLINE_TAGS or parent.tag in ("div", "figure"):
        return False
    return parent.tag in HEADINGS or density.get_length(parent) > density.get_length(element)
