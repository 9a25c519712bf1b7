"""Opens and creates the crawl database."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from dewline.errors import DewlineError
from dewline.store.data_directory import FORMAT, DataDirectory, is_read_only

# With an older record.db, crash recovery would truncate all newer WARC records as uncommitted.
RESTORE_ADVICE = (
    "Use a whole backup (never its record.db alone) or a new directory, "
    "and `dewline import` these WARC files into it."
)


def connect_database(path: Path) -> sqlite3.Connection:
    """Return an autocommit connection, for one thread at a time.

    In WAL mode readers never block.
    """
    # `Path.as_uri` imports urllib.request and ssl, which would slow every command's start-up.
    uri = f"file://{quote(bytes(path.absolute()))}"
    if is_read_only(path.parent):
        # SQLite cannot create its shared-memory file there. No WAL file means no writer.
        uri += "?mode=ro" if Path(f"{path}-wal").exists() else "?immutable=1"
    db = sqlite3.connect(
        uri,
        uri=True,
        timeout=30,
        isolation_level=None,
        check_same_thread=False,
        cached_statements=256,
    )
    db.execute("PRAGMA fullfsync = ON")  # only macOS needs it
    db.execute("PRAGMA mmap_size = 4000000000")
    return db


def open_database(data_directory: DataDirectory) -> sqlite3.Connection:
    data_directory.require_collection()
    if not data_directory.database.exists():
        raise DewlineError(f"{data_directory.database} is missing. {RESTORE_ADVICE}")
    return connect_database(data_directory.database)


def create_database(data_directory: DataDirectory) -> None:
    """Create an empty collection.

    FORMAT is written last, so an interrupted creation is repeated.
    """
    if not data_directory.database.exists():
        if any(data_directory.warc.glob("dewline-*")):
            raise DewlineError(
                f"{data_directory.warc} holds WARC files but {data_directory.database.name} "
                f"is missing. {RESTORE_ADVICE}"
            )
        if paths := data_directory.list_derived_paths():
            raise DewlineError(
                f"{paths[0]} exists, and a collection in {data_directory.path} would overwrite "
                "it. Move it, or name another directory with --data."
            )
    data_directory.warc.mkdir(parents=True, exist_ok=True)
    with closing(connect_database(data_directory.database)) as db:
        # Storing a URL's response dirties a page in each of ten B-trees, so small pages write less.
        db.execute("PRAGMA page_size = 4096")
        db.execute("PRAGMA auto_vacuum = INCREMENTAL")
        db.execute("PRAGMA journal_mode = WAL")
        if not db.execute("SELECT 1 FROM sqlite_schema").fetchone():
            db.executescript(f"BEGIN; PRAGMA user_version = {FORMAT}; {read_schema()}")
            db.execute("INSERT INTO meta VALUES ('collection', ?)", [os.urandom(4).hex()])
            db.execute("COMMIT")
        is_current = db.execute("PRAGMA user_version").fetchone()[0] == FORMAT
    data_directory.restrict_permissions()
    data_directory.write_format(str(FORMAT) if is_current else "1")


def recount_states(db: sqlite3.Connection) -> None:
    """Recompute `state_counts` from the pages."""
    db.execute("DELETE FROM state_counts")
    db.execute("INSERT INTO state_counts SELECT state, count(*) FROM pages GROUP BY state")


def read_schema() -> str:
    """Return the statements that create the current schema."""
    paths = (Path(__file__).parent / "schema").glob("*.sql")
    ordered_paths = sorted(paths, key=lambda path: (path.stem != "pages", path.stem))
    return "".join(path.read_text() for path in ordered_paths)
