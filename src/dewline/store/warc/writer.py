"""Appends records to WARC files. A record is synced to disk before the row that refers to it."""

import os
import sqlite3
import time
from typing import BinaryIO

from dewline import __version__
from dewline.store.data_directory import DataDirectory, sync_descriptor, sync_directory
from dewline.store.warc import records
from dewline.store.warc.terms import TERMS_MEDIA_TYPE, TermsLog

MAX_FILE_SIZE = 256_000_000


class WarcWriter:
    def __init__(self, data_directory: DataDirectory, db: sqlite3.Connection) -> None:
        self._data_directory, self._db = data_directory, db
        self._file: BinaryIO | None = None
        self._file_id = self._size = self._synced_size = 0
        self.terms = TermsLog(db)
        self._recover_files()

    def append(
        self, record: bytes, *, page: int | None, at: float, status: int, revisit: bool = False
    ) -> int:
        """Write `record`, insert its row in `captures`, and return the capture id."""
        position = self.write(record, page)
        capture = self._db.execute(
            "INSERT INTO captures VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (page, at, status, +revisit, *position, len(record)),
        )
        return capture.lastrowid or 0

    def write(self, record: bytes, page: int | None) -> tuple[int, int]:
        """Write `record`, a capture of `page`, and return its file id and offset."""
        if self._file and self._size >= MAX_FILE_SIZE:
            self.finish_file()
        if page:
            self.terms.on_page_captured(page)
        self._write_record(record)
        return self._file_id, self._size - len(record)

    def sync(self) -> None:
        """Flush the open file to disk and record its size. Call before each database commit."""
        if self.terms.collect_changes(self.open_file_id):
            self._write_terms()
        if self._file and self._size > self._synced_size:
            self._file.flush()
            sync_descriptor(self._file.fileno())
            self._db.execute(
                "UPDATE warc_files SET size = ? WHERE id = ?", (self._size, self._file_id)
            )
            self._synced_size = self._size

    def finish_file(self) -> None:
        """Sync and close the open file; the next record starts a new one."""
        self.sync()
        self.close()

    def release_file(self, file_id: int) -> None:
        """Close `file_id` if it is open for appending, so that it can be moved or rewritten."""
        if file_id == self.open_file_id:
            self.finish_file()

    @property
    def open_file_id(self) -> int | None:
        return self._file_id if self._file else None

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()

    def _write_record(self, record: bytes) -> None:
        self._file = self._file or self._start_file()
        self._file.write(record)
        self._size += len(record)

    def _write_terms(self) -> None:
        self._file = self._file or self._start_file()
        while block := self.terms.take_batch(self._file_id):
            self._write_record(records.build_metadata(time.time(), TERMS_MEDIA_TYPE, block))

    def _start_file(self) -> BinaryIO:
        self._file_id = (
            self._db.execute("INSERT INTO warc_files VALUES (NULL, '', 0, NULL)").lastrowid or 0
        )
        name = f"dewline-{self._file_id:06}.warc.gz"
        self._db.execute("UPDATE warc_files SET name = ? WHERE id = ?", (name, self._file_id))
        self._data_directory.warc.mkdir(mode=0o700, exist_ok=True)
        file = (self._data_directory.warc / name).open("wb", buffering=1 << 20)
        sync_directory(self._data_directory.warc)
        self._size = file.write(records.build_warcinfo(name, time.time(), f"dewline/{__version__}"))
        self._synced_size = 0
        return file

    def _recover_files(self) -> None:
        """Truncate records that a killed writer left uncommitted, and reopen the last file."""
        files = self._db.execute("SELECT id, name, size FROM warc_files WHERE remote IS NULL")
        known = {name: (file_id, size) for file_id, name, size in files}
        (last_id,) = self._db.execute(
            "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'warc_files'"
        ).fetchone()
        for path in self._data_directory.warc.glob("dewline-*.warc.gz"):
            if path.name not in known:
                # A killed writer can only have created the next file id; other files are not ours
                # to delete.
                if path.name == f"dewline-{last_id + 1:06}.warc.gz":
                    path.unlink()
                continue
            file_id, size = known[path.name]
            actual_size = path.stat().st_size
            if actual_size > size:
                os.truncate(path, size)
            # A file shorter than its recorded size is damaged, and is left for `verify`.
            if file_id == last_id and actual_size >= size and size < MAX_FILE_SIZE:
                self._file = path.open("ab", buffering=1 << 20)
                self._file_id, self._size, self._synced_size = file_id, size, size
