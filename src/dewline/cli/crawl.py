"""Commands that crawl or import pages, and that control or inspect a crawl."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import argument

import dewline
from dewline.cli import options
from dewline.cli.options import (
    DEFAULT_DATA_DIRECTORY,
    PATH,
)
from dewline.cli.output import (
    format_size,
    print_error,
    print_fields,
    print_json,
    print_line,
    print_result,
    print_table,
    sanitize_text,
)
from dewline.cli.progress import ProgressPrinter
from dewline.errors import DewlineError
from dewline.model.units import format_count, format_duration

if TYPE_CHECKING:
    from dewline.crawl.summary import CrawlSummary
    from dewline.reports.explain import Explanation
    from dewline.reports.status import Status

MAX_LISTED_WARNINGS = 10
target_argument = argument(
    "target", metavar="HOST|PREFIX", help="example.org, or example.org/private/"
)


@click.command("crawl")
@options.crawl_arguments
@options.crawl_settings
@options.data_and_json
def run_crawl(data: Path, as_json: bool, **arguments: Any) -> None:
    """Add sources, fetch and index all that is due, and exit.

    Run it again to resume, or to bring the collection up to date.

    \b
      dewline crawl example.org/docs/
      dewline crawl --seeds subscriptions.opml
      dewline crawl http://localhost:8000 --delay 0
    """
    with dewline.open(data) as collection:
        with ProgressPrinter() as progress:
            summary = collection.crawl(progress=progress, **arguments)
        print_result(summary, as_json, lambda result: _print_summary(result, data))
        if not summary.indexed:
            raise DewlineError(
                f"the collection is empty: {_explain_empty_index(summary, collection.status())}"
            )


@click.command("import")
@argument(
    "files",
    metavar="FILE...",
    type=PATH,
    nargs=-1,
    required=True,
    help="WARC or JSON Lines, or gzipped.",
)
@options.data_and_json
def import_files(files: tuple[Path, ...], data: Path, as_json: bool) -> None:
    """Import pages from WARC or JSON Lines files.

    A line is {url, title?, text or html, published?, kind?, links?}. Bad lines are named and the
    rest are imported; the exit status is then 1.
    """
    with dewline.open(data) as collection:
        result = collection.import_(files)
    for problem in result.problems:
        print_error(problem)
    if as_json:
        print_json(result)
    else:
        other_counts = {
            "unchanged": result.unchanged,
            "not for the index": result.skipped,
            "failed": result.failed,
        }
        details = "".join(f", {count:,} {label}" for label, count in other_counts.items() if count)
        print_line(f"Imported {format_count(result.pages, 'page')}{details}.")
        for target in result.blocks:
            print_line(sanitize_text(f"Blocked {target}, as the WARC files record."))
    if result.failed:
        sys.exit(1)


@click.command("status")
@options.data_and_json
def show_status(data: Path, as_json: bool) -> None:
    """Show the collection, the running crawl and any alerts."""
    with dewline.open(data) as collection:
        print_result(collection.status(), as_json, _print_status)


@click.command("explain")
@argument("url")
@options.data_and_json
def explain_url(url: str, data: Path, as_json: bool) -> None:
    """Say why a URL is or is not in the index, and when it is due."""
    with dewline.open(data) as collection:
        print_result(collection.explain(url), as_json, _print_explanation)


@click.command("block")
@target_argument
@options.data_and_json
def block_target(target: str, data: Path, as_json: bool) -> None:
    """Stop crawling a host or prefix now, and withdraw its pages.

    A host is blocked with its subdomains.
    """
    with dewline.open(data) as collection:
        result = collection.block(target)
    message = (
        f"Blocked {sanitize_text(result.target)}; {format_count(result.pages, 'page')} withdrawn."
    )
    print_result(result, as_json, lambda _: print_line(message))


@click.command("unblock")
@target_argument
@options.data_and_json
def unblock_target(target: str, data: Path, as_json: bool) -> None:
    """Lift a block, and restore its pages."""
    with dewline.open(data) as collection:
        result = collection.unblock(target)
    message = (
        f"Unblocked {sanitize_text(result.target)}; {format_count(result.pages, 'page')} restored."
    )
    print_result(result, as_json, lambda _: print_line(message))


@click.command("rebuild")
@options.data_and_json
def rebuild_index(data: Path, as_json: bool) -> None:
    """Rebuild the index, link graph and charts from the crawl database."""
    with dewline.open(data) as collection:
        page_count = collection.rebuild()
    print_result(
        {"indexed": page_count},
        as_json,
        lambda _: print_line(f"Rebuilt: {format_count(page_count, 'page')} indexed."),
    )


def _print_summary(summary: CrawlSummary, data_directory: Path) -> None:
    _print_warnings(summary.problems + summary.hints)
    _print_warnings(
        [
            f"{host.host} is skipped until {host.until:%Y-%m-%dT%H:%M:%SZ}: {host.reason}"
            for host in summary.left
        ]
    )
    change_counts = {"new": summary.new, "changed": summary.changed, "unchanged": summary.unchanged}
    message = f"Visited {format_count(summary.pages, 'page')} in {format_duration(summary.seconds)}"
    message += f" ({details})" if (details := _format_counts(change_counts)) else ""
    message += f", with {format_count(summary.errors, 'error')}" if summary.errors else ""
    if not (summary.requests or summary.pages or summary.left or summary.stopped):
        message = "Nothing was due"
    print_line(f"{message}. {format_count(summary.indexed, 'page')} in the index.")
    _print_exclusions(summary, data_directory)
    if summary.stopped or summary.left:
        stop_reason = f"Stopped because {summary.stopped}. " if summary.stopped else ""
        queued = format_count(summary.queued, "URL")
        print_error(f"{stop_reason}{queued} still queued; run again to resume.")


def _print_exclusions(summary: CrawlSummary, data_directory: Path) -> None:
    if summary.removed:
        pages = format_count(sum(summary.removed.values()), "page")
        print_line(f"Removed {pages} from the index: {_format_counts(summary.removed)}.")
    if summary.withheld:
        urls = format_count(sum(summary.withheld.values()), "URL")
        print_line(f"Withheld {urls}: {_format_counts(summary.withheld)}.")
    if states := list(summary.removed | summary.withheld):
        command = ["dewline", "report", *(f"--state={state}" for state in states)]
        if data_directory != DEFAULT_DATA_DIRECTORY:
            command += ["--data", str(data_directory)]
        print_line(f"To list them: {shlex.join(command)}")


def _format_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {label}" for label, count in counts.items() if count)


def _print_warnings(lines: list[str]) -> None:
    for line in lines[:MAX_LISTED_WARNINGS]:
        print_error(line)
    if len(lines) > MAX_LISTED_WARNINGS:
        print_error(f"… and {len(lines) - MAX_LISTED_WARNINGS:,} more; --json lists them all.")


def _explain_empty_index(summary: CrawlSummary, status: Status) -> str:
    if not status.sources:
        return "it has no sources. Name a site, as in `dewline crawl example.org`."
    if summary.stopped:
        return f"the crawl stopped because {summary.stopped}."
    states = ", ".join(f"{count:,} {state}" for state, count in status.states.items())
    return (
        summary.problems[-1] if summary.problems else f"{states}. `dewline explain URL` says why."
    )


def _print_status(status: Status) -> None:
    crawl_status = status.crawl
    crawler_state = "not running"
    if crawl_status:
        crawler_state = (
            f"running for {format_duration(crawl_status.seconds)} as process {crawl_status.pid}, "
        )
        crawler_state += (
            f"paused since {crawl_status.paused}"
            if crawl_status.paused
            else f"{crawl_status.rate:,.1f} pages/s"
        )
    print_fields(
        crawler=crawler_state,
        sources=status.sources,
        hosts=status.hosts,
        disk=format_size(status.disk),
    )
    print_line()
    print_table(sorted(status.states.items(), key=lambda item: -item[1]), ("state", "URLs"))
    nodes = [
        (node.name, node.spiders, node.in_flight, node.reports)
        for node in (crawl_status.nodes if crawl_status else ())
    ]
    backed_off_hosts = [
        (host.host, host.ready_at, "paused" if host.paused else host.trouble)
        for host in status.waiting
    ]
    for header, rows in (
        (("node", "spiders", "in flight", "reports"), nodes),
        (("backed-off host", "until", "reason"), backed_off_hosts),
        (("blocked",), [(target,) for target in status.blocks]),
        (
            ("alert", "since", "ended"),
            [(alert.message, alert.since, alert.ended) for alert in status.alerts],
        ),
    ):
        if rows:
            print_line()
            print_table(rows, header)


def _print_explanation(explanation: Explanation) -> None:
    fields = {name: getattr(explanation, name) for name in explanation.__struct_fields__}
    print_fields(**fields | {"aliases": ", ".join(explanation.aliases)})
