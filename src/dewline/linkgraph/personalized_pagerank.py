"""Personalised PageRank, approximated by a short random walk from one site's pages."""

import numpy as np
from msgspec import Struct

from dewline.arrays import Ids, Scores, find_positions, group_by_key, select_top, sum_by_group
from dewline.linkgraph.graph import LinkGraph

WALK_LENGTH = 3
MAX_NODES_PER_STEP = 600  # keeping only the highest scores bounds the work on any graph
DAMPING = 0.7
BACKLINK_WEIGHT = 0.4  # an incoming link is weaker evidence than a link that the site chose


class SparseScores(Struct):
    """Positive scores for some IDs; all others score 0."""

    ids: Ids  # ascending
    values: Scores

    def get_scores(self, ids: Ids) -> Scores:
        padded: Scores = np.append(self.values, 0)
        return padded[find_positions(self.ids, ids)]


def compute_personalized_pagerank(
    graph: LinkGraph, seed_nodes: Ids
) -> tuple[SparseScores, SparseScores]:
    """Return the scores of pages, and of other owners, for a walk that starts at `seed_nodes`."""
    current = SparseScores(seed_nodes, np.full(len(seed_nodes), 1 / max(len(seed_nodes), 1)))
    visits = []
    for _ in range(WALK_LENGTH):
        directions = (
            (graph.get_outgoing_links(current.ids, 100), 1.0),
            (graph.get_incoming_links(current.ids), BACKLINK_WEIGHT),
        )
        arrivals = [
            SparseScores(
                nodes, DAMPING * weight * current.values[indexes] / np.bincount(indexes)[indexes]
            )
            for (indexes, nodes), weight in directions
        ]
        reached = _sum_scores(arrivals)
        visits.append(reached)
        strongest = select_top(reached.values, MAX_NODES_PER_STEP)
        current = SparseScores(reached.ids[strongest], reached.values[strongest])
    pages = _sum_scores(visits)
    # Discount highly cited pages, which every walk reaches.
    pages.values = pages.values / np.sqrt(1 + graph.cited[pages.ids])
    is_external = ~np.isin(graph.owners[pages.ids], graph.owners[seed_nodes])
    return pages, _sum_scores(
        [SparseScores(graph.owners[pages.ids[is_external]], pages.values[is_external])]
    )


def _sum_scores(parts: list[SparseScores]) -> SparseScores:
    ids = np.concatenate([part.ids for part in parts])
    representatives, groups = group_by_key(ids)
    return SparseScores(
        ids[representatives], sum_by_group(groups, np.concatenate([p.values for p in parts]))
    )
