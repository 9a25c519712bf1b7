"""The background job that applies retention, compaction and cold storage."""

import time
from contextlib import suppress

from dewline.alerts.incidents import Incidents
from dewline.indexer.pipeline import update_derived_data
from dewline.jobs import RunState, Steps
from dewline.maintenance.compaction import Compactor
from dewline.maintenance.retention import drop_expired, find_cutoff
from dewline.model.settings import Retention, Settings
from dewline.model.units import DAY, HOUR, MINUTE
from dewline.store.data_directory import DataDirectory
from dewline.store.transaction import Transaction
from dewline.store.warc.object_store import ColdStorageError
from dewline.store.warc.writer import WarcWriter
from dewline.store.writer import CrawlDbWriter

# The share of deleted bytes at which a WARC file is rewritten.
DEFAULT_WASTE_RATIO = 0.05
AGGRESSIVE_WASTE_RATIO = 0.005
TARGET_SIZE_RATIO = 0.9  # Of max_size, so that the limit is not exceeded again immediately.
MAX_ROUNDS = 3
UPLOAD_RETRY_DELAY = 10 * MINUTE
_PENDING_WORK_QUERY = """SELECT 1 FROM waste UNION ALL SELECT 1 FROM pending_deletions UNION ALL
    SELECT 1 FROM incidents WHERE ended IS NULL AND kind IN ('retention', 'cold-storage')"""


class MaintenanceJob:
    def __init__(
        self,
        data_directory: DataDirectory,
        settings: Settings,
        database: CrawlDbWriter,
        warc_writer: WarcWriter,
        transaction: Transaction,
        run_state: RunState,
        compactor: Compactor,
    ) -> None:
        self._data_directory = data_directory
        self._settings = settings
        self._database = database
        self._warc_writer = warc_writer
        self._transaction = transaction
        self._run_state = run_state
        self._compactor = compactor

    def run_maintenance(self) -> Steps[None]:
        retention = self._settings.retention
        has_limits = retention != Retention() or self._settings.cold_storage.url
        if not (has_limits or self._database.db.execute(_PENDING_WORK_QUERY).fetchone()):
            return
        yield from self._compactor.delete_unreferenced_files(remote=False)
        if retention.max_age is not None:
            yield from self._enforce_max_age(retention.max_age)
        if self._run_state.is_final_pass and self._database.get_meta("slack"):
            yield from self._compactor.shrink_database(0)
        yield from self._compactor.compact_files(DEFAULT_WASTE_RATIO)
        yield from self._sync_cold_storage()
        excess_bytes = 0
        if retention.max_size is not None:
            excess_bytes = yield from self._enforce_max_size(retention.max_size)
        message = (
            f"The collection is {excess_bytes:,} bytes over retention.max_size, and retention "
            "never deletes current versions. Raise the limit, remove sources, or set max_disk."
        )
        Incidents(self._database.db).report(
            "retention", {"max_size": message} if excess_bytes else {}
        )

    def _enforce_max_age(self, max_age: float) -> Steps[None]:
        now = time.time()
        if abs(now - self._database.get_meta("aged", 0.0)) >= min(max_age / 10, DAY):
            yield from self._drop_history(now - max_age)
            self._database.set_meta("aged", now)

    def _enforce_max_size(self, max_size: int) -> Steps[int]:
        """Drop history until the collection fits `max_size`. Return the excess bytes."""
        database = self._database
        for _ in range(MAX_ROUNDS):
            now, size = time.time(), self._measure_persistent_size()
            if size <= max_size:
                return 0
            if (
                abs(now - database.get_meta("exhausted", 0.0)) < HOUR
                and not self._run_state.is_final_pass
            ):
                return size - max_size
            cutoff = yield from find_cutoff(
                database.db, size - int(TARGET_SIZE_RATIO * max_size), now
            )
            if cutoff is not None:
                yield from self._drop_history(cutoff)
            yield from self._compactor.compact_files(AGGRESSIVE_WASTE_RATIO)
            if cutoff in (None, now):
                database.set_meta("exhausted", now)
                return max(0, self._measure_persistent_size() - max_size)
        return 0

    def _drop_history(self, cutoff: float) -> Steps[None]:
        freed_bytes = yield from drop_expired(self._database.db, cutoff, time.time())
        yield from self._compactor.shrink_database(freed_bytes)
        if freed_bytes and self._run_state.is_final_pass:  # The indexer process has exited.
            self._transaction.commit()
            update_derived_data(self._data_directory, self._settings)

    def _measure_persistent_size(self) -> int:
        """Return the collection's size without SQLite WAL files and files pending deletion."""
        data_directory = self._data_directory
        pending_deletions = self._database.db.execute(
            "SELECT location FROM pending_deletions WHERE NOT remote"
        )
        temporary_paths = [
            *data_directory.path.rglob("*.db-wal"),
            *(data_directory.warc / name for (name,) in pending_deletions),
        ]
        size = data_directory.compute_size()
        for path in temporary_paths:
            with suppress(FileNotFoundError):
                size -= path.stat().st_size
        return size

    def _sync_cold_storage(self) -> Steps[None]:
        database, prefix = self._database, self._settings.cold_storage.url
        is_crawl_over = self._run_state.is_final_pass
        if (
            not is_crawl_over
            and abs(time.time() - database.get_meta("cold_failed", 0.0)) < UPLOAD_RETRY_DELAY
        ):
            return
        errors = {}
        try:
            yield from self._compactor.compact_remote_files()
            if prefix:
                if is_crawl_over:
                    self._warc_writer.finish_file()
                yield from self._compactor.upload_closed_files(prefix)
        except (ColdStorageError, FileNotFoundError, PermissionError) as error:
            database.set_meta("cold_failed", time.time())
            errors = {"cold_storage": f"WARC files cannot be moved to cold storage: {error}"}
        Incidents(self._database.db).report("cold-storage", errors)
