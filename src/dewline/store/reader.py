"""Reads the crawl database. Any number of processes may read while one writes."""

import sqlite3
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from dewline.model.document import Document
from dewline.model.owners import OwnerResolver
from dewline.model.packing import unpack_document
from dewline.model.pages import Page, Priority
from dewline.model.reasons import Reason
from dewline.model.sources import Source
from dewline.model.states import Kind, Role, State
from dewline.urls.local import url_to_path
from dewline.urls.normalize import normalize_route_url, parse_user_url
from dewline.urls.variants import get_prefix_range, get_url_variants

MAX_ALIAS_CHAIN_LENGTH = 20
_ROLES = {role.value: role for role in Role}
_STATES = {state.value: state for state in State}
_KINDS = {kind.value: kind for kind in Kind}
_REASONS = {reason.value: reason for reason in Reason}
_PRIORITIES = list(Priority)


class Version(Struct, gc=False):
    """One row of the `versions` table."""

    id: int
    page: int
    at: float
    capture: int | None
    significant: bool
    content: int
    packed: bytes
    link_times: bytes | None

    def get_document(self) -> Document:
        return unpack_document(self.packed)

    def get_link_times(self, document: Document) -> Sequence[float]:
        """Return the time at which each link of `document` was first seen on its page."""
        return array("d", self.link_times) if self.link_times else [self.at] * len(document.links)


class ListedEntry(NamedTuple):
    """The metadata that a feed or sitemap gives for a page."""

    listing: int  # the page ID of the feed or sitemap
    title: str
    published: float | None
    updated: float | None
    packed: bytes | None  # the text of a feed entry

    @property
    def fallback_date(self) -> float | None:
        """The date of a post that has no other. A sitemap's `lastmod` is no such date."""
        return self.updated if self.packed else None


