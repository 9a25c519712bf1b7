"""The spider pool interface, and its implementation with local processes."""

import asyncio
import os
import signal
import socket
import subprocess
from contextlib import closing, suppress
from itertools import count
from typing import Protocol

import msgspec

from dewline.errors import DewlineError
from dewline.ipc.channel import Channel
from dewline.ipc.handshake import decode_ready, send_config
from dewline.model.messages import Message, SpiderCommand
from dewline.model.settings import Settings
from dewline.spider.launcher import get_worker_count, spawn_spiders

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[Message]).decode


class SpiderListener(Protocol):
    """Receives a pool's events. The first message from each spider is a `Heartbeat`."""

    def on_messages(self, spider: str, messages: list[Message]) -> None: ...

    def on_spider_lost(self, spider: str, *, is_dead: bool) -> None:
        """`is_dead` is false if `spider` is unreachable but may still be running."""

    def abort(self, error: BaseException) -> None: ...


class SpiderPool(Protocol):
    def ensure_started(self, listener: SpiderListener) -> None:
        """Start any missing spiders. Called whenever there is work."""

    def send(self, spider: str, command: SpiderCommand) -> None: ...

    def kill_spider(self, spider: str) -> None:
        """Kill `spider`. The listener then receives `on_spider_lost`."""

    def get_node_name(self, spider: str) -> str: ...

    def close(self) -> None: ...


class LocalPool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._size = get_worker_count(settings)
        self._spider_numbers = count(1)
        self._children: list[subprocess.Popen[bytes]] = []
        self._new_sockets: list[socket.socket] = []
        self._receive_tasks: set[asyncio.Task[None]] = set()
        self._spiders: dict[str, tuple[int, Channel]] = {}
        self._failed_start_count = 0

    def start(self) -> None:
        """Start the processes now, so that they load while the caller initializes."""
        while (missing := self._size - len(self._new_sockets) - len(self._receive_tasks)) > 0:
            child, sockets = spawn_spiders(missing)
            self._children = [child, *(old for old in self._children if old.poll() is None)]
            self._new_sockets += sockets

    def ensure_started(self, listener: SpiderListener) -> None:
        self.start()
        while self._new_sockets:
            self._receive_tasks.add(
                asyncio.create_task(self._receive_messages(self._new_sockets.pop(), listener))
            )

    def send(self, spider: str, command: SpiderCommand) -> None:
        self._spiders[spider][1].send(_encode(command))

    def kill_spider(self, spider: str) -> None:
        with suppress(ProcessLookupError):
            os.kill(self._spiders[spider][0], signal.SIGKILL)

    def get_node_name(self, spider: str) -> str:
        return socket.gethostname()

    def close(self) -> None:
        """Kill all spiders without waiting: their unfinished requests are retried later."""
        for task in self._receive_tasks:
            task.cancel()
        for connection in self._new_sockets:
            connection.close()
        for spider, (_, channel) in self._spiders.items():
            self.kill_spider(spider)
            channel.close()
        for child in self._children:
            child.kill()
            child.wait()
        self._children, self._new_sockets, self._receive_tasks, self._spiders = [], [], set(), {}

    async def _receive_messages(self, connection: socket.socket, listener: SpiderListener) -> None:
        name = f"spider-{next(self._spider_numbers)}"
        try:
            send_config(connection, self._settings)
            with closing(await Channel.open(connection)) as channel:
                self._failed_start_count += 1
                if pid := decode_ready(await channel.receive()):
                    self._spiders[name] = pid, channel
                while batch := await channel.receive():
                    self._failed_start_count = 0
                    listener.on_messages(name, _decode(batch))
                    await asyncio.sleep(0)  # a busy spider must not starve the others
            if self._failed_start_count > 2 * self._size + 2:
                raise DewlineError("Spiders cannot start; their own errors are printed above")
            self._spiders.pop(name, None)
            self._receive_tasks.discard(asyncio.current_task())
            listener.on_spider_lost(name, is_dead=True)
        except Exception as error:
            listener.abort(error)
