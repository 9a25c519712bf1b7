"""The libcurl callbacks of one request: they enforce its limits and collect its response."""

import re
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pycurl
from multidict import CIMultiDict, CIMultiDictProxy

from dewline.fetch.response import Response

LARGE_BODY_BYTES = 1_000_000
MAX_CONCURRENT_LARGE_BODIES = 8
_ABORT = -1  # from a header or write callback
_STATUS_LINE = re.compile(rb"HTTP/[\d.]+\s+(\d{3})", re.IGNORECASE)

# Given the response headers: how many body bytes to read, and whether a truncated body is usable.
BodyLimit = Callable[[Response], tuple[int, bool]]


class LargeBodyQueue:
    """Bounds a spider's memory: only the first few transfers with a large body may continue."""

    def __init__(self) -> None:
        self._handles: list[pycurl.Curl] = []

    def admit_transfer(self, handle: pycurl.Curl) -> bool:
        """Return whether `handle` may continue. If not, it must pause, and is resumed later."""
        if handle not in self._handles:
            self._handles.append(handle)
        return self._handles.index(handle) < MAX_CONCURRENT_LARGE_BODIES

    def remove_transfer(self, handle: pycurl.Curl) -> None:
        if handle in self._handles:
            self._handles.remove(handle)
            for admitted in self._handles[:MAX_CONCURRENT_LARGE_BODIES]:
                with suppress(pycurl.error):  # it has just ended
                    admitted.pause(pycurl.PAUSE_CONT)


class Transfer:
    """`ip_addresses` are those that it may connect to, or None if it goes through a proxy."""

    def __init__(
        self,
        handle: pycurl.Curl,
        url: str,
        ip_addresses: list[str] | None,
        get_body_limit: BodyLimit,
        large_bodies: LargeBodyQueue,
        *,
        is_private: bool,
    ) -> None:
        self._handle, self._url, self._ip_addresses = handle, url, ip_addresses
        self._get_body_limit, self._large_bodies = get_body_limit, large_bodies
        self._is_private = is_private
        self._header_lines: list[bytes] = []
        self._chunks: list[bytes] = []
        self._body_size = 0
        self.sent_at: float | None = None  # on the monotonic clock
        self.opened_descriptor: int | None = None  # None if a connection is reused
        self.connection = "", 0  # the peer's IP address and the local port
        self.response: Response | None = None
        self.body_limit, self.allows_truncation, self.is_over_limit = 0, True, False
        handle.setopt(pycurl.OPENSOCKETFUNCTION, self._open_socket)
        handle.setopt(pycurl.SOCKOPTFUNCTION, self._on_socket_opened)
        handle.setopt(pycurl.PREREQFUNCTION, self._on_connected)
        handle.setopt(pycurl.HEADERFUNCTION, self._on_header_line)
        handle.setopt(pycurl.WRITEFUNCTION, self._on_body_chunk)

    def finalize_response(self) -> None:
        """Move the body to `response`. Call once libcurl has ended the transfer."""
        self._large_bodies.remove_transfer(self._handle)
        if self.response:
            self.response.body = b"".join(self._chunks)[: self.body_limit]
        self._chunks.clear()

    def _open_socket(self, _purpose: int, address: Any) -> socket.socket | int:
        is_allowed = self._ip_addresses is None or address.addr[0] in self._ip_addresses
        if not is_allowed or self.sent_at is not None:
            return pycurl.SOCKET_BAD
        try:
            sys.audit("socket.connect", None, address.addr)  # libcurl connects unseen by Python
            return socket.socket(address.family, address.socktype, address.protocol)
        except OSError:
            return pycurl.SOCKET_BAD

    def _on_socket_opened(self, descriptor: int, _purpose: int) -> int:
        self.opened_descriptor = descriptor
        return pycurl.SOCKOPT_OK

    def _on_connected(self, peer_ip: str, _local_ip: str, _peer_port: int, local_port: int) -> int:
        # libcurl repeats a request that a reused connection drops, which would ignore the delay.
        if self.sent_at is not None:
            return pycurl.PREREQFUNC_ABORT
        self.sent_at, self.connection = time.monotonic(), (peer_ip, local_port)
        return pycurl.PREREQFUNC_OK

    def _on_header_line(self, line: bytes) -> int | None:
        if self.sent_at is None or self.response:  # from the proxy's tunnel, or a trailer
            return None
        if line := line.rstrip():
            self._header_lines.append(line)
            return None
        lines, self._header_lines = self._header_lines, []
        status = int(code[1]) if lines and (code := _STATUS_LINE.match(lines[0])) else 0
        if status < 200:  # an interim response
            return None
        self.response = _build_response(self._url, status, lines, is_private=self._is_private)
        self.body_limit, self.allows_truncation = self._get_body_limit(self.response)
        if not self.allows_truncation:
            length = self.response.get_header("Content-Length") or ""
            self.is_over_limit = length.isdigit() and float(length) > self.body_limit
        return _ABORT if self.is_over_limit else None

    def _on_body_chunk(self, chunk: bytes) -> int | None:
        size = self._body_size + len(chunk)
        if self._body_size <= LARGE_BODY_BYTES < size and not self._large_bodies.admit_transfer(
            self._handle
        ):
            return pycurl.WRITEFUNC_PAUSE  # libcurl passes the chunk again
        self._chunks.append(chunk)
        self._body_size, self.is_over_limit = size, size > self.body_limit
        return _ABORT if self.is_over_limit else None


def _build_response(url: str, status: int, lines: list[bytes], *, is_private: bool) -> Response:
    """Return a response without a body, from its status line and header `lines`.

    Its archived head omits Transfer-Encoding and, if `is_private`, Set-Cookie.
    """
    omitted_names = ("transfer-encoding", "set-cookie") if is_private else ("transfer-encoding",)
    headers, archived_lines = CIMultiDict[str](), lines[:1]
    for line in lines[1:]:
        name, _, value = line.decode(errors="surrogateescape").partition(":")
        headers.add(name := name.strip(), value.lstrip(" \t"))
        if name.lower() not in omitted_names:
            archived_lines.append(line)
    head = b"\r\n".join([*archived_lines, b"", b""])
    return Response(url, time.time(), status, CIMultiDictProxy(headers), head)
