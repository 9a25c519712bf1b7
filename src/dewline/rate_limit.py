"""Token-bucket rate limits. A bucket is one number: the time at which it will be full again."""

import sqlite3
import threading
from collections import OrderedDict
from typing import NamedTuple

MAX_BUCKETS_IN_MEMORY = 50_000


def take_tokens(
    full_at: float, now: float, token_count: float, burst: float, refill_seconds: float
) -> tuple[float, float]:
    """Return the bucket's new `full_at` and 0, or its old one and the seconds to wait.

    A `token_count` above `burst` is granted from a full bucket, which then stays empty for longer.
    """
    backlog_seconds = max(full_at - now, 0.0)
    wait_seconds = backlog_seconds + (min(token_count, burst) - burst) * refill_seconds
    if wait_seconds > refill_seconds / 100:  # tolerates rounding
        return full_at, wait_seconds
    return now + backlog_seconds + token_count * refill_seconds, 0.0


class RateLimit(NamedTuple):
    """Allows `burst` tokens at once, then one every `refill_seconds`, across restarts."""

    name: str
    burst: int
    refill_seconds: float

    def try_acquire(
        self, db: sqlite3.Connection, key: str, now: float, token_count: int = 1
    ) -> bool:
        """Take `token_count` tokens from the bucket of `key`. Return False if too few remain."""
        name = f"{self.name} {key}"
        query = "SELECT full_at FROM rate_limits WHERE name = ?"
        (full_at,) = db.execute(query, [name]).fetchone() or (now,)
        full_at, wait_seconds = take_tokens(
            full_at, now, token_count, self.burst, self.refill_seconds
        )
        if not wait_seconds:
            db.execute("REPLACE INTO rate_limits VALUES (?, ?)", (name, full_at))
        return not wait_seconds


class ClientRateLimiter:
    """A bucket in memory for each client, refilled with `per_minute` tokens. Thread-safe."""

    def __init__(self, per_minute: float, burst: float | None = None) -> None:
        self._refill_seconds = 60 / per_minute
        self._burst = burst or max(per_minute / 5, min(per_minute, 10))
        self._full_at: OrderedDict[str, float] = OrderedDict()
        self._lock = threading.Lock()

    def try_acquire(self, client: str, now: float, cost: float = 1) -> float:
        """Charge `cost` tokens to `client` and return 0, or return the seconds to wait."""
        with self._lock:
            self._full_at[client], wait_seconds = take_tokens(
                self._full_at.pop(client, now), now, cost, self._burst, self._refill_seconds
            )
            if len(self._full_at) > MAX_BUCKETS_IN_MEMORY:
                self._full_at.popitem(last=False)
            return wait_seconds
