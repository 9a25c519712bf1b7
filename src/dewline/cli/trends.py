"""The `trends`, `mute` and `unmute` commands."""

from pathlib import Path
from typing import Any

import click
from click import argument, option

import dewline
from dewline.cli import options
from dewline.cli.options import build_choice, count_option
from dewline.cli.output import (
    print_error,
    print_line,
    print_result,
    print_table,
    sanitize_text,
    style_bold,
    style_dim,
)
from dewline.errors import DewlineError, UsageError
from dewline.model.units import format_count, format_duration
from dewline.trends.models import CHARTS, Chart, ChartName, Item, MuteKind, Order

_SPARKLINE_CHARACTERS = " ▁▂▃▄▅▆▇█"
_INDENT = " " * 10
_MAX_EVIDENCE_LINES = 3  # citers or examples under each entry; JSON has more


@click.command("trends")
@argument(
    "chart",
    metavar="[CHART]",
    type=build_choice(ChartName),
    default="links",
    help=f"One of {', '.join(CHARTS)}. Default: links.",
)
@argument("site", required=False, help="With `blogs`: this blog's rank and citers.")
@option("--at", metavar="TIME", help="The chart as it stood at this time.")
@option(
    "--window",
    metavar="D",
    help="How far back to look (default: stories and words 3d, links 7d, wishlist 28d).",
)
@count_option("--limit", help="Entries (default 40; stories and words 20).")
@option("--query", metavar="QUERY", help="Only pages that match this search.")
@option("--tag", metavar="TAG", help="Only sources with this tag.")
@option("--by", type=build_choice(Order), default="score", help="What ranks the blogs.")
@options.data_and_json
def show_chart(
    chart: ChartName,
    site: str | None,
    at: str | None,
    by: Order,
    data: Path,
    as_json: bool,
    **filters: Any,
) -> None:
    """Show what the sources are talking about.

    \b
      dewline trends stories
      dewline trends links --window 1d
      dewline trends words --at 2026-03-01 --window 30d
      dewline trends blogs example.org
    """
    if site and (chart != "blogs" or set(filters.values()) != {None}):
        raise UsageError("Name a site only as `dewline trends blogs SITE [--at TIME] [--by ORDER]`")
    with dewline.open(data) as collection:
        if site is None:
            result = collection.trends(chart, at=at, by=by, **filters)
            print_result(result, as_json, _print_chart)
        elif blog := collection.blog(site, at=at, by=by):
            print_result(blog, as_json, lambda item: _print_item(item, len(item.citers)))
        else:
            raise DewlineError(f"{site} is not one of this collection's blogs")


@click.command("mute")
@argument("kind", type=build_choice(MuteKind), required=False, help="Omit to list what is muted.")
@argument("value", default="", help="A word or phrase, a site, or a story's ID.")
@options.data_and_json
def add_mute(kind: MuteKind | None, value: str, data: Path, as_json: bool) -> None:
    """Remove a word, site or story from the charts.

    \b
      dewline mute word "black friday"
      dewline mute site example.org
      dewline mute story 5d41402abc4b
    """
    with dewline.open(data) as collection:
        if kind:
            added = collection.mute(kind, value)
            message = f"Muted the {kind} {sanitize_text(added.title or added.value)}."
            print_result(added, as_json, lambda _: print_line(message))
        else:
            mutes = collection.mutes()
            rows = [(muted.kind, muted.value, muted.title) for muted in mutes]
            print_result(mutes, as_json, lambda _: print_table(rows or [["Nothing is muted."]]))


@click.command("unmute")
@argument("kind", type=build_choice(MuteKind), help="What was muted.")
@argument("value", help="A word or phrase, a site, or a story's ID.")
@options.data_and_json
def remove_mute(kind: MuteKind, value: str, data: Path, as_json: bool) -> None:
    """Return a muted word, site or story to the charts."""
    with dewline.open(data) as collection:
        removed = collection.unmute(kind, value)
    message = f"Unmuted the {kind} {sanitize_text(removed.title or removed.value)}."
    print_result(removed, as_json, lambda _: print_line(message))


def _print_chart(chart: Chart) -> None:
    if chart.hint:
        print_error(chart.hint)
    if not chart.items:
        return
    period = f"the {format_duration(chart.window)} up to" if chart.window else "up to"
    print_line(style_dim(f"{chart.name}, {period} {chart.at:%Y-%m-%d %H:%M} UTC"))
    for item in chart.items:
        print_line()
        _print_item(item, 0 if chart.name == "blogs" else _MAX_EVIDENCE_LINES)


def _print_item(item: Item, evidence_count: int) -> None:
    movement = "new" if item.movement is None else f"{item.movement:+}" if item.movement else "="
    print_line(f"{item.rank:>3}. {movement:<4} {style_bold(item.title)}")
    if item.url:
        print_line(_INDENT + sanitize_text(item.url))
    score = item.score if item.weight is None else item.weight
    sources = format_count(item.citations, "source")
    summary = f"{sources}, score {score:.3g}  {_format_sparkline(item.series)}"
    print_line(_INDENT + style_dim(summary.rstrip()))
    if item.pages:
        words = sanitize_text(", ".join(item.words))
        print_line(_INDENT + style_dim(f"story {item.id}{words and ': '}{words}"))
    for example in item.examples[:evidence_count]:
        print_line(f"{_INDENT}{sanitize_text(example.title)}  {style_dim(example.url)}")
    for citer in item.citers[:evidence_count]:
        print_line(f"{_INDENT}{style_dim(citer.owner)}  {sanitize_text(citer.quote or citer.url)}")


def _format_sparkline(series: list[int]) -> str:
    max_count = max(series, default=0) or 1
    return "".join(
        _SPARKLINE_CHARACTERS[-(-count * (len(_SPARKLINE_CHARACTERS) - 1) // max_count)]
        for count in series
    )
