"""Moves each tab's label into its panel, so that the panels read as a sequence."""

from collections import defaultdict
from itertools import islice

from turbohtml import Element, Node

from dewline.parse.dom import collapse_whitespace

_REFERENCES = ("aria-controls", "data-bs-target", "data-target", "href")
_MAX_TABS = 200
_MAX_LABEL_LENGTH = 200
_MAX_PANEL_DISTANCE = 3  # ancestors between a list of tabs and the element that holds the panels


def label_tab_panels(root: Element, tabs: list[Element]) -> None:
    """Pair `tabs`, which are ARIA tabs or the labels of radio buttons, with panels in `root`."""
    groups: defaultdict[Node | None, list[Element]] = defaultdict(list)
    for tab in tabs[:_MAX_TABS]:
        groups[tab.closest("[role=tablist]") or _get_list(tab)].append(tab)
    elements_by_id: dict[str | None, Element] = {}
    for tab_list, group in groups.items():
        if not isinstance(tab_list, Element):
            continue
        targets = [_get_target_id(tab) for tab in group]
        if all(targets) and not elements_by_id:
            elements_by_id = {element.attr("id"): element for element in root.select("[id]")}
        panels = [elements_by_id[target] for target in targets if target in elements_by_id]
        if len(set(panels)) != len(group):
            panels = _find_panels_by_position(tab_list, group)
        for tab, panel in zip(group, panels, strict=False):
            _move_label(tab, panel)
        if panels and not tab_list.text.strip():
            tab_list.clear()


def is_radio_label(label: Element) -> bool:
    """Return whether `label` belongs to a radio button beside it or beside its parent."""
    if not label.attr("for") or not isinstance(parent := label.parent, Element):
        return False
    neighbours = (*islice(label.previous_siblings, 2), *islice(parent.previous_siblings, 2))
    return any(isinstance(it, Element) and it.attr("type") == "radio" for it in neighbours)


def _get_list(tab: Element) -> Node | None:
    parent = tab.parent
    return parent.parent if isinstance(parent, Element) and parent.tag == "li" else parent


def _get_target_id(tab: Element) -> str:
    return next(filter(None, map(tab.attr, _REFERENCES)), "").rpartition("#")[2]


def _find_panels_by_position(tab_list: Element, tabs: list[Element]) -> list[Element]:
    """Return one panel for each of `tabs` from the elements that follow them, or none."""
    if tabs[0].tag == "label":
        siblings = [_get_next_element(tab) for tab in tabs]
        if all(it and it.tag in ("div", "section") for it in siblings):
            return list(filter(None, siblings))
        container = _get_next_element(tab_list)
        panels = [it for it in container or () if isinstance(it, Element)]
        return panels if len(panels) == len(tabs) > 1 else []
    outer_panel = tab_list.closest("[role=tabpanel]")
    for ancestor in islice(tab_list.ancestors, _MAX_PANEL_DISTANCE):
        panels = [
            panel
            for panel in ancestor.select("[role=tabpanel]")
            if panel.parent and panel.parent.closest("[role=tabpanel]") == outer_panel
        ]
        if panels:
            return panels if len(panels) == len(tabs) else []
    return []


def _get_next_element(element: Element) -> Element | None:
    return next((it for it in element.next_siblings if isinstance(it, Element)), None)


def _move_label(tab: Element, panel: Element) -> None:
    panel.attrs.pop("hidden", None)
    panel.attrs["role"] = "tabpanel"
    # An accordion's header is a heading before its panel, and a carousel's tab is a slide number.
    if panel == tab or panel in tab.ancestors or tab.matches("h2, h3, h4, :is(h2, h3, h4, h5) *"):
        return
    label = collapse_whitespace(tab.text, _MAX_LABEL_LENGTH)
    if label and panel.text.strip() and tab.select_one("h2, h3, h4, p") is None:
        strong = Element("strong")
        strong.text = label
        panel.insert(0, Element("p", children=[strong]))
        tab.extract()
