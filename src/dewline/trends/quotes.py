"""Extracts the sentence around a link, subject to the page's snippet directives."""

import re
from collections.abc import Iterator

from dewline.model.document import Document, Link, Region

_MAX_CONTEXT_LENGTH = 140  # characters on each side of the anchor
_SENTENCE_END = re.compile(r"[.!?]['\"”’)]*\s+(?![a-z])|[。！？]|\n")


def locate_links(document: Document) -> Iterator[tuple[Link, int]]:
    """Yield each link in the main text with its anchor's offset there, or -1."""
    # Links are in document order, so searching from the previous one separates equal anchors.
    headline = document.text.partition("\n")[0]
    position = (
        len(headline) if headline in document.headings[:1] else 0
    )  # the headline may repeat an anchor
    for link in document.links:
        if link.region is not Region.MAIN:
            continue
        offset = _find_word(document.text, link.anchor, position) if link.anchor else -1
        if offset >= 0:
            position = offset + len(link.anchor)
        elif link.anchor == headline:
            offset = 0
        yield link, offset


def extract_sentence(text: str, start: int, length: int) -> str:
    if start < 0:
        return ""
    end = start + length
    left, right = max(0, start - _MAX_CONTEXT_LENGTH), min(len(text), end + _MAX_CONTEXT_LENGTH)
    before, after = "…" if left else "", "…" if right < len(text) else ""
    for stop in _SENTENCE_END.finditer(text, left, start):
        left, before = stop.end(), ""
    if last := _SENTENCE_END.search(text, end - 1, right):
        right, after = last.end(), ""
    if before:
        left = text.find(" ", left, start) + 1 or left
    if after:
        right = max(text.rfind(" ", end, right), end) if " " in text[end:right] else right
    return f"{before}{text[left:right].strip()}{after}"


def apply_snippet_limits(quote: str, document: Document) -> str:
    """Return as much of `quote` as `max-snippet` and `data-nosnippet` in `document` allow."""
    if document.unquotable:
        core = quote.strip("…")
        for passage in document.unquotable:
            if _is_overlapping(core, " ".join(passage.split())):
                return ""
    limit = document.directives.max_snippet
    if limit is None or limit < 0 or len(quote) <= limit:
        return quote
    return f"{quote[: limit - 1]}…" if limit > 1 else ""


def _is_overlapping(first: str, second: str) -> bool:
    """Return whether one string contains the other, or ends with words that begin the other."""
    if not second or first in second or second in first:
        return bool(second)
    gaps = [gap.start() for gap in re.finditer(" ", first)]
    return any(
        second.startswith(f"{first[gap + 1 :]} ") or second.endswith(f" {first[:gap]}")
        for gap in gaps
    )


def _find_word(text: str, word: str, start: int) -> int:
    """Return the offset of `word` as a whole word, or else as a substring.

    The search is bounded.
    """
    end = start + 20_000
    first = offset = text.find(word, start, end)
    size = len(word)
    while offset >= 0 and (
        text[offset - 1 : offset].isalnum() or text[offset + size : offset + size + 1].isalnum()
    ):
        offset = text.find(word, offset + 1, end) if offset < first + 2000 else -1
    return offset if offset >= 0 else first
