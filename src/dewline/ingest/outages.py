"""Keeps the last good copies while a host serves a maintenance page, a login page or a bot wall.

An anomalous response is held: it is not stored, and the page is retried soon. It is accepted once
it has persisted. Responses that are usually legitimate are accepted at once, and rolled back if
other pages of the host turn out to get the same one.
"""

from typing import NamedTuple

from dewline.dedup.exact import Deduplicator
from dewline.frontier.decisions import apply_decision
from dewline.frontier.frontier import Frontier
from dewline.ingest.anomalies import (
    Anomaly,
    Evidence,
    detect_anomaly,
    fingerprint_document,
    fingerprint_response,
)
from dewline.ingest.redirects import RedirectResolver
from dewline.ingest.responses import get_redirect
from dewline.model.decisions import Reject
from dewline.model.messages import FetchResult
from dewline.model.pages import Page, Priority
from dewline.model.reasons import Reason, Verdict
from dewline.model.states import WITHDRAWN, Role, State
from dewline.model.units import DAY, HOUR
from dewline.store.writer import CrawlDbWriter
from dewline.urls.variants import get_prefix_range

# How long a response must persist, by how much of the host serves it.
PAGE_HOLD_DURATION, SECTION_HOLD_DURATION, SITE_HOLD_DURATION = DAY, 3 * DAY, 7 * DAY
MAX_RETRY_DELAY = 6 * HOUR
ROLLBACK_WINDOW = DAY
MIN_SECTION_PAGES = 5
PROBE_COUNT, MIN_PROBE_INTERVAL = 2, HOUR

_GROUP = "FROM anomalies WHERE host = ?1 AND fingerprint = ?2"
# Pages that were duplicates of each other change together, so they do not count as sharing.
_SELECT_EXTENT = f"""SELECT
    (SELECT min(good_fingerprint) {_GROUP}) != (SELECT max(good_fingerprint) {_GROUP}),
    EXISTS (SELECT 1 {_GROUP} LIMIT 1 OFFSET {MIN_SECTION_PAGES - 1}),
    EXISTS (SELECT 1 {_GROUP} AND is_home_page),
    EXISTS (SELECT 1 FROM anomalies WHERE host = ?1 AND is_home_page AND is_held AND page != ?3)
        OR ?4 AND EXISTS (SELECT 1 FROM anomalies WHERE host = ?1 AND is_held AND page != ?3)"""
_LAST_GOOD_VERSION = "id = ?1 OR (page = ?2 AND id < ?1) ORDER BY id DESC LIMIT 1"
_HOME_PAGES = f"host = ? AND priority = {Priority.URGENT.value} AND due NOT NULL AND role = 'front'"
_INDEXED_PAGES = "url >= ? AND url < ? AND +state = 'indexed' AND +due NOT NULL"


class _Row(NamedTuple):
    """One row of the `anomalies` table."""

    page: int
    host: int
    fingerprint: int
    good_fingerprint: int
    good_version: int
    description: str
    since: float
    is_home_page: bool
    is_held: bool


