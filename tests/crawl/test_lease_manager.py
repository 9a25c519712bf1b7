"""Lease expiry and spider timeouts, on an injected clock."""

import pytest

from dewline.crawl.dispatcher import FetchJob
from dewline.crawl.lease_manager import LeaseManager
from dewline.frontier.hosts import Host
from dewline.model.messages import Fault, FetchRequest, FetchResult, Heartbeat, LeaseResult
from dewline.model.settings import Limits, Settings
from dewline.model.states import Role
from dewline.politeness.delay import HostDelayState

START_TIME, SPIDER_CLOCK = 100.0, 5000.0


class Harness:
    """Acts as the manager's pool, dispatcher and clock, with one lease granted to one spider."""

    def __init__(self, request_count=1, failure_count=0):
        self.now = START_TIME
        self.leases, self.killed, self.requeued, self.completed, self.released = [], [], [], [], []
        settings = Settings(limits=Limits(timeout=30, parse_time=20))
        self.manager = LeaseManager(self, self, settings, clock=lambda: self.now)
        state = HostDelayState(response_time=0.5, failure_count=failure_count)
        host = Host(1, "https://example.org", state, paused=False, robots_at=None)
        requests = [FetchRequest(n, f"{host.origin}/{n}", Role.PAGE) for n in range(request_count)]
        self.manager.on_messages("spider", [Heartbeat(SPIDER_CLOCK)])
        self.manager.grant_lease(host, None, [FetchJob(request, host) for request in requests])

    def advance_to(self, elapsed_seconds, stall_seconds=0.0):
        self.now = START_TIME + elapsed_seconds
        self.manager.check_timeouts(stall_seconds)

    def send(self, spider, lease):
        self.leases.append(lease)

    def kill_spider(self, spider):
        self.killed.append(spider)

    def get_credentials(self, host):
        return {}

    def requeue_job(self, job, *, spider_crashed=False):
        self.requeued.append((job.request.id, spider_crashed))

    def on_fetch_result(self, job, result):
        self.completed.append(job.request.id)

    def on_lease_result(self, host, address, lease_result, age):
        self.released.append(lease_result)
        self.release_age = age


def test_crawl_delay_counts_from_the_end_of_the_request_on_the_spiders_clock():
    harness = Harness()
    harness.advance_to(0.5)

    result = LeaseResult(harness.leases[0].id, request_count=1, ended_at=SPIDER_CLOCK + 0.25)
    harness.manager.on_messages("spider", [result])

    assert harness.release_age == 0.25


@pytest.mark.parametrize(
    ("is_dead", "lost_after", "expires_after"),
    [
        (True, 0, 1.0),  # twice the host's response time
        (True, 10, 11.0),
        (False, 0, 35.75),  # start window, request timeout and grace period, from the grant
        (False, 10, 35.75),
    ],
)
def test_lease_of_lost_spider_expires_when_its_request_must_be_over(
    is_dead, lost_after, expires_after
):
    harness = Harness()
    harness.advance_to(lost_after)
    harness.manager.remove_spider("spider", is_dead=is_dead)
    assert harness.requeued == [(0, is_dead)]

    harness.advance_to(expires_after - 0.01)
    assert not harness.released and not harness.manager.is_idle
    harness.advance_to(expires_after + 0.01)
    assert len(harness.released) == 1 and harness.manager.is_idle


@pytest.mark.parametrize(("failure_count", "fault"), [(0, Fault.NONE), (2, Fault.OVERLOADED)])
def test_expired_lease_counts_as_one_request_and_keeps_backoff(failure_count, fault):
    harness = Harness(failure_count=failure_count)
    harness.manager.release_all_leases()
    assert [(result.request_count, result.fault) for result in harness.released] == [(1, fault)]


@pytest.mark.parametrize(
    ("silent_seconds", "stall_seconds", "has_capacity", "is_killed"),
    [
        (2.9, 0, True, False),
        (3.1, 0, False, False),
        (24.9, 0, False, False),
        (25.1, 0, False, True),
        (60, 59, True, False),
    ],
)
def test_silent_spider_gets_no_leases_and_is_then_killed(
    silent_seconds, stall_seconds, has_capacity, is_killed
):
    harness = Harness()
    harness.advance_to(silent_seconds, stall_seconds)
    assert (harness.manager.has_capacity(), bool(harness.killed)) == (has_capacity, is_killed)


def test_start_deadline_is_on_the_spiders_clock():
    assert Harness().leases[0].start_deadline == SPIDER_CLOCK + 0.75


def test_requests_that_were_not_started_are_requeued():
    harness = Harness(request_count=3)
    harness.manager.on_messages("spider", [LeaseResult(harness.leases[0].id, request_count=1)])
    assert harness.requeued == [(1, False), (2, False)]


def test_duplicate_messages_have_no_effect():
    harness = Harness()
    messages = [LeaseResult(harness.leases[0].id, request_count=1), FetchResult(0, 0.0, 200)]
    harness.manager.on_messages("spider", messages * 2)
    assert (len(harness.released), harness.completed, harness.manager.is_idle) == (1, [0], True)
