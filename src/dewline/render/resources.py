"""Converts HTTP responses to the form in which the browser gets them."""

from dewline.fetch.response import Response
from dewline.model.rendering import Resource

# These describe the transfer, carry state, or would make the browser act outside the page.
_OMITTED_HEADERS = frozenset(
    {
        *("connection", "content-encoding", "content-length", "keep-alive", "transfer-encoding"),
        *("clear-site-data", "set-cookie", "strict-transport-security", "www-authenticate"),
        *("alt-svc", "content-disposition", "cross-origin-opener-policy", "refresh"),
        *("nel", "report-to", "reporting-endpoints", "speculation-rules"),
    }
)


def build_resource(response: Response, body: bytes) -> Resource:
    """Return `response` with `body`, which is its content after decompression."""
    headers = [
        (str(name), value)
        for name, value in response.headers.items()
        if name.lower() not in _OMITTED_HEADERS and (name + value).isascii() and value.isprintable()
    ]
    return Resource(response.status, headers, body)


def format_head(status: int, headers: list[tuple[str, str]]) -> bytes:
    """Return the status line and headers of an HTTP response, for the archive."""
    fields = "".join(f"{name}: {value}\r\n" for name, value in headers)
    return f"HTTP/1.1 {status} {'OK' if status == 200 else 'Status'}\r\n{fields}\r\n".encode()
