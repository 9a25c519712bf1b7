"""Builds a chart by name. Imports are deferred, so that link charts do not load NumPy."""

from collections import Counter

from dewline.model.units import DAY, to_datetime
from dewline.trends.charts.hints import explain_empty_chart
from dewline.trends.charts.link_chart import GENRES, LinkChart
from dewline.trends.charts.visibility import ChartView
from dewline.trends.keys import canonicalize_target
from dewline.trends.models import Chart, Item, Order, set_previous_rank

_TEXT_CHARTS = ("stories", "words", "news-words")


def get_default_window(name: str) -> float | None:
    if name in GENRES:
        return GENRES[name][0].window
    return 3 * DAY if name in _TEXT_CHARTS else None


def get_default_limit(name: str) -> int:
    return 20 if name in _TEXT_CHARTS else 40


def build_chart(
    view: ChartView,
    name: str,
    window: float | None,
    limit: int,
    by: Order = "score",
    *,
    is_recent: bool = False,
) -> Chart:
    """Compute chart `name`, without movement. `is_recent`: `view.at` is at most a day ago."""
    hint = None
    if name == "blogs" or window is None:
        from dewline.trends.charts.blog_chart import BlogChart

        items = BlogChart(view, window).build_items(by, limit)
    elif name == "stories":
        from dewline.trends.stories.chart import build_story_items

        items = build_story_items(view, window, limit)
    elif name in _TEXT_CHARTS:
        from dewline.trends.charts.burst_chart import build_burst_items

        items, hint = build_burst_items(view, name, window, limit)
    else:
        items = LinkChart(view, name, window, is_current=is_recent).build_items(limit)
    for rank, item in enumerate(items, 1):
        item.rank = rank
    if not items and not view.is_ranking_only:
        hint = " ".join(filter(None, [explain_empty_chart(view, name, window), hint]))
    return Chart(name=name, at=to_datetime(view.at), window=window, items=items, hint=hint)


def assign_movement(chart: Chart, previous: Chart) -> None:
    """Give each item of `chart` the rank of the item of `previous` that is most like it."""
    ranks = {key: item.rank for item in reversed(previous.items) for key in _list_keys(item)}
    for item in chart.items:
        matches = Counter(ranks[key] for key in _list_keys(item) if key in ranks)
        set_previous_rank(item, matches.most_common(1)[0][0] if matches else None)


def _list_keys(item: Item) -> list[str]:
    """Return what identifies `item` from one day to the next."""
    if item.pages or not item.url:
        return item.pages or item.words
    return [item.id or canonicalize_target(item.url)]
