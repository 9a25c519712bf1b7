"""Builds the messages of saved searches and digests. Read-only, and run in a thread."""

from contextlib import ExitStack, closing
from datetime import datetime
from functools import cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo

from dewline.alerts.channels import Message, sanitize_text
from dewline.alerts.digest import format_digest
from dewline.alerts.rules import SavedAlert
from dewline.cluster.current_index import CurrentIndexShards
from dewline.index.multi_shard import ShardGroup
from dewline.model.settings import Settings
from dewline.model.states import Kind
from dewline.search.engine import SearchEngine
from dewline.store.data_directory import DataDirectory
from dewline.store.database import open_database
from dewline.store.reader import CrawlDbReader
from dewline.trends.database import IN_JSON_ARRAY, encode_json_array, query_column, query_value
from dewline.trends.models import Chart, Item
from dewline.trends.reader import TrendsReader
from dewline.trends.update.eligibility import is_index_page

MAX_LISTED_ITEMS = 10  # Pages per message, or entries per chart.
BATCH_SIZE = 50_000  # Candidate pages per search.


class Matches(NamedTuple):
    cursor: int  # The change log position that was reached.
    pages: list[tuple[int, int]]  # (page id, content hash)
    message: Message | None


class MessageBuilder:
    def __init__(self, data_directory: DataDirectory, settings: Settings) -> None:
        self._data_directory, self._settings = data_directory, settings
        self._stack = ExitStack()
        self._crawl_db = self._stack.enter_context(
            closing(CrawlDbReader(open_database(data_directory)))
        )

    def close(self) -> None:
        self._stack.close()

    def find_matches(self, alert: SavedAlert, new_pages_query: str) -> Matches:
        """Match new pages against `alert`, stopping at the last one that has been indexed."""
        indexed = min(progress.cursor if progress else 0 for progress in self._shards.refresh())
        end, query = max(indexed, alert.cursor), alert.rule.query or ""
        rows = self._crawl_db.db.execute(
            new_pages_query, (alert.cursor, end, alert.start, alert.id, alert.rule.private)
        )
        pages_by_content: dict[int, int] = {}
        while contents := dict(rows.fetchmany(BATCH_SIZE)):
            matching = self._engine.find_matching_pages(query, among=contents)
            pages_by_content |= {
                contents[page]: page for page in sorted(matching) if self._is_reportable(page)
            }
        if self._shards.has_failed_shard:  # the result may be incomplete
            return Matches(alert.cursor, [], None)
        pages = [(page, content) for content, page in pages_by_content.items()]
        if not pages:
            return Matches(end, [], None)
        count = "A new page matches" if len(pages) == 1 else f"{len(pages):,} new pages match"
        entries = [self._format_entry(page) for page, _ in pages[:MAX_LISTED_ITEMS]]
        if len(pages) > MAX_LISTED_ITEMS:
            entries.append(f"… and {len(pages) - MAX_LISTED_ITEMS:,} more")
        return Matches(end, pages, Message(f"{count} {sanitize_text(query)}", "\n\n".join(entries)))

    def build_digest(self, alert: SavedAlert) -> tuple[Message, list[tuple[int, int]]]:
        """Return the digest, and the rows of `announced` for the stories that it lists."""
        rule = alert.rule
        among = self._engine.find_matching_pages(rule.query) if rule.query else None
        with closing(TrendsReader(self._data_directory, self._settings, self._crawl_db)) as trends:
            charts = [
                trends.get_chart(name, tag=rule.tag, matching_page_ids=among, private=rule.private)
                for name in rule.charts
            ]
        announced = []
        for chart in charts:
            if chart.name == "stories":
                announced = self._keep_unannounced_stories(alert.id, chart)
        today = datetime.now(ZoneInfo(rule.zone) if rule.zone else None)
        about = f" for {sanitize_text(rule.query)}" if rule.query else ""
        body = format_digest(charts, MAX_LISTED_ITEMS)
        return Message(f"Dewline digest{about}, {today:%Y-%m-%d}", body), announced

    def _keep_unannounced_stories(self, alert_id: int, chart: Chart) -> list[tuple[int, int]]:
        """Remove the stories of earlier digests. Return (a page ID, story ID) for the others.

        The page identifies a story even if a rebuild of the charts has changed its ID.
        """
        items: list[Item] = []
        db, rows = self._crawl_db.db, []
        for item in chart.items:
            story_id, urls = int(item.id or "0", 16), encode_json_array(item.sources)
            pages = query_column(db, f"SELECT id FROM pages WHERE url {IN_JSON_ARRAY}", urls)
            query = (
                f"SELECT 1 FROM announced WHERE alert = ? AND (content = ? OR page {IN_JSON_ARRAY})"
            )
            is_known = query_value(db, query, alert_id, story_id, encode_json_array(pages))
            if pages and not is_known and len(items) < MAX_LISTED_ITEMS:
                items.append(item)
                rows.append((max(pages), story_id))
        chart.items, chart.hint = items, chart.hint or "No new stories since the last digest."
        return rows

    @cached_property
    def _engine(self) -> SearchEngine:
        return SearchEngine(self._data_directory, self._settings, self._crawl_db, self._shards)

    @cached_property
    def _shards(self) -> ShardGroup:
        return self._stack.enter_context(closing(CurrentIndexShards(self._data_directory)))

    def _is_reportable(self, page_id: int) -> bool:
        """False for a blog's tag and archive pages, which only repeat its posts."""
        page = self._crawl_db.get_page(page_id)
        return not (page.kind in (Kind.BLOG, Kind.NEWS) and is_index_page(page))

    def _format_entry(self, page_id: int) -> str:
        page = self._crawl_db.get_page(page_id)
        document = self._crawl_db.get_document(page)
        return (
            f"{sanitize_text(document.title)}\n{page.url}"
            if document and document.title
            else page.url
        )
