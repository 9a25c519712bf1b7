"""Parses a response, fetched or imported, into a `FetchResult`."""

from msgspec.structs import replace

from dewline.errors import UnreadableError
from dewline.fetch.content_encoding import decode_body
from dewline.fetch.response import Response
from dewline.model.document import Directives, Document, Link, Listing
from dewline.model.messages import FetchRequest, FetchResult, build_parsed_page
from dewline.model.packing import compute_extractor_id, hash_bytes, pack_document
from dewline.model.reasons import Reason, Verdict
from dewline.model.settings import Settings
from dewline.model.states import Role
from dewline.parse import media
from dewline.parse.html import read_html, read_html_in_stages
from dewline.parse.stages import Stages, create_unstaged, run_stages
from dewline.politeness.directives import merge_directives, parse_directives, parse_usage
from dewline.render.detection import is_render_candidate
from dewline.render.resources import build_resource
from dewline.render.snapshot import RENDERED_HEADER, add_route_links
from dewline.spider.session_check import check_session
from dewline.store.warc import records
from dewline.urls.normalize import get_host

MAX_FILE_BYTES = 512_000  # the minimum that RFC 9309 requires a robots.txt parser to read
MAX_ERROR_PAGE_BYTES = 64_000
_MAX_BUILT_TITLE_LENGTH = 80
# A batch holds the DOM of each page at once, so a larger page is parsed without yielding.
_MAX_STAGED_BODY_SIZE = 250_000
_PAGE_TYPES = media.HTML | media.TEXT | media.BINARY
_LISTING_ROLES = (Role.FEED, Role.SITEMAP)
_NO_DIRECTIVES = Directives()
_POLICY_HEADERS = ("X-Robots-Tag", "Content-Signal", "Content-Usage")


def get_media_type(response: Response) -> str:
    return media.resolve_media_type(response.headers.get("Content-Type", ""), response.url)


def get_body_limit(
    request: FetchRequest, settings: Settings, response: Response
) -> tuple[int, bool]:
    """Return how many body bytes to read, and whether a body truncated there is usable."""
    if request.role is Role.RESOURCE and response.status < 300:
        is_media = get_media_type(response).startswith(("audio/", "font/", "image/", "video/"))
        return (0, True) if is_media else (settings.limits.body, False)
    if not has_content(response):
        return MAX_ERROR_PAGE_BYTES, True
    if request.role is Role.FILE:
        return MAX_FILE_BYTES, True
    media_type = get_media_type(response)
    if request.role in _LISTING_ROLES and not media_type.startswith(("audio/", "video/", "image/")):
        return settings.limits.listing, False
    if media_type in _PAGE_TYPES or _may_be_listing(request, media_type):
        return settings.limits.body, False
    return 0, True


def has_content(response: Response) -> bool:
    return response.status in (200, 203)


def parse_response_in_stages(
    request: FetchRequest, response: Response, settings: Settings
) -> Stages[FetchResult]:
    result = FetchResult(request.id, response.fetched_at, response.status, max_age=response.max_age)
    result.etag, result.last_modified = (
        response.get_header("ETag"),
        response.get_header("Last-Modified"),
    )
    result.policy_hash = _hash_policy_headers(response)
    result.is_cache_private = response.is_cache_private
    try:
        if request.role is Role.RESOURCE:
            _parse_resource(response, settings, result)
        elif has_content(response):
            yield from _parse_content(request, response, settings, result)
        elif response.status == 304 and (request.etag or request.last_modified):
            result.is_unchanged = True
            result.warc_record = records.build_revisit(
                request.url, response.fetched_at, response.head, None, request.captured_at
            )
        else:
            result.location = response.location
            result.cookies = [c for c in response.headers.getall("Set-Cookie", ()) if c.isascii()]
            result.warc_record = _build_warc_record(request, response)
        if request.has_session:
            check_session(request, response, settings, result)
    except UnreadableError as error:
        result.verdict = Verdict(Reason.ERROR, str(error))
    return result


