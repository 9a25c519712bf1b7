"""Groups bursting terms that occur in the same texts."""

from collections import Counter
from functools import cached_property
from itertools import chain

import numpy as np

from dewline.trends.charts.burst_detection import MIN_OWNERS, BurstDetector, BurstTerm
from dewline.trends.charts.corpus import Corpus

_MIN_OVERLAP = 0.5  # as a share of the rarer term's texts
_TWO_OWNER_DISCOUNT = 0.6  # for the score of a name that only two owners use
_MAX_TERMS = 16  # shown per group
_MIN_OWNER_SHARE = 0.2  # relative to the lead term; rarer terms are not shown
_MAX_PHRASE_TOKENS = 12  # tokens


class TermGroup:
    def __init__(self, corpus: Corpus, lead: BurstTerm) -> None:
        self._corpus = corpus
        self.lead = lead
        self.terms = [lead]

    @cached_property
    def score(self) -> float:
        """The lead term's score, raised by a second term, since co-occurrence is rarely chance."""
        support = self._get_supporting_score()
        if self.lead.owner_count < MIN_OWNERS:  # two owners must share a second term, or a name
            shared = (self.lead.score + support) / 3 if support and self.lead.is_topic else 0
            return max(shared, _TWO_OWNER_DISCOUNT * self.lead.score * self.lead.is_name)
        return self.lead.score + support / 2

    @property
    def threshold(self) -> float:
        """The score that it needs. A phrase that leads has the threshold of its newest word."""
        return min(t.threshold for t in self.terms if t.owner_count >= self.lead.owner_count)

    def rank_texts(self) -> list[int]:
        """Return the texts with the lead term, those with most of the group's terms first."""
        term_counts = Counter(
            text for term in self._major_terms for text in _get_text_indexes(self._corpus, term)
        )
        return sorted(
            _get_text_indexes(self._corpus, self.lead), key=lambda text: (-term_counts[text], -text)
        )

    def find_phrase_spans(self, texts: list[int]) -> list[tuple[int, int]]:
        """Return a token span in `texts` for each term.

        Overlapping bigrams merge into one phrase.
        """
        corpus = self._corpus
        uses = [
            (term, term.positions[np.isin(corpus.text_indexes[term.positions], texts)].tolist())
            for term in self._major_terms
        ]
        spans_by_phrase: dict[bytes, tuple[int, int]] = {}
        for term, starts in uses:
            peers = (
                at
                for other, at in uses
                if other.is_pair and 2 * other.owner_count > term.owner_count
            )
            pairs = set(chain.from_iterable(peers))
            spans = [_expand_phrase(pairs, at) if term.is_pair else (at, at + 1) for at in starts]
            phrases = [corpus.codes[start:end].tobytes() for start, end in spans]
            for phrase, _ in Counter(phrases).most_common(1):
                # The last occurrence is the least likely to be in a title-cased headline.
                spans_by_phrase.setdefault(phrase, dict(zip(phrases, spans, strict=True))[phrase])
        return list(spans_by_phrase.values())

    @cached_property
    def _major_terms(self) -> list[BurstTerm]:
        return [
            term
            for term in self.terms
            if term.owner_count >= _MIN_OWNER_SHARE * self.lead.owner_count
        ][:_MAX_TERMS]

    def _get_supporting_score(self) -> float:
        """Return the score of the best term that does not overlap the lead term's tokens."""
        starts = self.lead.positions
        covered = {*starts.tolist(), *(starts + self.lead.is_pair).tolist()}
        for term in (term for term in self.terms[1:] if term.is_topic):
            last = term.is_pair
            if sum(covered.isdisjoint((at, at + last)) for at in term.positions.tolist()) > 1:
                return term.score
        return 0


def group_terms(bursts: BurstDetector) -> list[TermGroup]:
    """Add each term to the group whose lead term it overlaps most, or start a new group."""
    corpus = bursts.recent
    lead_texts: dict[TermGroup, tuple[int, int]] = {}  # a bit set, and its size
    for term in bursts.terms:
        mask = np.zeros(len(corpus), np.bool_)
        mask[corpus.text_indexes[term.positions]] = True
        texts = int.from_bytes(np.packbits(mask).tobytes())
        size = texts.bit_count()
        similarities = {
            group: _compute_overlap((texts & others).bit_count(), size, other_size, len(corpus))
            for group, (others, other_size) in lead_texts.items()
        }
        closest = max(
            similarities, key=lambda group: (similarities[group], group.lead.score), default=None
        )
        if closest and similarities[closest] >= _MIN_OVERLAP:
            closest.terms.append(term)
        else:
            lead_texts[TermGroup(corpus, term)] = texts, size
    return sorted(
        (group for group in lead_texts if group.score >= group.threshold), key=lambda s: -s.score
    )


def _get_text_indexes(corpus: Corpus, term: BurstTerm) -> set[int]:
    return set(corpus.text_indexes[term.positions].tolist())


def _compute_overlap(
    shared_count: int, first_size: int, second_size: int, text_count: int
) -> float:
    """Return the overlap coefficient of two sets of texts, or 0 if chance explains it."""
    share = shared_count / min(first_size, second_size)
    return (
        share
        if shared_count > 1 and share >= min(0.9, 2 * max(first_size, second_size) / text_count)
        else 0
    )


def _expand_phrase(pairs: set[int], at: int) -> tuple[int, int]:
    start = end = at
    while start - 1 in pairs and end - start < _MAX_PHRASE_TOKENS - 2:
        start -= 1
    while end + 1 in pairs and end - start < _MAX_PHRASE_TOKENS - 2:
        end += 1
    return start, end + 2
