"""Handles pings. A ping is untrusted: at most it makes an in-scope URL due earlier."""

import os

from dewline.freshness.revisit.scheduler import RevisitScheduler
from dewline.frontier.discovery import Discovery
from dewline.frontier.frontier import Frontier
from dewline.model.document import Entry
from dewline.model.pages import Page, Priority
from dewline.model.sources import Source, get_scope_prefix, is_under_prefix
from dewline.model.states import WITHDRAWN, Role
from dewline.model.units import DAY, MINUTE
from dewline.parse.media import is_media_url
from dewline.push.models import Answer, Receipt
from dewline.push.submission_queue import SubmissionQueue
from dewline.rate_limit import RateLimit
from dewline.store.writer import CrawlDbWriter
from dewline.urls.normalize import get_origin, strip_scheme_and_www
from dewline.urls.variants import get_url_variants

QUEUED = Receipt(Answer.QUEUED, "Thanks for the ping.")
ALREADY_CRAWLED = Receipt(Answer.QUEUED, "This site is already crawled. It will be checked soon.")
THROTTLED = Receipt(Answer.THROTTLED, "This site has been pinged too often; try again later.")
EXCLUDED = Receipt(Answer.REFUSED, "That URL is out of scope or blocked.")

ANONYMOUS_PING_LIMIT = RateLimit("pings", burst=120, refill_seconds=10.0)
VERIFIED_PING_LIMIT = RateLimit("verified pings", burst=20_000, refill_seconds=DAY / 20_000)
MAX_URGENT_URLS = 20  # Per batch; the remaining URLs are queued behind front pages and feeds.
THROTTLED_PING_DELAY = 5 * MINUTE
MAX_PINGED_LISTINGS = 5  # Front pages and feeds that one ping reschedules.
MAX_CHANGES_ENTRIES = 2000  # Entries processed per fetch of a changes.xml.
MAX_HUB_URL_LENGTH = 2048
_SITEMAP_SUFFIXES = (".xml", ".xml.gz", ".rss", ".atom")