class CrawlDbReader:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self._owners: tuple[object, OwnerResolver] | None = None

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def hold_snapshot(self) -> Iterator[None]:
        """Run several reads in one transaction. Keep it short: it blocks WAL checkpoints."""
        self.db.execute("SAVEPOINT snapshot")
        try:
            yield
        finally:
            self.db.execute("RELEASE snapshot")

    def get_meta(self, name: str, default: Any = None) -> Any:
        row = self.db.execute("SELECT value FROM meta WHERE name = ?", [name]).fetchone()
        return row[0] if row else default

    def select_pages(self, condition: str, *values: object) -> list[Page]:
        """Return the pages that match the SQL `condition`, which may end in ORDER BY and LIMIT."""
        rows = self.db.execute(f"SELECT * FROM pages WHERE {condition}", values)
        return [self._decode_page(row) for row in rows]

    def select_rare_pages(self, condition: str, *values: object) -> list[Page]:
        """Like `select_pages`, for a `condition` that usually matches nothing.

        The sqlite3 module describes each result column on every execution, which for `SELECT *`
        costs three times as much as an index lookup.
        """
        rows = self.db.execute(f"SELECT id FROM pages WHERE {condition}", values).fetchall()
        return [self.get_page(page_id) for (page_id,) in rows]

    def scan_pages(self, condition: str = "1", *values: object) -> Iterator[Page]:
        """Yield the pages that match the SQL `condition`, in batches.

        The caller may write between items.
        """
        last = 0
        while pages := self.select_pages(f"+({condition}) AND id > ? LIMIT 1000", *values, last):
            yield from pages
            last = pages[-1].id

    def scan_prefix(self, prefix: str) -> Iterator[Page]:
        """Yield the pages whose URL starts with `prefix`, in batches.

        The caller may write between items.
        """
        (last, end), operator = get_prefix_range(prefix), ">="
        while pages := self.select_pages(
            f"url {operator} ? AND url < ? ORDER BY url LIMIT 1000", last, end
        ):
            yield from pages
            last, operator = pages[-1].url, ">"

    def get_page(self, page_id: int) -> Page:
        return self._decode_page(
            self.db.execute("SELECT * FROM pages WHERE id = ?", [page_id]).fetchone()
        )

    def get_pages(self, ids: Iterable[int]) -> dict[int, Page]:
        ids_json = msgspec.json.encode(list(ids)).decode()
        return {
            p.id: p for p in self.select_pages("id IN (SELECT value FROM json_each(?))", ids_json)
        }

    def find_page(self, url: str) -> Page | None:
        row = self.db.execute("SELECT * FROM pages WHERE url = ?", [url]).fetchone()
        return self._decode_page(row) if row else None

    def resolve_user_url(self, text: str) -> str:
        """Normalize a typed URL. If it is unknown, prefer a stored scheme or `www.` variant."""
        if text.startswith("file:"):
            return url_to_path(text).as_uri()
        url = parse_user_url(text)
        route_url = normalize_route_url(f"{url}#{text.strip().partition('#')[2]}")
        if route_url and route_url != url and self.find_page(route_url):
            return route_url
        return next(filter(self.find_page, [url, *get_url_variants(url)]), url)

    def resolve_canonical(self, page: Page) -> Page:
        """Return the canonical page, following the redirect and duplicate links of `page`."""
        for _ in range(MAX_ALIAS_CHAIN_LENGTH):
            if page.indexed_as is None:
                break
            page = self.get_page(page.indexed_as)
        return page

    def get_aliases(self, page: Page, limit: int = 1000) -> list[Page]:
        """Return up to `limit` redirects, duplicates and mirror copies that resolve to `page`."""
        pages = [page]
        for alias in pages:
            pages += self.select_pages(
                "indexed_as = ? AND id != ? AND state != 'frame' AND role != 'sitemap' LIMIT ?",
                *(alias.id, page.id, limit + 1 - len(pages)),
            )
        return pages[1:]

    def find_aliased_ids(self, pages: Iterable[Page]) -> set[int]:
        """Return the IDs of those `pages` that are the canonical page of another."""
        query = """SELECT DISTINCT indexed_as FROM pages
            WHERE indexed_as IN (SELECT value FROM json_each(?))"""
        rows = self.db.execute(query, [str([page.id for page in pages])])
        return {page_id for (page_id,) in rows}

    def get_changes(self, after: int, limit: int) -> list[Page]:
        """Return the pages whose version, state, kind or aliases changed after sequence number
        `after`.
        """
        return self.select_pages("seq > ? ORDER BY seq LIMIT ?", after, limit)

    def get_last_sequence_number(self) -> int:
        query = "SELECT max(seq) FROM pages WHERE seq IS NOT NULL"
        return self.db.execute(query).fetchone()[0] or 0

    def get_state_counts(self) -> dict[State, int]:
        rows = self.db.execute("SELECT state, pages FROM state_counts WHERE pages > 0")
        return {State(state): pages for state, pages in rows}

    def select_versions(self, condition: str, *values: object) -> list[Version]:
        rows = self.db.execute(f"SELECT * FROM versions WHERE {condition}", values)
        return [Version(*row) for row in rows]

    def get_version(self, version_id: int | None) -> Version | None:
        """Return the version, or None if `version_id` is None or retention has deleted it."""
        if version_id is None:
            return None
        row = self.db.execute("SELECT * FROM versions WHERE id = ?", [version_id]).fetchone()
        return Version(*row) if row else None

    def get_history(self, page: Page) -> list[Version]:
        """Return the versions of `page`, oldest first, including those of a redirect target that it
        shows.
        """
        version_owner = "(SELECT page FROM versions WHERE id = ?)"
        return self.select_versions(
            f"page IN (?, {version_owner}) ORDER BY at, id", page.id, page.version
        )

    def get_document(self, page: Page) -> Document | None:
        version = self.get_version(page.version)
        return version.get_document() if version else None

    def has_earlier_capture(self, version: Version) -> bool:
        """Return whether an earlier version of the same page was parsed from a response."""
        query = "SELECT 1 FROM versions WHERE page = ? AND id < ? AND capture NOT NULL"
        return self.db.execute(query, (version.page, version.id)).fetchone() is not None

    def get_capture_time(self, page: Page) -> float | None:
        """Return the time of the archived response that a revisit record of `page` refers to."""
        query = "SELECT c.at FROM versions v JOIN captures c ON c.id = v.capture WHERE v.id = ?"
        row = self.db.execute(query, [page.version]).fetchone()
        return row[0] if row else page.changed

    def has_private_entry(self, page_id: int) -> bool:
        """Return whether the feed entry of a page is from a private feed or response."""
        query = """SELECT 1 FROM entries JOIN pages AS feed ON feed.id = listing
            WHERE page = ? AND (entries.private OR feed.private)"""
        return bool(self.db.execute(query, [page_id]).fetchone())

    def get_entry(self, page_id: int) -> ListedEntry | None:
        query = "SELECT listing, title, published, updated, packed FROM entries WHERE page = ?"
        row = self.db.execute(query, [page_id]).fetchone()
        return ListedEntry(*row) if row else None

    def get_last_page_id(self) -> int:
        return self.db.execute("SELECT max(id) FROM pages").fetchone()[0] or 0

    def get_sources(self) -> list[Source]:
        rows = self.db.execute("SELECT details FROM sources ORDER BY id")
        return [msgspec.json.decode(details, type=Source) for (details,) in rows]

    def get_owners(self) -> OwnerResolver:
        """Return the URL ownership index, cached until the sources or mirrors change."""
        sources, mirrors = cache_key = self.get_meta("sources"), self.get_meta("mirrors")
        if self._owners is None or self._owners[0] != cache_key:
            mirror_prefixes = msgspec.json.decode(mirrors) if mirrors else {}
            self._owners = (
                cache_key,
                OwnerResolver(self.get_sources() if sources else (), mirror_prefixes),
            )
        return self._owners[1]

    def get_origins(self, substring: str = "") -> list[str]:
        """Return the origin of every host, or of those that contain `substring`."""
        rows = self.db.execute("SELECT origin FROM hosts WHERE instr(origin, ?)", [substring])
        return [origin for (origin,) in rows]

    def get_outages(self) -> dict[str, str]:
        """Return a message for each origin whose home page, or several pages, are being held."""
        rows = self.db.execute(
            """SELECT origin, count(*), min(description) FROM anomalies
            JOIN pages ON pages.id = page JOIN hosts ON hosts.id = anomalies.host
            WHERE is_held AND due NOT NULL AND content NOT NULL GROUP BY hosts.id
            HAVING count(*) > count(DISTINCT fingerprint) OR max(is_home_page)"""
        )
        return {
            origin: f"{origin} may be having an outage: for {page_count:,} of its pages the last "
            f"good copy is kept, since {description}. Those pages are retried soon."
            for origin, page_count, description in rows
        }

    def get_blocks(self) -> list[str]:
        return [target for (target,) in self.db.execute("SELECT target FROM blocks")]

    def _decode_page(self, row: tuple[Any, ...]) -> Page:
        page = Page(*row)
        page.role, page.state, page.priority = (
            _ROLES[page.role],
            _STATES[page.state],
            _PRIORITIES[page.priority],
        )
        page.kind, page.reason = _KINDS[page.kind], _REASONS[page.reason]
        return page
