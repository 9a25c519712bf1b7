"""Records access terms in the WARC files, so that importing the files restores them.

A response does not show that it needed a login, or that its page was later blocked or banned.
Each commit therefore appends a metadata record with the terms that changed. A page's terms are
also repeated in every file that has one of its captures, so that each file is safe by itself.
"""

import sqlite3
import time

import msgspec
from msgspec import Struct

from dewline.model.reasons import Reason
from dewline.model.states import WITHDRAWN, State

TERMS_MEDIA_TYPE = "application/vnd.dewline.terms+json"
MAX_TERMS_PER_RECORD = 10_000

# A cited page is out of scope: only its title may be used.
_WITHHELD_STATES = ", ".join(f"'{state}'" for state in sorted({*WITHDRAWN, State.CITED}))
_UPSERT = """ON CONFLICT DO UPDATE
    SET private = excluded.private, withheld = excluded.withheld, at = excluded.at, file = NULL
    WHERE (private, withheld) IS NOT (excluded.private, excluded.withheld)"""
# A public page that is not withheld needs a row only to cancel an earlier one.
_UPDATE_PAGE_TERMS = f"""INSERT INTO archived_terms
    SELECT url, private, iif(state IN ({_WITHHELD_STATES}), reason, NULL), ?, NULL FROM pages
    WHERE {{}} AND (private OR state IN ({_WITHHELD_STATES})
        OR EXISTS (SELECT 1 FROM archived_terms WHERE target = url)) {_UPSERT}"""
_AMONG_IDS = "id IN (SELECT value FROM json_each(?))"


class Terms(Struct, omit_defaults=True, gc=False):
    """The terms of one URL or block. For each target, those with the latest `at` apply."""

    target: str
    at: float
    private: bool = False
    withheld: str | None = None  # a reason code

    @property
    def is_block(self) -> bool:
        return not self.target.startswith(("http://", "https://", "file://"))


class TermsLog:
    """Tracks which terms have yet to be written. `WarcWriter` writes them."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._captured_page_ids: list[int] = []
        row = db.execute("SELECT value FROM meta WHERE name = 'terms_cursor'").fetchone()
        self._cursor: int = row[0] if row else -1  # in the change log
        if row is None:  # a new collection, or one that was migrated from format 1
            for (target,) in db.execute("SELECT target FROM blocks").fetchall():
                self.record_block(target, is_blocked=True)

    def record_block(self, target: str, *, is_blocked: bool) -> None:
        row = target, Reason.BLOCKED.value if is_blocked else None, time.time()
        self._db.execute(f"INSERT INTO archived_terms VALUES (?, 0, ?, ?, NULL) {_UPSERT}", row)

    def on_page_captured(self, page_id: int) -> None:
        self._captured_page_ids.append(page_id)

    def on_file_deleted(self, file_id: int) -> None:
        self._db.execute("UPDATE archived_terms SET file = NULL WHERE file = ?", [file_id])

    def collect_changes(self, open_file_id: int | None) -> bool:
        """Find the terms that must be written, and return whether there are any."""
        db, now = self._db, time.time()
        (cursor,) = db.execute(
            "SELECT coalesce(max(seq), 0) FROM pages WHERE seq NOT NULL"
        ).fetchone()
        if cursor != self._cursor:
            db.execute(_UPDATE_PAGE_TERMS.format("seq > ?"), (now, self._cursor))
            db.execute("REPLACE INTO meta VALUES ('terms_cursor', ?)", [cursor])
            self._cursor = cursor
        if self._captured_page_ids:
            page_ids, self._captured_page_ids = str(self._captured_page_ids), []
            db.execute(_UPDATE_PAGE_TERMS.format(_AMONG_IDS), (now, page_ids))
            db.execute(
                f"""UPDATE archived_terms SET file = NULL
                WHERE target IN (SELECT url FROM pages WHERE {_AMONG_IDS}) AND +file != ?""",
                (page_ids, open_file_id),
            )
        return bool(db.execute("SELECT 1 FROM archived_terms WHERE file IS NULL").fetchone())

    def take_batch(self, file_id: int) -> bytes:
        """Mark some unwritten terms as written to `file_id`, and return them as JSON Lines."""
        rows = self._db.execute(
            """UPDATE archived_terms SET file = ?
            WHERE target IN (SELECT target FROM archived_terms WHERE file IS NULL LIMIT ?)
            RETURNING target, at, private, withheld""",
            (file_id, MAX_TERMS_PER_RECORD),
        )
        terms = [Terms(url, at, bool(private), withheld) for url, at, private, withheld in rows]
        return msgspec.json.Encoder().encode_lines(terms)


def decode_terms(block: bytes) -> list[Terms]:
    """Parse the block of a metadata record. Raise msgspec.DecodeError if it is malformed."""
    return msgspec.json.Decoder(Terms).decode_lines(block)
