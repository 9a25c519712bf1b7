"""Assembles the content that a browser would attach: shadow roots and streamed HTML."""

import re
from collections import defaultdict

from turbohtml import Element, Node

# React streams a late part as `<div hidden id="S:1">`, for the placeholder with the id "B:1".
_PLACEHOLDER_ID = re.compile(r"(.*)[BP](:[\da-z]+)")
_SUSPENSE_END = "/$"  # the comment after the fallback


def expand_templates(root: Element, templates: list[Element]) -> None:
    """Expand the shadow roots and stream placeholders among `templates`, innermost first."""
    streamed_parts: dict[str | None, Element] | None = None
    for template in reversed(templates):
        if template.attr("shadowrootmode") or template.attr("shadowroot"):
            _attach_shadow_root(template)
        elif placeholder := _PLACEHOLDER_ID.fullmatch(template.attr("id") or ""):
            if streamed_parts is None:
                streamed_parts = {it.attr("id"): it for it in root.select("[hidden][id]")}
            part = streamed_parts.pop("S".join(placeholder.groups()), None)
            if part is not None and part not in template.ancestors:
                _replace_fallback(template, part)


def _attach_shadow_root(template: Element) -> None:
    """Replace the children of the template's host with its content, filling each `slot`."""
    host = template.parent
    if not isinstance(host, Element) or not len(template):
        return
    nodes_by_slot: defaultdict[str, list[Node]] = defaultdict(list)
    for node in host.children:
        if node != template:
            name = node.attr("slot") if isinstance(node, Element) else None
            nodes_by_slot[name or ""].append(node)
    for slot in template.select("slot"):
        slot.tag = "span"  # an enclosing shadow root must not fill it again
        assigned = nodes_by_slot.pop(slot.attr("name") or "", [])
        if any(isinstance(node, Element) or node.text.strip() for node in assigned):
            slot.clear()
            slot.extend(assigned)
    template.replace_with(*template[0].children)


def _replace_fallback(placeholder: Element, part: Element) -> None:
    fallback: list[Node] = []
    for node in placeholder.next_siblings if "B:" in (placeholder.attr("id") or "") else ():
        if not isinstance(node, Element) and getattr(node, "data", "") == _SUSPENSE_END:
            for fallback_node in fallback:
                fallback_node.extract()
            break
        fallback.append(node)
    del part.attrs["hidden"]
    del part.attrs["id"]
    placeholder.replace_with(part)
