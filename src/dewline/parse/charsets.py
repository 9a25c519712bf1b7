"""Character decoding for every format except HTML, whose parser decodes its own input."""

from contextlib import suppress

from turbohtml.detect import detect


def decode_text(body: bytes, *labels: str | None) -> str:
    """Decode `body` by its byte-order mark, else the first known of `labels`, else detection."""
    if not detect(body[:4]).bom:
        for label in filter(None, labels):
            with suppress(LookupError, ValueError):
                return body.decode(f"whatwg-{label}")
    return body.decode(detect(body).codec or "utf-8", "replace").removeprefix("\ufeff")
