"""Vectorised grouping and selection helpers for NumPy arrays."""

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.integer]
Scores = NDArray[np.floating]
Flags = NDArray[np.bool_]


def sum_by_group(groups: Ids, values: Scores, size: int = 0) -> Scores:
    """Sum `values` by their group number in `groups`. The result has at least `size` elements."""
    return np.asarray(np.bincount(groups, values, size), np.float64)


def find_run_starts(ordered: Ids) -> Flags:
    """Return a mask that is True where a value of `ordered` differs from the previous one."""
    starts = np.ones(len(ordered), bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    return starts


def number_within_runs(ordered: Ids) -> Ids:
    """Number the elements 0, 1, 2... within each run of equal values in `ordered`."""
    indexes = np.arange(len(ordered))
    return indexes - np.maximum.accumulate(indexes * find_run_starts(ordered))


def find_distinct(keys: Ids) -> Ids:
    """Return the index of one occurrence of each distinct key, in key order."""
    order = keys.argsort()
    return order[find_run_starts(keys[order])]


def group_by_key(keys: Ids) -> tuple[Ids, Ids]:
    """Return the index of one occurrence of each distinct key, and each element's group number."""
    order = keys.argsort()
    starts = find_run_starts(keys[order])
    groups = np.empty(len(keys), np.intp)
    groups[order] = starts.cumsum() - 1
    return order[starts], groups


def pack_pairs(high: Ids, low: Ids) -> Ids:
    """Pack two 32-bit arrays into int64 keys that sort by `high` and then by `low`."""
    return high.astype(np.int64) << 32 | low


def find_positions(ordered: Ids, values: Ids) -> Ids:
    """Return the index of each of `values` in the sorted array `ordered`, or -1 if absent."""
    if not len(ordered):
        return np.full(len(values), -1)
    found = np.minimum(ordered.searchsorted(values.astype(ordered.dtype)), len(ordered) - 1)
    return np.where(ordered[found] == values, found, -1)


def gather_rows(starts: Ids, values: Ids, rows: Ids, limit: int) -> tuple[Ids, Ids]:
    """Return (index in `rows`, value) for the first `limit` values of some rows of a CSR table."""
    first = starts[rows]
    sizes = np.minimum(starts[rows + 1] - first, limit)
    indexes = np.arange(len(rows)).repeat(sizes)
    shift = first - (sizes.cumsum() - sizes)
    return indexes, values[np.arange(len(indexes)) + shift[indexes]]


def select_top(scores: Scores, limit: int) -> Ids:
    """Return the indexes of the `limit` highest positive scores, highest first."""
    positive = (scores > 0).nonzero()[0]
    if len(positive) > limit:
        positive = np.sort(positive[(-scores[positive]).argpartition(limit)[:limit]])
    return positive[(-scores[positive]).argsort(kind="stable")]
