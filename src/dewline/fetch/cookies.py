"""The cookies of a site behind a login. They are held in memory and never stored."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

from aiohttp import CookieJar
from yarl import URL

from dewline.errors import DewlineError

MAX_FILE_SIZE = 10_000_000


class SessionCookies:
    def __init__(self) -> None:
        self._jar = CookieJar(unsafe=True, quote_cookie=False)  # `unsafe` admits IP addresses

    def store(self, url: str, set_cookie_headers: list[str]) -> None:
        self._jar.update_cookies_from_headers(set_cookie_headers, URL(url, encoded=True))

    def get_header(self, url: str) -> str | None:
        """Return the Cookie header for a request to `url`, or None if no cookie applies."""
        cookies = self._jar.filter_cookies(URL(url, encoded=True)).values()
        return "; ".join(f"{cookie.key}={cookie.coded_value}" for cookie in cookies) or None


def read_cookie_file(path: Path) -> list[tuple[str, str]]:
    """Return the URL and Set-Cookie header of each cookie in a Netscape cookie file."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_SIZE + 1)
        if len(content) > MAX_FILE_SIZE:
            raise ValueError(f"it is larger than the limit of {MAX_FILE_SIZE:,} bytes")
        # json's detection knows the byte-order marks that Windows editors write.
        return list(_parse_cookie_lines(content.decode(json.detect_encoding(content), "replace")))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise DewlineError(f"cookie_file {path} cannot be read: {cause}") from None


def _parse_cookie_lines(text: str) -> Iterator[tuple[str, str]]:
    # Not http.cookiejar, which rejects a file without its exact first line, takes the expiry 0 of
    # a session cookie for 1970, and prints the offending line, with its secret, in a warning.
    for line_number, line in enumerate(text.splitlines(), 1):
        line = line.strip().removeprefix("#HttpOnly_")
        if not line or line.startswith("#"):
            continue
        try:
            fields = line.split("\t" if "\t" in line else None, maxsplit=6)
            domain, has_subdomains, path, is_secure, expiry, name, *value = fields
            expires_at = float(expiry or 0)
        except ValueError:
            raise ValueError(
                f"line {line_number} is not in the Netscape format, with the seven fields "
                "domain, subdomains, path, secure, expiry, name and value"
            ) from None
        header = f"{name}={''.join(value)}; Path={path}"
        header += f"; Domain={domain}" if has_subdomains.upper() == "TRUE" else ""
        header += "; Secure" if is_secure.upper() == "TRUE" else ""
        if expires_at <= 0 or expires_at > time.time():
            yield f"https://{domain.lstrip('.')}/", header
