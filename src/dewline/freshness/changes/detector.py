"""Distinguishes significant changes between two documents from noise."""

import re
from collections import Counter, defaultdict, deque
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from dewline.freshness.changes.diff import DiffOperation, compute_word_diff
from dewline.model.document import Document, Link, Region
from dewline.model.packing import hash_bytes

# Above these limits (characters, except MAX_LINES), any difference counts as significant.
MAX_TEXT_LENGTH, MAX_LINES = 2_000_000, 40_000
MAX_SEGMENTED_LENGTH = 400_000
MAX_ANALYZED_LENGTH = 30_000

_PHRASE_END = (
    r"(?<=[^\W\d]{2}[.!?]) (?!\d\d?\w{0,2},? \d|\d{4}\b)"  # but not within "Sept. 5, 2026"
    r"|(?<=\d[.!?]) (?=[A-Z][a-z]*+ \D)|(?<=[。！？])| [|·•–—] "
)
MAX_NUMERIC_LINE_LENGTH = 16  # a shorter line with a digit is compared together with its label
_VALUE = r"(?<![A-Za-z])[A-Za-z]*+\d[\dA-Za-z,.+/=-]*"  # a number, or a token that contains one
MIN_HEADLINE_BYTES = 16  # bytes, so that denser scripts need fewer characters


class Outcome(Enum):
    """The result of a fetch, compared with the stored version."""

    NEW = auto()
    CHANGED = auto()
    NOISE = auto()  # different bytes with no significant change, or a revert to a recent version
    SAME = auto()  # identical bytes
    NOT_MODIFIED = auto()  # HTTP 304
    NOTHING = auto()  # no content to store; the state of the page gives the reason


class Difference(Struct, frozen=True):
    added: str
    removed: str


class Edit(NamedTuple):
    """The phrases that differ between two versions, excluding noise."""

    removed: list[str]
    added: list[str]
    # Template hashes of the phrases, if they differ only in numbers that could be counters.
    numeric_phrases: frozenset[int] = frozenset()
    # Keys that identify a phrase whatever its numbers. Noise is included, except for clocks.
    changed_keys: frozenset[int] = frozenset()
    new_keys: frozenset[int] = frozenset()  # of the added phrases, or else of the removed ones

    @property
    def is_significant(self) -> bool:
        return bool(self.removed or self.added)


NO_EDIT = Edit([], [])


def is_significant_change(before: Document, after: Document, now: float | None = None) -> bool:
    """Return whether more than noise differs.

    `now` is the fetch time of `after`, used to detect timestamps.
    """
    return compute_edit(before, after, now).is_significant


def compute_difference(before: Document, after: Document, now: float | None = None) -> Difference:
    """Return the words added and removed, with ` … ` between separate edits.

    Noise is left out, unless it is all that differs.
    """
    removed, added, *_ = compute_edit(before, after, now)
    if not (removed or added):
        added = [link.anchor for link in find_new_headlines(before, after)]
    if not (removed or added):
        removed, added = _compute_symmetric_difference(*map(_extract_lines, (before, after)))
    runs = compute_word_diff("\n".join([*removed, ""]), "\n".join([*added, ""]))

    def join_runs(expected_mark: DiffOperation) -> str:
        edits = (" ".join(text.split()) for mark, text in runs if mark == expected_mark)
        return " … ".join(filter(None, edits))

    return Difference(added=join_runs("added"), removed=join_runs("removed"))


def compute_edit(before: Document, after: Document, now: float | None) -> Edit:
    """Return the phrases that differ between `before` and `after`, which was fetched at `now`."""
    if before.text and (before.title, before.text) == (after.title, after.text):
        return NO_EDIT
    old, new = (document.text or document.rest for document in (before, after))
    if any(len(text) > MAX_TEXT_LENGTH or text.count("\n") > MAX_LINES for text in (old, new)):
        return Edit(*_compute_symmetric_difference([before.title, old], [after.title, new]))
    removed, added = _compute_symmetric_difference(_extract_lines(before), _extract_lines(after))
    if not (removed or added) or _count_characters(removed, added) > MAX_SEGMENTED_LENGTH:
        return Edit(removed, added)
    removed, added = _compute_symmetric_difference(
        _split_phrases(removed, before), _split_phrases(added, after)
    )
    if "".join("".join(removed).split()) == "".join("".join(added).split()):
        return NO_EDIT  # only spaces and line breaks have moved
    if _count_characters(removed, added) > MAX_ANALYZED_LENGTH:
        return Edit(removed, added)
    return _remove_noise(removed, added, now)


