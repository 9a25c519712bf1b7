"""The status of a running crawler, in a small JSON file that any process can read."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from msgspec import Struct

from dewline.store.data_directory import DataDirectory
from dewline.store.lock import acquire_lock, is_lock_held

STATUS_FILE_NAME = "live.json"
MAX_STATUS_AGE = 60.0


class Node(Struct):
    name: str
    spiders: int
    in_flight: int
    reports: int


class CrawlStatus(Struct):
    pid: int
    at: float
    seconds: float
    requests: int
    pages: int
    errors: int
    rate: float  # recent pages per second
    queued: int
    indexed: int
    hosts: int  # hosts with due pages
    in_flight: int
    paused: str | None
    nodes: list[Node]


@contextmanager
def hold_liveness_lock(data_directory: DataDirectory) -> Iterator[None]:
    """Hold the lock that shows a crawler is running.

    A PID would be meaningless outside its container.
    """
    (data_directory.run / STATUS_FILE_NAME).unlink(missing_ok=True)  # left by the previous crawler
    lock_file = acquire_lock(data_directory, "live", wait=True)
    assert lock_file
    with lock_file:
        yield


def write_crawl_status(data_directory: DataDirectory, status: CrawlStatus) -> None:
    path = data_directory.run / STATUS_FILE_NAME
    temporary_path = path.with_suffix(".new")
    try:
        temporary_path.write_bytes(msgspec.json.encode(status))
        temporary_path.replace(path)
    except OSError:  # a full disk is reported by the database and WARC writers
        return


def read_crawl_status(data_directory: DataDirectory) -> CrawlStatus | None:
    """Return the status of the running crawler, or None if there is none."""
    try:
        status = msgspec.json.decode(
            (data_directory.run / STATUS_FILE_NAME).read_bytes(), type=CrawlStatus
        )
    except OSError, msgspec.DecodeError:
        return None
    return (
        status
        if time.time() - status.at < MAX_STATUS_AGE and is_lock_held(data_directory, "live")
        else None
    )
