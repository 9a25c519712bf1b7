"""The status of a collection, and of its crawler if one is running."""

import time
from datetime import datetime
from math import inf

from msgspec import Struct

from dewline.model.blocklist import Blocklist
from dewline.model.states import State
from dewline.model.units import DAY, HOUR, MINUTE, to_datetime, to_optional_datetime
from dewline.store.crawl_status import CrawlStatus, read_crawl_status
from dewline.store.data_directory import DataDirectory
from dewline.store.reader import CrawlDbReader

MAX_LISTED_HOSTS = 20
FRESHNESS_SAMPLE_SIZE = 2000
_AGE_BUCKETS = {"1h": HOUR, "1d": DAY, "7d": 7 * DAY, "30d": 30 * DAY, "older": inf}


class HostStatus(Struct):
    host: str
    pause: float  # seconds between requests
    response_time: float
    ready_at: datetime | None  # None if it may be fetched now
    failures: int
    failing_since: datetime | None
    trouble: str
    paused: bool
    blocked: str | None = None  # the rule that blocks the whole host


class Minute(Struct):
    at: datetime
    requests: int
    new: int
    changed: int
    unchanged: int
    errors: int
    refusals: int
    queued: int


class Alarm(Struct):
    """An incident reported to the operator."""

    kind: str
    subject: str
    message: str
    since: datetime
    ended: datetime | None


class Freshness(Struct):
    """Page ages, estimated from a sample in a large collection."""

    checked: dict[str, int]  # indexed pages, by the time since their last visit
    overdue: int  # by more than an hour


class Status(Struct):
    running: bool
    crawl: CrawlStatus | None
    sources: int
    hosts: int
    urls: int
    indexed: int
    queued: int
    states: dict[State, int]
    disk: int  # bytes
    blocks: list[str]
    waiting: list[HostStatus]  # hosts that are paused or backed off
    alerts: list[Alarm]


def get_status(data_directory: DataDirectory, crawl_db: CrawlDbReader) -> Status:
    crawl_status, states = read_crawl_status(data_directory), crawl_db.get_state_counts()
    source_count, host_count = crawl_db.db.execute(
        "SELECT (SELECT count(*) FROM sources), (SELECT count(*) FROM hosts)"
    ).fetchone()
    return Status(
        running=crawl_status is not None,
        crawl=crawl_status,
        sources=source_count,
        hosts=host_count,
        urls=sum(states.values()),
        indexed=states.get(State.INDEXED, 0),
        queued=states.get(State.QUEUED, 0),
        states=states,
        disk=data_directory.compute_size(),
        blocks=crawl_db.get_blocks(),
        waiting=[
            host for host in list_hosts(crawl_db, MAX_LISTED_HOSTS) if host.failures or host.paused
        ],
        alerts=list_incidents(crawl_db),
    )


def list_hosts(
    crawl_db: CrawlDbReader, limit: int, offset: int = 0, containing: str = ""
) -> list[HostStatus]:
    """List hosts whose origin contains `containing`: paused, failing, then recently fetched."""
    rows = crawl_db.db.execute(
        """SELECT origin, delay, response_time, ready_at, failures, failing_since, error, paused
        FROM hosts WHERE instr(origin, ?) ORDER BY paused DESC, failures DESC, ready_at DESC
        LIMIT ? OFFSET ?""",
        (containing, limit, offset),
    )
    now, blocklist = time.time(), Blocklist(crawl_db.get_blocks())
    return [
        HostStatus(
            host=origin,
            pause=round(crawl_delay, 3),
            response_time=round(response_time, 3),
            ready_at=to_datetime(ready_at) if ready_at > now else None,
            failures=failures,
            failing_since=to_optional_datetime(since),
            trouble=error,
            paused=bool(paused),
            blocked=blocklist.find_rule(f"{origin}/"),
        )
        for origin, crawl_delay, response_time, ready_at, failures, since, error, paused in rows
    ]


def get_activity(crawl_db: CrawlDbReader, since: float) -> list[Minute]:
    rows = crawl_db.db.execute("SELECT * FROM activity WHERE minute >= ?", [since // MINUTE])
    return [Minute(to_datetime(minute * MINUTE), *counts) for minute, *counts in rows]


def estimate_freshness(crawl_db: CrawlDbReader) -> Freshness:
    now = time.time()
    max_page_id = crawl_db.get_last_page_id()
    stride = max_page_id // FRESHNESS_SAMPLE_SIZE + 1
    rows = crawl_db.db.execute(
        """SELECT fetched, due FROM pages WHERE id IN (SELECT value FROM json_each(?))
        AND state = 'indexed' AND fetched AND source""",
        [str(list(range(1, max_page_id + 1, stride)))],
    )
    checked, overdue = dict.fromkeys(_AGE_BUCKETS, 0), 0
    for fetched, due in rows:
        checked[next(name for name, age in _AGE_BUCKETS.items() if now - fetched < age)] += stride
        overdue += stride * (due is not None and due < now - HOUR)
    return Freshness(checked, overdue)


def list_incidents(crawl_db: CrawlDbReader) -> list[Alarm]:
    """List the incidents that are open or that ended within the last week."""
    rows = crawl_db.db.execute(
        """SELECT kind, subject, message, since, ended FROM incidents
        WHERE ended IS NULL OR ended > ? ORDER BY ended IS NOT NULL, since DESC LIMIT 100""",
        [time.time() - 7 * DAY],
    )
    return [
        Alarm(kind, subject, message, to_datetime(since), to_optional_datetime(ended))
        for kind, subject, message, since, ended in rows
    ]
