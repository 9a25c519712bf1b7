"""The writer's open transaction, which spans the WARC files and the crawl database."""

import time
from collections.abc import Callable

from dewline.store.warc.writer import WarcWriter
from dewline.store.writer import CrawlDbWriter


class Transaction:
    """`flush_caches` writes state that is held in memory to `database` before each commit."""

    def __init__(
        self, database: CrawlDbWriter, warc_writer: WarcWriter, flush_caches: Callable[[], None]
    ) -> None:
        self._database, self._warc_writer, self._flush_caches = database, warc_writer, flush_caches
        self._committed_change_count = -1
        self.is_commit_requested = False

    @property
    def is_dirty(self) -> bool:
        return self._database.db.total_changes != self._committed_change_count

    def request_commit(self) -> None:
        """Commit on the next loop iteration instead of waiting for the group commit."""
        self.is_commit_requested = True

    def commit(self) -> bool:
        """Sync the WARC files, then commit the database. Return False if nothing had changed."""
        self.is_commit_requested = False
        self._flush_caches()
        if not self.is_dirty:
            return False
        self._warc_writer.sync()
        self._database.set_meta("clock", time.time())
        self._database.commit()
        self._committed_change_count = self._database.db.total_changes
        return True
