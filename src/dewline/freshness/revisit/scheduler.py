"""Sets the next fetch time of each page. The rate model is in `estimator`."""

from random import Random
from zlib import crc32

from dewline.freshness.changes.detector import Outcome
from dewline.freshness.revisit import estimator
from dewline.freshness.revisit.budget import RevisitBudget
from dewline.freshness.revisit.estimator import IntervalPolicy
from dewline.freshness.revisit.host_stats_store import HostStatsStore
from dewline.freshness.revisit.intervals import (
    ENTRY_POINT_ROLES,
    compute_page_interval,
    compute_unindexed_interval,
    select_policy,
)
from dewline.freshness.revisit.statistics import HostChangeStats, RevisitHistory
from dewline.frontier.frontier import Frontier
from dewline.linkgraph.importance import PageImportance
from dewline.model.pages import Page, Priority
from dewline.model.settings import Settings
from dewline.model.states import Role, State
from dewline.model.timestamps import parse_timestamp
from dewline.model.units import DAY, HOUR, MINUTE
from dewline.store.data_directory import DataDirectory
from dewline.store.writer import CrawlDbWriter
from dewline.urls.normalize import get_host

MAX_IMMEDIATE_RETRIES = 2
MAX_RETRY_DELAY = 30 * DAY
SAMPLE_SIZE = 500  # pages examined by one call of `rebalance_sample`
MAX_STABLE_PAGE_CHANGES = 3.0  # a page with fewer recorded changes counts as stable
EXPEDITED_PAGE_COUNT = 3
MAX_CONSECUTIVE_304S, MAX_304_DURATION = 5, 60 * DAY
_ACTIVE_STATES = frozenset({State.INDEXED, State.LISTING, State.FRAME})
_PING_BACKOFF_RANGE = 5.0, 5 * MINUTE  # minimum and maximum delay after pings that found no change
_NEXT_DUE_CONDITION = f"""id IN (SELECT id FROM pages INDEXED BY queue WHERE host = ? AND due > ?
    AND priority = {Priority.REVISIT.value} ORDER BY due LIMIT 50)
    AND fetched < ? AND state = 'indexed' AND role = 'page' ORDER BY due LIMIT ?"""


