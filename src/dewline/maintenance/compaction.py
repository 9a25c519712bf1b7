"""Reclaims disk space, and moves closed WARC files to object storage.

A file is deleted only after the commit that removes the last reference to it. Until then it is
listed in the `pending_deletions` table.
"""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from dewline.errors import UnreadableError
from dewline.jobs import RunState, Steps, run_in_thread
from dewline.model.settings import Settings
from dewline.store.data_directory import DataDirectory, sync_descriptor, sync_directory
from dewline.store.disk_space import MIN_FREE_DISK_BYTES
from dewline.store.lock import acquire_lock
from dewline.store.transaction import Transaction
from dewline.store.warc.object_store import ObjectStore
from dewline.store.warc.reader import FILES_LOCK, WarcLocation, WarcReader, unpack_record
from dewline.store.warc.writer import WarcWriter
from dewline.store.writer import CrawlDbWriter

SMALL_FILE_SIZE = 16_000_000  # A smaller file is cheap to rewrite, so any waste justifies it.
MIN_REMOTE_WASTE_RATIO = 0.5
BATCH_SIZE = 20_000  # Capture ids scanned per step.
COMMIT_INTERVAL_BYTES = 32_000_000
VACUUM_BATCH_PAGES = 500
MAX_SLACK_RATIO = 0.1  # Of the database size.


