"""Stores the rules that a quality detector has learned about each host."""

import sqlite3
from collections.abc import Mapping
from functools import lru_cache

import msgspec

HOST_CACHE_SIZE = 1024


class HostRuleStore[T]:
    def __init__(self, db: sqlite3.Connection, topic: str, details: type[T]) -> None:
        self._db, self._topic, self._type = db, topic, details
        self._load_cached = lru_cache(maxsize=HOST_CACHE_SIZE)(self._load_rules)
        # Most hosts have no rule, and then cost neither a query nor a cache entry.
        rows = db.execute("SELECT DISTINCT host FROM findings WHERE topic = ?", [topic])
        self._host_ids = {host_id for (host_id,) in rows}

    def get_rules(self, host_id: int) -> Mapping[str, T]:
        """Return the rules of a host, by subject."""
        return self._load_cached(host_id) if host_id in self._host_ids else {}

    def save(self, host_id: int, subject: str, details: T, evidence: str = "") -> None:
        """Store a rule. It appears in the site report if it has an `evidence` message."""
        self._host_ids.add(host_id)
        self._load_cached(host_id)[subject] = details
        row = host_id, self._topic, subject, evidence, msgspec.msgpack.encode(details)
        self._db.execute("REPLACE INTO findings VALUES (?, ?, ?, ?, ?)", row)

    def remove(self, host_id: int, subject: str) -> None:
        self._load_cached(host_id).pop(subject, None)
        query = "DELETE FROM findings WHERE host = ? AND topic = ? AND subject = ?"
        self._db.execute(query, (host_id, self._topic, subject))

    def remove_all(self, host_id: int) -> None:
        for subject in list(self.get_rules(host_id)):
            self.remove(host_id, subject)

    def list_keys(self) -> list[tuple[int, str]]:
        """Return the host ID and subject of every rule on this topic."""
        query = "SELECT host, subject FROM findings WHERE topic = ?"
        return self._db.execute(query, [self._topic]).fetchall()

    def _load_rules(self, host_id: int) -> dict[str, T]:
        query = "SELECT subject, details FROM findings WHERE host = ? AND topic = ?"
        rows = self._db.execute(query, (host_id, self._topic))
        return {subject: msgspec.msgpack.decode(data, type=self._type) for subject, data in rows}
