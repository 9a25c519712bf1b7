"""Routes for the trend charts, and for the pages about one site or one URL."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from dewline.model.units import format_count
from dewline.search.query_parser import normalize_site
from dewline.trends.models import CHART_TITLES, Chart, ChartName, Item, Order
from dewline.urls.normalize import get_host, get_hostname, parse_user_url
from dewline.web.context import RequestContext, VisitorContext
from dewline.web.errors import map_errors_to
from dewline.web.views import atom
from dewline.web.views.templates import render_page

router = APIRouter(include_in_schema=False)


_DESCRIPTIONS: dict[ChartName, str] = {
    "stories": "The events that most independent sources are writing about.",
    "links": "The links that most independent sources have cited lately.",
    "news": "The news articles that sources are linking to.",
    "posts": "The blog posts that other sources are linking to.",
    "words": "Words that blogs are using far more than usual.",
    "news-words": "Words that news sites are using far more than usual.",
    "wishlist": "The books, films and music that bloggers want.",
    "blogs": "Blogs by who links to them. Well-cited sites count for more.",
}
_RECENT_PAGE_COUNT = 8


@router.get("/trends")
async def redirect_to_default_chart(context: VisitorContext) -> Response:
    return context.redirect("/trends/stories")


@router.get("/trends/{name}")
def show_chart(
    context: VisitorContext,
    name: ChartName,
    day: date | Literal[""] = "",
    at: str = "",
    window: str = "",
    query: str = "",
    tag: str = "",
    by: Order = "score",
    format: atom.PageOrFeed = "html",
) -> Response:
    """Render the chart `name` as of the time `at`, or as of the end of `day`."""
    today = datetime.now(UTC).date()
    end = datetime.combine(day, time.max, UTC) if day and day < today else None
    chart = context.reader.trends(
        name,
        at=end or at or None,
        window=window or None,
        query=query or None,
        tag=tag or None,
        by=by,
        movement="midnight",  # the arrows refer to the previous day's page
    )
    qualifiers = [query and f"about {query}", tag and f"tagged {tag}", window and f"over {window}"]
    title = " ".join(filter(None, [CHART_TITLES[name], *qualifiers]))
    if format == "atom":
        entries = [_build_feed_entry(context, chart, item) for item in chart.items]
        return atom.render_feed(context, title, entries)
    chart_date, sources = chart.at.date(), context.reader.list_source_labels()
    return render_page(
        context,
        "chart.html",
        chart=chart,
        chart_titles=CHART_TITLES,
        description=_DESCRIPTIONS[name],
        today=today,
        previous_day=chart_date - timedelta(1) if chart_date > date.min else None,
        next_day=chart_date + timedelta(1) if chart_date < today else None,
        window=window,
        query=query,
        tag=tag,
        by=by,
        title=title,
        tags=sorted({tag for source in sources for tag in source.tags}, key=str.casefold),
        # A feed follows the chart, so it is never fixed to one day.
        feed_link=context.build_current_link(format="atom", day=None, at=None),
    )


@router.get("/site")
def show_site(context: VisitorContext, name: Annotated[str, Query(max_length=200)]) -> Response:
    reader, name = context.reader, normalize_site(name)
    pages = reader.search_on_thread(f"site:{name}", limit=_RECENT_PAGE_COUNT, sort="date")
    # `site:` matches any port, but citations and owners are keyed by the host with its port.
    hosts = {get_host(result.url).removeprefix("www.") for result in pages.results}
    if len(hosts) == 1 and get_hostname(pages.results[0].url).removeprefix("www.") == name:
        (name,) = hosts
    with map_errors_to(404):
        similar = reader.similar(name, limit=6) if pages.total else []
    return render_page(
        context,
        "site.html",
        name=name,
        home=pages.results[0].url if pages.results else parse_user_url(name),
        pages=pages,
        cited=reader.citations(name, limit=12),
        blog=reader.blog(name),
        similar=similar,
    )


@router.get("/citations")
def show_citations(context: VisitorContext, url: str) -> Response:
    cited = context.reader.citations(url)
    return render_page(context, "citations.html", cited=cited)


def _build_feed_entry(context: RequestContext, chart: Chart, item: Item) -> atom.AtomEntry:
    """Date the entry by its earliest citation, so that a rank change does not mark it unread."""
    evidence = [e.title for e in item.examples[:3]] + [citer.quote for citer in item.citers[:3]]
    times = [citer.at for citer in item.citers] + [example.at for example in item.examples]
    started = item.started or min(times, default=chart.at)
    url = item.url or context.build_absolute_url(
        "/search", q=item.words[:1] or item.title, sort="date"
    )
    # A story's lead may change as it grows.
    story_url = item.pages and f"{context.build_absolute_url('/trends/stories')}#{item.id}"
    summary = f"Number {item.rank}, from {format_count(item.citations, 'source')}."
    return atom.AtomEntry(
        id=story_url or item.url or f"{url}#{started:%Y-%m}",
        url=url,
        title=item.title,
        summary=" ".join([summary, *(f"“{words}”" for words in evidence if words)]),
        updated=started,
    )
