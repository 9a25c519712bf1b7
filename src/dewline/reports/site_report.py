"""The webmaster's report: the crawl problems of one site."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from msgspec import Struct

from dewline.errors import DewlineError
from dewline.model.blocklist import Blocklist
from dewline.model.pages import Page
from dewline.model.settings import Settings
from dewline.model.states import Kind, State
from dewline.reports.census import (
    SiteCounts,
    count_documents_by_site,
    count_states_under,
    find_private_origins,
)
from dewline.store.reader import CrawlDbReader
from dewline.urls.normalize import strip_scheme_and_www
from dewline.urls.variants import get_prefix_range, get_url_variants

MAX_LISTED_REFERRERS = 10
MAX_SCANNED_PAGES = 20_000  # scanned for links to broken URLs
MAX_CHAIN_LENGTH = 20
_BROKEN_STATES = (State.GONE, State.FAILED)
_UNREADABLE_STATES = (State.CHALLENGE, State.NEEDS_JAVASCRIPT)


class Problem(Struct):
    url: str
    reason: str
    found_on: list[str] = []  # pages that link to it
    indexed_as: str | None = None


class Chain(Struct):
    urls: list[str]  # from the first URL to the final target
    found_on: list[str] = []


class Finding(Struct):
    """A rule that the crawler has learned about the site."""

    topic: str  # trap, soft-404, parameters or mirror
    subject: str
    evidence: str


class SiteReport(Struct):
    """Each list is truncated at the requested limit; `states` has the full counts."""

    site: str
    kind: Kind
    language: str
    documents: int
    urls: int
    states: dict[State, int]
    kinds: dict[Kind, int]
    types: dict[str, int]
    languages: dict[str, int]
    trouble: str  # why the host is backed off
    findings: list[Finding]
    broken_links: list[Problem]
    soft_404s: list[Problem]
    traps: list[Problem]
    redirect_chains: list[Chain]
    duplicates: list[Problem]
    robots_blocked: list[Problem]
    unreadable: list[Problem]  # bot challenges, and pages that are empty without JavaScript
    paused: bool = False
    blocked: str | None = None  # the rule that blocks it; only the operator is told


def build_site_report(
    crawl_db: CrawlDbReader, settings: Settings, url: str, *, private: bool, limit: int
) -> SiteReport:
    """Report on the site or path prefix `url`, with at most `limit` problems per type."""
    name, _, path = strip_scheme_and_www(url).partition("/")
    origins = get_url_variants(name)
    hosts = crawl_db.db.execute(
        "SELECT id, origin, paused, error FROM hosts WHERE origin IN (?, ?, ?, ?)", origins
    ).fetchall()
    hidden_origins = set() if private else set(find_private_origins(crawl_db, settings))
    if not hosts or not hidden_origins.isdisjoint(origins):
        raise DewlineError(f"{name} is not a site of this collection")
    scanner = _SiteScanner(
        crawl_db, [f"{origin}/{path}" for _, origin, *_ in hosts], limit, private=private
    )
    states = sum(
        (count_states_under(crawl_db, prefix) for prefix in scanner.prefixes), Counter[State]()
    )
    counts = count_documents_by_site(crawl_db, private=private, origins=origins).get(
        name, SiteCounts(0)
    )
    size = counts.summarize(name, settings)
    report = SiteReport(
        site=f"{name}/{path}" if path else name,
        kind=size.kind,
        language=size.language,
        documents=states[State.INDEXED],
        urls=states.total(),
        states=dict(states.most_common()),
        kinds=dict(counts.kinds.most_common()),
        types=dict(counts.types.most_common()),
        languages=dict(counts.languages.most_common()),
        trouble=next((error_message for *_, error_message in hosts if error_message), ""),
        paused=any(paused for _, _, paused, _ in hosts),
        blocked=Blocklist(crawl_db.get_blocks() if private else ()).find_rule(url),
        findings=[
            finding for host, *_ in hosts for finding in _list_findings(crawl_db, host, limit)
        ],
        broken_links=scanner.list_problems(*_BROKEN_STATES),
        soft_404s=scanner.list_problems(State.SOFT_404),
        traps=scanner.list_problems(State.TRAP),
        redirect_chains=list(islice(scanner.iter_redirect_chains(), limit)),
        duplicates=scanner.list_problems(State.DUPLICATE, State.MIRROR),
        robots_blocked=scanner.list_problems(State.ROBOTS),
        unreadable=scanner.list_problems(*_UNREADABLE_STATES),
    )
    scanner.add_referrers(report)
    return report


class _SiteScanner:
    def __init__(
        self, crawl_db: CrawlDbReader, prefixes: list[str], limit: int, *, private: bool
    ) -> None:
        self._crawl_db, self.prefixes, self._limit, self._private = (
            crawl_db,
            prefixes,
            limit,
            private,
        )

    def list_problems(self, *states: State) -> list[Problem]:
        pages = (page for page in self._iter_pages(*states) if not page.is_guessed_sitemap)
        return [self._build_problem(page) for page in islice(pages, self._limit)]

    def iter_redirect_chains(self) -> Iterator[Chain]:
        """Yield the redirect chains that have more than one hop."""
        for page in self._iter_pages(State.REDIRECT):
            hops = [page]
            while len(hops) < MAX_CHAIN_LENGTH and (target_id := _get_redirect_target(hops[-1])):
                hops.append(self._crawl_db.get_page(target_id))
            is_visible = self._private or not any(hop.private for hop in hops)
            if len(hops) > 2 and is_visible and not self._is_redirect_target(page):
                yield Chain([hop.url for hop in hops], self._get_visible_urls(page.via))

    def add_referrers(self, report: SiteReport) -> None:
        """Fill in the pages that link to each problem URL, and add broken links to other sites."""
        referrers_by_url = {p.url: p.found_on for p in (*report.broken_links, *report.soft_404s)}
        referrers_by_url |= {chain.urls[0]: chain.found_on for chain in report.redirect_chains}
        find_page, own_prefixes = (
            lru_cache(maxsize=10_000)(self._crawl_db.find_page),
            tuple(self.prefixes),
        )
        for page in islice(self._iter_pages(State.INDEXED), MAX_SCANNED_PAGES):
            document = self._crawl_db.get_document(page)
            for url in [link.url for link in document.links] if document else ():
                if url not in referrers_by_url and not url.startswith(own_prefixes):
                    target = find_page(url)
                    if (
                        target
                        and target.state in _BROKEN_STATES
                        and (self._private or not target.private)
                        and len(report.broken_links) < self._limit
                    ):
                        report.broken_links.append(Problem(url, target.message, []))
                        referrers_by_url[url] = report.broken_links[-1].found_on
                referrers = referrers_by_url.get(url)
                if referrers is not None and len(referrers) < MAX_LISTED_REFERRERS:
                    referrers += {page.url}.difference(referrers)

    def _iter_pages(self, *states: State) -> Iterator[Page]:
        state_list = ", ".join(f"'{state}'" for state in states)
        condition = f"url >= ? AND url < ? AND state IN ({state_list}) ORDER BY url LIMIT 500"
        for prefix in self.prefixes:
            start, end = get_prefix_range(prefix)
            while pages := self._crawl_db.select_pages(condition, start, end):
                # A seed URL may contain a secret, such as a private feed's token.
                yield from (
                    p for p in pages if self._private or (not p.private and (p.depth or p.version))
                )
                start = f"{pages[-1].url} "

    def _build_problem(self, page: Page) -> Problem:
        canonical_urls = self._get_visible_urls(
            page.indexed_as and self._crawl_db.resolve_canonical(page).id
        )
        return Problem(
            page.url,
            page.message,
            self._get_visible_urls(page.via),
            canonical_urls[0] if canonical_urls else None,
        )

    def _is_redirect_target(self, page: Page) -> bool:
        return (
            bool(page.via)
            and _get_redirect_target(self._crawl_db.get_page(page.via or 0)) == page.id
        )

    def _get_visible_urls(self, page_id: int | None) -> list[str]:
        page = self._crawl_db.get_page(page_id) if page_id else None
        is_public = page is not None and page.state is State.INDEXED and not page.private
        return [page.url] if page and (self._private or is_public) else []


def _get_redirect_target(page: Page) -> int | None:
    return page.indexed_as if page.state is State.REDIRECT else page.shows


def _list_findings(crawl_db: CrawlDbReader, host: int, limit: int) -> list[Finding]:
    query = (
        "SELECT topic, subject, evidence FROM findings WHERE host = ? AND evidence != '' LIMIT ?"
    )
    return [Finding(*row) for row in crawl_db.db.execute(query, (host, limit))]
