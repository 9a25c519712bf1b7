"""The crawl status of each source."""

import time
from datetime import datetime

from msgspec import Struct

from dewline.frontier.hosts import Host, HostRegistry
from dewline.model.pages import Page
from dewline.model.settings import Scope, Settings
from dewline.model.sources import Source, SourceKind
from dewline.model.states import State, Tier
from dewline.model.units import to_datetime, to_optional_datetime
from dewline.reports.explain import get_page_verdict
from dewline.store.reader import CrawlDbReader
from dewline.urls.local import is_local_url
from dewline.urls.normalize import get_host, get_hostname, get_registered_domain

_HEALTHY_STATES = (State.INDEXED, State.LISTING, State.QUEUED, State.DUPLICATE, State.MIRROR)
_FEED_ENTRIES = "the feed's entries"


class SourceStatus(Struct):
    url: str
    title: str
    kind: SourceKind
    tier: Tier
    scope: Scope
    covers: str  # a description of its scope
    tags: list[str]
    include: list[str]
    exclude: list[str]
    format: str | None
    added: datetime
    state: State
    problem: str | None
    fetched: datetime | None
    next_visit: datetime | None
    id: int
    private: bool


class SourceLabel(Struct):
    """What visitors may know of a source. Its URL is left out, since it may contain a secret."""

    title: str
    prefix: str  # the URL prefix of its pages, without a scheme
    tags: tuple[str, ...]


def list_source_labels(
    crawl_db: CrawlDbReader, settings: Settings, *, private: bool
) -> list[SourceLabel]:
    def is_public(source: Source) -> bool:
        page = crawl_db.find_page(source.url)
        has_credentials = settings.get_site(get_host(source.url)).has_credentials
        return not (source.private or has_credentials or (page and page.private))

    return [
        SourceLabel(source.title, next(iter(source.prefixes), get_host(source.url)), source.tags)
        for source in crawl_db.get_sources()
        if private or is_public(source)
    ]


def get_source_statuses(
    crawl_db: CrawlDbReader, settings: Settings, sources: list[Source]
) -> list[SourceStatus]:
    hosts = HostRegistry(crawl_db.db, settings.agent)
    return [_get_source_status(crawl_db, settings, hosts, source) for source in sources]


def _get_source_status(
    crawl_db: CrawlDbReader, settings: Settings, hosts: HostRegistry, source: Source
) -> SourceStatus:
    scope = settings.get_site(get_host(source.url)).scope or source.scope
    state, problem = State.OUT_OF_SCOPE, "it matches an exclusion"
    if is_local_url(source.url):
        problem = crawl_db.get_meta(f"directory problem {source.id}", "")
        state = State.INDEXED if crawl_db.get_meta(f"synced {source.id}") else State.QUEUED
    if page := crawl_db.find_page(source.successor or source.url):
        page = crawl_db.resolve_canonical(page)
        state, reason = get_page_verdict(page, hosts[page.host])
        subject = "this feed" if source.format else "it"
        problem = f"robots.txt refuses {subject}" if page.state is State.ROBOTS else reason
        if state in _HEALTHY_STATES:
            problem = _describe_host_problem(page, hosts[page.host]) or (
                reason if page.failures else ""
            )
    next_fetch_time = None
    if page and page.due:
        next_fetch_time = max(page.due, hosts[page.host].delay_state.ready_at)
    return SourceStatus(
        id=source.id,
        private=source.private or bool(page and page.private),
        url=source.url,
        title=source.title,
        kind=source.kind,
        tier=source.tier,
        scope=scope,
        covers=_describe_scope(source, scope),
        tags=list(source.tags),
        include=list(source.include),
        exclude=list(source.exclude),
        format=source.format,
        added=to_datetime(source.added),
        state=state,
        problem=problem or None,
        fetched=to_optional_datetime(page.fetched if page else None),
        next_visit=to_optional_datetime(next_fetch_time),
    )


def _describe_host_problem(page: Page, host: Host) -> str:
    """Return why the start `page` of a source is held up, ignoring other pages' past errors."""
    if host.paused:
        return "its host is paused"
    error = host.delay_state.error_message
    if page.fetched is None or page.failures:
        return error
    is_overdue = page.due is not None and page.due <= time.time() < host.delay_state.ready_at
    return f"its host is backed off: {error}" if error and is_overdue else ""


def _describe_scope(source: Source, scope: Scope) -> str:
    if is_local_url(source.url):
        return "the files in this directory"
    if source.format == "changes":
        return "the sources that it says have changed"
    if scope == "path":
        prefixes = "" if source.shallow else " and ".join(source.prefixes)
        coverage = prefixes and f"everything under {prefixes}"
    else:
        coverage = f"all of {get_registered_domain(get_hostname(source.home or source.url))}"
        coverage += " and the sites that it leads to" if scope == "web" else ""
    if source.format == "feed":
        if not (coverage or source.home or source.shallow):  # the feed has not been fetched yet
            return f"{_FEED_ENTRIES}, and the blog that it names as its home"
        feed = f"the entries of its successor {source.successor}" if source.successor else None
        return f"{feed or _FEED_ENTRIES}, and {coverage or 'its home page'}"
    looks_like_feed = source.url.partition("?")[0].endswith(
        (".xml", ".rss", ".atom", "/feed", "/feed/", "/rss")
    )
    return (
        f"its entries if it is a feed, or else {coverage}"
        if looks_like_feed and not source.format
        else coverage
    )
