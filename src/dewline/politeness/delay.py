"""Computes the crawl delay and the back-off of a host."""

from msgspec import Struct

from dewline.model.messages import Fault, LeaseResult
from dewline.model.units import HOUR

MIN_IP_DELAY = 0.1
RESPONSE_TIME_FACTOR = 5
MAX_BACKOFF = 6 * HOUR
SMOOTHING_FACTOR = 0.3


class DelayPolicy(Struct, frozen=True, gc=False):
    """The operator's `delay` setting and the site's robots.txt `crawl_delay` for one host."""

    delay: float
    crawl_delay: float | None
    is_source_host: bool

    @property
    def is_unthrottled(self) -> bool:
        return self.is_source_host and self.delay == 0

    @property
    def ip_delay(self) -> float:
        return 0.0 if self.is_unthrottled else MIN_IP_DELAY

    def compute_delay(self, response_time: float) -> float:
        adaptive = 0.0 if self.is_unthrottled else RESPONSE_TIME_FACTOR * response_time
        return max(self.delay, self.crawl_delay or 0.0, adaptive)


class HostDelayState(Struct, frozen=True, gc=False):
    """When a host may next be requested, with its response time and consecutive failures."""

    ready_at: float = 0.0
    delay: float = 0.0
    response_time: float = 0.0
    failure_count: int = 0
    failing_since: float | None = None
    error_message: str = ""  # for display
    error_status: int = 0  # the HTTP status of the last failure, if it had one
    is_robots_error: bool = False


def update_delay_state(
    state: HostDelayState, lease_result: LeaseResult, policy: DelayPolicy, now: float
) -> HostDelayState:
    """Return `state` updated for a finished lease. `ready_at` never moves earlier."""
    # A slower response takes effect at once; faster ones are averaged in gradually.
    smoothed = state.response_time + SMOOTHING_FACTOR * (
        lease_result.response_time - state.response_time
    )
    response_time = max(smoothed, lease_result.response_time)
    delay = policy.compute_delay(response_time)
    wait = max(delay, lease_result.retry_after or 0.0)
    if lease_result.fault is Fault.NONE:
        return HostDelayState(max(state.ready_at, now + wait), delay, response_time)
    wait = max(wait, compute_backoff(state.failure_count + 1, policy.delay))
    return HostDelayState(
        ready_at=max(state.ready_at, now + wait),
        delay=delay,
        response_time=response_time,
        failure_count=state.failure_count + 1,
        failing_since=state.failing_since or now,
        error_message=lease_result.error_message,
        error_status=lease_result.error_status,
    )


def compute_backoff(failure_count: int, delay: float) -> float:
    return min(max(1.0, 2 * delay) * 2.0 ** min(failure_count - 1, 30), MAX_BACKOFF)
