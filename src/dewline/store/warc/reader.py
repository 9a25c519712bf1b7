"""Reads WARC records from local files or from object storage."""

import io
import os
from typing import IO, Any, NamedTuple

from isal import isal_zlib

from dewline.errors import UnreadableError
from dewline.model.settings import Settings
from dewline.store.data_directory import DataDirectory, is_read_only
from dewline.store.lock import acquire_lock
from dewline.store.reader import CrawlDbReader
from dewline.store.warc.object_store import ObjectStore

LOST_CAPTURE = 0  # The value of `versions.capture` for a record that `verify --repair` found lost.
FILES_LOCK = "files"

MAX_READ_AHEAD = 8_000_000
_DECOMPRESSION_ERROR: Any = isal_zlib.error
MAX_SEQUENTIAL_GAP = 256_000
_LOCATION_QUERY = """SELECT name, remote, size, offset, length
    FROM captures JOIN warc_files ON warc_files.id = file WHERE captures.id = ?"""


class WarcLocation(NamedTuple):
    name: str
    remote: str | None
    size: int  # Of the whole file.
    offset: int
    length: int


class Capture(NamedTuple):
    fields: dict[str, str]  # the WARC header
    block: bytes


class WarcReader:
    def __init__(
        self, data_directory: DataDirectory, settings: Settings, crawl_db: CrawlDbReader
    ) -> None:
        self._data_directory, self._db = data_directory, crawl_db.db
        self.object_store = ObjectStore(settings.cold_storage)
        # The read-ahead buffer: object URL, offset and bytes.
        self._window: tuple[str | None, int, bytes] = None, 0, b""

    def get(self, capture_id: int | None) -> Capture | None:
        """Return the record, or None if it was deleted.

        Call outside a snapshot, because compaction moves records.
        """
        missing_row = None
        while row := self._db.execute(_LOCATION_QUERY, [capture_id]).fetchone():
            try:
                return unpack_record(self.read_member(WarcLocation(*row)))
            except FileNotFoundError:
                if row == missing_row:
                    raise UnreadableError(f"{row[1] or row[0]} is missing") from None
                missing_row = row
        return None

    def read_member(self, location: WarcLocation) -> bytes:
        """Return the gzip member at `location`, which is short if the file is truncated."""
        if location.remote:
            return self._read_remote_member(location.remote, location)
        descriptor = os.open(f"{self._data_directory.warc}/{location.name}", os.O_RDONLY)
        try:
            return os.pread(descriptor, location.length, location.offset)
        finally:
            os.close(descriptor)

    def _read_remote_member(self, object_url: str, location: WarcLocation) -> bytes:
        """Read a range of a remote file, doubling the read-ahead while access is sequential."""
        window_url, start, window = self._window
        position = location.offset - start if window_url == object_url else -1
        if position < 0 or position + location.length > len(window):
            is_sequential = 0 <= position <= len(window) + MAX_SEQUENTIAL_GAP
            read_ahead = min(2 * len(window), MAX_READ_AHEAD) if is_sequential else 0
            length = min(location.length + read_ahead, location.size - location.offset)
            position, window = 0, self.object_store.read(object_url, location.offset, length)
            self._window = object_url, location.offset, window
        return window[position : position + location.length]


def lock_warc_files(data_directory: DataDirectory) -> IO[bytes]:
    """Prevent the deletion of WARC files until the returned lock file is closed."""
    if is_read_only(data_directory.path):
        return io.BytesIO()
    lock_file = acquire_lock(data_directory, FILES_LOCK, wait=True)
    assert lock_file
    return lock_file


def unpack_record(member: bytes) -> Capture:
    """Decompress and parse a record written by Dewline, verifying its gzip checksum."""
    try:
        record = isal_zlib.decompress(member, 31)
    except _DECOMPRESSION_ERROR:
        raise UnreadableError("its WARC record is damaged") from None
    header, _, rest = record.partition(b"\r\n\r\n")
    lines = (line.partition(": ") for line in header.decode(errors="replace").split("\r\n")[1:])
    return Capture({name: value for name, _, value in lines}, rest[:-4])
