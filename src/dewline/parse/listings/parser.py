"""Detects and parses listings (feeds, sitemaps, changes.xml) by content, not media type."""

import re
import zlib

from dewline.errors import UnreadableError
from dewline.model.document import Entry, Listing
from dewline.model.settings import Limits
from dewline.parse.charsets import decode_text
from dewline.parse.listings import feeds, json_feed, sitemaps
from dewline.parse.xml import find_root

_DEFAULT_LIMITS = Limits()
_SNIFF_BYTES = 65_536  # the format is detected from this many leading bytes
_GZIP_MAGIC = b"\x1f\x8b"
_MAX_GZIP_MEMBERS = 100
_FORMATS = {
    "rss": "feed",
    "rdf": "feed",
    "feed": "feed",
    "urlset": "sitemap",
    "sitemapindex": "sitemap-index",
    "weblogupdates": "changes",
}
# A declaration that can be read as ASCII is wrong if it says UTF-16.
_ENCODING_DECLARATION = re.compile(
    rb"""<\?xml[^>]*?encoding\s*=\s*["'](?!utf-?16)([\w.:-]+)""", re.IGNORECASE
)
_JSON_FEED = re.compile(rb"jsonfeed\.org\\?/version")


def parse_listing(
    body: bytes,
    url: str,
    *,
    charset: str | None = None,
    limits: Limits = _DEFAULT_LIMITS,
    text_urls: bool = False,
) -> Listing | None:
    """Parse `body`, fetched from `url`, as a feed, sitemap or changes.xml. Return None otherwise.

    With `text_urls`, plain text with one URL per line is parsed as a sitemap.
    """
    if body.startswith(_GZIP_MAGIC):
        body, charset = _decompress_gzip(body, limits.listing), None
    declared = _ENCODING_DECLARATION.search(body, 0, 1024)
    labels = charset, declared[1].decode() if declared else None
    head = decode_text(body[:_SNIFF_BYTES], *labels, "utf-8").lstrip()

    def decode_body() -> str:
        if len(body) > limits.listing:
            raise UnreadableError(f"the listing is larger than {limits.listing:,} bytes")
        return decode_text(body, *labels).lstrip()

    if head.startswith("{"):
        listing = json_feed.parse_json_feed(decode_body(), url) if _JSON_FEED.search(body) else None
    elif name := _detect_xml_format(head):
        listing = _parse_xml_listing(name, decode_body(), url)
    elif name := _detect_xml_format(_strip_php_warnings(head)):
        listing = _parse_xml_listing(name, _strip_php_warnings(decode_body()), url)
    elif text_urls and url.endswith("/llms.txt") and head.startswith(("#", ">", "-")):
        listing = Listing("sitemap", list(sitemaps.iter_llms_entries(decode_body(), url)))
    elif text_urls and sitemaps.is_text_sitemap(head):
        listing = Listing("sitemap", list(sitemaps.iter_text_sitemap_entries(decode_body())))
    else:
        listing = None
    if listing:
        listing.entries = _deduplicate_entries(listing.entries, limits)
    return listing


def _detect_xml_format(text: str) -> str | None:
    root = find_root(text)
    return _FORMATS.get(root[0]) if root else None


def _strip_php_warnings(text: str) -> str:
    """Return the XML that follows PHP warnings at the start of `text`, or "" if there is none."""
    start = text.find("<?xml ", 1, 2048)
    return text[start:] if start > 0 and "<html" not in text[:start].lower() else ""


def _parse_xml_listing(name: str, text: str, url: str) -> Listing | None:
    if name == "feed":
        return feeds.parse_xml_feed(text, url)
    if name == "changes":
        return Listing(name, list(sitemaps.iter_changes_entries(text)))
    return Listing(name, list(sitemaps.iter_sitemap_entries(text, url)))


def _deduplicate_entries(entries: list[Entry], limits: Limits) -> list[Entry]:
    """Keep one entry per URL: the most recently modified, or else the first."""
    by_url: dict[str, Entry] = {}
    for entry in entries:
        if len(entry.url) <= limits.url_length:
            known = by_url.setdefault(entry.url, entry)
            if known is not entry and _get_modified_time(entry) > _get_modified_time(known):
                by_url[entry.url] = entry
    return list(by_url.values())


def _get_modified_time(entry: Entry) -> float:
    return entry.updated or entry.published or 0.0


def _decompress_gzip(body: bytes, limit: int) -> bytes:
    """Decompress all gzip members, up to `limit` bytes. A truncated member gives partial data."""
    parts = []
    remaining_bytes = limit
    for _ in range(_MAX_GZIP_MEMBERS):
        decompressor = zlib.decompressobj(wbits=31)
        try:
            parts.append(decompressor.decompress(body, remaining_bytes + 1))
        except zlib.error as error:
            raise UnreadableError(f"the gzip file is corrupt: {error}") from None
        remaining_bytes -= len(parts[-1])
        if remaining_bytes < 0:
            raise UnreadableError(f"the gzip file decompresses to more than {limit:,} bytes")
        body = decompressor.unused_data
        if not body.startswith(_GZIP_MAGIC):
            return b"".join(parts)
    raise UnreadableError(f"the gzip file has more than {_MAX_GZIP_MEMBERS} members")
