"""Tests whether a cluster of texts reports one event, or only shares a topic or some words."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

type Indexes = NDArray[np.intp]

_MAX_TERMS = 16  # the most surprising ones are tested
_MAX_TERM_EVIDENCE = 7.0  # nats, so that one rare word does not make a story
_LINK_EVIDENCE = 8.0
_MIN_LINKING_OWNERS = 3  # this many on one new link are a story, whatever they write
_PHRASE_DISCOUNT = 0.6  # for each word of a shared phrase but the first
_MARGIN = 3.25  # nats beyond chance, for a pair
_PRIOR_TEXTS = 300  # unseen texts without the term, which make estimates from a few texts usable
_MIN_RATE_RATIO = 3.0


class EventTest:
    """Compares the terms and links that texts share with what chance would give.

    `terms` and `links` have a row for each text of the window but `omitted_count` unrelated ones,
    and `baseline` for each sampled earlier text. `baseline_ratio` converts a count in `baseline`
    to one expected in the window.
    """

    def __init__(
        self,
        terms: csr_array,
        links: csr_array,
        baseline: csr_array,
        baseline_ratio: float,
        omitted_count: int,
    ) -> None:
        self._terms, self._links = terms, links
        self._text_count = terms.shape[0] + omitted_count
        self._baseline = baseline.tocsc()
        self._baseline_counts = np.diff(self._baseline.indptr)
        self._baseline_ratio = baseline_ratio
        self._window_counts = np.bincount(terms.indices, minlength=terms.shape[1])

    def is_event(self, members: Indexes, representatives: Indexes, sequence: Indexes) -> bool:
        """`representatives` holds one of the cluster's `members` for each owner.

        `sequence` has the column of each word of a typical member, and -1 for its other tokens.
        """
        size, text_count = len(representatives), self._text_count
        linking_owners = int(_count_columns(self._links, representatives)[1].max(initial=1))
        if linking_owners < size / 2:  # the link is incidental to the cluster
            linking_owners = 1
        elif linking_owners >= _MIN_LINKING_OWNERS:
            return True
        terms, counts = _count_columns(self._terms, representatives)
        is_shared = counts >= max(2, size / 4)
        terms, counts = terms[is_shared], counts[is_shared]
        is_rising = counts >= _MIN_RATE_RATIO * self._baseline_ratio * self._baseline_counts[terms]
        if linking_owners == 1 and not (is_rising & (counts >= size / 2)).any():
            return False  # a regular feature, such as job advertisements
        evidence = _LINK_EVIDENCE * (linking_owners - 1)
        evidence += self._sum_evidence(members, terms, counts, sequence)
        # The more groups of this size could be formed, the more alike the best is by chance.
        return evidence >= math.log(math.comb(text_count, size)) + _MARGIN * math.sqrt(size - 1)

    def _sum_evidence(
        self, members: Indexes, terms: Indexes, counts: Indexes, sequence: Indexes
    ) -> float:
        """Return the negative log probability that each of `terms` recurs `counts` - 1 times."""
        all_terms, all_counts = _count_columns(self._terms, members)
        outside = self._window_counts[terms] - all_counts[all_terms.searchsorted(terms)]
        outside += self._baseline_counts[terms]
        text_count = self._terms.shape[0] - len(members) + self._baseline.shape[0]
        surprises = np.log((text_count + _PRIOR_TEXTS) / (outside + 1))
        best = np.argsort(-(counts - 1) * surprises, kind="stable")[:_MAX_TERMS]
        # Words that often occur together, like "Raspberry Pi", are one piece of evidence.
        columns = self._baseline[:, terms[best]]
        together = (columns.T @ columns).toarray()
        predictability = np.triu(together / (together.diagonal()[:, None] + 1), 1)
        limits = -np.log(predictability.max(axis=0, initial=math.exp(-_MAX_TERM_EVIDENCE)))
        # So, nearly, are the words of one phrase, even if the baseline lacks it.
        first_words = sequence[~np.append(False, np.isin(sequence[:-1], terms))]
        evidence = np.minimum(surprises[best], limits)
        evidence[~np.isin(terms[best], first_words)] *= _PHRASE_DISCOUNT
        return float((counts[best] - 1) @ evidence)


def _count_columns(matrix: csr_array, rows: Indexes) -> tuple[Indexes, Indexes]:
    """Return the columns that `rows` use, sorted, and how many of the rows use each."""
    columns = [matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]] for row in rows.tolist()]
    return np.unique(np.concatenate(columns), return_counts=True)
