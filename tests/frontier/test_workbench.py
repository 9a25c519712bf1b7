"""Workbench invariants under arbitrary event orders, on a simulated clock."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from dewline.frontier.hosts import Host
from dewline.frontier.workbench import Workbench
from dewline.model.messages import Fault, LeaseResult
from dewline.model.units import HOUR
from dewline.politeness.delay import MIN_IP_DELAY, DelayPolicy, HostDelayState, update_delay_state

DELAY_POLICY = DelayPolicy(delay=1.0, crawl_delay=None, is_source_host=False)
LEASE_RESULTS = st.builds(
    LeaseResult,
    lease_id=st.just(0),
    request_count=st.just(1),
    response_time=st.floats(0, 3),
    fault=st.sampled_from(Fault),
    retry_after=st.none() | st.floats(0, 100),
)
EVENTS = st.one_of(
    st.tuples(st.just("work"), st.integers(0, 5), st.booleans()),
    st.tuples(st.just("answer"), st.integers(0, 5), LEASE_RESULTS),
    st.tuples(st.just("wait"), st.floats(0, 5), st.none()),
)


class Simulation:
    def __init__(self, connections):
        self.workbench, self.connections = Workbench(connections), connections
        self.hosts = [
            Host(
                n, f"http://{n}", HostDelayState(delay=1), False, None, ip_addresses=[f"ip{n % 2}"]
            )
            for n in range(6)
        ]
        self.now, self.pending_counts, self.active_leases, self.last_used = (
            1000.0,
            Counter(),
            [],
            {},
        )

    def add_work(self, host, urgent):
        self.pending_counts[host] += 1
        host.due, host.urgent = self.now, urgent
        self.workbench.schedule_host(host)

    def lease_all(self):
        while ready_host := self.workbench.take_ready_host(self.now):
            host, address = ready_host
            assert self.now >= host.delay_state.ready_at
            assert self.now >= self.last_used.get(address.key, 0) + MIN_IP_DELAY
            assert all(other is not host for other, _ in self.active_leases)
            assert sum(other is address for _, other in self.active_leases) < self.connections
            self.pending_counts[host] -= 1
            host.due = self.now if self.pending_counts[host] else float("inf")
            self.last_used[address.key] = self.now
            self.active_leases.append(ready_host)
            self.workbench.acquire_lease(host, address, MIN_IP_DELAY, self.now)

    def finish_lease(self, index, outcome):
        host, address = self.active_leases.pop(index % len(self.active_leases))
        host.delay_state = update_delay_state(host.delay_state, outcome, DELAY_POLICY, self.now)
        min_delay = max(1.0, 5 * outcome.response_time, outcome.retry_after or 0)
        assert host.delay_state.ready_at >= self.now + min_delay
        self.last_used[address.key] = self.now
        self.workbench.release_lease(host, address, MIN_IP_DELAY, self.now)


@given(st.integers(1, 3), st.lists(EVENTS, max_size=60))
def test_workbench_honours_delays_and_starves_no_host(connections, events):
    simulation = Simulation(connections)
    for event, value, detail in events:
        if event == "work":
            simulation.add_work(simulation.hosts[value], detail)
        elif event == "wait":
            simulation.now += value
        elif simulation.active_leases:
            simulation.finish_lease(value, detail)
        simulation.lease_all()

    while simulation.active_leases or simulation.workbench.get_next_wake_time() < float("inf"):
        while simulation.active_leases:
            simulation.finish_lease(0, LeaseResult(0, 1))
        if simulation.workbench.get_next_wake_time() < float("inf"):
            simulation.now = max(simulation.now, simulation.workbench.get_next_wake_time())
        simulation.lease_all()
    assert not +simulation.pending_counts


def test_backoff_doubles_to_limit_and_resets_on_success():
    delay_state, delays = HostDelayState(), []
    for _ in range(20):
        now = delay_state.ready_at
        delay_state = update_delay_state(
            delay_state, LeaseResult(0, 1, fault=Fault.OVERLOADED), DELAY_POLICY, now
        )
        delays.append(delay_state.ready_at - now)

    assert delays[:4] == [2, 4, 8, 16] and delays[-1] == 6 * HOUR
    assert (
        update_delay_state(
            delay_state, LeaseResult(0, 1), DELAY_POLICY, delay_state.ready_at
        ).ready_at
        == delay_state.ready_at + 1
    )


def test_zero_delay_applies_only_to_seed_hosts_and_not_over_crawl_delay():
    assert DelayPolicy(0, None, is_source_host=True).compute_delay(0.2) == 0
    assert DelayPolicy(0, None, is_source_host=False).compute_delay(0.2) == 1
    assert DelayPolicy(0, 86400, is_source_host=True).compute_delay(0.2) == 86400
