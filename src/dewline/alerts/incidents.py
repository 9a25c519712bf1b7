"""Tracks incidents. One opens when first reported, and ends with the first report without it."""

import sqlite3
import time
from collections.abc import Mapping

from dewline.model.units import DAY

INCIDENT_RETENTION = 90 * DAY


class Incidents:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def get_open_subjects(self, kind: str) -> set[str]:
        """Return the subjects of the open incidents of `kind`."""
        query = "SELECT subject FROM incidents WHERE kind = ? AND ended IS NULL"
        return {subject for (subject,) in self._db.execute(query, [kind])}

    def report(self, kind: str, messages_by_subject: Mapping[str, str]) -> None:
        """Replace the open incidents of `kind` with those in `messages_by_subject`."""
        open_subjects, now = self.get_open_subjects(kind), time.time()
        self._db.executemany(
            "INSERT INTO incidents (kind, subject, message, since) VALUES (?, ?, ?, ?)",
            [
                (kind, subject, messages_by_subject[subject], now)
                for subject in messages_by_subject
                if subject not in open_subjects
            ],
        )
        if resolved := open_subjects - messages_by_subject.keys():
            self._db.executemany(
                "UPDATE incidents SET ended = ? WHERE kind = ? AND subject = ? AND ended IS NULL",
                [(now, kind, subject) for subject in resolved],
            )
            self._db.execute("DELETE FROM incidents WHERE ended < ?", [now - INCIDENT_RETENTION])

    def take_unreported(self) -> list[str]:
        """Return the messages of open incidents that were not sent yet, and mark them as sent."""
        query = "SELECT message FROM incidents WHERE ended IS NULL AND NOT is_reported ORDER BY id"
        messages = [message for (message,) in self._db.execute(query)]
        if messages:
            self._db.execute("UPDATE incidents SET is_reported = 1 WHERE ended IS NULL")
        return messages
