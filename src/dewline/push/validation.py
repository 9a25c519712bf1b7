"""Validates the arguments of pings and IndexNow requests, which come from anonymous clients."""

import re
from collections.abc import Iterable

from dewline.errors import UsageError
from dewline.model.settings import Limits
from dewline.urls.normalize import get_host, get_origin, normalize_url, parse_user_url

MAX_URLS = 10_000  # in one IndexNow request
MAX_TITLE_LENGTH = 1024
KEY_PATTERN = r"[A-Za-z0-9-]{8,128}"


def parse_ping_url(text: str, limits: Limits) -> str:
    if len(text) > limits.url_length or len(url := parse_user_url(text)) > limits.url_length:
        raise UsageError(f"A URL may have at most {limits.url_length:,} characters")
    return url


def parse_submitted_url(text: str, limits: Limits) -> str:
    """Parse a URL typed into the submission form, where a single word is a mistake, not a host."""
    url = parse_ping_url(text, limits)
    if "://" not in text and not re.search(r"[.:]", get_host(url).strip(".")):
        raise UsageError(f"{text[:200]!r} is not a site's URL; write it like blog.example.org")
    if "@" in text.partition("://")[2].partition("/")[0] or "@" in text.partition("/")[0]:
        raise UsageError("The URL must not contain a user name, a password or an email address")
    return url


def sanitize_title(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text[:MAX_TITLE_LENGTH])


def parse_indexnow_request(
    urls: Iterable[str], key: str, host: str | None, key_location: str | None, limits: Limits
) -> tuple[str, list[str]]:
    """Return the URL of the key file, and `urls` normalized and deduplicated."""
    urls = list(urls)
    if not 0 < len(urls) <= MAX_URLS:
        raise UsageError(f"urls must contain 1 to {MAX_URLS:,} items, got {len(urls):,}")
    if not re.fullmatch(KEY_PATTERN, key):
        raise UsageError("A key is 8 to 128 letters, digits and hyphens")
    urls = list(dict.fromkeys(parse_ping_url(url, limits) for url in urls))
    location = parse_ping_url(key_location or f"{get_origin(urls[0])}/{key}.txt", limits)
    _check_key_scope(location, urls, host)
    return location, urls


def _check_key_scope(location: str, urls: list[str], host: str | None) -> None:
    """Raise UsageError unless `urls` are on the key file's host and under its directory."""
    if not location.endswith(".txt") or "?" in location:
        raise UsageError("keyLocation must be the URL of a .txt file")
    if host is not None:
        claimed = normalize_url(f"{location.partition(':')[0]}://{host}/")
        if not claimed or get_host(claimed) not in (
            get_host(location),
            get_host(location).rpartition(":")[0],
        ):
            raise UsageError(f"The URLs are not on the host {host[:200]!r}")
    directory = location.partition("://")[2].rpartition("/")[0] + "/"
    for url in urls:
        if not url.partition("://")[2].startswith(directory):
            raise UsageError(f"The key at {location} is not valid for {url}")
