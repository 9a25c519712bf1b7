"""Attributes a page to an owner: its own, or for a wishlist, the blog that links to it."""

import sqlite3
from typing import NamedTuple

from dewline.model.document import Document, Link, Region
from dewline.model.pages import Page
from dewline.model.states import Kind, Role
from dewline.store.reader import CrawlDbReader
from dewline.trends.database import query_column
from dewline.trends.keys import compute_owner_key, compute_target_key
from dewline.trends.targets import find_page
from dewline.trends.update import eligibility
from dewline.trends.update.link_types import is_wishlist_link
from dewline.trends.update.owner_sync import OwnerSync

_MAX_WISHLISTS = 5  # per page


class Attribution(NamedTuple):
    owner: str
    source: int
    private: int
    is_wishlist: bool

    @property
    def columns(self) -> tuple[int, int, int]:
        """The values of the `owner`, `source` and `private` columns."""
        return compute_owner_key(self.owner), self.source, self.private


class AttributionResolver:
    def __init__(
        self, db: sqlite3.Connection, crawl_db: CrawlDbReader, owner_sync: OwnerSync
    ) -> None:
        self._db = db
        self._crawl_db = crawl_db
        self._owner_sync = owner_sync

    def resolve(self, page: Page) -> Attribution | None:
        """Return the attribution of `page`, or None if it does not count in the charts."""
        if not eligibility.has_usable_content(page):
            return None
        owner = self._owner_sync.owners.get_owner(page.url)
        # A video's URL does not name its channel, but the feed that lists it does.
        account = (
            self._owner_sync.accounts.get(page.source or 0) if page.role is Role.POST else None
        )
        if account and account.startswith(f"{owner}/"):
            owner = account
        may_be_list = page.role is not Role.FRONT and not _is_post(page)
        if may_be_list and (attribution := self._get_wishlist_attribution(page, owner)):
            return attribution
        if not eligibility.is_editorial(page):
            return None
        wishlist = (
            may_be_list and page.published is None and eligibility.looks_like_wishlist(page.url)
        )
        return Attribution(owner, page.source or 0, +page.private, wishlist)

    def record_wishlists(self, page: Page, document: Document) -> list[str]:
        """Store the wishlists that `page` currently links to, and return their URLs."""
        self.delete_page(page.id)
        is_blog = eligibility.is_editorial(page) and page.kind is not Kind.NEWS
        if not is_blog or document.directives.nofollow or eligibility.looks_like_wishlist(page.url):
            return []
        links = (link for link in document.links if link.region is not Region.COMMENTS)
        urls = [link.url for link in (*links, *map(Link, document.feeds)) if is_wishlist_link(link)]
        for url in urls[:_MAX_WISHLISTS]:
            target, owner = (
                self._owner_sync.targets.resolve_target(url),
                self._owner_sync.owners.get_owner(page.url),
            )
            row = (page.id, target.key, owner, page.source or 0, +page.private, url)
            self._db.execute("INSERT OR IGNORE INTO wishlists VALUES (?, ?, ?, ?, ?, ?)", row)
            self._db.execute("INSERT OR IGNORE INTO fetch_requests VALUES (?, 0)", [url])
            self._invalidate_wishlist(find_page(self._crawl_db, url))
        return urls[:_MAX_WISHLISTS]

    def delete_page(self, page: int) -> None:
        for url in query_column(
            self._db, "DELETE FROM wishlists WHERE page = ? RETURNING url", page
        ):
            self._invalidate_wishlist(find_page(self._crawl_db, url))

    def _get_wishlist_attribution(self, page: Page, owner: str) -> Attribution | None:
        """Attribute a wishlist to one linking blog: its own `owner`, or else the first."""
        row = self._db.execute(
            "SELECT owner, source, private FROM wishlists WHERE target = ? "
            "ORDER BY owner != ?, private, page LIMIT 1",
            [compute_target_key(page.url), owner],
        ).fetchone()
        return Attribution(row[0], row[1], row[2] | page.private, is_wishlist=True) if row else None

    def _invalidate_wishlist(self, wishlist: Page | None) -> None:
        if wishlist and wishlist.version:
            self._db.execute("INSERT OR IGNORE INTO stale VALUES (?, 0)", [wishlist.id])


def _is_post(page: Page) -> bool:
    """Return whether `page` is a dated post, which is never attributed to a linking blog."""
    if page.published is None or not eligibility.is_editorial(page):
        return False
    return page.kind is not Kind.OTHER or not eligibility.looks_like_wishlist(page.url)
