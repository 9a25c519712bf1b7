"""Deletes versions and captures, and records what other components must then release.

The archive index reads `dropped`, and compaction reads `waste`.
"""

import sqlite3
from collections.abc import Iterable

import msgspec

from dewline.model.units import DAY
from dewline.store.reader import Version
from dewline.store.warc.reader import LOST_CAPTURE

_IN_IDS = "IN (SELECT value FROM json_each(?1))"
# Rows are in time order, so trimming more than were added keeps the table small without a scan.
_TRIM_DROPPED = "DELETE FROM dropped WHERE id IN (SELECT id FROM dropped LIMIT ?) AND at < ?"
# Capture ?2 of page ?1 and the revisits that refer to it, unless something else still needs it.
_SELECT_UNUSED_CAPTURES = """SELECT id FROM captures WHERE page = ?1 AND id >= ?2
    AND id < (
        SELECT coalesce(min(id), 9e18) FROM captures WHERE page = ?1 AND id > ?2 AND NOT revisit)
    AND NOT EXISTS (SELECT 1 FROM versions WHERE page = ?1 AND capture = ?2)
    AND NOT EXISTS (SELECT 1 FROM framesets WHERE page = ?1 AND capture = ?2)"""


def delete_versions(db: sqlite3.Connection, version_ids: list[int], now: float) -> None:
    db.execute(f"DELETE FROM versions WHERE id {_IN_IDS}", [_encode_ids(version_ids)])
    db.execute(_TRIM_DROPPED, (2 * len(version_ids) + 100, now - DAY))
    rows = [(version_id, now) for version_id in version_ids]
    db.executemany("INSERT INTO dropped VALUES (NULL, ?, ?)", rows)


def delete_captures(db: sqlite3.Connection, capture_ids: list[int]) -> None:
    query = f"DELETE FROM captures WHERE id {_IN_IDS} RETURNING file, length"
    db.executemany(
        "INSERT INTO waste VALUES (?, ?) ON CONFLICT DO UPDATE SET bytes = bytes + ?2",
        db.execute(query, [_encode_ids(capture_ids)]).fetchall(),
    )


def delete_superseded_version(db: sqlite3.Connection, version: Version, now: float) -> None:
    """Delete `version`, and its capture unless another version or a frameset shares it."""
    delete_versions(db, [version.id], now)
    if version.capture not in (None, LOST_CAPTURE):
        rows = db.execute(_SELECT_UNUSED_CAPTURES, (version.page, version.capture))
        delete_captures(db, [capture_id for (capture_id,) in rows])


def delete_damaged_data(
    db: sqlite3.Connection, capture_ids: list[int], version_ids: list[int]
) -> set[int]:
    """Delete unreadable captures and versions. Return the IDs of the pages that used them.

    A version whose capture is deleted keeps its text, with LOST_CAPTURE as its capture.
    """
    captures, versions = _encode_ids(capture_ids), _encode_ids(version_ids)
    rows = db.execute(
        f"""SELECT page FROM captures WHERE page NOT NULL AND id {_IN_IDS}
        UNION SELECT page FROM versions WHERE capture {_IN_IDS}
        UNION SELECT id FROM pages WHERE version IN (SELECT value FROM json_each(?2))""",
        (captures, versions),
    ).fetchall()
    db.execute(f"DELETE FROM captures WHERE id {_IN_IDS}", [captures])
    db.execute(f"DELETE FROM versions WHERE id {_IN_IDS}", [versions])
    for table in ("versions", "framesets"):
        statement = f"UPDATE {table} SET capture = ?2 WHERE capture {_IN_IDS}"
        db.execute(statement, (captures, LOST_CAPTURE))
    return {page_id for (page_id,) in rows}


def _encode_ids(ids: Iterable[int]) -> str:
    return msgspec.json.encode(list(ids)).decode()
