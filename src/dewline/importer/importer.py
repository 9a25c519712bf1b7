"""Stores imported pages through the same ingest pipeline as fetched ones."""

import time

from dewline.freshness.changes.detector import Outcome
from dewline.frontier.frontier import Frontier
from dewline.importer.models import Imported, ImportItem
from dewline.ingest.pipeline import IngestPipeline
from dewline.ingest.restrictions import RestrictionEnforcer
from dewline.model.messages import FetchResult
from dewline.model.pages import Page, Priority
from dewline.model.reasons import Reason, Verdict
from dewline.model.states import WITHDRAWN, Role, State
from dewline.store.warc.terms import Terms
from dewline.store.warc.writer import WarcWriter
from dewline.store.writer import CrawlDbWriter

_IMPORTED_STATES = (State.INDEXED, State.DUPLICATE, State.MIRROR, State.REDIRECT, State.GONE)
_SITE_REFUSALS = {
    reason.value: Verdict(reason)
    for reason in Reason
    if reason.state in (State.NOINDEX, State.ROBOTS)
}


class PageImporter:
    """Stores parsed pages. It runs in the writer's process."""

    def __init__(
        self,
        database: CrawlDbWriter,
        warc_writer: WarcWriter,
        frontier: Frontier,
        restrictions: RestrictionEnforcer,
        ingest: IngestPipeline,
    ) -> None:
        self._database = database
        self._warc_writer = warc_writer
        self._frontier = frontier
        self._restrictions = restrictions
        self._ingest, self._access = ingest, ingest.discovery.access

    def apply_terms(self, recorded_terms: list[Terms]) -> list[str]:
        """Apply terms from WARC files to the existing pages, and return the blocks added.

        Terms only restrict: a file cannot lift a block or make a page public.
        """
        known_blocks, added_blocks = set(self._database.get_blocks()), []
        for terms in recorded_terms:
            if terms.is_block and terms.withheld and terms.target not in known_blocks:
                self._restrictions.add_block(terms.target, time.time())
                added_blocks.append(terms.target)
            elif page := self._database.find_page(terms.target):
                if terms.private and not page.private:
                    self._access.mark_confidential(page)
                is_newer = terms.at > (page.fetched or 0) and page.state not in WITHDRAWN
                if is_newer and (verdict := _SITE_REFUSALS.get(terms.withheld or "")):
                    self._ingest.deduplicator.withdraw_page(page, verdict)
        return added_blocks

    def import_batch(self, items: list[ImportItem]) -> Imported:
        counts, now = Imported(), time.time()
        for item in items:
            is_stored = self._import_item(item, now)
            if is_stored is None:
                counts.skipped += 1
            elif is_stored:
                counts.pages += 1
            else:
                counts.unchanged += 1
        return counts

    def _import_item(self, item: ImportItem, now: float) -> bool | None:
        """Return whether `item` changed its page, or None if it may not be indexed."""
        url, result = item.url, item.result
        if self._restrictions.check_blocks(url) or self._frontier.scopes.check_url(url, None):
            return None
        page = self._get_or_create_page(url, min(result.fetched_at, now))
        if page.state is State.ROBOTS or (item.is_truncated and page.version):
            return None
        self._access.on_page_added(page.id)
        if item.is_private or page.private:  # nothing shows that this text is public
            self._access.mark_confidential(page)
        # WARC dates are whole seconds, so captures of the same second apply in file order.
        if page.fetched and result.fetched_at < int(page.fetched) and not item.is_json_line:
            return self._add_older_version(page, result)
        if item.is_json_line and result.parsed_page:
            result.fetched_at = now if page.version else min(result.fetched_at, now)
            page.published = result.parsed_page.published or page.published
        previous_version = page.version
        outcome = self._ingest.process_import(page, result, now)
        if page.state not in _IMPORTED_STATES:
            return None
        return outcome is not Outcome.NOISE or page.version != previous_version

    def _get_or_create_page(self, url: str, at: float) -> Page:
        page_id = self._frontier.add_url(
            url,
            source=None,
            role=Role.PAGE,
            via=None,
            priority=Priority.BACKLOG,
            backlog=False,
            now=at,
            due=None,
        )
        page = self._database.get_page(page_id) if page_id else self._database.find_page(url)
        assert page
        page.first_seen = min(page.first_seen, at)
        if page.role in (Role.TITLE, Role.FRAME):
            page.role = Role.PAGE
        return page

    def _add_older_version(self, page: Page, result: FetchResult) -> bool:
        """Add a capture older than the current version to the history. False if skipped."""
        parsed_page, database, at = result.parsed_page, self._database, result.fetched_at
        if parsed_page is None or parsed_page.interstitial or parsed_page.directives.noindex:
            return False
        if database.select_versions("page = ? AND content = ?", page.id, parsed_page.content_hash):
            return False
        capture = self._warc_writer.append(
            result.warc_record, page=page.id, at=at, status=result.status
        )
        database.add_past_version(
            page, parsed_page.packed, parsed_page.content_hash, at=at, capture=capture
        )
        database.save_page(page)
        return True
