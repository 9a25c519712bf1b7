"""Metrics of a running crawl: its live status, and per-minute counters in the database."""

import os
import time
from collections import Counter, deque

from dewline.crawl.lease_manager import LeaseManager
from dewline.frontier.workbench import Workbench
from dewline.model.states import State
from dewline.model.units import DAY, MINUTE
from dewline.spider.pool import SpiderPool
from dewline.store.crawl_status import CrawlStatus, Node
from dewline.store.writer import CrawlDbWriter

ACTIVITY_RETENTION = 90 * DAY
_ADD_ACTIVITY = """INSERT INTO activity VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    requests = requests + excluded.requests, new = new + excluded.new,
    changed = changed + excluded.changed, unchanged = unchanged + excluded.unchanged,
    errors = errors + excluded.errors, refusals = refusals + excluded.refusals,
    queued = excluded.queued"""


class CrawlMetrics:
    def __init__(
        self,
        database: CrawlDbWriter,
        workbench: Workbench,
        pool: SpiderPool,
        lease_manager: LeaseManager,
        counts: Counter[str],
    ) -> None:
        self._database, self._workbench, self._pool = database, workbench, pool
        self._lease_manager, self._counts = lease_manager, counts
        self._started_at = time.monotonic()
        self._samples = deque([(self._started_at, 0)], maxlen=10)
        self._saved_counts: Counter[str] = Counter()

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self._started_at

    def build_status(self, now: float, pause_reason: str | None) -> CrawlStatus:
        counts, states = self._counts, self._database.get_state_counts()
        self._samples.append((time.monotonic(), counts["pages"]))
        (since, before), (until, pages) = self._samples[0], self._samples[-1]
        return CrawlStatus(
            pid=os.getpid(),
            at=now,
            seconds=round(self.elapsed_seconds, 1),
            requests=counts["requests"],
            pages=pages,
            errors=counts["errors"],
            rate=round((pages - before) / (until - since), 1),
            queued=states.get(State.QUEUED, 0),
            indexed=states.get(State.INDEXED, 0),
            hosts=len(
                {
                    *self._workbench.iter_hosts_with_work(now),
                    *self._lease_manager.get_active_hosts(),
                }
            ),
            in_flight=self._lease_manager.in_flight_count,
            paused=pause_reason,
            nodes=self._get_node_statuses(),
        )

    def save_activity(self, now: float) -> None:
        delta, database = self._counts - self._saved_counts, self._database
        if delta:
            self._saved_counts = self._counts.copy()
            page_counts = (
                delta["requests"],
                delta["new"],
                delta["changed"],
                count_unchanged(delta),
            )
            other_counts = (
                delta["errors"],
                delta["refusals"],
                database.get_state_counts().get(State.QUEUED, 0),
            )
            database.db.execute(_ADD_ACTIVITY, (int(now // MINUTE), *page_counts, *other_counts))
            database.db.execute(
                "DELETE FROM activity WHERE minute < ?", [(now - ACTIVITY_RETENTION) // MINUTE]
            )

    def _get_node_statuses(self) -> list[Node]:
        nodes: dict[str, Node] = {}
        for spider, state in self._lease_manager.spiders.items():
            name = self._pool.get_node_name(spider)
            node = nodes.setdefault(name, Node(name, 0, 0, 0))
            node.spiders += 1
            node.in_flight += len(state.jobs)
            node.reports += state.result_count
        return list(nodes.values())


def count_unchanged(counts: Counter[str]) -> int:
    return counts["noise"] + counts["same"] + counts["not_modified"]
