"""Maps a URL to its owner (publisher). Votes and authority count owners, not pages or hosts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from types import MappingProxyType

from dewline.model.sources import Source, is_under_prefix
from dewline.urls.normalize import (
    get_host,
    get_registered_domain,
    is_ip_address,
    strip_scheme_and_www,
)

# Platforms that give each tenant a subdomain, and that the Public Suffix List leaves out.
_SUBDOMAIN_PLATFORMS = frozenset(
    {
        *("substack.com", "wordpress.com", "tumblr.com", "medium.com", "ghost.io", "micro.blog"),
        *("livejournal.com", "dreamwidth.org", "typepad.com", "hashnode.dev", "beehiiv.com"),
        *("bearblog.dev", "neocities.org", "weebly.com", "hatenablog.com", "mataroa.blog"),
        *("blogspot.com", "svbtle.com", "posthaven.com", "pika.page", "tistory.com"),
    }
)
_PATH_PLATFORMS = frozenset(
    {"medium.com", "dev.to", "write.as", "buttondown.com", "note.com", "world.hey.com", "zenn.dev"}
)
_TENANT_PATH = re.compile(r"/(?:[@~]|(?:u|users?|people|members?|profile|blogs|channel)/)[^/]")
# Directories, versions and translations of documentation.
_DOCUMENTATION_PATH = re.compile(
    r"/(?:docs?|documentation|manual|guides?|api|reference|tutorials?|library|wiki|help"
    r"|stable|latest|v?\d+(?:\.\w+)*|[a-z]{2}(?:[-_][a-zA-Z]{2})?)(?:/|$)"
)
_MAX_MIRROR_CHAIN_LENGTH = 5


class OwnerResolver:
    """An owner is a publication: a registered domain, or one tenant of a platform.

    Other subdomains and paths count apart only when the operator added them apart, and a mirror
    belongs to its original. Names look like `example.org`, `x.substack.com` or `medium.com/@x`.
    """

    def __init__(
        self, sources: Iterable[Source] = (), mirrors: Mapping[str, str] = MappingProxyType({})
    ) -> None:
        """`mirrors` maps a mirror's URL prefix to the original's, without scheme and `www.`."""
        self._mirrors = dict(mirrors)
        self._mirror_prefixes_by_host = _group_by_host(mirrors)
        # Only trusted sources define tenants: anonymous pings must not turn subdomains into voters.
        sources_by_prefix = {
            prefix: source
            for source in sources
            if source.trusted
            for prefix in source.prefixes or [f"{get_host(source.url).removeprefix('www.')}/"]
        }
        self._local_directories = sorted(p.rstrip("/") for p in sources_by_prefix if p[0] == "/")
        self._tenant_prefixes_by_host = {
            host: _select_tenant_prefixes(
                {prefix: sources_by_prefix[prefix] for prefix in prefixes}
            )
            for host, prefixes in _group_by_host(sources_by_prefix).items()
        }

    def get_owner(self, url: str) -> str:
        schemeless_url = self._resolve_mirror(strip_scheme_and_www(url))
        host, _, path = schemeless_url.partition("/")
        if not host:  # a local file belongs to its directory source
            return next(
                (d for d in self._local_directories if schemeless_url.startswith(f"{d}/")), "/"
            )
        tenants = self._tenant_prefixes_by_host.get(host)
        for prefix in tenants or ():
            if is_under_prefix(schemeless_url, prefix):
                return prefix.rstrip("/")
        if host == "bsky.app" and path.startswith("profile/"):
            return "/".join(schemeless_url.partition("?")[0].split("/")[:3])
        if host in _PATH_PLATFORMS:
            return f"{host}/{path.partition('/')[0].partition('?')[0]}".rstrip("/")
        hostname = host.partition(":")[0]
        if tenants is not None or host[0] == "[" or is_ip_address(hostname) or "." not in hostname:
            return host
        domain = get_registered_domain(hostname)
        if domain in _SUBDOMAIN_PLATFORMS:
            return ".".join(hostname.split(".")[-domain.count(".") - 2 :])
        return domain

    def get_account(self, source: Source) -> str | None:
        """Return the owner of `source` if it is an account, such as a video channel."""
        home = source.home or source.url
        is_account = _TENANT_PATH.match("/" + strip_scheme_and_www(home).partition("/")[2])
        return self.get_owner(home) if is_account else None

    def list_prefixes(self) -> list[str]:
        """Return the scheme-less URL prefixes whose owner a source or mirror sets."""
        hosts = (f"{host}/" for host in self._tenant_prefixes_by_host)
        return [
            *hosts,
            *(p for tenants in self._tenant_prefixes_by_host.values() for p in tenants),
            *self._mirrors,
        ]

    def _resolve_mirror(self, schemeless_url: str) -> str:
        for _ in range(_MAX_MIRROR_CHAIN_LENGTH if self._mirrors else 0):
            prefixes = self._mirror_prefixes_by_host.get(schemeless_url.partition("/")[0], ())
            mirror = next(
                (prefix for prefix in prefixes if is_under_prefix(schemeless_url, prefix)), None
            )
            if mirror is None:
                break
            suffix = schemeless_url[len(mirror.rstrip("/")) :]
            schemeless_url = self._mirrors[mirror].rstrip("/") + (suffix or "/")
        return schemeless_url


def are_affiliated(first: str, second: str) -> bool:
    """Return whether two owners are equal, or one is a subdomain or path of the other.

    Two tenants of one platform are not affiliated.
    """
    shorter, longer = (first, second) if len(first) <= len(second) else (second, first)
    return (
        shorter == longer
        or longer.startswith(f"{shorter}/")
        or longer.partition("/")[0].endswith(f".{shorter}")
    )


def _group_by_host(prefixes: Iterable[str]) -> dict[str, list[str]]:
    """Group `prefixes` by host, longest first, so that the first match is the most specific."""
    grouped = defaultdict(list)
    for prefix in sorted(prefixes, key=len, reverse=True):
        grouped[prefix.partition("/")[0]].append(prefix)
    return dict(grouped)


def _select_tenant_prefixes(sources_by_prefix: dict[str, Source]) -> list[str]:
    """Return the source prefixes of one host that are separate publications."""
    paths = {prefix: "/" + prefix.partition("/")[2] for prefix in sources_by_prefix}
    # Two directories of one manual are one publication, as are a site and its only section.
    section_urls = {
        sources_by_prefix[p].url
        for p, path in paths.items()
        if path != "/" and not _DOCUMENTATION_PATH.search(path)
    }
    return [
        prefix
        for prefix, path in paths.items()
        if path != "/"
        and (
            sources_by_prefix[prefix].kind != "site"
            or _TENANT_PATH.match(path)
            or (len(section_urls) > 1 and not _DOCUMENTATION_PATH.search(path))
        )
    ]
