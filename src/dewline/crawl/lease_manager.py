"""Tracks each spider's leases, so that no request is lost with a spider or counted twice."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from math import inf

from dewline.crawl.dispatcher import Dispatcher, FetchJob
from dewline.frontier.hosts import Host
from dewline.frontier.workbench import AddressQueue
from dewline.model.messages import Fault, FetchResult, Heartbeat, Lease, LeaseResult, Message
from dewline.model.settings import Settings
from dewline.spider.pool import SpiderPool

START_WINDOW = 0.75  # seconds in which a lease's requests may start, so `block` acts within 1 s
MAX_LEASE_SIZE = 32  # requests in one lease, for a host with no crawl delay
SPIDER_CAPACITY = 400  # maximum load of one spider, in weighted in-flight requests
BATCH_WEIGHT = 3  # a batched request returns at once, so it costs CPU rather than waiting time
HEARTBEAT_TIMEOUT = 3.0  # a spider that has been silent for this long gets no new leases
GRACE_PERIOD = 5.0


@dataclass(slots=True)
class _ActiveLease:
    host: Host
    address: AddressQueue
    jobs: list[FetchJob]
    granted_at: float
    expires_at: float = inf  # set when its spider is lost


@dataclass(slots=True)
class SpiderState:
    """The URL server's record of one spider."""

    clock_offset: float = 0.0  # lower bound of the spider's clock minus ours
    last_message_at: float = 0.0
    load: int = 0
    result_count: int = 0
    leases: dict[int, _ActiveLease] = field(default_factory=dict)
    jobs: dict[int, FetchJob] = field(default_factory=dict)

    def has_capacity(self, now: float) -> bool:
        return self.load < SPIDER_CAPACITY and now - self.last_message_at < HEARTBEAT_TIMEOUT


