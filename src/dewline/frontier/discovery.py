"""URL discovery: adds links, feeds and sitemaps to the frontier."""

import time
from typing import NamedTuple

import msgspec

from dewline.dedup.exact import Deduplicator
from dewline.frontier.access import AccessPolicy
from dewline.frontier.domain_budgets import DomainBudgets
from dewline.frontier.frontier import Frontier
from dewline.frontier.scope import ScopeIndex, is_under_source
from dewline.frontier.seen_urls import SeenUrls
from dewline.frontier.skipped_links import SkippedLinks
from dewline.frontier.suspect_urls import SuspectUrls, TrapKey
from dewline.model.messages import ParsedPage
from dewline.model.packing import unpack_document
from dewline.model.pages import Page, Priority
from dewline.model.reasons import QUEUED, REDIRECT_ONLY_REASONS
from dewline.model.settings import Settings
from dewline.model.sources import Source, get_scope_prefix
from dewline.model.states import Role, State
from dewline.model.units import DAY, HOUR
from dewline.parse.media import is_document_url, is_media_url
from dewline.store.writer import CrawlDbWriter
from dewline.urls.local import is_local_url
from dewline.urls.normalize import (
    get_origin,
    get_path,
    normalize_url,
)

MAX_FEED_DISCOVERY_DEPTH = 1  # deeper pages mostly offer feeds of a tag or of their comments
MAX_SITEMAPS = 100
CITATION_TTL = 12 * HOUR
_SELECT_TARGETS = """SELECT value, pages.id,
        source IS NULL OR role = 'frame' OR state = 'out-of-scope' AS is_adoptable,
        suspect_urls.page NOT NULL AS is_suspect, is_redirect_only, private
    FROM json_each(?) LEFT JOIN pages ON url = value LEFT JOIN suspect_urls ON page = pages.id"""
# A link changes nothing about most of the known pages. An unknown URL counts as adoptable.
_SELECT_AFFECTED_TARGETS = (
    f"{_SELECT_TARGETS} WHERE is_adoptable OR is_suspect OR is_redirect_only OR private"
)

# A row of those queries: the URL, its page ID or None if it is unknown, and four flags.
type _Target = tuple[str, int | None, bool, bool, bool, bool]


class DiscoveredLinks(NamedTuple):
    """The links of one page, as URLs by page ID."""

    new: dict[int, str]
    suspects: dict[int, str]  # already known, but linked only from suspected traps


