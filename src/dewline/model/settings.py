"""Persistent settings, as stored in `dewline.toml` and described in the settings reference."""

import re
from itertools import starmap
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from dewline.errors import DewlineError, UsageError
from dewline.model.document import Selectors
from dewline.model.secrets import expand_secret
from dewline.model.states import Kind, Tier
from dewline.model.units import parse_duration, parse_size
from dewline.urls.normalize import parse_url, parse_user_url, strip_scheme_and_www

Scope = Literal["path", "site", "web"]
RenderMode = Literal["auto", "always", "never"]
Heuristic = Literal["trap", "soft-404", "duplicate", "mirror", "parameters"]
Overrule = Literal[Heuristic, "robots", "noindex"]
Count = Annotated[int, Meta(ge=1)]
HeaderName = Annotated[str, Meta(pattern=r"^[\w.-]+\Z")]
HeaderValue = Annotated[str, Meta(pattern=r"^[ -~]*\Z")]


MIN_TOKEN_LENGTH = 16
_DURATION_FIELDS = frozenset({"delay", "timeout", "parse_time", "render_time", "max_age"})
_SIZE_FIELDS = frozenset({"body", "listing", "max_disk", "max_size"})
_CHOICES = {
    "scope": get_args(Scope),
    "render": get_args(RenderMode),
    "overrule": get_args(Overrule),
    "kind": tuple(kind.value for kind in Kind),
    "tier": tuple(tier.value for tier in Tier),
}


