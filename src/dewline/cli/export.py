"""`dewline export`, `read`, `changes`, `backup` and `verify`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click
from click import argument, option

import dewline
from dewline.cli import options
from dewline.cli.options import PATH, build_choice, count_option, flag_option
from dewline.cli.output import (
    format_size,
    print_error,
    print_json,
    print_line,
    print_markdown,
    print_result,
    print_table,
    sanitize_text,
    style_bold,
    style_dim,
)
from dewline.errors import UsageError
from dewline.model.units import format_count

if TYPE_CHECKING:
    from dewline.export.directory import Exported
    from dewline.history.cached_pages import KeptVersion, PageText
    from dewline.history.change_feed import Change
    from dewline.history.outline import Outline
    from dewline.maintenance.verify import Verification

ExportFormat = Literal["text", "markdown", "chunks", "llms", "llms-full"]

MAX_HEADING_CHARACTERS = 70
MAX_DIFF_CHARACTERS = 300  # Applies separately to the added and the removed text.


@click.command("export")
@option("--since", metavar="CURSOR", help="Only what changed or left after this line.")
@option(
    "--format",
    type=build_choice(ExportFormat),
    help="Default: text, or markdown with --to. `chunks` prints a line per section.",
)
@option("--links/--no-links", default=True, help="Keep link destinations in Markdown.")
@option("--to", metavar="DIR", type=PATH, help="Synchronize a directory of files instead.")
@options.data_and_json
def export_pages(
    since: str | None,
    format: ExportFormat | None,
    links: bool,
    to: Path | None,
    data: Path,
    as_json: bool,
) -> None:
    """Print the indexed pages as JSON Lines, or write them to a directory.

    \b
      dewline export > pages.jsonl
      dewline export --since "$(tail -1 pages.jsonl | jq -r .cursor)"
      dewline export --to docs-copy
      dewline export --format llms --to public
    """
    if to and since is not None:
        raise UsageError("--to remembers its own cursor, so leave out --since")
    if to and format in ("chunks", "llms-full"):
        raise UsageError(f"--format {format} prints to standard output, so leave out --to")
    if since is not None and format in ("llms", "llms-full"):
        raise UsageError(f"--format {format} always has every page, so leave out --since")
    with dewline.open(data) as collection:
        if to and format != "chunks" and format != "llms-full":
            result = collection.export_to(to, format=format or "markdown", links=links)
            print_result(result, as_json, _print_export_summary)
        elif format == "llms" or format == "llms-full":
            for piece in collection.export_llms(full=format == "llms-full", links=links):
                sys.stdout.buffer.write(piece.encode())
        else:
            for line in collection.export(since=since, format=format or "text", links=links):
                print_json(line)


@click.command("read")
@argument("url")
@option("--version", metavar="ID", type=int, help="An earlier version.")
@flag_option("--versions", help="List the stored versions.")
@flag_option("--outline", help="List the headings, with their fragments and sizes.")
@options.data_and_json
def read_page(
    url: str, version: int | None, versions: bool, outline: bool, data: Path, as_json: bool
) -> None:
    """Print a stored page as Markdown, or with URL#FRAGMENT one section of it."""
    with dewline.open(data) as collection:
        if versions:
            print_result(collection.versions(url), as_json, _print_versions)
        elif outline:
            print_result(collection.outline(url, version=version), as_json, _print_outline)
        else:
            print_result(collection.read(url, version=version), as_json, _print_page)


@click.command("changes")
@option("--since", metavar="TIME", help="Such as 2026-03-01, or 7d for a week ago.")
@option("--site", metavar="HOST|PREFIX", help="Only these pages.")
@count_option("--limit", default=100, help="Maximum changes, newest first.")
@options.data_and_json
def list_changes(
    since: str | None, site: str | None, limit: int, data: Path, as_json: bool
) -> None:
    """Show significant edits to pages that were seen before."""
    with dewline.open(data) as collection:
        page_changes = collection.changes(since=since, limit=limit, site=site)
    print_result(page_changes, as_json, _print_changes)
    if len(page_changes) == limit:
        print_error(f"These are the newest {limit:,}; a higher --limit shows any others.")


@click.command("backup")
@argument("destination", metavar="DEST", type=PATH, help="A new or empty directory.")
@options.data_and_json
def create_backup(destination: Path, data: Path, as_json: bool) -> None:
    """Copy the collection, even during a crawl. The copy is a complete collection."""
    with dewline.open(data) as collection:
        result = collection.backup(destination)
    size = f"{format_count(result.pages, 'page')} ({format_size(result.size)})"
    line = f"Copied {size} to {sanitize_text(result.path)}."
    print_result(result, as_json, lambda _: print_line(line))


@click.command("verify")
@flag_option("--repair", help="Drop lost records, and refetch their pages.")
@options.data_and_json
def verify_collection(repair: bool, data: Path, as_json: bool) -> None:
    """Check the crawl database, every WARC record and the index."""
    with dewline.open(data) as collection:
        verification = collection.verify(repair=repair)
    print_result(verification, as_json, _print_verification)
    if not verification.ok:
        sys.exit(1)


def _print_export_summary(result: Exported) -> None:
    print_line(
        f"Wrote {format_count(result.written, 'file')} and removed {result.removed:,}; "
        f"{sanitize_text(result.directory)} holds {format_count(result.files, 'file')}."
    )


def _print_page(page: PageText) -> None:
    print_markdown(page.markdown)


def _print_outline(outline: Outline) -> None:
    rows = []
    levels: list[int] = []
    for item in outline.sections:
        levels = [*(level for level in levels if level < item.level), item.level]
        heading = "  " * (len(levels) - 1) + item.heading[:MAX_HEADING_CHARACTERS]
        rows.append((item.tokens, heading, item.fragment and f"#{item.fragment}"))
    if rows:
        print_table(rows, ("tokens", "heading", "fragment"))
    print_line(style_dim(f"{len(rows):,} headings; the whole page is {outline.tokens:,} tokens."))


def _print_versions(versions: list[KeptVersion]) -> None:
    rows = [(str(v.id), v.at, v.title, "current" if v.current else "") for v in versions]
    print_table(rows, ("version", "kept", "title", ""))


def _print_changes(page_changes: list[Change]) -> None:
    for change in page_changes:
        print_line(f"{style_bold(change.url)}  {style_dim(f'{change.at:%Y-%m-%dT%H:%M:%SZ}')}")
        for sign, colour, text in (("-", "red", change.removed), ("+", "green", change.added)):
            if text:
                excerpt = (
                    text if len(text) <= MAX_DIFF_CHARACTERS else f"{text[:MAX_DIFF_CHARACTERS]}…"
                )
                print_line(click.style(f"  {sign} {sanitize_text(excerpt)}", fg=colour))
    if not page_changes:
        print_line("No page has changed.")


def _print_verification(verification: Verification) -> None:
    for problem in verification.repaired:
        print_line(sanitize_text(f"Repaired {problem.part}: {problem.damage}."))
    for problem in verification.problems:
        print_line(f"{style_bold(problem.part)}: {sanitize_text(problem.damage)}.")
        for url in problem.pages:
            print_line(f"    {sanitize_text(url)}")
        print_line(f"  {problem.remedy}")
    for note in verification.notes:
        print_line(note)
    verdict = (
        "all is sound" if verification.ok else format_count(len(verification.problems), "problem")
    )
    records = format_count(verification.captures, "record")
    files = format_count(verification.files, "WARC file")
    versions = format_count(verification.versions, "version")
    print_line(f"Checked {records} in {files} and {versions}: {verdict}.")
