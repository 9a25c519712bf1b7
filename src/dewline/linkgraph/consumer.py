"""Consumes the change log to update authority scores, adjacency lists and the anchor index."""

import sqlite3
import time
from contextlib import closing, suppress

from dewline.index.schema import CHANGE_BATCH_SIZE
from dewline.index.shard_writer import ShardWriter
from dewline.linkgraph.anchors import index_anchors
from dewline.linkgraph.edges import IncrementalTask, read_edges, read_nodes
from dewline.linkgraph.link_table import LinkTable
from dewline.linkgraph.mapped_arrays import (
    MappedArrays,
    get_anchors_path,
    get_graph_path,
    get_scores_path,
    write_arrays,
)
from dewline.linkgraph.scores import compute_scores
from dewline.model.packing import hash_bytes
from dewline.model.settings import Settings
from dewline.store.checkpoint import get_log_position
from dewline.store.data_directory import DataDirectory
from dewline.store.reader import CrawlDbReader

MIN_SCORING_DELAY = 3.0  # seconds from a change to the next scoring pass
DELAY_PER_SCORING_SECOND = 10  # so that scoring takes about a tenth of the time
TIME_SLICE_SECONDS = 0.3  # scoring time in one flush
LINKS_PER_SECOND, PAGES_PER_SECOND = 1_500_000, 200_000  # approximate scoring throughput
# An exiting command waits for new scores only if one of these thresholds applies.
CHEAP_SCORING_SECONDS = 1.0  # seconds
CHANGED_FRACTION_THRESHOLD = 0.05  # fraction of all pages
MAX_SCORE_AGE_SECONDS = 6 * 3600  # seconds

_CHANGES_SQL = """SELECT seq, pages.id, packed FROM pages
    LEFT JOIN versions ON versions.id = pages.version AND state = 'indexed'
    WHERE seq > ? ORDER BY seq LIMIT ?"""


class LinkGraphConsumer:
    def __init__(
        self, data_directory: DataDirectory, settings: Settings, crawl_db: CrawlDbReader
    ) -> None:
        self._data_directory, self._crawl_db = data_directory, crawl_db
        self._table_path = get_graph_path(data_directory) / "links.db"
        self._scores = MappedArrays(get_scores_path(data_directory))
        self._scoring_task: IncrementalTask[None] | None = None
        self._next_scoring_time: float | None = None
        self._scoring_seconds = self._estimate_scoring_seconds()
        self._open_graph()

    def step(self) -> bool:
        """Process one batch of changes. Return True if more are pending."""
        changes = self._crawl_db.db.execute(_CHANGES_SQL, [self._links.cursor, CHANGE_BATCH_SIZE])
        try:
            with closing(changes):
                return self._links.update_links(changes) == CHANGE_BATCH_SIZE
        except sqlite3.DatabaseError as error:
            self._recover_graph(error)
            return True

    def flush(self, final: bool) -> None:
        """Run scoring for one time slice if it is due.

        With `final`, finish it if `_should_wait_for_scores`.
        """
        if not (self._table_path.exists() and self._anchors.is_intact()):
            self._reopen_graph()
        try:
            self._flush_changes(final)
        except sqlite3.DatabaseError as error:
            self._recover_graph(error)
            self._flush_changes(final)

    def close(self) -> None:
        if self._scoring_task:
            self._scoring_task.close()
        self._links.close()
        self._anchors.close()

    def _flush_changes(self, final: bool) -> None:
        while final and self.step():
            pass
        self._links.commit()
        if final:
            if not self._should_wait_for_scores():
                return
            self._run_scoring(None)
        if not self._scoring_task and not self._is_current():
            now = time.monotonic()
            self._next_scoring_time = self._next_scoring_time or now + max(
                MIN_SCORING_DELAY, self._scoring_seconds * DELAY_PER_SCORING_SECOND
            )
            if final or now >= self._next_scoring_time:
                self._scoring_task, self._next_scoring_time, self._scoring_seconds = (
                    self._score_graph(),
                    None,
                    0.0,
                )
        self._run_scoring(None if final else TIME_SLICE_SECONDS)

    def _should_wait_for_scores(self) -> bool:
        """A scoring pass costs the same however little changed, so small jobs on large graphs skip
        it.
        """
        if self._estimate_scoring_seconds() < CHEAP_SCORING_SECONDS:
            return True
        metadata, cursor = self._scores.metadata, self._links.cursor
        log_end = get_log_position(self._crawl_db)._replace(cursor=cursor)
        if not log_end.includes(metadata["collection"], metadata["cursor"]):
            return True
        changes = cursor - self._anchors.checkpoint.cursor  # anchors are the last step of a pass
        age = time.time() - get_scores_path(self._data_directory).stat().st_mtime
        return (
            changes >= CHANGED_FRACTION_THRESHOLD * len(self._scores.arrays["ids"])
            or age > MAX_SCORE_AGE_SECONDS
        )

    def _estimate_scoring_seconds(self) -> float:
        """Estimate from the size of the last scored graph; 0 if there is none."""
        self._scores.refresh()
        pages, links = (len(self._scores.arrays.get(name, ())) for name in ("ids", "out_nodes"))
        return pages / PAGES_PER_SECOND + links / LINKS_PER_SECOND

    def _run_scoring(self, seconds: float | None) -> None:
        if not self._scoring_task:
            return
        start = time.monotonic()
        for _ in self._scoring_task:
            if seconds is not None and time.monotonic() - start > seconds:
                break
        else:
            self._scoring_task = None
        self._scoring_seconds += time.monotonic() - start

    def _score_graph(self) -> IncrementalTask[None]:
        inputs, cursor = self._get_score_inputs(), self._links.cursor
        nodes = yield from read_nodes(self._crawl_db)
        edges = yield from read_edges(self._links, nodes, get_graph_path(self._data_directory))
        arrays = yield from compute_scores(nodes, edges)
        write_arrays(get_scores_path(self._data_directory), arrays, **inputs)
        trust = arrays["trust"]
        del arrays  # anchors need the memory
        yield from index_anchors(self._anchors, self._links, nodes, edges, trust, cursor)

    def _get_score_inputs(self) -> dict[str, object]:
        """Return every input that the scores depend on, to detect when they are outdated."""
        meta = self._crawl_db.get_meta
        owners = hash_bytes(f"{meta('sources')} {meta('mirrors')}".encode())
        return {"collection": meta("collection"), "cursor": self._links.cursor, "owners": owners}

    def _is_current(self) -> bool:
        self._scores.refresh()
        anchored = self._anchors.checkpoint.cursor == self._links.cursor
        return anchored and self._scores.metadata == self._get_score_inputs()

    def _open_graph(self) -> None:
        log_end = get_log_position(self._crawl_db)
        self._links = LinkTable(self._table_path, *log_end)
        self._anchors = ShardWriter(get_anchors_path(self._data_directory), *log_end)
        self._scoring_task = None

    def _reopen_graph(self) -> None:
        with suppress(ValueError):  # tantivy raises it if the directory was deleted
            self.close()
        self._open_graph()

    def _recover_graph(self, error: sqlite3.DatabaseError) -> None:
        """Rebuild the link table if `error` reports corruption, which shows only when a page is
        read.
        """
        if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise error
        LinkTable.discard(self._table_path)
        self._reopen_graph()
