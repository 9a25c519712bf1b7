"""Loads a snapshot of the link graph: indexed pages as nodes 0, 1, 2..., and their edges.

Long computations here and in dependent modules are generators. Each `yield` lets the consumer
return to indexing, so that a large graph does not delay new pages.
"""

import tempfile
from array import array
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import DTypeLike, NDArray

from dewline.arrays import Flags, Ids, find_distinct, find_positions, pack_pairs
from dewline.linkgraph.link_table import LinkTable, hash_strings
from dewline.store.reader import CrawlDbReader
from dewline.urls.normalize import strip_scheme_and_www

type IncrementalTask[T] = Generator[None, None, T]

EDGE_SLICE_SIZE = 250_000  # edges processed in one step

PAGE_BATCH_SIZE = 20_000
MAX_ALIAS_CHAIN_LENGTH = 20
_PAGES_SQL = """SELECT id, url, coalesce(indexed_as, 0), private, state = 'indexed' FROM pages
    WHERE id > ? AND (state = 'indexed' OR +indexed_as IS NOT NULL) ORDER BY id LIMIT ?"""


class SpillableArray:
    """An append-only array with one value for each edge, spilled to a temporary file when large."""

    def __init__(self, dtype: DTypeLike, directory: Path) -> None:
        self._dtype, self._directory = np.dtype(dtype), directory
        self._buffer = bytearray()
        self._file: Any = None

    def extend(self, values: NDArray[Any]) -> None:
        self._buffer += values.astype(self._dtype, copy=False).tobytes()
        if len(self._buffer) > EDGE_SLICE_SIZE * self._dtype.itemsize:
            self._spill_edges()

    def finish(self) -> NDArray[Any]:
        if self._file is None:
            return np.frombuffer(self._buffer, self._dtype)
        self._spill_edges()
        with self._file:
            return np.asarray(np.memmap(self._file, self._dtype, "r+"))

    def _spill_edges(self) -> None:
        self._file = self._file or tempfile.TemporaryFile(dir=self._directory)  # noqa: SIM115
        self._file.write(self._buffer)
        self._file.flush()
        self._buffer.clear()


class Nodes(Struct):
    ids: Ids  # page IDs, ascending
    owners: Ids
    private: Flags
    keys: Ids  # hashes of every URL that resolves to a node, ascending
    key_nodes: Ids

    @property
    def owner_count(self) -> int:
        return int(self.owners.max(initial=-1)) + 1


class Edges(Struct):
    """Distinct (source, target) node pairs, sorted by source."""

    sources: Ids
    targets: Ids
    phrases: Ids
    is_external: Flags  # source and target have different owners
    in_template: Flags
    in_degrees: Ids
    directory: Path

    def iter_slices(self) -> Iterator[slice]:
        return (
            slice(start, start + EDGE_SLICE_SIZE)
            for start in range(0, len(self.sources), EDGE_SLICE_SIZE)
        )

    def iter_by_target(self) -> Iterator[tuple[slice, Ids]]:
        """Yield ranges of nodes, each with the positions of the edges that point to them."""
        totals, first = np.cumsum(self.in_degrees), 0
        while first < len(totals):
            edge_limit = (totals[first - 1] if first else 0) + 2 * EDGE_SLICE_SIZE
            last = max(first + 1, int(np.searchsorted(totals, edge_limit, "right")))
            found = [
                np.flatnonzero((self.targets[part] >= first) & (self.targets[part] < last))
                + part.start
                for part in self.iter_slices()
            ]
            yield slice(first, last), np.concatenate([np.empty(0, np.intp), *found])
            first = last

    def create_column(self, dtype: DTypeLike) -> SpillableArray:
        return SpillableArray(dtype, self.directory)


class _MirrorKeys:
    """Hashes of the URLs that pages have on their mirrors, which are linked but mostly never
    fetched.
    """

    def __init__(self, crawl_db: CrawlDbReader) -> None:
        self.ids, self.keys = array("q"), array("Q")
        self._by_host = defaultdict[str, list[tuple[str, str]]](list)
        for mirror, original in msgspec.json.decode(crawl_db.get_meta("mirrors", "{}")).items():
            self._by_host[original.partition("/")[0]].append((mirror, original))

    def add(self, ids: Iterable[int], stripped_urls: Iterable[str]) -> None:
        for page_id, stripped_url in zip(ids, stripped_urls, strict=True) if self._by_host else ():
            for mirror, original in self._by_host.get(stripped_url.partition("/")[0], ()):
                if stripped_url.startswith(original):
                    self.ids.append(page_id)
                    self.keys.extend(hash_strings([mirror + stripped_url.removeprefix(original)]))


