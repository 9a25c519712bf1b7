"""Detects crawl incidents: error surges, refusals, failing sources, low disk and stalls."""

import shutil
import time
from collections.abc import Iterator

from dewline.alerts.incidents import Incidents
from dewline.frontier.frontier import Frontier
from dewline.model.settings import Settings
from dewline.model.units import DAY, HOUR, MINUTE, format_duration
from dewline.store.data_directory import DataDirectory
from dewline.store.disk_space import MIN_FREE_DISK_BYTES
from dewline.store.writer import CrawlDbWriter

_WINDOW = 15 * MINUTE
# A surge needs both this many failed requests and this share of all requests.
MIN_SURGE_COUNT = 10
MIN_SURGE_RATIO = 0.2
MIN_CONSECUTIVE_FAILURES = 3  # Before a host counts as failing.
STALL_TIMEOUT = 15 * MINUTE
SOURCE_FAILURE_THRESHOLD = 3 * DAY
LOW_DISK_BYTES, DISK_QUOTA_WARNING_RATIO = 5 * MIN_FREE_DISK_BYTES, 0.9
_SURGE_DESCRIPTIONS = {
    "errors": "got no response or a 5xx",
    "refusals": "were refused with 403 or 429",
}
_FAILING_SOURCES_QUERY = """SELECT sources.id, sources.url, failing_since,
    iif(hosts.failures, error, NULL), canonical.id
    FROM sources JOIN pages
    ON pages.url = coalesce(json_extract(CAST(details AS TEXT), '$.successor'), sources.url)
    JOIN pages canonical ON canonical.id = coalesce(pages.indexed_as, pages.id)
    JOIN hosts ON hosts.id = canonical.host
    WHERE NOT paused AND canonical.state NOT IN ('blocked', 'out-of-scope')
    AND (hosts.failures OR canonical.failures
        OR canonical.state IN ('gone', 'robots', 'soft-404'))"""


