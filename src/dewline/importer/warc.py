"""Reads pages from a WARC file written by any crawler."""

import io
from collections.abc import Iterator
from pathlib import Path

import msgspec
from fastwarc.warc import ArchiveIterator, WarcRecord, WarcRecordType

from dewline.errors import DewlineError, UnreadableError
from dewline.fetch.content_encoding import create_size_error
from dewline.fetch.replay import parse_archived_response
from dewline.importer.jsonl import LINE_MEDIA_TYPE
from dewline.importer.models import Capture, ImportItem, JsonLine, Problem, RawEntry, Skipped
from dewline.model.document import Directives
from dewline.model.messages import FetchRequest
from dewline.model.settings import Settings
from dewline.model.states import Role, State
from dewline.spider.response_parser import get_body_limit, has_content, parse_response
from dewline.spider.sandbox import Sandbox, needs_sandbox
from dewline.store.warc.records import DIRECTIVES_FIELD, RENDER_SOURCE_FIELD
from dewline.store.warc.terms import TERMS_MEDIA_TYPE, Terms, decode_terms
from dewline.urls.normalize import get_path, normalize_route_url, normalize_url

MAX_HEAD_BYTES = 262_144  # of an HTTP message
MAX_TERMS_BYTES = 64_000_000
_PAGE_RECORDS = WarcRecordType.response | WarcRecordType.resource | WarcRecordType.conversion
_CONTEXT_RECORDS = _PAGE_RECORDS | WarcRecordType.request | WarcRecordType.metadata
_PARTIAL_STATUSES = (206, 304)  # they describe a page without holding it


class WarcContext:
    """What other records say about the responses in a set of WARC files."""

    def __init__(self) -> None:
        self.terms: dict[str, Terms] = {}
        self.truncated_files: set[Path] = set()
        self.non_get_keys: set[str] = set()
        self.authorized_keys: set[str] = set()

    def scan_file(self, path: Path, stream: io.BufferedReader) -> None:
        for record in ArchiveIterator(stream, record_types=_CONTEXT_RECORDS, parse_http=False):
            if record.record_type == WarcRecordType.request:
                self._add_request(record)
            elif record.headers.get("Content-Type") == TERMS_MEDIA_TYPE:
                self._add_terms(path, record)
            elif _is_truncated(record):
                self.truncated_files.add(path)

    def _add_request(self, record: WarcRecord) -> None:
        head = record.reader.read(MAX_HEAD_BYTES).lower().partition(b"\r\n\r\n")[0]
        if head and not head.startswith(b"get "):
            self.non_get_keys |= _get_exchange_keys(record)
        if b"\nauthorization:" in head:
            self.authorized_keys |= _get_exchange_keys(record)

    def _add_terms(self, path: Path, record: WarcRecord) -> None:
        if len(block := record.reader.read(MAX_TERMS_BYTES)) < record.content_length:
            block = block.rpartition(b"\n")[0]  # the file ends here, in a truncated commit
        try:
            recorded_terms = decode_terms(block)
        except msgspec.DecodeError as error:
            raise DewlineError(
                f"{path}: its access terms cannot be read ({error}), so nothing was imported"
            ) from None
        for terms in recorded_terms:
            if terms.at >= self.terms.get(terms.target, terms).at:
                self.terms[terms.target] = terms


def read_warc_entries(
    stream: io.BufferedReader, settings: Settings, context: WarcContext, *, truncated: bool
) -> Iterator[RawEntry]:
    """Yield an entry for each complete capture, or with `truncated` for each of the others."""
    for record in ArchiveIterator(stream, record_types=_PAGE_RECORDS, parse_http=False):
        url = _get_page_url(record)
        if not url or get_path(url) == "/robots.txt" or _is_truncated(record) != truncated:
            continue
        terms, keys = context.terms.get(url), _get_exchange_keys(record)
        if (terms and terms.withheld) or keys & context.non_get_keys:
            yield Skipped(url)
            continue
        is_private = bool((terms and terms.private) or keys & context.authorized_keys)
        try:
            yield _read_record(url, record, settings, is_private=is_private)
        except UnreadableError as error:
            yield Skipped(url) if truncated else Problem(f"{url}: {error}")