parse_response = create_unstaged(parse_response_in_stages)


def _parse_content(
    request: FetchRequest, response: Response, settings: Settings, result: FetchResult
) -> Stages[None]:
    limit, allow_truncation = get_body_limit(request, settings, response)
    if not limit:
        result.verdict = _build_unsupported_verdict(response)
        return
    if request.role is Role.FILE:
        result.body = decode_body(
            response.body, response.content_encoding, limit, partial=allow_truncation
        )
        result.warc_record = _build_warc_record(request, response)
        return
    directives = _get_header_directives(request, response, settings)
    result.digest = hash_bytes(response.body)
    if directives is not _NO_DIRECTIVES:  # the same body with new directives must be parsed again
        result.digest ^= hash_bytes(repr(directives).encode())
    if result.digest == request.digest:
        result.is_unchanged = True
        result.warc_record = records.build_revisit(
            request.url, result.fetched_at, response.head, response.body, request.captured_at
        )
        return
    body = decode_body(response.body, response.content_encoding, limit)
    stages = _parse_body(request, response, body, settings)
    parsed = (yield from stages) if len(body) <= _MAX_STAGED_BODY_SIZE else run_stages(stages)
    if parsed is None:
        result.verdict = _build_unsupported_verdict(response)
        return
    if isinstance(parsed, Listing) and request.role is Role.TITLE:
        parsed = _convert_feed_to_document(parsed, settings)
    if isinstance(parsed, Listing):
        parsed.hub = response.get_link("hub") or parsed.hub
        parsed.topic = response.get_link("self") or parsed.topic
        result.listing = parsed
        result.posts = _extract_posts(parsed, settings, directives)
    else:
        parsed.directives = merge_directives(parsed.directives, directives)
        if "noindex" in settings.get_site(get_host(request.url)).overrule:
            parsed.directives = replace(parsed.directives, noindex=False, nofollow=False)
        parsed.extractor = compute_extractor_id(settings.get_site(get_host(request.url)).selectors)
        if RENDERED_HEADER in response.headers:
            add_route_links(parsed, body, request.url, settings.limits.links)
        yield
        result.parsed_page = page = build_parsed_page(parsed, request.url)
        yield
        is_html = parsed.media_type in media.HTML
        if request.render and is_html and is_render_candidate(request.render, body, page):
            result.resource = build_resource(response, body)
    result.warc_record = _build_warc_record(request, response)


def _parse_resource(response: Response, settings: Settings, result: FetchResult) -> None:
    body = decode_body(
        response.body,
        response.content_encoding,
        settings.limits.body,
        partial=response.status >= 300,
    )
    result.resource = build_resource(response, body)
    if response.status < 400:
        result.digest = hash_bytes((response.location or "").encode() + body)


def _parse_body(
    request: FetchRequest, response: Response, body: bytes, settings: Settings
) -> Stages[Document | Listing | None]:
    url, media_type, charset, limits = (
        request.url,
        get_media_type(response),
        response.charset,
        settings.limits,
    )
    if (
        request.role in _LISTING_ROLES
        or _may_be_listing(request, media_type)
        or _looks_like_feed(body)
    ):
        from dewline.parse.listings.parser import parse_listing

        text_urls = request.role is Role.SITEMAP
        listing = parse_listing(body, url, charset=charset, limits=limits, text_urls=text_urls)
        if listing or request.role in _LISTING_ROLES:
            return listing
    if media_type in media.HTML:
        selectors = settings.get_site(get_host(url)).selectors
        yield
        document = yield from read_html_in_stages(
            body, url, charset=charset, agent=settings.agent, limits=limits, selectors=selectors
        )
        return document
    if media_type in _PAGE_TYPES:
        from dewline.parse.documents.reader import read_document

        return read_document(body, url, media_type, charset=charset, limits=limits)
    return None


