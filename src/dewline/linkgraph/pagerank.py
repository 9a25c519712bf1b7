"""PageRank by power iteration."""

from collections.abc import Iterator

import numpy as np

from dewline.arrays import Ids, Scores

_DAMPING = 0.85
_TOLERANCE = 2e-3  # mean change of a score, when the mean score is 1
MAX_ITERATIONS = 50
_EDGE_SLICE_SIZE = 1 << 21  # edges processed in one step, to bound the size of temporary arrays


def compute_pagerank(
    sources: Ids, targets: Ids, size: int, weights: Scores | None = None
) -> Scores:
    """Return the PageRank of nodes `0..size-1`, normalised to a mean of 1.

    Edge i runs from `sources[i]` to `targets[i]`. A weight below 1 passes only that fraction of the
    edge's share; the remainder, like the score of a dangling node, is spread over all nodes.
    """
    scores: Scores = np.ones(size)
    for scores in iterate_pagerank(sources, targets, size, weights):  # noqa: B007
        pass
    return scores


def iterate_pagerank(
    sources: Ids, targets: Ids, size: int, weights: Scores | None = None
) -> Iterator[Scores]:
    """Yield the estimate of `compute_pagerank` after each iteration, so that callers can pause."""
    scores: Scores = np.ones(size)
    if not len(sources):
        yield scores
        return
    slices = [
        slice(start, start + _EDGE_SLICE_SIZE) for start in range(0, len(sources), _EDGE_SLICE_SIZE)
    ]
    degrees = np.zeros(size)
    for part in slices:
        degrees += np.bincount(sources[part], minlength=size)
    share = _DAMPING / np.maximum(degrees, 1)
    for _ in range(MAX_ITERATIONS):
        given, received = scores * share, np.zeros(size)
        for part in slices:
            flow = given.take(sources[part])
            if weights is not None:
                flow *= weights[part]
            received += np.bincount(targets[part], flow, size)
        received += 1 - received.mean()
        change = np.abs(received - scores).mean()
        scores = received
        yield scores
        if change < _TOLERANCE:
            return
