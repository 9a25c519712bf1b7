"""URLs linked only from low-novelty pages. They are fetched at the lowest priority."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from dewline.frontier.frontier import Frontier
from dewline.model.pages import Page, Priority
from dewline.model.reasons import QUEUED
from dewline.model.states import State
from dewline.store.writer import CrawlDbWriter

WITHHELD_STATES = (State.TRAP, State.UNKNOWN)


class TrapKey(NamedTuple):
    """Identifies a group of suspect URLs, which are judged together."""

    host_id: int
    name: str


class SuspectUrls:
    def __init__(self, crawl_db: CrawlDbWriter, frontier: Frontier) -> None:
        self._crawl_db, self._db, self._frontier = crawl_db, crawl_db.db, frontier

    def get_trap_key(self, page: Page) -> TrapKey | None:
        """Return the group of `page`, or None if it is not a suspect."""
        if page.priority is Priority.BACKLOG:  # no suspect has this priority, so skip the query
            return None
        query = "SELECT host, group_name FROM suspect_urls WHERE page = ?"
        row = self._db.execute(query, [page.id]).fetchone()
        return TrapKey(*row) if row else None

    def add(self, page_ids: Iterable[int], trap_key: TrapKey) -> None:
        rows = [(page_id, *trap_key) for page_id in page_ids]
        self._db.executemany("REPLACE INTO suspect_urls VALUES (?, ?, ?)", rows)
        for page in self._crawl_db.get_pages(row[0] for row in rows).values():
            if page.priority is Priority.BACKLOG:  # a newly published page keeps its priority
                page.schedule(page.due, Priority.DEFERRED)
                self._crawl_db.save_page(page)

    def remove(self, page_id: int) -> None:
        self._db.execute("DELETE FROM suspect_urls WHERE page = ?", [page_id])

    def promote(self, page: Page, now: float, *, listing: Page | None = None) -> None:
        """Treat `page` as real, because a novel page, a `listing` or the operator names it."""
        if listing:
            page.via = listing.id
            self._crawl_db.save_page(page)
        self.remove(page.id)
        if page.state in WITHHELD_STATES:
            self.requeue(page, now)
        elif page.state is State.QUEUED and page.due is not None and page.due <= now:
            self._frontier.make_due(page, now, Priority.BACKLOG)

    def replace_referrer(self, page_ids: Iterable[int], referrer: Page, now: float) -> None:
        """Credit `referrer` with those of `page_ids` that were found on filler or a soft 404."""
        for page in self._crawl_db.select_pages(
            """id IN (SELECT value FROM json_each(?)) AND +fetched IS NULL AND (
                +state IN ('trap', 'unknown') OR +state = 'queued' AND EXISTS (
                    SELECT 1 FROM pages AS previous
                    WHERE previous.id = pages.via AND previous.state IN ('trap', 'soft-404')))""",
            msgspec.json.encode(list(page_ids)).decode(),
        ):
            page.via = referrer.id
            self.requeue(page, now, Priority.DEFERRED)

    def release_aliases(self, page: Page, now: float) -> None:
        """Queue the unfetched aliases of `page`, which no longer has content to stand for them."""
        condition = "indexed_as = ? AND +content IS NULL AND +state = 'duplicate'"
        for alias in self._crawl_db.select_rare_pages(condition, page.id):
            self.requeue(alias, now)

    def requeue(self, page: Page, now: float, priority: Priority = Priority.BACKLOG) -> None:
        """Discard the verdict on `page` and make it due, so that a fetch decides again."""
        self._crawl_db.set_state(page, QUEUED)
        page.invalidate_digest()
        self._frontier.make_due(page, now, priority)
