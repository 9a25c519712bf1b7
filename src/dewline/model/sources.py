"""Sources: the sites, feeds and sitemaps that the operator added."""

from typing import Literal

from msgspec import Struct

from dewline.model.settings import Scope
from dewline.model.states import Tier
from dewline.urls.normalize import get_origin, strip_scheme_and_www

SourceKind = Literal["site", "blog", "news"]


class Source(Struct, kw_only=True):
    id: int = 0
    url: str
    title: str = ""
    kind: SourceKind = "site"
    tier: Tier = Tier.SITE
    scope: Scope = "path"
    tags: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    format: str | None = None  # the Listing format, if the URL is a feed, sitemap or changes.xml
    home: str | None = None  # the site URL that a feed declares, or the redirect target of `url`
    fallback: str | None = None  # the site URL of a feed according to the imported seed list
    successor: str | None = None  # the replacement feed announced by the home page
    shallow: bool = False  # only the feed and its home page are crawled, not the whole site
    trusted: bool = (
        True  # False if an anonymous ping added it; private IP addresses are then refused
    )
    private: bool = False  # its pages are hidden from anonymous visitors
    added: float = 0.0
    has_explicit_kind: bool = False  # the operator chose `kind`, so it is never inferred

    @property
    def prefixes(self) -> tuple[str, ...]:
        """The URL prefixes in the scope of this source, without scheme and `www.`."""
        start_urls = [self.home] if self.format else [self.url, self.home]
        return tuple(
            dict.fromkeys(strip_scheme_and_www(get_scope_prefix(url)) for url in start_urls if url)
        )


class SourceRequest(Struct, kw_only=True):
    """A source to add or update. None leaves a field unchanged."""

    url: str = ""
    title: str = ""
    kind: SourceKind | None = None
    tier: Tier | None = None
    scope: Scope | None = None
    tags: tuple[str, ...] = ()
    include: tuple[str, ...] | None = None
    exclude: tuple[str, ...] | None = None
    feed: bool = False
    fallback: str | None = None
    trusted: bool = True
    replace_tags: bool = False  # `tags` replaces the existing tags instead of adding to them
    private: bool | None = None


def get_scope_prefix(url: str) -> str:
    """Return the directory of `url`.

    A path with no file extension, such as `/@user`, is its own prefix.
    """
    path = url.partition("?")[0]
    directory, _, name = path.rpartition("/")
    is_account = name.startswith(("@", "~")) or directory.endswith("/profile")
    if "." in name and not is_account and not name.rpartition(".")[2].isdigit():
        return f"{directory}/"
    return path if directory != get_origin(url) or name else f"{directory}/"


def is_under_prefix(schemeless_url: str, prefix: str) -> bool:
    """`/@user` covers `/@user/post` and `/@user?page=2`, but not `/@username`."""
    if prefix.endswith("/"):
        return schemeless_url.startswith(prefix) or schemeless_url == prefix[:-1]
    return schemeless_url.startswith(prefix) and schemeless_url[len(prefix) : len(prefix) + 1] in (
        "",
        "/",
        "?",
        "#",
    )
