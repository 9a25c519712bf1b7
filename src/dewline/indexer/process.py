"""The writer's handle on the indexer process."""

import os
import socket
import subprocess
from collections.abc import Callable
from contextlib import suppress

import msgspec

from dewline.errors import DewlineError
from dewline.indexer.pipeline import (
    COMMITTED,
    COMMITTED_URGENT,
    GET_CITED_URLS,
    update_derived_data,
)
from dewline.ipc.channel import Channel, encode_frame
from dewline.ipc.handshake import send_config
from dewline.ipc.process import spawn_module
from dewline.model.settings import Settings
from dewline.store.data_directory import DataDirectory

MAX_RESTARTS = 3


class IndexerProcess:
    """`niceness` is added to that of the calling process."""

    def __init__(
        self, data_directory: DataDirectory, settings: Settings, niceness: int = 0
    ) -> None:
        self._data_directory, self._settings, self._niceness = data_directory, settings, niceness
        self._process, self._socket = self._spawn_process()
        self._channel: Channel | None = None
        self.has_pending_request = False

    async def run(self, on_cited_urls: Callable[[list[str]], None]) -> None:
        """Pass the indexer's responses to `on_cited_urls`, and restart the process if it exits."""
        restart_count = 0
        while restart_count <= MAX_RESTARTS:
            self._channel = await Channel.open(self._socket)
            if self.has_pending_request:
                self._channel.send(GET_CITED_URLS)
            while response := await self._channel.receive():
                self.has_pending_request, restart_count = False, 0
                on_cited_urls(msgspec.msgpack.decode(response, type=list[str]))
            self._channel.close()
            self._process.wait()
            self._process, self._socket = self._spawn_process()
            restart_count += 1
        raise DewlineError(
            "Indexing keeps failing; its error is printed above. The stored pages are safe, and "
            "`dewline rebuild` makes the index again."
        )

    def notify_commit(self, *, is_urgent: bool) -> None:
        message = COMMITTED_URGENT if is_urgent else COMMITTED
        if self._channel:
            self._channel.send(message)
        else:  # `run` has not been called, as in an import
            with suppress(OSError):
                self._socket.send(encode_frame(message), socket.MSG_DONTWAIT)

    def request_cited_urls(self) -> None:
        """Ask which out-of-scope URLs the charts need. It responds once it is up to date."""
        if self._channel and not self.has_pending_request:
            self._channel.send(GET_CITED_URLS)
        self.has_pending_request = True

    def close_channel(self) -> None:
        """Make the indexer apply the remaining committed changes and exit."""
        (self._channel or self._socket).close()

    def wait(self) -> None:
        if self._process.wait():
            update_derived_data(self._data_directory, self._settings)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def _spawn_process(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        process, connection = spawn_module("dewline.indexer.pipeline")
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + self._niceness)
        send_config(connection, (str(self._data_directory.path), self._settings))
        return process, connection
