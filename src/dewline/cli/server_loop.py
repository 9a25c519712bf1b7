"""The main loop of `serve` and `demo`: the web process, and a crawl that follows the settings."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from dewline.cli.output import print_error, print_line
from dewline.cli.progress import ProgressPrinter
from dewline.model.units import parse_duration

if TYPE_CHECKING:
    from dewline.collection import Collection
    from dewline.store.crawl_status import CrawlStatus
    from dewline.store.settings_file import SettingsWatcher


def run_server(
    collection: Collection,
    overrides: dict[str, Any],
    crawl_arguments: dict[str, Any] | None,
    *,
    host: str,
    port: int,
    **web_options: Any,
) -> None:
    """Serve `collection` until interrupted, and crawl it unless `crawl_arguments` is None.

    `overrides` are the settings given on the command line. Serving starts only after the crawler
    holds the writer lock, which another process may own.
    """
    from dewline.store.settings_file import SettingsWatcher
    from dewline.web.process import WebConfig, WebServer, load_operator_token

    watcher = SettingsWatcher(collection.data_directory, overrides, collection.validate_settings)
    collection.settings = watcher.settings
    collection.settings.web.get_reader_token()  # the web process could not report its error
    is_announced = threading.Event()

    def start_serving() -> None:
        token, data = (
            load_operator_token(collection.data_directory),
            str(collection.data_directory.path),
        )
        config = WebConfig(data=data, overrides=overrides, token=token, host=host, **web_options)
        server.start(config, lambda: announce_server(config))

    def announce_server(config: WebConfig) -> None:
        public_url = collection.settings.web.public_url
        alias = f" as {public_url}/" if public_url else ""
        print_line(f"Dewline is serving at {server.url}/{alias}")
        if not config.search_only:
            print_line(f"Operator's link: {server.url}/admin?token={config.token}")
        sys.stdout.flush()
        is_announced.set()

    def on_progress(status: CrawlStatus) -> None:
        if not server.started:
            start_serving()
        elif is_announced.is_set():
            print_progress(status)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        WebServer(host, port) as server,
        suppress(KeyboardInterrupt),
        ProgressPrinter(interval=60) as print_progress,
    ):
        if crawl_arguments is None:
            collection.create()
            start_serving()
            threading.Event().wait()
        else:
            # The web process keeps its priority, so searches take precedence over spiders.
            os.nice(5)
            _crawl_continuously(collection, watcher, crawl_arguments, on_progress)


def _crawl_continuously(
    collection: Collection,
    watcher: SettingsWatcher,
    arguments: dict[str, Any],
    on_progress: Callable[[CrawlStatus], None],
) -> None:
    """Crawl with `arguments`, and restart the crawl whenever the settings file changes.

    A restart rebuilds every component, so no component needs to handle a change of settings.
    """
    from dewline.crawl.summary import STOP_REQUESTED

    def has_new_settings() -> bool:
        previous_error, has_changed = watcher.error, watcher.poll()
        if watcher.error and watcher.error != previous_error:
            print_error(f"The previous settings stay in effect: {watcher.error}")
        return has_changed

    limits: dict[str, Any] = {
        name: arguments[name] for name in ("max_pages", "max_time") if name in arguments
    }
    while True:
        summary = collection.crawl(
            forever=True, progress=on_progress, stop_when=has_new_settings, **arguments
        )
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # the crawl's loop has reset it
        if summary.stopped != STOP_REQUESTED:
            print_error(f"Stopped because {summary.stopped}.")
            return
        print_error("The settings have changed, and are now in effect.")
        collection.settings = watcher.settings
        if "max_pages" in limits:
            limits["max_pages"] -= summary.pages
        if "max_time" in limits:
            limits["max_time"] = max(parse_duration(limits["max_time"]) - summary.seconds, 0)
        arguments = limits  # the sources and --recheck have been applied already
