"""Restricts a chart's queries by time, tag, search query and access level."""

import sqlite3
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dewline.model.blocklist import Blocklist
from dewline.model.pages import Page
from dewline.model.states import WITHDRAWN, Role, State
from dewline.model.units import DAY
from dewline.store.reader import CrawlDbReader
from dewline.trends.database import IN_JSON_ARRAY, encode_json_array, query_value
from dewline.trends.keys import compute_owner_key
from dewline.trends.models import SERIES_DAYS
from dewline.trends.mutes import MuteFilter, list_mutes

_WITHDRAWN = ", ".join(f"'{state}'" for state in sorted(WITHDRAWN))


@dataclass
class ChartView:
    db: sqlite3.Connection
    crawl_db: CrawlDbReader
    at: float
    tag: str | None = None
    matching_page_ids: Collection[int] | None = None
    private: bool = True
    is_ranking_only: bool = False  # for movement: the items need no quotes, examples or series
    # The trends tables lag the crawl database. A chart verifies the pages that it shows, and is
    # recomputed without any that are no longer visible.
    hidden_page_ids: set[int] = field(default_factory=set)

    @cached_property
    def blocks(self) -> Blocklist:
        return Blocklist(self.crawl_db.get_blocks())

    @cached_property
    def mutes(self) -> MuteFilter:
        return MuteFilter(list_mutes(self.crawl_db.db))

    @cached_property
    def get_owner(self) -> Callable[[str], str]:
        return self.crawl_db.get_owners().get_owner

    def execute(self, query: str, *, matching: str = "", **values: object) -> sqlite3.Cursor:
        """Execute `query`, with `{visible}` replaced by this view's filter condition.

        `:at` is bound to the chart's time. Rows that satisfy the SQL condition `matching` also
        count as matching the search query.
        """
        conditions = ["1"] if self.private else ["NOT private"]
        if self.hidden_page_ids:
            conditions.append(f"+page NOT {build_in_clause('hidden')}")
            values["hidden"] = encode_json_array(self.hidden_page_ids)
        if self.mutes.sites:
            conditions.append(f"+owner NOT {build_in_clause('muted')}")
            values["muted"] = encode_json_array(map(compute_owner_key, self.mutes.sites))
        if self.tag is not None:
            sources, owners = build_in_clause("sources"), build_in_clause("owners")
            conditions.append(f"(+source {sources} OR source = 0 AND +owner {owners})")
        if self.matching_page_ids is not None:
            conditions.append(f"(+page {build_in_clause('matching_pages')} OR {matching or 0})")
        query = query.replace("{visible}", " AND ".join(conditions))
        return self.db.execute(query, {"at": self.at, **self._filter_parameters, **values})

    def verify_pages(self, pages: Iterable[int]) -> dict[int, str]:
        """Return the visible URLs by page ID, and add the other `pages` to `hidden_page_ids`."""
        ids = set(pages)
        urls = self.get_visible_urls(ids)
        self.hidden_page_ids |= ids - urls.keys()
        return urls

    def get_visible_urls(self, ids: Iterable[int]) -> dict[int, str]:
        """Return the URL of each of `ids` that is not withdrawn, blocked or hidden as private."""
        query = (
            f"SELECT id, url FROM pages WHERE id {IN_JSON_ARRAY} AND state NOT IN ({_WITHDRAWN})"
        )
        query += "" if self.private else " AND NOT private"
        urls: dict[int, str] = dict(self.crawl_db.db.execute(query, [encode_json_array(ids)]))
        if self.blocks:
            urls = {id: url for id, url in urls.items() if not self.blocks.find_rule(url)}
        return urls

    def are_all_visible(self, urls: Collection[str], cursor: int = 0) -> bool:
        """Return whether `urls` may be shown, given that they could at change log `cursor`."""
        crawl_db = self.crawl_db
        condition = f"state IN ({_WITHDRAWN})" + ("" if self.private else " OR private")
        if cursor and crawl_db.get_last_sequence_number() - cursor < len(urls):
            query = f"SELECT url FROM pages WHERE seq > ? AND +({condition})"
            has_hidden = any(url in urls for (url,) in crawl_db.db.execute(query, [cursor]))
        else:
            query = f"SELECT 1 FROM pages WHERE url {IN_JSON_ARRAY} AND ({condition}) LIMIT 1"
            has_hidden = bool(query_value(crawl_db.db, query, encode_json_array(urls)))
        return not (has_hidden or (self.blocks and any(map(self.blocks.find_rule, urls))))

    def is_target_visible(self, url: str, page: Page | None) -> bool:
        """Return whether a link target may be shown. An external target need not be crawlable."""
        if self.blocks.find_rule(url) or self.is_site_muted(url):
            return False
        if page is None:
            return True
        if self.blocks.find_rule(page.url) or (page.private and not self.private):
            return False
        is_external = page.role is Role.TITLE or (
            page.state is State.OUT_OF_SCOPE and page.listed is None
        )
        return page.state is not State.BLOCKED if is_external else page.state not in WITHDRAWN

    def is_site_muted(self, url: str) -> bool:
        return bool(self.mutes.sites) and self.get_owner(url) in self.mutes.sites

    def get_owner_names(self, owners: Iterable[int]) -> dict[int, str]:
        return dict(
            self.db.execute(
                f"SELECT * FROM owners WHERE id {IN_JSON_ARRAY}", [encode_json_array(owners)]
            )
        )

    def build_series(self, counts: Iterable[tuple[int, int]]) -> list[int]:
        """Convert (age in days, count) pairs to a series, oldest first."""
        by_age = dict(counts)
        return [by_age.get(age, 0) for age in reversed(range(SERIES_DAYS))]

    @property
    def series_start(self) -> float:
        return self.at - SERIES_DAYS * DAY

    @property
    def is_filtered(self) -> bool:
        return self.tag is not None or self.matching_page_ids is not None

    @cached_property
    def _filter_parameters(self) -> dict[str, Any]:
        parameters = (
            {}
            if self.matching_page_ids is None
            else {"matching_pages": encode_json_array(self.matching_page_ids)}
        )
        if self.tag is not None:
            tag = self.tag.casefold()
            tagged = [s for s in self.crawl_db.get_sources() if tag in map(str.casefold, s.tags)]
            parameters["sources"] = encode_json_array(source.id for source in tagged)
            # An imported post has no source, so match it by owner.
            parameters["owners"] = encode_json_array(
                compute_owner_key(self.get_owner(s.home or s.url)) for s in tagged
            )
        return parameters


def build_in_clause(name: str) -> str:
    """Return IN_JSON_ARRAY with the named parameter `name`."""
    return IN_JSON_ARRAY.replace("?", f":{name}")
