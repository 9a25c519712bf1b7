"""Long-running commands: `serve`, `demo` and `mcp`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
from click import option

import dewline
from dewline.cli import options
from dewline.cli.options import PATH, count_option, flag_option, list_option
from dewline.cli.output import print_error
from dewline.cli.server_loop import run_server
from dewline.errors import UsageError

address_options = options.combine_options(
    option("--host", metavar="ADDRESS", default="127.0.0.1", help="The address to listen on."),
    option(
        "--port",
        metavar="N",
        type=click.IntRange(0, 65535),
        default=8600,
        help="0 picks a free port.",
    ),
)


@click.command("serve")
@address_options
@flag_option("--no-crawl", help="Only serve.")
@flag_option("--search-only", help="Expose search, and nothing else.")
@option("--public-url", metavar="URL", help="The external URL, behind a reverse proxy.")
@list_option("--cors", metavar="ORIGIN", help="A site whose scripts may search; * for any.")
@count_option("--searchers", help="Maximum search processes (default: based on the CPU count).")
@options.crawl_arguments
@options.crawl_settings
@options.data
def serve_collection(
    host: str,
    port: int,
    no_crawl: bool,
    search_only: bool,
    public_url: str | None,
    cors: list[str] | None,
    searchers: int | None,
    data: Path,
    **arguments: Any,
) -> None:
    """Crawl continuously, and serve the web UI and the API.

    \b
      dewline serve
      dewline serve --seeds subscriptions.opml
      dewline serve example.org --search-only --public-url https://example.org/find
    """
    if no_crawl and (arguments["urls"] or arguments["seeds"]):
        raise UsageError("--no-crawl fetches nothing; add sources with `dewline sources add`")
    crawl_arguments = {name: arguments.pop(name) for name in options.CRAWL_ARGUMENT_NAMES}
    overrides = _omit_unset(**arguments, web=_omit_unset(public_url=public_url, cors=cors))
    _print_seed_errors(crawl_arguments["seeds"])
    with dewline.open(data) as collection:
        run_server(
            collection,
            overrides,
            None if no_crawl else _omit_unset(**crawl_arguments),
            host=host,
            port=port,
            searchers=searchers,
            search_only=search_only,
        )


@click.command("demo")
@address_options
@option(
    "--data", metavar="DIR", type=PATH, help="Keep the collection here (default: a temporary one)."
)
def run_demo(host: str, port: int, data: Path | None) -> None:
    """Crawl a small made-up web on this machine, and serve the result."""
    from tempfile import TemporaryDirectory

    from dewline.demo.server import DemoServer

    with ExitStack() as stack:
        data_directory = data or stack.enter_context(TemporaryDirectory(prefix="dewline-demo-"))
        collection = stack.enter_context(dewline.open(data_directory))
        demo_server = stack.enter_context(DemoServer(collection))
        print_error("Crawling a generated web. Try a search for jaguar. Ctrl-C stops it.")
        run_server(collection, demo_server.get_overrides(), {}, host=host, port=port, demo=True)


@click.command("mcp")
@flag_option("--public", help="Leave out pages that were fetched with credentials.")
@options.data
def serve_mcp(public: bool, data: Path) -> None:
    """Offer search, reading, changes and trends to a language-model client, over stdio.

    \b
      {"command": "dewline", "args": ["mcp", "--data", "/path/to/dewline-data"]}
    """
    from dewline.mcp import create_server

    with dewline.open(data) as collection:
        collection.data_directory.require_collection()
        create_server(collection, private=not public).run()


def _print_seed_errors(seeds: tuple[Path, ...]) -> None:
    """Print invalid seed lines now: a continuous crawl never reaches its summary.

    Pipes are skipped, because they can be read only once.
    """
    from dewline.model.sources import SourceRequest
    from dewline.sources.seeds import build_source_requests

    for problem in build_source_requests(
        (), [file for file in seeds if file.is_file()], SourceRequest()
    )[1]:
        print_error(problem)


def _omit_unset(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value}
