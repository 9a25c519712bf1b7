"""Decodes a Content-Encoding with a bound on the decompressed size."""

from compression import zstd
from typing import Any

import brotli
from isal import isal_zlib

from dewline.errors import UnreadableError

# Bodies are archived as received, and pywb cannot replay zstd, so it is decoded but not requested.
ACCEPT_ENCODING = "gzip, deflate, br"
_GZIP, _ZLIB, _RAW = 31, 15, -15
MAX_CODINGS = 3
_DECODE_ERRORS: Any = (isal_zlib.error, brotli.error, zstd.ZstdError)


def decode_body(body: bytes, content_encoding: str, limit: int, *, partial: bool = False) -> bytes:
    """Decompress `body` to at most `limit` bytes. With `partial`, truncate instead of raising."""
    # Unknown names, such as "none" or "UTF-8", are ignored, as browsers do.
    names = [name.strip() for name in content_encoding.lower().split(",")]
    codings = [name for name in names if name in ("gzip", "x-gzip", "deflate", "br", "zstd")]
    if len(codings) > MAX_CODINGS:
        raise UnreadableError(f"the body is compressed {len(codings)} times over")
    for coding in reversed(codings) if body else ():
        try:
            body, finished = _decompress_body(coding, body, limit + 1)
        except _DECODE_ERRORS as error:
            raise UnreadableError(f"the {coding} body is damaged: {error}") from None
        if not (finished or partial or len(body) > limit):
            raise UnreadableError(f"the {coding} body is cut short")
    if len(body) > limit and not partial:
        raise create_size_error(limit)
    return body[:limit]


def create_size_error(limit: int) -> UnreadableError:
    return UnreadableError(f"the body is larger than the limit of {limit:,} bytes")


def _decompress_body(coding: str, body: bytes, max_length: int) -> tuple[bytes, bool]:
    if coding == "br":
        reader = brotli.Decompressor()
        return reader.process(body, output_buffer_limit=max_length), reader.is_finished()
    if coding == "deflate":
        wrapped = body[0] & 0x0F == 8 and int.from_bytes(body[:2]) % 31 == 0
        inflater = isal_zlib.decompressobj(_ZLIB if wrapped else _RAW)
        return inflater.decompress(body, max_length), inflater.eof
    # Both formats may be several frames in a row; padding after the last is ignored.
    magic = body[:2]
    parts: list[bytes] = []
    while len(parts) < 10_000:
        frame = zstd.ZstdDecompressor() if coding == "zstd" else isal_zlib.decompressobj(_GZIP)
        parts.append(frame.decompress(body, max_length))
        body, max_length = frame.unused_data, max_length - len(parts[-1])
        if max_length <= 0 or not frame.eof or not body.startswith(magic):
            return b"".join(parts), frame.eof
    return b"", False
