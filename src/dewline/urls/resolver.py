"""Normalizes the many links of one page, reusing the results from other pages of its site."""

import re
from functools import lru_cache

from dewline.urls.normalize import get_origin, normalize_url

# References that normalization leaves unchanged, unless they contain "/." or "xn--".
_PLAIN_PATH = re.compile(r"(?!//|\.)[a-zA-Z0-9_./-]++")
_PLAIN_URL = re.compile(r"https?://(?:[a-z0-9-]++\.)++[a-z]++/[a-zA-Z0-9_./-]*+")
_HAS_NO_PATH = re.compile(r"[\0- ]*(?:https?:[\0- ]*)?(?:\?|$)", re.IGNORECASE)
_ROOTED_PREFIXES = ("/", "https://", "http://")
_MAX_CACHED_HREF_LENGTH = 200


class HrefResolver:
    """Resolves references against `base`, which must be a normalized URL."""

    def __init__(self, base: str) -> None:
        self._base = base = base.partition("#")[0]  # a `#/route` is not part of the path
        self._root = f"{get_origin(base)}/"
        self._directory = base[: base.partition("?")[0].rindex("/") + 1]

    def resolve_href(self, href: str) -> str | None:
        """Return `normalize_url(href, base)`.

        The cache key holds only the part of `base` that `href` depends on, so the links of a
        site's template are resolved once, not once for each page.
        """
        if not href:
            return self._base
        if len(href) > _MAX_CACHED_HREF_LENGTH:
            return normalize_url(href, self._base)
        directory = self._root if href.startswith(_ROOTED_PREFIXES) else self._directory
        url = _resolve_against_directory(href, directory)
        return normalize_url(href, self._base) if url == "" else url


@lru_cache(maxsize=4096)
def _resolve_against_directory(href: str, directory: str) -> str | None:
    """Return "" if `href` depends on the base URL's file name, as `?page=2` does."""
    if "/." not in href and "xn--" not in href:
        if _PLAIN_PATH.fullmatch(href):
            return directory + href.removeprefix("/")
        if _PLAIN_URL.fullmatch(href):
            return href
    return "" if _HAS_NO_PATH.match(href) else normalize_url(href, directory)
