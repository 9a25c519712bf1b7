"""Detects terms that more owners use in a time window than the baseline period predicts.

The unit of counting is one owner in one window-length slot, so repetition by a site counts once. A
term's score is half the log-likelihood ratio G² of its current rate against its baseline rate.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dewline.model.units import DAY
from dewline.trends.charts.corpus import (
    Codes,
    Indexes,
    Occurrences,
    deduplicate_pairs,
    find_positions,
    find_runs,
    load_period,
)
from dewline.trends.charts.visibility import ChartView
from dewline.trends.tokens import CHARACTER, CLASS_BITS

Floats = NDArray[np.float64]

MIN_OWNERS = 3
_MIN_RATE_RATIO = 2.5
_MIN_SCORE = 3.0
_PROPER_NOUN_BOOST = 1.5  # a common word has many senses, so its rise is less often one event
_PROPER_NOUN_THRESHOLD = 0.7  # relative to other terms, of which there are far more
_SHORT_TEXT_TOKENS = 400  # in a text this short, every word counts as a topic
_MAX_TERMS = 500
_WEEK = 7 * DAY
_MIN_HISTORY_WINDOWS = 1.5
_MAX_EVENT_SECONDS = 3 * DAY
_MIN_BASELINE_TOKENS = 200_000  # below this, extend the baseline, to tell rare words from new ones
_PRIOR_USES, _PRIOR_UNITS = 0.5, 10  # additive smoothing, so that no expected count is zero


class BurstTerm(NamedTuple):
    code: int
    score: float
    threshold: float  # minimum score of a group that this term leads
    owner_count: int
    is_topic: bool
    is_name: bool
    positions: Indexes  # in the recent corpus

    @property
    def is_pair(self) -> bool:
        return not self.code & CLASS_BITS


class BurstDetector:
    """Computes `terms`: the terms that burst in the `window` before `at`, highest score first."""

    def __init__(
        self, view: ChartView, kinds: list[str], at: float, window: float, max_tokens: int
    ) -> None:
        self._at = at
        self._window = window
        self._baseline_seconds = max(4 * _WEEK, 6 * window)
        self.recent = load_period(view, kinds, at - window, at, max_tokens)
        span = self._baseline_seconds if len(self.recent) else 0
        self._baseline = load_period(view, kinds, at - window - span, at - window, max_tokens)
        if len(self._baseline.codes) < _MIN_BASELINE_TOKENS and self._baseline.sample_rate == 1:
            span *= min(13, _MIN_BASELINE_TOKENS / (len(self._baseline.codes) + 1))
            self._baseline = load_period(view, kinds, at - window - span, at - window, max_tokens)
        self.history_seconds = at - window - float(self._baseline.at.min(initial=at - window))
        self.has_short_history = self.history_seconds < _MIN_HISTORY_WINDOWS * window
        self._recent_occurrences = self.recent.find_occurrences(self.recent.find_copied_tokens())
        self._baseline_occurrences = self._baseline.find_occurrences()
        self.terms = self._find_rising_terms() if len(self._recent_occurrences.terms) else []

    def count_owners_by_day(self, codes: list[int], days: int) -> list[list[int]]:
        """Count each term's owners 0, 1, … `days` - 1 days ago; an estimate if the corpus is
        sampled.
        """
        term_codes = np.array(codes, np.uint32)
        counts = np.zeros((len(codes), days))
        for corpus, uses in (
            (self.recent, self._recent_occurrences),
            (self._baseline, self._baseline_occurrences),
        ):
            found = find_positions(term_codes, uses.terms)
            ages = ((self._at - corpus.at) // DAY).astype(np.intp)
            units, first_indexes = _number_owner_slots(corpus.owners, ages)
            terms, used = deduplicate_pairs(uses.terms[found], units[uses.texts[found]])
            for row, code in zip(counts, codes, strict=True):
                by_day = np.bincount(ages[first_indexes[used[terms == code]]], minlength=days)
                row += by_day[:days] / corpus.sample_rate
        return [[round(count) for count in row] for row in counts.tolist()]

    def _find_rising_terms(self) -> list[BurstTerm]:
        owners, first_indexes = _number_owner_slots(
            self.recent.owners, np.zeros(len(self.recent), np.intp)
        )
        terms, _ = deduplicate_pairs(
            self._recent_occurrences.terms, owners[self._recent_occurrences.texts]
        )
        starts, counts = find_runs(terms)
        shared = counts > 1
        codes, counts = terms[starts[shared]], counts[shared]
        expected, ratio = self._estimate_expected_counts(codes, len(first_indexes), len(terms))
        scores = np.where(
            counts >= _MIN_RATE_RATIO * expected,
            _compute_log_likelihood(counts, expected, ratio),
            0,
        )
        # The threshold grows with the vocabulary size, to correct for multiple comparisons. It is
        # lower for new words, which must chart even if the baseline is short.
        threshold = math.log(len(starts) + 1)
        new_word_threshold = min(threshold, _compute_new_word_threshold(len(first_indexes), ratio))
        min_score = min(_MIN_SCORE, new_word_threshold)
        rising = np.flatnonzero(scores >= min_score)
        best = np.sort(rising[np.argsort(-scores[rising], kind="stable")[:_MAX_TERMS]])
        found = []
        for n, (at, is_name) in zip(best, self._locate_terms(codes[best]), strict=True):
            if self.has_short_history and not self._is_concentrated(at):
                continue
            is_word = codes[n] & CLASS_BITS or self.recent.codes[at[0]] & CLASS_BITS == CHARACTER
            is_topic = is_name or self._is_topic(at)
            is_new = is_word and is_topic and expected[n] < 2 * ratio and counts[n] >= MIN_OWNERS
            score = float(scores[n]) * (_PROPER_NOUN_BOOST if is_name else 1)
            required = threshold * (_PROPER_NOUN_THRESHOLD if is_name else 1)
            required = min(required, new_word_threshold) if is_new else required
            code, count = int(codes[n]), int(counts[n])
            found.append(BurstTerm(code, score, required, count, is_topic, is_name, at))
        found = [term for term in self._discount_chance_pairs(found) if term.score >= min_score]
        return sorted(found, key=lambda term: (term.owner_count < MIN_OWNERS, -term.score))

    def _is_concentrated(self, positions: Indexes) -> bool:
        """Return whether a term's uses are close in time: a burst even without a baseline."""
        first, last = np.quantile(self.recent.at[self.recent.text_indexes[positions]], [0.1, 0.9])
        return bool(last - first <= max(self._window / 6, _MAX_EVENT_SECONDS))

    def _is_topic(self, starts: Indexes) -> bool:
        """Return whether two texts are short or repeat the term; long texts share rare words by
        chance.
        """
        texts, uses = np.unique(self.recent.text_indexes[starts], return_counts=True)
        return bool(np.sum((uses > 1) | (self.recent.sizes[texts] <= _SHORT_TEXT_TOKENS)) > 1)

    def _discount_chance_pairs(self, terms: list[BurstTerm]) -> list[BurstTerm]:
        """Cap each bigram's score by how far it exceeds the chance co-occurrence of its words."""
        first_indexes = np.array([term.positions[0] for term in terms], np.intp)
        word_frequencies = self.recent.estimate_frequencies(
            np.stack([first_indexes, first_indexes + 1], axis=1)
        ).tolist()

        def cap_score(term: BurstTerm, left: int, right: int) -> float:
            pair_count = len(term.positions)
            chance = (
                (left - pair_count)
                * (right - pair_count)
                / len(self.recent.codes)
                * term.owner_count
                / pair_count
            )
            if not term.is_pair or chance <= 0:
                return term.score
            rise = term.owner_count / min(chance, term.owner_count)
            return min(term.score, term.owner_count * (math.log(rise) - 1 + 1 / rise))

        pairs = zip(terms, word_frequencies, strict=True)
        return [term._replace(score=cap_score(term, *uses)) for term, uses in pairs]

    def _estimate_expected_counts(
        self, codes: Codes, units_now: int, uses_now: int
    ) -> tuple[Floats, float]:
        """Return each term's expected owner count, and the window's size relative to the baseline.

        The count is the largest estimate from the whole baseline, its last weeks and the same
        weekdays.
        """
        ages = self._at - self._baseline.at
        weeks, within = np.divmod(ages, max(_WEEK, self._window))
        slots = (within // self._window).astype(np.intp)
        units, first_indexes = _number_owner_slots(
            self._baseline.owners, weeks.astype(np.intp) << 32 | slots
        )
        terms, used = deduplicate_pairs(
            self._baseline_occurrences.terms, units[self._baseline_occurrences.texts]
        )
        lefts, rights = terms.searchsorted(codes), terms.searchsorted(codes, "right")

        def compute_ratio(units: int, uses: int) -> float:
            # Longer texts use more of every word.
            length_ratio = uses_now / units_now / (uses / units) if uses else 1
            return min(max(1, length_ratio), 4) * units_now / (units + _PRIOR_UNITS)

        ratio = (
            compute_ratio(len(first_indexes), len(terms))
            if len(terms)
            else min(0.5, compute_ratio(0, 0))
        )
        expected: Floats = (rights - lefts + _PRIOR_USES) * ratio
        is_recent = ages[first_indexes] <= self._window + self._baseline_seconds
        same_days = (slots[first_indexes] == 0) & (self._window < _WEEK)
        for mask in (is_recent, same_days):
            if mask.any() and not mask.all():
                uses = np.concatenate([[0], mask.take(used).cumsum(dtype=np.int32)])
                usual_count = uses[rights] - uses[lefts] - 1  # discount one use in a short baseline
                expected = np.maximum(expected, usual_count * compute_ratio(mask.sum(), uses[-1]))
        return expected, ratio

    def _locate_terms(self, codes: Codes) -> list[tuple[Indexes, bool]]:
        """For sorted `codes`, return each term's positions and whether it is a proper noun."""
        now, before = (
            _group_positions(codes, self._recent_occurrences),
            _group_positions(codes, self._baseline_occurrences),
        )
        capitals = (
            np.concatenate([self.recent.has_capital(new), self._baseline.has_capital(old)])
            for new, old in zip(now, before, strict=True)
        )
        return [(at, bool(flags.mean() >= 0.9)) for at, flags in zip(now, capitals, strict=True)]


def _compute_log_likelihood(counts: Indexes, expected: Floats, ratio: float) -> Floats:
    before = expected / ratio
    rate = (counts + before) / (1 + ratio)
    scores: Floats = counts * np.log(counts / (rate * ratio)) + before * np.log(before / rate)
    return scores


def _compute_new_word_threshold(owners: int, ratio: float) -> float:
    """Return just under the score of an unseen word used by MIN_OWNERS owners, or by 1% of them."""
    min_count = np.array([max(MIN_OWNERS, owners // 100)])
    score = float(_compute_log_likelihood(min_count, np.array([_PRIOR_USES * ratio]), ratio)[0])
    return max(_MIN_SCORE / 2, 0.99 * score)


def _group_positions(codes: Codes, uses: Occurrences) -> list[Indexes]:
    """Return the positions of each term in `codes`, which must be sorted."""
    found = find_positions(codes, uses.terms)
    found = found[uses.terms[found].argsort(kind="stable")]
    return np.split(uses.starts[found].astype(np.intp), uses.terms[found].searchsorted(codes))[1:]


def _number_owner_slots(owners: NDArray[np.int64], slots: Indexes) -> tuple[Codes, Indexes]:
    """Number the distinct (owner, slot) pairs.

    Return each text's number and each number's first text.
    """
    _, owner_numbers = np.unique(owners, return_inverse=True)
    _, slot_numbers = np.unique(slots, return_inverse=True)
    keys = owner_numbers << 32 | slot_numbers
    _, first_indexes, numbers = np.unique(keys, return_index=True, return_inverse=True)
    return numbers.astype(np.uint32), first_indexes
