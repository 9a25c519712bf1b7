"""Decides which URLs are in the scope of which source."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from dewline.model.reasons import Reason, Verdict
from dewline.model.settings import Settings
from dewline.model.sources import Source, is_under_prefix
from dewline.model.states import Role
from dewline.urls.local import is_local_url
from dewline.urls.normalize import (
    get_host,
    get_hostname,
    get_registered_domain,
    strip_scheme_and_www,
)


class ScopeIndex:
    """The union of every source's scope, so a link from one source into another is followed."""

    def __init__(self, sources: Iterable[Source], settings: Settings) -> None:
        self._settings = settings
        self.sources: dict[int, Source] = {}
        self.has_web_scope = False  # some source has scope "web"
        self.has_private_source = False
        self.local_sources: dict[int, Source] = {}
        self._by_prefix: defaultdict[str, dict[int, Source]] = defaultdict(dict)
        self._by_domain: defaultdict[str, dict[int, Source]] = defaultdict(dict)
        self._by_seed_host: defaultdict[str, dict[int, Source]] = defaultdict(dict)
        self._prefix_lengths: dict[str, list[int]] = {}  # by host, longest first
        self._buckets: dict[int, list[dict[int, Source]]] = {}  # those that hold each source
        for source in sources:
            self.add_source(source)

    def add_source(self, source: Source) -> None:
        """Index `source`, replacing what was indexed for it before."""
        for bucket in self._buckets.get(source.id, ()):
            bucket.pop(source.id, None)
        self.sources[source.id] = source
        if is_local_url(source.url):
            self.local_sources[source.id] = source
        scope = self.get_scope(source)
        self.has_web_scope |= scope == "web"
        self.has_private_source |= source.private
        buckets = self._buckets[source.id] = []
        for prefix in () if source.shallow and scope == "path" else source.prefixes:
            buckets.append(self._by_prefix[prefix])
            host = prefix.partition("/")[0]
            lengths = {len(prefix), *self._prefix_lengths.get(host, ())}
            self._prefix_lengths[host] = sorted(lengths, reverse=True)
            if scope != "path":
                hostname = get_hostname(f"http://{prefix}")
                buckets.append(self._by_domain[get_registered_domain(hostname)])
        if source.trusted:
            buckets.append(self._by_seed_host[_get_host_without_www(source.url)])
            # A source may redirect to another port, but not extend its trust to another host name.
            if source.home and get_hostname(source.home) == get_hostname(source.url):
                buckets.append(self._by_seed_host[_get_host_without_www(source.home)])
        for bucket in buckets:
            bucket[source.id] = source

    def is_seed_host(self, origin: str) -> bool:
        """Return whether the operator added `origin`, including its port, as a source."""
        return bool(self._by_seed_host.get(strip_scheme_and_www(origin)))

    def get_scope(self, source: Source) -> str:
        return self._settings.get_site(get_host(source.url)).scope or source.scope

    def iter_covering_sources(self, url: str) -> Iterator[Source]:
        """Yield the sources whose scope covers `url`, longest prefix first."""
        schemeless_url = strip_scheme_and_www(url)
        with_slash = f"{schemeless_url}/"  # the prefix `/docs/` also covers `/docs`
        for length in self._prefix_lengths.get(schemeless_url.partition("/")[0], ()):
            prefix = with_slash[:length]
            sources = self._by_prefix.get(prefix) if len(prefix) == length else None
            if sources and is_under_prefix(schemeless_url, prefix):
                yield from sources.values()
        if self._by_domain:
            yield from self._by_domain.get(get_registered_domain(get_hostname(url)), {}).values()

    def find_source(self, url: str, linked_from: Source | None = None) -> Source | None:
        """Return the source whose scope contains `url`.

        `linked_from` is the source of the linking page.
        """
        is_covered = False
        for source in self.iter_covering_sources(url):
            if not self._find_exclusion(url, source):
                return source
            is_covered = True
        if (
            self.has_web_scope
            and not is_covered
            and linked_from
            and self.get_scope(linked_from) == "web"
        ):
            return None if self._find_exclusion(url, linked_from) else linked_from
        return None

    def check_url(self, url: str, source: Source | None, role: Role = Role.PAGE) -> Verdict | None:
        """Return a verdict if `url` is too long or is excluded by a pattern, otherwise None."""
        if len(url) > (limit := self._settings.limits.url_length):
            return Verdict(Reason.ERROR, f"it is longer than the limit of {limit:,} characters")
        # Include patterns select pages, not the listings that link to them.
        return self._find_exclusion(url, source, is_listing=role in (Role.FEED, Role.SITEMAP))

    def _find_exclusion(
        self, url: str, source: Source | None, *, is_listing: bool = False
    ) -> Verdict | None:
        exclude, include = self._settings.exclude, source.include if source else ()
        if source:
            exclude += source.exclude
        if self._settings.site:
            site = self._settings.get_site(get_host(url))
            exclude, include = exclude + site.exclude, include + site.include
        for pattern in exclude:
            if matches_pattern(pattern, url):
                return Verdict(Reason.EXCLUDED, repr(pattern))
        if not include or is_listing or (source and url in (source.url, source.home)):
            return None
        return (
            None if any(matches_pattern(p, url) for p in include) else Verdict(Reason.NOT_INCLUDED)
        )


def is_under_source(url: str, source: Source) -> bool:
    return any(is_under_prefix(strip_scheme_and_www(url), prefix) for prefix in source.prefixes)


def matches_pattern(pattern: str, url: str) -> bool:
    """Return whether `pattern` matches anywhere in `url`.

    `*` is a wildcard; a final `$` anchors the end.
    """
    *pieces, last = pattern.removesuffix("$").split("*")
    position = 0
    for piece in pieces:
        position = url.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return url.endswith(last, position) if pattern.endswith("$") else last in url[position:]


def _get_host_without_www(url: str) -> str:
    return strip_scheme_and_www(url).partition("/")[0]
