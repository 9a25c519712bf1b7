"""Decides which pages are private. Nothing else assigns `Page.private`.

A page is private if any of these holds:

- It is confidential: it was fetched with credentials or by a secret URL, or imported as private.
  This is permanent, because its stored versions may hold what only the login could see.
- It is restricted: its host has credentials, or it belongs to a private source.
- Only private pages lead to it, by link, redirect or feed entry. Its URL may be the secret.
- Its text is taken from a private feed.
"""

from dewline.dedup.exact import Deduplicator
from dewline.frontier.frontier import Frontier
from dewline.model.messages import FetchResult
from dewline.model.pages import Page
from dewline.model.settings import Settings
from dewline.model.states import Role, State
from dewline.store.reader import Version
from dewline.store.writer import CrawlDbWriter
from dewline.urls.local import is_local_url
from dewline.urls.normalize import get_host
from dewline.urls.tokens import has_access_token


class AccessPolicy:
    """Each method saves the pages that it changes."""

    def __init__(
        self,
        crawl_db: CrawlDbWriter,
        frontier: Frontier,
        settings: Settings,
        deduplicator: Deduplicator,
    ) -> None:
        self._crawl_db, self._frontier = crawl_db, frontier
        self._settings, self._deduplicator = settings, deduplicator
        self._has_credentials = any(site.has_credentials for site in settings.site.values())

    def on_page_added(self, page_id: int) -> None:
        """Make a new or adopted page private if it is restricted.

        A new page has already inherited the flag of the page that found it.
        """
        if self._has_restrictions and self._is_restricted(page := self._crawl_db.get_page(page_id)):
            self._hide_page(page)

    def on_public_link(self, page: Page, via: Page | None) -> None:
        """Make `page` public if it may be, now that the public page `via` leads to it.

        `via` is None for a source's own URL. The pages that `page` leads to follow it.
        """
        links = [(page, via)]
        while links:
            page, via = links.pop()
            if page.private and self._may_be_public(page):
                if page.role is not Role.FRAME:  # whose `via` is its frameset
                    page.via = via.id if via else None
                self._set_private(page, False)
                links += [(target, page) for target in self._get_private_targets(page)]

    def mark_confidential(self, page: Page) -> None:
        """Make `page` private for good."""
        if not page.is_confidential:
            page.is_confidential = True
            self._crawl_db.save_page(page)
            self._hide_page(page)

    def check_seed(self, page: Page, result: FetchResult) -> None:
        """Make a source's URL, or the feed that it redirects to, confidential if it has a token."""
        source = self._frontier.scopes.sources.get(page.source or 0)
        is_listing = bool(result.listing) or page.role in (Role.FEED, Role.SITEMAP)
        if not (source and (is_listing or page.url == source.url)):
            return
        if has_access_token(page.url, is_cache_private=is_listing and result.is_cache_private):
            has_public_descendants = not page.private and page.changed is not None
            self.mark_confidential(page)
            if has_public_descendants:
                self.review_pages()

    def check_feed_text(self, page: Page) -> None:
        """Call after storing a version of a post, which may be the text from a private feed."""
        if not self._has_private_feed_text(page):
            return
        version = self._crawl_db.get_version(page.version)
        via = self._crawl_db.get_page(page.via) if page.via else None
        if version and version.capture is not None and via and not via.private:
            # The page itself is public, so only the text that stood in for it must go.
            for stand_in in self._get_feed_texts(page):
                self._crawl_db.delete_version(stand_in)
            self.on_public_link(page, via)
        else:
            self._hide_page(page)

    def review_pages(self, prefix: str = "") -> None:
        """Apply the rules to every URL under `prefix`, after a change of sources or settings.

        A page that this hides becomes public again when a public link to it is next processed.
        """
        crawl_db, scopes = self._crawl_db, self._frontier.scopes
        if not (self._has_restrictions or crawl_db.select_pages("private LIMIT 1")):
            return
        seed_urls = {source.url for source in scopes.sources.values()}
        # A full scan is by ID, so each page comes after the one that found it.
        for page in crawl_db.scan_prefix(prefix) if prefix else crawl_db.scan_pages():
            via = crawl_db.get_page(page.via) if page.via else None
            if self._is_restricted(page):
                self._hide_page(page)
            elif page.url in seed_urls or (
                is_local_url(page.url) and page.source in scopes.sources
            ):
                self.on_public_link(page, None)
            elif via and via.private:
                self._hide_page(page)
            elif via:
                self.on_public_link(page, via)

    @property
    def _has_restrictions(self) -> bool:
        return self._has_credentials or self._frontier.scopes.has_private_source

    def _is_restricted(self, page: Page) -> bool:
        if self._settings.get_site(get_host(page.url)).has_credentials:
            return True
        scopes = self._frontier.scopes
        if not scopes.has_private_source:
            return False
        covering_sources = list(scopes.iter_covering_sources(page.url))
        # A private feed or sitemap does not hide a public source on the same site.
        if any(source.private and not source.format for source in covering_sources):
            return True
        source = scopes.sources.get(page.source or 0)
        if source is None or not source.private:
            return False
        return page.url == source.url or all(other.private for other in covering_sources)

    def _may_be_public(self, page: Page) -> bool:
        version = self._crawl_db.get_version(page.version)
        # The source of a redirect may show a version of its target.
        pages = {page, self._crawl_db.get_page(version.page)} if version else {page}
        return not any(
            each.is_confidential or self._is_restricted(each) or self._has_private_feed_text(each)
            for each in pages
        )

    def _has_private_feed_text(self, page: Page) -> bool:
        return self._crawl_db.has_private_entry(page.id) and bool(self._get_feed_texts(page))

    def _get_feed_texts(self, page: Page) -> list[Version]:
        return self._crawl_db.select_versions("page = ? AND capture IS NULL", page.id)

    def _get_private_targets(self, page: Page) -> list[Page]:
        """Return the private pages that `page` found, redirects to or links to."""
        targets = self._crawl_db.select_pages("via = ? AND private", page.id)
        if target_id := page.shows or (page.indexed_as if page.state is State.REDIRECT else None):
            targets.append(self._crawl_db.get_page(target_id))
        if document := self._crawl_db.get_document(page):
            targets += filter(None, (self._crawl_db.find_page(link.url) for link in document.links))
        return [target for target in targets if target.private]

    def _hide_page(self, page: Page) -> None:
        if not page.private:
            self._set_private(page, True)
            for redirect_source in self._crawl_db.select_pages("shows = ?", page.id):
                self._hide_page(redirect_source)

    def _set_private(self, page: Page, private: bool) -> None:
        """Set the flag. Private and public pages are never duplicates of each other, so regroup."""
        has_content = page.content is not None and page.state in (State.INDEXED, State.DUPLICATE)
        if has_content:
            self._deduplicator.promote_duplicate(page)
        page.private = private
        if has_content:
            self._deduplicator.index_page(page)
        if page.seq:
            self._crawl_db.log_change(page)
        self._crawl_db.save_page(page)
