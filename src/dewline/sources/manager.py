"""Adds, updates and removes sources. Each method validates its arguments before it writes."""

import time
from itertools import chain

from msgspec.structs import replace

from dewline.errors import UsageError
from dewline.frontier.discovery import Discovery
from dewline.frontier.frontier import Frontier
from dewline.ingest.restrictions import RestrictionEnforcer
from dewline.model.pages import Priority
from dewline.model.settings import Settings
from dewline.model.sources import Source, SourceRequest
from dewline.model.states import WITHDRAWN, Role, State, Tier
from dewline.sources.editing import find_source
from dewline.store.writer import CrawlDbWriter
from dewline.urls.local import is_local_url
from dewline.urls.normalize import get_origin

DEFAULT_TIERS = {"site": Tier.SITE, "blog": Tier.BLOG, "news": Tier.NEWS}


class SourceManager:
    def __init__(
        self,
        settings: Settings,
        database: CrawlDbWriter,
        frontier: Frontier,
        discovery: Discovery,
        restrictions: RestrictionEnforcer,
    ) -> None:
        self._settings = settings
        self._database = database
        self._frontier = frontier
        self._discovery = discovery
        self._restrictions = restrictions

    def add_sources(self, requests: list[SourceRequest]) -> list[Source]:
        """Add or update a source for each of `requests`, and re-check the pages in its scope."""
        database, discovery, now = self._database, self._discovery, time.time()
        for request in requests:
            if len(request.url) > (limit := self._settings.limits.url_length):
                raise UsageError(
                    f"{request.url[:80]}… is longer than the limit of {limit} characters"
                )
        old_sources = {source.url: source for source in database.get_sources()}
        new_sources: dict[str, Source] = {}
        for request in requests:
            known = new_sources.get(request.url) or old_sources.get(request.url)
            new_sources[request.url] = _merge_request(
                known or _create_source(request, now), request
            )
        changed = [source for url, source in new_sources.items() if source != old_sources.get(url)]
        if not changed:
            return list(new_sources.values())
        known_hosts = self._get_known_origins(changed)
        for source in changed:
            database.save_source(source)
        discovery.reload_sources()
        for source in changed:
            self._enqueue_seed(source, now)
            discovery.follow_skipped_links(source)
        private_urls = {url for url, source in old_sources.items() if source.private}
        has_access_changed = any(s.private != (s.url in private_urls) for s in changed)
        if has_access_changed:
            discovery.access.review_pages()
        if has_access_changed or any(
            _get_scope_key(old_sources[s.url]) != _get_scope_key(s)
            for s in changed
            if s.url in old_sources
        ):
            self._restrictions.apply_scope(database.scan_pages(), now)
        else:  # stored pages may link into the new scope
            self._restrictions.apply_scope(
                chain.from_iterable(database.scan_prefix(f"{o}/") for o in known_hosts), now
            )
        return list(new_sources.values())

    def update_all_sources(self, request: SourceRequest) -> list[Source]:
        sources = self._database.get_sources()
        return self.add_sources([replace(request, url=s.url, trusted=False) for s in sources])

    def remove_sources(self, urls: list[str]) -> int:
        """Remove sources, and return how many pages leave the index with them."""
        sources = self._database.get_sources()
        removed_sources = [find_source(sources, url) for url in urls]
        for source in removed_sources:
            self._database.remove_source(source)
        self._discovery.reload_sources()
        for host in self._frontier.hosts:
            host.resolved_until = 0.0  # repeat the IP check: it may no longer be a source's host
        ids = ", ".join(str(source.id) for source in removed_sources)
        return self._restrictions.apply_scope(
            self._database.scan_pages(f"source IN ({ids})"), time.time()
        )

    def _get_known_origins(self, sources: list[Source]) -> set[str]:
        origins = {get_origin(source.url) for source in sources}
        return {origin for origin in origins if self._frontier.hosts.find_host(origin)}

    def _enqueue_seed(self, source: Source, now: float) -> None:
        if is_local_url(source.url):
            return
        role = Role.FEED if source.format == "feed" else Role.FRONT
        page_id = self._discovery.enqueue_url(
            source.url, source, role, None, Priority.URGENT, True, now
        )
        if page_id is None:
            return
        page = self._database.get_page(page_id)
        # Repeat the IP address check, since this is now a source's host.
        self._frontier.hosts[page.host].resolved_until = 0.0
        if page.depth or page.source != source.id or page.state is State.FAILED:
            page.source, page.depth, page.role = source.id, 0, role
            page.invalidate_digest()
            if page.state in WITHDRAWN:
                self._database.save_page(page)
            else:
                self._frontier.make_due(page, now)


def _create_source(request: SourceRequest, now: float) -> Source:
    return Source(
        private=is_local_url(request.url),
        url=request.url,
        format="feed" if request.feed else None,
        trusted=request.trusted,
        added=now,
    )


def _merge_request(source: Source, request: SourceRequest) -> Source:
    kind = request.kind or source.kind
    has_explicit_kind = source.has_explicit_kind or request.kind is not None
    if kind == "site" and not has_explicit_kind:
        if request.tier in (Tier.MAJOR, Tier.IMPORTANT, Tier.NEWS):
            kind = "news"
        elif source.format == "feed":
            kind = "blog"
    tags = request.tags if request.replace_tags else source.tags + request.tags
    return replace(
        source,
        title=request.title or source.title,
        fallback=request.fallback or source.fallback,
        kind=kind,
        has_explicit_kind=has_explicit_kind,
        tier=request.tier or (source.tier if kind == source.kind else DEFAULT_TIERS[kind]),
        scope=source.scope if is_local_url(source.url) else request.scope or source.scope,
        tags=tuple(dict.fromkeys(filter(None, map(str.strip, tags)))),
        include=source.include if request.include is None else request.include,
        exclude=source.exclude if request.exclude is None else request.exclude,
        shallow=source.shallow or (source.format == "feed" and kind == "news"),
        trusted=source.trusted or request.trusted,
        private=source.private if request.private is None else request.private,
    )


def _get_scope_key(source: Source) -> tuple[object, ...]:
    return source.scope, source.include, source.exclude, source.kind
