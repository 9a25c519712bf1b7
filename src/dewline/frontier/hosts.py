"""Hosts, with the persistent crawl delay state and robots.txt of each."""

import sqlite3
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from math import inf
from typing import Any

from msgspec.structs import astuple

from dewline.model.messages import FetchRequest, FetchResult
from dewline.model.units import DAY
from dewline.politeness.delay import HostDelayState
from dewline.politeness.robots_txt import RobotsTxt

ROBOTS_TTL = DAY
_UPDATE_HOST = """UPDATE hosts SET ready_at = ?, delay = ?, response_time = ?, failures = ?,
    failing_since = ?, error = ?, error_status = ?, is_robots_error = ?, paused = ?, robots_at = ?
    WHERE id = ?"""
_SELECT_HOSTS = """SELECT id, origin, ready_at, delay, response_time, failures, failing_since,
    error, error_status, is_robots_error, paused, robots_at FROM hosts"""


@dataclass(slots=True, eq=False)
class AuxiliaryRequest:
    """A request that is not a page in the crawl database. It is not persisted."""

    fetch_request: FetchRequest
    on_result: Callable[[FetchResult], None]
    is_prerequisite: bool = False  # for robots.txt or a login, which pages must wait for
    initiator: Host | None = None  # the host of the rendered page that makes the request


@dataclass(slots=True, eq=False)
class Host:
    """One origin: scheme, host name and port."""

    id: int
    origin: str
    delay_state: HostDelayState
    paused: bool
    robots_at: float | None
    # The remaining fields are not persisted.
    due: float = inf  # due time of its earliest page
    urgent: bool = False
    auxiliary_requests: deque[AuxiliaryRequest] | None = None
    has_robots_txt: bool | None = None  # None until looked up
    awaiting_robots: bool = False
    awaiting_login: bool = False
    robots_failures: int = 0
    ip_addresses: list[str] = field(default_factory=list)
    address_error: str | None = None  # why its IP addresses are rejected
    resolving: bool = False
    resolved_until: float = 0.0
    lease_count: int = 0
    in_flight: set[int] = field(
        default_factory=set
    )  # IDs of pages that are leased and have no result yet
    max_wait: float | None = None  # overrides the longest crawl delay that a crawl waits for


class HostRegistry:
    def __init__(self, db: sqlite3.Connection, agent: str) -> None:
        self._db, self._agent = db, agent
        self._by_origin: dict[str, Host] = {}
        self._by_id: dict[int, Host] = {}
        self._dirty: set[Host] = set()
        self._parse_robots_cached = lru_cache(maxsize=4096)(self._parse_robots)
        self._allow_all = RobotsTxt(b"", agent)

    def __getitem__(self, host_id: int) -> Host:
        return self._by_id.get(host_id) or next(self._load_hosts("id = ?", host_id))

    def __iter__(self) -> Iterator[Host]:
        return self._load_hosts("1")

    def find_host(self, origin: str) -> Host | None:
        return self._by_origin.get(origin) or next(self._load_hosts("origin = ?", origin), None)

    def get_or_create(self, origin: str) -> Host:
        """Return the host with `origin`, inserting it if it is new."""
        if host := self.find_host(origin):
            return host
        cursor = self._db.execute("INSERT INTO hosts (origin) VALUES (?)", [origin])
        return self[cursor.lastrowid or 0]

    def mark_dirty(self, host: Host) -> None:
        self._dirty.add(host)

    def save_dirty(self) -> None:
        rows = [(*astuple(h.delay_state), h.paused, h.robots_at, h.id) for h in self._dirty]
        self._db.executemany(_UPDATE_HOST, rows)
        self._dirty.clear()

    def get_robots(self, host: Host) -> RobotsTxt:
        """Return the last robots.txt fetched, however old.

        It allows everything if there is none.
        """
        if host.has_robots_txt is None:
            host.has_robots_txt = bool(self._load_robots_body(host.id))
        return (
            self._parse_robots_cached(host.id, host.robots_at)
            if host.has_robots_txt
            else self._allow_all
        )

    def set_robots(self, host: Host, body: bytes, now: float) -> bool:
        """Store `body` as the robots.txt of `host`, and return whether it changed."""
        has_changed = body != self._load_robots_body(host.id)
        if has_changed:
            self._db.execute("REPLACE INTO robots (host, body) VALUES (?, ?)", (host.id, body))
        host.robots_at, host.has_robots_txt = now, bool(body)
        self.mark_dirty(host)
        return has_changed

    def set_robots_denied(self, host: Host, now: float | None) -> float | None:
        """Record that robots.txt was denied at `now`, or with None, that it was not.

        Return when the consecutive denials began, or None if `host` has no stored rules.
        """
        rows = self._db.execute(
            """UPDATE robots SET denied_since = iif(?1 IS NULL, NULL, coalesce(denied_since, ?1))
            WHERE host = ?2 AND length(body) RETURNING denied_since""",
            (now, host.id),
        ).fetchall()
        return rows[0][0] if rows else None

    def expire_robots(self, host: Host) -> None:
        """Force robots.txt to be fetched again before the next request to `host`."""
        host.robots_at = host.robots_at and host.robots_at - ROBOTS_TTL
        self.mark_dirty(host)

    def _load_robots_body(self, host_id: int) -> bytes:
        row = self._db.execute("SELECT body FROM robots WHERE host = ?", [host_id]).fetchone()
        return row[0] if row else b""

    def _parse_robots(self, host_id: int, _as_of: float | None) -> RobotsTxt:
        return RobotsTxt(self._load_robots_body(host_id), self._agent)

    def _load_hosts(self, condition: str, *values: Any) -> Iterator[Host]:
        rows = self._db.execute(f"{_SELECT_HOSTS} WHERE {condition}", values).fetchall()
        for host_id, origin, *delay_fields, paused, robots_at in rows:
            if host_id not in self._by_id:
                host = Host(host_id, origin, HostDelayState(*delay_fields), bool(paused), robots_at)
                self._by_id[host_id] = self._by_origin[origin] = host
            yield self._by_id[host_id]
