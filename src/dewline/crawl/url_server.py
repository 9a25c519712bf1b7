"""The URL server's event loop: grant leases, ingest results, commit, and decide when to stop."""

import asyncio
import time
from math import inf

from msgspec.structs import replace

from dewline.crawl.dispatcher import MAX_WAIT_AFTER_ERROR, MAX_WAIT_FOR_DELAY, Dispatcher
from dewline.crawl.lease_manager import MAX_LEASE_SIZE, LeaseManager
from dewline.crawl.metrics import CrawlMetrics
from dewline.crawl.options import CrawlOptions
from dewline.crawl.rendering.client import RenderClient
from dewline.crawl.rendering.stage import RenderStage
from dewline.crawl.request_gate import RequestGate
from dewline.crawl.summary import STOP_REQUESTED
from dewline.frontier.hosts import Host
from dewline.frontier.workbench import get_next_fetch_time
from dewline.indexer.process import IndexerProcess
from dewline.jobs import Job
from dewline.model.messages import Message
from dewline.politeness.delay import RESPONSE_TIME_FACTOR
from dewline.spider.pool import SpiderPool
from dewline.store.crawl_status import hold_liveness_lock, write_crawl_status
from dewline.store.disk_space import check_disk_space
from dewline.writer.server import CommandServer
from dewline.writer.session import WriterSession

TICK_INTERVAL, IDLE_TICK_INTERVAL = 0.5, 1.0
LEASING_TIME_SLICE = 0.01  # seconds of granting leases before results are processed
MIN_TIMER_INTERVAL = 0.005  # so that hosts with close fetch times share one wake-up
COMMIT_INTERVAL_RANGE = 0.15, 0.8  # minimum and maximum; slower commits use a longer interval
SPIDER_IDLE_TIMEOUT = 30.0  # idle spiders are then stopped to free their memory
SHUTDOWN_TIMEOUT = 2.0  # seconds to wait for in-flight requests after a stop
# In `meta`, 1 from the start of a crawl until its clean shutdown. Only the next crawl reads it.
UNCLEAN_SHUTDOWN_KEY = "crawling"


