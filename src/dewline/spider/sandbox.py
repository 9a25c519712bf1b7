"""Parses in a child process, so that a parser that hangs or crashes fails only one URL."""

import pickle
import resource
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import msgspec
from multidict import CIMultiDict, CIMultiDictProxy

from dewline.fetch.response import Response
from dewline.ipc.channel import encode_frame, receive_frame
from dewline.ipc.handshake import receive_config, send_config
from dewline.ipc.process import get_parent_socket, spawn_module
from dewline.model.messages import FetchRequest, FetchResult
from dewline.model.reasons import Reason, Verdict
from dewline.model.settings import Settings
from dewline.model.units import format_duration
from dewline.parse.media import BINARY
from dewline.spider.response_parser import get_media_type, has_content, parse_response

MAX_MEMORY_BYTES = 2_000_000_000


def needs_sandbox(request: FetchRequest, response: Response) -> bool:
    return request.isolate or (has_content(response) and get_media_type(response) in BINARY)


class Sandbox:
    """A parser child process, started on demand. Not thread-safe."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._child: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def parse_response(self, request: FetchRequest, response: Response) -> FetchResult:
        fields = (
            response.url,
            response.fetched_at,
            response.status,
            list(response.headers.items()),
        )
        message = pickle.dumps(
            (request, fields, response.head, response.body, response.is_complete)
        )
        if self._child is None:
            self._child = spawn_module("dewline.spider.sandbox")
            send_config(self._child[1], self._settings)
        process, connection = self._child
        with suppress(ConnectionError):
            connection.sendall(encode_frame(message))
        if reply := receive_frame(connection):
            return msgspec.msgpack.decode(reply, type=FetchResult)
        timed_out = process.wait() == -signal.SIGALRM
        self.close()
        limit = format_duration(self._settings.limits.parse_time)
        reason = (
            f"reading it took over the limit of {limit}" if timed_out else "it broke its parser"
        )
        return FetchResult(
            request.id, response.fetched_at, response.status, verdict=Verdict(Reason.ERROR, reason)
        )

    def close(self) -> None:
        if self._child:
            (process, connection), self._child = self._child, None
            process.kill()
            process.wait()
            connection.close()


def main() -> None:
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    parent = get_parent_socket()
    settings = receive_config(parent, Settings)
    while message := receive_frame(parent):
        request, (url, fetched_at, status, fields), head, body, is_complete = pickle.loads(message)
        response = Response(
            url, fetched_at, status, CIMultiDictProxy(CIMultiDict(fields)), head, body, is_complete
        )
        # With no handler, SIGALRM kills the process even inside a C library.
        signal.setitimer(signal.ITIMER_REAL, settings.limits.parse_time)
        result = parse_response(request, response, settings)
        signal.setitimer(signal.ITIMER_REAL, 0)
        parent.sendall(encode_frame(msgspec.msgpack.encode(result)))


if __name__ == "__main__":
    main()
