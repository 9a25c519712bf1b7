"""Explains why a URL is or is not in the index, and when it is next due."""

from datetime import datetime

from msgspec import Struct

from dewline.frontier.hosts import Host, HostRegistry
from dewline.frontier.scope import ScopeIndex
from dewline.model.blocklist import Blocklist
from dewline.model.pages import Page
from dewline.model.reasons import Reason, Verdict
from dewline.model.settings import Settings
from dewline.model.states import Kind, State
from dewline.model.units import to_optional_datetime
from dewline.parse.media import is_media_url
from dewline.reports.predictions import predict_verdict
from dewline.store.reader import CrawlDbReader
from dewline.urls.normalize import get_host, get_origin

MAX_LISTED_ALIASES = 20


class Explanation(Struct):
    url: str
    state: State
    reason: str
    indexed_as: str | None = None
    next_visit: datetime | None = None
    kind: Kind | None = None
    source: str | None = None
    found_on: str | None = None
    first_seen: datetime | None = None
    fetched: datetime | None = None
    changed: datetime | None = None
    published: datetime | None = None
    aliases: list[str] = []


def explain_url(crawl_db: CrawlDbReader, settings: Settings, url: str) -> Explanation:
    hosts, scopes = (
        HostRegistry(crawl_db.db, settings.agent),
        ScopeIndex(crawl_db.get_sources(), settings),
    )
    host, page = hosts.find_host(get_origin(url)), crawl_db.find_page(url)
    if page is None or host is None:
        verdict = _get_unknown_url_verdict(crawl_db, scopes, url)
        if verdict.state is State.UNKNOWN and host and not hosts.get_robots(host).allows(url):
            verdict = Verdict(Reason.ROBOTS_DISALLOWED)
        elif verdict.state is State.UNKNOWN and host:
            return _explain_by_learned_rules(crawl_db, settings, host, url) or Explanation(
                url, verdict.state, verdict.message
            )
        return Explanation(url, verdict.state, verdict.message)
    canonical_page = crawl_db.resolve_canonical(page)
    source = scopes.sources.get(page.source or 0)
    return Explanation(
        url,
        *get_page_verdict(page, host),
        indexed_as=canonical_page.url if canonical_page.state is State.INDEXED else None,
        next_visit=to_optional_datetime(page.due and max(page.due, host.delay_state.ready_at)),
        kind=page.kind if page.version else None,
        source=source.url if source else None,
        found_on=crawl_db.get_page(page.via).url if page.via else None,
        first_seen=to_optional_datetime(page.first_seen),
        fetched=to_optional_datetime(page.fetched),
        changed=to_optional_datetime(page.changed),
        published=to_optional_datetime(page.published),
        aliases=[alias.url for alias in crawl_db.get_aliases(page, MAX_LISTED_ALIASES)],
    )


def get_page_verdict(page: Page, host: Host) -> tuple[State, str]:
    """Return the state and message to display for `page`, given the errors of its `host`."""
    if page.state is State.INDEXED:
        default_message = "it was fetched and may be indexed" if page.source else "it was imported"
        is_hidden = page.reason in (Reason.CHALLENGE, Reason.NEEDS_JAVASCRIPT)
        state = page.reason.state if is_hidden and not page.has_feed_text else page.state
        return state, page.message or default_message
    if page.state is not State.QUEUED:
        return page.state, page.message
    if page.due is None:
        return State.UNKNOWN, "an imported redirect leads to it, but it was not imported"
    host_error = host.delay_state.error_message
    if host.paused:
        return State.QUEUED, "the operator has paused its host"
    if host.delay_state.is_robots_error:
        return State.ROBOTS, f"{host_error}, so nothing is fetched until it can be"
    if host_error and host.robots_at is None:
        return State.FAILED, f"{host_error}; it will be tried again"
    if host_error:
        return State.QUEUED, f"its host is backed off, because {host_error}"
    return State.QUEUED, page.message or "it is waiting in the queue"


def _explain_by_learned_rules(
    crawl_db: CrawlDbReader, settings: Settings, host: Host, url: str
) -> Explanation | None:
    if (
        prediction := predict_verdict(crawl_db, settings.get_site(get_host(url)), host.id, url)
    ) is None:
        return None
    canonical_page = prediction[1] and crawl_db.resolve_canonical(prediction[1])
    return Explanation(
        url,
        prediction[0].state,
        prediction[0].message,
        canonical_page.url if canonical_page and canonical_page.state is State.INDEXED else None,
    )


def _get_unknown_url_verdict(crawl_db: CrawlDbReader, scopes: ScopeIndex, url: str) -> Verdict:
    """Return the state and reason to display for a `url` that is not in the crawl database."""
    if target := Blocklist(crawl_db.get_blocks()).find_rule(url):
        return Verdict(Reason.BLOCKED, target)
    if rejection := scopes.check_url(url, None):
        return rejection
    if scopes.find_source(url) is None:
        if excluded := next(
            filter(
                None,
                (scopes.check_url(url, source) for source in scopes.iter_covering_sources(url)),
            ),
            None,
        ):
            return excluded
        if scopes.sources and not scopes.has_web_scope:
            return Verdict(Reason.NO_SOURCE)
    elif is_media_url(url):
        return Verdict(
            Reason.UNSUPPORTED, "its name says that it is no document, so it is not fetched"
        )
    return Verdict(Reason.UNKNOWN, "no link to it has been followed")
