"""Named arrays in one file, which is replaced atomically and read through a memory map."""

import mmap
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from dewline.store.data_directory import DataDirectory

# Increment when the format of any file in `derived/graph` changes, to trigger a rebuild.
VERSION = 1

_ALIGNMENT = 8  # the size of the trailer's length, and the alignment of each array


class _Trailer(Struct):
    version: int
    notes: dict[str, Any]
    arrays: dict[str, tuple[str, int, int]]  # format, start, end


class MappedArrays:
    """A reader whose `arrays` is empty while the file is missing, corrupt or of another version."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file_signature: tuple[int, ...] | None = None
        self.metadata: dict[str, Any] = {}
        self.arrays: dict[str, memoryview[Any]] = {}

    def refresh(self) -> bool:
        """Map the file again if it was replaced. Return True if the arrays changed."""
        try:
            status = self._path.stat()
            signature = status.st_ino, status.st_mtime_ns, status.st_size
        except OSError:
            signature = None
        if signature == self._file_signature:
            return False
        self._file_signature = signature
        try:
            self.metadata, self.arrays = self._read_arrays()
        except OSError, ValueError, TypeError, msgspec.DecodeError:
            self.metadata, self.arrays = {}, {}
        return True

    def _read_arrays(self) -> tuple[dict[str, Any], dict[str, memoryview[Any]]]:
        with self._path.open("rb") as file:
            view: Any = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        length = int.from_bytes(view[-_ALIGNMENT:], "little")
        trailer = msgspec.json.decode(view[-_ALIGNMENT - length : -_ALIGNMENT], type=_Trailer)
        if trailer.version != VERSION:
            return {}, {}
        arrays = {
            name: view[a:b].cast(item_format)
            for name, (item_format, a, b) in trailer.arrays.items()
        }
        return trailer.notes, arrays


def write_arrays(path: Path, arrays: Mapping[str, Any], **notes: object) -> None:
    trailer = _Trailer(VERSION, notes, {})
    temporary_path = path.with_name(f".{path.name}.new")
    with temporary_path.open("wb") as file:
        for name, array in arrays.items():
            view, start = memoryview(array), file.tell()
            trailer.arrays[name] = view.format, start, start + file.write(view)
            file.write(bytes(-file.tell() % _ALIGNMENT))
        length = file.write(msgspec.json.encode(trailer))
        file.write(length.to_bytes(_ALIGNMENT, "little"))
        file.flush()
        os.fsync(file.fileno())
    temporary_path.replace(path)


def get_graph_path(data_directory: DataDirectory) -> Path:
    return data_directory.derived / "graph"


def get_scores_path(data_directory: DataDirectory) -> Path:
    return get_graph_path(data_directory) / "scores.bin"


def get_anchors_path(data_directory: DataDirectory) -> Path:
    return get_graph_path(data_directory) / "anchors"
