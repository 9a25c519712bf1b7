"""Builds WARC 1.1 records, one gzip member each. Spiders build them; WarcWriter appends them."""

import os
import struct
import time
from hashlib import sha1

import msgspec
from isal import isal_zlib

from dewline.model.document import Directives

RENDER_SOURCE_FIELD = "Dewline-Render-Source-Of"  # on a record that is not a page itself
DIRECTIVES_FIELD = "Dewline-Directives"
_PROFILES = "http://netpreserve.org/warc/1.1/revisit/"
_HTTP_CONTENT_TYPE = "application/http; msgtype=response"
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
MAX_STORED_BLOCK_SIZE = 0xFFFF


def build_response(
    url: str,
    at: float,
    head: bytes,
    body: bytes,
    *,
    compressed: bool,
    complete: bool = True,
    directives: Directives | None = None,
) -> bytes:
    """Build a response record. `directives` are those that robots.txt gave for `url`."""
    fields = f"WARC-Target-URI: {url}\r\nWARC-Payload-Digest: {_compute_digest(body)}\r\n"
    fields += _format_directives(directives)
    if not complete:
        fields += "WARC-Truncated: length\r\n"
    return _build_record(
        "response", at, fields, _HTTP_CONTENT_TYPE, head + body, compress=not compressed
    )


def build_rendered_page(
    url: str, at: float, message: bytes, directives: Directives | None
) -> bytes:
    """Build a conversion record for `message`, an HTTP response whose body is a rendered DOM."""
    fields = f"WARC-Target-URI: {url}\r\n{_format_directives(directives)}"
    return _build_record("conversion", at, fields, _HTTP_CONTENT_TYPE, message, compress=True)


def build_render_source(url: str, at: float, head: bytes, body: bytes, page_url: str) -> bytes:
    """Build a response record for the HTML, a script or the data behind the page at `page_url`."""
    fields = f"WARC-Target-URI: {url}\r\nWARC-Payload-Digest: {_compute_digest(body)}\r\n"
    fields += f"{RENDER_SOURCE_FIELD}: {page_url}\r\n"
    return _build_record("response", at, fields, _HTTP_CONTENT_TYPE, head + body, compress=True)


def build_revisit(
    url: str, at: float, head: bytes, body: bytes | None, original_at: float | None
) -> bytes:
    """Build a revisit record for a 304 (`body` is None) or a body archived at `original_at`.

    `head` is the response's status line and headers.
    """
    fields = f"WARC-Target-URI: {url}\r\nWARC-Refers-To-Target-URI: {url}\r\n"
    if original_at:
        fields += f"WARC-Refers-To-Date: {_format_date(original_at)}\r\n"
    if body is None:
        # pywb would replay a recorded 304 as an empty page. Given an empty block, which the
        # profile allows, it replays the original response.
        fields += f"WARC-Profile: {_PROFILES}server-not-modified\r\n"
        head = b""
    else:
        fields += (
            f"WARC-Profile: {_PROFILES}identical-payload-digest\r\n"
            f"WARC-Payload-Digest: {_compute_digest(body)}\r\nWARC-Truncated: length\r\n"
        )
    return _build_record("revisit", at, fields, _HTTP_CONTENT_TYPE, head, compress=False)


def build_resource(url: str, at: float, media_type: str, body: bytes) -> bytes:
    """Build a resource record, for content that was not fetched over HTTP."""
    return _build_record(
        "resource", at, f"WARC-Target-URI: {url}\r\n", media_type, body, compress=True
    )


def build_metadata(at: float, media_type: str, body: bytes) -> bytes:
    return _build_record("metadata", at, "", media_type, body, compress=True)


def build_warcinfo(name: str, at: float, software: str) -> bytes:
    body = f"software: {software}\r\nformat: WARC File Format 1.1\r\nrobots: obey\r\n".encode()
    fields = f"WARC-Filename: {name}\r\n"
    return _build_record("warcinfo", at, fields, "application/warc-fields", body, compress=True)


def _format_directives(directives: Directives | None) -> str:
    if not directives:
        return ""
    return f"{DIRECTIVES_FIELD}: {msgspec.json.encode(directives).decode()}\r\n"


def _build_record(
    record_type: str, at: float, fields: str, content_type: str, block: bytes, *, compress: bool
) -> bytes:
    uuid = os.urandom(16).hex()
    header = (
        f"WARC/1.1\r\nWARC-Type: {record_type}\r\nWARC-Date: {_format_date(at)}\r\n"
        f"WARC-Record-ID: <urn:uuid:{uuid[:8]}-{uuid[8:12]}-4{uuid[13:16]}-a{uuid[17:20]}-"
        f"{uuid[20:]}>\r\n"
        f"{fields}WARC-Block-Digest: {_compute_digest(block)}\r\n"
        f"Content-Type: {content_type}\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    record = b"".join([header.encode(), block, b"\r\n\r\n"])
    return isal_zlib.compress(record, 2, 31) if compress else _wrap_in_gzip(record)


def _wrap_in_gzip(data: bytes) -> bytes:
    """Wrap `data` in uncompressed gzip blocks, which is faster than initializing a compressor."""
    parts = [_GZIP_HEADER]
    for start in range(0, len(data), MAX_STORED_BLOCK_SIZE):
        block = data[start : start + MAX_STORED_BLOCK_SIZE]
        last = start + MAX_STORED_BLOCK_SIZE >= len(data)
        parts += [struct.pack("<BHH", last, len(block), len(block) ^ 0xFFFF), block]
    parts.append(struct.pack("<II", isal_zlib.crc32(data), len(data)))
    return b"".join(parts)


def _compute_digest(data: bytes) -> str:
    # Hexadecimal, which the standard allows, since Python's base32 is twenty times slower.
    return f"sha1:{sha1(data, usedforsecurity=False).hexdigest()}"


def _format_date(at: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))
