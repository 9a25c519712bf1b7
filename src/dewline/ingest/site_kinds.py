"""Gives the pages that show no kind of their own the kind that their site's pages vote for."""

from collections import Counter, defaultdict

from dewline.model.pages import Page
from dewline.model.states import Kind
from dewline.quality.site_kind import elect_kind
from dewline.store.counters import count_by_host
from dewline.store.writer import CrawlDbWriter
from dewline.urls.normalize import get_origin

FIRST_VOTE = 16  # a site votes after this many stored pages, and whenever that count doubles


class SiteKinds:
    def __init__(self, crawl_db: CrawlDbWriter) -> None:
        self._crawl_db = crawl_db
        self._kinds = {
            host: Kind(kind) for host, kind in crawl_db.db.execute("SELECT * FROM site_kinds")
        }
        self._session_votes: defaultdict[int, Counter[Kind]] = defaultdict(Counter)  # by host ID

    def resolve_kind(self, page: Page, own_kind: Kind) -> Kind:
        """Return `own_kind`, or the site's kind if that is OTHER. A vote relabels stored pages."""
        if page.host not in self._kinds:
            votes = self._session_votes[page.host]
            votes[own_kind] += 1
            count = votes.total()
            # Counting all stored pages is slow, so this session's must have a winner first.
            if count >= FIRST_VOTE and count.bit_count() == 1 and elect_kind(votes) != Kind.OTHER:
                self._hold_vote(page)
        return self._kinds.get(page.host, own_kind) if own_kind is Kind.OTHER else own_kind

    def _hold_vote(self, page: Page) -> None:
        crawl_db, origin = self._crawl_db, get_origin(page.url)
        votes: Counter[Kind] = Counter()
        for _, kind, _, _, count, _ in count_by_host(crawl_db, private=True, origins=[origin]):
            votes[Kind(kind)] += count
        if (winner := elect_kind(votes)) is Kind.OTHER:
            return
        self._kinds[page.host] = winner
        crawl_db.db.execute("REPLACE INTO site_kinds VALUES (?, ?)", (page.host, str(winner)))
        for other in crawl_db.scan_prefix(f"{origin}/"):
            if other.id != page.id and other.kind is Kind.OTHER and other.content is not None:
                other.kind = winner
                crawl_db.log_change(other)
                crawl_db.save_page(other)
