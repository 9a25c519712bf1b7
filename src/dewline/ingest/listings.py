"""Processes listings (feeds and sitemaps): enqueues their URLs and stores each entry's metadata."""

from dewline.freshness.changes.detector import is_significant_change
from dewline.freshness.revisit.scheduler import RevisitScheduler
from dewline.freshness.revisit.statistics import RevisitHistory
from dewline.frontier.discovery import Discovery
from dewline.frontier.frontier import Frontier
from dewline.ingest.observer import ListingObserver
from dewline.model.document import Entry, Listing
from dewline.model.messages import FetchResult
from dewline.model.packing import unpack_document
from dewline.model.pages import Page, Priority
from dewline.model.sources import Source, get_scope_prefix, is_under_prefix
from dewline.model.states import Kind, Role, State, Tier
from dewline.parse.media import is_media_url
from dewline.store.reader import ListedEntry
from dewline.store.writer import CrawlDbWriter
from dewline.urls.inline_entries import is_inline_entry_url
from dewline.urls.normalize import get_host, get_origin, strip_scheme_and_www

MAX_SITEMAP_DEPTH = 5
MAX_FEED_PAGES = 100
MAX_UNVERIFIED_REFETCHES = 50  # per listing, while its lastmod values are unverified


class ListingProcessor:
    def __init__(
        self,
        crawl_db: CrawlDbWriter,
        frontier: Frontier,
        scheduler: RevisitScheduler,
        discovery: Discovery,
        observer: ListingObserver,
    ) -> None:
        self._crawl_db, self._frontier = crawl_db, frontier
        self._scheduler, self._discovery = scheduler, discovery
        self._observer = observer
        self._refetch_count = 0  # for the listing being processed

    def process_listing(
        self,
        page: Page,
        listing: Listing,
        result: FetchResult,
        *,
        is_first_fetch: bool,
        now: float,
    ) -> list[Page]:
        """Process `listing`, fetched from `page`. Return the fetched pages whose entries changed.

        `result` is the response that `listing` was parsed from.
        """
        source = self._discovery.get_source(page)
        if source is None:
            return []
        if page.depth == 0:
            self._update_source(page, source, listing, now)
        page.role = Role.SITEMAP if listing.format.startswith("sitemap") else Role.FEED
        backlog, scopes = is_first_fetch and page.backlog, self._frontier.scopes
        self._refetch_count = 0
        if listing.format == "changes":
            if source.format == "changes" and source.trusted:  # not one that a site links to
                self._observer.handle_changes_file(page, listing.entries, now)
            return []
        is_feed_archive = self._is_feed_archive(page)
        if is_feed_archive:
            page.unschedule()  # new entries appear on the first page only
        elif listing.format == "feed":
            self._observer.on_hub_declared(page, listing.hub, listing.topic or page.url)
        if listing.format == "sitemap-index":
            for entry in listing.entries if page.depth < MAX_SITEMAP_DEPTH else ():
                self._process_entry(page, entry, source, Role.SITEMAP, result, backlog, now)
            return []
        # A feed discovered on a site must not add URLs outside the scope of that site.
        is_trusted = (
            page.depth == 0
            or is_feed_archive
            or scopes.find_source(page.url)
            or scopes.find_source(listing.home or page.url)
        )
        role = Role.POST if listing.format == "feed" else Role.PAGE
        updated_pages, max_page_id = [], self._crawl_db.get_last_page_id()
        recent = (
            _get_urls_posted_since(source.added, listing, now)
            if backlog and role is Role.POST
            else ()
        )
        translations = dict.fromkeys(url for entry in listing.entries for url in entry.alternates)
        for entry in (*listing.entries, *map(Entry, translations)):
            if page.url.endswith("/llms.txt") and self._is_markdown_copy(entry.url):
                continue
            owner = scopes.find_source(entry.url)
            if role is Role.POST and is_trusted and (owner is None or owner.kind == "site"):
                owner = source
            if owner and (role is Role.POST or not is_media_url(entry.url)):
                is_old = backlog and entry.url not in recent
                updated_pages += self._process_entry(page, entry, owner, role, result, is_old, now)
        if is_trusted and is_first_fetch and listing.next_url:
            self._enqueue_next_page(page, listing.next_url, source, now)
        if RevisitHistory.decode(page.history).is_pinged:
            self._observer.expedite_new_pages(page, max_page_id, now)
        return updated_pages

    def _is_markdown_copy(self, url: str) -> bool:
        """Return whether `url` is the `.md` copy of a known page, as an llms.txt often lists."""
        stem = url.removesuffix(".md")
        directory = stem.removesuffix(".html").removesuffix("index")
        originals = {stem, f"{stem}/", f"{stem}.html", directory}
        return stem != url and any(map(self._crawl_db.find_page, originals))

    def _is_feed_archive(self, page: Page) -> bool:
        """Return whether `page` is a later page of a paged feed. A redirect keeps its depth."""
        via = self._crawl_db.get_page(page.via) if page.via else None
        return via is not None and via.role is page.role is Role.FEED and page.depth > via.depth

    def _enqueue_next_page(self, feed: Page, url: str, source: Source, now: float) -> None:
        if feed.depth + 1 < MAX_FEED_PAGES and get_host(url) == get_host(feed.url):
            self._discovery.enqueue_url(url, source, Role.FEED, feed, Priority.BACKLOG, True, now)

    def _process_entry(
        self,
        listing: Page,
        entry: Entry,
        source: Source,
        role: Role,
        result: FetchResult,
        backlog: bool,
        now: float,
    ) -> list[Page]:
        priority = Priority.BACKLOG if backlog and role is Role.PAGE else Priority.FRESH
        page_id = self._discovery.enqueue_url(
            entry.url, source, role, listing, priority, backlog, now
        )
        packed = result.posts.get(entry.url)
        current = ListedEntry(listing.id, entry.title, entry.published, entry.updated, packed)
        if page_id is None or page_id == listing.id or not any(current[1:]):
            return []
        previous = self._crawl_db.get_entry(page_id)
        if previous and (previous[1:] == current[1:] or not _takes_precedence(current, previous)):
            return []
        page = self._crawl_db.get_page(page_id)
        if listing.private and not page.private:
            return []  # a public page must not show a private listing's text
        is_edited = previous is not None and _is_edited(previous, current, now)
        trusts_lastmod = not self._scheduler.get_host_stats(page, now).has_unreliable_lastmod
        if previous and previous.listing == listing.id and not is_edited:
            is_backdated = (current.published or 0) < page.first_seen
            if not (
                (is_backdated and previous.published != current.published)
                or (trusts_lastmod and previous.updated != current.updated)
                or (page.has_feed_text and previous.packed != current.packed)
            ):
                return []
        self._crawl_db.save_entry(page_id, current, is_private=result.is_cache_private)
        if role is Role.POST and page.role is Role.PAGE:
            page.role, page.source = Role.POST, source.id
            if page.state is State.QUEUED:
                page.schedule(page.due, min(page.priority, priority))
        if current.updated and trusts_lastmod:
            # Dates seen on the first crawl of a site do not signal changes.
            last = previous.updated if previous else current.updated if backlog else None
            refetch_now = self._refetch_count < MAX_UNVERIFIED_REFETCHES
            self._refetch_count += self._scheduler.apply_lastmod_hint(
                page, last, current.updated, now, refetch_now=refetch_now
            )
        if is_edited:
            self._scheduler.apply_ping(page, now, Priority.FRESH)
        self._frontier.save_page(page)
        return [page] if page.state is not State.QUEUED or is_inline_entry_url(page.url) else []

    def _update_source(self, page: Page, source: Source, listing: Listing, now: float) -> None:
        """Set the format, home page and title of a source whose URL is a listing."""
        previous = (source.format, source.home, source.shallow, source.title)
        source.format, source.title = listing.format, source.title or listing.title
        if listing.format == "feed":
            if source.kind == "site" and not source.has_explicit_kind:
                source.kind = Kind.BLOG.value
                source.tier = Tier.BLOG if source.tier is Tier.SITE else source.tier
            source.home = listing.home if listing.home not in (page.url, source.url) else None
            source.home = source.home or f"{get_origin(page.url)}/"
            # Crawl only the home page and entries of a news site or link digest, not its archive.
            home = strip_scheme_and_www(get_scope_prefix(source.home))
            own_entry_count = sum(
                is_under_prefix(strip_scheme_and_www(entry.url), home) for entry in listing.entries
            )
            source.shallow = (
                source.kind == "news"
                or not listing.home
                or 2 * own_entry_count <= len(listing.entries)
            )
        else:
            source.home = get_scope_prefix(page.url) if listing.format != "changes" else None
        if previous != (source.format, source.home, source.shallow, source.title):
            self._discovery.update_source(source)
            if source.private:  # as a listing, it no longer hides the directory that it is in
                self._discovery.access.review_pages(f"{get_origin(page.url)}/")
        if listing.format == "feed" and source.home and (listing.home or source.kind == "news"):
            self._discovery.enqueue_url(
                source.home, source, Role.FRONT, page, Priority.URGENT, True, now
            )


def _get_urls_posted_since(added: float, feed: Listing, now: float) -> set[str]:
    """Return the URLs of entries published between `added` and `now`.

    A feed that was down or has moved is first fetched late, so some entries are not backlog. The
    dates are used only if some precede `added`, since a feed may stamp all entries with the current
    time.
    """
    dates = {entry.url: entry.published for entry in feed.entries if entry.published}
    if all(date > added for date in dates.values()):
        return set()
    return {url for url, date in dates.items() if added < date <= now}


def _takes_precedence(current: ListedEntry, previous: ListedEntry) -> bool:
    """Return whether `current` replaces `previous`.

    The first feed wins; among sitemaps, the later date.
    """
    if current.listing == previous.listing:
        return True
    is_later = (current.updated or 0) > (previous.updated or 0)
    return previous.packed is None and (current.packed is not None or is_later)


def _is_edited(previous: ListedEntry, current: ListedEntry, now: float) -> bool:
    """Return whether the title or text of a feed entry changed significantly."""
    if previous.packed is None or current.packed is None or previous.packed == current.packed:
        return False
    return is_significant_change(
        unpack_document(previous.packed), unpack_document(current.packed), now
    )
