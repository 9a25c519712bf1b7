"""The workbench selects the next host to fetch from. No I/O: times are passed as arguments.

Invariant: a host is returned only when its crawl delay and the delay of its IP address have
elapsed, and the address has a free connection. A host waits on a timer, then in the queue of its
address; an address waits on a timer, then in the ready queue.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush
from itertools import count
from math import inf

from dewline.frontier.hosts import Host


@dataclass(slots=True, eq=False)
class AddressQueue:
    key: str
    ready_at: float = 0.0
    lease_count: int = 0
    hosts: deque[Host] = field(default_factory=deque)
    is_scheduled: bool = False  # it has a timer or is in the ready queue


class Workbench:
    def __init__(self, max_connections: int) -> None:
        self._max_connections = max_connections
        self._addresses: dict[str, AddressQueue] = {}
        self._timers: list[tuple[float, int, Host | AddressQueue]] = []
        self._waiting: dict[Host, float] = {}  # a timer with a different time is stale
        self._queued: dict[Host, AddressQueue] = {}
        self._ready: deque[AddressQueue] = deque()
        self._sequence = count()

    def schedule_host(self, host: Host) -> None:
        """Reschedule `host` after its due time, delay state or IP address changed."""
        if address := self._queued.get(host):
            if host.urgent and address.hosts[0] is not host:
                _move_to_front(address.hosts, host)
            if host.urgent and address in self._ready:
                _move_to_front(self._ready, address)
            return
        fetch_time = get_next_fetch_time(host)
        if fetch_time < self._waiting.get(host, inf):
            self._waiting[host] = fetch_time
            heappush(self._timers, (fetch_time, next(self._sequence), host))
            if len(self._timers) > 4 * (len(self._waiting) + len(self._addresses)):
                self._drop_stale_timers()

    def take_ready_host(self, now: float) -> tuple[Host, AddressQueue] | None:
        """Return the next host that may be fetched from.

        Follow with `acquire_lease` or `return_host`.
        """
        self._fire_timers(now)
        while self._ready:
            address = self._ready.popleft()
            address.is_scheduled = False
            if address.ready_at > now:
                self._schedule_address(address, now)
                continue
            host = address.hosts.popleft()
            del self._queued[host]
            if get_next_fetch_time(host) <= now and _get_queue_key(host) == address.key:
                return host, address
            self.return_host(host, address, now)
        return None

    def return_host(self, host: Host, address: AddressQueue, now: float) -> None:
        self._schedule_address(address, now)
        self.schedule_host(host)

    def acquire_lease(
        self, host: Host, address: AddressQueue, address_delay: float, now: float
    ) -> None:
        host.lease_count += 1
        address.lease_count += 1
        address.ready_at = now + address_delay
        self.return_host(host, address, now)

    def release_lease(
        self, host: Host, address: AddressQueue, address_delay: float, now: float
    ) -> None:
        host.lease_count -= 1
        address.lease_count -= 1
        address.ready_at = max(address.ready_at, now + address_delay)
        self.return_host(host, address, now)

    def shift_times(self, seconds: float) -> None:
        for address in self._addresses.values():
            address.ready_at += seconds
        self._waiting = {host: fetch_time + seconds for host, fetch_time in self._waiting.items()}
        self._timers = [
            (fetch_time + seconds, sequence_number, waiter)
            for fetch_time, sequence_number, waiter in self._timers
        ]

    def get_next_wake_time(self) -> float:
        """Return the earliest time at which `take_ready_host` may return a host, unless a lease
        ends first.
        """
        return 0.0 if self._ready else self._timers[0][0] if self._timers else inf

    def iter_hosts_with_work(self, now: float) -> Iterator[Host]:
        """Yield the hosts that have a due request, including those still in their crawl delay."""
        yield from self._queued
        yield from (host for host in self._waiting if host.auxiliary_requests or host.due <= now)

    def _fire_timers(self, now: float) -> None:
        while self._timers and self._timers[0][0] <= now:
            fetch_time, _, waiter = heappop(self._timers)
            if isinstance(waiter, AddressQueue):
                waiter.is_scheduled = False
                self._schedule_address(waiter, now)
            elif self._waiting.get(waiter) == fetch_time:
                del self._waiting[waiter]
                if get_next_fetch_time(waiter) <= now:
                    self._enqueue_host(waiter, now)
                else:
                    self.schedule_host(waiter)

    def _enqueue_host(self, host: Host, now: float) -> None:
        key = _get_queue_key(host)
        address = self._addresses.get(key) or self._addresses.setdefault(key, AddressQueue(key))
        (address.hosts.appendleft if host.urgent else address.hosts.append)(host)
        self._queued[host] = address
        self._schedule_address(address, now)

    def _schedule_address(self, address: AddressQueue, now: float) -> None:
        if (
            address.is_scheduled
            or not address.hosts
            or address.lease_count >= self._max_connections
        ):
            return
        address.is_scheduled = True
        if address.ready_at > now:
            heappush(self._timers, (address.ready_at, next(self._sequence), address))
        else:
            (self._ready.appendleft if address.hosts[0].urgent else self._ready.append)(address)

    def _drop_stale_timers(self) -> None:
        self._timers = [
            (fetch_time, next(self._sequence), host) for host, fetch_time in self._waiting.items()
        ] + [timer for timer in self._timers if isinstance(timer[2], AddressQueue)]
        heapify(self._timers)


def get_next_fetch_time(host: Host) -> float:
    # A crawl delay starts when a request ends, so a host that has one gets one lease at a time.
    if (
        host.paused
        or host.resolving
        or (host.lease_count and (host.delay_state.delay or host.delay_state.failure_count))
    ):
        return inf
    if host.awaiting_robots or host.awaiting_login:
        due = 0.0 if host.auxiliary_requests and host.auxiliary_requests[0].is_prerequisite else inf
    else:
        due = 0.0 if host.auxiliary_requests else host.due
    return max(due, host.delay_state.ready_at)


def _get_queue_key(host: Host) -> str:
    """Return the IP address of `host`, or its origin if it is unresolved or behind a proxy."""
    return host.ip_addresses[0] if host.ip_addresses else host.origin


def _move_to_front[T](queue: deque[T], item: T) -> None:
    queue.remove(item)
    queue.appendleft(item)
