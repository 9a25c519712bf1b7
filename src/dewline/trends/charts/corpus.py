"""The tokenized texts of a time range, as NumPy arrays."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from dewline.trends.charts.visibility import ChartView, build_in_clause
from dewline.trends.database import IN_JSON_ARRAY, encode_json_array
from dewline.trends.tokens import (
    CAPITAL,
    CHARACTER,
    CLASS_BITS,
    NUMBER,
    SAMPLE_BUCKETS,
    WORD,
    encode_text,
    get_token_text,
)

Codes = NDArray[np.uint32]
Indexes = NDArray[np.intp]

_COLUMNS = "at, page, rowid, owner, {size}, substr(codes, 1, 4 * {size})"
_ROW_COST = 40  # reading a row takes about as long as counting this many tokens
_HASH_MULTIPLIER = np.uint32(0x9E3779B1)
_SHINGLE_SIZE = 4  # tokens
_LONG_TEXT_TOKENS, _SHINGLE_SAMPLING = 48, 8  # of a long text, one shingle in 8 is compared
_TABLE_BITS = 20


class Occurrences(NamedTuple):
    terms: Codes
    starts: NDArray[np.int32]  # offsets into Corpus.codes
    texts: Codes


class Corpus:
    """Texts in order of time, from `rows` of (at, page, rowid, owner, size, codes)."""

    def __init__(self, rows: Iterable[tuple[Any, ...]], sample_rate: float = 1.0) -> None:
        rows = sorted(rows)
        at, pages, ids, owners, sizes, codes = zip(*rows, strict=True) if rows else [()] * 6
        self.sample_rate = sample_rate
        self.at = np.array(at, np.float64)
        self.pages = np.array(pages, np.int64)
        self.ids = np.array(ids, np.int64)
        self.owners = np.array(owners, np.int64)
        self.sizes = np.array(sizes, np.intp) + 1
        self.starts = np.cumsum(self.sizes) - self.sizes
        # A filler token ends each text, so that no bigram spans two texts.
        self._cased_codes: Codes = np.frombuffer(bytes(4).join([*codes, b""]), "<u4")
        self.codes: Codes = self._cased_codes & ~np.uint32(CAPITAL)
        self.text_indexes: Codes = np.repeat(np.arange(len(rows), dtype=np.uint32), self.sizes)

    def __len__(self) -> int:
        return len(self.at)

    def estimate_frequencies(self, positions: Indexes) -> Indexes:
        """Estimate the corpus frequency of the token at each of `positions`."""
        buckets = self.codes >> (32 - _TABLE_BITS)
        return np.bincount(buckets).take(buckets[positions])

    def has_capital(self, positions: Indexes) -> NDArray[np.bool_]:
        return (self._cased_codes[positions] & CAPITAL).astype(np.bool_)

    def find_occurrences(
        self, skipped: NDArray[np.bool_] | None = None, *, word_pairs: bool = True
    ) -> Occurrences:
        """Return the terms, except those at the `skipped` positions. See `_find_terms`."""
        codes = self.codes if skipped is None else np.where(skipped, np.uint32(0), self.codes)
        terms, starts = _find_terms(codes, word_pairs)
        return Occurrences(terms, starts, self.text_indexes[starts])

    def find_copied_tokens(self) -> NDArray[np.bool_]:
        """Return a mask of the positions where a near-duplicate repeats an earlier text.

        What a publisher adds to a syndicated article, such as its own headline, is not copied.
        """
        copies, originals = self.find_near_duplicates()
        is_copied = np.zeros(len(self.codes), np.bool_)
        if len(copies):
            is_involved = np.isin(np.arange(len(self)), [copies, originals])
            positions = np.flatnonzero(np.repeat(is_involved, self.sizes)[: len(self._shingles)])
            _, firsts, numbers = np.unique(
                self._shingles[positions], return_index=True, return_inverse=True
            )
            texts = self.text_indexes[positions]
            repeats = positions[(texts[firsts][numbers] != texts) & np.isin(texts, copies)]
            is_copied[repeats[:, None] + np.arange(_SHINGLE_SIZE)] = True
        return is_copied

    def find_near_duplicates(self) -> tuple[Indexes, Indexes]:
        """Return the texts that mostly repeat one earlier text, and for each that earlier text."""
        is_long = self.sizes >= _LONG_TEXT_TOKENS
        is_short = ~np.repeat(is_long, self.sizes)[: len(self._shingles)]
        sampled = np.flatnonzero((self._shingles < 2**32 // _SHINGLE_SAMPLING) | is_short)
        sampled = sampled[self.text_indexes[sampled] == self.text_indexes[sampled + _SHINGLE_SIZE]]
        shingles, texts = deduplicate_pairs(self._shingles[sampled], self.text_indexes[sampled])
        run_starts, lengths = find_runs(shingles)
        origins = np.repeat(texts[run_starts], lengths)
        later = origins != texts
        copies, originals, shared = count_pairs(texts[later], origins[later])
        weights = np.where(is_long[copies], _SHINGLE_SAMPLING, 1)
        totals = np.bincount(texts, minlength=len(self))[copies] * weights
        # Short texts share much by chance, so they must share nearly all.
        is_copy = shared * weights >= np.minimum(totals, totals / 2 + 6)
        return copies[is_copy].astype(np.intp), originals[is_copy].astype(np.intp)

    @cached_property
    def _shingles(self) -> Codes:
        """A hash of the _SHINGLE_SIZE tokens at each position."""
        count = max(0, len(self.codes) - _SHINGLE_SIZE)
        shingles = self.codes[:count]
        for offset in range(1, _SHINGLE_SIZE):
            shingles = _combine_hashes(shingles, self.codes[offset : count + offset])
        return shingles


def load_period(
    view: ChartView,
    kinds: list[str],
    start: float,
    end: float,
    max_tokens: int,
    page_tokens: int | None = None,
) -> Corpus:
    """Load the texts between `start` and `end`; above `max_tokens`, a fixed sample of owner-days.

    With `page_tokens`, only that many tokens of each new page, and no edits or headlines.
    """
    where = f"""FROM texts INDEXED BY texts_by_time WHERE kind {build_in_clause("kinds")}
        AND at > :start AND at <= :end AND {{visible}}"""
    period = {"kinds": encode_json_array(kinds), "start": start, "end": end}
    size = f"min(size, {page_tokens})" if page_tokens else "size"
    query = f"SELECT total({size} + {_ROW_COST}) {where}"
    total = view.execute(query, matching="", **period).fetchone()[0]
    bucket_count = max(1, int(SAMPLE_BUCKETS * max_tokens / max(total, max_tokens)))
    query = f"""SELECT {_COLUMNS.format(size=size)} {where}
        AND bucket < {bucket_count} {"AND passage IS NULL" if page_tokens else ""}"""
    return Corpus(view.execute(query, matching="", **period), bucket_count / SAMPLE_BUCKETS)


def load_pages(view: ChartView, pages: list[int], page_tokens: int) -> Corpus:
    """Load the first `page_tokens` tokens of `pages`. Only the access filter applies."""
    query = f"""SELECT {_COLUMNS.format(size=f"min(size, {page_tokens})")} FROM texts
        WHERE page {IN_JSON_ARRAY} AND passage IS NULL AND private <= ?"""
    return Corpus(view.db.execute(query, [encode_json_array(pages), view.private]))


def find_term_texts(codes: list[int], texts: Iterable[str]) -> list[str]:
    """Return in lower case, and in order, each of the terms with these `codes` that `texts` use."""
    term_texts: dict[int, str] = {}
    for text in texts:
        tokens = np.frombuffer(encode_text(text), "<u4") & ~np.uint32(CAPITAL)
        terms, starts = _find_terms(tokens, word_pairs=False)
        for code in set(codes) - term_texts.keys():
            for start in starts[terms == code][:1].tolist():
                term_texts[code] = get_token_text(text, start, start + 1 + (not code & CLASS_BITS))
        if len(term_texts) == len(codes):
            break
    return [normalize("NFKC", term_texts[code]).lower() for code in codes if code in term_texts]


def _find_terms(codes: Codes, word_pairs: bool) -> tuple[Codes, NDArray[np.int32]]:
    """Return the code and position of each term.

    A term is a word, a word and a number, two characters, or (with `word_pairs`) two words.
    """
    classes = (codes & CLASS_BITS).astype(np.uint8)
    left, right = classes[:-1], classes[1:]
    words = np.flatnonzero(classes == WORD)
    pairs = np.flatnonzero(
        (left == WORD) & ((right == WORD) & word_pairs | (right == NUMBER))
        | (left == CHARACTER) & (right == CHARACTER)
    )
    # A word's code ends in its class, and a pair's in 0.
    phrases = _combine_hashes(codes[pairs], codes[pairs + 1]) & ~np.uint32(CLASS_BITS)
    return np.concatenate([codes[words], phrases]), np.concatenate([words, pairs], dtype=np.int32)


def count_pairs(left: Codes, right: Codes) -> tuple[Codes, Codes, Indexes]:
    """Return the distinct (left, right) pairs, sorted, and how often each occurs."""
    keys, counts = np.unique(_pack_pairs(left, right), return_counts=True)
    halves = keys.view("<u4")
    return halves[1::2], halves[::2], counts


def deduplicate_pairs(left: Codes, right: Codes) -> tuple[Codes, Codes]:
    """Return the distinct (left, right) pairs, sorted."""
    keys = _pack_pairs(left, right)
    keys.sort()
    halves = keys[_mark_run_starts(keys)].view("<u4")
    return halves[1::2], halves[::2]


def find_runs(values: Codes) -> tuple[Indexes, Indexes]:
    """Return the start index and length of each run of equal values."""
    run_starts = np.flatnonzero(_mark_run_starts(values))
    return run_starts, np.diff(run_starts, append=len(values))


def find_positions(query_terms: Codes, terms: Codes) -> Indexes:
    """Return the indexes in `terms` of any of `query_terms`, prefiltered by their high bits."""
    table = np.zeros(1 << _TABLE_BITS, np.bool_)
    table[query_terms >> (32 - _TABLE_BITS)] = True
    candidates = np.flatnonzero(table[terms >> (32 - _TABLE_BITS)])
    query_terms, found = np.sort(query_terms), terms[candidates]
    return candidates.compress(
        query_terms.take(query_terms.searchsorted(found), mode="clip") == found
    )


def _mark_run_starts(values: Codes | NDArray[np.uint64]) -> NDArray[np.bool_]:
    changes = np.ones(len(values), np.bool_)
    np.not_equal(values[1:], values[:-1], out=changes[1:])
    return changes


def _pack_pairs(left: Codes, right: Codes) -> NDArray[np.uint64]:
    halves = np.empty((len(left), 2), "<u4")
    halves[:, 0], halves[:, 1] = right, left
    return halves.view("<u8").ravel()


def _combine_hashes(left: Codes, right: Codes) -> Codes:
    mixed: Codes = left * _HASH_MULTIPLIER
    mixed ^= mixed >> 15
    mixed += right
    return mixed
