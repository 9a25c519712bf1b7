"""Signals that confirm or overrule a boilerplate-like class name, id or `hidden` attribute."""

import re
from collections.abc import Iterable
from itertools import islice

from turbohtml import Element, Node

from dewline.parse.dom import HEADINGS, get_text_prefix
from dewline.parse.extraction.class_names import Label, classify_text
from dewline.parse.extraction.text_density import get_text_length

_FLOW_TAGS = frozenset({"p", "pre", "dl", "table", "blockquote", *HEADINGS})
_HEADING = ", ".join(HEADINGS)
_CONTROLS = "form, input:not([type=checkbox]), textarea, button:not([aria-expanded], pre ~ *)"
_OUTGOING_LINKS = 'a[href]:not([href^="#"])'
_DISCLOSURE_NAME = re.compile(r"(?i)accordi|collaps|panel|answer|faq|toggle|spoiler|expand|\btab")
_DISCLOSURE_TRIGGER = f"{_HEADING}, dt, button, [aria-expanded], [aria-controls]"
_MAX_LINK_DENSITY = 0.3
_MAX_LABEL_WORDS = 3
_MAX_SIBLING_DISTANCE = 6
_MAX_LINKS = 200


def is_plain_text(element: Element) -> bool:
    """Return whether `element` reads as content: it has no controls and few links."""
    words = element.text.split(None, _MAX_LABEL_WORDS)
    if not words or element.tag == "form" or element.select_one(_CONTROLS) is not None:
        return False
    if (
        len(words) <= _MAX_LABEL_WORDS
        and classify_text(" ".join(words)) >= Label.ASIDE
        and not element.matches("dt, td, th, li")
    ):
        return False  # the text is a label too, such as "Advertisement"
    return get_link_density(element) <= _MAX_LINK_DENSITY


def get_link_density(element: Element) -> float:
    """Return the fraction of the text in `element` that links to other pages."""
    if element.closest(_OUTGOING_LINKS) is not None:
        return 1.0
    links = element.select(_OUTGOING_LINKS)[:_MAX_LINKS]
    return sum(map(get_text_length, links)) / (get_text_length(element) or 1) if links else 0.0


def is_between_paragraphs(element: Element) -> bool:
    """Return whether paragraphs, headings or code blocks precede and follow `element`."""
    return _has_flow_tag(element.previous_siblings) and _has_flow_tag(element.next_siblings)


def is_named_after_heading(element: Element) -> bool:
    """Return whether the id of `element` is derived from the heading that it starts with."""
    element_id = element.attr("id")
    if not element_id or classify_text(element.attr("class") or "") > Label.EXTRA:
        return False
    if (heading := next(element.iter_elements(HEADINGS), None)) is None:
        return False
    slug, text = (re.sub(r"[\W\d_]", "", it.lower()) for it in (element_id, heading.text))
    return bool(text) and text in slug


def is_disclosure_panel(element: Element) -> bool:
    """Return whether the hidden `element` is a tab panel or the body of an accordion."""
    if element.attr("hidden") == "until-found" or element.attr("role") in ("tabpanel", "region"):
        return True
    trigger = next((it for it in element.previous_siblings if isinstance(it, Element)), None)
    has_trigger = trigger is not None and (
        trigger.matches(_DISCLOSURE_TRIGGER) or trigger.select_one("[aria-expanded]") is not None
    )
    is_named = _DISCLOSURE_NAME.search(f"{element.attr('class')} {element.attr('id')}")
    return bool(has_trigger or is_named) and is_plain_text(element)


def is_disclosure_title(button: Element) -> bool:
    """Return whether the text of `button` is a heading, such as a question in an accordion."""
    if button.closest(f"{_HEADING}, dt, th") is not None:
        return button.parent is not None and is_most_of_text(button, button.parent)
    if button.select_one(_HEADING) is not None:
        return True
    text = button.text
    return button.attr("aria-expanded") is not None and ("?" in text or len(text.split()) > 3)


def is_most_of_text(element: Element, container: Node) -> bool:
    """Return whether `element` has more than half of the text of `container`."""
    limit = 2 * len(element.text)
    return limit > 0 and len(get_text_prefix(container, limit)) < limit


def _has_flow_tag(siblings: Iterable[Node]) -> bool:
    for node in islice(siblings, _MAX_SIBLING_DISTANCE):
        if type(node) is Element and node.tag in _FLOW_TAGS:
            return True
    return False
