"""Updates the crawl database to match what remains of a damaged archive."""

import time

from dewline.dedup.exact import Deduplicator
from dewline.frontier.frontier import Frontier
from dewline.jobs import run_to_completion
from dewline.maintenance.compaction import Compactor
from dewline.maintenance.losses import Losses
from dewline.model.pages import Page, Priority
from dewline.model.reasons import Reason, Verdict
from dewline.model.states import State
from dewline.store.database import recount_states
from dewline.store.deletion import delete_damaged_data
from dewline.store.warc.writer import WarcWriter
from dewline.store.writer import CrawlDbWriter

_NO_COPY = Verdict(Reason.ERROR, "its copy was damaged")


class Repairer:
    def __init__(
        self,
        database: CrawlDbWriter,
        warc_writer: WarcWriter,
        frontier: Frontier,
        deduplicator: Deduplicator,
        compactor: Compactor,
    ) -> None:
        self._database = database
        self._warc_writer = warc_writer
        self._frontier = frontier
        self._deduplicator = deduplicator
        self._compactor = compactor

    def apply_repair(self, losses: Losses) -> None:
        """Delete the references to `losses` and refetch the pages.

        Their stored text stays searchable.
        """
        database, db, now = self._database, self._database.db, time.time()
        affected_page_ids = delete_damaged_data(db, losses.captures, losses.versions)
        recount_states(db)
        for page_id in affected_page_ids.union(losses.pages):
            self._schedule_refetch(database.get_page(page_id), now)
        for file, size in losses.sizes.items():
            self._mark_file_for_rewrite(file, size)

    def _schedule_refetch(self, page: Page, now: float) -> None:
        if page.content is not None and self._database.get_version(page.version) is None:
            if page.state in (State.INDEXED, State.DUPLICATE):
                self._deduplicator.withdraw_page(page, _NO_COPY)
            page.version = page.content = None
        page.invalidate_digest()  # A 304 would not restore the body.
        if page.due is None:  # imported, or withdrawn
            self._database.save_page(page)
        else:
            self._frontier.make_due(page, now, Priority.REVISIT)

    def rewrite_damaged_files(self) -> None:
        run_to_completion(self._compactor.compact_remote_files())
        run_to_completion(self._compactor.compact_files(min_waste_ratio=1.0))

    def _mark_file_for_rewrite(self, file: int, size: int) -> None:
        """Mark all of `file` as waste, so that compaction moves its valid records."""
        self._warc_writer.release_file(file)
        query = "SELECT coalesce(max(offset + length), 0) FROM captures WHERE file = ?"
        # A running crawler may have appended records since the check.
        size = max(size, self._database.db.execute(query, [file]).fetchone()[0])
        self._database.db.execute("UPDATE warc_files SET size = ? WHERE id = ?", (size, file))
        self._database.db.execute("REPLACE INTO waste VALUES (?, ?)", (file, size + 1))
