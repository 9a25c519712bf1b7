"""Consumes the crawl database's change log and updates the trends tables.

Rows and cursor are committed together, so a crash repeats at most a few seconds of work. Modules
that parse documents or build charts are imported on first use.
"""

import math
import sqlite3
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from dewline.model.pages import Page
from dewline.model.settings import Settings
from dewline.store.data_directory import DataDirectory
from dewline.store.reader import CrawlDbReader
from dewline.trends import database
from dewline.trends.database import (
    IN_JSON_ARRAY,
    encode_json_array,
    get_meta,
    query_column,
    query_value,
    set_meta,
)
from dewline.trends.keys import compute_target_key
from dewline.trends.update import eligibility

if TYPE_CHECKING:
    from dewline.trends.charts.cache import CacheWriter
    from dewline.trends.update.page_processor import PageProcessor

_BATCH_SIZE = 250
_MAX_TRANSACTION_SECONDS = 3.0
_CACHE_KIB, _FINAL_CACHE_KIB = 48_000, 8000
_IDLE_FACTOR = 20  # a deferred job idles for 20 times its run time: at most 5% of a core
_MAX_STORY_IDLE_SECONDS = 20.0


class TrendsConsumer:
    def __init__(
        self, data_directory: DataDirectory, settings: Settings, crawl_db: CrawlDbReader
    ) -> None:
        self._data_directory = data_directory
        self._crawl_db = crawl_db
        self._next_owner_sync = self._next_story_update = 0.0
        self._attach_database(
            database.open_if_valid(data_directory, crawl_db)
            or database.create_database(data_directory, crawl_db)
        )

    def step(self) -> bool:
        """Process one batch of changes. Return True if more are pending."""
        return self._run_with_recovery(self._process_batch, True)

    def flush(self, final: bool = False) -> None:
        """Commit, so that readers see the changes. `final` also completes all deferred work."""
        if not self._run_with_recovery(lambda: self._flush_changes(final), False) and final:
            while self._process_batch():
                pass
            self._flush_changes(final)

    def list_urls_to_fetch(self, now: float) -> list[str]:
        """Return the URLs to fetch at `now`: untitled chart entries, short links and wishlists."""
        return self._run_with_recovery(lambda: self._list_urls_to_fetch(now), [])

    def close(self) -> None:
        self._db.close()

    def _attach_database(self, db: sqlite3.Connection) -> None:
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        db.execute("PRAGMA mmap_size = 0")  # a large import would map the whole file beside it
        db.execute("PRAGMA wal_autocheckpoint = 8000")
        db.execute("PRAGMA journal_size_limit = 64000000")
        self._db = db
        self._cursor: int = get_meta(db, "cursor")
        self._processor: PageProcessor | None = None
        self._cache: CacheWriter | None = None
        self._transaction_start = 0.0
        self._has_changes = False  # whether the open transaction may change a chart

    def _run_with_recovery[T](self, operation: Callable[[], T], default: T) -> T:
        try:
            return operation()
        except sqlite3.DatabaseError as error:
            # If this file passes the check, it is the crawl database that is corrupt.
            if not database.is_corruption(error) or self._passes_integrity_check():
                raise
        self._db.close()
        self._attach_database(database.create_database(self._data_directory, self._crawl_db))
        return default

    def _passes_integrity_check(self) -> bool:
        try:
            return bool(query_value(self._db, "PRAGMA quick_check(1)") == "ok")
        except sqlite3.DatabaseError:
            return False

    def _process_batch(self) -> bool:
        if self._has_pages() and self._get_processor().owner_sync.is_stale():
            self._synchronize_owners()
        pages = self._crawl_db.get_changes(self._cursor, _BATCH_SIZE)
        if pages:
            self._begin_transaction()
            self._process_pages(pages)
            self._cursor = pages[-1].seq or 0
        if len(pages) < _BATCH_SIZE:  # during a backlog, a page may become stale many times over
            self._process_stale_pages()
        if (
            self._db.in_transaction
            and time.monotonic() > self._transaction_start + _MAX_TRANSACTION_SECONDS
        ):
            self._commit_transaction()
        return (
            len(pages) == _BATCH_SIZE
            or query_value(self._db, "SELECT 1 FROM stale LIMIT 1") is not None
        )

    def _process_pages(self, pages: list[Page]) -> None:
        editorial_pages = [page for page in pages if eligibility.is_editorial(page)]
        pending_ids = {
            page.id for page in editorial_pages if eligibility.needs_initial_processing(page)
        }
        if deferred_ids := [
            page.shows or page.id for page in editorial_pages if page.id not in pending_ids
        ]:
            query = f"""SELECT page FROM versions WHERE page {IN_JSON_ARRAY}
                GROUP BY page HAVING count(*) > 1"""
            changed = set(query_column(self._crawl_db.db, query, encode_json_array(deferred_ids)))
            pending_ids.update(
                page.id for page in editorial_pages if (page.shows or page.id) in changed
            )
        if self._has_pages():
            by_key = {compute_target_key(page.url): page for page in pages}
            self._get_processor().citations.invalidate_citers(by_key)
            query = f"SELECT page FROM pages WHERE page {IN_JSON_ARRAY}"
            pending_ids.update(
                query_column(self._db, query, encode_json_array(page.id for page in pages))
            )
            query = f"SELECT DISTINCT target FROM wishlists WHERE target {IN_JSON_ARRAY}"
            wishlist_keys = set(query_column(self._db, query, encode_json_array(by_key)))
            pending_ids.update(
                page.id
                for page in pages
                if wishlist_keys and compute_target_key(page.url) in wishlist_keys
            )
        for page in pages:
            if page.id in pending_ids:
                self._begin_update().process_page(page)

    def _process_stale_pages(self) -> None:
        for page, force in self._db.execute(f"SELECT * FROM stale LIMIT {_BATCH_SIZE}").fetchall():
            processor = self._begin_update()
            self._db.execute("DELETE FROM stale WHERE page = ?", [page])
            processor.process_page(self._crawl_db.get_page(page), force=force)

    def _flush_changes(self, final: bool) -> bool:
        if final and self._has_pages():
            if self._get_processor().owner_sync.is_stale():
                self._begin_update().owner_sync.synchronize()
            while query_value(self._db, "SELECT 1 FROM stale LIMIT 1"):
                self._process_stale_pages()
        self._commit_transaction()
        if final:  # the charts need the memory of these caches
            self._processor = None
            self._db.execute(f"PRAGMA cache_size = -{_FINAL_CACHE_KIB}")
        is_caught_up = self._cursor + _BATCH_SIZE > self._crawl_db.get_last_sequence_number()
        if (final or is_caught_up) and self._has_pages():
            from dewline.trends.charts.cache import CacheWriter

            self._update_stories(final)
            self._cache = self._cache or CacheWriter(self._db, self._crawl_db)
            self._cache.refresh(final=final)
        return True

    def _update_stories(self, final: bool) -> None:
        from dewline.trends.charts.cache import invalidate_cache
        from dewline.trends.stories.membership import cluster_due_pages

        start = time.monotonic()
        if final or start >= self._next_story_update:
            invalidate_cache(self._db, cluster_due_pages(self._db, self._crawl_db, final=final))
            end = time.monotonic()
            idle_seconds = min(_IDLE_FACTOR * (end - start), _MAX_STORY_IDLE_SECONDS)
            self._next_story_update = end + idle_seconds

    def _list_urls_to_fetch(self, now: float) -> list[str]:
        if not self._has_pages():
            return []
        from dewline.trends.update.fetch_requests import list_urls_to_fetch

        self._commit_transaction()
        return list_urls_to_fetch(self._db, self._crawl_db, now)

    def _has_pages(self) -> bool:
        return query_value(self._db, "SELECT 1 FROM pages LIMIT 1") is not None

    def _get_processor(self) -> PageProcessor:
        if self._processor is None:
            from dewline.trends.update.page_processor import PageProcessor

            self._begin_transaction()
            self._processor = PageProcessor(self._db, self._crawl_db)
        return self._processor

    def _begin_update(self) -> PageProcessor:
        self._begin_transaction()
        self._has_changes = True
        return self._get_processor()

    def _synchronize_owners(self) -> None:
        start = time.monotonic()
        if start >= self._next_owner_sync:
            self._begin_update().owner_sync.synchronize()
            end = time.monotonic()
            self._next_owner_sync = end + _IDLE_FACTOR * (end - start)

    def _begin_transaction(self) -> None:
        if not self._db.in_transaction:
            self._db.execute("BEGIN IMMEDIATE")
            self._transaction_start = time.monotonic()

    def _commit_transaction(self) -> None:
        if not self._db.in_transaction:
            return
        if self._has_changes:
            from dewline.trends.charts.cache import invalidate_cache

            processor = self._get_processor()
            processor.citations.votes.update_decayed_scores(time.time())
            invalidate_cache(self._db, processor.earliest_change)
            processor.earliest_change = math.inf
            self._has_changes = False
        set_meta(self._db, "cursor", self._cursor)
        self._db.execute("COMMIT")
