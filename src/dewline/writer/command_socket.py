"""The Unix socket on which a running crawler accepts commands. Only its owner can connect."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from dewline.store.data_directory import DataDirectory

SOCKET_NAME = "inbox"


@contextmanager
def bind_command_socket(data_directory: DataDirectory) -> Iterator[socket.socket]:
    """Yield the listening socket. The caller must hold the writer lock."""
    data_directory.run.chmod(0o700)
    (data_directory.run / SOCKET_NAME).unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        with _create_short_path(data_directory) as path:
            listener.bind(path)
        listener.listen(128)
        try:
            yield listener
        finally:
            (data_directory.run / SOCKET_NAME).unlink(missing_ok=True)


def connect_to_crawler(data_directory: DataDirectory) -> socket.socket | None:
    """Return a connection to the running crawler, or None if none is listening."""
    connection = socket.socket(socket.AF_UNIX)
    with _create_short_path(data_directory) as path:
        if connection.connect_ex(path) == 0:
            return connection
    connection.close()
    return None


@contextmanager
def _create_short_path(data_directory: DataDirectory) -> Iterator[str]:
    """Yield a path through a symlink, because a socket's path is limited to about 100 bytes."""
    with TemporaryDirectory() as directory:
        Path(directory, "run").symlink_to(data_directory.run)
        yield f"{directory}/run/{SOCKET_NAME}"