class LeaseManager:
    def __init__(
        self,
        pool: SpiderPool,
        dispatcher: Dispatcher,
        settings: Settings,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._pool, self._dispatcher, self._limits = pool, dispatcher, settings.limits
        self.spiders: dict[str, SpiderState] = {}
        self._lease_ids = count(1)
        self._clock = clock
        self._orphaned_leases: list[_ActiveLease] = []  # those of lost spiders

    @property
    def in_flight_count(self) -> int:
        return sum(len(state.jobs) for state in self.spiders.values())

    @property
    def is_idle(self) -> bool:
        has_work = any(state.jobs or state.leases for state in self.spiders.values())
        return not (has_work or self._orphaned_leases)

    def get_active_hosts(self) -> set[Host]:
        return {job.host for state in self.spiders.values() for job in state.jobs.values()}

    def has_capacity(self) -> bool:
        now = self._clock()
        return any(state.has_capacity(now) for state in self.spiders.values())

    def grant_lease(self, host: Host, address: AddressQueue, jobs: list[FetchJob]) -> None:
        now = self._clock()
        name = self._choose_spider(host, now, is_batch=len(jobs) > 1)
        state = self.spiders[name]
        lease = Lease(
            id=next(self._lease_ids),
            ip_addresses=host.ip_addresses,
            requests=[job.request for job in jobs],
            credentials=self._dispatcher.get_credentials(host),
            start_deadline=now + state.clock_offset + START_WINDOW,
        )
        state.leases[lease.id] = _ActiveLease(host, address, jobs, now)
        for job in jobs:
            job.weight = BATCH_WEIGHT if len(jobs) > 1 else 1
            state.load += job.weight
            state.jobs[job.request.id] = job
        self._pool.send(name, lease)

    def on_messages(self, spider: str, messages: list[Message]) -> None:
        """Process `messages` from `spider`. A duplicate message has no effect."""
        state = self.spiders.get(spider) or self.spiders.setdefault(spider, SpiderState())
        state.last_message_at = now = self._clock()
        for message in messages:
            if isinstance(message, FetchResult):
                if job := self._remove_job(state, message.request_id):
                    state.result_count += 1
                    self._dispatcher.on_fetch_result(job, message)
            elif isinstance(message, Heartbeat):
                offset = message.clock - now
                # Latency only lowers the measured offset; the decay allows for clock drift.
                is_first = not state.clock_offset
                state.clock_offset = offset if is_first else max(offset, state.clock_offset - 0.001)
            elif isinstance(message, LeaseResult) and (
                lease := state.leases.pop(message.lease_id, None)
            ):
                for job in lease.jobs[message.request_count :]:
                    self._remove_job(state, job.request.id)
                    self._dispatcher.requeue_job(job)
                # The offset is a lower bound, so the request ended at least this long ago.
                age = max(now - (message.ended_at - state.clock_offset), 0.0)
                self._dispatcher.on_lease_result(lease.host, lease.address, message, age)

    def remove_spider(self, spider: str, *, is_dead: bool) -> None:
        """Requeue the jobs of `spider`. Its hosts stay leased until it can no longer use them."""
        if state := self.spiders.pop(spider, None):
            for job in state.jobs.values():
                self._dispatcher.requeue_job(job, spider_crashed=is_dead)
            for lease in state.leases.values():
                lease.expires_at = self._compute_expiry(lease, is_dead=is_dead)
                self._orphaned_leases.append(lease)

    def release_all_leases(self) -> None:
        """Expire every lease, so that each host's next fetch time is saved at shutdown."""
        for spider in list(self.spiders):
            self.remove_spider(spider, is_dead=True)
        self._expire_leases(inf)

    def check_timeouts(self, stall_seconds: float) -> None:
        """Kill unresponsive spiders and expire orphaned leases.

        `stall_seconds` is how long the event loop was blocked, and does not count toward a timeout.
        """
        now = self._clock()
        for name, state in list(self.spiders.items()):
            state.last_message_at += stall_seconds
            if now - state.last_message_at > self._limits.parse_time + GRACE_PERIOD:
                self._pool.kill_spider(name)
            for lease in state.leases.values():
                if now - lease.granted_at > START_WINDOW:  # only one request is left, waiting
                    for job in lease.jobs:
                        if state.jobs.get(job.request.id) is job:
                            state.load, job.weight = state.load - job.weight + 1, 1
        self._expire_leases(now)

    def _expire_leases(self, before: float) -> None:
        expired = [lease for lease in self._orphaned_leases if lease.expires_at < before]
        self._orphaned_leases = [
            lease for lease in self._orphaned_leases if lease.expires_at >= before
        ]
        for lease in expired:
            self._expire_lease(lease)

    def _compute_expiry(self, lease: _ActiveLease, *, is_dead: bool) -> float:
        if is_dead:  # the server may still be processing the last request
            return self._clock() + 2 * lease.host.delay_state.response_time
        # By then the last request that the lease allowed has timed out.
        return lease.granted_at + START_WINDOW + self._limits.timeout + GRACE_PERIOD

    def _choose_spider(self, host: Host, now: float, *, is_batch: bool) -> str:
        """Prefer the spider with an open connection to `host`; give a batch to the least loaded."""
        names = list(self.spiders)
        preferred = names[host.id % len(names)]
        if not is_batch and self.spiders[preferred].has_capacity(now):
            return preferred
        return min(
            names, key=lambda n: (not self.spiders[n].has_capacity(now), self.spiders[n].load)
        )

    def _remove_job(self, state: SpiderState, request_id: int) -> FetchJob | None:
        if job := state.jobs.pop(request_id, None):
            state.load -= job.weight
        return job

    def _expire_lease(self, lease: _ActiveLease) -> None:
        """Release a lease whose result is unknown, as if it had made one request."""
        delay_state = lease.host.delay_state
        fault = Fault.OVERLOADED if delay_state.failure_count else Fault.NONE
        lease_result = LeaseResult(
            0,
            1,
            delay_state.response_time,
            fault,
            delay_state.error_message,
            error_status=delay_state.error_status,
        )
        self._dispatcher.on_lease_result(lease.host, lease.address, lease_result, 0.0)