class UrlServer:
    def __init__(
        self,
        session: WriterSession,
        pool: SpiderPool,
        indexer: IndexerProcess,
        jobs: list[Job],
        options: CrawlOptions,
    ) -> None:
        self._session, self._pool, self._indexer, self._options = session, pool, indexer, options
        self._workbench = session.frontier.workbench
        self._wakeup = asyncio.Event()
        self._jobs = jobs
        gate = RequestGate(
            session.settings,
            session.frontier,
            session.restrictions,
            session.ingest,
            self._wakeup.set,
        )
        self._render_client = RenderClient(pool)
        self.render_stage = RenderStage(
            session.settings,
            session.database,
            session.warc_writer,
            session.frontier,
            self._render_client,
            self._wakeup.set,
            self.abort,
        )
        self.dispatcher = Dispatcher(
            session.database,
            session.transaction,
            session.frontier,
            session.ingest,
            gate,
            self.render_stage,
        )
        self._lease_manager = LeaseManager(pool, self.dispatcher, session.settings)
        self.metrics = CrawlMetrics(
            session.database, self._workbench, pool, self._lease_manager, self.dispatcher.counts
        )
        self.stop_reason: str | None = None  # set if the crawl ends early
        self._stop_deadline = inf
        self._is_idle = False
        self._pause_reason: str | None = None
        self._error: BaseException | None = None
        self._commit_at = self._tick_at = 0.0
        self._busy_at = self._ticked_at = time.monotonic()
        self._cited_urls_cursor: int | None = None  # change log position of the last request

    async def run(self) -> None:
        self._load_state()
        indexing = asyncio.create_task(self._indexer.run(self._on_cited_urls))
        scanning = asyncio.create_task(
            self._session.directories.run(
                self.dispatcher.counts, self._get_max_page_count, self._wakeup.set
            )
        )
        for task in (indexing, scanning):
            task.add_done_callback(self._on_task_done)
        try:
            with hold_liveness_lock(self._session.data_directory):
                async with CommandServer(self._session, self._commit_command, self.abort).listen():
                    self._session.run_state.is_crawling = True
                    try:
                        await self._run_loop()
                    finally:
                        self._session.run_state.is_crawling = False
                        scanning.cancel()
                        self.render_stage.close()
            self._lease_manager.release_all_leases()
            self.metrics.save_activity(time.time())
            self._session.database.set_meta(UNCLEAN_SHUTDOWN_KEY, 0)
            self._session.commit()
        finally:
            indexing.cancel()
            scanning.cancel()
            self._indexer.close_channel()
            self._pool.close()
            await asyncio.sleep(0)  # the closes above take effect on the next loop iteration

    def stop(self, reason: str) -> None:
        self._stop_deadline = min(
            self._stop_deadline, time.monotonic() + (0 if self.stop_reason else SHUTDOWN_TIMEOUT)
        )
        if self.stop_reason in (None, STOP_REQUESTED):  # a restart must not swallow Ctrl-C
            self.stop_reason = reason
        self._wakeup.set()

    def on_messages(self, spider: str, messages: list[Message]) -> None:
        if not self._error:
            self._render_client.on_messages(spider, messages)
            self._lease_manager.on_messages(spider, messages)
        self._wakeup.set()

    def on_spider_lost(self, spider: str, *, is_dead: bool) -> None:
        self._render_client.remove_spider(spider)
        self._lease_manager.remove_spider(spider, is_dead=is_dead)
        self._wakeup.set()

    def abort(self, error: BaseException) -> None:
        """Stop with `error` and without committing, because the transaction may be incomplete."""
        self._error = self._error or error
        self._session.run_state.is_crawling = False  # so that no command commits either
        self._wakeup.set()

    async def _run_loop(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            if self._error:
                raise self._error
            self._wakeup.clear()
            now = time.time()
            self._session.correct_clock_jump(now)
            if time.monotonic() >= self._tick_at:
                self._run_periodic_work(now)
            next_fetch_time = self._grant_leases()
            commit_requested = (
                self._session.transaction.is_commit_requested
                or self._session.scheduler.has_pinged_change
            )
            if commit_requested or time.monotonic() >= self._commit_at:
                self._commit_changes()
            if self._is_finished(time.time()):
                return
            wait = min(next_fetch_time - time.time(), self._tick_at - time.monotonic())
            if self._session.transaction.is_dirty:
                wait = min(wait, self._commit_at - time.monotonic())
            timer = loop.call_later(
                max(wait, MIN_TIMER_INTERVAL) if wait > 0 else 0, self._wakeup.set
            )
            await self._wakeup.wait()
            timer.cancel()

    def _grant_leases(self) -> float:
        """Grant leases for the ready hosts, and return the time at which the next may be ready."""
        deadline = time.monotonic() + LEASING_TIME_SLICE
        while (max_count := self._get_max_page_count()) is not None:
            now = time.time()
            if self._workbench.get_next_wake_time() > now:
                return self._workbench.get_next_wake_time()
            self._busy_at, self._is_idle = time.monotonic(), False
            self._pool.ensure_started(self)
            if not self._lease_manager.has_capacity():
                break
            if (lease := self.dispatcher.take_next_lease(max_count, now)) and lease[2]:
                self._lease_manager.grant_lease(*lease)
            if time.monotonic() > deadline:
                return 0.0
        return inf

    def _get_max_page_count(self) -> int | None:
        """Return how many pages the next lease may hold, or None if none may be granted."""
        if self.stop_reason or self._pause_reason:
            return None
        if self._options.max_pages is None:
            return MAX_LEASE_SIZE
        remaining_count = self._options.max_pages - self.dispatcher.counts["pages"]
        if remaining_count <= 0:
            self.stop("it reached --max-pages")
            return None
        remaining_count -= self._lease_manager.in_flight_count + self.render_stage.pending_count
        if remaining_count > 0:
            return min(remaining_count, MAX_LEASE_SIZE)
        return 0 if self.render_stage.pending_count else None  # they still need their resources

    @property
    def _has_work_in_flight(self) -> bool:
        return not self._lease_manager.is_idle or self.render_stage.pending_count > 0

    def _is_finished(self, now: float) -> bool:
        if self.stop_reason:
            return self._lease_manager.is_idle or time.monotonic() > self._stop_deadline
        if self._options.forever or self._has_work_in_flight or self.dispatcher.gate.dns_tasks:
            return False
        if self._session.directories.has_unscanned_source:
            return False
        if any(
            self._should_wait_for(host, now) for host in self._workbench.iter_hosts_with_work(now)
        ):
            return False
        if (
            self._cited_urls_cursor != self._session.database.seq
            and not self._indexer.has_pending_request
        ):
            self._cited_urls_cursor = self._session.database.seq
            self._commit_changes()
            self._indexer.request_cited_urls()
        return not self._indexer.has_pending_request

    def _should_wait_for(self, host: Host, now: float) -> bool:
        delay = self._session.frontier.get_delay_policy(host).delay
        default_wait = max(
            MAX_WAIT_FOR_DELAY, delay, RESPONSE_TIME_FACTOR * host.delay_state.response_time
        )
        max_wait = MAX_WAIT_AFTER_ERROR if host.delay_state.failure_count else default_wait
        return get_next_fetch_time(host) - now <= (
            max_wait if host.max_wait is None else host.max_wait
        )

    def _commit_changes(self) -> None:
        started = time.monotonic()
        scheduler = self._session.scheduler
        is_urgent, scheduler.has_pinged_change = scheduler.has_pinged_change, False
        if self._session.commit():
            self._indexer.notify_commit(is_urgent=is_urgent)
            shortest, longest = COMMIT_INTERVAL_RANGE
            ended = time.monotonic()
            self._commit_at = ended + min(max(15 * (ended - started), shortest), longest)

    def _run_periodic_work(self, now: float) -> None:
        monotonic_now, options = time.monotonic(), self._options
        self._lease_manager.check_timeouts(
            stall_seconds=max(monotonic_now - self._ticked_at - TICK_INTERVAL, 0.0)
        )
        self._ticked_at = monotonic_now
        self._tick_at = monotonic_now + (IDLE_TICK_INTERVAL if self._is_idle else TICK_INTERVAL)
        if self._has_work_in_flight:
            self._busy_at = monotonic_now
        elif not self._is_idle and monotonic_now - self._busy_at > SPIDER_IDLE_TIMEOUT:
            self._is_idle = True
            self._pool.close()
            self._lease_manager.spiders.clear()
            self._render_client.remove_all_spiders()
        if self._pause_reason or monotonic_now - self._busy_at < 2 * TICK_INTERVAL:
            self._pause_reason = check_disk_space(
                self._session.data_directory, self._session.settings.max_disk
            )
        if self._pause_reason and not (options.forever or self.stop_reason):
            self.stop(self._pause_reason)
        if (
            options.max_time is not None
            and self.metrics.elapsed_seconds >= options.max_time
            and not self.stop_reason
        ):
            self.stop("it reached --max-time")
        if options.stop_when and not self.stop_reason and options.stop_when():
            self.stop(STOP_REQUESTED)
        self.render_stage.loader.fail_stalled_requests(now)
        self.metrics.save_activity(now)
        for job in self._jobs:
            job.run_slice()
        status = self.metrics.build_status(now, self._pause_reason)
        write_crawl_status(self._session.data_directory, status)
        if options.progress:
            options.progress(status)

    def _load_state(self) -> None:
        session, now = self._session, time.time()
        if session.database.get_meta(UNCLEAN_SHUTDOWN_KEY):
            # The last crawler was killed, perhaps in the middle of a request to any host.
            for host in session.frontier.hosts:
                delay = max(host.delay_state.delay, session.settings.delay)
                host.delay_state = replace(
                    host.delay_state, ready_at=max(host.delay_state.ready_at, now + delay)
                )
                session.frontier.hosts.mark_dirty(host)
        for host in session.frontier.hosts:
            if host.delay_state.failure_count and not session.frontier.scopes.is_seed_host(
                host.origin
            ):
                host.max_wait = 0.0  # it failed in the last crawl, and is not a source
        session.database.set_meta(UNCLEAN_SHUTDOWN_KEY, 1)
        self.render_stage.retry_unrendered_pages(now)
        session.frontier.load_hosts()
        session.commit()

    def _on_cited_urls(self, urls: list[str]) -> None:
        for url in urls:
            self._session.ingest.discovery.enqueue_citation(url, time.time())
        self._wakeup.set()

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self.abort(error)

    def _commit_command(self) -> None:
        self._commit_changes()
        self._wakeup.set()