class PingHandler:
    def __init__(
        self,
        database: CrawlDbWriter,
        frontier: Frontier,
        scheduler: RevisitScheduler,
        discovery: Discovery,
    ) -> None:
        self._database, self._frontier = database, frontier
        self._scheduler, self._discovery = scheduler, discovery
        self.submissions = SubmissionQueue(database, frontier)

    def handle_weblog_ping(
        self, url: str, title: str, related_urls: list[str], via: str, now: float
    ) -> Receipt:
        """Handle an update ping for the site at `url`.

        `related_urls` are its feed and changed page.
        """
        source = self.find_source(url)
        if source is None:
            return self.submissions.add(url, title, via, now)
        if not ANONYMOUS_PING_LIMIT.try_acquire(self._database.db, str(source.id), now):
            # Deferred, not dropped, so that an anonymous flood cannot suppress the owner's ping.
            for page in self._get_source_listings(source, url):
                self._reschedule_page(page, now, not_before=now + THROTTLED_PING_DELAY)
            return THROTTLED
        source_urls = [
            named_url for named_url in (url, *related_urls) if self.find_source(named_url) is source
        ]
        expedited = [self.expedite_page(named_url, now) for named_url in dict.fromkeys(source_urls)]
        if not (self.expedite_listings(url, now) or any(expedited)):
            return EXCLUDED
        return ALREADY_CRAWLED if via == "form" else QUEUED

    def handle_sitemap_ping(self, url: str, now: float) -> Receipt:
        page, source = (
            self._database.find_page(url),
            self.find_source(url) or self.find_source_below(url),
        )
        if source is None:
            return self.submissions.add(get_scope_prefix(url), "", "sitemap", now)
        if not ANONYMOUS_PING_LIMIT.try_acquire(self._database.db, str(source.id), now):
            return THROTTLED
        # Only a URL with a sitemap-like file name may be out of scope or be parsed as a sitemap.
        name = url.rpartition("/")[2].lower()
        if page is None and not source.shallow and _is_sitemap_name(name):
            self._admit_url(url, source, Role.SITEMAP, now)
        return QUEUED if self.expedite_page(url, now) else EXCLUDED

    def on_hub_declared(self, feed: Page, hub: str | None, topic: str) -> None:
        """Create, replace or delete the WebSub subscription of `feed` to match its `hub`."""
        db = self._database.db
        stored = db.execute("SELECT hub, topic FROM subscriptions WHERE page = ?", [feed.id])
        if stored.fetchone() == ((hub, topic) if hub else None):
            return
        db.execute("DELETE FROM subscriptions WHERE page = ?", [feed.id])
        if hub and max(len(hub), len(topic)) <= MAX_HUB_URL_LENGTH:
            db.execute(
                "INSERT INTO subscriptions (page, hub, topic, token, secret) VALUES (?,?,?,?,?)",
                (feed.id, hub, topic, os.urandom(16).hex(), os.urandom(32).hex()),
            )

    def handle_changes_file(self, listing: Page, entries: list[Entry], now: float) -> None:
        """Treat each changes.xml entry that is newer than the previous fetch as a weblog ping."""
        meta_key = f"changes {listing.id}"
        last_updated = self._database.get_meta(meta_key, 0.0)
        new_entries = [
            entry for entry in entries if entry.updated is None or entry.updated > last_updated
        ]
        for entry in new_entries[:MAX_CHANGES_ENTRIES]:
            self.handle_weblog_ping(entry.url, entry.title, [], "changes", now)
        if dates := [min(entry.updated, now) for entry in new_entries if entry.updated]:
            self._database.set_meta(meta_key, max(dates))

    def expedite_page(self, url: str, now: float, priority: Priority = Priority.URGENT) -> bool:
        """Make `url` due now. Returns False if it is neither known nor in scope."""
        page = self._database.find_page(url)
        if page is None or page.source is None:
            source = self._frontier.scopes.find_source(url)
            if source is None or is_media_url(url) or self._frontier.blocks.find_rule(url):
                return False
            page = self._admit_url(url, source, Role.PAGE, now)
        if page is None or (page.due is None and page.state in WITHDRAWN):
            return False
        self._reschedule_page(page, now, priority=priority)
        return True

    def expedite_listings(self, url: str, now: float) -> bool:
        """Make the feeds and front page of the source of `url` due now. False if there are none."""
        source = self.find_source(url)
        pages = (
            [page for page in self._get_source_listings(source, url) if page.due] if source else []
        )
        for page in pages:
            self._reschedule_page(page, now)
        return bool(pages)

    def expedite_new_pages(self, listing: Page, last_page_id: int, now: float) -> None:
        """Prioritize the first pages after `last_page_id`, which a pinged `listing` added."""
        for page in self._database.select_pages("id > ? LIMIT ?", last_page_id, MAX_URGENT_URLS):
            self._reschedule_page(page, min(listing.due or now, now))

    def find_source(self, url: str) -> Source | None:
        """Return the source of `url`, even if only its feed and front page are crawled."""
        page, scopes = self._database.find_page(url), self._frontier.scopes
        if source := (page and self._discovery.get_source(page)) or next(
            scopes.iter_covering_sources(url), None
        ):
            return source
        schemeless_url = strip_scheme_and_www(url)
        owners = (
            source
            for source in self._get_site_sources(url)
            if any(is_under_prefix(schemeless_url, prefix) for prefix in source.prefixes)
        )
        return next(owners, None)

    def find_source_below(self, sitemap_url: str) -> Source | None:
        """Return a source whose scope is inside the directory of `sitemap_url`."""
        directory = strip_scheme_and_www(sitemap_url.rpartition("/")[0]) + "/"
        below = (
            source
            for source in self._get_site_sources(sitemap_url)
            if any(prefix.startswith(directory) for prefix in source.prefixes)
        )
        return next(below, None)

    def _get_site_sources(self, url: str) -> list[Source]:
        pages = self._get_site_listings(url)
        return [source for page in pages if (source := self._discovery.get_source(page))]

    def _get_site_listings(self, url: str) -> list[Page]:
        """Return the front pages and feeds of the site of `url`, ignoring scheme and `www.`."""
        origins = get_url_variants(get_origin(url))
        return self._database.select_pages(
            f"""host IN (SELECT id FROM hosts WHERE origin IN (?, ?, ?, ?)) AND due IS NOT NULL
                AND priority = {Priority.URGENT.value} AND role IN ('front', 'feed') LIMIT 1000""",
            *origins,
        )

    def _get_source_listings(self, source: Source, url: str) -> list[Page]:
        """Return the feeds of `source`, which list the new post, and then its front pages."""
        pages = {page for page in self._get_site_listings(url) if page.source == source.id}
        if seed_page := self._database.find_page(source.successor or source.url):
            pages.add(seed_page)
        listings = sorted(pages, key=lambda page: (page.role is not Role.FEED, page.id))
        return listings[:MAX_PINGED_LISTINGS]

    def _admit_url(self, url: str, source: Source, role: Role, now: float) -> Page | None:
        seed_page = self._database.find_page(source.url)
        page_id = seed_page and self._discovery.enqueue_url(
            url, source, role, seed_page, Priority.FRESH, False, now
        )
        return self._database.get_page(page_id) if page_id else None

    def _reschedule_page(
        self,
        page: Page,
        now: float,
        *,
        priority: Priority = Priority.URGENT,
        not_before: float = 0.0,
    ) -> None:
        """Reschedule `page` and the target of its redirects."""
        target = (
            self._database.get_page(page.shows)
            if page.shows
            else self._database.resolve_canonical(page)
        )
        for affected_page in dict.fromkeys([page, target]):
            # A feed is due one second before the other pages, so that it is fetched first.
            self._scheduler.apply_ping(
                affected_page, now - (affected_page.role is Role.FEED), priority, not_before
            )
            self._frontier.save_page(affected_page)
            if (
                affected_page.priority is Priority.URGENT
                and affected_page.due is not None
                and affected_page.due <= now
            ):
                self._frontier.wake_host(
                    self._frontier.hosts[affected_page.host], affected_page.due, urgent=True
                )


def _is_sitemap_name(name: str) -> bool:
    return "?" not in name and (name.endswith(_SITEMAP_SUFFIXES) or "sitemap" in name)
