"""The opt-in query log: how often each query was searched, and whether it found anything.

It stores no time, IP address or session, so a row cannot be tied to a visitor or to another row.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from dewline.store.data_directory import DataDirectory
from dewline.store.database import connect_database

MAX_LOGGED_QUERIES = 10_000
MAX_LOGGED_LENGTH = 200

_SCHEMA = """CREATE TABLE IF NOT EXISTS queries (
    query TEXT PRIMARY KEY,
    count INTEGER NOT NULL,
    is_answered INTEGER NOT NULL  -- at its latest search
) STRICT, WITHOUT ROWID"""
_INCREMENT = """INSERT INTO queries VALUES (?1, 1, ?2)
    ON CONFLICT DO UPDATE SET count = count + 1, is_answered = ?2"""
_EVICT = """DELETE FROM queries WHERE query IN
    (SELECT query FROM queries ORDER BY count, random() LIMIT ?)"""


class QueryCount(Struct):
    query: str
    count: int


class QueryReport(Struct):
    enabled: bool  # whether `[search] log_queries` is on
    popular: list[QueryCount]
    unanswered: list[QueryCount]  # no page had all of the words


def log_query(data_directory: DataDirectory, query: str, *, is_answered: bool) -> None:
    """Count one search for `query`. When the log is full, its rarest tenth is evicted."""
    if not (query := " ".join(query.lower().split())[:MAX_LOGGED_LENGTH]):
        return
    with closing(_connect_log(_get_path(data_directory))) as db:
        db.execute(_INCREMENT, (query, is_answered))
        if db.execute("SELECT count(*) FROM queries").fetchone()[0] > MAX_LOGGED_QUERIES:
            db.execute(_EVICT, [MAX_LOGGED_QUERIES // 10])


def build_query_report(data_directory: DataDirectory, limit: int, *, enabled: bool) -> QueryReport:
    """Return the `limit` most frequent queries, and the most frequent unanswered ones."""
    if not (path := _get_path(data_directory)).exists():
        return QueryReport(enabled, [], [])
    select = "SELECT query, count FROM queries WHERE {} ORDER BY count DESC, query LIMIT ?"
    with closing(_connect_log(path)) as db:
        popular, unanswered = (
            [QueryCount(*row) for row in db.execute(select.format(condition), [limit])]
            for condition in ("true", "NOT is_answered")
        )
    return QueryReport(enabled, popular, unanswered)


def _get_path(data_directory: DataDirectory) -> Path:
    """The log has its own file, because only the writer may write to the crawl database."""
    return data_directory.path / "queries.db"


def _connect_log(path: Path) -> sqlite3.Connection:
    path.touch(0o600)
    db = connect_database(path)
    db.execute(_SCHEMA)
    return db
