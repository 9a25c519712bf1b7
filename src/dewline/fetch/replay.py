"""Reconstructs a `Response` from the block of a WARC response record."""

import http.client
import io
import re

from multidict import CIMultiDict, CIMultiDictProxy

from dewline.errors import UnreadableError
from dewline.fetch.response import Response

_STATUS = re.compile(rb"HTTP/[\d.]+ +(\d{3})")
# 100 Continue and 103 Early Hints, which some crawlers record ahead of the final response.
_INTERIM_RESPONSES = re.compile(rb"(?:HTTP/[\d.]+ +1\d\d.*\n(?:[^\r\n].*\n)*+\r?\n)++(?=HTTP/)")
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_CHUNK = re.compile(rb"[0-9a-fA-F]{1,8}(;[^\r\n]*)?\r\n")
_CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


def parse_archived_response(
    url: str, fetched_at: float, block: bytes, *, with_body: bool = True, is_complete: bool = True
) -> Response:
    """Parse `block`. Unless `is_complete`, it may end anywhere in the body."""
    if interim := _INTERIM_RESPONSES.match(block):
        block = block[interim.end() :]
    status = _STATUS.match(block)
    if status is None:
        raise UnreadableError("its record holds no HTTP response")
    head, body = [*_BLANK_LINE.split(block, maxsplit=1), b""][:2]
    body = body if with_body else b""
    status_line, *lines = head.splitlines()
    transfer_encoding_lines = [
        line for line in lines if line.lower().startswith(b"transfer-encoding:")
    ]
    lines = [line for line in lines if line not in transfer_encoding_lines]
    # Some crawlers archive the chunked body, and others keep only its Transfer-Encoding header.
    if transfer_encoding_lines and _CHUNK.match(body):
        body = _decode_chunks(body, is_complete)
    fields = (line.decode(errors="surrogateescape").partition(":") for line in lines)
    headers = CIMultiDict((name.strip(), value.strip()) for name, _, value in fields)
    head = b"\r\n".join([status_line, *lines, b"", b""])
    return Response(
        url, fetched_at, int(status[1]), CIMultiDictProxy(headers), head, body, is_complete
    )


class _BytesSocket:
    def __init__(self, data: bytes) -> None:
        self._data = data

    def makefile(self, _mode: str) -> io.BytesIO:
        return io.BytesIO(self._data)


def _decode_chunks(body: bytes, is_complete: bool) -> bytes:
    reply = http.client.HTTPResponse(_BytesSocket(_CHUNKED + body))  # type: ignore[arg-type]
    try:
        reply.begin()
        return reply.read()
    except http.client.HTTPException as error:
        if isinstance(error, http.client.IncompleteRead) and not is_complete:
            return error.partial
        raise UnreadableError("its chunked body is truncated") from None
