"""Writer commands for pings and for a site owner's request to refetch robots.txt."""

import time

from dewline.frontier.frontier import Frontier
from dewline.jobs import RunState
from dewline.model.sources import get_scope_prefix
from dewline.model.units import MINUTE
from dewline.push.handler import PingHandler
from dewline.push.models import Answer, Receipt
from dewline.push.submissions import SubmissionManager
from dewline.rate_limit import RateLimit
from dewline.store.writer import CrawlDbWriter
from dewline.urls.normalize import get_origin, strip_scheme_and_www
from dewline.urls.variants import get_url_variants

_ROBOTS_REFETCH_LIMIT = RateLimit("robots.txt", burst=2, refill_seconds=MINUTE)


class PingCommands:
    def __init__(
        self,
        database: CrawlDbWriter,
        frontier: Frontier,
        run_state: RunState,
        pings: PingHandler,
        submissions: SubmissionManager,
    ) -> None:
        self._database = database
        self._frontier = frontier
        self._run_state = run_state
        self._pings = pings
        self._submissions = submissions

    def handle_ping(self, url: str, title: str, related_urls: list[str], via: str) -> Receipt:
        receipt = self._pings.handle_weblog_ping(url, title, related_urls, via, time.time())
        return self._submissions.apply_open_submission(url, receipt)

    def handle_sitemap_ping(self, url: str) -> Receipt:
        return self._submissions.apply_open_submission(
            get_scope_prefix(url),
            self._pings.handle_sitemap_ping(url, time.time()),
        )

    def reread_robots(self, url: str) -> Receipt:
        """Expire the cached robots.txt of the site of `url`, in every scheme and `www.` variant."""
        db, frontier = self._database.db, self._frontier
        name, origins = strip_scheme_and_www(get_origin(url)), get_url_variants(get_origin(url))
        hosts = [host for host in map(frontier.hosts.find_host, origins) if host and host.robots_at]
        if not hosts:
            return Receipt(Answer.REFUSED, f"This crawler has not visited {name}.")
        if not _ROBOTS_REFETCH_LIMIT.try_acquire(db, name, time.time()):
            return Receipt(Answer.THROTTLED, "That was asked a moment ago; try again in a minute.")
        for host in hosts:
            frontier.hosts.expire_robots(host)
            db.execute("INSERT OR IGNORE INTO robots_requests VALUES (?)", [host.id])
        if self._run_state.is_crawling:
            self.schedule_robots_refetch(time.time())
        return Receipt(Answer.QUEUED, f"The robots.txt of {name} will be read and applied next.")

    def schedule_robots_refetch(self, now: float) -> None:
        """Wake the requested hosts.

        A lease starts by fetching robots.txt if the cached copy has expired.
        """
        if hosts := self._database.db.execute("SELECT host FROM robots_requests").fetchall():
            self._database.db.execute("DELETE FROM robots_requests")
            for (host,) in hosts:
                self._frontier.wake_host(self._frontier.hosts[host], now, urgent=True)
