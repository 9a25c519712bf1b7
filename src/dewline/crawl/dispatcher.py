"""Turns frontier entries into leases, and passes their results on to ingest."""

import sys
import time
import traceback
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import count

from msgspec.structs import replace

from dewline.crawl.rendering.stage import Continuation, RenderStage
from dewline.crawl.request_gate import RequestGate
from dewline.freshness.changes.detector import Outcome
from dewline.frontier.frontier import Frontier
from dewline.frontier.hosts import AuxiliaryRequest, Host
from dewline.frontier.workbench import AddressQueue
from dewline.ingest.pipeline import IngestPipeline
from dewline.model.document import Directives
from dewline.model.messages import Fault, FetchRequest, FetchResult, LeaseResult
from dewline.model.pages import Page
from dewline.model.reasons import Reason, Verdict
from dewline.model.states import Role
from dewline.politeness.delay import DelayPolicy, update_delay_state
from dewline.store.transaction import Transaction
from dewline.store.writer import CrawlDbWriter

MAX_WAIT_AFTER_ERROR = 10.0
MAX_WAIT_FOR_DELAY = 60.0
MAX_CRASH_COUNT = 5
TARGET_LEASE_SECONDS = 0.4  # the time a batch would take if each response were as slow as the last
_NO_DIRECTIVES = Directives()


@dataclass(slots=True)
class FetchJob:
    """A request that a spider is working on."""

    request: FetchRequest
    host: Host
    page: Page | None = None
    auxiliary: AuxiliaryRequest | None = None
    weight: int = 1


