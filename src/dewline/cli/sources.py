"""The `dewline sources` commands."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import argument, option

import dewline
from dewline.cli import options
from dewline.cli.app import CommandGroup
from dewline.cli.options import (
    build_choice,
    list_option,
)
from dewline.cli.output import (
    print_error,
    print_line,
    print_result,
    print_table,
    sanitize_text,
)
from dewline.cli.submissions import accept_submissions, list_submissions, reject_submissions
from dewline.errors import UsageError
from dewline.model.sources import SourceKind
from dewline.model.states import Tier
from dewline.model.units import format_count

if TYPE_CHECKING:
    from dewline.reports.sources import SourceStatus
    from dewline.writer.source_operations import Added

sources = CommandGroup(
    "sources",
    help="Add, list, edit and remove the sites and feeds to follow.",
)
source_options = options.combine_options(
    option(
        "--tier",
        type=click.Choice([tier.value for tier in Tier]),
        help="The initial revisit frequency.",
    ),
    options.scope,
    option("--private/--public", default=None, help="Hide its pages from anonymous visitors."),
)
_SEED_FILE_SUFFIXES = (".txt", ".csv", ".tsv", ".opml", ".xml", ".html", ".htm")


@sources.command("add")
@argument("names", metavar="[URL|FILE]...", nargs=-1, help="Sites, feeds, or lists of them.")
@options.seeds
@option("--kind", type=build_choice(SourceKind), help="Default: blog for a feed, else site.")
@option("--tag", "tags", metavar="NAME", multiple=True, help="For charts.")
@source_options
@options.data_and_json
def add_sources(
    names: tuple[str, ...], seeds: tuple[Path, ...], data: Path, as_json: bool, **attributes: Any
) -> None:
    """Add sources, or update existing ones. `crawl` or `serve` then fetches them.

    \b
      dewline sources add blog.example.org/feed.xml --tag friends
      dewline sources add subscriptions.opml
    """
    if not (names or seeds):
        raise UsageError("Name a site, a feed or a file that lists them")
    files = [name for name in names if _is_seed_file(name)]
    with dewline.open(data) as collection:
        added = collection.add_sources(
            [name for name in names if name not in files], seeds=[*files, *seeds], **attributes
        )
    for problem in added.problems:
        print_error(problem)
    print_result(added, as_json, _print_added)
    if not added.sources:
        sys.exit(1)


@sources.command("edit")
@argument("url", help="The source, as `sources list` shows it.")
@option("--kind", type=build_choice(SourceKind), help="What the source is.")
@list_option("--tag", "tags", metavar="NAME", help="Replaces all of its tags.")
@source_options
@option("--delay", metavar="D", help="Minimum delay for its host.")
@option("--content-selector", metavar="CSS", help="The main content, on its host.")
@option("--exclude-selector", metavar="CSS", help="Elements to leave out, on its host.")
@options.render
@options.data_and_json
def edit_source(url: str, data: Path, as_json: bool, **changes: Any) -> None:
    """Change a source. An empty value, as in --tag '', clears a setting.

    \b
      dewline sources edit blog.example.org/feed.xml --tag friends --tag rust
      dewline sources edit example.org/docs/ --scope site --delay 5s
    """
    with dewline.open(data) as collection:
        source = collection.edit_source(url, **changes)
    print_result(source, as_json, lambda source: _print_sources([source], None))


@sources.command("list")
@option("--tag", metavar="NAME", help="Only these.")
@options.data_and_json
def list_sources(tag: str | None, data: Path, as_json: bool) -> None:
    """List the sources, with their problems."""
    with dewline.open(data) as collection:
        print_result(collection.sources(tag=tag), as_json, lambda rows: _print_sources(rows, tag))


@sources.command("remove")
@argument("urls", metavar="URL...", nargs=-1, required=True)
@options.data_and_json
def remove_sources(urls: tuple[str, ...], data: Path, as_json: bool) -> None:
    """Remove sources, and withdraw the pages that no other source covers."""
    with dewline.open(data) as collection:
        pages = collection.remove_sources(urls)
    line = f"Removed; {format_count(pages, 'page')} withdrawn."
    print_result({"withdrawn": pages}, as_json, lambda _: print_line(line))


sources.add_command(list_submissions)
sources.add_command(accept_submissions)
sources.add_command(reject_submissions)


def _is_seed_file(name: str) -> bool:
    """Return whether `name` is a file path.

    A mistyped `feeds.opml` is a missing file, not a host.
    """
    if "://" in name:
        return False
    looks_local = name.startswith(("/", ".")) or "." not in name.rpartition("/")[0]
    return (looks_local and name.lower().endswith(_SEED_FILE_SUFFIXES) and ":" not in name) or (
        len(name) < 255 and Path(name).exists() and not Path(name).is_dir()
    )


def _print_added(added: Added) -> None:
    for source in added.sources:
        print_line(
            sanitize_text(f"{source.url}  {source.kind}, scope {source.scope}: {source.covers}")
        )
    print_line(added.describe())


def _print_sources(statuses: list[SourceStatus], tag: str | None) -> None:
    rows = [
        (
            s.url,
            s.kind,
            s.tier,
            s.scope,
            ", ".join(s.tags),
            "private" if s.private else "public",
            s.problem or s.state,
        )
        for s in statuses
    ]
    if rows:
        print_table(rows, ("source", "kind", "tier", "scope", "tags", "access", "state"))
    elif tag is not None:
        print_line(f"No source has the tag {tag!r}. `dewline sources list` shows the tags.")
    else:
        print_line("No sources. Add one with `dewline sources add URL`.")
