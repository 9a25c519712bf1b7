"""An HTTP response, from the network or from an archive."""

import re
from email.utils import mktime_tz, parsedate_tz

from msgspec import Struct
from multidict import CIMultiDictProxy

from dewline.model.units import MAX_DURATION
from dewline.urls.normalize import normalize_url

_CHARSET = re.compile(r"charset\s*=\s*[\"']?([^\s;\"']+)", re.IGNORECASE)
_PRIVATE = re.compile(r"(?:^|,)\s*private\s*(?:,|$)", re.IGNORECASE)
_MAX_AGE = re.compile(r"(?<![\w-])max-age\s*=\s*\"?(\d{1,10})", re.IGNORECASE)
_LINK = re.compile(r'<([^<>]*)>[^<]*?;\s*rel\s*=\s*(?:"([^"]*)"|(\w+))', re.IGNORECASE)


class Response(Struct, gc=False):
    url: str
    fetched_at: float
    status: int
    headers: CIMultiDictProxy[str]
    head: bytes  # the status line and headers, as they are archived
    body: bytes = b""  # still compressed
    is_complete: bool = True
    # When the request was sent and the response had arrived, on the monotonic clock.
    time_span: tuple[float, float] | None = None

    def get_header(self, name: str) -> str | None:
        """Return header `name` if it is printable ASCII, and so safe to store and send back."""
        value = self.headers.get(name)
        return value if value and value.isascii() and value.isprintable() else None

    @property
    def content_encoding(self) -> str:
        return ",".join(self.headers.getall("Content-Encoding", ()))

    @property
    def charset(self) -> str | None:
        match = _CHARSET.search(self.get_header("Content-Type") or "")
        return match[1] if match else None

    @property
    def location(self) -> str | None:
        """The Location header, with non-ASCII bytes percent-encoded once, in any charset."""
        value = self.headers.get("Location", "").encode("utf-8", "surrogateescape")
        return "".join(chr(b) if 32 < b < 127 else f"%{b:02X}" for b in value) or None

    def get_link(self, rel: str) -> str | None:
        """Return the URL of the first `Link` header with relation `rel`."""
        links = _LINK.findall(", ".join(self.headers.getall("Link", ()))[:8192])
        urls = (url for url, quoted, plain in links if rel in (quoted or plain).lower().split())
        return next((normalize_url(url, self.url) for url in urls), None)

    @property
    def max_age(self) -> float | None:
        match = _MAX_AGE.search(self.headers.get("Cache-Control", ""))
        return float(match[1]) if match else None

    @property
    def is_cache_private(self) -> bool:
        return bool(_PRIVATE.search(",".join(self.headers.getall("Cache-Control", ()))))

    @property
    def retry_after(self) -> float | None:
        """Retry-After in seconds. A date is relative to the server's Date header, not our clock."""
        value = self.get_header("Retry-After")
        if value is None:
            return None
        if re.fullmatch(r"\d+(\.\d*)?", value := value.strip()):
            return min(float(value), MAX_DURATION)
        if (retry_at := _parse_http_date(value)) is None:
            return None
        return min(
            max(retry_at - (_parse_http_date(self.get_header("Date")) or self.fetched_at), 0.0),
            MAX_DURATION,
        )


def _parse_http_date(value: str | None) -> float | None:
    try:
        return float(mktime_tz(parts)) if (parts := parsedate_tz(value or "")) else None
    except ValueError, OverflowError:
        return None