class RevisitScheduler:
    """Each method sets `due`, `priority` and `history` of a page; the caller saves the page."""

    def __init__(
        self,
        data_directory: DataDirectory,
        settings: Settings,
        crawl_db: CrawlDbWriter,
        frontier: Frontier,
    ) -> None:
        self._settings, self._crawl_db, self._frontier = settings, crawl_db, frontier
        self._importance = PageImportance(data_directory)
        self._host_stats = HostStatsStore(crawl_db.db)
        self._budget = RevisitBudget(crawl_db, settings.daily_budget)
        self.has_pinged_change = False  # if set, the index should be committed promptly

    def schedule_revisit(
        self,
        page: Page,
        outcome: Outcome,
        now: float,
        lifetime: float | None,
        *,
        is_unchanged: bool = False,
    ) -> None:
        """Schedule `page` after a response, once its state is set.

        `lifetime` comes from Cache-Control. `is_unchanged` means that the body was not new.
        """
        if page.role is Role.TITLE:
            page.schedule(None, Priority.REVISIT)
            return
        history, policy = RevisitHistory.decode(page.history), self._get_policy(page)
        validator_hash = crc32((page.etag or page.modified or "").encode())
        if history.is_pinged and page.priority is Priority.URGENT and page.state is State.INDEXED:
            self.has_pinged_change |= outcome in (Outcome.NEW, Outcome.CHANGED)
        if history.fetched_at:
            host_stats = self.get_host_stats(page, now)
            if outcome is Outcome.CHANGED:
                if policy is estimator.PAGE_POLICY and history.changes < MAX_STABLE_PAGE_CHANGES:
                    self._expedite_host_pages(page, now)
                if validator_hash and validator_hash == history.validator_hash and not is_unchanged:
                    host_stats.stale_validators = 1.0
            _update_statistics(history, host_stats, policy, outcome, now)
            self._host_stats.save_stats(page.host, host_stats)
        if outcome is not Outcome.NOT_MODIFIED:
            history.body_fetched_at = int(now)
        if outcome is not Outcome.NOT_MODIFIED or lifetime is not None:
            history.cache_lifetime = int(lifetime or 0)
        history.fetched_at, history.validator_hash = int(now), validator_hash
        unindexed_count = 0 if self._is_active(page) else history.consecutive_unindexed_count + 1
        history.consecutive_unindexed_count = unindexed_count
        history.is_pinged = history.has_pending_ping
        history.has_lastmod_hint = history.is_expedited = history.has_pending_ping = False
        page.history = history.encode()
        if history.is_pinged:
            page.schedule(now + _compute_ping_backoff(history), Priority.URGENT)
            return
        if unindexed_count:
            interval = compute_unindexed_interval(page, unindexed_count)
        else:
            base_interval = self._compute_base_interval(page, history, policy, now)
            interval = estimator.scale_interval(base_interval, policy, self._budget.scale)
        is_entry_point = page.role in ENTRY_POINT_ROLES
        page.schedule(now + interval, Priority.URGENT if is_entry_point else Priority.REVISIT)

    def schedule_retry(
        self, page: Page, now: float, *, transient: bool, max_delay: float = MAX_RETRY_DELAY
    ) -> None:
        """Schedule `page` after a failure that is already counted in `page.failures`.

        Retries never stop.
        """
        is_entry_point = page.role in ENTRY_POINT_ROLES
        priority = Priority.URGENT if is_entry_point and page.changed else None
        if transient and page.failures <= MAX_IMMEDIATE_RETRIES:
            page.schedule(now, Priority.BACKLOG if priority is None else priority)
            return  # the back-off of the host delays these retries
        if is_entry_point:
            max_delay = min(max_delay, self._get_policy(page).maximum, DAY)
        delay = min(15 * MINUTE * 2.0 ** min(page.failures, 20), max_delay)
        due = None if page.role is Role.TITLE else now + delay
        page.schedule(due, Priority.REVISIT if priority is None else priority)

    def get_host_stats(self, page: Page, now: float) -> HostChangeStats:
        return self._host_stats.get_stats(page.host, now)

    def apply_lastmod_hint(
        self,
        page: Page,
        previous: float | None,
        updated: float,
        now: float,
        *,
        refetch_now: bool = True,
    ) -> bool:
        """Apply the modification time `updated` from a listing; `previous` is its last value.

        Return whether it signals a change. The page is then due immediately if `refetch_now` is
        set, and otherwise once the lastmod values of its host have proved accurate.
        """
        history, host_stats = RevisitHistory.decode(page.history), self.get_host_stats(page, now)
        # Ignore a future date until it changes.
        has_advanced = updated > previous if previous else history.fetched_at < updated <= now + DAY
        signals_change = has_advanced and bool(history.fetched_at) and not history.missed_by_lastmod
        if has_advanced and history.missed_by_lastmod:  # the fetch only preceded the listing
            host_stats.lastmod_false_negatives = max(host_stats.lastmod_false_negatives - 1, 0)
            host_stats.lastmod_true_positives += 1
            self._host_stats.save_stats(page.host, host_stats)
            history.missed_by_lastmod, signals_change = False, history.fetched_at < updated
        history.has_lastmod = True
        history.has_lastmod_hint |= signals_change
        page.history = history.encode()
        may_refetch = refetch_now or host_stats.has_accurate_lastmod
        if signals_change and may_refetch and _is_scheduled(page):
            page.schedule(min(page.due or now, now), min(page.priority, Priority.FRESH))
        return signals_change

    def apply_ping(
        self, page: Page, now: float, priority: Priority, not_before: float = 0.0
    ) -> None:
        """Make `page` due after a ping, with back-off if earlier pings found no change."""
        if not _is_scheduled(page):
            return
        history = RevisitHistory.decode(page.history)
        if page.id in self._frontier.hosts[page.host].in_flight:
            history.has_pending_ping = True  # the response in flight may predate the change
        else:
            history.is_pinged = True
            delay = _compute_ping_backoff(history, page.failures)
            due = max(now, delay and (page.fetched or 0) + delay, not_before)
            page.schedule(min(page.due or due, due), min(page.priority, priority))
        page.history = history.encode()

    def trusts_validators(self, page: Page, now: float) -> bool:
        """Return whether the next request may be conditional.

        Some are not, to detect stale validators.
        """
        if page.state is State.NOINDEX:  # a 304 cannot show that a header was removed
            return False
        if page.modified and (parse_timestamp(page.modified) or 0) > (page.fetched or now):
            return False  # a server would answer 304 to a future date until that date
        history = RevisitHistory.decode(page.history)
        if (
            history.has_lastmod_hint
            or history.is_pinged
            or history.consecutive_304_count >= MAX_CONSECUTIVE_304S
        ):
            return False
        if history.consecutive_304_count and now - history.body_fetched_at > MAX_304_DURATION:
            return False
        return not self._host_stats.get_stats(page.host, now).has_stale_validators

    def rebalance_sample(self, now: float) -> None:
        """Refit the budget and reschedule a random sample of pages. Called once a minute."""
        page_count = self._crawl_db.get_last_page_id()
        if not page_count:
            return
        ids = Random(now).sample(range(1, page_count + 1), min(page_count, SAMPLE_SIZE))
        active_pages, sample, fixed_cost = [], [], 0.0
        for page in self._crawl_db.get_pages(ids).values():
            history = RevisitHistory.decode(page.history)
            # `fetched_at` is in the future if the clock was set back.
            if not (0 < history.fetched_at <= now and _is_scheduled(page)):
                continue
            if history.consecutive_unindexed_count or page.failures:
                fixed_cost += DAY / max((page.due or 0) - (page.fetched or 0), HOUR)
            else:
                policy = self._get_policy(page)
                active_pages.append((page, history))
                sample.append((self._compute_base_interval(page, history, policy, now), policy))
        self._budget.fit_sample(sample, fixed_cost, len(ids) / page_count)
        for (page, history), (base_interval, policy) in zip(active_pages, sample, strict=True):
            if history.is_pinged or history.is_expedited or page.due is None or page.due <= now:
                continue
            interval = estimator.scale_interval(base_interval, policy, self._budget.scale)
            due = history.fetched_at + interval
            if history.has_lastmod_hint and self.get_host_stats(page, now).has_accurate_lastmod:
                due = now
            if abs(due - page.due) > 0.1 * interval:
                page.schedule(due)
                self._frontier.save_page(page)

    def _expedite_host_pages(self, page: Page, now: float) -> None:
        """Revisit a few other pages on the host early after a stable page changed.

        Sites are edited in batches. Each further change expedites more pages, so a batch of any
        size is soon found.
        """
        due_at = now + HOUR
        for other in self._crawl_db.select_pages(
            _NEXT_DUE_CONDITION, page.host, due_at, now - DAY, EXPEDITED_PAGE_COUNT
        ):
            history = RevisitHistory.decode(other.history)
            if other is not page and not (
                history.consecutive_unindexed_count or history.has_lastmod
            ):
                history.is_expedited = True
                other.history = history.encode()
                other.schedule(due_at)
                self._frontier.save_page(other)

    def _get_policy(self, page: Page) -> IntervalPolicy:
        source = self._frontier.scopes.sources.get(page.source or 0)
        return select_policy(page, source, self._settings.get_site(get_host(page.url)).tier)

    def _is_active(self, page: Page) -> bool:
        """Return whether the content or links of `page` reach the index, under any URL."""
        if page.state in _ACTIVE_STATES:
            return True
        if page.role in ENTRY_POINT_ROLES:
            return page.state in (State.DUPLICATE, State.NOINDEX)
        is_alias = page.state is State.DUPLICATE and page.indexed_as
        return bool(is_alias and self._crawl_db.get_page(page.indexed_as or 0).shows == page.id)

    def _compute_base_interval(
        self, page: Page, history: RevisitHistory, policy: IntervalPolicy, now: float
    ) -> float:
        host_stats, importance = self.get_host_stats(page, now), self._importance.get_score(page.id)
        return compute_page_interval(page, history, host_stats, policy, importance)


