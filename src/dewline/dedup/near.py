"""Near-duplicate detection for search results, by shingle overlap."""

import re
from functools import cached_property
from itertools import filterfalse, islice

from dewline.analysis.analyzer import fold_text, get_title_lead, has_phrase, tokenize
from dewline.model.document import Document

SHINGLE_SIZE = 5  # words
MIN_JACCARD_SIMILARITY = 0.8  # of the two shingle sets
MAX_UNIQUE_SHINGLES = 3 * SHINGLE_SIZE  # more than a few changed words produce
MAX_COMPARED_LENGTH = 60_000  # characters
PROBE_COUNT, PROBE_LENGTH = 10, 20  # bytes in each probe
VERSION_SEARCH_LENGTH = 200  # characters
_NUMBER = re.compile(r"\d+")
_VERSION = re.compile(r"(?=[\dvr])(?:\d+(?:\.\d+)+|\b(?:v|version |release )\d+)", re.IGNORECASE)


class NearDuplicateSignature:
    def __init__(self, document: Document) -> None:
        self._text = document.text or document.rest
        self._title = document.title
        # Only pages with equal keys are compared. Numbers distinguish versions and product models.
        lead = " ".join(tokenize(get_title_lead(document.title)))
        versions = _VERSION.findall(self._text[:VERSION_SEARCH_LENGTH])
        self.key = lead, *_NUMBER.findall(document.title), *versions

    def is_duplicate_of(self, other: NearDuplicateSignature, *, same_owner: bool) -> bool:
        """Compare with `other`. With `same_owner`, pages that each have a unique passage are
        distinct.
        """
        sizes = sorted((len(self._text), len(other._text)))
        has_similar_title = self._title in other._title or other._title in self._title
        if sizes[0] <= MIN_JACCARD_SIMILARITY * sizes[1] or (same_owner and not has_similar_title):
            return False
        missing = filterfalse(other._letters.__contains__, self._probes)
        if next(islice(missing, len(self._probes) // 2, None), None):
            return False
        shared = len(self._shingles & other._shingles)
        unique_counts = len(self._shingles) - shared, len(other._shingles) - shared
        if same_owner and min(unique_counts) > MAX_UNIQUE_SHINGLES:
            return False
        return shared > MIN_JACCARD_SIMILARITY * (shared + sum(unique_counts))

    def contains_phrase(self, words: tuple[str, ...]) -> bool:
        return has_phrase(self._folded, words)

    @cached_property
    def _probes(self) -> list[bytes]:
        """Short samples from across the text. A duplicate contains most, which is fast to check."""
        letters = self._letters
        starts = range(0, len(letters), len(letters) // PROBE_COUNT + 1)
        return [letters[start : start + PROBE_LENGTH] for start in starts]

    @cached_property
    def _letters(self) -> bytes:
        return self._folded.encode().translate(None, b" \n")

    @cached_property
    def _folded(self) -> str:
        return fold_text(f"{self._title} {self._text}")

    @cached_property
    def _shingles(self) -> set[tuple[str, ...]]:
        words = tokenize(self._text[:MAX_COMPARED_LENGTH])
        return set(zip(*(words[start:] for start in range(SHINGLE_SIZE)), strict=False))
