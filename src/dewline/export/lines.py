"""The lines of an export, and how they are built from stored versions."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from hashlib import blake2b
from typing import ClassVar, Literal

from msgspec import Struct

from dewline.history.cached_pages import CachedPages
from dewline.model.document import Document
from dewline.model.pages import Page
from dewline.model.sections import get_sections
from dewline.model.settings import Settings
from dewline.model.states import Kind
from dewline.model.units import to_optional_datetime
from dewline.store.data_directory import DataDirectory
from dewline.store.database import open_database
from dewline.store.reader import CrawlDbReader, Version

ExportFormat = Literal["text", "markdown", "chunks"]


class ExportedPage(Struct, gc=False):
    deleted: ClassVar[bool] = False

    url: str
    title: str
    text: str
    language: str
    kind: Kind
    published: datetime | None
    fetched: datetime | None
    changed: datetime | None
    aliases: list[str]
    usage: dict[str, bool | str]  # the site's signals, such as {"ai-train": False}
    private: bool  # hidden from anonymous visitors
    cursor: str


class Chunk(Struct, gc=False):
    """One section of a page. A page's chunks are consecutive, and replace all its earlier ones."""

    deleted: ClassVar[bool] = False

    id: str  # stays the same when the section's text or position changes
    url: str  # with the section's fragment
    title: str
    breadcrumbs: list[str]
    markdown: str
    hash: str  # of `markdown`
    page_url: str
    index: int
    count: int  # of the page's chunks
    usage: dict[str, bool | str]
    private: bool
    cursor: str


class Deletion(Struct, kw_only=True, gc=False):
    url: str
    deleted: bool = True
    cursor: str


ExportLine = ExportedPage | Chunk | Deletion


class PageChange(Struct, gc=False):
    """One entry of the change log, as it was read."""

    page: Page
    version: Version | None  # None if the page is not to be exported
    aliases: list[str]
    may_have_been_exported: bool
    previous_cursor: str
    cursor: str


class LineBuilder:
    """Converts batches of changes to lines. It can be pickled until its first call."""

    def __init__(
        self,
        data_directory: DataDirectory,
        settings: Settings,
        format: ExportFormat,
        private: bool,
        links: bool,
    ) -> None:
        self._data_directory, self._settings = data_directory, settings
        self._format, self._private, self._links = format, private, links
        self._crawl_db: CrawlDbReader | None = None

    def __call__(self, changes: list[PageChange]) -> list[ExportLine]:
        return [line for change in changes for line in self._build_lines(change)]

    def close(self) -> None:
        if self._crawl_db:
            self._crawl_db.close()

    @cached_property
    def _cached_pages(self) -> CachedPages:
        self._crawl_db = CrawlDbReader(open_database(self._data_directory))
        return CachedPages(self._data_directory, self._settings, self._crawl_db)

    def _build_lines(self, change: PageChange) -> Sequence[ExportLine]:
        if version := change.version:
            document = version.get_document()
            if self._private or not document.directives.noarchive:
                if self._format == "chunks":
                    return self._build_chunks(change, version.capture, document)
                return [self._build_page(change, version.capture, document)]
        if change.may_have_been_exported:
            return [Deletion(url=change.page.url, cursor=change.cursor)]
        return []

    def _build_page(
        self, change: PageChange, capture_id: int | None, document: Document
    ) -> ExportedPage:
        page, text = change.page, document.text or document.rest
        if self._format == "markdown":
            text = self._cached_pages.render_markdown(capture_id, document, links=self._links)
        return ExportedPage(
            page.url,
            document.title,
            text,
            document.language,
            page.kind,
            to_optional_datetime(page.published),
            to_optional_datetime(page.fetched),
            to_optional_datetime(page.changed),
            change.aliases,
            dict(document.directives.usage),
            bool(page.private),
            change.cursor,
        )

    def _build_chunks(
        self, change: PageChange, capture_id: int | None, document: Document
    ) -> list[Chunk]:
        """Only the last chunk advances the cursor, so resuming never skips part of a page."""
        page, sections = change.page, get_sections(document)
        texts = self._cached_pages.get_section_markdown(capture_id, document, links=self._links)
        name_counts: Counter[str] = Counter()
        chunks = []
        for section, markdown in zip(sections, texts, strict=True):
            name = section.fragment or "\n".join(section.breadcrumbs)
            name_counts[name] += 1
            chunk = Chunk(
                id=_hash_text(f"{page.url}#{name}#{name_counts[name]}"),
                url=section.get_url(page.url),
                title=document.title,
                breadcrumbs=section.breadcrumbs,
                markdown=markdown,
                hash=_hash_text(markdown),
                page_url=page.url,
                index=section.index,
                count=len(sections),
                usage=dict(document.directives.usage),
                private=bool(page.private),
                cursor=change.previous_cursor,
            )
            chunks.append(chunk)
        chunks[-1].cursor = change.cursor
        return chunks


def _hash_text(text: str) -> str:
    return blake2b(text.encode(), digest_size=16).hexdigest()