class Discovery:
    def __init__(
        self,
        crawl_db: CrawlDbWriter,
        frontier: Frontier,
        settings: Settings,
        deduplicator: Deduplicator,
    ) -> None:
        self._crawl_db, self._frontier, self._deduplicator = crawl_db, frontier, deduplicator
        self._settings = settings
        self.access = AccessPolicy(crawl_db, frontier, settings, deduplicator)
        self.suspect_urls = SuspectUrls(crawl_db, frontier)
        self._budgets, self._skipped_links = DomainBudgets(crawl_db, frontier), SkippedLinks()
        self._seen_urls = SeenUrls()

    def get_source(self, page: Page) -> Source | None:
        """Return the source that follows the links of `page`. A local directory follows none."""
        return (
            None if is_local_url(page.url) else self._frontier.scopes.sources.get(page.source or 0)
        )

    def is_in_scope(self, url: str, page: Page) -> bool:
        """Return whether a link from `page` to `url` is in the scope of a source."""
        return self._frontier.scopes.find_source(url, self.get_source(page)) is not None

    def reload_sources(self) -> None:
        self._frontier.scopes = ScopeIndex(self._crawl_db.get_sources(), self._settings)
        self._seen_urls.clear()

    def update_source(self, source: Source) -> None:
        self._crawl_db.save_source(source)
        self._frontier.scopes.add_source(source)
        self._seen_urls.clear()
        self.follow_skipped_links(source)

    def follow_skipped_links(self, source: Source) -> None:
        """Enqueue the recently skipped links that are now in the scope of `source`."""
        for prefix in source.prefixes:
            for url, page_id in self._skipped_links.take_links(prefix.partition("/")[0]).items():
                page = self._crawl_db.get_page(page_id)
                self.enqueue_links(page, [url], is_first_fetch=True, now=time.time())

    def discover_from_page(
        self, page: Page, parsed_page: ParsedPage, *, is_first_fetch: bool, now: float
    ) -> DiscoveredLinks:
        """Enqueue the links, sitemaps and feeds of `parsed_page`, and return the links found."""
        source = self.get_source(page)
        if source is None or page.role is Role.TITLE:
            return DiscoveredLinks({}, {})
        if page.depth == 0 and page.role is Role.FRONT and not source.format:
            self._update_source_from_home_page(source, page, parsed_page)
        urls = parsed_page.links
        if parsed_page.canonical and parsed_page.canonical != page.url:
            urls = [*urls, parsed_page.canonical]
        discovered = self.enqueue_links(page, urls, is_first_fetch=is_first_fetch, now=now)
        if source.format:  # a source that is a feed needs no further feeds
            return discovered
        if page.role is Role.FRONT and is_first_fetch:
            self.enqueue_sitemaps(page, now)
        for url in parsed_page.feeds if page.depth <= MAX_FEED_DISCOVERY_DEPTH else ():
            if page.role is Role.FRONT or self._frontier.scopes.find_source(url):
                backlog = page.backlog and is_first_fetch
                self.enqueue_url(url, source, Role.FEED, page, Priority.URGENT, backlog, now)
        return discovered

    def _update_source_from_home_page(
        self, source: Source, home_page: Page, parsed_page: ParsedPage
    ) -> None:
        if parsed_page.has_title and not source.title:
            source.title = unpack_document(parsed_page.packed).title
            self._crawl_db.save_source(source, title_only=True)
        if source.home and home_page.url == source.url:
            # The redirect has ended, so drop the scope that it added. Clearing the settings hash
            # makes the next writer session re-check the scope of every page.
            source.home = None
            self.update_source(source)
            self._crawl_db.set_meta("scope", None)

    def enqueue_links(
        self, page: Page, urls: list[str], *, is_first_fetch: bool, now: float
    ) -> DiscoveredLinks:
        """Enqueue the in-scope `urls`. `is_first_fetch` is true on the first fetch of `page`."""
        scopes, seen_urls = self._frontier.scopes, self._seen_urls
        parent_source, discovered = self.get_source(page), DiscoveredLinks({}, {})
        if parent_source is None:
            return discovered
        if scopes.has_web_scope:
            self._budgets.record_referrer(page, urls, now)
        is_news_front = (
            parent_source.shallow and parent_source.kind == "news" and page.role is Role.FRONT
        )
        # A link added to a known page is new content, so it precedes the backlog.
        priority, backlog = (
            (Priority.BACKLOG, page.backlog) if is_first_fetch else (Priority.FRESH, False)
        )
        unseen_urls = urls if is_news_front else seen_urls.filter_unseen(urls)
        # A link from a private page must not keep a later public one from being processed.
        if not page.private:
            seen_urls.add_urls(urls)
        if not unseen_urls:
            return discovered
        for target in self._select_targets(_SELECT_AFFECTED_TARGETS, unseen_urls):
            url = target[0]
            source = scopes.find_source(url, parent_source)
            if source is None and (
                is_document_url(url) or (is_news_front and is_under_source(url, parent_source))
            ):
                source = parent_source
            if source is None:
                self._skipped_links.add_link(url, page)
                if scopes.has_web_scope:  # a page of another source may follow it
                    seen_urls.remove_urls([url])
            elif not is_media_url(url):
                self._add_url(target, source, Role.PAGE, page, priority, backlog, now, discovered)
        seen_urls.remove_urls(discovered.suspects.values())
        return discovered

    def mark_suspect(self, links: dict[int, str], trap_key: TrapKey) -> None:
        """Mark new `links` as suspect under `trap_key` until a trusted page links to them."""
        self._seen_urls.remove_urls(links.values())
        self.suspect_urls.add(links, trap_key)

    def enqueue_stored_links(self, page: Page, now: float) -> None:
        """Enqueue the links in the stored version of `page`."""
        if (document := self._crawl_db.get_document(page)) and not document.directives.nofollow:
            urls = [link.url for link in document.links if not link.nofollow]
            self.enqueue_links(page, urls, is_first_fetch=True, now=now)

    def enqueue_sitemaps(self, home_page: Page, now: float) -> None:
        """Enqueue the sitemaps in the robots.txt of `home_page` or /sitemap.xml, and llms.txt."""
        source = self.get_source(home_page)
        if source is None or source.shallow:
            return
        hosts, origin = self._frontier.hosts, get_origin(home_page.url)
        hrefs = hosts.get_robots(hosts[home_page.host]).sitemaps[:MAX_SITEMAPS] or ["/sitemap.xml"]
        # llms.txt comes last, so that its Markdown copies of listed pages can be recognized.
        directory = get_scope_prefix(home_page.url).rstrip("/")
        for href in (*hrefs, "/llms.txt", f"{directory}/llms.txt"):
            if url := normalize_url(href, f"{origin}/"):
                self.enqueue_url(
                    url, source, Role.SITEMAP, home_page, Priority.FRESH, home_page.backlog, now
                )

    def enqueue_citation(self, url: str, now: float) -> None:
        """Enqueue `url` to fetch its title for the charts. Its links are not followed."""
        page = self._crawl_db.find_page(url)
        if page is None:
            self.enqueue_url(url, None, Role.TITLE, None, Priority.FRESH, True, now)
        elif page.source is None and not self._frontier.scopes.check_url(url, None):
            is_unfetched = page.fetched is None and page.state in (State.QUEUED, State.OUT_OF_SCOPE)
            is_stale = page.state is State.CITED and now - (page.fetched or 0) > CITATION_TTL
            if page.due is None and (is_unfetched or is_stale):
                page.role = Role.TITLE
                self._frontier.make_due(page, now, Priority.FRESH)

    def enqueue_url(
        self,
        url: str,
        source: Source | None,
        role: Role,
        via: Page | None,
        priority: Priority,
        backlog: bool,
        now: float,
        *,
        is_redirect: bool = False,
    ) -> int | None:
        """Enqueue `url` unless it is already known.

        Return its page ID, or None if it is excluded.
        """
        discovered, (target,) = (
            DiscoveredLinks({}, {}),
            self._select_targets(_SELECT_TARGETS, [url]),
        )
        page_id = self._add_url(
            target, source, role, via, priority, backlog, now, discovered, is_redirect=is_redirect
        )
        if page_id in discovered.suspects and not (via and self.suspect_urls.get_trap_key(via)):
            listing = via if via and via.state is State.LISTING else None
            self.suspect_urls.promote(self._crawl_db.get_page(page_id), now, listing=listing)
        return page_id

    def enqueue_replacement(self, page: Page, url: str, now: float) -> Page | None:
        """Enqueue `url` as an equivalent of `page`, with the same source, role and priority."""
        via = self._crawl_db.get_page(page.via) if page.via else None
        via = page if page.private else via  # so that the replacement is private too
        priority = Priority.BACKLOG if page.priority is Priority.REVISIT else page.priority
        page_id = self.enqueue_url(
            url, self.get_source(page), page.role, via, priority, page.backlog, now
        )
        if page_id and (trap_key := self.suspect_urls.get_trap_key(page)):
            self.suspect_urls.add([page_id], trap_key)
        return self._crawl_db.get_page(page_id) if page_id else None

    def _select_targets(self, query: str, urls: list[str]) -> list[_Target]:
        urls_json = msgspec.json.encode(list(dict.fromkeys(urls))).decode()
        return self._crawl_db.db.execute(query, [urls_json]).fetchall()

    def _add_url(
        self,
        target: _Target,
        source: Source | None,
        role: Role,
        via: Page | None,
        priority: Priority,
        backlog: bool,
        now: float,
        discovered: DiscoveredLinks,
        *,
        is_redirect: bool = False,
    ) -> int | None:
        scopes = self._frontier.scopes
        url, known_id, is_adoptable, is_suspect, is_redirect_only, is_private = target
        if scopes.check_url(url, source, role):
            return None
        if known_id:
            if is_adoptable and source:
                self.adopt_page(self._crawl_db.get_page(known_id), source, role, now)
            if is_suspect:
                discovered.suspects[known_id] = url
            if is_private and source and not (via and via.private):
                self.access.on_public_link(self._crawl_db.get_page(known_id), via)
            if is_redirect_only and not is_redirect:
                self._record_direct_link(self._crawl_db.get_page(known_id), now)
            return known_id
        is_external = (
            scopes.has_web_scope
            and role is Role.PAGE
            and not any(scopes.iter_covering_sources(url))
        )
        delay_days = self._budgets.charge_url(url, now) if is_external else 0
        priority, due = Priority.DEFERRED if delay_days else priority, now + delay_days * DAY
        page_id = self._frontier.add_url(
            url,
            source=source,
            role=role,
            via=via,
            priority=priority,
            backlog=backlog,
            now=now,
            due=due,
        )
        if page_id:
            self.access.on_page_added(page_id)
            discovered.new[page_id] = url
            if delay_days:
                self._budgets.record_postponed(self._crawl_db.get_page(page_id))
        return page_id

    def _record_direct_link(self, page: Page, now: float) -> None:
        """`page` was known only through redirects, so index it under its own URL from now on."""
        page.is_redirect_only = False
        self._crawl_db.save_page(page)
        if page.reason in REDIRECT_ONLY_REASONS:
            self._frontier.make_due(page, now, Priority.FRESH)
        for redirect_source in self._crawl_db.select_pages("shows = ?", page.id):
            if get_path(redirect_source.url) == "/":
                # A home page stays canonical if its redirect is permanent, which a fetch shows.
                if redirect_source.due is not None:
                    self._frontier.make_due(redirect_source, now)
            else:
                self._deduplicator.release_target(redirect_source)

    def adopt_page(self, page: Page, source: Source, role: Role, now: float) -> None:
        """Give `source` and `role` to a frame, citation, imported page or out-of-scope URL."""
        was_frame = page.role is Role.FRAME and page.state is not State.OUT_OF_SCOPE
        if was_frame and role is Role.FRAME:
            return
        page.source = source.id
        self.access.on_page_added(page.id)
        if role is not Role.FRAME or page.role is Role.TITLE:
            page.role = role
        if page.state in (State.OUT_OF_SCOPE, State.FRAME, State.CITED):
            self.restore_page(page)
        if was_frame:
            self._crawl_db.save_page(page)
        else:
            page.invalidate_digest()  # its links have yet to be followed
            self._frontier.make_due(page, now, Priority.BACKLOG)

    def restore_page(self, page: Page) -> None:
        """Re-index a withdrawn page from its stored version, or mark it queued if it has none."""
        if page.content is not None and self._crawl_db.get_version(page.version):
            self._deduplicator.index_page(page)
        else:
            self._crawl_db.set_state(page, QUEUED)
