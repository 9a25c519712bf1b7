"""Runs the quality detectors before each request and after each response."""

import time

import msgspec

from dewline.dedup.exact import Deduplicator
from dewline.frontier.discovery import Discovery
from dewline.frontier.frontier import Frontier
from dewline.frontier.hosts import Host
from dewline.frontier.suspect_urls import WITHHELD_STATES, TrapKey
from dewline.model.decisions import FETCH, Decision, Defer, Reject
from dewline.model.pages import Page
from dewline.model.reasons import Reason, Verdict
from dewline.model.settings import Settings, Site
from dewline.model.states import Role, State
from dewline.quality.actions import DetectorActions
from dewline.quality.mirrors.detector import MirrorDetector
from dewline.quality.page_context import PageContext
from dewline.quality.soft404.detector import Soft404Detector
from dewline.quality.traps.detector import TrapDetector
from dewline.quality.url_params.detector import UrlParameterDetector
from dewline.quality.url_params.syntax import parse_parameters
from dewline.store.writer import CrawlDbWriter
from dewline.urls.normalize import get_host, strip_scheme_and_www
from dewline.urls.patterns import check_path_limits

MAX_THROTTLED_REQUESTS = 4  # in flight on a host, while a detector is waiting for evidence
THROTTLE_DELAY = 0.25  # seconds; the next response from the host ends the wait sooner
_DETECTOR_REASONS = frozenset(
    {Reason.TRAP, Reason.TRAP_LINK, Reason.TRAP_BUDGET, Reason.PATH_TOO_DEEP}
    | {Reason.SOFT_404, Reason.SOFT_404_LINK, Reason.URL_VARIANT, Reason.PROBABLE_DUPLICATE}
)


