"""Messages between the URL server and its spiders."""

from enum import IntEnum
from math import inf

from msgspec import Struct

from dewline.model.document import Directives, Document, Listing
from dewline.model.error_phrases import has_error_phrase
from dewline.model.packing import compute_content_hash, pack_document
from dewline.model.reasons import Verdict
from dewline.model.rendering import RenderHint, Resource, ResourceRequest
from dewline.model.states import Kind, Role

SHORT_TEXT_LENGTH = 1500  # main text up to this length is whole in `ParsedPage.text_prefix`
TEXT_PREFIX_LENGTH = 300


class Fault(IntEnum):
    """The class of a request failure, which determines the host's back-off."""

    NONE = 0
    OVERLOADED = 1  # 429, 5xx, or a connection dropped half-way
    TIMEOUT = 2
    UNREACHABLE = 3  # no connection was made: this says nothing about the page


class FetchRequest(Struct, array_like=True, gc=False):
    """One URL to fetch, with the validators and digest of its stored version."""

    id: int  # the page ID; negative for an auxiliary request
    url: str
    role: Role
    etag: str | None = None
    last_modified: str | None = None
    digest: int | None = None
    captured_at: float | None = None  # of the response that a WARC revisit record refers to
    directives: Directives | None = None  # from robots.txt
    cookie: str | None = None
    form: dict[str, str] | None = None  # POST body of a WebSub subscription or a login
    isolate: bool = False  # a spider exited with it in flight, so parse it in the sandbox
    render: RenderHint = RenderHint.NEVER
    headers: dict[str, str] | None = None  # set by a page's script, or for a login
    body: bytes | None = None  # POST body from a page's script
    has_session: bool = False  # `cookie` is a login's, so the response's cookies are secret
    password_field: str | None = None  # the input name that identifies the site's login form


class Lease(Struct, array_like=True, tag=0, gc=False):
    """The exclusive right to send `requests` to one IP address, in sequence."""

    id: int
    ip_addresses: list[str]  # checked; the spider connects to no others
    requests: list[FetchRequest]
    credentials: dict[str, str]
    start_deadline: float = 0.0  # on the spider's own clock: no request starts later


class LeaseResult(Struct, array_like=True, tag=0, gc=False):
    """Releases a lease. A `FetchResult` follows for each of the `request_count` requests made."""

    lease_id: int
    request_count: int
    response_time: float = 0.0
    fault: Fault = Fault.NONE
    error_message: str = ""
    retry_after: float | None = None
    error_status: int = 0  # the HTTP status that caused `fault`
    ended_at: float = inf  # of the last request, on the spider's own clock


class ParsedPage(Struct, array_like=True, gc=False):
    """A packed document, and the fields of it that the URL server needs for its decisions."""

    packed: bytes
    content_hash: int
    links: list[str]  # those that may be followed
    feeds: list[str]
    frames: list[str]
    canonical: str | None
    refresh: tuple[float, str] | None
    directives: Directives
    interstitial: Verdict | None
    published: float | None
    kind: Kind
    has_title: bool
    media_type: str
    language: str
    title: str
    text_prefix: str  # of the main text
    text_length: int  # of the main text
    extractor: int = 0
    has_error_phrase: bool = False  # its text is short, and has words such as "not found"


def build_parsed_page(document: Document, url: str) -> ParsedPage:
    is_short = len(document.text) <= SHORT_TEXT_LENGTH
    may_follow = not document.directives.nofollow
    urls = [link.url for link in document.links if not link.nofollow]
    urls += [alternate_url for _, alternate_url in document.alternates if alternate_url != url]
    return ParsedPage(
        packed=pack_document(document),
        content_hash=compute_content_hash(document, url),
        links=urls if may_follow else [],
        feeds=document.feeds if may_follow else [],
        frames=document.frames,
        canonical=document.canonical,
        refresh=document.refresh,
        directives=document.directives,
        interstitial=document.interstitial,
        published=document.published,
        kind=document.kind,
        has_title=bool(document.title),
        media_type=document.media_type,
        language=document.language,
        title=document.title[:TEXT_PREFIX_LENGTH],
        text_prefix=document.text if is_short else document.text[:TEXT_PREFIX_LENGTH],
        text_length=len(document.text),
        extractor=document.extractor,
        has_error_phrase=is_short and has_error_phrase(document.title, document.text),
    )


class FetchResult(Struct, array_like=True, tag=1, gc=False):
    """The outcome of one `FetchRequest`."""

    request_id: int
    fetched_at: float
    status: int = 0  # 0 if there was no response
    fault: Fault = Fault.NONE
    verdict: Verdict | None = None  # why there is no content
    location: str | None = None
    cookies: list[str] = []
    etag: str | None = None
    last_modified: str | None = None
    max_age: float | None = None  # from Cache-Control, in seconds
    digest: int | None = None
    policy_hash: int | None = None  # of the headers that carry directives
    is_cache_private: bool = False  # `Cache-Control: private`
    is_unchanged: bool = False  # a 304, or the same bytes again
    warc_record: bytes = b""
    body: bytes = b""  # only for Role.FILE
    parsed_page: ParsedPage | None = None
    listing: Listing | None = None
    posts: dict[str, bytes] = {}  # the packed text of a feed's entries, by URL
    resource: Resource | None = None  # for Role.RESOURCE, and for a page that is to be rendered
    is_logged_out: bool = False  # it shows the login form, or lacks `logged_in_text`


class Heartbeat(Struct, array_like=True, tag=2, gc=False):
    """Shows that a spider is alive, and carries its monotonic clock."""

    clock: float


class RenderRequest(Struct, array_like=True, tag=1):
    """Render `shell`, the response for `page`, in a tab reserved for pages with `tab_key`."""

    page: FetchRequest
    shell: Resource
    tab_key: str


class ResourceCall(Struct, array_like=True, tag=3):
    """A request from a page that is being rendered. A `ResourceReply` answers it."""

    id: int
    page_id: int
    request: ResourceRequest


class ResourceReply(Struct, array_like=True, tag=2):
    call_id: int
    resource: Resource | None  # None if the request was refused or failed


class RenderResult(Struct, array_like=True, tag=4):
    result: FetchResult  # the rendered DOM, parsed, or a verdict
    resource_urls: list[str] = []  # includes those that the tab had cached
    navigation_url: str | None = None  # where a script tried to send the page
    is_browser_unavailable: bool = False


SpiderCommand = Lease | RenderRequest | ResourceReply
Message = LeaseResult | FetchResult | Heartbeat | ResourceCall | RenderResult
