"""A shard's directory: the page index, the section index in `sections/`, and a checkpoint."""

import math
import shutil
from pathlib import Path

import msgspec
import tantivy
from msgspec import Struct

from dewline.index.checksums import verify_checksums
from dewline.index.read_only import get_lockable_path
from dewline.index.schema import VERSION, get_page_schema, get_section_schema
from dewline.store.data_directory import DataDirectory, write_atomically

CHECKPOINT_FILE = "progress.json"


class IndexCheckpoint(Struct, frozen=True):
    """Written after each commit, so a crash between the two only replays some changes."""

    version: int
    collection: str
    build: str  # random, and new each time the shard is rebuilt
    cursor: int  # every change up to this one is indexed
    goal: int  # the end of the change log when the build began; until then, pages are missing
    commits: int = 0


_decode_checkpoint = msgspec.json.Decoder(IndexCheckpoint).decode


def get_current_index_path(data_directory: DataDirectory) -> Path:
    return data_directory.derived / "index" / "current"


def get_archive_index_path(data_directory: DataDirectory) -> Path:
    """Past versions have their own index, so that they do not affect normal searches."""
    return data_directory.derived / "index" / "archive"


def get_index_directories(path: Path) -> tuple[Path, Path]:
    """Return the tantivy directories of the shard at `path`: pages, then sections."""
    return path, path / "sections"


def read_index_checkpoint(path: Path) -> IndexCheckpoint | None:
    """Return None if the checkpoint is missing, corrupt or of another format version."""
    try:
        with open(f"{path}/{CHECKPOINT_FILE}", "rb", buffering=0) as file:  # noqa: PTH123
            checkpoint = _decode_checkpoint(file.read())
    except OSError, msgspec.DecodeError:
        return None
    return checkpoint if checkpoint.version == VERSION else None


def write_index_checkpoint(path: Path, checkpoint: IndexCheckpoint) -> None:
    write_atomically(path / CHECKPOINT_FILE, msgspec.json.encode(checkpoint))


def open_shard(
    path: Path, max_verified_size: float = math.inf
) -> tuple[tantivy.Index, tantivy.Index] | None:
    """Open the page and section indexes. Return None if either is missing or corrupt.

    Files newer than the checkpoint are verified, if they are at most `max_verified_size` bytes.
    """
    try:
        last_commit = (path / CHECKPOINT_FILE).stat().st_mtime
        indexes = []
        for directory in get_index_directories(path):
            if not verify_checksums(directory, since=last_commit, max_file_size=max_verified_size):
                return None
            indexes.append(_use_manual_reload(tantivy.Index.open(get_lockable_path(directory))))
        pages, sections = indexes
        # Opening checks the footer of every file except positions, which only a phrase reads.
        pages.searcher().search(tantivy.Query.phrase_query(pages.schema, "body", ["-", "-"]), 1)
    except OSError, ValueError, msgspec.DecodeError:
        return None
    return pages, sections


def create_shard(path: Path) -> tuple[tantivy.Index, tantivy.Index]:
    """Replace whatever is at `path` with empty page and section indexes."""
    shutil.rmtree(path, ignore_errors=True)
    page_directory, section_directory = get_index_directories(path)
    section_directory.mkdir(parents=True)
    return (
        _use_manual_reload(tantivy.Index(get_page_schema(), str(page_directory))),
        _use_manual_reload(tantivy.Index(get_section_schema(), str(section_directory))),
    )


def _use_manual_reload(index: tantivy.Index) -> tantivy.Index:
    index.config_reader("manual")
    return index
