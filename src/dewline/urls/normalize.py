"""URL normalization and accessors.

The accessors expect a normalized URL, so they slice it instead of parsing it again.
"""

import atexit
import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import can_ada
from xxhash import xxh3_64_intdigest

from dewline.errors import UsageError

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

# The lookahead skips the commonest escapes that are already normalized: "%20", "%2F" and UTF-8.
_ESCAPE = re.compile(r"%(?!2[0-9A-CF]|3[A-F]|[89A-F][0-9A-F])[0-9a-fA-F]{2}")
_STRAY_PERCENT = re.compile(r"%(?![0-9a-fA-F]{2})")
_CREDENTIALS = re.compile(r"^(https?://)[^/]*@")
_PUNYCODE, _MASK = re.compile(r"(?<=[/.])xn--", re.IGNORECASE), "masked-punycode-"
_UNRESERVED = re.compile(r"[A-Za-z0-9_~.-]")
_TRACKING = re.compile(
    r"(utm_\w+|fbclid|gclid|dclid|gbraid|wbraid|msclkid|yclid|igshid|mc_cid|mc_eid|_hsenc|_hsmi)="
)
_MISTYPED_SCHEME = re.compile(r"https?[;.]?/|[a-z]+//", re.IGNORECASE)  # as in http//example.org
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(/|$))", re.IGNORECASE)


def parse_url(href: str, base: str | None = None) -> can_ada.URL | None:
    """Parse `href` by the WHATWG URL standard. Return None if it is invalid or not http(s)."""
    try:
        url = _parse_base_cached(base) + href if base else can_ada.parse(href)
    except ValueError, TypeError:  # TypeError: a lone surrogate
        return None
    return url if url.protocol in ("http:", "https:") else None


def resolve_url(href: str, base: str | None = None) -> str | None:
    """Return `href` as an absolute URL.

    Invalid `xn--` labels are accepted, as the current standard requires.
    """
    if url := parse_url(href, base):
        return url.href
    if "--" not in href or not href.isascii():
        return None
    url = parse_url(_PUNYCODE.sub(_MASK, href), base)
    return url.href.replace(_MASK, "xn--") if url else None


def normalize_url(href: str, base: str | None = None) -> str | None:
    """Return the absolute URL without fragment, credentials or tracking parameters, or None if
    invalid.
    """
    text = resolve_url(href, base)
    if text is None:
        return None
    text = text.partition("#")[0]
    if "@" in text:
        text = _CREDENTIALS.sub(r"\1", text)
    # Decoding could complete a stray % into an escape.
    if "%" in text and not _STRAY_PERCENT.search(text):
        text = _ESCAPE.sub(_normalize_escape, text)
    if "?" in text:
        path, _, query = text.partition("?")
        query = "&".join(pair for pair in query.split("&") if not _TRACKING.match(pair))
        text = f"{path}?{query}" if query else path
    return text


def normalize_route_url(href: str, base: str | None = None) -> str | None:
    """Like `normalize_url`, but keep a `#/route` or `#!/route`, which names a page of an app."""
    url = normalize_url(href, base)
    fragment = (resolve_url(href, base) or "").partition("#")[2].partition("#")[0]
    route = fragment.removeprefix("!")
    return f"{url}#{fragment}" if url and route.startswith("/") and route != "/" else url


def parse_user_url(text: str) -> str:
    """Normalize a URL typed by a user, inferring a missing scheme.

    Raise UsageError if it is invalid.
    """
    text = text.strip()
    if _MISTYPED_SCHEME.match(text):
        url = None
    elif _SCHEME.match(text):
        url = normalize_url(text)
    elif " " in text.partition("/")[0] or text.startswith(("/", ".")):
        url = None
    elif (url := normalize_url(f"http://{text}")) and not _looks_local(url):
        url = normalize_url(f"https://{text}")
    if url is None:
        raise UsageError(f"{text[:200]!r} is not an http or https URL")
    return url


def reject_credentials(text: str) -> None:
    """Raise UsageError if the typed URL `text` has credentials, which normalization would drop."""
    url = parse_url(text) or parse_url(f"http://{text}")
    if url and url.has_credentials():
        raise UsageError(
            f"Put the user name and password for {url.host} in dewline.toml, under "
            f'[site."{url.host}"], where they stay out of the crawl database'
        )


def get_origin(url: str) -> str:
    """Return scheme, host name and port, such as `https://example.org:8443`."""
    return url[: url.index("/", 8 if url[0] == "h" else 7)]  # a `file:` URL has no host


def get_host(url: str) -> str:
    """Return host name and port, such as `example.org:8443`."""
    return url.split("/", 3)[2]


def get_hostname(url: str) -> str:
    """Return the host name, or the IP address without brackets."""
    host = get_host(url)
    return host[1 : host.index("]")] if host[:1] == "[" else host.partition(":")[0]


def get_path(url: str) -> str:
    """Return the path and query."""
    return url[url.index("/", 8 if url[0] == "h" else 7) :]


def strip_scheme_and_www(url: str) -> str:
    """Return `url` without its scheme and `www.`, whose variants are usually the same site."""
    return url.partition("://")[2].removeprefix("www.")


def is_ip_address(hostname: str) -> bool:
    return ":" in hostname or hostname.rpartition(".")[2].isdigit()


@lru_cache(maxsize=65_536)
def get_registered_domain(hostname: str) -> str:
    """Return `example.co.uk` for `blog.example.co.uk`.

    An IP address or single label is returned as is.
    """
    if is_ip_address(hostname) or "." not in hostname:
        return hostname
    domain: str | None = _load_public_suffixes("xn--" in hostname).privatesuffix(hostname)
    return domain or hostname


def compute_url_key(url: str) -> int:
    """Return a 63-bit hash of `url`, which fits both SQLite and NumPy integers."""
    return xxh3_64_intdigest(url.encode()) >> 1


_parse_base_cached = lru_cache(maxsize=16)(can_ada.parse)
atexit.register(_parse_base_cached.cache_clear)  # can_ada reports any URL left at exit as a leak


def _normalize_escape(escape: re.Match[str]) -> str:
    character = chr(int(escape[0][1:], 16))
    return character if _UNRESERVED.match(character) else escape[0].upper()


def _looks_local(url: str) -> bool:
    """Return whether `url` has an IP address, a single-label host or a port.

    These rarely serve TLS.
    """
    hostname = get_hostname(url)
    has_port = get_host(url) != hostname and not get_host(url).endswith(":443")
    return has_port or is_ip_address(hostname) or "." not in hostname


@cache
def _load_public_suffixes(with_punycode: bool) -> PublicSuffixList:
    from publicsuffixlist import PublicSuffixList  # which most commands never need

    return PublicSuffixList(accept_encoded_idn=with_punycode)  # which doubles the load time
