"""Follows redirects and chooses the URL under which the target is indexed.

Each hop returns to the frontier, so it passes the request gate and the crawl delay. Within a
domain, the source URL is indexed for a temporary redirect to a page that nothing links to, and for
a home page that redirects permanently to a deeper path. Otherwise the target URL is, so that a
redirect from another domain cannot hijack a page.
"""

from dataclasses import dataclass, field

from dewline.dedup.exact import Deduplicator
from dewline.frontier.discovery import Discovery
from dewline.frontier.frontier import Frontier
from dewline.frontier.redirect_targets import RedirectTargets
from dewline.ingest.responses import Redirect
from dewline.model.messages import FetchRequest
from dewline.model.pages import Page
from dewline.model.reasons import QUEUED, REDIRECT_ONLY_REASONS, Reason, Verdict
from dewline.model.settings import Settings
from dewline.model.states import Role, State
from dewline.store.writer import CrawlDbWriter
from dewline.urls.normalize import (
    get_hostname,
    get_origin,
    get_path,
    get_registered_domain,
    normalize_url,
    strip_scheme_and_www,
)

MAX_CHAINS = 50_000


@dataclass(slots=True)
class _RedirectChain:
    """A redirect chain in progress. Its cookies are held in memory and discarded with it."""

    page_ids: list[int] = field(default_factory=list)
    attempts: set[tuple[str, str | None]] = field(default_factory=set)
    cookies: dict[tuple[str, str], str] = field(default_factory=dict)
    is_probe: bool = False  # followed only to see whether it returns to its first page
    raw_url: str | None = None  # the next URL, exactly as in the Location header

    def store_cookies(self, url: str, set_cookies: list[str]) -> None:
        host = get_hostname(url)
        for header in set_cookies[:20]:
            pair, *attributes = (part.strip() for part in header.split(";"))
            is_domain_cookie = any(
                attribute.lower().startswith("domain=") for attribute in attributes
            )
            if "=" in pair and pair.isprintable():
                scope = f".{get_registered_domain(host)}" if is_domain_cookie else host
                self.cookies[scope, pair.partition("=")[0]] = pair

    def get_cookie_header(self, url: str) -> str | None:
        host = get_hostname(url)
        scopes = (host, f".{get_registered_domain(host)}") if self.cookies else ()
        return "; ".join(v for (scope, _), v in self.cookies.items() if scope in scopes) or None