def _update_statistics(
    history: RevisitHistory,
    host_stats: HostChangeStats,
    policy: IntervalPolicy,
    outcome: Outcome,
    now: float,
) -> None:
    """Update the page history, and the accuracy of the host's lastmod and Cache-Control signals."""
    changed, elapsed = outcome is Outcome.CHANGED, max(now - history.fetched_at, 0.0)
    history.false_ping_count = 0 if changed else history.false_ping_count + history.is_pinged
    history.consecutive_304_count = (
        history.consecutive_304_count + 1 if outcome is Outcome.NOT_MODIFIED else 0
    )
    if outcome in (Outcome.NEW, Outcome.NOTHING):
        return
    estimator.record_observation(history, host_stats, policy, elapsed, changed=changed)
    if history.has_lastmod_hint:
        host_stats.lastmod_true_positives += changed
        host_stats.lastmod_false_positives += not changed
    elif history.has_lastmod and changed:
        host_stats.lastmod_false_negatives += 1
    if changed:
        history.missed_by_lastmod = history.has_lastmod and not history.has_lastmod_hint
    if history.cache_lifetime > elapsed:
        host_stats.lifetime_hits += not changed and elapsed / history.cache_lifetime
        host_stats.lifetime_misses += changed


def _is_scheduled(page: Page) -> bool:
    return page.due is not None and page.priority is not Priority.DEFERRED


def _compute_ping_backoff(history: RevisitHistory, failures: int = 0) -> float:
    min_delay, max_delay = _PING_BACKOFF_RANGE
    miss_count = history.false_ping_count + failures
    return min(min_delay * 4.0 ** min(miss_count - 2, 10), max_delay) if miss_count > 1 else 0.0
