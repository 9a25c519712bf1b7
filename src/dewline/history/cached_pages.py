"""Reads the stored versions of a page: as original bytes, as text, or as Markdown."""

import time
from contextlib import suppress
from datetime import datetime
from math import inf

import msgspec
from msgspec import Struct

from dewline.errors import DewlineError, UnreadableError
from dewline.history.capture_markdown import MarkupSource, render_page, render_page_sections
from dewline.history.outline import (
    Outline,
    build_outline_items,
    join_markdown,
    select_sections,
    split_fragment,
)
from dewline.model.document import Document
from dewline.model.pages import Page
from dewline.model.sections import estimate_tokens, get_sections
from dewline.model.settings import Settings
from dewline.model.states import WITHDRAWN, State
from dewline.model.units import to_datetime, to_optional_datetime
from dewline.parse import media
from dewline.store.data_directory import DataDirectory
from dewline.store.reader import CrawlDbReader, Version
from dewline.store.warc.reader import Capture, WarcReader
from dewline.urls.normalize import get_host


class NoCopyError(DewlineError):
    """The requested version does not exist or is not visible to the caller."""


class StoredCopy(Struct):
    url: str
    version: int
    at: datetime
    media_type: str
    charset: str | None  # From the Content-Type header.
    body: bytes


class PageText(Struct):
    url: str
    title: str
    version: int
    at: datetime
    current: bool  # False for an earlier version, or the last of a page that has gone
    published: datetime | None
    language: str
    markdown: str
    text: str
    usage: dict[str, bool | str]  # the site's signals, such as {"ai-train": False}
    breadcrumbs: list[str] = []  # of the section, if `url` has a fragment


class KeptVersion(Struct):
    id: int
    at: datetime
    title: str
    significant: bool  # False if only its links or directives differ from the one before
    current: bool


def is_visible(page: Page, private: bool) -> bool:
    return page.state not in WITHDRAWN and (private or not page.private)


