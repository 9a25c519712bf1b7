"""Commands that search: `search`, `context` and `citations`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import argument, option

import dewline
from dewline.cli import options
from dewline.cli.options import count_option, flag_option
from dewline.cli.output import (
    print_error,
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
    from dewline.search.models import Citations, Context, Result, SearchResults


MAX_LISTED_ALTERNATES = 6

query_argument = argument(
    "query", metavar="QUERY...", nargs=-1, required=True, help="Words and operators."
)
# So that `dewline search jaguar -car` needs no quotation marks.
_QUERY_SETTINGS = {"ignore_unknown_options": True, "help_option_names": ["--help"]}


@click.command("search", context_settings=_QUERY_SETTINGS)
@query_argument
@count_option("--limit", 0, default=10, help="Results to show.")
@count_option("--offset", 0, default=0, help="Results to skip.")
@option("--for", "for_site", metavar="SITE", help="Rank for this blog's interests.")
@flag_option("--archive", help="Also search past versions and removed pages.")
@flag_option("--explain", help="Show the components of each score.")
@option(
    "--sort",
    type=click.Choice(["relevance", "date"]),
    default="relevance",
    help="The order of results.",
)
@option("--boost", metavar="SITE", multiple=True, help="Double this site's scores.")
@option("--hide", metavar="SITE", multiple=True, help="Exclude this site.")
@flag_option("--prefix", help="The last word may be incomplete, as while typing.")
@options.data_and_json
def search_pages(query: tuple[str, ...], data: Path, as_json: bool, **arguments: Any) -> None:
    """Search the collection.

    \b
      dewline search '"write-ahead log" -mysql site:sqlite.org'
      dewline search jaguar --for wildlife.example.org

    Operators: "a phrase" +must -not OR site: link: intitle: kind: filetype: lang: version: after:
    before: since:
    """
    query_text = _join_query(query)
    with dewline.open(data) as collection:
        response = collection.search(query_text, facets=None if as_json else False, **arguments)
    for note in response.notes:
        print_error(note)
    print_result(response, as_json, _print_results)


@click.command("context", context_settings=_QUERY_SETTINGS)
@query_argument
@count_option("--max-tokens", default=2000, help="The budget. A token is four characters.")
@options.data_and_json
def show_context(query: tuple[str, ...], max_tokens: int, data: Path, as_json: bool) -> None:
    """Print the best sections for a query as Markdown, for a language model's context."""
    query_text = _join_query(query)
    with dewline.open(data) as collection:
        response = collection.context(query_text, max_tokens=max_tokens)
    for note in response.notes:
        print_error(note)
    print_result(response, as_json, _print_context)


@click.command("citations")
@argument("target", metavar="URL|SITE", help="It need not have been crawled.")
@count_option("--limit", 0, default=100, help="Citing pages to show.")
@options.data_and_json
def list_citations(target: str, limit: int, data: Path, as_json: bool) -> None:
    """Show who links to a page or a site, and since when."""
    with dewline.open(data) as collection:
        print_result(collection.citations(target, limit=limit), as_json, _print_citations)


def _join_query(words: tuple[str, ...]) -> str:
    if unknown := next((word for word in words if word.startswith("--") and " " not in word), None):
        raise UsageError(f"No such option: {unknown}. To search for it, omit the dashes.")
    return " ".join(words)


def _print_context(response: Context) -> None:
    for passage in response.passages:
        print_line(style_dim(f"Source: {passage.url}"))
        print_line(style_dim(" > ".join([passage.title, *passage.breadcrumbs[1:-1]])) + "\n")
        print_markdown(passage.markdown)
        print_line(style_dim("[truncated]") + "\n" if passage.truncated else "")
    if not response.passages:
        print_line("No page matches.")


def _print_results(response: SearchResults) -> None:
    if response.corrected:
        print_line(f"Showing results for {style_bold(response.corrected)}\n")
    if response.suggestion not in (None, response.corrected):
        print_line(f"Did you mean {style_bold(response.suggestion or '')}?\n")
    numbered = list(enumerate(response.results, response.offset + 1))
    last_full_match = max(
        (n for n, result in numbered if result.all_words), default=response.offset
    )
    for number, result in numbered:
        if number == last_full_match + 1:
            print_line(style_dim("With only some of the words:") + "\n")
        _print_result(number, result)
    if response.refine:
        print_line(style_bold("Refine"))
        print_table((f"  {item.label}", item.size, item.query) for item in response.refine)
        print_line()
    if response.resources:
        print_line(style_bold("Resources"))
        print_table((f"  {item.title[:60]}", item.url) for item in response.resources)
        print_line()
    total = format_count(response.total, "result")
    print_line(style_dim(total) if response.total else "No page matches.")


def _print_result(number: int, result: Result) -> None:
    print_indented = partial(_print_indented, len(f"{number}. "))
    print_line(f"{number}. {style_bold(result.title)}")
    details = [f"{result.published:%Y-%m-%d}"] if result.published else []
    if result.archived and result.changed and result.until:
        details.append(f"as it was from {result.changed:%Y-%m-%d} to {result.until:%Y-%m-%d}")
    print_indented(style_dim("  ".join([result.url, *details, *["pinned"] * result.pinned])))
    for section in result.sections:
        indent = ""
        if section.heading and (len(result.sections) > 1 or section.url != result.url):
            heading = _apply_highlights(section.heading, section.heading_highlights)
            link = style_dim(section.url) if section.url != result.url else ""
            print_indented(f"> {heading}  {link}".rstrip())
            indent = "  "
        if section.snippet:
            print_indented(indent + _apply_highlights(section.snippet, section.highlights))
    for copy in result.duplicates:
        print_indented(style_dim(f"also at {copy.url}"))
    for alternate in result.alternates[:MAX_LISTED_ALTERNATES]:
        label = " ".join(filter(None, (alternate.docs_version, alternate.language)))
        print_indented(style_dim(f"also as {label}: {alternate.url}"))
    if result.more_from_site:
        print_indented(style_dim(f"more with site:{result.site}"))
    if result.explanation:
        components = (f"{name} {value:+.3f}" for name, value in result.explanation.items())
        print_indented(style_dim(f"score {result.score:.3f}: {', '.join(components)}"))
    print_line()


def _print_indented(width: int, line: str) -> None:
    print_line(" " * width + line)


def _apply_highlights(text: str, highlights: list[tuple[int, int]]) -> str:
    pieces, offset = [], 0
    for start, end in highlights:
        pieces += [sanitize_text(text[offset:start]), style_bold(text[start:end])]
        offset = end
    return "".join([*pieces, sanitize_text(text[offset:])])


def _print_citations(citations: Citations) -> None:
    if citations.items:
        rows = ((item.since, item.url, item.anchor[:60]) for item in citations.items)
        print_table(rows, ["since", "from", "anchor"])
        print_line()
    summary = (
        f"{format_count(citations.total, 'page')} and {format_count(citations.sites, 'other site')}"
    )
    score = (
        ""
        if citations.score is None
        else f"; its authority is {citations.score:g}, where 1 is average"
    )
    print_line(f"{sanitize_text(citations.target)} is cited by {summary}{score}.")
