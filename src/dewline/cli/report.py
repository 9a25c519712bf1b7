"""The `dewline report` command."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click import argument, option

import dewline
from dewline.cli import options
from dewline.cli.options import count_option, flag_option
from dewline.cli.output import (
    print_fields,
    print_line,
    print_result,
    print_table,
    sanitize_text,
    style_bold,
    style_dim,
)
from dewline.errors import UsageError
from dewline.model.units import format_count

if TYPE_CHECKING:
    from dewline.reports.census import Census
    from dewline.reports.queries import QueryReport
    from dewline.reports.site_report import Problem, SiteReport
    from dewline.reports.url_list import UrlStatus

DEFAULT_LIMIT = 100
MAX_LISTED_DAYS = 14


@click.command("report")
@argument("site", required=False, help="A host, or a URL prefix.")
@option(
    "--state",
    "states",
    metavar="STATE",
    multiple=True,
    help="List the URLs in this state. Repeatable.",
)
@count_option("--limit", help="Length of each list: 100, or all with --state.")
@flag_option("--queries", help="List popular and unanswered search queries.")
@options.data_and_json
def show_report(
    site: str | None,
    states: tuple[str, ...],
    limit: int | None,
    queries: bool,
    data: Path,
    as_json: bool,
) -> None:
    """Count sites and documents, or list one site's crawl problems.

    \b
      dewline report
      dewline report example.org
      dewline report --state trap
    """
    with dewline.open(data) as collection:
        if queries:
            if site is not None or states:
                raise UsageError("--queries covers the whole collection: omit SITE and --state")
            query_report = collection.report(queries=True, limit=limit or DEFAULT_LIMIT)
            print_result(query_report, as_json, _print_queries)
        elif states:
            urls = [
                url
                for state in dict.fromkeys(states)
                for url in collection.list_urls(state, site, limit=limit or sys.maxsize)
            ]
            print_result(urls, as_json, _print_urls)
        elif site is None:
            print_result(collection.report(), as_json, _print_census)
        else:
            site_report = collection.report(site, limit=limit or DEFAULT_LIMIT)
            print_result(
                site_report,
                as_json,
                lambda report: _print_site_report(report, limit or DEFAULT_LIMIT),
            )


def _print_urls(urls: list[UrlStatus]) -> None:
    if not urls:
        print_line("No URL is in that state.")
    for url in urls:
        print_line(f"{sanitize_text(url.url)}\n  {style_dim(f'{url.state}: {url.reason}')}")


def _print_census(census: Census) -> None:
    totals = (census.documents, "document"), (census.sites, "site"), (census.urls, "known URL")
    print_line(style_bold(", ".join(format_count(*total) for total in totals)))
    breakdowns = {"kind": census.kinds, "type": census.types, "language": census.languages}
    tables: dict[tuple[str, ...], list[tuple[object, ...]]] = {
        (dimension, "documents", "sites"): [
            (share.name, share.documents, share.sites) for share in shares
        ]
        for dimension, shares in breakdowns.items()
    }
    tables["state", "URLs"] = list(census.states.items())
    tables["state", "sites"] = list(census.site_states.items())
    tables["day", "documents", "sites"] = [
        (day.at.date(), day.documents, day.sites) for day in census.growth[-MAX_LISTED_DAYS:]
    ]
    tables["site", "kind", "language", "documents"] = [
        (size.site, size.kind, size.language, size.documents) for size in census.largest
    ]
    for header, rows in tables.items():
        if rows:
            print_line()
            print_table(rows, header)


def _print_queries(report: QueryReport) -> None:
    if not report.enabled:
        print_line("Queries are not being counted. Set `log_queries = true` under [search].")
    elif not report.popular:
        print_line("No query has been counted yet.")
    for title, counts in ("popular query", report.popular), ("unanswered query", report.unanswered):
        if counts:
            print_line()
            print_table([(item.query, item.count) for item in counts], (title, "searches"))


def _print_site_report(site: SiteReport, limit: int) -> None:
    states = ", ".join(f"{count:,} {state}" for state, count in site.states.items())
    print_fields(
        site=site.site,
        kind=site.kind,
        language=site.language,
        URLs=states,
        error=site.trouble,
        blocked=site.blocked,
        paused="yes" if site.paused else None,
    )
    if site.findings:
        print_line(f"\n{style_bold('Learned rules')}")
    for finding in site.findings:
        print_line(f"  {sanitize_text(finding.topic)}  {sanitize_text(finding.subject)}")
        print_line(f"    {style_dim(finding.evidence)}")
    if site.redirect_chains:
        print_line(f"\n{style_bold('Redirect chains')}")
    for chain in site.redirect_chains:
        print_line(f"  {sanitize_text(' -> '.join(chain.urls))}")
        _print_referrers(chain.found_on)
    sections = {
        "Broken links": site.broken_links,
        "Soft 404s": site.soft_404s,
        "Traps": site.traps,
        "Duplicate URLs": site.duplicates,
        "Blocked by robots.txt": site.robots_blocked,
        "Unreadable without a browser": site.unreadable,
    }
    for title, problems in sections.items():
        _print_problems(title, problems)
        if len(problems) == limit:
            print_line(f"  These are the first {limit:,}; a higher --limit lists any others.")
    is_stopped = site.trouble or site.paused or site.blocked or "blocked" in site.states
    if not (site.findings or site.redirect_chains or is_stopped or any(sections.values())):
        print_line("\nNo crawl problems found.")


def _print_problems(title: str, problems: list[Problem]) -> None:
    if problems:
        print_line(f"\n{style_bold(title)}")
    for problem in problems:
        print_line(f"  {sanitize_text(problem.url)}\n    {style_dim(problem.reason)}")
        _print_referrers(problem.found_on)


def _print_referrers(urls: list[str]) -> None:
    for url in urls:
        print_line(f"    {style_dim('linked from')} {sanitize_text(url)}")
