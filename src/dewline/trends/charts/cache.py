"""Precomputed results for the charts that are slow on a large collection.

Each has three entries: the present, and the two earlier times that movement is measured from.
The link charts have only the earlier two, so that a new vote shows at once.
"""

import math
import sqlite3
import time
from typing import Literal

import msgspec

from dewline.model.units import DAY, HOUR, MINUTE
from dewline.store.reader import CrawlDbReader
from dewline.trends.charts.builder import (
    build_chart,
    get_default_limit,
    get_default_window,
)
from dewline.trends.charts.link_chart import GENRES
from dewline.trends.charts.visibility import ChartView
from dewline.trends.database import has_private_pages, query_value
from dewline.trends.models import Chart, Order
from dewline.urls.normalize import compute_url_key

type Snapshot = Literal["current", "24h", "midnight"]

_SLOW_CHARTS: list[tuple[str, Order]] = [
    ("stories", "score"),
    ("words", "score"),
    ("news-words", "score"),
    ("blogs", "score"),
    ("blogs", "citations"),
]
_LINK_CHARTS: list[tuple[str, Order]] = [(name, "score") for name in GENRES]
_CACHED_CHARTS: dict[Snapshot, list[tuple[str, Order]]] = {
    "current": _SLOW_CHARTS,
    "24h": _SLOW_CHARTS + _LINK_CHARTS,
    "midnight": _SLOW_CHARTS + _LINK_CHARTS,
}
_MIN_PAGES = 2000  # a smaller collection is computed for each request
_IDLE_FACTOR = 20  # an entry is refreshed after 20 times its run time: at most 5% of a core
# By snapshot: how far an entry's time may be from the requested one, and how long it is used
# after it has become stale. It is refreshed well before either.
_MAX_DRIFT = {"current": HOUR, "24h": 20 * MINUTE, "midnight": 1.0}
_MAX_STALE_AGE = {"current": 2 * MINUTE, "24h": 20 * MINUTE, "midnight": 20 * MINUTE}
_MAX_STORY_IDLE_SECONDS = 10.0
_MAX_REFRESH_SECONDS = 1.0  # other entries then wait for the next call, so that indexing continues


def get_snapshot_time(snapshot: Snapshot, at: float) -> float:
    """Return the time of `snapshot`, for a chart whose own time is `at`."""
    if snapshot == "midnight":
        return at - at % DAY - 1e-6  # the last instant of the previous UTC day
    return at - DAY if snapshot == "24h" else at


def load_chart(view: ChartView, name: str, by: Order, snapshot: Snapshot) -> Chart | None:
    """Return the cached chart, unless it has expired or shows a URL that has been withdrawn."""
    if (value := _load_value(view, f"{name} {by}", snapshot)) is None:
        return None
    chart, cursor = msgspec.msgpack.decode(value, type=tuple[Chart, int])
    if snapshot != "current":  # only its ranks are used
        return chart
    urls = {url for item in chart.items for url in (*item.sources, *item.pages)}
    urls.update(citer.url for item in chart.items for citer in item.citers)
    # A link target may be a page that was never indexed, whose changes are not logged.
    targets = [item.url for item in chart.items if item.url]
    return chart if view.are_all_visible(urls, cursor) and view.are_all_visible(targets) else None


def invalidate_cache(db: sqlite3.Connection, earliest_change: float) -> None:
    """Mark the entries stale that a change to rows dated `earliest_change` or later may affect."""
    if earliest_change < math.inf:
        query = "UPDATE chart_cache SET is_stale = 1 WHERE NOT is_stale AND (is_current OR at >= ?)"
        db.execute(query, [earliest_change])


class CacheWriter:
    def __init__(self, db: sqlite3.Connection, crawl_db: CrawlDbReader) -> None:
        self._db, self._crawl_db = db, crawl_db
        self._next_run_times: dict[tuple[str, Order, Snapshot], float] = {}

    def refresh(self, *, final: bool) -> None:
        """Recompute the outdated entries: all if `final`, or else those that have idled enough."""
        if not query_value(self._db, f"SELECT 1 FROM pages LIMIT 1 OFFSET {_MIN_PAGES}"):
            return
        deadline = time.monotonic() + _MAX_REFRESH_SECONDS
        entries = ((key, chart) for key, charts in _CACHED_CHARTS.items() for chart in charts)
        for snapshot, (name, by) in entries:
            start = time.monotonic()
            if final or self._next_run_times.get((name, by, snapshot), 0) <= start < deadline:
                self._refresh_entry(name, by, snapshot)
                end = time.monotonic()
                is_urgent = (name, snapshot) == ("stories", "current")
                max_idle = _MAX_STORY_IDLE_SECONDS if is_urgent else _MAX_STALE_AGE[snapshot] / 2
                idle = min(_IDLE_FACTOR * (end - start), max_idle)
                self._next_run_times[name, by, snapshot] = end + idle

    def _refresh_entry(self, name: str, by: Order, snapshot: Snapshot) -> None:
        db, now = self._db, time.time()
        at, is_current = get_snapshot_time(snapshot, now), snapshot == "current"
        view = ChartView(db, self._crawl_db, at, is_ranking_only=not is_current)
        mutes = _hash_mutes(view)
        if query_value(
            db,
            "SELECT 1 FROM chart_cache WHERE key = ? AND abs(at - ?) <= ? AND mutes = ? "
            "AND NOT is_stale",
            *(_build_key(f"{name} {by}", snapshot, True), at, _MAX_DRIFT[snapshot] / 4, mutes),
        ):
            return
        value = public_value = _compute_value(view, name, by)
        if has_private_pages(db):
            view = ChartView(db, self._crawl_db, at, private=False, is_ranking_only=not is_current)
            public_value = _compute_value(view, name, by)
        db.execute("BEGIN IMMEDIATE")
        for private, encoded in ((True, value), (False, public_value)):
            row = (_build_key(f"{name} {by}", snapshot, private), at, now, is_current, mutes)
            db.execute("REPLACE INTO chart_cache VALUES (?, ?, ?, ?, 0, ?, ?)", (*row, encoded))
        db.execute("COMMIT")


def _compute_value(view: ChartView, name: str, by: Order) -> bytes:
    cursor = view.crawl_db.get_last_sequence_number()
    window, limit = get_default_window(name), get_default_limit(name)
    chart = build_chart(view, name, window, limit, by, is_recent=True)
    return msgspec.msgpack.encode((chart, cursor))


def _load_value(view: ChartView, label: str, snapshot: Snapshot) -> bytes | None:
    value: bytes | None = query_value(
        view.db,
        "SELECT value FROM chart_cache WHERE key = ? AND abs(at - ?) <= ? AND mutes = ? "
        "AND (NOT is_stale OR computed_at > ?)",
        _build_key(label, snapshot, view.private),
        *(view.at, _MAX_DRIFT[snapshot], _hash_mutes(view)),
        time.time() - _MAX_STALE_AGE[snapshot],
    )
    return value


def _build_key(label: str, snapshot: Snapshot, private: bool) -> str:
    return f"{label} {snapshot} {'all' if private else 'public'}"


def _hash_mutes(view: ChartView) -> int:
    return compute_url_key(repr(view.mutes.mutes))
