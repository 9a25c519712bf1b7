"""Adds the target of a redirect to the frontier, with the source and role that it inherits."""

from dewline.frontier.discovery import Discovery
from dewline.frontier.frontier import Frontier
from dewline.frontier.scope import is_under_source
from dewline.model.pages import Page
from dewline.model.reasons import Reason, Verdict
from dewline.model.sources import Source
from dewline.model.states import Role, State
from dewline.parse.media import HTML, is_document_url, resolve_media_type
from dewline.store.reader import MAX_ALIAS_CHAIN_LENGTH
from dewline.store.writer import CrawlDbWriter

# A page in one of these roles may redirect to any host, since its role puts it in scope.
_CROSS_HOST_ROLES = (Role.FRONT, Role.POST, Role.FEED, Role.SITEMAP, Role.TITLE)


class RedirectTargets:
    def __init__(self, crawl_db: CrawlDbWriter, frontier: Frontier, discovery: Discovery) -> None:
        self._crawl_db, self._frontier, self._discovery = crawl_db, frontier, discovery

    def extend_source_scope(self, page: Page, url: str) -> None:
        """If `page` is the start URL of a source, add its redirect target `url` to the scope."""
        source = self._discovery.get_source(page)
        is_start_url = page.depth == 0 and page.role is Role.FRONT
        if source and is_start_url and url not in (page.url, source.home):
            source.home = url
            self._discovery.update_source(source)

    def add_target(self, page: Page, url: str, now: float, *, fetch: bool) -> Page | Verdict:
        """Return the page for the redirect of `page` to `url`, or the verdict that rejects it.

        With `fetch`, a target in scope is enqueued. Any other is only recorded, so that links
        resolve through it.
        """
        source, role = self._find_source_and_role(page, url)
        verdict = self._frontier.scopes.check_url(url, source, page.role)
        if verdict and verdict.state is State.FAILED:
            return verdict
        should_fetch = fetch and not verdict and (source is not None or page.role is Role.TITLE)
        is_new = self._crawl_db.find_page(url) is None
        if should_fetch:
            self._discovery.enqueue_url(
                url, source, role, page, page.priority, page.backlog, now, is_redirect=True
            )
        elif is_new:
            self._frontier.add_url(
                url,
                source=None,
                role=role,
                via=page,
                priority=page.priority,
                backlog=True,
                now=now,
                due=None,
            )
        target = self._crawl_db.find_page(url)
        assert target
        if is_new:
            target.depth, target.is_redirect_only = page.depth, True
            if fetch and not should_fetch:
                self._crawl_db.set_state(target, verdict or Verdict(Reason.NO_SOURCE))
            self._crawl_db.save_page(target)
        elif self.is_sitemap_target(target) and not self._starts_at_guess(page):
            target.via, target.depth = page.id, page.depth
            self._crawl_db.save_page(target)
        return target

    def is_sitemap_target(self, page: Page) -> bool:
        """Return whether only the redirect of a guessed sitemap URL leads to `page`."""
        return page.is_redirect_only and self._starts_at_guess(page)

    def _starts_at_guess(self, page: Page) -> bool:
        """Return whether the first URL of the redirect chain that found `page` is a guess."""
        for _ in range(MAX_ALIAS_CHAIN_LENGTH):
            if not (page.is_redirect_only and page.via):
                break
            page = self._crawl_db.get_page(page.via)
        return page.is_guessed_sitemap

    def _find_source_and_role(self, page: Page, url: str) -> tuple[Source | None, Role]:
        parent = self._discovery.get_source(page)
        if source := self._frontier.scopes.find_source(url, parent):
            # A missing sitemap often redirects to an HTML page. Parsing still detects a listing.
            is_html_sitemap = page.role is Role.SITEMAP and resolve_media_type("", url) in HTML
            return source, Role.PAGE if is_html_sitemap or page.role is Role.TITLE else page.role
        may_cross_hosts = page.role in _CROSS_HOST_ROLES or is_document_url(url)
        is_on_feed_site = parent and parent.shallow and is_under_source(url, parent)
        return parent if may_cross_hosts or is_on_feed_site else None, page.role