class Compactor:
    def __init__(
        self,
        data_directory: DataDirectory,
        settings: Settings,
        database: CrawlDbWriter,
        warc_writer: WarcWriter,
        transaction: Transaction,
        run_state: RunState,
    ) -> None:
        self._data_directory = data_directory
        self._settings = settings
        self._database = database
        self._warc_writer = warc_writer
        self._transaction = transaction
        self._run_state = run_state

    def compact_files(self, min_waste_ratio: float) -> Steps[None]:
        """Rewrite local WARC files whose share of deleted bytes is at least `min_waste_ratio`."""
        candidates = self._database.db.execute(
            """SELECT id, name, size, size - bytes FROM warc_files JOIN waste ON file = id
            WHERE remote IS NULL AND (bytes >= ? * size OR size < ?) ORDER BY size - bytes""",
            (min_waste_ratio, SMALL_FILE_SIZE),
        )
        for file, name, size, live_bytes in candidates.fetchall():
            if (
                shutil.disk_usage(self._data_directory.path).free
                < live_bytes + MIN_FREE_DISK_BYTES // 10
            ):
                return
            self._warc_writer.release_file(file)
            if (yield from self._move_records(file, name, size)):
                self._database.db.execute("DELETE FROM warc_files WHERE id = ?", [file])
                self._warc_writer.terms.on_file_deleted(file)
                self._mark_for_deletion(name, remote=False)
            # A damaged file is left in place for `verify`.
            self._database.db.execute("DELETE FROM waste WHERE file = ?", [file])
            yield from self.delete_unreferenced_files(remote=False)

    def shrink_database(self, freed_bytes: int) -> Steps[None]:
        """Release free database pages after `freed_bytes` of rows were deleted.

        Only VACUUM repacks partly empty pages. It cannot be interrupted, so for a large database it
        runs at the end of the crawl.
        """
        database, db = self._database, self._database.db
        page_size = _get_pragma(db, "page_size")
        slack = database.get_meta("slack", 0) + freed_bytes
        while free := min(_get_pragma(db, "freelist_count"), VACUUM_BATCH_PAGES):
            db.execute(f"PRAGMA incremental_vacuum({free})").fetchall()
            slack = max(0, slack - free * page_size)
            database.set_meta("slack", slack)
            yield None
        size = _get_pragma(db, "page_count") * page_size
        has_disk_space = (
            shutil.disk_usage(self._data_directory.path).free > 2 * size + MIN_FREE_DISK_BYTES
        )
        should_vacuum = (
            slack > MAX_SLACK_RATIO * size
            and has_disk_space
            and (size < SMALL_FILE_SIZE or self._run_state.is_final_pass)
        )
        database.set_meta("slack", 0 if should_vacuum else slack)
        self._transaction.commit()
        with _outside_transaction(db):
            if should_vacuum:
                db.execute("VACUUM")
            # The file shrinks only at the checkpoint.
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def upload_closed_files(self, prefix: str) -> Steps[None]:
        """Upload each closed WARC file under `prefix` and delete the local copy."""
        db, object_store = self._database.db, ObjectStore(self._settings.cold_storage)
        self._transaction.commit()
        local = "SELECT id, name, size FROM warc_files WHERE remote IS NULL AND id IS NOT ?"
        for file, name, size in db.execute(local, [self._warc_writer.open_file_id]).fetchall():
            path = self._data_directory.warc / name
            if not path.exists() or path.stat().st_size != size:
                continue  # damaged
            # A restored backup reuses file names for other content, so the key includes the mtime.
            key_prefix = f"{self._database.get_meta('collection')}/{path.stat().st_mtime_ns:x}"
            object_url = f"{prefix.rstrip('/')}/{key_prefix}-{name}"
            yield from run_in_thread(partial(object_store.upload, path, object_url))
            db.execute("UPDATE warc_files SET remote = ? WHERE id = ?", (object_url, file))
            self._mark_for_deletion(name, remote=False)
            yield from self.delete_unreferenced_files(remote=False)

    def compact_remote_files(self) -> Steps[None]:
        """Download and compact, one at a time, the remote files of mostly deleted records."""
        db = self._database.db
        candidates = db.execute(
            """SELECT id, name, remote FROM warc_files JOIN waste ON file = id
            WHERE remote NOT NULL AND bytes >= ? * size
            AND name NOT IN (SELECT location FROM pending_deletions)""",
            [MIN_REMOTE_WASTE_RATIO],
        )
        for file, name, object_url in candidates.fetchall():
            yield from run_in_thread(partial(self._download_file, object_url, name))
            db.execute("UPDATE warc_files SET remote = NULL WHERE id = ?", [file])
            self._mark_for_deletion(object_url, remote=True)
            yield from self.compact_files(MIN_REMOTE_WASTE_RATIO)
        yield from self.delete_unreferenced_files(remote=True)

    def delete_unreferenced_files(self, *, remote: bool) -> Steps[None]:
        """Delete the files pending deletion, unless a backup or verification holds FILES_LOCK."""
        db, object_store = self._database.db, ObjectStore(self._settings.cold_storage)
        locations = db.execute(
            "SELECT location FROM pending_deletions WHERE remote = ?", [remote]
        ).fetchall()
        if not locations:
            return
        self._transaction.commit()
        if (lock_file := acquire_lock(self._data_directory, FILES_LOCK, wait=False)) is None:
            return
        lock_file.close()  # Later lock holders find no reference to these files.
        for (location,) in locations:
            with suppress(FileNotFoundError):
                if remote:
                    yield from run_in_thread(partial(object_store.delete, location))
                else:
                    (self._data_directory.warc / location).unlink()
            db.execute("DELETE FROM pending_deletions WHERE location = ?", [location])
            yield None

    def _move_records(self, file: int, name: str, size: int) -> Steps[bool]:
        """Append the live records of a file to the current WARC file. False if one is damaged."""
        db = self._database.db
        warc_reader = WarcReader(self._data_directory, self._settings, self._database)
        query = (
            "SELECT id, page, offset, length FROM captures WHERE id > ? AND id <= ? AND file = ?"
        )
        (last,) = db.execute("SELECT coalesce(max(id), 0) FROM captures").fetchone()
        moved_bytes = 0
        for start in range(0, last, BATCH_SIZE):
            for capture, page, offset, length in db.execute(
                query, (start, start + BATCH_SIZE, file)
            ).fetchall():
                try:
                    member = warc_reader.read_member(WarcLocation(name, None, size, offset, length))
                    unpack_record(member)
                except FileNotFoundError, UnreadableError:
                    return False
                position = self._warc_writer.write(member, page)
                db.execute(
                    "UPDATE captures SET file = ?, offset = ? WHERE id = ?", (*position, capture)
                )
                if (moved_bytes := moved_bytes + length) > COMMIT_INTERVAL_BYTES:
                    self._transaction.commit()
                    moved_bytes = 0
                yield None
            yield None
        return True

    def _download_file(self, object_url: str, name: str) -> None:
        """Download a WARC file. A missing object yields an empty file, which `verify` reports."""
        with (self._data_directory.warc / name).open("wb") as file:
            with suppress(FileNotFoundError):
                ObjectStore(self._settings.cold_storage).download(object_url, file)
            file.flush()
            sync_descriptor(file.fileno())
        sync_directory(self._data_directory.warc)

    def _mark_for_deletion(self, location: str, *, remote: bool) -> None:
        self._database.db.execute(
            "REPLACE INTO pending_deletions VALUES (?, ?)", (location, remote)
        )


@contextmanager
def _outside_transaction(db: sqlite3.Connection) -> Iterator[None]:
    """Run the block outside the writer's transaction, skipping it if a reader holds a lock."""
    busy_timeout = _get_pragma(db, "busy_timeout")
    db.execute("COMMIT")
    db.execute("PRAGMA busy_timeout = 20")
    with suppress(sqlite3.OperationalError):
        yield
    db.execute(f"PRAGMA busy_timeout = {busy_timeout}")
    db.execute("BEGIN IMMEDIATE")


def _get_pragma(db: sqlite3.Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchone()[0])
