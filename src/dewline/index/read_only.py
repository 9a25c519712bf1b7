"""Lets tantivy, whose readers write a lock file, open an index on a read-only file system."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from dewline.store.data_directory import is_read_only

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory


def get_lockable_path(index_path: Path) -> str:
    """Return `index_path`, or a temporary directory of links to its files if it is read-only."""
    return _link_files(index_path).name if is_read_only(index_path) else str(index_path)


@cache  # keeps the directory until the process exits
def _link_files(index_path: Path) -> TemporaryDirectory[str]:
    import tempfile

    directory = tempfile.TemporaryDirectory(prefix="dewline-index-")
    for file in index_path.iterdir():
        if file.suffix != ".lock":
            Path(directory.name, file.name).symlink_to(file)
    return directory
