"""Community detection by recursive spectral bisection."""

import numpy as np

from dewline.arrays import Ids, Scores

_POWER_ITERATIONS = 30
_ROW_BATCH_SIZE = 24  # a larger product wakes the threads of BLAS, which then spin on every core
MIN_CUT_QUALITY = 0.55  # fraction of the expected affinity between two halves that must be absent


def compute_affinity(sources: Ids, targets: Ids, size: int) -> Scores:
    """Return the affinity matrix of nodes `0..size-1`, from direct links and co-citation.

    A node in `sources` may be `size` or higher; it then counts only as a citer.
    """
    links = np.zeros((max(size, int(sources.max(initial=0)) + 1), size), np.float32)
    links[sources, targets] = 1
    citing = links[links.sum(axis=1) > 1]
    shares = citing / citing.sum(axis=1, keepdims=True)
    affinity: Scores = links[:size] + links[:size].T
    for start in range(0, len(citing), _ROW_BATCH_SIZE):
        affinity += (
            shares[start : start + _ROW_BATCH_SIZE].T @ citing[start : start + _ROW_BATCH_SIZE]
        )
    np.fill_diagonal(affinity, 0)
    return affinity


def detect_communities(affinity: Scores, *, max_count: int, min_size: int = 3) -> list[Ids]:
    """Return up to `max_count` groups of at least `min_size` nodes, largest first.

    Isolated nodes are omitted.
    """
    pending: list[Ids] = [np.flatnonzero(affinity.any(axis=1))]
    indivisible: list[Ids] = []
    while pending and len(pending) + len(indivisible) < max_count:
        group = pending.pop(0)
        halves = _bisect_group(affinity, group) if len(group) >= 2 * min_size else None
        if halves:
            pending = sorted([*pending, *halves], key=len, reverse=True)
        else:
            indivisible.append(group)
    return sorted((g for g in pending + indivisible if len(g) >= min_size), key=len, reverse=True)


def _bisect_group(affinity: Scores, group: Ids) -> tuple[Ids, Ids] | None:
    inner = affinity[group][:, group]
    degrees = inner.sum(axis=1)
    total = degrees.sum() or 1
    signs = np.where(_compute_fiedler_vector(inner, degrees) > 0, 1, -1).astype(inner.dtype)
    # Move each node to the side that increases modularity.
    for _ in range(2):
        gain = inner @ signs - degrees * (degrees @ signs) / total
        signs = np.where(gain == 0, signs, np.sign(gain))
    modularity = (signs @ inner @ signs - (degrees @ signs) ** 2 / total) / (2 * total)
    # A small group cannot reach a high modularity beside a large one, however clean the cut.
    smaller = min(degrees[signs > 0].sum(), degrees[signs < 0].sum()) / total
    is_significant = smaller > 0 and modularity >= MIN_CUT_QUALITY * 2 * smaller * (1 - smaller)
    return (group[signs > 0], group[signs < 0]) if is_significant else None


def _compute_fiedler_vector(affinity: Scores, degrees: Scores) -> Scores:
    """Return the second eigenvector of the normalised affinity matrix.

    Degrees are regularised by the mean degree; otherwise a few weakly connected nodes would be
    split off as a community.
    """
    scale = 1 / np.sqrt(degrees + degrees.mean() + 1e-9)
    trivial = degrees * scale / np.sqrt(degrees.sum() + 1e-9)
    matrix = affinity * scale * scale[:, None] - np.outer(trivial, trivial)
    matrix.flat[:: len(affinity) + 1] += 0.25  # so that the largest eigenvalue is a positive one
    vector: Scores = np.sin(np.arange(1, len(affinity) + 1) ** 2).astype(affinity.dtype)
    multiply = matrix.dot  # half the overhead of `@`
    for _ in range(_POWER_ITERATIONS // 5):
        vector = multiply(multiply(multiply(multiply(multiply(vector)))))
        vector /= np.abs(vector).max() + 1e-30
    return vector
