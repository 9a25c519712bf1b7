"""Daily URL budgets for domains on the open web. URLs over budget are postponed to later days."""

from dewline.frontier.budget_policy import NEW_HOST_COST, compute_daily_budget
from dewline.frontier.frontier import Frontier
from dewline.model.pages import Page, Priority
from dewline.model.reasons import QUEUED, Reason, Verdict
from dewline.model.units import DAY
from dewline.store.writer import CrawlDbWriter
from dewline.urls.normalize import get_hostname, get_origin, get_registered_domain


class DomainBudgets:
    def __init__(self, crawl_db: CrawlDbWriter, frontier: Frontier) -> None:
        self._crawl_db, self._db, self._frontier = crawl_db, crawl_db.db, frontier

    def record_referrer(self, page: Page, urls: list[str], now: float) -> None:
        """Record the domain of `page` as a referrer of the domains of `urls`, which raises their
        budgets.
        """
        referrer = _get_registered_domain(page.url)
        for domain in sorted({_get_registered_domain(url) for url in urls} - {referrer}):
            added = self._db.execute(
                "INSERT OR IGNORE INTO referrers VALUES (?, ?)", (domain, referrer)
            )
            if added.rowcount and (referrer_count := self._count_referrers(domain)) > 1:
                self._release_postponed(
                    domain,
                    compute_daily_budget(referrer_count) - compute_daily_budget(referrer_count - 1),
                    now,
                )

    def charge_url(self, url: str, now: float) -> int:
        """Charge a newly discovered `url` to its domain, and return the number of days to postpone
        it.
        """
        domain, today = _get_registered_domain(url), int(now // DAY)
        budget = compute_daily_budget(self._count_referrers(domain))
        row = self._db.execute("SELECT day, spent FROM budgets WHERE domain = ?", [domain])
        day, spent = row.fetchone() or (today, 0)
        spent = max(spent - max(today - day, 0) * budget, 0)
        cost = NEW_HOST_COST if spent and not self._frontier.hosts.find_host(get_origin(url)) else 1
        self._db.execute("REPLACE INTO budgets VALUES (?, ?, ?)", (domain, today, spent + cost))
        return int(spent // budget)

    def record_postponed(self, page: Page) -> None:
        """Record that `page` is over budget, so that a new referrer can release it early."""
        domain = _get_registered_domain(page.url)
        referrer_count = self._count_referrers(domain)
        detail = (
            f"{domain} has used its budget of {compute_daily_budget(referrer_count):,} URLs a day, "
            f"which grows with the number of other domains that link to it ({referrer_count:,})"
        )
        self._crawl_db.set_state(page, Verdict(Reason.OVER_BUDGET, detail))
        self._crawl_db.save_page(page)
        self._db.execute("INSERT INTO over_budget VALUES (?, ?)", (domain, page.id))

    def _release_postponed(self, domain: str, count: int, now: float) -> None:
        postponed_pages = self._crawl_db.select_pages(
            "id IN (SELECT page FROM over_budget WHERE domain = ?) AND +state = 'queued' "
            "AND +due > ? ORDER BY id LIMIT ?",
            *(domain, now, count),
        )
        for page in postponed_pages:
            self._crawl_db.set_state(page, QUEUED)
            self._frontier.make_due(page, now, Priority.DEFERRED)
        if postponed_pages:
            query = "DELETE FROM over_budget WHERE domain = ? AND page <= ?"
            self._db.execute(query, (domain, postponed_pages[-1].id))

    def _count_referrers(self, domain: str) -> int:
        query = "SELECT count(*) FROM (SELECT 1 FROM referrers WHERE domain = ? LIMIT 1000)"
        count: int = self._db.execute(query, [domain]).fetchone()[0]
        return count


def _get_registered_domain(url: str) -> str:
    return get_registered_domain(get_hostname(url))
