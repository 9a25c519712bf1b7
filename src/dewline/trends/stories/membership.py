"""Stores which story each page belongs to, so that a chart only has to read it.

The indexer clusters recent pages and those of busy days, in batches of bounded size. It leaves the
other days to the readers that ask for them: each has few pages, but an archive has thousands.
"""

import math
import sqlite3
import time

from dewline.model.units import DAY
from dewline.store.reader import CrawlDbReader
from dewline.trends.charts.visibility import ChartView
from dewline.trends.database import (
    IN_JSON_ARRAY,
    encode_json_array,
    has_private_pages,
    query_column,
    query_value,
)
from dewline.trends.models import SERIES_DAYS
from dewline.trends.stories.models import STORY_WINDOW, Batch, Detection, Story

_MAX_BATCH_SIZE = 6000
_MAX_READER_BATCH_SIZE = 3000
_MIN_BUSY_DAY_SIZE = _MAX_READER_BATCH_SIZE // 4  # a default window touches four days
_RECENT_SECONDS = SERIES_DAYS * DAY
_UNCLUSTERED = "story_texts INDEXED BY unclustered_texts WHERE keys IS NULL"


def enqueue_page(db: sqlite3.Connection, page: int, *columns: float) -> None:
    """Queue `page` for clustering if it is new or its owner, source, private or at has changed."""
    db.execute(
        """INSERT INTO story_texts VALUES (?1, ?2, ?3, ?4, ?5, ?5 > ?6, NULL)
        ON CONFLICT DO UPDATE
        SET (owner, source, private, at, is_due, keys) = (?2, ?3, ?4, ?5, excluded.is_due, NULL)
        WHERE (owner, source, private, at) != (?2, ?3, ?4, ?5)""",
        (page, *columns, time.time() - _RECENT_SECONDS),
    )


def cluster_due_pages(db: sqlite3.Connection, crawl_db: CrawlDbReader, *, final: bool) -> float:
    """Cluster all due pages if `final`, or else one batch. Return the earliest time affected."""
    db.execute(
        f"""UPDATE story_texts INDEXED BY unclustered_texts SET is_due = 1
        WHERE keys IS NULL AND is_due = 0 AND floor(at / {DAY}) IN (
            SELECT floor(at / {DAY}) FROM {_UNCLUSTERED} AND is_due = 0
            GROUP BY 1 HAVING count(*) > {_MIN_BUSY_DAY_SIZE})"""
    )
    # New posts must not wait behind an imported archive.
    batch = None if final else _get_due_batch(db, time.time() - STORY_WINDOW)
    earliest = math.inf
    while batch := batch or _get_due_batch(db, -math.inf):
        _cluster_batch(ChartView(db, crawl_db, batch.end), batch)
        earliest, batch = min(earliest, batch.start), None
        if not final:
            break
    return earliest


def detect_unstored_stories(view: ChartView, window: float) -> list[Story]:
    """Cluster the newest pages in `window` that the indexer leaves to readers."""
    start = view.at - window
    pages = query_column(
        view.db,
        f"""SELECT page FROM {_UNCLUSTERED} AND is_due = 0 AND at > ? AND at <= ?
        AND private <= ? ORDER BY at DESC LIMIT {_MAX_READER_BATCH_SIZE}""",
        *(start, view.at, view.private),
    )
    # Without the tag and the query, so that a filter does not regroup pages.
    unfiltered_view = ChartView(view.db, view.crawl_db, view.at, private=view.private)
    return _detect_stories(unfiltered_view, Batch(pages, start, view.at)).stories


def _get_due_batch(db: sqlite3.Connection, after: float) -> Batch | None:
    due = f"{_UNCLUSTERED} AND is_due = 1 AND at > ?1"
    rows = db.execute(
        f"""SELECT page, at FROM {due} AND at <= (SELECT min(at) FROM {due}) + {STORY_WINDOW}
        ORDER BY at LIMIT {_MAX_BATCH_SIZE}""",
        [after],
    ).fetchall()
    if not rows:
        return None
    return Batch([page for page, _ in rows], rows[0][1] - STORY_WINDOW, rows[-1][1] + STORY_WINDOW)


def _cluster_batch(view: ChartView, batch: Batch) -> None:
    db = view.db
    detection = public_detection = _detect_stories(view, batch)
    if has_private_pages(db):
        public_view = ChartView(db, view.crawl_db, view.at, private=False)
        public_detection = _detect_stories(public_view, batch)
    db.execute("BEGIN IMMEDIATE")
    _save_stories(db, batch, detection, is_public=False)
    _save_stories(db, batch, public_detection, is_public=True)
    db.executemany(
        "UPDATE story_texts SET keys = ? WHERE page = ?",
        ((detection.keys.get(page, b""), page) for page in batch.pages),
    )
    db.execute("COMMIT")


def _detect_stories(view: ChartView, batch: Batch) -> Detection:
    """Call the detector, unless that would import SciPy for a period with only one owner."""
    query = "SELECT DISTINCT owner FROM story_texts WHERE at > ? AND at <= ? LIMIT 1 OFFSET 1"
    if not batch.pages or query_value(view.db, query, batch.start, batch.end) is None:
        return Detection([], {})
    from dewline.trends.stories.detection import detect_stories

    return detect_stories(view, batch)


def _save_stories(
    db: sqlite3.Connection, batch: Batch, detection: Detection, *, is_public: bool
) -> None:
    stories = detection.stories
    db.execute(
        f"""UPDATE stories SET cutoff = ? WHERE story {IN_JSON_ARRAY} AND is_public = ?
        AND cutoff IS NULL AND NOT EXISTS (
            SELECT 1 FROM story_pages WHERE story = stories.story AND at > ?)""",
        [batch.start, encode_json_array(detection.rejected_ids), is_public, batch.end],
    )
    db.executemany(
        "REPLACE INTO stories VALUES (?, ?, ?, NULL)",
        ((story.id, is_public, encode_json_array(story.terms)) for story in stories),
    )
    db.executemany(
        "UPDATE story_pages SET story = ?2 WHERE story = ?1 AND is_public = ?3",
        ((*merge, is_public) for merge in detection.merges),
    )
    # A copy stays one, even if its original was not compared with this batch.
    db.executemany(
        """INSERT INTO story_pages
        SELECT page, ?2, ?3, owner, source, private, at, ?4, ?5 FROM story_texts WHERE page = ?1
        ON CONFLICT DO UPDATE SET story = ?3, is_copy = is_copy OR ?4, is_central = ?5
        WHERE story != ?3 OR is_copy < ?4 OR is_central != ?5""",
        (
            (member.page, is_public, story.id, member.is_copy, member.is_central)
            for story in stories
            for member in story.members
        ),
    )
