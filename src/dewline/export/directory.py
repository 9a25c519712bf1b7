"""A directory with one file per indexed page, synchronized from the export stream.

A manifest records every file before it is written, and only recorded files are ever deleted.
"""

import os
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from hashlib import blake2b
from itertools import batched
from pathlib import Path
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from dewline.errors import BusyError, DewlineError
from dewline.export.lines import ExportedPage, ExportFormat, ExportLine
from dewline.export.stream import StaleCursorError
from dewline.urls.normalize import get_host, get_path

MANIFEST_NAME = ".dewline-export.db"
_TEMPORARY_NAME = ".dewline-export.new"
_BATCH_SIZE = 200
_MAX_DEPTH, _MAX_NAME_LENGTH = 6, 48  # directories, and characters per name
_UNSAFE = re.compile(r"[^\w-]+")
_WINDOWS_DEVICE_NAME = re.compile(r"con|prn|aux|nul|com\d|lpt\d")  # reserved file names
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS files (name TEXT PRIMARY KEY, stale INTEGER) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS state (collection TEXT, terms TEXT, cursor TEXT);"""


class Exported(Struct):
    directory: str
    written: int = 0
    removed: int = 0
    files: int = 0  # in the directory afterwards
    cursor: str | None = None


def export_to_directory(
    directory: Path,
    export: Callable[[str | None], Iterator[ExportLine]],
    *,
    collection: str,
    format: ExportFormat,
    private: bool,
    links: bool,
) -> Exported:
    lines = export(None)  # validates the arguments before any file is created
    directory.mkdir(parents=True, exist_ok=True)
    with closing(_open_manifest(directory)) as db:
        output = _ExportDirectory(directory, db, format)
        options = f"{format} {private}" + ("" if links else " no-links")
        owner, previous_options, cursor = db.execute("SELECT * FROM state").fetchone() or [None] * 3
        if owner not in (None, collection):
            raise DewlineError(f"{directory} holds another collection's export; name a new one")
        full_export = lines
        if cursor and previous_options == options and output.is_complete():
            with suppress(StaleCursorError):
                lines, output.summary.cursor = export(cursor), cursor
        if lines is full_export:
            db.execute("UPDATE files SET stale = 1")
            db.execute(
                "REPLACE INTO state (rowid, collection, terms) VALUES (1, ?, ?)",
                (collection, options),
            )
        for batch in batched(lines, _BATCH_SIZE, strict=False):
            output.apply_lines(batch)
        return output.finish()


def build_file_name(url: str, extension: str) -> str:
    """Return a readable, stable path for `url` that is unique on case-insensitive filesystems."""
    path = get_path(url).partition("?")[0]
    *directories, leaf = unquote(path).split("/")
    names = [name for name in map(_make_slug, directories) if name][:_MAX_DEPTH]
    leaf = _make_slug(re.sub(r"\.\w{1,5}\Z", "", leaf)) or "index"
    host = re.sub(r"[^a-z0-9.-]", "_", get_host(url))[:100].strip(".") or "_"
    url_hash = blake2b(url.encode(), digest_size=6).hexdigest()
    return "/".join([host, *names, f"{leaf}-{url_hash}.{extension}"])


class _ExportDirectory:
    def __init__(self, directory: Path, db: sqlite3.Connection, format: ExportFormat) -> None:
        self._directory, self._db = directory, db
        self._extension = "md" if format == "markdown" else "txt"
        self.summary = Exported(str(directory))

    def is_complete(self) -> bool:
        names = self._db.execute("SELECT name FROM files WHERE NOT stale")
        return all(
            os.access(f"{self._directory}/{_to_filesystem_name(name)}", os.F_OK)
            for (name,) in names
        )

    def apply_lines(self, lines: Sequence[ExportLine]) -> None:
        latest = {build_file_name(line.url, self._extension): line for line in lines}
        pending_names = [(name,) for name, line in latest.items() if not line.deleted]
        self._db.executemany("INSERT OR IGNORE INTO files VALUES (?, 1)", pending_names)
        self._db.commit()
        for name, line in latest.items():
            if isinstance(line, ExportedPage):
                self._write_file(name, _render_file(line))
            else:
                self._remove_file(name)
        self._db.executemany("UPDATE files SET stale = 0 WHERE name = ?", pending_names)
        self.summary.cursor = lines[-1].cursor
        self._db.execute("UPDATE state SET cursor = ?", [self.summary.cursor])

    def finish(self) -> Exported:
        query = "SELECT name FROM files WHERE stale AND name > ? LIMIT 1000"
        name = ""
        while names := self._db.execute(query, [name]).fetchall():
            for (name,) in names:
                self._remove_file(name)
        self._db.commit()
        (self.summary.files,) = self._db.execute("SELECT count(*) FROM files").fetchone()
        return self.summary

    def _write_file(self, name: str, content: bytes) -> None:
        path, temporary_path = (
            self._directory / _to_filesystem_name(name),
            self._directory / _TEMPORARY_NAME,
        )
        try:
            if path.read_bytes() == content:
                return
        except FileNotFoundError:
            path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path.write_bytes(content)
        temporary_path.replace(path)
        self.summary.written += 1

    def _remove_file(self, name: str) -> None:
        if not self._db.execute("DELETE FROM files WHERE name = ?", [name]).rowcount:
            return
        path = Path(_to_filesystem_name(name))
        with suppress(FileNotFoundError):
            (self._directory / path).unlink()
            self.summary.removed += 1
        with suppress(OSError):  # stops at the first non-empty directory
            for parent in path.parents[:-1]:
                (self._directory / parent).rmdir()


def _to_filesystem_name(name: str) -> str:
    """Encode `name` as UTF-8 in any locale, since cron's locale may differ from the shell's."""
    return os.fsdecode(name.encode())


def _open_manifest(directory: Path) -> sqlite3.Connection:
    db = sqlite3.connect(directory / MANIFEST_NAME, timeout=0)
    try:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        db.execute("PRAGMA synchronous = OFF")  # as the files themselves are not synced
        db.executescript(f"BEGIN EXCLUSIVE; {_SCHEMA} COMMIT;")
    except sqlite3.DatabaseError as error:
        db.close()
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise BusyError(f"Another export is writing to {directory}") from None
        raise DewlineError(f"{directory / MANIFEST_NAME} cannot be used: {error}") from None
    return db


def _render_file(page: ExportedPage) -> bytes:
    """Render `page` with YAML front matter. Values are JSON, so a title cannot break out of it."""
    fields = ("url", "title", "language", "kind", "published", "changed", "aliases", "usage")
    lines = [
        b"%s: %s\n" % (name.encode(), msgspec.json.format(msgspec.json.encode(value), indent=0))
        for name in fields
        if (value := getattr(page, name))
    ]
    return b"".join([b"---\n", *lines, b"---\n\n", page.text.encode(), b"\n"])


def _make_slug(text: str) -> str:
    slug = _UNSAFE.sub("-", text.lower()).strip("-")[:_MAX_NAME_LENGTH]
    return f"{slug}_" if _WINDOWS_DEVICE_NAME.fullmatch(slug) else slug