class RedirectResolver:
    def __init__(
        self,
        crawl_db: CrawlDbWriter,
        frontier: Frontier,
        settings: Settings,
        deduplicator: Deduplicator,
        discovery: Discovery,
    ) -> None:
        self._crawl_db, self._frontier = crawl_db, frontier
        self._max_redirects = settings.limits.redirects
        self._deduplicator = deduplicator
        self._targets = RedirectTargets(crawl_db, frontier, discovery)
        self.is_sitemap_target = self._targets.is_sitemap_target
        self._chains: dict[int, _RedirectChain] = {}

    def continue_chain(self, request: FetchRequest) -> None:
        """Add the raw URL and cookies of a pending redirect chain to `request`."""
        if chain := self._chains.get(request.id):
            request.url = chain.raw_url or request.url
            request.cookie = chain.get_cookie_header(request.url)

    def end_chain(self, page: Page) -> None:
        self._chains.pop(page.id, None)

    def follow_redirect(
        self,
        page: Page,
        redirect: Redirect,
        cookies: list[str],
        now: float,
        *,
        fetch: bool = True,
        is_probe: bool = False,
    ) -> Verdict | None:
        """Record the `redirect` of `page` and enqueue its target. Return a verdict on failure.

        Without `fetch`, nothing is enqueued. With `is_probe`, `page` itself is not changed.
        """
        chain = self._chains.pop(page.id, None) or _RedirectChain()
        chain.page_ids.append(page.id)
        chain.is_probe |= is_probe
        chain.attempts.add((chain.raw_url or page.url, chain.get_cookie_header(page.url)))
        chain.store_cookies(page.url, cookies)
        url = normalize_url(redirect.location, page.url)
        if url is None:
            return self._fail_chain(chain, "it redirects to something that is no web address")
        if len(chain.page_ids) > (limit := self._max_redirects):
            return self._fail_chain(chain, f"it redirects more often than the limit of {limit}")
        if not is_probe:
            self._targets.extend_source_scope(page, url)
        target = self._targets.add_target(page, url, now, fetch=fetch)
        if isinstance(target, Verdict):
            return self._fail_chain(chain, f"it redirects to a refused URL: {target.message}")
        chain.raw_url = _get_raw_location(redirect.location, url) if target is page else None
        if (chain.raw_url or url, chain.get_cookie_header(url)) in chain.attempts:
            return self._fail_chain(chain, "it redirects in a loop")
        path = self._get_redirect_path(target)
        is_round_trip = target.id in chain.page_ids  # `page` was a hop, such as a cookie check
        # A stored path back to this page may be stale, or may end once the cookie is sent.
        is_stale_path = page in path or (bool(cookies) and len(path) > 1)
        if is_stale_path and not fetch:
            return self._fail_chain(chain, "it redirects in a loop")
        if is_stale_path and target is not page:
            self._deduplicator.withdraw_page(target, QUEUED)
            path = [target]
        is_pending = target.due is not None and (is_round_trip or target.state is State.QUEUED)
        is_withheld = path[-1].reason in REDIRECT_ONLY_REASONS
        if fetch and is_withheld and not (chain.is_probe or self.is_sitemap_target(path[-1])):
            self._frontier.make_due(path[-1], now, page.priority)
        if fetch and (is_stale_path or is_pending):
            if len(self._chains) >= MAX_CHAINS:
                del self._chains[next(iter(self._chains))]
            self._chains[target.id] = chain
            self._frontier.make_due(target, now, min(page.priority, target.priority))
        if target is not page and not is_probe:
            verdict = Verdict(Reason.REDIRECT, f"({redirect.mechanism}) to {url}")
            is_permanent = redirect.is_permanent or is_round_trip
            self._record_redirect(page, path, verdict, permanent=is_permanent)
        return None

    def has_pending_hop(self, page: Page) -> bool:
        """Return whether `page` is the next hop of a redirect chain in progress."""
        return page.id in self._chains

    def is_probe_target(self, page: Page) -> bool:
        """Return whether `page` is being fetched only because a held redirect leads to it."""
        chain = self._chains.get(page.id)
        return chain is not None and chain.is_probe and page.is_redirect_only and not page.version

    def is_known_redirect(self, page: Page, redirect: Redirect) -> bool:
        """Return whether `redirect` leads to the target that is indexed under `page`."""
        url = normalize_url(redirect.location, page.url) if page.shows else None
        target = self._crawl_db.find_page(url) if url else None
        return target is not None and self._get_redirect_path(target)[-1].id == page.shows

    def _record_redirect(
        self, page: Page, path: list[Page], verdict: Verdict, *, permanent: bool
    ) -> None:
        target, end = path[0], path[-1]
        is_canonical = _is_source_canonical(page, end, permanent=permanent)
        if page.shows == end.id and is_canonical:
            return
        previous_sources = self._crawl_db.select_pages("shows = ?", page.id)
        self._deduplicator.withdraw_page(page, verdict, target.id)
        # The first eligible URL in the chain is the one indexed.
        candidates = [
            source
            for source in previous_sources
            if _is_same_domain(source, end) and (end.is_redirect_only or _is_root(source.url))
        ]
        if not candidates and is_canonical:
            candidates = [page]
        for source in previous_sources:
            source.shows = None
            self._crawl_db.save_page(source)
        if candidates and not self._resolve_competing_sources(candidates[0], end, path):
            candidates[0].shows = end.id
            self._crawl_db.save_page(candidates[0])
            self._deduplicator.share_version(end, candidates[0])

    def _resolve_competing_sources(self, source: Page, end: Page, path: list[Page]) -> bool:
        """Return whether other URLs also redirect to `end`, as to a login form.

        None of them is then indexed.
        """
        chain_ids = {page.id for page in (*path, *self._get_redirect_path(source))}
        competitors = self._crawl_db.select_pages(
            "(shows = ?1 OR (indexed_as = ?1 AND state = 'redirect')) LIMIT ?2",
            end.id,
            len(chain_ids) + 1,
        )
        competitors = [competitor for competitor in competitors if competitor.id not in chain_ids]
        for competitor in competitors:
            if competitor.shows and not _is_root(competitor.url):
                self._deduplicator.release_target(competitor)
        if _is_root(source.url):
            return any(competitor.shows for competitor in competitors)
        return bool(competitors)

    def _get_redirect_path(self, page: Page) -> list[Page]:
        """Return `page` followed by the pages that its stored redirects lead through."""
        path = [page]
        while step := page.shows or (page.indexed_as if page.state is State.REDIRECT else None):
            page = self._crawl_db.get_page(step)
            if page in path:
                break
            path.append(page)
        return path

    def _fail_chain(self, chain: _RedirectChain, message: str) -> Verdict:
        verdict = Verdict(Reason.ERROR, message)
        first = self._crawl_db.get_page(chain.page_ids[0])
        if first.content is None:  # otherwise keep its last good version
            self._deduplicator.withdraw_page(first, verdict)
        return verdict


def _is_source_canonical(source: Page, target: Page, *, permanent: bool) -> bool:
    if source.role not in (Role.PAGE, Role.FRONT, Role.POST) or not _is_same_domain(source, target):
        return False
    is_url_variant = strip_scheme_and_www(source.url).rstrip("/") == strip_scheme_and_www(
        target.url
    ).rstrip("/")
    if is_url_variant or _is_root(target.url):
        return False
    if target.role is Role.FRONT and source.role is not Role.FRONT:
        return False
    return _is_root(source.url) if permanent else target.is_redirect_only


def _is_same_domain(page: Page, other: Page) -> bool:
    return get_registered_domain(get_hostname(page.url)) == get_registered_domain(
        get_hostname(other.url)
    )


def _is_root(url: str) -> bool:
    return get_path(url) == "/"


def _get_raw_location(location: str, url: str) -> str | None:
    """Return `location` without normalization, since some servers redirect until it matches
    exactly.
    """
    origin = get_origin(url)
    raw_url = location.partition("#")[0]
    raw_url = origin + raw_url if raw_url.startswith("/") and raw_url[1:2] != "/" else raw_url
    return raw_url if raw_url.startswith(f"{origin}/") and raw_url.isascii() else None
