"""Indexes the anchor text of each page's incoming links, in a separate tantivy index.

Most anchors are crawled after their target, and tantivy cannot update one field of a document. A
separate index avoids reindexing page bodies; the ranker adds the two scores.
"""

import numpy as np

from dewline.analysis.analyzer import fold_text
from dewline.arrays import (
    Ids,
    Scores,
    find_distinct,
    find_positions,
    group_by_key,
    number_within_runs,
    pack_pairs,
)
from dewline.index.entries import build_anchor_entry
from dewline.index.shard_writer import ShardWriter
from dewline.linkgraph.edges import Edges, IncrementalTask, Nodes
from dewline.linkgraph.link_table import LinkTable
from dewline.linkgraph.mapped_arrays import MappedArrays, write_arrays

MAX_PHRASES_PER_LIST = 24  # for each page: this many external phrases, and this many internal ones
MAX_PHRASE_REPEATS = 6
PAGE_BATCH_SIZE = 4000
REBUILD_THRESHOLD = 0.2  # fraction of new pages or deleted entries above which a rebuild is faster
_HASH_MULTIPLIER, _VOTER_HASH_MULTIPLIER = (
    0x1E3779B97F4A7C15,
    0x3F58476D1CE4E5B9,
)  # odd, so that they mix bits


def index_anchors(
    writer: ShardWriter, links: LinkTable, nodes: Nodes, edges: Edges, trust: Scores, cursor: int
) -> IncrementalTask[None]:
    """Rewrite the index entries of pages whose anchor text changed, or all of them if that is
    faster.

    `trust` is each owner's vote weight; `cursor` is the change log position to commit.
    """
    path = writer.path / "signatures.bin"
    previous = MappedArrays(path)
    previous.refresh()
    old_ids, old_checksums = (
        np.asarray(previous.arrays.get(name, ()), np.int64) for name in ("ids", "sums")
    )
    was_interrupted = previous.metadata.get("commits") != writer.checkpoint.commits
    if (
        was_interrupted
        or len(nodes.ids) > (1 + REBUILD_THRESHOLD) * len(old_ids)
        or writer.deleted_fraction > REBUILD_THRESHOLD
    ):
        writer.clear()
        old_ids, old_checksums = old_ids[:0], old_checksums[:0]
    for page_id in old_ids[find_positions(nodes.ids, old_ids) < 0].tolist():
        writer.replace_entries(page_id)
    known_checksums = np.append(old_checksums, 0)[find_positions(old_ids, nodes.ids)]
    checksums = np.zeros(len(nodes.ids), np.int64)
    for span, positions in edges.iter_by_target():
        lists, phrases = _select_anchor_phrases(nodes, edges, trust, positions)
        np.add.at(checksums, lists >> 1, phrases * (1 + 2 * (lists & 1)))
        changed = span.start + np.flatnonzero(checksums[span] != known_checksums[span])
        yield
        for start in range(0, len(changed), PAGE_BATCH_SIZE):
            _rewrite_entries(
                writer, links, nodes, changed[start : start + PAGE_BATCH_SIZE], lists, phrases
            )
            yield
    writer.commit(cursor)
    write_arrays(path, {"ids": nodes.ids, "sums": checksums}, commits=writer.checkpoint.commits)


def _select_anchor_phrases(
    nodes: Nodes, edges: Edges, trust: Scores, links: Ids
) -> tuple[Ids, Ids]:
    """Return sorted (list, phrase) pairs for the edges at positions `links`.

    List 2n holds the external anchor phrases of node n, and list 2n + 1 its internal ones. A phrase
    is repeated by the logarithm of its votes. Each external owner has one vote for a phrase, which
    limits link bombing.
    """
    sources, crossing, phrases = (
        edges.sources[links],
        edges.is_external[links],
        edges.phrases[links],
    )
    lists = edges.targets[links].astype(np.int64) * 2 + ~crossing
    owners = nodes.owners[sources]
    phrase_keys = phrases ^ lists * _HASH_MULTIPLIER
    distinct = find_distinct(
        phrase_keys ^ np.where(crossing, owners, sources).astype(np.int64) * _VOTER_HASH_MULTIPLIER
    )
    representatives, groups = group_by_key(phrase_keys[distinct])
    votes = np.bincount(groups, np.where(crossing, np.minimum(trust[owners], 1), 0.5)[distinct])
    lists, phrases = lists[distinct[representatives]], phrases[distinct[representatives]]
    repeats = np.clip(1 + np.log2(votes + 0.5), 1, MAX_PHRASE_REPEATS).astype(np.int64)
    # Break ties by the phrase's hash, so that the selection is deterministic.
    order = np.argsort(
        pack_pairs(lists, (MAX_PHRASE_REPEATS - repeats) << 28 | phrases & 0xFFFFFFF)
    )
    order = order[number_within_runs(lists[order]) < MAX_PHRASES_PER_LIST]
    return np.repeat(lists[order], repeats[order]), np.repeat(phrases[order], repeats[order])


def _rewrite_entries(
    writer: ShardWriter, links: LinkTable, nodes: Nodes, changed: Ids, lists: Ids, phrases: Ids
) -> None:
    first, last = np.searchsorted(lists, [2 * changed[0], 2 * changed[-1] + 2])
    is_changed = find_positions(changed, lists[first:last] >> 1) >= 0
    lists, phrases = lists[first:last][is_changed], phrases[first:last][is_changed]
    representatives, groups = group_by_key(phrases)
    texts = np.array(links.get_phrases(phrases[representatives]), object)[groups].tolist()
    bounds = np.searchsorted(lists, 2 * changed[:, None] + np.arange(3)).tolist()
    for page_id, (start, middle, end) in zip(nodes.ids[changed].tolist(), bounds, strict=True):
        external_text, internal_text = " ".join(texts[start:middle]), " ".join(texts[middle:end])
        entry = build_anchor_entry(page_id, fold_text(external_text), fold_text(internal_text))
        writer.replace_entries(page_id, [entry] if start < end else [])
