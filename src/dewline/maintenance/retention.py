"""Deletes old versions and captures.

Each has an expiry: the time when it was superseded. Deleting what expired before a cutoff leaves
the collection readable as of any time after the cutoff.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from math import exp, inf, log1p
from typing import NamedTuple

from dewline.jobs import Steps
from dewline.store.deletion import delete_captures, delete_versions

PAGES_PER_STEP = 200
AGE_BUCKET_RESOLUTION = 100  # Buckets per factor of e in age.
_VERSIONS_QUERY = """SELECT page, id, at, significant, capture, length(packed),
    EXISTS (SELECT 1 FROM pages WHERE version = versions.id AND content NOT NULL)
    FROM versions WHERE page BETWEEN ? AND ? ORDER BY page, at, id"""
_CAPTURES_QUERY = """SELECT page, id, at, revisit, file, length,
    EXISTS (SELECT 1 FROM framesets f WHERE f.page = captures.page AND capture = captures.id)
    FROM captures WHERE {} ORDER BY page, id"""
_LIVE_PAGES_QUERY = (
    "SELECT id FROM pages WHERE id BETWEEN ? AND ? AND coalesce(content, digest) NOT NULL"
)


class _VersionRow(NamedTuple):
    id: int
    at: float
    significant: bool
    capture: int | None
    size: int
    is_current: bool  # It is the current version of some page.


class _CaptureRow(NamedTuple):
    id: int
    at: float
    revisit: bool
    file: int
    size: int
    is_current: bool  # It is the current capture of a frameset.


class _ExpiringItem(NamedTuple):
    expiry: float
    id: int
    size: int
    file: int | None  # None for a version


def drop_expired(db: sqlite3.Connection, cutoff: float, now: float) -> Steps[int]:
    """Delete the items that expired before `cutoff`. Returns the bytes of the deleted versions."""
    freed_bytes = 0
    for items in _iter_item_batches(db):
        expired = [item for item in items if item.expiry < cutoff]
        delete_versions(db, [item.id for item in expired if item.file is None], now)
        delete_captures(db, [item.id for item in expired if item.file is not None])
        freed_bytes += sum(item.size for item in expired if item.file is None)
        yield None
    return freed_bytes


def find_cutoff(db: sqlite3.Connection, excess_bytes: int, now: float) -> Steps[float | None]:
    """Return the earliest cutoff that frees `excess_bytes` of local disk, or as much as possible.

    Returns None if nothing can be freed.
    """
    remote = {file for (file,) in db.execute("SELECT id FROM warc_files WHERE remote NOT NULL")}
    by_age: Counter[int] = Counter()
    for items in _iter_item_batches(db):
        for item in items:
            if item.expiry < now and item.file not in remote:
                by_age[int(AGE_BUCKET_RESOLUTION * log1p(now - item.expiry))] += item.size
        yield None
    for bucket in sorted(by_age, reverse=True):
        excess_bytes -= by_age[bucket]
        if excess_bytes <= 0:
            return now - (exp(bucket / AGE_BUCKET_RESOLUTION) - 1)
    return now if by_age else None


def _iter_item_batches(db: sqlite3.Connection) -> Iterator[list[_ExpiringItem]]:
    """Yield batches of items. Each is read at once, so it is consistent within its step."""
    (last_page,) = db.execute("SELECT coalesce(max(id), 0) FROM pages").fetchone()
    for first in range(1, last_page + 1, PAGES_PER_STEP):
        id_range = first, first + PAGES_PER_STEP - 1
        versions, captures = defaultdict(list), defaultdict(list)
        for page, *row in db.execute(_VERSIONS_QUERY, id_range):
            versions[page].append(_VersionRow(*row))
        for page, *row in db.execute(_CAPTURES_QUERY.format("page BETWEEN ? AND ?"), id_range):
            captures[page].append(_CaptureRow(*row))
        live_page_ids = {page for (page,) in db.execute(_LIVE_PAGES_QUERY, id_range)}
        yield [
            item
            for page in {*versions, *captures}
            for item in _compute_expiries(versions[page], captures[page], page in live_page_ids)
        ]
    query, last = _CAPTURES_QUERY.format("page IS NULL AND id > ?") + " LIMIT 1000", 0
    while files := [_CaptureRow(*row) for _, *row in db.execute(query, [last])]:  # robots.txt
        yield [_ExpiringItem(file.at, file.id, file.size, file.file) for file in files]
        last = files[-1].id


def _compute_expiries(
    versions: list[_VersionRow], captures: list[_CaptureRow], is_live: bool
) -> Iterator[_ExpiringItem]:
    """Yield the expiries of one page's items. If `is_live`, future revisits need its last body."""
    # A removed page was removed at its last response.
    removed_at = max((capture.at for capture in captures if not capture.revisit), default=0.0)
    replaced, changed = removed_at, inf if is_live else removed_at
    needed_until: dict[int | None, float] = {}
    for version in reversed(versions):
        # A revisit record refers to the last significant version, which must outlive later minor
        # ones.
        expiry = max(version.at, changed if version.significant else replaced)
        expiry = inf if version.is_current else expiry
        needed_until[version.capture] = max(expiry, needed_until.get(version.capture, 0.0))
        replaced, changed = version.at, version.at if version.significant else changed
        yield _ExpiringItem(expiry, version.id, version.size, None)
    revisited = inf if is_live else 0.0
    for capture in reversed(captures):
        if capture.revisit:
            expiry, revisited = capture.at, max(revisited, capture.at)
        else:
            expiry, revisited = max(capture.at, revisited, needed_until.get(capture.id, 0.0)), 0.0
        yield _ExpiringItem(
            inf if capture.is_current else expiry, capture.id, capture.size, capture.file
        )
