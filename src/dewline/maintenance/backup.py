"""Creates a point-in-time copy of a collection, even while it is being written."""

import os
import shutil
import sqlite3
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import NoReturn

import tomlkit
from msgspec import Struct
from msgspec.structs import replace

from dewline.errors import BusyError, DewlineError, UsageError
from dewline.indexer.pipeline import update_derived_data
from dewline.model.settings import Settings
from dewline.model.states import State
from dewline.store.data_directory import DataDirectory, is_read_only, sync_directory
from dewline.store.database import connect_database, open_database
from dewline.store.lock import acquire_lock
from dewline.store.reader import CrawlDbReader
from dewline.store.warc.object_store import ObjectStore
from dewline.store.warc.reader import lock_warc_files

_STAGING_NAME = ".unfinished-backup"


class Backup(Struct):
    path: str
    pages: int
    size: int  # bytes


def create_backup(source: DataDirectory, settings: Settings, destination: DataDirectory) -> Backup:
    """Copy `source` to `destination` through a hidden staging directory.

    The format file is moved into place last, so an interrupted backup is never a valid collection.
    """
    source.require_collection()
    staging = _create_staging_directory(source, destination)
    with acquire_lock(staging, "backup", wait=False) or _raise_busy(destination):
        _remove_partial_backup(destination, staging)
        _copy_derived(source, staging)
        with lock_warc_files(source):
            pages = _copy_database_and_warc(source, settings, staging)
        shutil.copy(source.format_file, staging.format_file)
        _copy_settings(source, staging)
        update_derived_data(staging, replace(settings, ray=None, shards=0))
        _restrict_and_sync(staging.path)
        _move_into_place(staging, destination)
        shutil.rmtree(staging.path)
    return Backup(str(destination.path), pages, destination.compute_size())


def _create_staging_directory(source: DataDirectory, destination: DataDirectory) -> DataDirectory:
    path, staging = destination.path, DataDirectory(destination.path / _STAGING_NAME)
    if path.resolve().is_relative_to(source.path.resolve()):
        raise UsageError("The backup directory must not be inside the data directory")
    is_partial = staging.path.exists() and not destination.format_file.exists()
    is_occupied = path.is_file() or any(entry.name != "lost+found" for entry in path.glob("*"))
    if is_occupied and not is_partial:
        raise DewlineError(f"{path} exists and is not empty; name a new directory")
    staging.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(OSError):  # a mount point may be another user's
        path.chmod(0o700)
    return staging


def _raise_busy(destination: DataDirectory) -> NoReturn:
    raise BusyError(f"Another backup is being written to {destination.path}")


def _remove_partial_backup(destination: DataDirectory, staging: DataDirectory) -> None:
    """Remove the files that an interrupted backup left."""
    moved_paths = {destination.warc, destination.derived, destination.database}
    for path in {*moved_paths, *staging.path.iterdir()} - {staging.run}:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _move_into_place(staging: DataDirectory, destination: DataDirectory) -> None:
    """Move the database after the files that it refers to, and the format file last."""
    last_paths = [staging.database, staging.format_file]
    for path in [*set(staging.path.iterdir()) - {staging.run, *last_paths}, *last_paths]:
        path.replace(destination.path / path.name)
        sync_directory(destination.path)


def _copy_settings(source: DataDirectory, staging: DataDirectory) -> None:
    """Copy dewline.toml and the files that it names, and make it name the copies."""
    if not source.settings_file.exists():
        return
    document = tomlkit.parse(source.settings_file.read_text("utf-8-sig"))
    references = [(document, "ca_bundle"), (document, "signing_key")]
    references += [(site, "cookie_file") for site in document.get("site", {}).values()]
    copy_names: dict[Path, str] = {}
    for table, setting in references:
        if not (path := source.path / Path(table.get(setting, "")).expanduser()).is_file():
            continue
        if path not in copy_names:
            is_inside = path.parent == source.path and path.name not in copy_names.values()
            copy_names[path] = path.name if is_inside else f"{len(copy_names) + 1}-{path.name}"
            shutil.copy(path, staging.path / copy_names[path])
        table[setting] = copy_names[path]
    staging.settings_file.write_text(tomlkit.dumps(document), "utf-8")


def _copy_derived(source: DataDirectory, staging: DataDirectory) -> None:
    """Copy derived data before the database, so that it is never ahead of it.

    While a crawler holds the lock, nothing is copied and the backup rebuilds it.
    """
    if not source.derived.exists():
        return
    lock = (
        nullcontext() if is_read_only(source.path) else acquire_lock(source, "derived", wait=False)
    )
    if lock:
        with lock:
            try:
                shutil.copytree(source.derived, staging.derived)
            except shutil.Error:  # A reader deleted a SQLite WAL file during the copy.
                shutil.rmtree(staging.derived)


def _copy_database_and_warc(
    source: DataDirectory, settings: Settings, staging: DataDirectory
) -> int:
    object_store = ObjectStore(settings.cold_storage)
    staging.warc.mkdir()
    with closing(connect_database(staging.database)) as db:
        with closing(open_database(source)) as original:
            original.backup(db)
        for name, size, remote in db.execute("SELECT name, size, remote FROM warc_files"):
            _copy_file(source.warc / name, remote, object_store, staging.warc / name, size)
        _detach_from_object_store(db)
        return CrawlDbReader(db).get_state_counts().get(State.INDEXED, 0)


def _copy_file(
    path: Path, remote: str | None, object_store: ObjectStore, copy: Path, size: int
) -> None:
    try:
        if remote:
            with copy.open("wb") as file:
                object_store.download(remote, file)
        else:
            shutil.copyfile(path, copy)
        is_complete = copy.stat().st_size >= size
    except FileNotFoundError:
        is_complete = False
    if not is_complete:
        raise DewlineError(f"{remote or path} is missing or truncated. Run `dewline verify`.")
    os.truncate(copy, size)  # Later bytes were written after the database was copied.


def _detach_from_object_store(db: sqlite3.Connection) -> None:
    """The copy must never read, or delete, the original's objects in cold storage."""
    db.execute("UPDATE warc_files SET remote = NULL")
    db.execute("DELETE FROM pending_deletions")


def _restrict_and_sync(directory: Path) -> None:
    for path in directory.rglob("*"):
        with suppress(OSError):  # some backup volumes have no modes
            path.chmod(0o700 if path.is_dir() else 0o600)
        sync_directory(path)  # Also works on regular files.