def _extract_lines(document: Document) -> list[str]:
    """Return the title and text lines.

    A bare number is joined to its label, so that a swap is detected.
    """
    if not document.text:
        anchors = [link.anchor for link in document.links if link.region is Region.MAIN]
        return [document.title, *(anchors or document.rest.split("\n"))]
    lines = document.text.split("\n")
    for index in range(len(lines) - 1, 0, -1):
        line = lines[index]
        if (
            len(line) <= MAX_NUMERIC_LINE_LENGTH
            and len(lines[index - 1]) <= 4 * MAX_NUMERIC_LINE_LENGTH
            and _is_numeric_line(line)
        ):
            lines[index - 1], lines[index] = f"{lines[index - 1]} {line}", ""
    return [document.title, *filter(None, lines)]


def find_new_headlines(before: Document, after: Document) -> list[Link]:
    """Return the headline-length links in `after` whose URL and anchor text are both new."""
    known = {part for link in before.links for part in (link.url, link.anchor)}
    return [
        link
        for link in after.links
        if link.url not in known and link.anchor not in known
        if len(link.anchor.encode()) >= MIN_HEADLINE_BYTES
        if not link.nofollow and link.region is not Region.COMMENTS
    ]


def _is_numeric_line(line: str) -> bool:
    return sum(map(str.isalpha, line)) <= 3 and any(map(str.isdigit, line))


def _count_characters(*sides: list[str]) -> int:
    return sum(sum(map(len, side)) for side in sides)


def _compute_symmetric_difference(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    """Return the items that occur more often in `old`, and those in `new`. Order is ignored."""
    old_counts, new_counts = Counter(old), Counter(new)
    return (
        [item for item, count in old_counts.items() if item and count > new_counts.get(item, 0)],
        [item for item, count in new_counts.items() if item and count > old_counts.get(item, 0)],
    )


def _split_phrases(lines: list[str], document: Document) -> list[str]:
    from dewline.freshness.changes.noise import is_advertisement  # compiling its patterns is slow

    nofollow_anchors = {link.anchor for link in document.links if link.nofollow}
    if len(nofollow_anchors) > 3:  # so many nofollow links are a policy, not advertisements
        nofollow_anchors.clear()
    content_lines = (
        line for line in lines if line not in nofollow_anchors and not is_advertisement(line)
    )
    return [phrase for line in content_lines for phrase in re.split(_PHRASE_END, line)]


def _remove_noise(removed: list[str], added: list[str], now: float | None) -> Edit:
    """Pair each added phrase with a removed one of the same template, and drop equivalent pairs."""
    from dewline.freshness.changes.noise import Phrase, are_equivalent, parse_phrase

    unpaired: defaultdict[str, deque[Phrase]] = defaultdict(deque)
    old_phrases = [parse_phrase(text, now) for text in removed]
    new_phrases = [parse_phrase(text, now) for text in added]
    for phrase in old_phrases:
        if not phrase.is_only_noise:
            unpaired[phrase.template].append(phrase)
    noise, numeric_phrases, is_numeric_only = set(removed), set(), True
    significant_added = []
    for new in new_phrases:
        if new.is_only_noise:
            continue
        old = unpaired[new.template].popleft() if unpaired[new.template] else None
        if old and are_equivalent(old, new):
            continue
        significant_added.append(new.text)
        noise.discard(old.text if old else "")
        numeric_phrases.add(hash_bytes(new.template.encode()))
        is_numeric_only &= old is not None and not new.is_exact
    unmatched = {phrase.text for phrases in unpaired.values() for phrase in phrases}
    significant_removed = [text for text in removed if text in unmatched or text not in noise]
    old_keys, new_keys = (
        frozenset(_compute_key(phrase.text) for phrase in phrases if not phrase.is_clock)
        for phrases in (old_phrases, new_phrases)
    )
    return Edit(
        significant_removed,
        significant_added,
        frozenset(numeric_phrases if is_numeric_only and not unmatched else ()),
        old_keys | new_keys,
        new_keys if added else old_keys,
    )


def _compute_key(text: str) -> int:
    return hash_bytes(re.sub(_VALUE, "", text).encode())
