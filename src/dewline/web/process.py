"""Starts and supervises the web process, so that crawling and serving never block each other.

This module does not import the web framework.
"""

import errno
import os
import secrets
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from subprocess import TimeoutExpired
from typing import Any, Self

from msgspec import Struct

from dewline.errors import DewlineError
from dewline.ipc.channel import receive_frame
from dewline.ipc.handshake import decode_ready, send_config
from dewline.ipc.process import spawn_module
from dewline.store.data_directory import DataDirectory

_MIN_TOKEN_LENGTH = 16
_SHUTDOWN_TIMEOUT = 5.0  # seconds


class WebConfig(Struct, kw_only=True):
    """The configuration that is sent to the web process."""

    data: str
    overrides: dict[str, Any]  # The settings that command-line options override.
    token: str
    host: str = "127.0.0.1"
    search_only: bool = False
    searchers: int | None = None  # Maximum search processes; the default depends on the CPU count.
    demo: bool = False


class WebServer:
    """Binds the port at construction, so that a port conflict is reported before any other work.

    If the web process exits, this process gets SIGTERM. If this process exits, so does the child.
    """

    def __init__(self, host: str, port: int) -> None:
        self._listener = open_listener(host, port)
        self._process, self._connection = spawn_module("dewline.web.worker")
        self._closing = self._failed = self.started = False
        name = {"0.0.0.0": "127.0.0.1", "::": "::1", "": "127.0.0.1"}.get(host, host)
        name = f"[{name}]" if ":" in name else name
        self.url = f"http://{name}:{self._listener.getsockname()[1]}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *_: object) -> None:
        self._closing = True
        with self._listener, self._connection, suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)
        try:
            self._process.wait(_SHUTDOWN_TIMEOUT if self.started else 0)
        except TimeoutExpired, KeyboardInterrupt:
            self._process.kill()
            self._process.wait()
        if self._failed and exception_type is None:
            raise DewlineError("The web server ended unexpectedly, so everything was stopped")

    def start(self, config: WebConfig, on_ready: Callable[[], None]) -> None:
        """Start serving without blocking.

        Another thread calls `on_ready` once requests are accepted.
        """
        self.started = True
        threading.Thread(
            target=self._supervise_worker, args=[config, on_ready], daemon=True
        ).start()

    def _supervise_worker(self, config: WebConfig, on_ready: Callable[[], None]) -> None:
        with suppress(OSError):
            socket.send_fds(self._connection, [b"."], [self._listener.fileno()])
            send_config(self._connection, config)
            if decode_ready(receive_frame(self._connection)):
                on_ready()
                receive_frame(self._connection)
        if not self._closing:
            self._failed = True
            os.kill(os.getpid(), signal.SIGTERM)


def open_listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, TypeError) as error:  # TypeError: the host name cannot be encoded.
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise DewlineError(
                f"Port {port} on {host} is in use. Choose another with --port."
            ) from None
        reason = getattr(error, "strerror", None) or str(error)
        raise DewlineError(
            f"Cannot listen on {host} port {port}: {reason.partition(' (')[0]}"
        ) from None


def load_operator_token(data_directory: DataDirectory) -> str:
    """Return the operator token, creating it with mode 0600 on first use.

    Deleting the file revokes it.
    """
    path = data_directory.path / "token"
    with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
        path.chmod(0o600)
        if not (token := file.read().strip()):
            file.write((token := secrets.token_hex(20).encode()) + b"\n")
    if len(token) < _MIN_TOKEN_LENGTH or not token.replace(b"-", b"").replace(b"_", b"").isalnum():
        raise DewlineError(
            f"{path} must hold {_MIN_TOKEN_LENGTH} or more letters and digits; "
            "delete it to have a new token made"
        )
    return token.decode()
