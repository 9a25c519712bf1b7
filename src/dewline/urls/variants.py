"""Sets of URLs to look up in the crawl database: scheme and `www.` variants, and prefix ranges."""

from dewline.urls.normalize import get_origin, strip_scheme_and_www

_PREFIXES = ("https://", "https://www.", "http://", "http://www.")


def get_url_variants(url: str) -> list[str]:
    """Return `url` with https and http, each without and with `www.`.

    `url` is a URL or an origin, and may lack its scheme.
    """
    schemeless_url = strip_scheme_and_www(url) if url.startswith(_PREFIXES) else url
    return [prefix + schemeless_url for prefix in _PREFIXES]


def is_same_site(first_url: str, second_url: str) -> bool:
    """Return whether the origins of two URLs differ at most in scheme and `www.`."""
    first, second = get_origin(first_url), get_origin(second_url)
    return strip_scheme_and_www(first) == strip_scheme_and_www(second)


def get_prefix_range(prefix: str) -> tuple[str, str]:
    """Return `start` and `end` such that `start <= url < end` for URLs that begin with `prefix`."""
    return prefix, f"{prefix}\x7f"  # a normalized URL is printable ASCII
