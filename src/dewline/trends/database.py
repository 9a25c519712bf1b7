"""The trends SQLite database. It is derived data, and is rebuilt if it is invalid."""

import shutil
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from dewline.store.checkpoint import get_log_position
from dewline.store.data_directory import DataDirectory
from dewline.store.database import connect_database
from dewline.store.reader import CrawlDbReader

VERSION = 7  # increment when the schema, the tokenizer or the voting rules change
IN_JSON_ARRAY = "IN (SELECT value FROM json_each(?))"


def get_database_path(data_directory: DataDirectory) -> Path:
    return data_directory.derived / "trends" / "trends.db"


def open_if_valid(
    data_directory: DataDirectory, crawl_db: CrawlDbReader
) -> sqlite3.Connection | None:
    """Return None if the file is missing, corrupt, outdated or inconsistent with `crawl_db`."""
    if not get_database_path(data_directory).exists():
        return None
    db = None
    try:
        db = connect_database(get_database_path(data_directory))
        derived_from = get_meta(db, "collection"), get_meta(db, "cursor")
        if get_meta(db, "version") == VERSION and get_log_position(crawl_db).includes(
            *derived_from
        ):
            return db
    except sqlite3.DatabaseError:
        pass
    if db:
        db.close()
    return None


def create_database(data_directory: DataDirectory, crawl_db: CrawlDbReader) -> sqlite3.Connection:
    path = get_database_path(data_directory)
    shutil.rmtree(path.parent, ignore_errors=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    db = connect_database(path)
    db.execute("PRAGMA synchronous = OFF")  # an incomplete file is rebuilt
    db.execute("PRAGMA page_size = 8192")
    db.execute("PRAGMA journal_mode = WAL")
    _create_tables(db)
    set_meta(db, "collection", crawl_db.get_meta("collection"))
    set_meta(db, "version", VERSION)
    db.execute("COMMIT")
    return db


def create_empty_database() -> sqlite3.Connection:
    """Return an empty in-memory database, for readers to use until the file exists."""
    db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    _create_tables(db)
    db.execute("COMMIT")
    return db


def is_corruption(error: sqlite3.DatabaseError) -> bool:
    return error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def get_meta(db: sqlite3.Connection, name: str) -> Any:
    return query_value(db, "SELECT value FROM meta WHERE name = ?", name) or 0


def set_meta(db: sqlite3.Connection, name: str, value: object) -> None:
    db.execute("REPLACE INTO meta VALUES (?, ?)", [name, value])


def query_value(db: sqlite3.Connection, query: str, *values: object) -> Any:
    """Return the first column of the first row, or None."""
    row = db.execute(query, values).fetchone()
    return row[0] if row else None


def has_private_pages(db: sqlite3.Connection) -> bool:
    """Return whether an anonymous reader's charts may differ from the operator's."""
    return query_value(db, "SELECT 1 FROM pages WHERE private LIMIT 1") is not None


def query_column(db: sqlite3.Connection, query: str, *values: object) -> list[Any]:
    return [row[0] for row in db.execute(query, values)]


def encode_json_array(values: Iterable[int | str]) -> str:
    """Encode `values` as the parameter of IN_JSON_ARRAY."""
    return msgspec.json.encode(list(values)).decode()


def _create_tables(db: sqlite3.Connection) -> None:
    db.executescript("BEGIN;" + Path(__file__).with_name("schema.sql").read_text())