class CachedPages:
    def __init__(
        self, data_directory: DataDirectory, settings: Settings, database: CrawlDbReader
    ) -> None:
        self._settings, self._database = settings, database
        self._warc_reader = WarcReader(data_directory, settings, database)

    def close(self) -> None:
        """No file is held open."""

    def read(self, url: str, version_id: int | None, private: bool) -> PageText:
        """Read the page at `url`, or the section that its fragment names."""
        url, fragment = split_fragment(url)
        page, version, document = self.find_version(url, version_id, private, public=not private)
        if sections := fragment and select_sections(get_sections(document), page.url, fragment):
            markdown = join_markdown(sections, self.get_section_markdown(version.capture, document))
            text, url = (
                "\n".join(section.text for section in sections),
                sections[0].get_url(page.url),
            )
        else:
            markdown = self.render_markdown(version.capture, document)
            text, url = document.text or document.rest, page.url
        return PageText(
            url=url,
            title=document.title,
            version=version.id,
            at=to_datetime(version.at),
            current=_is_current(page, version),
            published=to_optional_datetime(page.published),
            language=document.language,
            markdown=markdown,
            text=text,
            usage=dict(document.directives.usage),
            breadcrumbs=sections[0].breadcrumbs if sections else [],
        )

    def get_outline(self, url: str, version_id: int | None, private: bool) -> Outline:
        url, _ = split_fragment(url)
        page, version, document = self.find_version(url, version_id, private, public=not private)
        markdown = self.get_section_markdown(version.capture, document)
        items = build_outline_items(get_sections(document), markdown, page.url)
        tokens = estimate_tokens("\n\n".join(markdown))
        return Outline(page.url, document.title, version.id, tokens, items)

    def get_stored_copy(self, url: str, version_id: int | None, private: bool) -> StoredCopy:
        page, version, _ = self.find_version(url, version_id, private, public=True)
        try:
            capture = self._warc_reader.get(version.capture)
            if capture is None:
                raise NoCopyError(
                    f"Only the text of {page.url} is stored, not the original response"
                )
            return StoredCopy(
                page.url, version.id, to_datetime(version.at), *self._decode_capture(capture)
            )
        except UnreadableError as error:
            raise DewlineError(
                f"The copy of {page.url} cannot be read: {error}. Run `dewline verify`."
            ) from None

    def list_versions(self, url: str, private: bool) -> list[KeptVersion]:
        if not private:
            self.find_version(url, None, private, public=True)  # noarchive also hides old titles
        with self._database.hold_snapshot():
            page = self._resolve_pages(url, private)[0]
            return [
                KeptVersion(
                    v.id,
                    to_datetime(v.at),
                    v.get_document().title,
                    bool(v.significant),
                    _is_current(page, v),
                )
                for v in self._database.get_history(page)
            ]

    def find_version(
        self, url: str, version_id: int | None, private: bool, *, public: bool
    ) -> tuple[Page, Version, Document]:
        """Return version `version_id` of `url`, by default the latest.

        `private` admits private pages. `public` enforces noarchive and unavailable_after.
        """
        with self._database.hold_snapshot():
            for page in self._resolve_pages(url, private):
                latest = self._database.get_version(page.version)
                in_range = version_id is not None and version_id.bit_length() < 64
                version = self._database.get_version(version_id) if in_range else latest
                if version is None or (version_id is not None and not in_range):
                    continue
                if version.page not in (page.id, latest and latest.page):
                    continue
                document = version.get_document()
                directives = (latest.get_document() if latest and public else document).directives
                if public and (directives.unavailable_after or inf) <= time.time():
                    break
                if public and (document.directives.noarchive or directives.noarchive):
                    raise NoCopyError(f"{page.url} asks that no copy be shown (noarchive)")
                return page, version, document
        raise _make_no_copy_error(url, version_id)

    def render_markdown(
        self, capture_id: int | None, document: Document, *, links: bool = True
    ) -> str:
        """Return a version as Markdown. `links=False` omits link destinations."""
        return render_page(self._load_markup(capture_id, document), document, links=links)

    def get_section_markdown(
        self, capture_id: int | None, document: Document, *, links: bool = True
    ) -> list[str]:
        """Return the Markdown of each section that `get_sections(document)` gives."""
        return render_page_sections(self._load_markup(capture_id, document), document, links=links)

    def _load_markup(self, capture_id: int | None, document: Document) -> MarkupSource | None:
        if document.media_type in media.HTML or document.media_type == media.MARKDOWN:
            with suppress(UnreadableError):
                if capture := self._warc_reader.get(capture_id):
                    url = capture.fields["WARC-Target-URI"]
                    selectors = self._settings.get_site(get_host(url)).selectors
                    is_imported = _is_imported_line(capture)
                    return MarkupSource(url, *self._decode_capture(capture), is_imported, selectors)
        return None

    def _decode_capture(self, capture: Capture) -> tuple[str, str | None, bytes]:
        """Return the media type, charset and decoded body of `capture`."""
        if _is_imported_line(capture):
            line = msgspec.json.decode(capture.block.removeprefix(b"\xef\xbb\xbf"))
            media_type = "text/html" if line.get("html") else "text/plain"
            return media_type, "utf-8", (line.get("html") or line.get("text") or "").encode()
        from dewline.fetch.content_encoding import decode_body
        from dewline.fetch.replay import parse_archived_response

        response = parse_archived_response(capture.fields["WARC-Target-URI"], 0.0, capture.block)
        coding = ",".join(response.headers.getall("Content-Encoding", ()))
        return (
            media.resolve_media_type(response.headers.get("Content-Type", ""), response.url),
            response.charset,
            decode_body(response.body, coding, self._settings.limits.body),
        )

    def _resolve_pages(self, url: str, private: bool) -> list[Page]:
        """Return the canonical page for `url`, then its own page, which may have older versions."""
        page = self._database.find_page(self._database.resolve_user_url(url))
        if page is None or not is_visible(page, private):
            raise _make_no_copy_error(url)
        canonical_page = self._database.resolve_canonical(page)
        if not is_visible(canonical_page, private) or canonical_page.state is State.CITED:
            raise _make_no_copy_error(url)
        return [canonical_page] if canonical_page is page else [canonical_page, page]


def _is_imported_line(capture: Capture) -> bool:
    return capture.fields["WARC-Type"] == "resource"


def _is_current(page: Page, version: Version) -> bool:
    return page.version == version.id and page.content is not None


def _make_no_copy_error(url: str, version_id: int | None = None) -> NoCopyError:
    """The message is the same for a private page and an unknown one, so it reveals neither."""
    description = "copy" if version_id is None else f"version {version_id}"
    return NoCopyError(f"No {description} of {url[:200]} is stored")
