"""Maps a function over a stream of batches in child processes, in order and in bounded memory.

`ProcessPoolExecutor` would import the caller's `__main__` again, which a library must not do.
"""

import gc
import os
import pickle
import socket
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, suppress
from itertools import chain, islice
from typing import Any

from dewline.errors import DewlineError
from dewline.ipc.channel import encode_frame, receive_frame
from dewline.ipc.process import get_parent_socket, spawn_module

_NICENESS = 5  # what consumes the results is serial, so it gets a core first


def map_in_workers[Batch, Result](
    function: Callable[[Batch], Result], batches: Iterable[Batch], worker_count: int
) -> Generator[Result]:
    """Yield `function(batch)` for each of `batches`. Closing the generator ends the workers.

    Each worker unpickles `function` once, so it may keep state, and holds one batch at a time. An
    exception in a worker is raised here. A single batch is processed in this process.
    """
    batches = iter(batches)
    first_batches = list(islice(batches, 2))
    if len(first_batches) < 2:
        yield from map(function, first_batches)
        return
    with ExitStack() as stack:
        busy: deque[socket.socket] = deque()
        for batch in chain(first_batches, batches):
            if len(busy) < worker_count:
                worker, results = _start_worker(function, stack), []
            else:
                worker = busy.popleft()
                results = [_receive_result(worker)]
            _send_object(worker, batch)  # before the caller gets the result, so that both work
            busy.append(worker)
            yield from results
        yield from map(_receive_result, busy)


def _start_worker(function: object, stack: ExitStack) -> socket.socket:
    process, connection = spawn_module("dewline.ipc.worker_pool")
    stack.enter_context(connection)
    stack.callback(process.wait)
    stack.callback(process.kill)
    _send_object(connection, function)
    return connection


def _send_object(connection: socket.socket, value: object) -> None:
    with suppress(ConnectionError):  # the next read reports that the peer has exited
        connection.sendall(encode_frame(pickle.dumps(value)))


def _receive_result(worker: socket.socket) -> Any:
    if (message := receive_frame(worker)) is None:
        raise DewlineError("A worker process exited before it had finished its batch")
    result, error = pickle.loads(message)
    if error:
        raise error
    return result


def main() -> None:
    os.nice(_NICENESS)
    parent = get_parent_socket()
    if (message := receive_frame(parent)) is None:
        return
    function = pickle.loads(message)
    gc.freeze()
    while message := receive_frame(parent):
        try:
            _send_object(parent, (function(pickle.loads(message)), None))
        except Exception as error:
            _send_object(parent, (None, error))


if __name__ == "__main__":
    main()
