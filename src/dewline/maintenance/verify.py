"""Checks the integrity of a collection. Read-only, and safe while a crawler runs."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from compression import zstd
from contextlib import closing
from hashlib import sha1
from math import inf
from pathlib import Path

import msgspec
from msgspec import Struct

from dewline.errors import UnreadableError
from dewline.index.checksums import verify_checksums
from dewline.index.shard_files import (
    get_current_index_path,
    get_index_directories,
    open_shard,
    read_index_checkpoint,
)
from dewline.maintenance.losses import Losses
from dewline.model.packing import unpack_document
from dewline.model.settings import Settings
from dewline.store.data_directory import DataDirectory
from dewline.store.database import RESTORE_ADVICE, connect_database, open_database
from dewline.store.reader import CrawlDbReader
from dewline.store.warc.reader import (
    LOST_CAPTURE,
    WarcLocation,
    WarcReader,
    lock_warc_files,
    unpack_record,
)

MAX_LISTED_PAGES = 10  # Per problem.
_REPAIR_ADVICE = "`dewline verify --repair` drops the lost records and refetches their pages."
_REBUILD_ADVICE = "`dewline rebuild` rebuilds it from the crawl database."
_CAPTURES_QUERY = """SELECT captures.id, file, url, name, remote, size, offset, length FROM captures
    JOIN warc_files ON warc_files.id = file LEFT JOIN pages ON pages.id = page
    WHERE captures.id > ? ORDER BY captures.id LIMIT 1000"""
_VERSIONS_QUERY = """SELECT versions.id, url, packed, capture,
    EXISTS (SELECT 1 FROM captures JOIN warc_files ON warc_files.id = file
        WHERE captures.id = capture)
    FROM versions JOIN pages ON pages.id = page WHERE versions.id > ? ORDER BY 1 LIMIT 200"""


class Problem(Struct):
    part: str  # The damaged file or directory.
    damage: str
    remedy: str
    pages: list[str] = []  # The first affected URLs.


class Verification(Struct):
    ok: bool = True
    files: int = 0
    captures: int = 0
    versions: int = 0
    problems: list[Problem] = []
    notes: list[str] = []  # Observations that are not damage.
    repaired: list[Problem] = []


def verify_collection(
    data_directory: DataDirectory, settings: Settings
) -> tuple[Verification, Losses | None]:
    """Return the problems found and the losses, which are None if the database is damaged."""
    data_directory.require_collection()
    if data_directory.database.exists() and (
        damage := _check_database(data_directory.database, "integrity_check")
    ):
        problem = Problem(data_directory.database.name, damage, RESTORE_ADVICE)
        return Verification(ok=False, problems=[problem]), None
    with lock_warc_files(data_directory), closing(open_database(data_directory)) as db:
        verifier = _Verifier(data_directory, settings, CrawlDbReader(db))
        return verifier.run(), verifier.losses


class _Verifier:
    def __init__(
        self, data_directory: DataDirectory, settings: Settings, database: CrawlDbReader
    ) -> None:
        self._data_directory, self._database, self._db = data_directory, database, database.db
        self._warc_reader = WarcReader(data_directory, settings, database)
        self.verification, self.losses = Verification(), Losses()

    def run(self) -> Verification:
        self.verification.problems = [
            *self._check_files(),
            *self._check_versions(),
            *self._check_pages(),
            *self._check_derived(),
        ]
        self.verification.ok = not self.verification.problems
        return self.verification

    def _check_files(self) -> Iterator[Problem]:
        files = self._db.execute("SELECT id, name, remote, size FROM warc_files").fetchall()
        self.verification.files = len(files)
        actual_sizes = {file: self._get_file_size(name, remote) for file, name, remote, _ in files}
        truncated_sizes = {
            file: actual_sizes[file] or 0
            for file, _, _, size in files
            if (actual_sizes[file] or 0) < size
        }
        counts, urls = self._check_captures(truncated_sizes)
        for file, name, remote, size in files:
            if file not in truncated_sizes and file not in counts:
                continue
            if actual_sizes[file] is None:
                description = "it is missing"
            elif file in truncated_sizes:
                description = f"it is truncated by {size - truncated_sizes[file]:,} bytes"
            else:
                description = "it is corrupt"
            self.losses.sizes[file] = truncated_sizes.get(file, size)
            damage = f"{description}; records lost: {counts[file]:,}"
            remedy = f"Restore it from a backup if you have one. Otherwise {_REPAIR_ADVICE}"
            yield Problem(remote or f"warc/{name}", damage, remedy, urls[file])

    def _get_file_size(self, name: str, remote: str | None) -> int | None:
        try:
            object_store = self._warc_reader.object_store
            return (
                object_store.get_size(remote)
                if remote
                else (self._data_directory.warc / name).stat().st_size
            )
        except FileNotFoundError:
            return None

    def _check_captures(
        self, truncated_sizes: dict[int, int]
    ) -> tuple[Counter[int], dict[int, list[str]]]:
        """Return the count of lost records and a sample of their URLs, by file id."""
        counts: Counter[int] = Counter()
        urls: defaultdict[int, list[str]] = defaultdict(list)
        capture = 0
        while rows := self._db.execute(_CAPTURES_QUERY, [capture]).fetchall():
            self.verification.captures += len(rows)
            for capture, file, url, *columns in rows:
                location = WarcLocation(*columns)
                is_truncated = (
                    file in truncated_sizes
                    and location.offset + location.length > truncated_sizes[file]
                )
                if is_truncated or not self._is_record_valid(location, url):
                    self.losses.captures.append(capture)
                    counts[file] += 1
                    if url and len(urls[file]) < MAX_LISTED_PAGES and url not in urls[file]:
                        urls[file].append(url)
        return counts, urls

    def _is_record_valid(self, location: WarcLocation, url: str | None) -> bool:
        try:
            fields, block = unpack_record(self._warc_reader.read_member(location))
        except UnreadableError:
            return False
        digest = f"sha1:{sha1(block, usedforsecurity=False).hexdigest()}"
        target = fields.get("WARC-Target-URI")
        return fields.get("WARC-Block-Digest") == digest and url in (None, target)

    def _check_versions(self) -> Iterator[Problem]:
        unreadable, dangling = [], []
        version = 0
        while rows := self._db.execute(_VERSIONS_QUERY, [version]).fetchall():
            self.verification.versions += len(rows)
            for version, url, packed, capture, is_archived in rows:
                try:
                    unpack_document(packed)
                except zstd.ZstdError, msgspec.DecodeError, UnicodeDecodeError:
                    unreadable.append(url)
                    self.losses.versions.append(version)
                if capture not in (None, LOST_CAPTURE) and not is_archived:
                    dangling.append(url)
                    self.losses.captures.append(capture)
        yield from self._report_database_problem("versions that cannot be decoded", unreadable)
        yield from self._report_database_problem(
            "versions whose WARC record is not listed", dangling
        )

    def _check_pages(self) -> Iterator[Problem]:
        with self._database.hold_snapshot():
            actual_counts = dict(self._db.execute("SELECT state, count(*) FROM pages GROUP BY 1"))
            stored_counts = dict(
                self._db.execute("SELECT state, pages FROM state_counts WHERE pages")
            )
        if actual_counts != stored_counts:
            remedy = "`dewline verify --repair` recounts them."
            yield Problem(self._data_directory.database.name, "its page counts are wrong", remedy)
        empty = self._db.execute(
            """SELECT id, url FROM pages WHERE state = 'indexed'
            AND NOT EXISTS (SELECT 1 FROM versions WHERE id = pages.version)"""
        ).fetchall()
        self.losses.pages = [page_id for page_id, _ in empty]
        yield from self._report_database_problem(
            "indexed pages without a stored version", [url for _, url in empty]
        )

    def _report_database_problem(self, description: str, urls: list[str]) -> Iterator[Problem]:
        if urls:
            damage = f"{description}: {len(urls):,}"
            yield Problem(
                self._data_directory.database.name, damage, _REPAIR_ADVICE, urls[:MAX_LISTED_PAGES]
            )

    def _check_derived(self) -> Iterator[Problem]:
        """Report corruption only: missing or outdated derived data is normal after a kill."""
        derived = self._data_directory.derived
        damaged = {path: _check_database(path, "quick_check") for path in derived.rglob("*.db")}
        for progress in derived.rglob("progress.json"):
            damaged[progress.parent] = _check_index(progress.parent)
        for path, damage in damaged.items():
            if damage:
                self.losses.derived = True
                yield Problem(
                    str(path.relative_to(self._data_directory.path)), damage, _REBUILD_ADVICE
                )
        has_index = self._data_directory.shards_file.exists() or read_index_checkpoint(
            get_current_index_path(self._data_directory)
        )
        if self._database.get_last_sequence_number() and not has_index:
            self.verification.notes.append(f"There is no search index. {_REBUILD_ADVICE}")


def _check_database(database: Path, pragma: str) -> str | None:
    try:
        with closing(connect_database(database)) as db:
            (verdict,) = db.execute(f"PRAGMA {pragma}(1)").fetchone()
    except sqlite3.DatabaseError as error:
        verdict = error
    return (
        None if verdict == "ok" else f"SQLite reports corruption: {' '.join(str(verdict).split())}"
    )


def _check_index(path: Path) -> str | None:
    """Checksums come first, since tantivy may abort on a damaged file."""
    try:
        is_valid = all(
            verify_checksums(directory, since=0.0, max_file_size=inf)
            for directory in get_index_directories(path)
        )
    except OSError, ValueError, msgspec.DecodeError:
        is_valid = False
    # A merge may delete a segment between listing and opening it, so retry.
    opens = is_valid and any(open_shard(path) for _ in range(3))
    return None if opens else "the index is damaged"
