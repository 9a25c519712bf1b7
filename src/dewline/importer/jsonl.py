"""Parses the JSON Lines format that `dewline import` accepts."""

import io
import re
import time
from collections.abc import Iterator

import msgspec

from dewline.analysis.language import detect_text_language
from dewline.errors import UnreadableError, UsageError
from dewline.importer.models import ImportItem, JsonLine, Problem, RawEntry
from dewline.model.document import Directives, Document
from dewline.model.messages import FetchResult, build_parsed_page
from dewline.model.settings import Limits, Settings
from dewline.model.timestamps import parse_timestamp
from dewline.parse.dom import is_fragment
from dewline.parse.html import read_html
from dewline.parse.plain_text import build_links, clean_text, clean_title
from dewline.parse.seed_lists.entries import parse_kind
from dewline.politeness.directives import merge_directives
from dewline.store.warc import records
from dewline.urls.normalize import normalize_url

LINE_MEDIA_TYPE = "application/x-ndjson"
_DEFAULT_LIMITS = Limits()
_UNIX_TIME = re.compile(r"\d{9,13}(?:\.\d+)?", re.ASCII)
_AMBIGUOUS_DATE = re.compile(r"\d\d?[/.-]\d\d?[/.-]\d{2,4}\b")
_MIN_MILLISECOND_TIMESTAMP = 1e11  # as seconds this would be the year 5138


class _JsonlRecord(msgspec.Struct, gc=False):
    url: str
    title: str | None = None
    text: str | None = None
    html: str | None = None
    published: str | float | None = None
    kind: str | None = None
    language: str | None = None
    links: list[str] | None = None
    deleted: bool | None = None
    private: bool | None = None
    usage: dict[str, bool | str] | None = None


_decode_json = msgspec.json.Decoder(_JsonlRecord).decode


def read_json_lines(stream: io.BufferedReader, settings: Settings) -> Iterator[RawEntry]:
    is_utf16 = stream.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff")  # as Windows PowerShell writes
    text = io.TextIOWrapper(stream, "utf-16" if is_utf16 else "utf-8-sig", "surrogateescape")
    limit, line_number = settings.limits.body, 0
    while line := text.readline(limit + 1):
        line_number += 1
        try:
            if len(line) > limit:
                while line and not line.endswith("\n"):
                    line = text.readline(limit)
                raise UnreadableError(f"it is longer than the limit of {limit:,} characters")
            if not line.isspace():
                yield JsonLine(f"line {line_number}", line.encode())
        except UnicodeEncodeError:
            yield Problem(f"line {line_number}: it is not UTF-8; save the file as UTF-8")
        except UnreadableError as error:
            yield Problem(f"line {line_number}: {error}")


def build_line_item(json_line: JsonLine, settings: Settings) -> ImportItem:
    """Parse `json_line`, and archive it unchanged as a resource record."""
    line = json_line.data.decode(errors="replace")
    url, document = parse_jsonl_line(line, limits=settings.limits)
    at = min(document.published or time.time(), time.time())
    record = records.build_resource(url, at, LINE_MEDIA_TYPE, line.encode())
    parsed_page = build_parsed_page(document, url)
    result = FetchResult(0, at, 200, warc_record=record, parsed_page=parsed_page)
    is_private = '"private"' in line and bool(_decode_record(line, settings.limits).private)
    return ImportItem(url, result, is_json_line=True, is_private=is_private or json_line.is_private)


def parse_jsonl_line(line: str, *, limits: Limits = _DEFAULT_LIMITS) -> tuple[str, Document]:
    """Return the normalized URL and document of `line`. Explicit fields override its `html`."""
    entry = _decode_record(line, limits)
    url = normalize_url(entry.url)
    if url is None:
        raise UnreadableError(f"url: {entry.url[:200]!r} is not an http or https URL")
    if len(url) > limits.url_length:
        raise UnreadableError(f"url: longer than {limits.url_length:,} characters")
    if entry.deleted:
        raise UnreadableError(f"the line says that {url} was deleted, so it holds no page")
    if entry.text is None and entry.html is None:
        raise UnreadableError("the line has neither `text` nor `html`")

    if entry.html:
        document = read_html(entry.html, url, limits=limits, fragment=is_fragment(entry.html))
    else:
        document = Document(media_type="text/plain")
    if entry.text:
        document.text, document.outline = clean_text(entry.text), []
    if entry.title:
        document.title = clean_title(entry.title)
    if entry.language:
        document.language = detect_text_language("", entry.language)
    elif entry.text:
        document.language = detect_text_language(document.text, document.language)
    if entry.published:
        document.published = _parse_published(entry.published)
    if entry.links is not None:
        # `links` selects the links; the HTML supplies their anchor text.
        html_links = {link.url: link for link in document.links}
        listed_links = build_links(((href, "") for href in entry.links), url, limits)
        document.links = [html_links.get(link.url, link) for link in listed_links]
    if entry.usage:
        usage = Directives(usage=tuple(sorted(entry.usage.items())))
        document.directives = merge_directives(document.directives, usage)
    if entry.kind:
        try:
            document.kind = parse_kind(entry.kind)
        except UsageError as error:
            raise UnreadableError(str(error)) from None
    return url, document


def _decode_record(line: str, limits: Limits) -> _JsonlRecord:
    if len(line) > limits.body:
        raise UnreadableError(f"the line is longer than {limits.body:,} characters")
    try:
        return _decode_json(line.removeprefix("\ufeff"))
    except msgspec.ValidationError as error:
        hint = "; write one object a line, with no list around them" if line[0] == "[" else ""
        raise UnreadableError(str(error).replace("`$.", "`") + hint) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UnreadableError(f"not one JSON object on a line of UTF-8 ({error})") from None


def _parse_published(value: str | float) -> float:
    text = (value if isinstance(value, str) else f"{value:f}".rstrip("0").rstrip(".")).strip()
    if _UNIX_TIME.fullmatch(text):
        number = float(text)
        return number / 1000 if number >= _MIN_MILLISECOND_TIMESTAMP else number
    # A short number is more likely 2024 or 20240301 than a Unix time in 1970.
    if not isinstance(value, str) or _AMBIGUOUS_DATE.match(text):
        raise UnreadableError(
            f'published: {text[:80]!r} is in an ambiguous form; write it like "2026-03-01"'
        )
    if (published := parse_timestamp(text)) is None:
        raise UnreadableError(
            f"published: {text[:80]!r} is not a date; write it like 2026-03-01 or 2026-03-01T08:00Z"
        )
    return published
