"""Streams the indexed pages, for keeping another system synchronized.

The change log holds each page once, at its latest change. A page that changes during an export
moves to the end and is emitted again, so a consumer can resume from any line's cursor.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import closing

from dewline.errors import DewlineError, UsageError
from dewline.export.lines import ExportFormat, ExportLine, LineBuilder, PageChange
from dewline.history.cached_pages import is_visible
from dewline.ipc.worker_pool import map_in_workers
from dewline.model.pages import Page
from dewline.model.settings import Settings
from dewline.model.states import State
from dewline.spider.launcher import get_worker_count
from dewline.store.data_directory import DataDirectory
from dewline.store.database import open_database
from dewline.store.reader import CrawlDbReader, Version

_BATCH_SIZE = 200
_CURSOR = re.compile(r"([0-9a-f]+)-([0-9a-f]+)-([0-9]{1,18})")
_FULL_EXPORT_HINT = "Export everything again, without a cursor."


class StaleCursorError(DewlineError):
    """The cursor belongs to a history that this collection does not have."""


def iter_export_lines(
    data_directory: DataDirectory,
    settings: Settings,
    since: int,
    format: ExportFormat,
    private: bool,
    links: bool,
) -> Iterator[ExportLine]:
    """Yield changes after sequence number `since`, on a connection that any thread may read."""

    def build_lines(batches: Iterator[list[PageChange]]) -> Iterator[list[ExportLine]]:
        with closing(LineBuilder(data_directory, settings, format, private, links)) as builder:
            if format == "text":  # it costs less than sending the version to a worker
                yield from map(builder, batches)
            else:
                yield from map_in_workers(builder, batches, get_worker_count(settings))

    with closing(CrawlDbReader(open_database(data_directory))) as crawl_db:
        yield from _ExportStream(crawl_db, since, private, build_lines)


def parse_cursor(crawl_db: CrawlDbReader, cursor: str) -> int:
    """Return the change log sequence number that `cursor` encodes."""
    parts = _CURSOR.fullmatch(cursor.strip())
    if parts is None:
        raise UsageError(
            f"{cursor[:80]!r} is not a cursor; give the `cursor` of the last line that you read"
        )
    if parts[1] != crawl_db.get_meta("collection"):
        raise DewlineError(f"That cursor is another collection's. {_FULL_EXPORT_HINT}")
    seq = int(parts[3])
    if seq > crawl_db.get_last_sequence_number() or parts[2] != _get_era(crawl_db, seq):
        raise StaleCursorError(
            "That cursor has expired: it marks changes that this collection does not have, "
            f"as when a backup has been restored. {_FULL_EXPORT_HINT}"
        )
    return seq


class _ExportStream:
    def __init__(
        self,
        crawl_db: CrawlDbReader,
        since: int,
        private: bool,
        build_lines: Callable[[Iterator[list[PageChange]]], Iterator[list[ExportLine]]],
    ) -> None:
        self._crawl_db, self._private, self._build_lines = crawl_db, private, build_lines
        self._since = self._position = since
        self._collection: str = crawl_db.get_meta("collection")

    def __iter__(self) -> Iterator[ExportLine]:
        """Yield the lines. The last line's cursor also covers the skipped changes after it."""
        last = None
        for line in self._iter_lines():
            if last:
                yield last
            last = line
        if last:
            last.cursor = self._format_cursor(self._position)
            yield last

    def _iter_lines(self) -> Iterator[ExportLine]:
        initial_end = self._crawl_db.get_last_sequence_number()
        # A second pass covers pages changed during the first; a third might never end.
        for _ in range(2):
            for lines in self._build_lines(self._read_batches(initial_end)):
                yield from lines

    def _read_batches(self, initial_end: int) -> Iterator[list[PageChange]]:
        """Yield the changes from the current position to the log's present end."""
        crawl_db, end = self._crawl_db, self._crawl_db.get_last_sequence_number()
        while self._position < end:
            with crawl_db.hold_snapshot():
                pages = crawl_db.get_changes(self._position, _BATCH_SIZE)
                versions = self._load_versions(pages)
                aliases = self._load_aliases(pages)
            changes = []
            for page in pages:
                seq = page.seq or 0
                consumer_position = self._since if seq <= initial_end else self._position
                change = PageChange(
                    page,
                    versions.get(page.version) if self._is_listed(page) else None,
                    aliases.get(page.id, []),
                    self._may_have_been_exported(page, consumer_position),
                    previous_cursor=self._format_cursor(seq - 1),
                    cursor=self._format_cursor(seq),
                )
                changes.append(change)
            self._position = seq if pages else end
            yield changes

    def _is_listed(self, page: Page) -> bool:
        return page.state is State.INDEXED and is_visible(page, self._private)

    def _may_have_been_exported(self, page: Page, position: int) -> bool:
        """Return whether a consumer that has read the log up to `position` may have this page."""
        visible = self._private or not page.private
        return visible and page.listed is not None and page.listed <= position

    def _load_versions(self, pages: list[Page]) -> dict[int | None, Version]:
        ids = str([page.version for page in pages if page.version and self._is_listed(page)])
        found = self._crawl_db.select_versions("id IN (SELECT value FROM json_each(?))", ids)
        return {version.id: version for version in found}

    def _load_aliases(self, pages: list[Page]) -> dict[int, list[str]]:
        with_aliases = self._crawl_db.find_aliased_ids(pages)
        return {
            page.id: [
                a.url for a in self._crawl_db.get_aliases(page) if is_visible(a, self._private)
            ]
            for page in pages
            if page.id in with_aliases
        }

    def _format_cursor(self, seq: int) -> str:
        return f"{self._collection}-{_get_era(self._crawl_db, seq)}-{seq}"


def _get_era(crawl_db: CrawlDbReader, seq: int) -> str:
    query = "SELECT name FROM eras WHERE start <= ? ORDER BY start DESC LIMIT 1"
    row = crawl_db.db.execute(query, [seq]).fetchone()
    return row[0] if row else "0"