class HealthMonitor:
    def __init__(
        self,
        data_directory: DataDirectory,
        settings: Settings,
        database: CrawlDbWriter,
        frontier: Frontier,
    ) -> None:
        self._data_directory = data_directory
        self._settings = settings
        self._database = database
        self._frontier = frontier
        self._started_at = time.monotonic()

    def check_health(self, now: float) -> Iterator[None]:
        """Update the incidents, one kind per step."""
        incidents = Incidents(self._database.db)
        for kind, detect in (
            ("errors", self._detect_errors),
            ("refusals", self._detect_refusals),
            ("source", self._detect_failing_sources),
            ("outage", lambda _now, _open_subjects: self._database.get_outages()),
            ("disk", self._detect_low_disk),
            ("stalled", self._detect_stall),
        ):
            incidents.report(kind, detect(now, incidents.get_open_subjects(kind)))
            yield None

    def _detect_stall(self, now: float, open_subjects: set[str]) -> dict[str, str]:
        if self._count_requests("errors", now - STALL_TIMEOUT, now)[0]:
            return {}
        if not open_subjects and time.monotonic() - self._started_at < STALL_TIMEOUT:
            return {}
        # A host that is paused or in backoff is not overdue.
        hosts = self._frontier.hosts
        overdue_count = sum(
            not h.paused and max(h.due, h.delay_state.ready_at) < now - STALL_TIMEOUT for h in hosts
        )
        duration = format_duration(STALL_TIMEOUT)
        message = f"The crawl has stalled: no request in {duration}, though pages are due."
        return {"crawl": message} if overdue_count else {}

    def _detect_errors(self, now: float, open_subjects: set[str]) -> dict[str, str]:
        """Also counts failing hosts, because backoff keeps their number of failed requests low."""
        hosts, failing, error_message = self._database.db.execute(
            """SELECT count(*), count(*) FILTER (WHERE failures >= ?1 AND error_status != 429),
            max(error) FILTER (WHERE failures >= ?1)
            FROM hosts WHERE ready_at > 0 AND NOT paused""",
            [MIN_CONSECUTIVE_FAILURES],
        ).fetchone()
        if failing and 2 * failing >= hosts:
            share = f"{failing:,} of {hosts:,} hosts keep failing"
            return {"crawl": f"A surge of errors: {share} ({error_message})."}
        return self._detect_surge("errors", now, "crawl" in open_subjects)

    def _detect_refusals(self, now: float, open_subjects: set[str]) -> dict[str, str]:
        """A single 429 with a long Retry-After also counts as a refusal."""
        throttling = self._database.db.execute(
            """SELECT origin, failures, ready_at FROM hosts
            WHERE failures AND error_status = 429 AND NOT paused"""
        )
        return self._detect_surge("refusals", now, "crawl" in open_subjects) | {
            origin: f"{origin} is refusing the crawler with 429 (too many requests)."
            for origin, failures, ready_at in throttling
            if failures >= MIN_CONSECUTIVE_FAILURES
            or ready_at > now + HOUR
            or origin in open_subjects
        }

    def _detect_surge(self, kind: str, now: float, is_open: bool) -> dict[str, str]:
        """Detect a failure ratio well above the baseline. The incident ends after a normal hour."""
        requests, failure_count = self._count_requests(
            kind, now - (HOUR if is_open else _WINDOW), now
        )
        if not is_open and failure_count < MIN_SURGE_COUNT:
            return {}
        query = "SELECT since FROM incidents WHERE kind = ? AND subject = 'crawl' AND ended IS NULL"
        (started_at,) = self._database.db.execute(query, [kind]).fetchone() or [now]
        requests_before, failures_before = self._count_requests(
            kind, started_at - 7 * DAY, started_at - _WINDOW - MINUTE
        )
        baseline_ratio = failures_before / max(requests_before, MIN_SURGE_COUNT / MIN_SURGE_RATIO)
        threshold = min(max(MIN_SURGE_RATIO, 2 * baseline_ratio), 0.9)
        if failure_count < requests * threshold * (0.7 if is_open else 1.0):
            return {}
        share = f"{failure_count:,} of {requests:,} requests in {format_duration(_WINDOW)}"
        return {"crawl": f"A surge of {kind}: {share} {_SURGE_DESCRIPTIONS[kind]}."}

    def _count_requests(self, kind: str, start: float, end: float) -> tuple[int, int]:
        """Count the requests from `start` to `end`, and those that failed as `kind`."""
        query = f"SELECT total(requests), total({kind}) FROM activity WHERE minute BETWEEN ? AND ?"
        requests, failure_count = self._database.db.execute(
            query, (start // MINUTE, end // MINUTE)
        ).fetchone()
        return int(requests), int(failure_count)

    def _detect_failing_sources(self, now: float, _open_subjects: set[str]) -> dict[str, str]:
        db = self._database.db
        known, messages = dict(db.execute("SELECT source, since FROM failing")), {}
        for source, url, host_since, error, page_id in db.execute(
            _FAILING_SOURCES_QUERY
        ).fetchall():
            reason = error or self._database.get_page(page_id).message
            if (since := known.pop(source, None)) is None:
                db.execute("INSERT INTO failing VALUES (?, ?)", (source, now))
            if (duration := now - min(since or now, host_since or now)) >= SOURCE_FAILURE_THRESHOLD:
                messages[url] = (
                    f"The source {url} has been failing for {format_duration(duration)}: {reason}."
                )
        db.executemany("DELETE FROM failing WHERE source = ?", [(source,) for source in known])
        return messages

    def _detect_low_disk(self, _now: float, open_subjects: set[str]) -> dict[str, str]:
        """Uses hysteresis, so that usage close to a threshold is a single incident."""
        data_directory, limit, messages = self._data_directory, self._settings.max_disk, {}
        free = shutil.disk_usage(data_directory.path).free
        if free < LOW_DISK_BYTES * (1.2 if "free" in open_subjects else 1.0):
            messages["free"] = (
                f"Disk space is low: {free // 10**6:,} MB free. "
                f"Crawling pauses at {MIN_FREE_DISK_BYTES // 10**6} MB."
            )
        share = DISK_QUOTA_WARNING_RATIO * (0.9 if "max_disk" in open_subjects else 1.0)
        if limit is not None and (size := data_directory.compute_size()) >= share * limit:
            messages["max_disk"] = (
                f"max_disk is nearly reached: the collection holds {size:,} bytes, "
                f"and crawling pauses at {limit:,}."
            )
        return messages
