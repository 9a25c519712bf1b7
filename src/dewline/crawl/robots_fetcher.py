"""Fetches each host's robots.txt, and decides what its response means (RFC 9309)."""

import time
from functools import partial

from msgspec.structs import replace

from dewline.frontier.frontier import Frontier
from dewline.frontier.hosts import ROBOTS_TTL, AuxiliaryRequest, Host
from dewline.ingest.pipeline import IngestPipeline
from dewline.ingest.restrictions import RestrictionEnforcer
from dewline.model.messages import FetchRequest, FetchResult
from dewline.model.states import Role
from dewline.model.units import DAY
from dewline.politeness.delay import compute_backoff
from dewline.politeness.robots_txt import is_html_page
from dewline.urls.normalize import normalize_url

MAX_REDIRECTS = 10
MAX_UNREACHABLE_TIME = 30 * DAY  # after this, crawling resumes with the last known rules
MAX_DENIED_TIME = 7 * DAY  # after this, a robots.txt that cannot be accessed counts as absent


class RobotsFetcher:
    def __init__(
        self, frontier: Frontier, restrictions: RestrictionEnforcer, ingest: IngestPipeline
    ) -> None:
        self._frontier, self._hosts = frontier, frontier.hosts
        self._restrictions, self._ingest = restrictions, ingest

    def ensure_requested(self, host: Host, now: float) -> None:
        """Queue a request for the robots.txt of `host`, unless the stored copy is fresh."""
        is_fresh = host.robots_at and 0 <= now - host.robots_at < ROBOTS_TTL
        is_queued = host.auxiliary_requests and host.auxiliary_requests[0].is_prerequisite
        if not (is_fresh or is_queued or host.awaiting_robots):
            host.awaiting_robots = True
            self._enqueue_request(host, f"{host.origin}/robots.txt", redirect_count=0)

    def _enqueue_request(self, host: Host, url: str, redirect_count: int) -> None:
        on_result = partial(self._on_result, host, url, redirect_count)
        request = AuxiliaryRequest(FetchRequest(0, url, Role.FILE), on_result, is_prerequisite=True)
        self._frontier.enqueue_request(request)

    def _on_result(self, host: Host, url: str, redirect_count: int, result: FetchResult) -> None:
        now, status = time.time(), result.status
        location = result.location if 300 <= status < 400 else None
        if location and redirect_count < MAX_REDIRECTS and (target := normalize_url(location, url)):
            self._enqueue_request(host, target, redirect_count + 1)
            return
        host.awaiting_robots = False
        is_absent = status == 204 or (300 <= status < 500 and status != 429)
        if is_absent or (status in (200, 203) and not result.verdict):
            self._apply_response(host, result, now)
        elif status and now - (host.delay_state.failing_since or now) > MAX_UNREACHABLE_TIME:
            host.robots_at = now
        else:
            self._back_off(host, result, now)
        self._hosts.mark_dirty(host)
        self._frontier.workbench.schedule_host(host)

    def _apply_response(self, host: Host, result: FetchResult, now: float) -> None:
        host.robots_failures = 0
        # A firewall, an expired login or a maintenance page does not withdraw the site's rules.
        is_denied = result.status in (401, 403) or is_html_page(result.body)
        denied_since = self._hosts.set_robots_denied(host, now if is_denied else None)
        if denied_since and now - denied_since < MAX_DENIED_TIME:
            host.robots_at = now
        else:
            self._restrictions.update_robots(
                host, replace(result, body=b"") if is_denied else result, now
            )
        state = host.delay_state
        delay = self._frontier.get_delay_policy(host).compute_delay(state.response_time)
        host.delay_state = replace(state, delay=delay, ready_at=max(state.ready_at, now + delay))

    def _back_off(self, host: Host, result: FetchResult, now: float) -> None:
        """A failing robots.txt may hide a ban, so nothing else is requested until it is read."""
        host.robots_failures += 1
        state, status = host.delay_state, result.status
        message = result.verdict.message if result.verdict else f"it answered {status}"
        failure_count = max(state.failure_count, host.robots_failures)
        backoff = compute_backoff(failure_count, self._frontier.get_delay_policy(host).delay)
        host.delay_state = replace(
            state,
            ready_at=max(state.ready_at, now + backoff),
            failure_count=failure_count,
            failing_since=state.failing_since or now,
            error_status=status,
            is_robots_error=bool(status),
            error_message=f"robots.txt cannot be read: {message}" if status else message,
        )
        self._ingest.on_host_unreachable(host, now)
