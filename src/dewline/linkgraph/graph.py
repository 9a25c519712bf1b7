"""The link graph as arrays. Pages and owners are each numbered from 0."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from dewline.arrays import Ids, Scores, find_positions, gather_rows


class LinkGraph(Struct):
    # For each owner
    site_scores: Scores  # PageRank among owners; the mean is 1
    trust: Scores  # the weight of its votes
    # For each page
    ids: Ids  # ascending
    owners: Ids
    votes: Scores  # the trust of all other owners that cite it
    cited: Ids  # number of external owners and internal pages that link to it
    within: Scores  # PageRank within its owner; the mean there is 1
    importance: Scores  # all of these in one number; the mean is 1
    out_starts: Ids
    out_nodes: Ids
    in_starts: Ids
    in_nodes: Ids  # a sample, for a page with many citers

    def get_nodes(self, page_ids: Sequence[int]) -> Ids:
        """Return the node of each page, or -1 for a page that is newer than the graph."""
        return find_positions(self.ids, np.array(page_ids, np.int64))

    def get_outgoing_links(self, nodes: Ids, limit: int = 400) -> tuple[Ids, Ids]:
        """Return (index in `nodes`, target node) for up to `limit` links from each node."""
        return gather_rows(self.out_starts, self.out_nodes, nodes, limit)

    def get_incoming_links(self, nodes: Ids, limit: int = 32) -> tuple[Ids, Ids]:
        """Return (index in `nodes`, source node) for up to `limit` links to each node."""
        return gather_rows(self.in_starts, self.in_nodes, nodes, limit)
