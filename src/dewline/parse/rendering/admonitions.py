"""Recognizes notes and warnings by their class names, and maps them to GitHub's alert types."""

import re
from functools import lru_cache

from turbohtml import Element

_TYPE_WORDS = {
    "NOTE": "note info notice seealso abstract example question todo",
    "TIP": "tip hint success",
    "IMPORTANT": "important",
    "WARNING": "warning warn attention",
    "CAUTION": "caution danger error failure bug",
}
_TYPES = {word: alert_type for alert_type, words in _TYPE_WORDS.items() for word in words.split()}
_UNAMBIGUOUS_NAMES = frozenset({"note", "tip", "important", "warning", "caution", "danger"})
_CONTAINER_NAME = re.compile(
    r"admonition|admonish|callout|alert|aside|notice|notecard|hint|custom-block|blockquote-tag"
)
_PART_NAME = re.compile(r"title|head|content|body|icon|inner", re.IGNORECASE)
_TITLE = "summary, [class*=title i], [class*=heading i], .icon, h3, h4, h5"
_MAX_TITLE_LENGTH = 200


def get_alert_type(element: Element) -> str:
    """Return `NOTE`, `TIP`, `IMPORTANT`, `WARNING` or `CAUTION`, or "" for other elements."""
    return _classify_names(element.tag == "details", (element.attr("class") or "")[:200].lower())


def find_title(admonition: Element) -> Element | None:
    """Return the element with which `admonition` starts, if that is its title."""
    title = admonition.select_one(_TITLE)
    if title is None or title.select_one("pre") or len(title.text) > _MAX_TITLE_LENGTH:
        return None
    return title if admonition.text.lstrip().startswith(title.text.strip()) else None


@lru_cache(maxsize=1024)
def _classify_names(is_details: bool, class_names: str) -> str:
    names = [name for name in class_names.split() if not _PART_NAME.search(name)]
    is_container = any(map(_CONTAINER_NAME.search, names))
    words = [word for name in names for word in re.findall("[a-z]+", name)]
    for word in words if is_container else names:
        if word in _TYPES and (is_container or is_details or word in _UNAMBIGUOUS_NAMES):
            return _TYPES[word]
    return "NOTE" if "admonition" in names or "callout" in names else ""
