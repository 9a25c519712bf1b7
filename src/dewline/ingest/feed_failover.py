"""Finds a source's feed where following links does not: after a move, or behind JavaScript.

A blog that changes its software often leaves the old feed URL without a redirect.
"""

from dewline.frontier.discovery import Discovery
from dewline.frontier.frontier import Frontier
from dewline.model.messages import FetchResult
from dewline.model.pages import Page, Priority
from dewline.model.sources import Source
from dewline.model.states import Role, State
from dewline.store.writer import CrawlDbWriter
from dewline.urls.profiles import guess_profile_feed_url

_DEAD_STATES = (State.GONE, State.UNSUPPORTED)


class FeedFailover:
    def __init__(self, crawl_db: CrawlDbWriter, frontier: Frontier, discovery: Discovery) -> None:
        self._crawl_db, self._frontier, self._discovery = crawl_db, frontier, discovery

    def on_feed_state_changed(self, page: Page, now: float) -> None:
        """If `page` is the feed of a source and is dead, refetch the home page to find another."""
        source = self._discovery.get_source(page)
        if source is None or page.depth or page.state not in _DEAD_STATES:
            return
        is_dead_successor = source.successor and page.changed is None  # prevents an endless search
        if not is_dead_successor and (url := source.home or source.fallback):
            home = self._force_fetch(url, source, Role.FRONT, page, now)
            # The home page may already be in flight and return 304, so use its stored version too.
            if home and (document := self._crawl_db.get_document(home)):
                self.on_feeds_announced(home, document.feeds, now)

    def on_feeds_announced(self, page: Page, feeds: list[str], now: float) -> None:
        """If the feed of the source is dead, adopt the first of the `feeds` of its home `page`."""
        if not feeds or page.role is not Role.FRONT:
            return
        source = self._discovery.get_source(page)
        if source is None or source.format != "feed":
            return
        old_url, new_url = source.successor or source.url, feeds[0]
        if new_url == old_url or not self._is_feed_dead(old_url):
            return
        if feed := self._force_fetch(new_url, source, Role.FEED, page, now):
            feed.depth, source.successor = 0, new_url  # a listing at depth 0 updates its source
            self._crawl_db.save_page(feed)
            self._discovery.update_source(source)

    def find_hidden_feeds(self, page: Page, result: FetchResult, now: float) -> None:
        """Enqueue the feeds of a home page that needs JavaScript, or of a microblog profile."""
        source = self._discovery.get_source(page) if page.role is Role.FRONT else None
        if source is None or source.format or result.listing or result.is_unchanged:
            return
        parsed_page, guess = result.parsed_page, guess_profile_feed_url(page.url)
        if parsed_page and parsed_page.feeds:
            urls = (
                parsed_page.feeds if parsed_page.interstitial else []
            )  # else found with its links
        else:
            urls = [guess] if guess else []
        for url in urls:
            self._discovery.enqueue_url(url, source, Role.FEED, page, Priority.URGENT, True, now)

    def on_listing_fetched(self, page: Page) -> None:
        """If `page` is the original feed of its source, stop fetching the feed that replaced it."""
        source = self._discovery.get_source(page)
        if source and source.successor and self._resolve_url(source.url) is page:
            successor, source.successor = self._resolve_url(source.successor), None
            self._discovery.update_source(source)
            if successor and successor is not page:
                successor.unschedule()
                self._crawl_db.save_page(successor)

    def _resolve_url(self, url: str) -> Page | None:
        page = self._crawl_db.find_page(url)
        return page and self._crawl_db.resolve_canonical(page)

    def _is_feed_dead(self, url: str) -> bool:
        """Return whether the feed `url` is gone or resolves to an ordinary page."""
        page = self._resolve_url(url)
        return page is not None and page.state in (*_DEAD_STATES, State.INDEXED)

    def _force_fetch(
        self, url: str, source: Source, role: Role, via: Page, now: float
    ) -> Page | None:
        page_id = self._discovery.enqueue_url(url, source, role, via, Priority.URGENT, True, now)
        if page_id is None or (page := self._crawl_db.get_page(page_id)).source != source.id:
            return None
        page.role = role
        page.invalidate_digest()  # parse it even if the body is unchanged
        self._frontier.make_due(page, now)
        return page
