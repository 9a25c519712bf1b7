"""Persists the change statistics of each host."""

import sqlite3
from functools import cache

import msgspec

from dewline.freshness.revisit.statistics import HostChangeStats

_decode = msgspec.msgpack.Decoder(HostChangeStats).decode


class HostStatsStore:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._load_cached = cache(self._load_stats)

    def get_stats(self, host_id: int, now: float) -> HostChangeStats:
        return self._load_cached(host_id).apply_decay(now)

    def save_stats(self, host_id: int, stats: HostChangeStats) -> None:
        row = host_id, msgspec.msgpack.encode(stats)
        self._db.execute("REPLACE INTO host_stats VALUES (?, ?)", row)

    def _load_stats(self, host_id: int) -> HostChangeStats:
        row = self._db.execute("SELECT packed FROM host_stats WHERE host = ?", [host_id]).fetchone()
        return _decode(row[0]) if row else HostChangeStats()
