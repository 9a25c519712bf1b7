"""Decides which pages may need a browser, and whether rendering one added anything. No I/O."""

import re
from collections import Counter

from dewline.model.messages import SHORT_TEXT_LENGTH, ParsedPage
from dewline.model.packing import unpack_document
from dewline.model.reasons import Reason
from dewline.model.rendering import RenderHint
from dewline.urls.normalize import get_origin

MAX_SPARSE_TEXT_LENGTH, MAX_SPARSE_LINK_COUNT = 500, 20
MIN_ADDED_CHARACTERS = 40
MIN_ADDED_RATIO = 0.2  # of the static text or links, so that a cookie notice does not count
MANY_ADDED_CHARACTERS, MANY_ADDED_LINKS = 1000, 5  # these count whatever the ratio

_SCRIPT = re.compile(rb"<script\b(?![^>]{0,200}json)", re.IGNORECASE)
_EMPTY_CONTAINER = re.compile(
    rb"<(?=[a-z][a-z-])(div|section|main|article|nav|ul|ol|table|tbody|[a-z]++-[a-z-]+)\b"
    rb"([^<>]{0,300}+)>"
    rb"\s*+(?:<\w++[^<>]{0,100}+>)??(loading[^<]{0,40}(?:</\w+>\s*+)??)?</\1>",
    re.IGNORECASE,
)
_ID = re.compile(rb"\sid\s*=\s*[\"']?([^\s\"']+)", re.IGNORECASE)
_CONTENT_TAGS = (b"main", b"article", b"nav", b"tbody")
_CONTENT_ID = re.compile(
    rb"(?i)(?:.*[-_])?(?:app|root|main|content|nav|menu|sidebar|list|items|data)"
)
# Containers that scripts fill with something other than the page's content.
_WIDGET = re.compile(
    rb"(?i)search|comment|disqus|cookie|consent|modal|overlay|banner|share|social|icon|(?<![a-z])ads?\b"
    rb"|header|foot|toc|fb-root"
)


def is_shell(page: ParsedPage) -> bool:
    return page.interstitial is not None and page.interstitial.reason is Reason.NEEDS_JAVASCRIPT


def is_render_candidate(hint: RenderHint, html: bytes, page: ParsedPage) -> bool:
    """Return whether to render `html`, which was parsed into `page`."""
    if page.interstitial or page.refresh or page.frames:
        return is_shell(page)  # a bot challenge is a refusal, and is never solved
    if hint is RenderHint.ALWAYS:
        return _SCRIPT.search(html) is not None
    required_hint = (
        RenderHint.SHORT_PAGE if page.text_length < SHORT_TEXT_LENGTH else RenderHint.ANY_PAGE
    )
    if hint < required_hint or page.directives.noindex or not _SCRIPT.search(html):
        return False
    is_sparse = page.text_length < MAX_SPARSE_TEXT_LENGTH or len(page.links) < MAX_SPARSE_LINK_COUNT
    return any(
        _is_mount_point(match, is_sparse=is_sparse) for match in _EMPTY_CONTAINER.finditer(html)
    )


def has_added_content(url: str, static: ParsedPage, rendered: ParsedPage) -> bool:
    """Return whether the `rendered` page has main text or same-site links that `static` lacks."""
    prefix = f"{get_origin(url)}/"
    static_links = {link for link in static.links if link.startswith(prefix)}
    added_links = {link for link in rendered.links if link.startswith(prefix)} - static_links
    min_characters = max(MIN_ADDED_RATIO * static.text_length, MIN_ADDED_CHARACTERS)
    return _measure_new_text(static, rendered) >= min(min_characters, MANY_ADDED_CHARACTERS) or len(
        added_links
    ) > min(MIN_ADDED_RATIO * len(static_links), MANY_ADDED_LINKS - 1)


def _measure_new_text(static: ParsedPage, rendered: ParsedPage) -> int:
    """Count the characters of new words. Scripts also replace text, so lengths do not tell."""
    before, after = unpack_document(static.packed), unpack_document(rendered.packed)
    new_words = Counter(after.text.split()) - Counter(f"{before.text} {before.rest}".split())
    return sum((len(word) + 1) * count for word, count in new_words.items())


def _is_mount_point(match: re.Match[bytes], *, is_sparse: bool) -> bool:
    """Return whether an empty element looks like one that a script fills with content.

    Most pages have some empty element, so only on a page that `is_sparse` will any ID do.
    """
    tag, attributes, placeholder = match[1].lower(), match[2], match[3]
    element_id = _ID.search(attributes)
    if _WIDGET.search(element_id[1] if element_id else tag + attributes):
        return False
    if placeholder or tag in _CONTENT_TAGS or (element_id and _CONTENT_ID.fullmatch(element_id[1])):
        return True
    return is_sparse and bool(element_id or b"-" in tag)
