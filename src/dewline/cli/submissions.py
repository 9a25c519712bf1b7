"""`dewline sources submissions`, `accept` and `reject`."""

from pathlib import Path

import click
from click import argument

import dewline
from dewline.cli import options
from dewline.cli.options import flag_option
from dewline.cli.output import print_line, print_result, print_table, sanitize_text
from dewline.push.models import Submission

urls_argument = argument(
    "urls", metavar="URL...", nargs=-1, required=True, help="As `sources submissions` lists them."
)


@click.command("submissions")
@flag_option("--rejected", help="Those that were rejected.")
@options.data_and_json
def list_submissions(rejected: bool, data: Path, as_json: bool) -> None:
    """List the sites that anonymous visitors have submitted or pinged."""
    with dewline.open(data) as collection:
        print_result(collection.submissions(rejected=rejected), as_json, _print_submissions)


@click.command("accept")
@urls_argument
@options.data_and_json
def accept_submissions(urls: tuple[str, ...], data: Path, as_json: bool) -> None:
    """Make submitted sites sources. Accepting a private address lets the crawler reach it."""
    with dewline.open(data) as collection:
        added = [collection.accept(url) for url in urls]
    print_result(
        added, as_json, lambda _: _print_urls("Accepted", [source.url for source in added])
    )


@click.command("reject")
@urls_argument
@options.data_and_json
def reject_submissions(urls: tuple[str, ...], data: Path, as_json: bool) -> None:
    """Decline submitted sites, now and whenever they are sent again."""
    with dewline.open(data) as collection:
        rejected = [collection.reject(url) for url in urls]
    print_result({"rejected": rejected}, as_json, lambda _: _print_urls("Rejected", rejected))


def _print_urls(verb: str, urls: list[str]) -> None:
    for url in urls:
        print_line(sanitize_text(f"{verb} {url}"))


def _print_submissions(pending: list[Submission]) -> None:
    rows = [
        (s.url, "private address" if s.private else None, s.via, s.times, s.last, s.title[:60])
        for s in pending
    ]
    if rows:
        print_table(rows, ("site", "warning", "via", "times", "last", "title"))
    else:
        print_line("No submissions.")
