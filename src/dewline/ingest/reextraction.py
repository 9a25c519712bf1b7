"""Extracts stored pages again from the WARC files, after an upgrade or a change of selectors.

The result is an insignificant version: it reaches the index and the export, but is not an edit.
"""

from collections.abc import Callable
from contextlib import closing
from functools import partial

from dewline.errors import DewlineError
from dewline.jobs import Steps, run_in_thread
from dewline.model.document import NO_SELECTORS, Document
from dewline.model.messages import FetchRequest
from dewline.model.packing import compute_extractor_id, hash_bytes, unpack_document
from dewline.model.pages import Page
from dewline.model.settings import Settings
from dewline.model.states import Role
from dewline.parse import media
from dewline.store.reader import Version
from dewline.store.warc.reader import WarcReader
from dewline.store.writer import CrawlDbWriter
from dewline.urls.normalize import get_host

_STORED_PAGES = "content NOT NULL AND shows IS NULL AND state IN ('indexed', 'duplicate', 'mirror')"
_COMMIT_INTERVAL = 500  # pages

type StoreDocument = Callable[[Page, Version, Document], None]


class CaptureParser:
    """Parses the archived response of a version with the current extractor and selectors."""

    def __init__(self, warc_reader: WarcReader, settings: Settings) -> None:
        self._warc_reader, self._settings = warc_reader, settings

    def is_outdated(self, page: Page, document: Document) -> bool:
        selectors = self._settings.get_site(get_host(page.url)).selectors
        return document.extractor != compute_extractor_id(selectors)

    def prepare(self, page: Page, version: Version) -> Callable[[], Document | None]:
        """Read the capture of `version`, and return a thread-safe function that parses it."""
        try:
            capture = self._warc_reader.get(version.capture)
        except DewlineError:  # `verify` reports the damage, and the stored text stays
            capture = None
        if capture is None or capture.fields["WARC-Type"] != "response":
            return lambda: None
        return partial(self._parse_capture, page.url, capture.block, version.get_document())

    def _parse_capture(self, url: str, block: bytes, stored: Document) -> Document | None:
        from dewline.fetch.replay import parse_archived_response
        from dewline.spider.response_parser import parse_response
        from dewline.spider.sandbox import Sandbox, needs_sandbox

        request = FetchRequest(0, url, Role.PAGE)
        try:
            response = parse_archived_response(url, 0.0, block)
        except DewlineError:
            return None
        if needs_sandbox(request, response):
            with closing(Sandbox(self._settings)) as sandbox:
                parsed_page = sandbox.parse_response(request, response).parsed_page
        else:
            parsed_page = parse_response(request, response, self._settings).parsed_page
        if parsed_page is None or parsed_page.interstitial or parsed_page.frames:
            return None
        document = unpack_document(parsed_page.packed)
        # These may have come from robots.txt or a feed, which the capture does not include.
        document.directives, document.title = stored.directives, document.title or stored.title
        return document


class ReextractionJob:
    def __init__(
        self,
        crawl_db: CrawlDbWriter,
        settings: Settings,
        parser: CaptureParser,
        store_document: StoreDocument,
        commit: Callable[[], object],
    ) -> None:
        self._crawl_db, self._parser = crawl_db, parser
        self._store_document, self._commit = store_document, commit
        extractors = [
            (host, compute_extractor_id(site.selectors))
            for host, site in sorted(settings.site.items())
            if site.selectors != NO_SELECTORS
        ]
        self._fingerprint = hash_bytes(repr([compute_extractor_id(), extractors]).encode())

    def reextract_pages(self) -> Steps[None]:
        """Bring every stored page up to date. A new run skips the pages that are already."""
        crawl_db = self._crawl_db
        if crawl_db.get_meta("extractors") == self._fingerprint:
            return
        crawl_db.set_meta("extractors", None)  # so that restoring the old settings is a change too
        for count, page in enumerate(crawl_db.scan_pages(_STORED_PAGES), 1):
            # Duplicates change together, or one would enter the index as a new page in between.
            for member in [page, *self._get_duplicates(page)]:
                yield from self._reextract_page(member.id)
            if count % _COMMIT_INTERVAL == 0:
                self._commit()
            yield None
        crawl_db.set_meta("extractors", self._fingerprint)
        self._commit()

    def _get_duplicates(self, page: Page) -> list[Page]:
        return self._crawl_db.select_pages(f"indexed_as = ? AND {_STORED_PAGES}", page.id)

    def _reextract_page(self, page_id: int) -> Steps[None]:
        if (found := self._find_outdated_version(page_id)) is None:
            return
        page, version = found
        parse = self._parser.prepare(page, version)
        if version.get_document().media_type in media.BINARY:
            document = yield from run_in_thread(parse)
            if (found := self._find_outdated_version(page_id)) is None:  # fetched meanwhile
                return
            page = found[0]
        else:
            document = parse()
        if document is not None:
            self._store_document(page, version, document)
            self._crawl_db.save_page(page)

    def _find_outdated_version(self, page_id: int) -> tuple[Page, Version] | None:
        for page in self._crawl_db.select_pages(f"id = ? AND {_STORED_PAGES}", page_id):
            version = self._crawl_db.get_version(page.version)
            if version and self._parser.is_outdated(page, version.get_document()):
                return page, version
        return None
