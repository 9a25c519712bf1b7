"""Fetches the resources of rendered pages as auxiliary requests, through the request gate.

Responses are cached across the pages of one origin, and concurrent requests for one are merged.
"""

import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from dewline.crawl.rendering.store import Dependency
from dewline.frontier.frontier import Frontier
from dewline.frontier.hosts import AuxiliaryRequest, Host
from dewline.model.messages import Fault, FetchRequest, FetchResult
from dewline.model.reasons import Reason, Verdict
from dewline.model.rendering import ResourceRequest
from dewline.model.settings import Settings
from dewline.model.states import Role
from dewline.model.units import MINUTE
from dewline.urls.normalize import get_host, get_origin, normalize_url

STATIC_TTL, DATA_TTL = 10 * MINUTE, MINUTE
MAX_CACHE_BYTES = 64_000_000
ENTRY_OVERHEAD_BYTES = 2000
MAX_WAIT = 2 * MINUTE  # for the crawl delay or back-off of a resource's host
MAX_BACKOFF_WAIT = 10.0  # for the page's own host; a failing third party is not waited for

type OnLoaded = Callable[[FetchResult], None]
type _Key = tuple[Host, ResourceRequest]


class _PendingLoad(NamedTuple):
    host: Host
    auxiliary: AuxiliaryRequest
    callbacks: list[OnLoaded]


class ResourceLoader:
    def __init__(
        self, settings: Settings, frontier: Frontier, on_enqueued: Callable[[], None]
    ) -> None:
        self._settings, self._frontier, self._on_enqueued = settings, frontier, on_enqueued
        self._cache: OrderedDict[_Key, FetchResult] = OrderedDict()
        self._cache_bytes = 0
        self._pending: dict[tuple[_Key, Dependency | None], _PendingLoad] = {}
        self._static_dependencies: dict[Host, dict[str, Dependency]] = {}
        self._generations: dict[Host, int] = {}

    def get_tab_key(self, page_host: Host) -> str:
        """Return a key that changes when a script that tabs of `page_host` have cached does."""
        return f"{page_host.origin} {self._generations.get(page_host, 0)}"

    def get_static_dependency(self, page_host: Host, url: str) -> Dependency | None:
        """Return the version of the script or style sheet at `url` that tabs may have cached."""
        return self._static_dependencies.get(page_host, {}).get(url)

    def load(
        self,
        page_host: Host,
        request: ResourceRequest,
        on_loaded: OnLoaded,
        *,
        fetched_after: float,
        known: Dependency | None = None,
    ) -> None:
        """Call `on_loaded` with the response to `request`, made by a page of `page_host`.

        A cached response is used only if it was fetched later than `fetched_after`. With `known`,
        the request is conditional, and the result may be a 304 with the digest of `known`.
        """
        key, now = (page_host, request), time.time()
        url = normalize_url(request.url)
        if url is None or len(url) > self._settings.limits.url_length:
            on_loaded(_build_failure("its URL is too long, or is not http or https"))
        elif request.body is not None and not self._may_post(page_host, url):
            on_loaded(
                _build_failure("it is a POST request, which needs the site setting allow_post")
            )
        elif (
            (cached := self._cache.get(key))
            and cached.fetched_at
            > max(fetched_after, now - (STATIC_TTL if request.is_static else DATA_TTL))
            and (known or cached.status != 304)
            and not self._frontier.blocks.find_rule(url)
        ):
            self._cache.move_to_end(key)
            on_loaded(cached)
        elif pending := self._pending.get((key, known)):
            pending.callbacks.append(on_loaded)
        else:
            self._enqueue_request(key, url, known, on_loaded)

    def fail_stalled_requests(self, now: float) -> None:
        """Fail the queued requests whose host is paused or will not be requested soon."""
        for (key, known), (host, auxiliary, _) in list(self._pending.items()):
            state, wait = host.delay_state, host.delay_state.ready_at - now
            is_failing = state.failure_count and (host is not key[0] or wait > MAX_BACKOFF_WAIT)
            queue = host.auxiliary_requests
            if queue and (host.paused or is_failing or wait > MAX_WAIT):
                with suppress(ValueError):  # it is in flight
                    queue.remove(auxiliary)
                    message = state.error_message or "its host is paused or has a long crawl delay"
                    self._on_result(key, known, _build_failure(message, Fault.UNREACHABLE))

    def _may_post(self, page_host: Host, url: str) -> bool:
        hosts = get_host(f"{page_host.origin}/"), get_host(url)
        return all(self._settings.get_site(host).allow_post for host in hosts)

    def _enqueue_request(
        self, key: _Key, url: str, known: Dependency | None, on_loaded: OnLoaded
    ) -> None:
        page_host, request = key
        fetch_request = FetchRequest(
            0, url, Role.RESOURCE, headers=dict(request.headers), body=request.body
        )
        if known and request.body is None:
            fetch_request.etag, fetch_request.last_modified = known.etag, known.last_modified
        auxiliary = AuxiliaryRequest(
            fetch_request, partial(self._on_result, key, known), initiator=page_host
        )
        host = self._frontier.hosts.get_or_create(get_origin(url))
        self._pending[key, known] = _PendingLoad(host, auxiliary, [on_loaded])
        self._frontier.enqueue_request(auxiliary)
        self._on_enqueued()

    def _on_result(self, key: _Key, known: Dependency | None, result: FetchResult) -> None:
        result.fetched_at = time.time()  # on this machine's clock, like `fetched_after`
        if known and result.status == 304:
            result.digest = known.digest
        if key[1].is_static and result.status in (200, 304):
            self._track_static_version(key, known, result)
        self._cache_bytes += _get_size(result) - _get_size(self._cache.pop(key, None))
        self._cache[key] = result
        while self._cache_bytes > MAX_CACHE_BYTES:
            (page_host, request), evicted = self._cache.popitem(last=False)
            self._cache_bytes -= _get_size(evicted)
            if self._static_dependencies.get(page_host, {}).pop(request.url, None):
                self._discard_tabs(page_host)
        for callback in self._pending.pop((key, known)).callbacks:
            callback(result)

    def _track_static_version(
        self, key: _Key, known: Dependency | None, result: FetchResult
    ) -> None:
        page_host, request = key
        versions = self._static_dependencies.setdefault(page_host, {})
        if (previous := versions.get(request.url)) and previous.digest != result.digest:
            self._discard_tabs(page_host)
        versions[request.url] = (
            known if known and result.status == 304 else Dependency.from_result(request, result)
        )

    def _discard_tabs(self, page_host: Host) -> None:
        self._generations[page_host] = self._generations.get(page_host, 0) + 1


def is_transient_failure(result: FetchResult) -> bool:
    return bool(result.fault) or result.status >= 500 or result.status == 429


def _build_failure(message: str, fault: Fault = Fault.NONE) -> FetchResult:
    return FetchResult(0, time.time(), fault=fault, verdict=Verdict(Reason.ERROR, message))


def _get_size(result: FetchResult | None) -> int:
    if result is None:
        return 0
    return ENTRY_OVERHEAD_BYTES + (len(result.resource.body) if result.resource else 0)
