"""The options and parameter types that several commands share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, get_args

import click
from click import option

from dewline.model.settings import Scope

DEFAULT_DATA_DIRECTORY = Path("dewline-data")
PATH = click.Path(path_type=Path, readable=False)  # Opening it reports a more exact error.

flag_option = partial(option, is_flag=True)
# An omitted list is None, which leaves a source's setting as it is.
list_option = partial(option, multiple=True, callback=lambda _, __, values: list(values) or None)


def count_option(name: str, minimum: int = 1, **attributes: Any) -> Callable[[Any], Any]:
    return option(name, metavar="N", type=click.IntRange(min=minimum), **attributes)


def build_choice(literal_type: object) -> click.Choice[str]:
    return click.Choice(get_args(literal_type))


def combine_options(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return a decorator that adds the parameters of `decorators`, in that order."""

    def add_options(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return add_options


data = option(
    "--data",
    metavar="DIR",
    type=PATH,
    default=DEFAULT_DATA_DIRECTORY,
    envvar="DEWLINE_DATA",
    show_envvar=True,
    help="The data directory.",
)
data_and_json = combine_options(data, flag_option("--json", "as_json", help="Print JSON."))

seeds = option(
    "--seeds",
    metavar="FILE",
    type=PATH,
    multiple=True,
    help="A URL list, CSV, OPML, bookmarks or changes.xml.",
)
scope = combine_options(
    option(
        "--scope",
        type=build_choice(Scope),
        help="Below the start URL's directory (default); its registered domain; or onward to "
        "linked sites.",
    ),
    list_option(
        "--include", metavar="PATTERN", help="Crawl only URLs that contain this; * is a wildcard."
    ),
    list_option("--exclude", metavar="PATTERN", help="Skip, and withdraw, URLs that contain this."),
)
contact = option("--contact", metavar="URL", help="A page that says who runs this crawler.")
render = option(
    "--render", metavar="auto|always|never", help="Run pages' scripts in Chromium. Default: auto."
)

# The parameters of `Collection.crawl`.
CRAWL_ARGUMENT_NAMES = [
    "urls",
    "seeds",
    "scope",
    "include",
    "exclude",
    "recheck",
    "max_pages",
    "max_time",
]
crawl_arguments = combine_options(
    click.argument(
        "urls",
        metavar="[URL|DIR]...",
        nargs=-1,
        help="Sites, feeds or directories to add as sources.",
    ),
    seeds,
    scope,
    flag_option("--recheck", help="Treat every known page as due now."),
    count_option("--max-pages", help="Stop after this many pages."),
    option("--max-time", metavar="D", help="Stop after this long."),
)
# Each overrides the setting of the same name, and is None if omitted.
crawl_settings = combine_options(
    option(
        "--delay", metavar="D", help="Minimum delay per host (default 1s); 0 for your own servers."
    ),
    count_option("--connections", help="Connections per IP address (default 1)."),
    contact,
    option("--agent", metavar="NAME", help="The robots.txt token (default dewline)."),
    option("--max-disk", metavar="SIZE", help="Pause when the data directory reaches this size."),
    flag_option(
        "--allow-private",
        default=None,
        help="Also reach private addresses of hosts that you never named.",
    ),
    render,
    option("--proxy", metavar="URL", help="An HTTP proxy."),
    option("--ca-bundle", metavar="FILE", help="More certificate authorities to trust."),
    count_option(
        "--workers", help="Spider processes, per node with --ray (default: based on the CPU count)."
    ),
    option("--ray", metavar="ADDRESS", help="Run spiders on this Ray cluster; `local` starts one."),
)
