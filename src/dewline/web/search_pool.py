"""Runs searches on one thread, and in worker processes while the load is high.

More threads would only contend for the GIL, and idle processes would only use memory.
"""

import asyncio
import gc
import pickle
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import dewline
from dewline.collection import Collection
from dewline.errors import BusyError
from dewline.ipc.channel import Channel, encode_frame, receive_frame
from dewline.ipc.handshake import decode_ready, receive_config, send_config, send_ready
from dewline.ipc.process import get_parent_socket, spawn_module
from dewline.model.settings import Settings

MAX_PENDING_SEARCHES = 1000
SCALE_UP_THRESHOLD = 20  # consecutive searches that had to queue
IDLE_TIMEOUT = 30.0  # seconds without queueing, after which the worker processes exit


class _SearchTask(NamedTuple):
    function: Callable[[Collection], Any]
    future: asyncio.Future[Any]


class SearchPool:
    def __init__(self, collection: Collection, max_processes: int) -> None:
        self._collection, self._max_processes = (
            collection,
            max_processes if max_processes > 1 else 0,
        )
        self._tasks: asyncio.Queue[_SearchTask] = asyncio.Queue()
        self._workers: set[asyncio.Task[None]] = set()
        self._thread_enabled = asyncio.Event()
        self._thread_enabled.set()
        self.process_count = self._pending_count = self._consecutive_waits = 0
        self._last_wait_time = 0.0

    async def submit[T](self, function: Callable[[Collection], T]) -> T:
        """Return `function(collection)`, run on the thread or a worker.

        `function` must be picklable.
        """
        if self._pending_count >= MAX_PENDING_SEARCHES:
            raise BusyError("Too many searches are waiting. Try again in a moment.")
        self._scale_up_if_busy()
        task = _SearchTask(function, asyncio.get_running_loop().create_future())
        self._tasks.put_nowait(task)
        self._pending_count += 1
        try:
            result: T | Exception = await task.future
        finally:
            self._pending_count -= 1
        if isinstance(result, Exception):
            raise result
        return result

    async def run(self) -> None:
        """Run searches on a thread, except while worker processes do, leaving the GIL to HTTP."""
        loop = asyncio.get_running_loop()
        with ThreadPoolExecutor(1, "search") as thread:
            try:
                while await self._thread_enabled.wait():
                    task = await self._tasks.get()
                    search = partial(_call_capturing_error, self._collection, task.function)
                    _set_result(task, await loop.run_in_executor(thread, search))
            finally:
                for worker in self._workers:
                    worker.cancel()

    def _scale_up_if_busy(self) -> None:
        self._consecutive_waits = (
            self._consecutive_waits + 1 if self._pending_count >= max(len(self._workers), 1) else 0
        )
        if self._pending_count:
            self._last_wait_time = time.monotonic()
        if self._consecutive_waits >= SCALE_UP_THRESHOLD:
            self._consecutive_waits = 0
            target_count = min(max(2 * len(self._workers), 2), self._max_processes)
            while len(self._workers) < target_count:
                self._workers.add(worker := asyncio.create_task(self._run_worker()))
                worker.add_done_callback(self._workers.discard)

    async def _run_worker(self) -> None:
        process, connection = spawn_module("dewline.web.search_pool")
        send_config(
            connection, (str(self._collection.data_directory.path), self._collection.settings)
        )
        channel = await Channel.open(connection)
        settings = self._collection.settings
        try:
            if decode_ready(await channel.receive()):
                self._update_process_count(+1)
                try:
                    await self._forward_tasks(channel, settings)
                finally:
                    self._update_process_count(-1)
        finally:
            channel.close()
            process.kill()
            process.wait()

    async def _forward_tasks(self, channel: Channel, settings: Settings) -> None:
        while (timeout := self._last_wait_time + IDLE_TIMEOUT - time.monotonic()) > 0:
            try:
                async with asyncio.timeout(timeout):
                    task = await self._tasks.get()
            except TimeoutError:
                continue
            if self._collection.settings is not settings:
                self._tasks.put_nowait(task)  # The worker has the old settings, so it must exit.
                return
            channel.send(pickle.dumps(task.function))
            if (result := await channel.receive()) is None:
                self._tasks.put_nowait(task)  # The worker died, so requeue the task.
                return
            _set_result(task, pickle.loads(result))

    def _update_process_count(self, delta: int) -> None:
        self.process_count += delta
        (self._thread_enabled.set if self.process_count < 2 else self._thread_enabled.clear)()


def _call_capturing_error[T](
    collection: Collection, function: Callable[[Collection], T]
) -> T | Exception:
    try:
        return function(collection)
    except Exception as error:
        return error


def _set_result(task: _SearchTask, result: object) -> None:
    if not task.future.done():
        task.future.set_result(result)


def main() -> None:
    parent = get_parent_socket()
    path, settings = receive_config(parent, tuple[str, Settings])
    with dewline.open(path) as collection, suppress(ConnectionError):
        collection.settings = settings
        _call_capturing_error(collection, lambda _: collection.search("warming up"))
        gc.freeze()
        gc.set_threshold(100_000)  # searches fill caches, and leave little cyclic garbage
        send_ready(parent)
        while function := receive_frame(parent):
            parent.sendall(
                encode_frame(
                    pickle.dumps(_call_capturing_error(collection, pickle.loads(function)))
                )
            )


if __name__ == "__main__":
    main()