def read_nodes(crawl_db: CrawlDbReader) -> IncrementalTask[Nodes]:
    """Load every indexed page as a node, with the URL hashes of its aliases and mirrors."""
    get_owner, owner_numbers = (
        crawl_db.get_owners().get_owner,
        defaultdict[str, int](count().__next__),
    )
    ids, canonical_ids, keys, owners = array("q"), array("q"), array("Q"), array("i")
    private, indexed = bytearray(), bytearray()
    mirror_keys = _MirrorKeys(crawl_db)
    while rows := crawl_db.db.execute(
        _PAGES_SQL, [ids[-1] if ids else 0, PAGE_BATCH_SIZE]
    ).fetchall():
        columns = list(zip(*rows, strict=True))
        ids.extend(columns[0])
        stripped_urls = list(map(strip_scheme_and_www, columns[1]))
        keys.extend(hash_strings(stripped_urls))
        mirror_keys.add(columns[0], stripped_urls)
        canonical_ids.extend(columns[2])
        private.extend(columns[3])
        indexed.extend(columns[4])
        owners.extend([owner_numbers[get_owner(row[1])] for row in rows if row[4]])
        yield
    all_ids, is_node = np.asarray(ids), np.frombuffer(indexed, bool)
    nodes = _resolve_canonical_nodes(all_ids, np.asarray(canonical_ids), is_node)
    nodes = np.append(nodes, nodes[find_positions(all_ids, np.asarray(mirror_keys.ids))])
    keys.extend(mirror_keys.keys)
    # For equal keys, a page's own URL takes precedence over an alias, and an alias over a mirror.
    order = np.lexsort((np.append(~is_node, np.ones(len(mirror_keys.ids), bool)), np.asarray(keys)))
    order = order[nodes[order] >= 0]
    is_private = np.frombuffer(private, bool)[is_node]
    return Nodes(
        all_ids[is_node], np.asarray(owners), is_private, np.asarray(keys)[order], nodes[order]
    )


def _resolve_canonical_nodes(ids: Ids, canonical_ids: Ids, is_node: Flags) -> Ids:
    """Return each page's node after following redirects and duplicates, or -1."""
    nodes = np.where(is_node, np.cumsum(is_node) - 1, -1).astype(np.int32)
    aliases = np.flatnonzero(~is_node)
    following = find_positions(ids, canonical_ids[aliases])
    aliases, following = aliases[following >= 0], following[following >= 0]
    for _ in range(MAX_ALIAS_CHAIN_LENGTH):
        nodes[aliases] = nodes[following]
    return nodes


def read_edges(links: LinkTable, nodes: Nodes, directory: Path) -> IncrementalTask[Edges]:
    """Resolve the stored links to edges between `nodes`. Large arrays spill to `directory`."""
    columns = [
        SpillableArray(dtype, directory) for dtype in (np.int32, np.int32, np.int64, bool, bool)
    ]
    in_degrees = np.zeros(len(nodes.ids), np.int64)
    for batch in links.iter_batches() if len(nodes.ids) else ():
        order = np.argsort(batch.targets)  # sorted keys are found several times faster
        found = find_positions(nodes.keys, batch.targets[order])
        sources = find_positions(nodes.ids, batch.pages)[order]
        targets = nodes.key_nodes[found]
        usable = (found >= 0) & (sources >= 0) & (sources != targets)
        # A link from a private page must not affect the rank or anchor text of a public page.
        usable &= nodes.private[targets] | ~nodes.private[sources]
        sources, targets, order = sources[usable], targets[usable], order[usable]
        distinct = find_distinct(pack_pairs(sources, targets))
        sources, targets, order = sources[distinct], targets[distinct], order[distinct]
        is_external = nodes.owners[sources] != nodes.owners[targets]
        values = sources, targets, batch.phrases[order], is_external, batch.in_template[order]
        for column, value in zip(columns, values, strict=True):
            column.extend(value)
        in_degrees += np.bincount(targets, minlength=len(in_degrees))
        yield
    sources, targets, phrases, is_external, in_template = (column.finish() for column in columns)
    return Edges(sources, targets, phrases, is_external, in_template, in_degrees, directory)