def build_capture_item(capture: Capture, settings: Settings, sandbox: Sandbox) -> ImportItem:
    request = FetchRequest(0, capture.url, Role.PAGE, directives=capture.directives)
    response = parse_archived_response(
        capture.url,
        capture.fetched_at,
        capture.data,
        with_body=capture.has_body,
        is_complete=capture.is_complete,
    )
    if needs_sandbox(request, response):
        result = sandbox.parse_response(request, response)
    else:
        result = parse_response(request, response, settings)
    if result.verdict and result.verdict.state is State.FAILED:
        raise UnreadableError(result.verdict.message)
    is_truncated = has_content(response) and not response.is_complete
    return ImportItem(capture.url, result, is_private=capture.is_private, is_truncated=is_truncated)


def _get_page_url(record: WarcRecord) -> str | None:
    """Return the URL of the page in `record`. Of a rendered page, only the DOM is imported."""
    target = (record.headers.get("WARC-Target-URI") or "").strip("<>")
    if record.record_type == WarcRecordType.conversion:
        is_rendered = (record.headers.get("Content-Type") or "").startswith("application/http")
        return normalize_route_url(target) if is_rendered else None
    return None if record.headers.get(RENDER_SOURCE_FIELD) else normalize_url(target)


def _is_truncated(record: WarcRecord) -> bool:
    return record.headers.get("WARC-Truncated") is not None


def _get_exchange_keys(record: WarcRecord) -> set[str]:
    """Return keys that a request and its response share, whichever refers to the other."""
    headers = record.headers
    counterpart = headers.get("WARC-Concurrent-To")
    fallback = f"{headers.get('WARC-Date')} {headers.get('WARC-Target-URI')}"
    return {headers.get("WARC-Record-ID") or fallback, counterpart or fallback}


def _read_record(url: str, record: WarcRecord, settings: Settings, *, is_private: bool) -> RawEntry:
    """Read a response or resource record."""
    block = record.reader.read(MAX_HEAD_BYTES)
    content_type = record.headers.get("Content-Type") or ""
    if content_type == LINE_MEDIA_TYPE:
        return JsonLine(url, block + _read_rest(record, len(block), settings), is_private)
    if record.record_date is None:
        raise UnreadableError("its record has no date")
    fetched_at, head = record.record_date.timestamp(), b""
    if record.record_type == WarcRecordType.resource:
        head = f"HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\n\r\n".encode()
    request = FetchRequest(0, url, Role.PAGE, directives=_read_directives(record))
    # The headers decide whether the body is needed, so a large video is never read.
    response = parse_archived_response(url, fetched_at, head + block, with_body=False)
    if response.status < 200 or response.status in _PARTIAL_STATUSES:
        return Skipped(url)
    has_body = bool(get_body_limit(request, settings, response)[0])
    if has_body and has_content(response):
        block += _read_rest(record, len(block), settings)
    is_complete = not _is_truncated(record) and len(block) == record.content_length
    return Capture(
        url,
        head + block,
        fetched_at,
        request.directives,
        has_body=has_body,
        is_complete=is_complete or not has_body,
        is_marked_truncated=_is_truncated(record),
        is_private=is_private,
    )


def _read_rest(record: WarcRecord, offset: int, settings: Settings) -> bytes:
    if record.content_length > settings.limits.body:
        raise create_size_error(settings.limits.body)
    rest = record.reader.read()
    if offset + len(rest) < record.content_length:
        raise UnreadableError("the file ends inside its record")
    return rest


def _read_directives(record: WarcRecord) -> Directives | None:
    """Return the directives from robots.txt that Dewline recorded with a response."""
    value = record.headers.get(DIRECTIVES_FIELD)
    try:
        return msgspec.json.decode(value, type=Directives) if value else None
    except msgspec.DecodeError as error:
        raise UnreadableError(f"its {DIRECTIVES_FIELD} field is invalid: {error}") from None
