"""Messages that explain why a chart is empty."""

from dewline.model.units import DAY, format_duration, to_datetime
from dewline.trends.charts.visibility import ChartView
from dewline.trends.database import get_meta

_CITATIONS = "citations INDEXED BY votes_by_time WHERE until IS NOT NULL AND"
# For each chart: the SQL for its input rows, their description, and advice.
_REQUIREMENTS = {
    "stories": (
        "texts WHERE kind IN ('blog', 'news', 'other')",
        "article or post",
        "A story is an event that at least two independent sources write about.",
    ),
    "links": (
        f"{_CITATIONS} genre < 3",
        "link to another site",
        "Links count from dated posts, and from pages that change after their first crawl.",
    ),
    "news": (
        f"{_CITATIONS} genre = 1",
        "link to a news article",
        "It needs blogs that link to news. Add news sites with `dewline sources add --kind news`.",
    ),
    "posts": (
        f"{_CITATIONS} genre = 2",
        "link to a blog post",
        "It needs blogs that link to other blogs' posts.",
    ),
    "wishlist": (
        f"{_CITATIONS} genre = 3",
        "book, film or record",
        "It needs blogs that link to products, or to wishlists that robots.txt lets us read.",
    ),
    "words": (
        "texts WHERE kind IN ('blog', 'other')",
        "blog text",
        "A burst is a word that at least three independent blogs use more than they usually do. "
        "News has its own chart, `news-words`.",
    ),
    "news-words": (
        "texts WHERE kind IN ('news', 'other')",
        "news text",
        "A burst is a word that at least three independent news sites use more than they usually "
        "do. Add them with `dewline sources add --kind news`.",
    ),
}


def explain_empty_chart(view: ChartView, name: str, window: float | None) -> str:
    if not view.crawl_db.get_last_sequence_number():
        return "The collection is empty. Add some blogs or feeds with `dewline crawl URL`."
    if not get_meta(view.db, "cursor"):
        return "Nothing has been counted yet. Run `dewline crawl`, or `dewline rebuild`."
    if view.tag is not None and view.tag.casefold() not in _list_tags(view):
        return f"No source has the tag {view.tag!r}. `dewline sources list` shows the tags."
    if view.matching_page_ids is not None and not view.get_visible_urls(view.matching_page_ids):
        return "No page matches the query."
    filter_advice = " Or leave out the query or tag." if view.is_filtered else ""
    if name == "blogs" or window is None:
        return f"No blog here is linked to by another source. Add blogs that are.{filter_advice}"
    rows, noun, advice = _REQUIREMENTS[name]
    query = f"SELECT at FROM {rows} AND at <= :at AND {{visible}} ORDER BY at DESC LIMIT 1"
    latest = view.execute(query).fetchone()
    if latest is None:
        return f"No {noun} has been seen by this time. {advice}{filter_advice}"
    if latest[0] <= view.at - window:
        day = to_datetime(latest[0]).strftime("%Y-%m-%dT%H:%M:%SZ")
        advice = f"Widen --window, or try --at {day}."
        return f"No new {noun} in {format_duration(window)}. {advice}{filter_advice}"
    return (
        f"Nothing stands out in {format_duration(window)}. {advice} Add sources, or widen --window."
    )


def explain_short_history(history_seconds: float, window: float) -> str:
    days = int(history_seconds // DAY)
    history = f"only {days} day{'s' * (days != 1)}" if days else "less than a day"
    return (
        f"The past is too short: the collection has {history} of text before this "
        f"{format_duration(window)} window, so ordinary words may appear as bursts. "
        "A shorter window is more reliable."
    )


def _list_tags(view: ChartView) -> set[str]:
    return {tag.casefold() for source in view.crawl_db.get_sources() for tag in source.tags}
