"""Formats charts as the plain text of a digest."""

from collections.abc import Iterator

from dewline.alerts.channels import sanitize_text
from dewline.trends.models import CHART_TITLES, Chart, Item
from dewline.urls.normalize import get_host

_MAX_OTHER_SITES = 4
_MAX_QUOTES = 2


def format_digest(charts: list[Chart], max_items: int) -> str:
    """Return a section for each chart. Empty charts are left out, unless all are empty."""
    shown = [chart for chart in charts if chart.items] or charts
    return "\n\n\n".join("\n".join(_format_chart(chart, max_items)) for chart in shown)


def _format_chart(chart: Chart, max_items: int) -> Iterator[str]:
    yield CHART_TITLES[chart.name].upper()
    for number, item in enumerate(chart.items[:max_items], 1):
        sources = f"{item.citations:,} source{'s' * (item.citations != 1)}"
        yield f"\n{number}. {sanitize_text(item.title)} ({sources})"
        if url := item.url or next((example.url for example in item.examples), None):
            yield f"   {url}"
        if item.pages:
            yield from _format_coverage(item)
    if not chart.items:
        yield sanitize_text(chart.hint or "", 400)


def _format_coverage(story: Item) -> Iterator[str]:
    sites = list(dict.fromkeys(get_host(page.url).removeprefix("www.") for page in story.examples))
    if sites:
        more = " and others" if sites[_MAX_OTHER_SITES:] else ""
        yield f"   Also in {', '.join(sites[:_MAX_OTHER_SITES])}{more}"
    for citer in [citer for citer in story.citers if citer.quote][:_MAX_QUOTES]:
        yield f"   “{sanitize_text(citer.quote, 300)}” – {sanitize_text(citer.owner)}"