def _may_be_listing(request: FetchRequest, media_type: str) -> bool:
    """Any XML may be a feed. Other types count only for roles that expect a listing."""
    expects_listing = request.role in (Role.FRONT, Role.TITLE)
    return media_type in media.LISTING and (
        expects_listing or media_type.endswith(("xml", "feed+json"))
    )


def _looks_like_feed(body: bytes) -> bool:
    """Feeds are often served as HTML or plain text."""
    start = body[:400]
    return b"<rss" in start or b"<feed" in start or b"<rdf:RDF" in start or b"<urlset" in start


def _extract_posts(
    listing: Listing, settings: Settings, directives: Directives
) -> dict[str, bytes]:
    """Remove each entry's HTML from `listing` and return it as a packed document, by URL."""
    posts = {}
    for entry in listing.entries if listing.format == "feed" else ():
        document = _parse_fragment(entry.html, entry.url, settings)
        posts[entry.url] = pack_document(
            replace(
                document,
                title=entry.title or _build_title(document.text),
                published=entry.published,
                # A feed's noindex applies to the feed only; its other directives apply to the
                # entries.
                directives=replace(directives, noindex=False),
            )
        )
        entry.html = ""
    return posts


def _build_title(text: str) -> str:
    """Return the first words of an untitled post."""
    line = text.partition("\n")[0]
    if len(line) <= _MAX_BUILT_TITLE_LENGTH:
        return line
    return line[:_MAX_BUILT_TITLE_LENGTH].rsplit(" ", 1)[0] + "…"


def _convert_feed_to_document(listing: Listing, settings: Settings) -> Document:
    """Convert a feed to a document that holds its entries' titles and links."""
    links: dict[str, Link] = {}
    for entry in listing.entries:
        for link in [Link(entry.url), *_parse_fragment(entry.html, entry.url, settings).links]:
            links.setdefault(link.url, Link(link.url, entry.title or link.anchor))
    text = "\n".join(entry.title for entry in listing.entries)
    return Document(title=listing.title, text=text, links=list(links.values()))


def _parse_fragment(html: str, url: str, settings: Settings) -> Document:
    try:
        return read_html(html, url, limits=settings.limits, fragment=True) if html else Document()
    except UnreadableError:
        return Document()


def _get_header_directives(
    request: FetchRequest, response: Response, settings: Settings
) -> Directives:
    directives = request.directives or _NO_DIRECTIVES
    headers = response.headers
    if tags := headers.getall("X-Robots-Tag", ()):
        directives = merge_directives(directives, parse_directives(tags, settings.agent))
    if usage := [*headers.getall("Content-Signal", ()), *headers.getall("Content-Usage", ())]:
        directives = merge_directives(directives, parse_usage(usage))
    return directives


def _hash_policy_headers(response: Response) -> int | None:
    """Return a hash of the headers that carry directives, or None if there are none."""
    values = [value for name in _POLICY_HEADERS for value in response.headers.getall(name, ())]
    return hash_bytes(repr(values).encode()) if values else None


def _build_unsupported_verdict(response: Response) -> Verdict:
    media_type = ascii(get_media_type(response))[1:-1][:100]
    was_parsed = media_type in _PAGE_TYPES or media_type.endswith(("xml", "feed+json"))
    suffix = " and no feed or sitemap" if was_parsed and not media_type.startswith("image/") else ""
    return Verdict(Reason.UNSUPPORTED, f"it is {media_type}{suffix}")


def _build_warc_record(request: FetchRequest, response: Response) -> bytes:
    if RENDERED_HEADER in response.headers:
        message = response.head + response.body
        return records.build_rendered_page(
            response.url, response.fetched_at, message, request.directives
        )
    return records.build_response(
        response.url,
        response.fetched_at,
        response.head,
        response.body,
        compressed="Content-Encoding" in response.headers,
        complete=response.is_complete,
        directives=request.directives,
    )
