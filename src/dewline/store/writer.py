"""Writes the crawl database. There is one writer at a time, always inside a transaction."""

import os
import sqlite3
import time
from array import array
from collections import Counter
from typing import Any
from weakref import WeakValueDictionary

import msgspec
from msgspec.structs import astuple

from dewline.model.packing import unpack_document
from dewline.model.pages import Page, Priority
from dewline.model.reasons import Verdict
from dewline.model.sources import Source
from dewline.model.states import Role, State
from dewline.store.deletion import delete_superseded_version
from dewline.store.exclusions import ExclusionCounter
from dewline.store.reader import CrawlDbReader, ListedEntry, Version
from dewline.urls.variants import get_prefix_range

_IMMUTABLE_FIELD_COUNT = (
    3  # id, url and host: omitting them from UPDATE avoids rewriting their indexes
)
_UPDATE_PAGE = "UPDATE pages SET {} WHERE id = ?".format(
    ", ".join(f"{name} = ?" for name in Page.__struct_fields__[_IMMUTABLE_FIELD_COUNT:])
)
_INSERT_PAGE = """INSERT OR IGNORE INTO pages
    (url, host, source, role, depth, via, first_seen, backlog, priority, due, private)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""
_INSERT_VERSION = "INSERT INTO versions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)"


class CrawlDbWriter(CrawlDbReader):
    def __init__(self, db: sqlite3.Connection) -> None:
        super().__init__(db)
        # FULL, so that derived data cannot be ahead of the database after a power failure.
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA cache_size = -48000")
        db.execute("PRAGMA wal_autocheckpoint = 8000")
        db.execute("PRAGMA journal_size_limit = 64000000")
        db.execute("BEGIN IMMEDIATE")
        self.seq = self.get_last_sequence_number()
        self._era_start: int | None = self.seq + 1
        self.exclusions: ExclusionCounter | None = ExclusionCounter(self.seq + 1)
        self._state_count_deltas: Counter[str] = Counter()
        self._identity_map: WeakValueDictionary[int, Page] = WeakValueDictionary()

    def get_page(self, page_id: int) -> Page:
        return self._identity_map.get(page_id) or super().get_page(page_id)

    def _decode_page(self, row: tuple[Any, ...]) -> Page:
        """Return one object per page ID, so that saving it never overwrites another caller's
        change.
        """
        page = self._identity_map.get(row[0])
        if page is None:
            page = self._identity_map[row[0]] = super()._decode_page(row)
        return page

    def commit(self) -> None:
        if self._era_start is not None and self.seq >= self._era_start:
            era = self._era_start, os.urandom(4).hex()
            self.db.execute("REPLACE INTO eras VALUES (?, ?)", era)
            self._era_start = None
        self.db.executemany(
            "INSERT INTO state_counts VALUES (?, ?) "
            "ON CONFLICT DO UPDATE SET pages = pages + excluded.pages",
            [(str(state), delta) for state, delta in self._state_count_deltas.items() if delta],
        )
        self._state_count_deltas.clear()
        self.db.execute("COMMIT")
        self.db.execute("BEGIN IMMEDIATE")

    def checkpoint(self) -> None:
        """Checkpoint the write-ahead log. Call immediately after `commit`."""
        self.db.execute("COMMIT")
        self.db.execute("PRAGMA wal_checkpoint(PASSIVE)")
        self.db.execute("BEGIN IMMEDIATE")

    def set_meta(self, name: str, value: str | float | bytes | None) -> None:
        self.db.execute("REPLACE INTO meta VALUES (?, ?)", [name, value])

    def add_page(
        self,
        url: str,
        host: int,
        *,
        source: int | None,
        role: Role,
        via: Page | None,
        now: float,
        backlog: bool,
        priority: Priority,
        due: float | None,
    ) -> int | None:
        """Insert a page and return its ID, or None if `url` is already known."""
        depth, via_id = (via.depth + 1, via.id) if via else (0, None)
        values = (url, host, source, str(role), depth, via_id, now, +backlog, +priority, due)
        cursor = self.db.execute(_INSERT_PAGE, (*values, +via.private if via else 0))
        self._state_count_deltas[State.QUEUED] += cursor.rowcount
        return cursor.lastrowid if cursor.rowcount else None

    def save_page(self, page: Page) -> None:
        self.db.execute(_UPDATE_PAGE, (*astuple(page)[_IMMUTABLE_FIELD_COUNT:], page.id))

    def make_pages_due(
        self, prefixes: list[str], source_ids: list[int], now: float
    ) -> Counter[int]:
        """Make due the scheduled or site-restricted pages under `prefixes` or of `source_ids`.

        Return their count by host ID.
        """
        conditions = ["url >= ? AND url < ?"] * len(prefixes) + ["source = ?"] * len(source_ids)
        bounds = [bound for prefix in prefixes for bound in get_prefix_range(prefix)]
        rows = self.db.execute(
            f"""UPDATE pages SET due = min(coalesce(due, ?1), ?1) WHERE ({" OR ".join(conditions)})
                AND (due IS NOT NULL OR (state IN ('robots', 'noindex') AND source IS NOT NULL))
                AND priority != {Priority.DEFERRED.value} RETURNING host""",
            (now, *bounds, *source_ids),
        )
        page_counts = Counter(host_id for (host_id,) in rows)
        self._reload_due_times()
        return page_counts

    def shift_due_times(self, seconds: float) -> None:
        self.db.execute("UPDATE pages SET due = due + ? WHERE due IS NOT NULL", [seconds])
        self._reload_due_times()

    def _reload_due_times(self) -> None:
        """Update the pages in memory after a bulk change, which saving them would undo."""
        for page in list(self._identity_map.values()):
            (due,) = self.db.execute("SELECT due FROM pages WHERE id = ?", [page.id]).fetchone()
            page.schedule(due)

    def add_block(self, target: str, now: float) -> None:
        self.db.execute("INSERT OR IGNORE INTO blocks VALUES (?, ?)", (target, now))

    def remove_block(self, target: str) -> bool:
        """Delete the block on `target`, and return whether there was one."""
        return self.db.execute("DELETE FROM blocks WHERE target = ?", [target]).rowcount > 0

    def save_entry(self, page_id: int, entry: ListedEntry, *, is_private: bool) -> None:
        row = page_id, *entry, +is_private
        self.db.execute("REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def set_state(self, page: Page, verdict: Verdict, indexed_as: int | None = None) -> None:
        """Set the state, reason and canonical page ID of `page`. The caller then saves it."""
        if self.exclusions:
            self.exclusions.record_transition(page, verdict.reason)
        page.reason, page.reason_detail = verdict
        page.has_feed_text, state = False, verdict.state
        if page.state is state and page.indexed_as == indexed_as:
            return
        self._state_count_deltas[page.state] -= 1
        self._state_count_deltas[state] += 1
        alias_targets = [self.get_page(other) for other in (page.indexed_as, indexed_as) if other]
        page.state, page.indexed_as = state, indexed_as
        if alias_targets or page.seq or page.version:
            self.log_change(page)
        for canonical_page in map(self.resolve_canonical, alias_targets):
            if canonical_page.state is State.INDEXED:  # its aliases have changed
                self.log_change(canonical_page)
                self.save_page(canonical_page)

    def log_change(self, page: Page) -> None:
        """Move `page` to the end of the change log. The caller then saves it."""
        self.seq += 1
        page.seq = self.seq
        if page.listed is None and page.state is State.INDEXED:
            page.listed = self.seq

    def add_version(
        self,
        page: Page,
        packed: bytes,
        content: int,
        *,
        at: float,
        capture: int | None,
        significant: bool = True,
    ) -> None:
        """Insert a version and make it current for `page`. The caller then saves the page."""
        link_times = None
        if previous := self.get_version(page.version):
            before = previous.get_document()
            urls = (link.url for link in before.links)
            seen = dict(zip(urls, previous.get_link_times(before), strict=True))
            times = [min(seen.get(link.url, at), at) for link in unpack_document(packed).links]
            link_times = array("d", times).tobytes()
        row = (page.id, at, capture, +significant, content, packed, link_times)
        page.version = self.db.execute(_INSERT_VERSION, row).lastrowid
        page.content = content
        if significant:
            page.changed = at
        self.log_change(page)

    def add_past_version(
        self, page: Page, packed: bytes, content: int, *, at: float, capture: int
    ) -> None:
        self.db.execute(_INSERT_VERSION, (page.id, at, capture, 1, content, packed, None))
        # Any of the page's versions may now follow another, which is what `link_times` shows.
        self.db.execute(
            "UPDATE versions SET link_times = x'' WHERE page = ? AND link_times IS NULL", [page.id]
        )
        self.log_change(page)

    def delete_version(self, version: Version) -> None:
        """Delete a superseded `version`, and release its capture for compaction."""
        delete_superseded_version(self.db, version, time.time())

    def set_version_document(self, version: Version, packed: bytes) -> None:
        """Replace the document of `version` with one that differs only in its bookkeeping."""
        self.db.execute("UPDATE versions SET packed = ? WHERE id = ?", (packed, version.id))

    def set_version_capture(self, version: Version, capture: int | None) -> None:
        self.db.execute("UPDATE versions SET capture = ? WHERE id = ?", (capture, version.id))

    def save_source(self, source: Source, *, title_only: bool = False) -> None:
        """Insert or update `source`. `title_only` skips the invalidation of derived data."""
        if not source.id:
            cursor = self.db.execute("INSERT INTO sources VALUES (NULL, ?, x'')", [source.url])
            source.id = cursor.lastrowid or 0
        details = msgspec.json.encode(source)
        self.db.execute("UPDATE sources SET details = ? WHERE id = ?", [details, source.id])
        if not title_only:
            self._increment_sources_version()

    def remove_source(self, source: Source) -> None:
        self.db.execute("DELETE FROM sources WHERE id = ?", [source.id])
        self._increment_sources_version()

    def _increment_sources_version(self) -> None:
        """Invalidate the sources that readers have cached."""
        self.set_meta("sources", self.get_meta("sources", 0) + 1)
