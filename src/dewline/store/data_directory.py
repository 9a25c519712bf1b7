"""The layout of a data directory, and crash-safe file operations."""

import fcntl
import os
import shutil
import tomllib
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from dewline.errors import DewlineError
from dewline.model.settings import Settings, parse_settings

FORMAT = 2
MIGRATING = "1-to-2"  # the content of FORMAT during a migration


class DataDirectory:
    DERIVED_NAMES = ("index", "graph", "trends")

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self.format_file = self.path / "FORMAT"
        self.settings_file = self.path / "dewline.toml"
        self.database = self.path / "record.db"
        self.warc = self.path / "warc"
        self.derived = self.path / "derived"  # safe to delete: `rebuild` recreates it
        self.shards_file = self.path / "shards.json"  # only while the index is on a cluster
        self.run = self.path / "run"  # locks, the command queue and the crawl status

    def exists(self) -> bool:
        """Return whether a collection exists. Raise DewlineError if its format is unknown."""
        return self._read_format() is not None

    def needs_migration(self) -> bool:
        return self._read_format() in ("1", MIGRATING)

    def write_format(self, version: str) -> None:
        write_atomically(self.format_file, f"{version}\n".encode())

    def _read_format(self) -> str | None:
        try:
            version = self.format_file.read_text().strip()
        except FileNotFoundError:
            return None
        if version not in ("1", MIGRATING, str(FORMAT)):
            raise DewlineError(
                f"{self.path} has format {version[:20]!r}, but this Dewline reads format {FORMAT}. "
                "Upgrade Dewline to open it; nothing was changed."
            )
        return version

    def list_derived_paths(self) -> list[Path]:
        """Return the entries of `derived` that are Dewline's. Any others belong to the user."""
        return [path for name in self.DERIVED_NAMES if (path := self.derived / name).exists()]

    def delete_derived_data(self) -> None:
        for path in self.list_derived_paths():
            delete_directory(path)

    def require_collection(self) -> None:
        if not self.exists():
            raise DewlineError(
                f"There is no collection in {self.path}. "
                "Start one with `dewline crawl URL`, or name another directory with --data."
            )

    def load_settings(self) -> Settings:
        if not self.settings_file.exists():
            return Settings()
        try:
            settings = parse_settings(tomllib.loads(self.settings_file.read_text("utf-8-sig")))
        except UnicodeDecodeError:
            raise DewlineError(f"{self.settings_file} is not UTF-8; save it as UTF-8") from None
        except (tomllib.TOMLDecodeError, DewlineError) as error:
            raise DewlineError(f"{self.settings_file}: {error}") from None
        # Resolve paths against the data directory, since cron and systemd use another working
        # directory.
        files = {"ca_bundle": settings.ca_bundle, "signing_key": settings.signing_key}
        paths = {
            key: str(self.path / Path(file).expanduser()) for key, file in files.items() if file
        }
        sites = {
            host: replace(site, cookie_file=str(self.path / Path(site.cookie_file).expanduser()))
            for host, site in settings.site.items()
            if site.cookie_file
        }
        return replace(settings, site=settings.site | sites, **paths)

    def restrict_permissions(self) -> None:
        """Make the collection readable by its owner alone: it holds private pages and secrets.

        A directory that also holds the user's other files keeps its own mode.
        """
        own_paths = [self.format_file, self.settings_file, self.warc, self.derived, self.run]
        own_paths += [self.shards_file, self.path / "token", *self.path.glob("record.db*")]
        if set(self.path.iterdir()) <= set(own_paths):
            own_paths.append(self.path)
        for path in own_paths:
            with suppress(OSError):  # it is absent or another user's, or the volume has no modes
                path.chmod(path.stat().st_mode & ~0o077)

    def compute_size(self) -> int:
        """Return the total file size in bytes. Files may be deleted concurrently."""
        total = 0
        for directory, _, names in self.path.walk():
            for name in names:
                try:
                    total += (directory / name).stat().st_size
                except FileNotFoundError:
                    continue
        return total


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with `content` so that a power failure leaves either the old file or the new
    one.
    """
    temporary_path = path.with_name(f".{path.name}.new")
    with temporary_path.open("wb") as file:
        if path.exists():
            shutil.copymode(path, temporary_path)
        file.write(content)
        file.flush()
        sync_descriptor(file.fileno())
    temporary_path.replace(path)
    sync_directory(path.parent)


def delete_directory(directory: Path) -> None:
    """Delete `directory` atomically: a crash leaves all of it or none at its path."""
    trash_path = directory.with_name(f".{directory.name}.old")
    shutil.rmtree(trash_path, ignore_errors=True)
    directory.rename(trash_path)
    shutil.rmtree(trash_path, ignore_errors=True)


def sync_directory(path: Path) -> None:
    """Flush the directory `path`, which makes the names of new files in it durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync_descriptor(descriptor)
    finally:
        os.close(descriptor)


def sync_descriptor(descriptor: int) -> None:
    """Flush a file to permanent storage. On macOS, fsync alone leaves it in the drive's cache."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):  # some network file systems do not support it
            fcntl.fcntl(descriptor, full_sync)
            return
    os.fsync(descriptor)


def is_read_only(directory: Path) -> bool:
    """Return whether `directory` exists and cannot be written, as on a read-only mount."""
    return not os.access(directory, os.W_OK) and directory.exists()
