"""Stores versions. The current version of a page is always what the site last served.

A version that differs only in noise is insignificant, and the next version of that kind replaces
it, so noise cannot fill the disk. The caller saves the page.
"""

from collections.abc import Callable

from msgspec.structs import replace

from dewline.dedup.exact import Deduplicator
from dewline.freshness.changes.classifier import ChangeClassifier
from dewline.freshness.changes.detector import Outcome
from dewline.frontier.discovery import Discovery
from dewline.ingest.reextraction import CaptureParser
from dewline.ingest.site_kinds import SiteKinds
from dewline.model.document import Document
from dewline.model.messages import ParsedPage
from dewline.model.packing import compute_content_hash, pack_document, unpack_document
from dewline.model.pages import Page
from dewline.model.settings import Settings
from dewline.model.states import Kind, Role, State
from dewline.store.counters import PageCounters
from dewline.store.reader import ListedEntry, Version
from dewline.store.warc.reader import LOST_CAPTURE
from dewline.store.writer import CrawlDbWriter
from dewline.urls.normalize import get_host


class VersionWriter:
    def __init__(
        self,
        crawl_db: CrawlDbWriter,
        settings: Settings,
        deduplicator: Deduplicator,
        discovery: Discovery,
        counters: PageCounters,
        capture_parser: CaptureParser,
    ) -> None:
        self._crawl_db, self._settings, self._counters = crawl_db, settings, counters
        self._deduplicator, self._discovery = deduplicator, discovery
        self._classifier = ChangeClassifier(crawl_db)
        self._capture_parser, self._site_kinds = capture_parser, SiteKinds(crawl_db)

    def store_version(
        self,
        page: Page,
        parsed_page: ParsedPage,
        fetched_at: float,
        archive: Callable[[], int | None],
        *,
        is_import: bool = False,
    ) -> Outcome:
        """Make `parsed_page` the current version of `page`, and index it.

        `archive` stores the response and returns its capture ID; it is called only if a version
        needs it. With `is_import`, no earlier version is replaced.
        """
        entry = self._crawl_db.get_entry(page.id)
        if entry and entry.title and not parsed_page.has_title:
            parsed_page = _set_title(parsed_page, entry.title, page.url)
        current = self._crawl_db.get_version(page.version)
        if current and parsed_page.extractor and current.packed != parsed_page.packed:
            current = self._update_extraction(page, current, parsed_page.extractor)
        if current and current.packed == parsed_page.packed:
            outcome = self._keep_version(page, current, fetched_at, archive)
        else:
            outcome = self._classify_change(page, current, parsed_page, entry, fetched_at)
            if parsed_page.content_hash != page.content:
                self._deduplicator.promote_duplicate(page)
            self._crawl_db.add_version(
                page,
                parsed_page.packed,
                parsed_page.content_hash,
                at=fetched_at,
                capture=archive(),
                significant=outcome is not Outcome.NOISE,
            )
            self._counters.set_traits(page.id, parsed_page.media_type, parsed_page.language)
            if current and not is_import and self._is_replaceable(page, current):
                self._crawl_db.delete_version(current)
        page_date = (
            page.published or parsed_page.published or (entry and entry.fallback_date) or None
        )
        self.update_metadata(page, parsed_page.kind, page_date, entry.published if entry else None)
        self._deduplicator.index_page(page)
        if entry and entry.packed:
            self._discovery.access.check_feed_text(page)
        return outcome

    def store_reextraction(self, page: Page, current: Version, document: Document) -> None:
        """Replace `current` with `document`, extracted from the same response. It is no edit."""
        crawl_db, packed = self._crawl_db, pack_document(document)
        if replace(current.get_document(), extractor=document.extractor) == document:
            crawl_db.set_version_document(current, packed)
            return
        content_hash = compute_content_hash(document, page.url)
        is_new_content = content_hash != page.content
        if is_new_content:
            self._deduplicator.promote_duplicate(page)
        crawl_db.add_version(
            page, packed, content_hash, at=current.at, capture=current.capture, significant=False
        )
        self._counters.set_traits(page.id, document.media_type, document.language)
        if not current.significant and current.page == page.id:
            crawl_db.delete_version(current)
        self.update_metadata(page, document.kind, page.published or document.published, None)
        if is_new_content or page.state is State.INDEXED:
            self._deduplicator.index_page(page)

    def confirm_version(self, page: Page, fetched_at: float) -> bool:
        """Record that `page` is unchanged. Return whether that makes its version significant.

        A value that looked like noise but changed once and stayed is a real change.
        """
        if not self._classifier.classify_unchanged(page, fetched_at):
            return False
        current = self._crawl_db.get_version(page.version)
        if current is None or current.significant or current.page != page.id:
            return False
        # A new version, so that readers of the change feed see it after their last poll.
        self._crawl_db.add_version(
            page, current.packed, current.content, at=fetched_at, capture=current.capture
        )
        self._crawl_db.delete_version(current)
        self._deduplicator.index_page(page)
        return True

    def update_metadata(
        self, page: Page, detected_kind: Kind, page_date: float | None, listed_date: float | None
    ) -> None:
        """Set the kind and date of `page`. Settings override a feed, and a feed the page itself."""
        site, source = self._settings.get_site(get_host(page.url)), self._discovery.get_source(page)
        if source and source.kind != "site":
            detected_kind = Kind(source.kind)
        elif page.role is Role.POST and detected_kind is Kind.OTHER:
            detected_kind = Kind.BLOG
        elif not (source and source.has_explicit_kind):
            detected_kind = self._site_kinds.resolve_kind(page, detected_kind)
        published = listed_date or page_date
        metadata = site.kind or detected_kind, published and min(published, page.first_seen)
        if metadata != (page.kind, page.published):
            page.kind, page.published = metadata
            if page.seq:
                self._crawl_db.log_change(page)

    def _update_extraction(self, page: Page, current: Version, extractor: int) -> Version | None:
        """Extract `current` again if it is outdated, so that only the site's edits are compared."""
        is_own = current.page == page.id and page.state in (State.INDEXED, State.DUPLICATE)
        if is_own and current.get_document().extractor != extractor:
            if document := self._capture_parser.prepare(page, current)():
                self.store_reextraction(page, current, document)
            return self._crawl_db.get_version(page.version)
        return current

    def _keep_version(
        self, page: Page, current: Version, fetched_at: float, archive: Callable[[], int | None]
    ) -> Outcome:
        """Handle a response whose bytes may differ but whose document equals `current`."""
        if current.capture == LOST_CAPTURE:  # `verify --repair` gave up the original bytes
            self._crawl_db.set_version_capture(current, archive())
            self._crawl_db.log_change(page)  # its Markdown was exported as plain text meanwhile
        page.content = current.content
        return Outcome.CHANGED if self.confirm_version(page, fetched_at) else Outcome.NOISE

    def _classify_change(
        self,
        page: Page,
        current: Version | None,
        parsed_page: ParsedPage,
        entry: ListedEntry | None,
        fetched_at: float,
    ) -> Outcome:
        if current is None:
            return Outcome.NEW
        if current.capture is None and parsed_page.packed != (entry and entry.packed):
            return Outcome.NOISE  # the page itself replaces the text from its feed
        document = unpack_document(parsed_page.packed)
        is_significant = self._classifier.classify_edit(page, current, document, fetched_at)
        return Outcome.CHANGED if is_significant else Outcome.NOISE

    def _is_replaceable(self, page: Page, previous: Version) -> bool:
        """Return whether `previous` is an insignificant version that the new one makes redundant.

        The first fetched version stays, even if it followed the text from a feed.
        """
        if previous.significant or previous.page != page.id:
            return False
        return self._crawl_db.has_earlier_capture(previous)


def _set_title(parsed_page: ParsedPage, title: str, url: str) -> ParsedPage:
    document = replace(unpack_document(parsed_page.packed), title=title)
    content_hash = compute_content_hash(document, url)
    return replace(parsed_page, packed=pack_document(document), content_hash=content_hash)
