"""Word-level diff of two texts, in bounded time.

This is the patience diff algorithm, applied to lines and then to the words of differing lines. It
aligns on tokens that occur once on each side, so it ignores frequent words and is never quadratic.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal

DiffOperation = Literal["same", "added", "removed"]
DiffRun = tuple[DiffOperation, str]

# Scripts without spaces are compared a character at a time.
UNSPACED_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
_WORD = rf"[^\S\n]*+(?:[^\s{UNSPACED_SCRIPTS}]+|[{UNSPACED_SCRIPTS}]|\n)|\s+"
MAX_TOKENS = 600_000  # lines and words compared; the remainder is reported as one replacement
MAX_DEPTH = 12
MAX_COINCIDENTAL_MATCH_LENGTH = (
    5  # characters; a shorter match between two edits is merged into them
)


def compute_word_diff(before: str, after: str) -> list[DiffRun]:
    """Return runs that concatenate to `before` without the added ones, and to `after` without the
    removed.
    """
    aligner = _Aligner()
    pieces: list[tuple[str, str]] = []
    for old, new in aligner.align_tokens(before.splitlines(True), after.splitlines(True)):
        if old and new and old != new and aligner.try_reserve((len(old) + len(new)) // 6):
            pieces += aligner.align_tokens(re.findall(_WORD, old), re.findall(_WORD, new))
        else:
            pieces.append((old, new))
    return [run for run in _merge_runs(pieces) if run[1]]


class _Aligner:
    def __init__(self) -> None:
        self._remaining_tokens = MAX_TOKENS

    def try_reserve(self, token_count: int) -> bool:
        if token_count > self._remaining_tokens:
            return False
        self._remaining_tokens -= token_count
        return True

    def align_tokens(
        self, old: list[str], new: list[str], depth: int = 0
    ) -> Iterator[tuple[str, str]]:
        """Yield (old, new) segments in order. Each pair is either equal or a replacement."""
        start = _count_common_prefix(old, new)
        end = _count_common_prefix(old[start:][::-1], new[start:][::-1])
        head, tail = "".join(old[:start]), "".join(old[len(old) - end :])
        old, new = old[start : len(old) - end], new[start : len(new) - end]
        yield head, head
        should_align = old and new and depth < MAX_DEPTH and self.try_reserve(len(old) + len(new))
        if anchors := _find_anchors(old, new) if should_align else []:
            i = j = 0
            for x, y in anchors:
                if x > i or y > j:
                    yield from self.align_tokens(old[i:x], new[j:y], depth + 1)
                yield old[x], new[y]
                i, j = x + 1, y + 1
            yield from self.align_tokens(old[i:], new[j:], depth + 1)
        else:
            yield "".join(old), "".join(new)
        yield tail, tail


def _count_common_prefix(old: Sequence[str], new: Sequence[str]) -> int:
    differing = (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _find_anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Return index pairs of the longest common subsequence of tokens unique on each side."""
    old_counts, new_counts = Counter(old), Counter(new)
    new_indexes = {
        item: y for y, item in enumerate(new) if new_counts[item] == 1 == old_counts.get(item)
    }
    pairs = [(x, new_indexes[item]) for x, item in enumerate(old) if item in new_indexes]
    ends: list[int] = []  # ends[n]: the lowest index in `new` that ends a chain of length n + 1
    lengths = []
    for _, y in pairs:
        lengths.append(length := bisect_left(ends, y))
        ends[length : length + 1] = [y]
    chain: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(chain) - 1:
            chain.append(pair)
    return chain[::-1]


def _merge_runs(pieces: list[tuple[str, str]]) -> Iterator[DiffRun]:
    segments = []
    for same, group in groupby(filter(any, pieces), key=lambda pair: pair[0] == pair[1]):
        old_parts, new_parts = zip(*group, strict=True)
        segments.append((same, "".join(old_parts), "".join(new_parts)))
    removed: list[str] = []
    added: list[str] = []
    for index, (same, old, new) in enumerate(segments):
        is_coincidental = (
            0 < index < len(segments) - 1
            and len(old) <= MAX_COINCIDENTAL_MATCH_LENGTH
            and "\n" not in old
        )
        if same and not is_coincidental:
            yield from (("removed", "".join(removed)), ("added", "".join(added)), ("same", old))
            removed, added = [], []
        else:
            removed.append(old)
            added.append(new)
    yield from (("removed", "".join(removed)), ("added", "".join(added)))