class Dispatcher:
    def __init__(
        self,
        database: CrawlDbWriter,
        transaction: Transaction,
        frontier: Frontier,
        ingest: IngestPipeline,
        gate: RequestGate,
        render_stage: RenderStage,
    ) -> None:
        self._database, self._transaction = database, transaction
        self._frontier, self._workbench = frontier, frontier.workbench
        self._ingest, self.gate = ingest, gate
        self._render_stage = render_stage
        self.get_credentials = self.gate.get_credentials
        self.counts: Counter[str] = Counter()
        self._auxiliary_ids = count(-1, -1)
        # By page ID: how many spiders exited while the page was in flight.
        self._crash_counts: Counter[int] = Counter()

    def take_next_lease(
        self, max_count: int, now: float
    ) -> tuple[Host, AddressQueue, list[FetchJob]] | None:
        """Take the next ready host and up to `max_count` of its jobs. None if no host is ready."""
        if (entry := self._workbench.take_ready_host(now)) is None:
            return None
        host, address = entry
        policy = self._frontier.get_delay_policy(host)
        is_resolving = self.gate.start_dns_lookup(host, now)
        jobs = [] if is_resolving else self._take_jobs(host, policy, max_count, now)
        if jobs:
            self._workbench.acquire_lease(host, address, policy.ip_delay, now)
        else:
            self._workbench.return_host(host, address, now)
        return host, address, jobs

    def on_lease_result(
        self, host: Host, address: AddressQueue, lease_result: LeaseResult, age: float
    ) -> None:
        """Release a lease whose last request ended `age` seconds ago. Delays count from then."""
        now, policy = time.time() - age, self._frontier.get_delay_policy(host)
        if lease_result.request_count:
            host.delay_state = update_delay_state(host.delay_state, lease_result, policy, now)
            host.max_wait = None
            self._frontier.hosts.mark_dirty(host)
        if lease_result.fault is Fault.UNREACHABLE:
            self.gate.mark_unreachable(host)
        elif lease_result.retry_after:
            host.max_wait = min(
                max(lease_result.retry_after + 1, MAX_WAIT_AFTER_ERROR), MAX_WAIT_FOR_DELAY
            )
        if lease_result.fault or lease_result.retry_after:
            self._transaction.request_commit()  # the back-off must survive a kill
        self._workbench.release_lease(host, address, policy.ip_delay, now)

    def on_fetch_result(self, job: FetchJob, result: FetchResult) -> None:
        counts, status = self.counts, result.status
        counts["requests"] += 1
        if result.fault or status >= 500:
            counts["errors"] += 1
        elif status in (403, 429):
            counts["refusals"] += 1
        if job.auxiliary:
            job.auxiliary.on_result(result)
        elif page := job.page:
            if session := self.gate.get_session(job.host):
                if (checked_result := session.check_result(job.request, result)) is None:
                    self.requeue_job(job)
                    return
                result = checked_result
            if self._render_stage.needs_page(page, job.request, result):
                then = Continuation(
                    ingest=partial(self._complete_page, job.host, page),
                    requeue=lambda crashed: self.requeue_job(job, spider_crashed=crashed),
                )
                self._render_stage.submit(job.host, page, job.request, result, then)
            else:
                self._render_stage.on_static_result(page, job.request, result)
                self._complete_page(job.host, page, result)

    def requeue_job(self, job: FetchJob, *, spider_crashed: bool = False) -> None:
        """Requeue `job`, which was not started or whose spider exited."""
        if job.auxiliary:
            job.auxiliary.fetch_request.isolate |= spider_crashed
            self._frontier.enqueue_request(job.auxiliary)
        elif job.page:
            job.host.in_flight.discard(job.page.id)
            if spider_crashed:
                self._crash_counts[job.page.id] += 1
            if self._crash_counts[job.page.id] >= MAX_CRASH_COUNT:
                self._fail_page(
                    job.page,
                    f"{MAX_CRASH_COUNT} spider processes exited while this URL was in flight",
                )
            self._frontier.wake_host(job.host, time.time())

    def _complete_page(self, host: Host, page: Page, result: FetchResult) -> Outcome:
        host.in_flight.discard(page.id)
        self._crash_counts.pop(page.id, None)
        outcome = self._ingest_result(page, result)
        if page.role not in (Role.FEED, Role.SITEMAP):
            self.counts["pages"] += 1
            self.counts[outcome.name.lower()] += 1
        return outcome

    def _ingest_result(self, page: Page, result: FetchResult) -> Outcome:
        try:
            return self._ingest.process_fetch_result(page, result, time.time())
        except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
            # A bug that one page triggers would otherwise abort every later crawl too.
            print(f"Dewline could not store {page.url}:", file=sys.stderr)
            traceback.print_exception(error)
            self._fail_page(page, f"Dewline could not store it ({type(error).__name__})")
            return Outcome.NOTHING

    def _fail_page(self, page: Page, reason: str) -> None:
        self._crash_counts.pop(page.id, None)
        self._ingest.reject_page(page, Verdict(Reason.ERROR, reason), time.time())

    def _take_jobs(
        self, host: Host, policy: DelayPolicy, max_count: int, now: float
    ) -> list[FetchJob]:
        is_logged_in = self.gate.ensure_prerequisites(host, now)
        delay = policy.compute_delay(max(host.delay_state.response_time, 0.001))
        if delay and not host.delay_state.delay:
            host.delay_state = replace(host.delay_state, delay=delay)
        if host.auxiliary_requests and (is_logged_in or host.auxiliary_requests[0].is_prerequisite):
            return self._create_auxiliary_job(host, host.auxiliary_requests.popleft(), now)
        if not is_logged_in:
            return []
        if delay or host.delay_state.failure_count:
            max_count = min(max_count, 1)
        elif host.delay_state.response_time:
            max_count = max(
                min(max_count, 4),
                min(max_count, int(TARGET_LEASE_SECONDS / host.delay_state.response_time)),
            )
        if not (max_count := self._render_stage.limit_page_count(host, max_count)):
            return []
        jobs = []
        for page in map(
            self._database.get_page, self._frontier.take_due_pages(host, max_count, now)
        ):
            if verdict := self.gate.check_request(host, page.url):
                self._ingest.reject_page(page, verdict, now)
            elif self._ingest.apply_fetch_filters(page, now):
                host.in_flight.add(page.id)
                jobs.append(FetchJob(self._build_request(host, page, now), host, page=page))
        return jobs

    def _create_auxiliary_job(
        self, host: Host, auxiliary: AuxiliaryRequest, now: float
    ) -> list[FetchJob]:
        auxiliary.fetch_request.id = next(self._auxiliary_ids)
        url = auxiliary.fetch_request.url
        verdict = self.gate.check_request(host, url, is_prerequisite=auxiliary.is_prerequisite)
        if verdict := verdict or self.gate.check_initiator(host, auxiliary.initiator):
            auxiliary.on_result(FetchResult(auxiliary.fetch_request.id, now, verdict=verdict))
            return []
        if session := self.gate.get_session(host):
            session.authorize_request(auxiliary.fetch_request)
        return [FetchJob(auxiliary.fetch_request, host, auxiliary=auxiliary)]

    def _build_request(self, host: Host, page: Page, now: float) -> FetchRequest:
        request = FetchRequest(page.id, page.url, page.role, isolate=page.id in self._crash_counts)
        directives = self._frontier.hosts.get_robots(host).get_directives(page.url)
        if directives != _NO_DIRECTIVES:
            request.directives = directives
        if self.gate.has_credentials(host):
            self._ingest.discovery.access.mark_confidential(page)
        self._ingest.prepare_request(page, request, now)
        self._render_stage.prepare_request(page, request, now)
        if session := self.gate.get_session(host):
            session.authorize_page_request(request)
        return request