class OutageGuard:
    def __init__(
        self,
        crawl_db: CrawlDbWriter,
        frontier: Frontier,
        deduplicator: Deduplicator,
        redirects: RedirectResolver,
    ) -> None:
        self._crawl_db, self._db, self._frontier = crawl_db, crawl_db.db, frontier
        self._deduplicator, self._redirects = deduplicator, redirects
        self._host_ids = {host for (host,) in self._db.execute("SELECT host FROM anomalies")}

    def check_response(self, page: Page, result: FetchResult, now: float) -> Verdict | None:
        """Return why `result` must not replace the copy of `page` yet, or None to accept it."""
        if self._redirects.is_probe_target(page) and not get_redirect(result):
            return Verdict(Reason.OUTAGE_TARGET)
        if not 0 < result.status < 500:  # an error replaces nothing, and does not end an outage
            return None
        row = self._load_row(page) if page.host in self._host_ids else None
        if row and not row.is_held:
            if result.is_unchanged or row.fingerprint == fingerprint_response(page.url, result):
                return None
            self._end_anomaly(row, now)
            row = None
        if page.content is None or page.has_feed_text:
            return self._check_new_page(page, result)
        if new_row := self._detect_anomaly(page, result, row.since if row else now):
            return self._apply_anomaly(page, *new_row, now)
        if row:
            self._end_anomaly(row, now)
        return None

    def _check_new_page(self, page: Page, result: FetchResult) -> Verdict | None:
        """Hold the response for a page with no copy if it is the one that an outage serves."""
        is_unfetched = page.has_feed_text or page.state in (State.QUEUED, State.FAILED)
        if page.host not in self._host_ids or not is_unfetched:
            return None
        fingerprint = fingerprint_response(page.url, result)
        query = f"SELECT description {_GROUP} AND is_held"
        row = self._db.execute(query, (page.host, fingerprint)).fetchone()
        return Verdict(Reason.SUSPECTED_OUTAGE, row[0]) if row else None

    def _detect_anomaly(
        self, page: Page, result: FetchResult, since: float
    ) -> tuple[Anomaly, _Row] | None:
        parsed_page, redirect = result.parsed_page, get_redirect(result)
        if redirect:
            if self._redirects.is_known_redirect(page, redirect):
                return None
        elif result.is_unchanged or (parsed_page and parsed_page.content_hash == page.content):
            return None
        version = self._crawl_db.get_version(page.version)
        # The stored document of a frameset includes its frames, so it cannot be compared.
        if version is None or (parsed_page and parsed_page.frames):
            return None
        stored = version.get_document()
        if (anomaly := detect_anomaly(page.url, result, stored)) is None:
            return None
        return anomaly, _Row(
            page=page.id,
            host=page.host,
            fingerprint=fingerprint_response(page.url, result),
            good_fingerprint=fingerprint_document(stored),
            good_version=version.id,
            description=anomaly.description,
            since=since,
            is_home_page=page.role is Role.FRONT,
            is_held=True,
        )

    def _apply_anomaly(self, page: Page, anomaly: Anomaly, row: _Row, now: float) -> Verdict | None:
        """Record `row`, and decide from the other pages of its host whether to hold it."""
        self._host_ids.add(page.host)
        self._db.execute("REPLACE INTO anomalies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        hold_duration, is_shared = self._assess_extent(page, anomaly, row, now)
        if now - row.since >= hold_duration:
            self._db.execute("UPDATE anomalies SET is_held = 0 WHERE page = ?", [page.id])
            return None
        verdict = anomaly.verdict or Verdict(Reason.SUSPECTED_OUTAGE, anomaly.description)
        if is_shared:
            self._roll_back_accepted(row, verdict, now)
        return verdict

    def _assess_extent(
        self, page: Page, anomaly: Anomaly, row: _Row, now: float
    ) -> tuple[float, bool]:
        """Return how long `anomaly` must persist, and whether other pages get the same response."""
        extent = self._db.execute(
            _SELECT_EXTENT, (row.host, row.fingerprint, row.page, row.is_home_page)
        )
        is_shared, is_section, includes_home_page, is_site_held = extent.fetchone()
        evidence = anomaly.required_evidence
        if (is_shared and includes_home_page) or (is_site_held and evidence is Evidence.ONE_PAGE):
            return SITE_HOLD_DURATION, is_shared
        if is_shared and (is_section or evidence is not Evidence.MANY_PAGES):
            return SECTION_HOLD_DURATION, is_shared
        is_only_page = anomaly.needs_probe and not self._probe_host(page, now)
        if is_only_page and evidence in (Evidence.ONE_PAGE, Evidence.ALL_PAGES_OR_TWO):
            return SECTION_HOLD_DURATION, is_shared
        return PAGE_HOLD_DURATION if evidence is Evidence.ONE_PAGE else 0.0, is_shared

    def _probe_host(self, page: Page, now: float) -> bool:
        """Make the home page and a few others due, as evidence. Return whether there are any."""
        origin_range = get_prefix_range(f"{self._frontier.hosts[page.host].origin}/")
        candidates = {
            *self._crawl_db.select_pages(f"{_HOME_PAGES} LIMIT 1", page.host),
            *self._crawl_db.select_pages(
                f"{_INDEXED_PAGES} LIMIT ?", *origin_range, PROBE_COUNT + 1
            ),
        } - {page}
        for probe in candidates:
            if now - (probe.fetched or 0) > MIN_PROBE_INTERVAL:
                self._frontier.make_due(probe, now, Priority.FRESH)
        return bool(candidates)

    def _roll_back_accepted(self, row: _Row, verdict: Verdict, now: float) -> None:
        """Restore the good copies of pages whose response was accepted before the evidence."""
        query = f"SELECT page, good_version {_GROUP} AND NOT is_held AND since > ?3"
        accepted = self._db.execute(query, (row.host, row.fingerprint, now - ROLLBACK_WINDOW))
        for page_id, version_id in accepted.fetchall():
            page = self._crawl_db.get_page(page_id)
            # An insignificant good version has been replaced, so take the one before it.
            versions = self._crawl_db.select_versions(_LAST_GOOD_VERSION, version_id, page_id)
            is_restricted = page.state in WITHDRAWN and page.reason is not Reason.NOINDEX
            if not versions or page.due is None or is_restricted:
                continue
            # A page that only this redirect leads to is the error page.
            target_id = page.shows or (page.indexed_as if page.state is State.REDIRECT else None)
            self._db.execute("UPDATE anomalies SET is_held = 1 WHERE page = ?", [page_id])
            self._deduplicator.restore_version(page, versions[0])
            page.record_failure(verdict)
            page.schedule(min(page.due, now + HOUR))
            self._frontier.save_page(page)
            target = self._crawl_db.get_page(target_id) if target_id else None
            if (
                target
                and target.id != page.shows
                and target.is_redirect_only
                and target.first_seen > now - ROLLBACK_WINDOW
            ):
                decision = Reject(Verdict(Reason.OUTAGE_TARGET))
                apply_decision(target, decision, self._frontier, self._deduplicator)

    def _end_anomaly(self, row: _Row, now: float) -> None:
        """A page has recovered, so retry every other page that got the same response."""
        group = row.host, row.fingerprint
        for page in self._crawl_db.select_pages(f"id IN (SELECT page {_GROUP})", *group):
            if page.id != row.page and page.due is not None:
                self._frontier.make_due(page, now, Priority.REVISIT)
        self._db.execute(f"DELETE {_GROUP}", group)

    def _load_row(self, page: Page) -> _Row | None:
        row = self._db.execute("SELECT * FROM anomalies WHERE page = ?", [page.id]).fetchone()
        return _Row(*row) if row else None