class Section(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Base class of settings tables. An unknown key is an error, so that a typo is not ignored."""


class Limits(Section, frozen=True):
    body: int = 20_000_000  # after decompression
    listing: int = 52_428_800  # the most that the sitemap protocol allows
    timeout: Annotated[float, Meta(gt=0)] = 30.0  # for one whole request
    parse_time: Annotated[float, Meta(gt=0)] = 20.0
    redirects: Count = 10
    url_length: Count = 2048
    links: Count = 10_000
    nesting: Count = 500
    render_time: Annotated[float, Meta(gt=0)] = 30.0  # without the waits for its requests
    render_requests: Count = 300  # of one rendered page


class Login(Section, frozen=True):
    """A site's HTML login form. Its values may name environment variables."""

    url: str
    username: str | None = None
    password: str | None = None
    fields: dict[str, str] = {}  # other values, by the name of their form field
    logged_in_text: str = ""  # HTML that a page has only when it is seen logged in


class Site(Section, frozen=True):
    """Settings for one host, under `[site."example.org"]`."""

    delay: float | None = None
    scope: Scope | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    headers: dict[HeaderName, HeaderValue] = {}
    username: str | None = None
    password: str = ""
    cookie_file: str | None = None
    login: Login | None = None
    kind: Kind | None = None
    tier: Tier | None = None
    boost: Annotated[float, Meta(ge=0)] = 1.0  # multiplies its pages' scores; 0 hides them
    overrule: tuple[Overrule, ...] = ()
    keep_parameters: tuple[str, ...] = ()
    drop_parameters: tuple[str, ...] = ()
    content_selector: str = ""
    exclude_selector: str = ""
    render: RenderMode | None = None
    allow_post: bool = False  # the scripts of its pages may send POST requests to it

    @property
    def selectors(self) -> Selectors:
        return Selectors(self.content_selector, self.exclude_selector)

    @property
    def has_credentials(self) -> bool:
        return bool(self.headers) or self.username is not None or self.has_session

    @property
    def has_session(self) -> bool:
        return bool(self.cookie_file or self.login)


class Retention(Section, frozen=True):
    max_age: float | None = None
    max_size: int | None = None


class ColdStorage(Section, frozen=True):
    url: str | None = None  # s3://bucket/prefix
    endpoint: str | None = None


class Web(Section, frozen=True):
    name: str = "Dewline"  # in the header, page titles and OpenSearch
    public_url: str | None = None
    operator: str | None = None  # who runs this crawler, for /bot
    cors: tuple[str, ...] = ()
    open_submission: bool = False
    rate: Count = 600  # requests a minute from one client to public routes
    reader_token: str | None = None  # grants access to private pages, but not to the dashboard
    reader_header: HeaderName | None = None  # a proxy sets it for the users that it has signed in
    trusted_proxies: tuple[str, ...] = ("127.0.0.1", "::1")  # the peers that may set that header

    def __post_init__(self) -> None:
        if self.reader_header:
            from ipaddress import ip_network

            for network in self.trusted_proxies:
                ip_network(network, strict=False)  # msgspec reports its ValueError

    def get_reader_token(self) -> str | None:
        """Return `reader_token` with its variables expanded. Raise DewlineError if it is weak."""
        token = self.reader_token and expand_secret(self.reader_token).strip()
        if token is not None and len(token) < MIN_TOKEN_LENGTH:
            raise DewlineError(
                f"web.reader_token must have at least {MIN_TOKEN_LENGTH} characters; "
                "`openssl rand -hex 20` makes one"
            )
        return token


class Search(Section, frozen=True):
    # Groups of equivalent terms, or a table from a query term to the terms that it also finds.
    synonyms: tuple[tuple[str, ...], ...] | dict[str, str | tuple[str, ...]] = ()
    pins: dict[str, str | tuple[str, ...]] = {}  # from a query to the URLs shown first
    log_queries: bool = False


class Settings(Section, frozen=True):
    delay: float = 1.0
    connections: Count = 1
    workers: Count | None = None
    contact: Annotated[str, Meta(pattern=r"^[^\0-\x1f]*\Z")] | None = None
    agent: Annotated[str, Meta(pattern=r"^[A-Za-z_-]+\Z")] = "dewline"
    signing_key: str | None = None  # Web Bot Auth: a PEM file that holds an Ed25519 key
    allow_private: bool = False
    proxy: str | None = None
    ca_bundle: str | None = None
    render: RenderMode = "auto"
    browser: str | None = None  # Chromium's executable; by default it is looked up on PATH
    exclude: tuple[str, ...] = ()
    max_disk: int | None = None
    daily_budget: Count | None = None  # revisits a day
    notify: tuple[str, ...] = ()  # Apprise URLs for operator alerts
    semantic_model: str | None = None
    ray: str | None = None
    shards: Annotated[int, Meta(ge=0)] = 0
    limits: Limits = Limits()
    retention: Retention = Retention()
    cold_storage: ColdStorage = ColdStorage()
    web: Web = Web()
    search: Search = Search()
    site: dict[str, Site] = {}

    def get_site(self, host: str) -> Site:
        """Return the settings for `host`. `example.org:8443` falls back to `example.org`."""
        if not self.site:
            return _DEFAULT_SITE
        host = host.removeprefix("www.")
        return self.site.get(host) or self.site.get(host.rpartition(":")[0], _DEFAULT_SITE)

    def with_overrides(self, **options: object) -> Settings:
        """Return these settings with the values in `options` that are not None applied."""
        overrides = {name: value for name, value in options.items() if value is not None}
        return parse_settings(msgspec.to_builtins(self) | overrides)


_DEFAULT_SITE = Site()


def parse_settings(table: dict[str, Any]) -> Settings:
    sites = table.get("site")
    if isinstance(sites, dict):
        table = table | {"site": {}}
    settings = _parse_section(table, Settings)
    if settings.contact and not settings.contact.startswith("mailto:"):
        settings = replace(settings, contact=_normalize_contact(settings.contact))
    if public_url := settings.web.public_url:
        web = replace(settings.web, public_url=_normalize_public_url(public_url))
        settings = replace(settings, web=web)
    return replace(settings, site=dict(starmap(_parse_site, (sites or {}).items())))


def _parse_site(name: str, table: Any) -> tuple[str, Site]:
    is_nested = isinstance(table, dict) and any(isinstance(v, dict) for v in table.values())
    if is_nested and "." not in name and not {"headers", "login"} & table.keys():
        raise UsageError(f'[site.{name}…] needs quotes around the host, as in [site."example.org"]')
    try:
        host, _, path = strip_scheme_and_www(parse_user_url(name)).partition("/")
        if path:
            raise UsageError("it must name a host, without a path")
        site = _parse_section(table, Site)
        _check_selector("content_selector", site.content_selector)
        _check_selector("exclude_selector", site.exclude_selector)
        if site.login:
            parse_user_url(site.login.url)
            if site.login.password is None and not site.login.fields:
                raise UsageError("login needs a password, or its values in `fields`")
        return host, site
    except UsageError as error:
        raise UsageError(f'[site."{name}"]: {error}') from None


def _check_selector(name: str, selector: str) -> None:
    if selector:
        from turbohtml import Element

        try:
            Element("div").matches(selector)
        except ValueError as error:
            raise UsageError(f"{name}: {error}") from None


def _parse_section[S: Section](table: Any, section_type: type[S]) -> S:
    try:
        return msgspec.convert(
            _convert_units(table) if isinstance(table, dict) else table, section_type
        )
    except msgspec.ValidationError as error:
        message = str(error).replace("`$.", "`")
        if match := re.fullmatch(r"Invalid enum value (.*) - at `(\w+)\W*\d*\W*`", message):
            message = f"{match[2]}: {match[1]} is not one of {', '.join(_CHOICES[match[2]])}"
        raise UsageError(message) from None


def _normalize_contact(text: str) -> str:
    """Return the contact URL or email address as it appears in the User-Agent header."""
    if "@" in text and "/" not in text:
        return f"mailto:{text}"
    try:
        url = parse_user_url(text)
    except UsageError as error:
        raise UsageError(f"contact: {error}") from None
    return text if "://" in text and text.isascii() and text.split() == [text] else url


def _normalize_public_url(text: str) -> str:
    """Validate the URL `text`, and return it without a trailing slash."""
    url = parse_url(text)
    if url is None or url.search or url.hash or url.has_credentials():
        raise UsageError(
            f"{text[:200]!r} cannot be the public URL; write it like https://example.org/find"
        )
    return url.href.rstrip("/")


def _convert_units(table: dict[str, Any]) -> dict[str, Any]:
    def convert_value(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return (
                value if name in ("headers", "login", "synonyms", "pins") else _convert_units(value)
            )
        if value is None or name not in _DURATION_FIELDS | _SIZE_FIELDS:
            return value
        try:
            return parse_duration(value) if name in _DURATION_FIELDS else parse_size(value)
        except UsageError as error:
            raise UsageError(f"{name}: {error}") from None

    return {name: convert_value(name, value) for name, value in table.items()}
