"""Entry point for reading charts, at the current or any earlier time."""

import re
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import get_args

from dewline.errors import DewlineError, UsageError
from dewline.model.settings import Settings
from dewline.model.units import to_datetime
from dewline.store.data_directory import DataDirectory
from dewline.store.reader import CrawlDbReader
from dewline.trends import database
from dewline.trends.charts.builder import (
    assign_movement,
    build_chart,
    get_default_limit,
    get_default_window,
)
from dewline.trends.charts.cache import Snapshot, get_snapshot_time, load_chart
from dewline.trends.charts.visibility import ChartView
from dewline.trends.models import CHARTS, Chart, Item, Movement, MuteKind, Order
from dewline.trends.mutes import Mute, list_mutes, normalize_phrase
from dewline.trends.stories.models import STORY_ID_LENGTH
from dewline.urls.normalize import parse_user_url

MAX_CHART_LENGTH = 1000
_MIN_WINDOW_SECONDS = 1.0
_MAX_MUTE_LENGTH = 200


class TrendsReader:
    """Reads the tables that the trends consumer writes. Not thread-safe."""

    def __init__(
        self, data_directory: DataDirectory, settings: Settings, crawl_db: CrawlDbReader
    ) -> None:
        self._data_directory = data_directory
        self._crawl_db = crawl_db
        self._db: sqlite3.Connection | None = None
        self._inode = 0

    def get_chart(
        self,
        name: str,
        *,
        at: float | None = None,
        window: float | None = None,
        limit: int | None = None,
        tag: str | None = None,
        matching_page_ids: Collection[int] | None = None,
        private: bool = True,
        by: Order = "score",
        movement: Movement = "24h",
    ) -> Chart:
        """Return chart `name` at time `at`, by default the present.

        `matching_page_ids` are a search's results, and `by` orders `blogs`. `movement` compares
        ranks with the chart 24 hours earlier, or with the chart at the previous UTC midnight.
        """
        _validate_options(name, window, limit, by)
        if movement not in get_args(Movement):
            raise UsageError(f"movement must be 24h or midnight, got {movement[:40]!r}")
        window, limit = window or get_default_window(name), limit or get_default_limit(name)
        with self._open_view(at, private, tag, matching_page_ids) as view:
            get_snapshot = partial(
                _get_snapshot, name=name, window=window, by=by, is_current=at is None
            )
            chart = get_snapshot(view, "current", limit)
            if chart.items:
                previous_at = get_snapshot_time(movement, chart.at.timestamp())
                previous_view = replace(view, at=previous_at, is_ranking_only=True)
                previous_limit = max(limit, get_default_limit(name))
                assign_movement(chart, get_snapshot(previous_view, movement, previous_limit))
            return chart

    def get_blog(
        self, site: str, *, at: float | None = None, private: bool = True, by: Order = "score"
    ) -> Item | None:
        """Return the `blogs` chart entry of `site` at any rank, or None if it is no blog."""
        from dewline.trends.charts.blog_chart import BlogChart

        _validate_options("blogs", None, None, by)
        name = self._crawl_db.get_owners().get_owner(parse_user_url(site))
        with self._open_view(at, private) as view:
            return BlogChart(view, None).find_item(name, by)

    def build_mute(self, kind: MuteKind, value: str) -> Mute:
        """Validate `value`, and return the mute to store for it."""
        value, now = self._normalize_mute(kind, value), to_datetime(time.time())
        if kind != "story":
            return Mute(kind, value, now)
        for private in (True, False):  # a public story may have an ID of its own
            with self._open_view(None, private) as view:
                chart = _get_snapshot(
                    view,
                    "current",
                    MAX_CHART_LENGTH,
                    name="stories",
                    window=get_default_window("stories"),
                    by="score",
                    is_current=True,
                )
                for item in chart.items:
                    if item.id == value:
                        return Mute(kind, value, now, item.title, item.url or "")
        if not re.fullmatch(f"[0-9a-f]{{{STORY_ID_LENGTH}}}", value):
            raise UsageError(f"{value[:40]!r} is not a story ID; `dewline trends stories` has them")
        return Mute(kind, value, now)  # a story of an earlier day, or of another window

    def find_mute(self, kind: MuteKind, value: str) -> Mute:
        values = (value, self._normalize_mute(kind, value))
        for mute in list_mutes(self._crawl_db.db):
            if mute.kind == kind and mute.value in values:
                return mute
        raise UsageError(f"The {kind} {value[:80]!r} is not muted")

    def _normalize_mute(self, kind: MuteKind, value: str) -> str:
        if kind not in get_args(MuteKind):
            raise UsageError(f"kind must be word, site or story, got {kind[:40]!r}")
        if not 0 < len(value.strip()) <= _MAX_MUTE_LENGTH:
            raise UsageError(f"A muted {kind} must have 1 to {_MAX_MUTE_LENGTH} characters")
        if kind == "site":
            return self._crawl_db.get_owners().get_owner(parse_user_url(value.strip()))
        return normalize_phrase(value)

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    @contextmanager
    def _open_view(
        self,
        at: float | None,
        private: bool,
        tag: str | None = None,
        matching_page_ids: Collection[int] | None = None,
    ) -> Iterator[ChartView]:
        db = self._connect_database()
        db.execute("BEGIN")
        try:
            yield ChartView(
                db,
                self._crawl_db,
                time.time() if at is None else at,
                tag,
                matching_page_ids,
                private,
            )
        except sqlite3.DatabaseError as error:
            if not database.is_corruption(error):
                raise
            raise DewlineError(
                f"The trends database is corrupt ({error}); run `dewline rebuild`"
            ) from None
        finally:
            db.rollback()

    def _connect_database(self) -> sqlite3.Connection:
        """Return the connection, reopened if the database file was created or replaced."""
        try:
            inode = database.get_database_path(self._data_directory).stat().st_ino
        except FileNotFoundError:
            inode = 0
        if self._db is None or inode != self._inode:
            self.close()
            db = database.open_if_valid(self._data_directory, self._crawl_db)
            self._db, self._inode = (db, inode) if db else (database.create_empty_database(), 0)
        return self._db


def _get_snapshot(
    view: ChartView,
    snapshot: Snapshot,
    limit: int,
    *,
    name: str,
    window: float | None,
    by: Order,
    is_current: bool,
) -> Chart:
    """Return the chart at `view.at`, from the cache if possible."""
    is_default = window == get_default_window(name) and limit <= get_default_limit(name)
    is_cached = is_current and is_default and not view.is_filtered
    if is_cached and (chart := load_chart(view, name, by, snapshot)):
        del chart.items[limit:]
        return chart
    return build_chart(view, name, window, limit, by, is_recent=is_current)


def _validate_options(name: str, window: float | None, limit: int | None, by: str) -> None:
    if name not in CHARTS:
        raise UsageError(f"There is no chart {name[:40]!r}; choose from {', '.join(CHARTS)}")
    if window is not None and not window >= _MIN_WINDOW_SECONDS:
        raise UsageError(f"window must be at least 1s, got {window}s")
    if limit is not None and not 1 <= limit <= MAX_CHART_LENGTH:
        raise UsageError(f"limit must be from 1 to {MAX_CHART_LENGTH}, got {limit}")
    if by not in ("score", "citations"):
        raise UsageError(f"Blogs are ranked by score or by citations, not by {by[:40]!r}")
