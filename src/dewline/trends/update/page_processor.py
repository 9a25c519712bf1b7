"""Writes one page's citations and texts to the trends tables."""

import math
import sqlite3

from dewline.model.document import Document
from dewline.model.pages import Page
from dewline.model.states import Kind, Role
from dewline.model.units import DAY
from dewline.store.reader import CrawlDbReader
from dewline.trends import tokens
from dewline.trends.database import query_value
from dewline.trends.keys import compute_target_key
from dewline.trends.quotes import apply_snippet_limits
from dewline.trends.stories.membership import enqueue_page
from dewline.trends.update import eligibility
from dewline.trends.update.attribution import Attribution, AttributionResolver
from dewline.trends.update.citations import CitationWriter
from dewline.trends.update.owner_sync import OwnerSync
from dewline.trends.update.version_deltas import (
    VersionDelta,
    iter_deltas,
    list_significant_versions,
)
from dewline.urls.normalize import compute_url_key

_MAX_HEADLINES = 200  # from one version of a front page
_MAX_TITLE_LENGTH = 200


class PageProcessor:
    def __init__(self, db: sqlite3.Connection, crawl_db: CrawlDbReader) -> None:
        self._db = db
        self._crawl_db = crawl_db
        self.owner_sync = OwnerSync(db, crawl_db)
        self.citations = CitationWriter(db, self.owner_sync)
        self._attributions = AttributionResolver(db, crawl_db, self.owner_sync)
        self.earliest_change = math.inf  # of the rows written or deleted; the consumer resets it

    def process_page(self, page: Page, *, force: bool = False) -> None:
        """Update the rows of `page` from its new versions, or from all versions if `force`."""
        query = "SELECT versions, fingerprint FROM pages WHERE page = ?"
        row = self._db.execute(query, [page.id]).fetchone()
        processed_count, old_fingerprint = row or (0, None)
        attribution = self._attributions.resolve(page)
        document = self._crawl_db.get_document(page) if attribution else None
        versions = list_significant_versions(self._crawl_db, page) if document else []
        if attribution is None or document is None or not versions:
            if processed_count:
                self._delete_page(page.id)
                self._db.execute("DELETE FROM story_texts WHERE page = ?", [page.id])
            return
        if processed_count and (
            force
            or old_fingerprint
            != _compute_fingerprint(page, attribution, document, versions[:processed_count])
        ):
            self._delete_page(page.id)
            processed_count = 0
        first_time = math.inf
        for delta in iter_deltas(self._crawl_db, page, versions, processed_count, document):
            first_time = min(first_time, delta.at)
            if attribution.is_wishlist:
                self.citations.add_wishlist(page, attribution, delta)
            else:
                self.citations.add_post(page, attribution, delta, document)
                self._add_texts(page, attribution, delta, document)
        for url in self._attributions.record_wishlists(page, document):
            self.citations.track_target(page.id, url)
        self.earliest_change = min(self.earliest_change, first_time)
        columns = attribution.columns
        is_blog = not attribution.is_wishlist and page.kind is not Kind.NEWS
        self._db.execute(
            "INSERT OR IGNORE INTO owners VALUES (?, ?)", [columns[0], attribution.owner]
        )
        self._db.execute(
            "INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT DO UPDATE "
            "SET versions = excluded.versions, fingerprint = excluded.fingerprint",
            (
                page.id,
                *columns,
                first_time,
                +is_blog,
                len(versions),
                _compute_fingerprint(page, attribution, document, versions),
                compute_target_key(page.url),
            ),
        )

    def _add_texts(
        self, page: Page, attribution: Attribution, delta: VersionDelta, current: Document
    ) -> None:
        if not delta.is_new or (eligibility.is_index_page(page) and page.role is not Role.FRONT):
            return
        sample_bucket = (
            compute_url_key(f"{attribution.owner} {delta.at // DAY}") % tokens.SAMPLE_BUCKETS
        )
        shared_columns = (page.id, *attribution.columns, delta.at, str(page.kind), sample_bucket)
        for title, passage in _extract_passages(page, delta, current):
            if codes := tokens.encode_text(
                passage or tokens.get_excerpt(delta.document, page.kind)
            ):
                self._db.execute(
                    "INSERT INTO texts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (*shared_columns, len(codes) // 4, delta.version, title, passage, codes),
                )
                if passage is None:
                    enqueue_page(self._db, page.id, *attribution.columns, delta.at)

    def _delete_page(self, page: int) -> None:
        self.citations.delete_page(page)
        self._attributions.delete_page(page)
        self._db.execute("DELETE FROM texts WHERE page = ?", [page])
        at = query_value(self._db, "DELETE FROM pages WHERE page = ? RETURNING at", page)
        self.earliest_change = min(self.earliest_change, at)


def _extract_passages(
    page: Page, delta: VersionDelta, current: Document
) -> list[tuple[str, str | None]]:
    """Return (title, passage) for each new text. A passage of None means the whole page."""
    title, lines = delta.document.title[:_MAX_TITLE_LENGTH], delta.new_lines
    if lines is None:
        return [(title, None)]
    if page.kind is Kind.NEWS and page.role is Role.FRONT:  # each line is a separate headline
        return [
            (
                apply_snippet_limits(
                    apply_snippet_limits(line[:_MAX_TITLE_LENGTH], delta.document), current
                )
                or title,
                line,
            )
            for line in lines[:_MAX_HEADLINES]
        ]
    return [(title, "\n".join(lines)[: tokens.MAX_TEXT_LENGTH])] if lines else []


def _compute_fingerprint(
    page: Page, attribution: Attribution, document: Document, versions: list[int]
) -> int:
    published = None if eligibility.is_index_page(page) else page.published
    directives = (
        document.directives.nofollow,
        document.directives.max_snippet,
        document.unquotable,
    )
    return compute_url_key(
        repr((attribution, page.kind, page.role, page.backlog, published, versions, directives))
    )