class QualityFilterChain:
    def __init__(
        self,
        crawl_db: CrawlDbWriter,
        frontier: Frontier,
        settings: Settings,
        deduplicator: Deduplicator,
        discovery: Discovery,
    ) -> None:
        self._crawl_db, self._frontier, self._settings = crawl_db, frontier, settings
        self._deduplicator, self._discovery = deduplicator, discovery
        self._suspect_urls = discovery.suspect_urls
        actions = DetectorActions(frontier, deduplicator, discovery.suspect_urls)
        self._traps = TrapDetector(crawl_db, discovery, actions)
        self._soft_404s = Soft404Detector(crawl_db, actions)
        self._url_parameters = UrlParameterDetector(crawl_db, settings, discovery, actions)
        self._mirrors = MirrorDetector(crawl_db, settings, actions)
        self._throttled_host_ids: set[int] = set()
        self._apply_changed_settings(time.time())

    def filter_fetch(self, page: Page, now: float, *, is_hop: bool) -> Decision:
        """Decide about the due `page`. A redirect's target (`is_hop`) is never replaced."""
        if page.role not in (Role.PAGE, Role.POST):
            return FETCH
        parameters = [] if is_hop else parse_parameters(page.url)
        has_rules = not is_hop and self._url_parameters.rules.get_rules(page.host)
        if parameters or has_rules:
            decision = self._url_parameters.filter_fetch(page, now)
            if decision is not FETCH:
                return decision
        if page.state not in (State.QUEUED, *WITHHELD_STATES):
            return FETCH
        host, key = self._frontier.hosts[page.host], self._suspect_urls.get_trap_key(page)
        if key and self._soft_404s.is_probing(page.host):
            return self._throttle_host(host, now)
        if (decision := self._filter_link(page, key, now)) is not FETCH:
            return self._throttle_host(host, now) if decision == Defer() else decision
        if len(host.in_flight) >= MAX_THROTTLED_REQUESTS and (
            (key and self._traps.needs_throttling(key))
            or (
                self._learns_parameters(page)
                and self._url_parameters.needs_throttling(page, parameters)
            )
        ):
            return self._throttle_host(host, now)
        if is_hop or page.reason is not Reason.QUEUED:
            return FETCH
        return self._mirrors.filter_fetch(page, now)

    def on_fetch_completed(self, page: Page, now: float) -> None:
        if page.host in self._throttled_host_ids:
            self._throttled_host_ids.remove(page.host)
            self._frontier.wake_host(self._frontier.hosts[page.host], now)

    def classify_page(self, context: PageContext) -> Verdict | None:
        """Return why a fetched page must not be indexed or have its links followed, if so."""
        if self._is_overruled(context.page, "soft-404"):
            return None
        return self._soft_404s.classify_page(context)

    def on_page_parsed(self, context: PageContext, *, is_first_fetch: bool) -> None:
        """Learn from a page that has just been stored, and enqueue its links."""
        page, parsed_page, now = context.page, context.parsed, context.now
        is_stored = page.content is not None and page.role in (Role.PAGE, Role.POST, Role.FRONT)
        context.duplicate = self._deduplicator.get_duplicate(page) if is_stored else None
        if context.duplicate:
            self._crawl_db.save_page(page)  # so that queries for the duplicate's aliases find it
        parameters = parse_parameters(page.url)
        if is_stored and (parameters or context.duplicate) and self._learns_parameters(page):
            self._url_parameters.on_page_parsed(context, parameters)
        parsed_page.links = self._url_parameters.strip_session_ids(page, parsed_page.links, now)
        links = self._discovery.discover_from_page(
            page, parsed_page, is_first_fetch=is_first_fetch, now=now
        )
        if is_stored:
            self._mirrors.on_page_parsed(context)
        if context.is_new and not self._is_overruled(page, "trap"):
            self._traps.on_new_page(context, links)
        elif context.is_soft_404_suspect:
            self._discovery.mark_suspect(links.new, TrapKey(page.host, ""))
        elif links.suspects:
            self._traps.on_revisited_page(context, links)

    def on_redirect(self, page: Page, now: float, *, permanent: bool) -> None:
        if (target_id := page.shows or page.indexed_as) is None:
            return
        target, key = self._crawl_db.get_page(target_id), self._suspect_urls.get_trap_key(page)
        if key and target.via == page.id and target.state is State.QUEUED:
            self._suspect_urls.add([target.id], key)
        if permanent:
            self._mirrors.on_permanent_redirect(page, target)
        if not self._is_overruled(page, "soft-404"):
            self._soft_404s.on_redirect(page, target, now)

    def on_unparsable_response(self, page: Page, status: int, now: float) -> None:
        is_false_sitemap = page.role is Role.SITEMAP and page.state is State.UNSUPPORTED
        if is_false_sitemap and status == 200 and not self._is_overruled(page, "soft-404"):
            self._soft_404s.on_catch_all_response(page, now)

    def _filter_link(self, page: Page, key: TrapKey | None, now: float) -> Decision:
        """Decide about an unindexed `page` by where it was found. `key` is set for a suspect."""
        limit_error = check_path_limits(page.url)
        if not ((key or limit_error) and page.via):
            return FETCH
        referrer = self._crawl_db.get_page(page.via)
        if key and referrer.state is State.SOFT_404:
            return Reject(Verdict(Reason.SOFT_404_LINK))
        if self._is_overruled(page, "trap"):
            return FETCH
        if limit_error and referrer.state is not State.LISTING:
            return Reject(Verdict(Reason.PATH_TOO_DEEP, limit_error))
        return self._traps.filter_fetch(page, key, now) if key else FETCH

    def _throttle_host(self, host: Host, now: float) -> Defer:
        if not now < host.due <= now + THROTTLE_DELAY:
            host.due = now + THROTTLE_DELAY
        self._throttled_host_ids.add(host.id)
        return Defer()

    def _learns_parameters(self, page: Page) -> bool:
        return not (self._is_overruled(page, "parameters") or self._is_overruled(page, "duplicate"))

    def _is_overruled(self, page: Page, detector_name: str) -> bool:
        settings = self._settings
        return (
            bool(settings.site) and detector_name in settings.get_site(get_host(page.url)).overrule
        )

    def _apply_changed_settings(self, now: float) -> None:
        """Reset every host whose `overrule`, `keep_parameters` or `drop_parameters` has changed."""
        overrides = {name: _get_overrides(site) for name, site in self._settings.site.items()}
        current = {name: values for name, values in overrides.items() if any(values)}
        previous = msgspec.json.decode(self._crawl_db.get_meta("overruled", "{}"))
        if previous == current:
            return
        changed = {name for name in previous | current if previous.get(name) != current.get(name)}
        for host in self._frontier.hosts:
            name = strip_scheme_and_www(host.origin)
            if name in changed or name.rpartition(":")[0] in changed:
                self._reset_host(host, now)
        self._crawl_db.set_meta("overruled", msgspec.json.encode(current).decode())

    def _reset_host(self, host: Host, now: float) -> None:
        """Delete the rules learned about `host`, and queue the pages that they excluded."""
        self._mirrors.reset_host(host.id)
        for rules in (self._traps.rules, self._soft_404s.rules, self._url_parameters.rules):
            rules.remove_all(host.id)
        for page in self._crawl_db.scan_prefix(f"{host.origin}/"):
            if page.reason in _DETECTOR_REASONS and page.content is None:
                self._suspect_urls.requeue(page, now)
            elif page.state in (State.INDEXED, State.DUPLICATE, State.MIRROR):
                self._deduplicator.reinstate_page(page)
                self._discovery.enqueue_stored_links(page, now)
                self._url_parameters.alias_page(page, now)


def _get_overrides(site: Site) -> list[list[str]]:
    return [sorted(names) for names in (site.overrule, site.keep_parameters, site.drop_parameters)]
