"""Migrates a collection from format 1 to the current format. A crash at any point is harmless.

FORMAT is first set to a value that the old release refuses. The database is then changed in one
transaction, which also sets `user_version` so that it is not repeated. FORMAT gets its final value
after the derived data is rebuilt, and until then every open resumes the migration.
"""

import logging
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing

from dewline.errors import BusyError, DewlineError
from dewline.store.data_directory import FORMAT, MIGRATING, DataDirectory, is_read_only
from dewline.store.database import open_database, read_schema, recount_states
from dewline.store.lock import acquire_lock
from dewline.store.migration_steps import RENAMES, STEPS

_log = logging.getLogger(__name__)


def migrate_collection(data_directory: DataDirectory, rebuild: Callable[[], None]) -> None:
    """Bring `data_directory` to the current format. `rebuild` recreates its derived data."""
    if is_read_only(data_directory.path):
        raise DewlineError(
            f"{data_directory.path} must be migrated from format 1 to format {FORMAT}, but it is "
            "read-only. Copy it to a writable directory first."
        )
    migration_lock = acquire_lock(data_directory, "migration", wait=True)
    assert migration_lock
    with migration_lock:
        if not data_directory.needs_migration():  # another process held the lock and finished
            return
        if (writer_lock := acquire_lock(data_directory, "writer", wait=False)) is None:
            raise BusyError(
                f"{data_directory.path} must be migrated to format {FORMAT}, but an older Dewline "
                "is still writing to it. Stop that process first."
            )
        _log.warning("Migrating %s to format %d and reindexing it.", data_directory.path, FORMAT)
        with writer_lock:
            with closing(open_database(data_directory)) as db:
                data_directory.write_format(MIGRATING)
                _migrate_database(db)
            data_directory.restrict_permissions()
            rebuild()
            data_directory.write_format(str(FORMAT))


def _migrate_database(db: sqlite3.Connection) -> None:
    if db.execute("PRAGMA user_version").fetchone()[0] == FORMAT:
        return
    db.execute("PRAGMA synchronous = FULL")
    db.execute("BEGIN IMMEDIATE")
    for statement in RENAMES:
        db.execute(statement)
    _add_missing_schema(db)
    now = time.time()
    for step in STEPS:
        step(db, now)
    recount_states(db)
    db.execute(f"PRAGMA user_version = {FORMAT}")
    db.execute("COMMIT")


def _add_missing_schema(db: sqlite3.Connection) -> None:
    """Create the tables, columns and indexes that the schema files have and `db` lacks."""
    existing_names = {name for (name,) in db.execute("SELECT name FROM sqlite_schema")}
    with closing(sqlite3.connect(":memory:")) as reference:
        reference.executescript(read_schema())
        query = "SELECT type, name, sql FROM sqlite_schema WHERE sql NOT NULL ORDER BY rowid"
        for object_type, name, statement in reference.execute(query):
            if name not in existing_names:
                db.execute(statement)
            elif object_type == "table":
                existing_columns = _get_column_definitions(db, name)
                for column, definition in _get_column_definitions(reference, name).items():
                    if column not in existing_columns:
                        db.execute(f'ALTER TABLE {name} ADD COLUMN "{column}" {definition}')


def _get_column_definitions(db: sqlite3.Connection, table: str) -> dict[str, str]:
    query = """SELECT name, type || iif("notnull", ' NOT NULL', '')
        || coalesce(' DEFAULT ' || dflt_value, '') FROM pragma_table_info(?)"""
    return dict(db.execute(query, [table]))
