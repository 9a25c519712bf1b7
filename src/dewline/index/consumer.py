"""Consumes the change log to update the full-text index."""

from contextlib import suppress

from dewline.index.changes import read_archive_changes, read_current_changes
from dewline.index.schema import CHANGE_BATCH_SIZE
from dewline.index.shard_files import get_archive_index_path, get_current_index_path
from dewline.index.shard_writer import ShardWriter
from dewline.index.vectors import VectorConsumer
from dewline.model.settings import Settings
from dewline.store.checkpoint import get_log_position
from dewline.store.data_directory import DataDirectory
from dewline.store.reader import CrawlDbReader


class IndexConsumer:
    def __init__(
        self,
        data_directory: DataDirectory,
        settings: Settings,
        crawl_db: CrawlDbReader,
        *,
        sharded: bool = False,
    ) -> None:
        """With `sharded`, a cluster indexes current pages, and this consumer only the archive."""
        self._data_directory, self._crawl_db, self._sharded = data_directory, crawl_db, sharded
        self._cursor = self._dropped_cursor = 0
        model = settings.semantic_model
        self._vector_consumer = VectorConsumer(data_directory, model) if model else None
        self._open_shards()

    def step(self) -> bool:
        """Process one batch of changes. Return True if more are pending."""
        with self._crawl_db.hold_snapshot():
            self._remove_dropped_versions()
            pages = self._crawl_db.get_changes(self._cursor, CHANGE_BATCH_SIZE)
            if not pages:
                return False
            if self._current:
                self._current.apply(read_current_changes(self._crawl_db, pages))
            self._archive.apply(read_archive_changes(self._crawl_db, pages, self._archive.contains))
        self._cursor = pages[-1].seq or self._cursor
        return len(pages) == CHANGE_BATCH_SIZE

    def flush(self, final: bool) -> None:
        """Commit the processed changes. With `final`, process all pending changes first."""
        if not all(writer.is_intact() for writer in self._writers):
            with suppress(ValueError):
                self._close_shards()
            self._open_shards()
        while final and self.step():
            pass
        for writer in self._writers:
            writer.commit(self._cursor)
        if self._vector_consumer:
            self._vector_consumer.catch_up(wait=final)

    def close(self) -> None:
        if self._vector_consumer:
            self._vector_consumer.close()
        self._close_shards()

    def _remove_dropped_versions(self) -> None:
        """Delete from the archive index the versions that retention has removed."""
        query = "SELECT id, version FROM dropped WHERE id > ? ORDER BY id"
        for entry, version in self._crawl_db.db.execute(query, [self._dropped_cursor]):
            self._archive.replace_entries(-version)
            self._dropped_cursor = entry

    def _close_shards(self) -> None:
        for writer in self._writers:
            writer.close()

    def _open_shards(self) -> None:
        self._dropped_cursor = 0
        log_end = get_log_position(self._crawl_db)
        self._current: ShardWriter | None = (
            None
            if self._sharded
            else ShardWriter(get_current_index_path(self._data_directory), *log_end)
        )
        self._archive: ShardWriter = ShardWriter(
            get_archive_index_path(self._data_directory), *log_end
        )
        self._writers = [writer for writer in (self._archive, self._current) if writer]
        self._cursor = min(writer.checkpoint.cursor for writer in self._writers)
