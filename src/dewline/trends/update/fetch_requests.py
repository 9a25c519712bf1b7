"""Selects out-of-scope URLs to fetch for the charts: link targets, short links and wishlists."""

import math
import sqlite3

from dewline.model.blocklist import Blocklist
from dewline.model.pages import Page
from dewline.model.states import Role, State
from dewline.model.units import DAY
from dewline.store.reader import CrawlDbReader
from dewline.trends.charts.link_chart import GENRES, LinkChart
from dewline.trends.charts.visibility import ChartView
from dewline.trends.database import query_column, query_value
from dewline.trends.targets import Genre, find_page

_CHART_LENGTH = 40
_MAX_REQUESTS = 200
# With fewer voters in the collection, a target with one vote is not fetched.
_MIN_VOTERS = 3


def list_urls_to_fetch(db: sqlite3.Connection, crawl_db: CrawlDbReader, now: float) -> list[str]:
    view = ChartView(db, crawl_db, now)
    urls = [*_list_untitled_urls(view), *_list_due_urls(db, crawl_db, view.blocks, now)]
    return list(dict.fromkeys(urls))


def _list_untitled_urls(view: ChartView) -> list[str]:
    query = f"""SELECT count(*) FROM (SELECT DISTINCT owner FROM citations
        WHERE at > ? AND until IS NOT NULL LIMIT {_MIN_VOTERS})"""
    min_citations = (
        1 if query_value(view.db, query, view.at - Genre.POST.window) >= _MIN_VOTERS else 2
    )
    charts = (LinkChart(view, name, GENRES[name][0].window, is_current=True) for name in GENRES)
    return [
        item.url
        for chart in charts
        for item in chart.build_items_by_target(_CHART_LENGTH).values()
        if item.url
        and item.citations >= min_citations
        and _is_unfetched(find_page(view.crawl_db, item.url))
    ]


def _is_unfetched(page: Page | None) -> bool:
    """Return whether `page` is unknown, or known only as an out-of-scope redirect target."""
    if page is None:
        return True
    is_idle = page.state in (State.OUT_OF_SCOPE, State.QUEUED) and page.due is None
    return is_idle and page.fetched is None and page.source is None


def _list_due_urls(
    db: sqlite3.Connection, crawl_db: CrawlDbReader, blocks: Blocklist, now: float
) -> list[str]:
    """Return the queued URLs that are due. Each stays queued until `crawl_db` shows its fetch."""
    query = f"SELECT url FROM fetch_requests WHERE due <= ? ORDER BY due LIMIT {5 * _MAX_REQUESTS}"
    urls: list[str] = []
    db.execute("BEGIN IMMEDIATE")
    for url in query_column(db, query, now):
        fetch_url, due = _get_next_fetch(db, crawl_db, url)
        if blocks.find_rule(fetch_url):
            due = now + DAY
        if due == math.inf:
            db.execute("DELETE FROM fetch_requests WHERE url = ?", [url])
        elif due > now:
            db.execute("UPDATE fetch_requests SET due = ? WHERE url = ?", [due, url])
        elif len(urls) < _MAX_REQUESTS:
            urls.append(fetch_url)
    db.execute("COMMIT")
    return urls


def _get_next_fetch(db: sqlite3.Connection, crawl_db: CrawlDbReader, url: str) -> tuple[str, float]:
    """Return the URL to fetch and its due time: daily for a linked wishlist, otherwise once."""
    page = find_page(crawl_db, url)
    if page is None:
        return url, 0
    is_wishlist = query_value(db, "SELECT 1 FROM wishlists WHERE url = ?", url)
    if is_wishlist and page.role is Role.TITLE:
        if page.state is State.QUEUED:
            return url, max(page.first_seen, page.due or 0) + DAY
        if page.state is State.CITED:
            return page.url, (page.fetched or 0) + DAY
    return url, math.inf
