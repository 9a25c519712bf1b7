"""Verifies the checksums that tantivy writes in its segment files but never checks."""

import mmap
import zlib
from pathlib import Path

import msgspec
from msgspec import Struct

_SEGMENT_FILE_EXTENSIONS = ("fast", "fieldnorm", "idx", "pos", "term")
_TRAILER_LENGTH = 8  # bytes: the footer's length, and a magic number


class _Segment(Struct):
    segment_id: str


class _Meta(Struct):
    segments: list[_Segment]


class _Footer(Struct):
    crc: int


def verify_checksums(path: Path, *, since: float, max_file_size: float) -> bool:
    """Return whether the segment files in `path` are intact.

    Only files modified after `since` and up to `max_file_size` bytes are read, so that a large
    index opens quickly.
    """
    meta = msgspec.json.decode((path / "meta.json").read_bytes(), type=_Meta)
    names = (segment.segment_id.replace("-", "") for segment in meta.segments)
    for file in (
        path / f"{name}.{extension}" for name in names for extension in _SEGMENT_FILE_EXTENSIONS
    ):
        try:
            status = file.stat()
            if (
                status.st_mtime > since
                and status.st_size <= max_file_size
                and not _has_valid_checksum(file)
            ):
                return False
        except FileNotFoundError:  # just merged away; if it is really missing, opening fails
            continue
    return True


def _has_valid_checksum(file: Path) -> bool:
    with (
        file.open("rb") as opened,
        mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as mapped,
        memoryview(mapped) as content,
    ):
        end = (
            len(content)
            - _TRAILER_LENGTH
            - int.from_bytes(mapped[-_TRAILER_LENGTH : -_TRAILER_LENGTH // 2], "little")
        )
        footer = msgspec.json.decode(mapped[end:-_TRAILER_LENGTH], type=_Footer)
        return zlib.crc32(content[:end]) == footer.crc
