"""Computes page and site authority, and the adjacency lists that searches traverse.

An external vote counts once for each owner, weighted by that owner's trust. Internal links only
distribute an owner's authority among its own pages.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dewline.arrays import (
    Ids,
    Scores,
    find_distinct,
    find_positions,
    find_run_starts,
    number_within_runs,
    pack_pairs,
)
from dewline.linkgraph.edges import EDGE_SLICE_SIZE, Edges, IncrementalTask, Nodes
from dewline.linkgraph.pagerank import iterate_pagerank

RECIPROCAL_LINK_WEIGHT = 0.3  # weight of a link when the two owners link to each other
MIN_INDEPENDENCE = 0.02
MAX_TRUST = 8.0
MAX_SAMPLED_CITERS = 16  # for each page: this many external citers, and this many internal

Arrays = dict[str, NDArray[Any]]


def compute_scores(nodes: Nodes, edges: Edges) -> IncrementalTask[Arrays]:
    """Compute the arrays of a `LinkGraph`."""
    site_scores, trust = yield from _score_sites(nodes, edges)
    within = yield from _score_within_sites(nodes, edges)
    outgoing = yield from _build_outgoing_lists(nodes, edges)
    incoming = yield from _build_incoming_lists(nodes, edges, trust)
    importance = np.sqrt(within * site_scores[nodes.owners]) + np.sqrt(incoming["votes"])
    importance /= importance.mean() if len(importance) else 1
    floats = {
        "site_scores": site_scores,
        "trust": trust,
        "within": within,
        "importance": importance,
    }
    return {
        "ids": nodes.ids,
        "owners": nodes.owners,
        **{name: values.astype(np.float32) for name, values in floats.items()},
        **outgoing,
        **incoming,
    }


def _score_sites(nodes: Nodes, edges: Edges) -> IncrementalTask[tuple[Scores, Scores]]:
    """Return each owner's PageRank in the owner graph, and its trust (the weight of its votes).

    Members of a link farm all link to each other, so trust falls with the fraction of an owner's
    links that are reciprocated. It is also lower for a site that cites only one or two others.
    """
    size = nodes.owner_count
    pairs = yield from _collect_owner_pairs(nodes, edges)
    sources, targets, weights = (
        edges.create_column(dtype) for dtype in (np.int32, np.int32, np.float32)
    )
    out_degrees, reciprocal_counts = np.zeros(size), np.zeros(size)
    for start in range(0, len(pairs), EDGE_SLICE_SIZE):
        part = pairs[start : start + EDGE_SLICE_SIZE]
        is_reciprocal = find_positions(pairs, part ^ 1) >= 0
        low, high, is_descending = part >> 32, (part >> 1) & 0x7FFFFFFF, (part & 1).astype(bool)
        source = np.where(is_descending, high, low)
        sources.extend(source)
        targets.extend(np.where(is_descending, low, high))
        weights.extend(np.where(is_reciprocal, RECIPROCAL_LINK_WEIGHT, 1.0))
        out_degrees += np.bincount(source, minlength=size)
        reciprocal_counts += np.bincount(source, is_reciprocal, size)
        yield
    scores = yield from _run_pagerank(sources.finish(), targets.finish(), size, weights.finish())
    independence = np.maximum(
        (1 - reciprocal_counts / np.maximum(out_degrees, 1)) ** 2, MIN_INDEPENDENCE
    )
    breadth = np.clip(out_degrees / 3, 1 / 3, 1)
    return scores, np.minimum(np.sqrt(scores), MAX_TRUST) * independence * breadth


def _collect_owner_pairs(nodes: Nodes, edges: Edges) -> IncrementalTask[Ids]:
    """Return the distinct owner-to-owner links, encoded so that reciprocal links sort together."""
    found, distinct = edges.create_column(np.int64), edges.create_column(np.int64)
    for part in edges.iter_slices():
        is_external = edges.is_external[part]
        source = nodes.owners[edges.sources[part][is_external]]
        target = nodes.owners[edges.targets[part][is_external]]
        keys = pack_pairs(np.minimum(source, target), np.maximum(source, target) << 1)
        keys = np.sort(keys | (source > target))
        found.extend(keys[find_run_starts(keys)])
        yield
    pairs = found.finish()
    pairs.sort()
    for start in range(0, len(pairs), EDGE_SLICE_SIZE):
        keys = pairs[start : start + EDGE_SLICE_SIZE]
        distinct.extend(keys[np.diff(keys, prepend=pairs[start - 1] if start else -1) != 0])
        yield
    return distinct.finish()


def _score_within_sites(nodes: Nodes, edges: Edges) -> IncrementalTask[Scores]:
    """PageRank over each owner's own links. The mean among each owner's pages is 1."""
    sources, targets = edges.create_column(np.int32), edges.create_column(np.int32)
    for part in edges.iter_slices():
        inner = ~edges.is_external[part]
        sources.extend(edges.sources[part][inner])
        targets.extend(edges.targets[part][inner])
        yield
    scores = yield from _run_pagerank(sources.finish(), targets.finish(), len(nodes.ids))
    means = np.bincount(nodes.owners, scores) / np.bincount(nodes.owners)
    return scores / means[nodes.owners]


def _build_outgoing_lists(nodes: Nodes, edges: Edges) -> IncrementalTask[Arrays]:
    """Build the outgoing adjacency lists, without navigation links, which have no topic."""
    targets, sizes = edges.create_column(np.int32), np.zeros(len(nodes.ids), np.int64)
    for part in edges.iter_slices():
        is_topical = edges.is_external[part] | ~edges.in_template[part]
        targets.extend(edges.targets[part][is_topical])
        sizes += np.bincount(edges.sources[part][is_topical], minlength=len(sizes))
        yield
    return {"out_starts": _to_offsets(sizes), "out_nodes": targets.finish()}


def _build_incoming_lists(nodes: Nodes, edges: Edges, trust: Scores) -> IncrementalTask[Arrays]:
    """Compute each page's votes, and a sample of the pages that link to it.

    All pages sample in the same order, most trusted first, so that common citers of two pages
    appear in both samples.
    """
    size = len(nodes.ids)
    trust_ranks = np.argsort(np.argsort(-trust, kind="stable"))
    citers, sizes = edges.create_column(np.int32), np.zeros(size, np.int64)
    votes, cited = np.zeros(size, np.float32), np.zeros(size, np.int32)
    for span, links in edges.iter_by_target():
        links = links[edges.is_external[links] | ~edges.in_template[links]]
        sources, is_external = edges.sources[links], edges.is_external[links]
        targets, width = edges.targets[links] - span.start, span.stop - span.start
        lists = targets.astype(np.int64) * 2 + ~is_external
        voters = np.where(is_external, trust_ranks[nodes.owners[sources]], sources)
        distinct = find_distinct(pack_pairs(lists, voters))
        sources, targets, is_external = sources[distinct], targets[distinct], is_external[distinct]
        votes[span] = np.bincount(targets, trust[nodes.owners[sources]] * is_external, width)
        cited[span] = np.bincount(targets, minlength=width)
        is_sampled = number_within_runs(lists[distinct]) < MAX_SAMPLED_CITERS
        citers.extend(sources[is_sampled])
        sizes[span] = np.bincount(targets[is_sampled], minlength=width)
        yield
    return {
        "votes": votes,
        "cited": cited,
        "in_starts": _to_offsets(sizes),
        "in_nodes": citers.finish(),
    }


def _run_pagerank(
    sources: Ids, targets: Ids, size: int, weights: Scores | None = None
) -> IncrementalTask[Scores]:
    scores: Scores = np.ones(size)
    for scores in iterate_pagerank(sources, targets, size, weights):  # noqa: B007
        yield
    return scores


def _to_offsets(sizes: Ids) -> Ids:
    return np.concatenate([[0], np.cumsum(sizes)])
