"""File locks, which the operating system releases when their holder exits."""

import fcntl
from typing import IO

from dewline.errors import DewlineError
from dewline.store.data_directory import DataDirectory, is_read_only


def acquire_lock(data_directory: DataDirectory, name: str, *, wait: bool) -> IO[bytes] | None:
    """Acquire the lock `name` until the returned file is closed.

    Without `wait`, return None if it is held.
    """
    if is_read_only(data_directory.path):
        raise DewlineError(
            f"{data_directory.path} is read-only; copy it to a writable directory to change it"
        )
    data_directory.run.mkdir(mode=0o700, parents=True, exist_ok=True)
    file = (data_directory.run / f"{name}.lock").open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        file.close()
        return None
    return file


def is_lock_held(data_directory: DataDirectory, name: str) -> bool:
    try:
        with (data_directory.run / f"{name}.lock").open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
