"""Materialized counts of indexed pages, so that a census does not scan the pages table.

The counters consume the change log in batches. A reader adds the changes since the last batch.
"""

from collections.abc import Sequence

from dewline.store.reader import CrawlDbReader
from dewline.store.writer import CrawlDbWriter

BATCH_SIZE = 2000  # changes

_CURSOR = "coalesce((SELECT value FROM meta WHERE name = 'counted'), 0)"
_CURRENT_ROWS = f"""SELECT id AS page, host, kind, coalesce(type, 'text/html') AS type,
        coalesce(language, '') AS language, private, CAST(first_seen / 86400 AS INTEGER) AS day
    FROM pages LEFT JOIN traits ON page = coalesce(shows, id)
    WHERE seq > {_CURSOR} AND state = 'indexed'"""
_COUNTED_ROWS = f"SELECT counted.* FROM pages CROSS JOIN counted ON page = id WHERE seq > {_CURSOR}"
_CHANGES = (
    f"(SELECT *, 1 AS change FROM ({_CURRENT_ROWS}) UNION ALL SELECT *, -1 FROM ({_COUNTED_ROWS}))"
)
_BY_HOST = f"""SELECT host, kind, type, language, private, sum(change), min(day) FROM {_CHANGES}
    GROUP BY 1, 2, 3, 4, 5"""
_BY_DAY = f"SELECT day, kind, private, sum(change) FROM {_CHANGES} GROUP BY 1, 2, 3"
_UPSERT = "ON CONFLICT DO UPDATE SET documents = documents + excluded.documents"
_FLUSH_STATEMENTS = (
    f"INSERT INTO census {_BY_HOST} {_UPSERT}, since = min(since, excluded.since)",
    f"INSERT INTO growth {_BY_DAY} {_UPSERT}",
    f"DELETE FROM counted WHERE page IN (SELECT page FROM ({_COUNTED_ROWS}))",
    f"INSERT INTO counted {_CURRENT_ROWS}",
)


class PageCounters:
    def __init__(self, crawl_db: CrawlDbWriter) -> None:
        self._crawl_db = crawl_db
        self._cursor: int = crawl_db.get_meta("counted", 0)

    def set_traits(self, page_id: int, media_type: str, language: str) -> None:
        self._crawl_db.db.execute(
            "REPLACE INTO traits VALUES (?, ?, ?)", (page_id, media_type, language)
        )

    def flush_if_due(self) -> None:
        """Apply the pending changes once there are BATCH_SIZE.

        Every changed page must have been saved.
        """
        if self._crawl_db.seq - self._cursor >= BATCH_SIZE:
            for statement in _FLUSH_STATEMENTS:
                self._crawl_db.db.execute(statement)
            self._cursor = self._crawl_db.seq
            self._crawl_db.set_meta("counted", self._cursor)


def count_by_host(
    crawl_db: CrawlDbReader, *, private: bool, origins: Sequence[str] = ()
) -> list[tuple[str, str, str, str, int, int]]:
    """Return rows of origin, kind, media type, language, document count and earliest day."""
    origin_filter = f"AND origin IN ({', '.join('?' * len(origins))})" if origins else ""
    return crawl_db.db.execute(
        f"""SELECT origin, kind, type, language, sum(documents), min(since)
        FROM (SELECT * FROM census UNION ALL {_BY_HOST}) JOIN hosts ON id = host
        WHERE private <= ? {origin_filter}
        GROUP BY host, kind, type, language HAVING sum(documents) > 0""",
        [private, *origins],
    ).fetchall()


def count_by_day(crawl_db: CrawlDbReader, *, private: bool) -> list[tuple[int, str, int]]:
    """Return rows of day, kind and the number of documents first seen on that day."""
    return crawl_db.db.execute(
        f"""SELECT day, kind, sum(documents) FROM (SELECT * FROM growth UNION ALL {_BY_DAY})
        WHERE private <= ? GROUP BY day, kind HAVING sum(documents) > 0""",
        [private],
    ).fetchall()


def get_private_origins(crawl_db: CrawlDbReader) -> set[str]:
    query = f"""SELECT origin FROM hosts WHERE id IN (
        SELECT host FROM census WHERE private
        UNION SELECT host FROM ({_CURRENT_ROWS}) WHERE private)"""
    return {origin for (origin,) in crawl_db.db.execute(query)}
