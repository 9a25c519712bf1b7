"""Enforces operator blocks, robots.txt and scope, on stored pages as well as on requests."""

from collections.abc import Iterable, Iterator

import msgspec

from dewline.frontier.frontier import Frontier
from dewline.frontier.hosts import Host
from dewline.ingest.pipeline import IngestPipeline
from dewline.model.blocklist import Blocklist
from dewline.model.messages import FetchResult
from dewline.model.packing import hash_bytes
from dewline.model.pages import Page, Priority
from dewline.model.reasons import Reason, Verdict
from dewline.model.settings import Settings
from dewline.model.states import Role, State
from dewline.parse.media import is_document_url
from dewline.store.warc.writer import WarcWriter
from dewline.store.writer import CrawlDbWriter
from dewline.urls.normalize import get_host


class RestrictionEnforcer:
    def __init__(
        self,
        crawl_db: CrawlDbWriter,
        warc_writer: WarcWriter,
        frontier: Frontier,
        pipeline: IngestPipeline,
        settings: Settings,
    ) -> None:
        self._crawl_db, self._warc_writer, self._frontier = crawl_db, warc_writer, frontier
        self._pipeline, self._discovery, self._settings = pipeline, pipeline.discovery, settings

    def check_blocks(self, url: str) -> Verdict | None:
        target = self._frontier.blocks.find_rule(url)
        return Verdict(Reason.BLOCKED, target) if target else None

    def check_robots(self, host: Host, url: str) -> Verdict | None:
        robots = self._frontier.hosts.get_robots(host)
        if not (robots.allows(url) or self._is_overruled("robots", url)):
            return Verdict(Reason.ROBOTS_DISALLOWED)
        if robots.get_directives(url).noindex and not self._is_overruled("noindex", url):
            return Verdict(Reason.ROBOTS_NO_SEARCH)
        return None

    def update_robots(self, host: Host, result: FetchResult, now: float) -> None:
        """Store the robots.txt in `result`.

        If it changed, apply it to the pages of `host` immediately.
        """
        hosts = self._frontier.hosts
        before = hosts.get_robots(host)
        if not hosts.set_robots(host, result.body, now):
            return
        if result.warc_record:
            self._warc_writer.append(
                result.warc_record, page=None, at=result.fetched_at, status=result.status
            )
        after = hosts.get_robots(host)
        for page in self._crawl_db.scan_prefix(f"{host.origin}/"):
            if page.state in (State.BLOCKED, State.OUT_OF_SCOPE) or page.id in host.in_flight:
                continue
            was_refused = page.state is State.ROBOTS or page.reason is Reason.ROBOTS_NO_SEARCH
            if verdict := self.check_robots(host, page.url):
                self._pipeline.reject_page(page, verdict, now)
            elif was_refused or (page.version and not before.allows(page.url)):
                self._readmit_page(page, now)
            elif page.digest and before.get_directives(page.url) != after.get_directives(page.url):
                page.invalidate_digest()
                self._frontier.make_due(page, now, Priority.REVISIT)
            if page.role is Role.FRONT and page.changed and after.sitemaps != before.sitemaps:
                self._discovery.enqueue_sitemaps(page, now)

    def add_block(self, target: str, now: float) -> int:
        """Block the host or URL prefix `target`, and return the number of pages withdrawn."""
        self._crawl_db.add_block(target, now)
        self._frontier.blocks = Blocklist(self._crawl_db.get_blocks())
        self._warc_writer.terms.record_block(target, is_blocked=True)
        withdrawn_count = 0
        for page in self._iter_covered_pages(target):
            if page.state is not State.BLOCKED and (verdict := self.check_blocks(page.url)):
                withdrawn_count += page.content is not None
                self._pipeline.reject_page(page, verdict, now)
        return withdrawn_count

    def remove_block(self, target: str, now: float) -> int | None:
        """Remove the block on `target`.

        Return the number of pages restored, or None if it was not blocked.
        """
        if not self._crawl_db.remove_block(target):
            return None
        self._frontier.blocks = Blocklist(self._crawl_db.get_blocks())
        self._warc_writer.terms.record_block(target, is_blocked=False)
        restored_count = 0
        for page in self._iter_covered_pages(target):
            if page.state is State.BLOCKED and not self.check_blocks(page.url):
                self._readmit_page(page, now)
                restored_count += page.content is not None
        return restored_count

    def apply_settings(self, now: float) -> None:
        """Re-check every page if the settings that determine scope, kind or access changed."""
        sites = {
            host: (site.scope, site.include, site.exclude, site.kind, site.has_credentials)
            for host, site in self._settings.site.items()
            if site.scope or site.include or site.exclude or site.kind or site.has_credentials
        }
        settings_hash = hash_bytes(
            msgspec.json.encode([self._settings.exclude, sites], order="sorted")
        )
        if self._crawl_db.get_meta("scope") != settings_hash:
            self._discovery.access.review_pages()
            self.apply_scope(self._crawl_db.scan_pages(), now)
            self._crawl_db.set_meta("scope", settings_hash)
        self._apply_overrules(now)

    def _apply_overrules(self, now: float) -> None:
        """Re-check the pages of each site whose overruling of robots.txt or noindex changed."""
        overrules = {
            f"{name} {host}"
            for host, site in self._settings.site.items()
            for name in {"robots", "noindex"} & {*site.overrule}
        }
        previous = set(filter(None, self._crawl_db.get_meta("overrules", "").split("\n")))
        for host_name in {entry.partition(" ")[2] for entry in overrules ^ previous}:
            for page in self._iter_covered_pages(host_name):
                if page.state in (State.BLOCKED, State.OUT_OF_SCOPE):
                    continue
                if verdict := self.check_robots(self._frontier.hosts[page.host], page.url):
                    self._pipeline.reject_page(page, verdict, now)
                elif page.state is State.ROBOTS or page.reason is Reason.ROBOTS_NO_SEARCH:
                    self._readmit_page(page, now)
                elif page.source:  # only its response shows whether it says noindex
                    page.invalidate_digest()
                    self._frontier.make_due(page, now, Priority.REVISIT)
        if overrules != previous:
            self._crawl_db.set_meta("overrules", "\n".join(overrules))

    def _is_overruled(self, name: str, url: str) -> bool:
        """The request gate refuses a host that is not entitled to this setting."""
        return name in self._settings.get_site(get_host(url)).overrule

    def apply_scope(self, pages: Iterable[Page], now: float) -> int:
        """Withdraw `pages` that left the scope and restore those that entered it.

        Return the number withdrawn.
        """
        withdrawn_count = 0
        for page in pages:
            if page.state is State.BLOCKED:
                continue
            if verdict := self._check_scope(page):
                withdrawn_count += page.state is State.INDEXED
                if page.state is not State.OUT_OF_SCOPE:
                    self._pipeline.reject_page(page, verdict, now)
                continue
            if page.state is State.OUT_OF_SCOPE and (page.source or page.content is not None):
                self._readmit_page(page, now)
            if page.content is not None and (document := self._crawl_db.get_document(page)):
                self._pipeline.versions.update_metadata(page, document.kind, page.published, None)
                if not document.directives.nofollow:
                    urls = [link.url for link in document.links if not link.nofollow]
                    self._discovery.enqueue_links(page, urls, is_first_fetch=True, now=now)
            elif page.digest:  # it has no stored document, so only a fetch finds its links
                page.invalidate_digest()
                self._frontier.make_due(page, now, Priority.BACKLOG)
            self._crawl_db.save_page(page)
        return withdrawn_count

    def _check_scope(self, page: Page) -> Verdict | None:
        page_source, scopes = self._discovery.get_source(page), self._frontier.scopes
        if page.source is None:
            return scopes.check_url(page.url, None, page.role)
        if page.role is Role.PAGE or page_source is None:
            if source := scopes.find_source(page.url, page_source):
                page.source = source.id
                return None
            if not (page_source and (page_source.shallow or is_document_url(page.url))):
                return scopes.check_url(page.url, page_source) or Verdict(Reason.NO_SOURCE)
        return scopes.check_url(page.url, page_source, page.role)

    def _readmit_page(self, page: Page, now: float) -> None:
        """Restore `page` after one restriction was lifted, unless another still applies."""
        host = self._frontier.hosts[page.host]
        if verdict := self._check_scope(page) or self.check_robots(host, page.url):
            self._pipeline.reject_page(page, verdict, now)
            return
        self._discovery.restore_page(page)
        if page.source:
            self._frontier.make_due(page, now, Priority.BACKLOG)
        else:
            self._crawl_db.save_page(page)

    def _iter_covered_pages(self, target: str) -> Iterator[Page]:
        name, _, path = target.removesuffix("*").partition("/")
        whole_host = Blocklist([name])
        for origin in self._crawl_db.get_origins(name):
            if whole_host.find_rule(f"{origin}/"):
                yield from self._crawl_db.scan_prefix(f"{origin}/{path}")
