"""The `blogs` chart: blogs ranked by the number of citing owners, or by PageRank over owners."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dewline.linkgraph.pagerank import compute_pagerank
from dewline.model.units import to_datetime
from dewline.trends.charts.corpus import deduplicate_pairs
from dewline.trends.charts.visibility import ChartView, build_in_clause
from dewline.trends.database import query_value
from dewline.trends.keys import compute_owner_key
from dewline.trends.models import MAX_CITERS, MAX_SOURCES, Citer, Item, Order, set_previous_rank
from dewline.urls.normalize import get_origin

_MAX_ATTEMPTS = 4
# The two low bits of each citer flag whether the link counts today and one day earlier.
_GRAPH_QUERY = """SELECT id, (
        SELECT group_concat(
            4 * owner + (at > :start) + 2 * (at <= :at - 86400)
        ) FROM mentions WHERE cited = id AND at > :start - 86400 AND at <= :at AND {visible}
    ) FROM owners WHERE EXISTS (
        SELECT 1 FROM pages WHERE owner = id AND blog = 1 AND at <= :at AND {shown}
    ) ORDER BY id"""


class BlogRanking:
    """Citation counts and PageRank scores at one time, indexed like `blogs`."""

    def __init__(
        self, blogs: NDArray[np.int64], citers: NDArray[np.uint32], cited: NDArray[np.uint32]
    ) -> None:
        cited, citers = deduplicate_pairs(cited, citers)
        size = max(len(blogs), int(citers.max(initial=0)) + 1)
        self._blogs = blogs
        self.citations = np.bincount(cited, minlength=len(blogs))
        scores = compute_pagerank(citers.astype(np.int32), cited.astype(np.int32), size)
        self.scores = scores[: len(blogs)].round(6)

    def compute_ranks(self, by: Order) -> NDArray[np.intp]:
        minor, major = (
            (self.citations, self.scores) if by == "score" else (self.scores, self.citations)
        )
        return np.lexsort((self._blogs, -minor, -major)).argsort() + 1


class BlogChart:
    def __init__(self, view: ChartView, window: float | None) -> None:
        self._view = view
        self._start = -math.inf if window is None else view.at - window
        self._query_parameters = self._build_query_parameters()
        self._compute_rankings()

    def build_items(self, by: Order, limit: int) -> list[Item]:
        mutes = self._view.mutes
        for _ in range(_MAX_ATTEMPTS):
            hidden_count = len(self._view.hidden_page_ids)
            order = self._today.compute_ranks(by).argsort()
            items_by_index: dict[int, Item] = {}
            for index in order[self._today.citations[order] > 0]:
                if len(items_by_index) == limit:
                    break
                item = self._build_item(index, by)
                if item and item.id not in mutes.sites and not mutes.is_muted(item):
                    items_by_index[index] = item
            if hidden_count == len(self._view.hidden_page_ids):
                break
            self._compute_rankings()
        return list(items_by_index.values())

    def find_item(self, name: str, by: Order) -> Item | None:
        index = int(self._blogs.searchsorted(compute_owner_key(name)))
        if compute_owner_key(name) not in self._blogs[index : index + 1]:
            return None
        hidden_count = len(self._view.hidden_page_ids)
        item = self._build_item(index, by)
        if hidden_count != len(self._view.hidden_page_ids):
            self._compute_rankings()
            return self.find_item(name, by)
        if item:
            item.rank = int(self._today.compute_ranks(by)[index])
            yesterday = self._rank_yesterday()
            if yesterday.citations[index]:
                set_previous_rank(item, int(yesterday.compute_ranks(by)[index]))
        return item

    def _compute_rankings(self) -> None:
        query = _GRAPH_QUERY.replace("{shown}", "1" if self._view.private else "NOT private")
        rows = self._view.execute(
            query, matching=f"+cited {build_in_clause('blogs')}", **self._query_parameters
        )
        ids, links = list(zip(*rows, strict=True)) or [(), ()]
        self._blogs = blogs = np.array(ids, np.int64)
        flagged_citers = np.fromstring(",".join(filter(None, links)), np.int64, sep=",")
        sizes = [text.count(",") + 1 if text else 0 for text in links]
        cited = np.repeat(np.arange(len(blogs), dtype=np.uint32), sizes)
        # Blogs are numbered first, then the other owners that cite them.
        others = np.setdiff1d(voters := np.unique(flagged_citers >> 2), blogs, assume_unique=True)
        nodes = np.concatenate([blogs, others])
        numbers = nodes.argsort()[np.sort(nodes).searchsorted(voters)].astype(np.uint32)
        citers = numbers[voters.searchsorted(flagged_citers >> 2)]
        today, yesterday = flagged_citers & 1 > 0, flagged_citers & 2 > 0
        self._today = BlogRanking(blogs, citers[today], cited[today])
        self._rank_yesterday = partial(BlogRanking, blogs, citers[yesterday], cited[yesterday])

    def _build_query_parameters(self) -> dict[str, Any]:
        """With a search query, count links from matching pages and links to their owners."""
        view, blogs = self._view, "[]"
        if view.matching_page_ids is not None:
            query = f"""SELECT json_group_array(DISTINCT owner) FROM pages
                WHERE page {build_in_clause("matching_pages")} AND at <= :at AND {{visible}}"""
            blogs = view.execute(query).fetchone()[0]
        return {"start": self._start, "blogs": blogs}

    def _build_item(self, index: int, by: Order) -> Item | None:
        view, blog = self._view, int(self._blogs[index])
        name = view.get_owner_names([blog])[blog]
        url = self._get_home_url(blog, name)
        if url is None:
            return None
        links = view.execute(
            f"""SELECT page, owner, max(at) FROM mentions WHERE cited = :blog
            AND at > :start AND at <= :at AND {{visible}}
            GROUP BY owner ORDER BY 3 DESC, page LIMIT {MAX_SOURCES}""",
            matching=f"+cited {build_in_clause('blogs')}",
            blog=blog,
            **self._query_parameters,
        ).fetchall()
        urls = view.verify_pages(page for page, _, _ in links)
        links = [link for link in links if link[0] in urls]
        names = view.get_owner_names(owner for _, owner, _ in links[:MAX_CITERS])
        citations, weight = int(self._today.citations[index]), float(self._today.scores[index])
        return Item(
            score=round(weight, 3) if by == "score" else citations,
            weight=round(weight, 3),
            title=self._get_title(blog) or name,
            url=url,
            id=name,
            citations=citations,
            sources=[urls[page] for page, _, _ in links],
            citers=[
                Citer(urls[page], names[owner], to_datetime(at), self._get_quote(page, name))
                for page, owner, at in links[:MAX_CITERS]
            ],
            series=self._compute_series(blog),
        )

    def _get_home_url(self, blog: int, name: str) -> str | None:
        """Return the blog's home URL, on its latest page's host.

        None if all pages are withdrawn.
        """
        query = """SELECT page FROM pages WHERE owner = ? AND blog = 1 AND at <= ?
            ORDER BY at DESC LIMIT 20"""
        pages = [page for (page,) in self._view.db.execute(query, [blog, self._view.at])]
        urls = self._view.get_visible_urls(pages)
        latest = next((urls[page] for page in pages if page in urls), None)
        return latest and f"{get_origin(latest)}/{name.partition('/')[2]}"

    def _get_title(self, blog: int) -> str:
        """Return the title from the seed list or the blog's feed."""
        query = "SELECT source FROM pages WHERE owner = ? AND blog = 1 ORDER BY at LIMIT 1"
        source = query_value(self._view.db, query, blog)
        query = "SELECT json_extract(CAST(details AS TEXT), '$.title') FROM sources WHERE id = ?"
        return query_value(self._view.crawl_db.db, query, source) or ""

    def _get_quote(self, page: int, name: str) -> str:
        query = "SELECT quote FROM citations WHERE page = ? AND instr(url, ?) AND at <= ? LIMIT 1"
        return query_value(self._view.db, query, page, name, self._view.at) or ""

    def _compute_series(self, blog: int) -> list[int]:
        counts = self._view.execute(
            """SELECT CAST((:at - at) / 86400 AS INTEGER), count(DISTINCT owner) FROM mentions
            WHERE cited = :blog AND at > :since AND at <= :at AND {visible} GROUP BY 1""",
            matching=f"+cited {build_in_clause('blogs')}",
            blog=blog,
            since=self._view.series_start,
            **self._query_parameters,
        )
        return self._view.build_series(counts)
