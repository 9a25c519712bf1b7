"""Serves the demo sites on loopback, and edits some pages after they have been crawled."""

import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from itertools import cycle
from socketserver import ThreadingTCPServer
from typing import Self
from urllib.parse import urlsplit

import dewline
from dewline.collection import Collection
from dewline.demo import news_fixtures
from dewline.demo.site_generator import MANUAL_SITE, SUBMITTED_SITE, DemoSites, SeedRow
from dewline.errors import DewlineError
from dewline.history.cached_pages import NoCopyError
from dewline.urls.normalize import get_hostname

_POLL_INTERVAL = 0.5
_RECRAWL_INTERVAL = 45.0  # seconds between recrawls, which keep the dashboard showing activity


class DemoServer:
    def __init__(self, collection: Collection) -> None:
        self._collection, self._stop_event = collection, threading.Event()
        port = _get_previous_port(collection)
        try:
            self._server = _HttpServer(("127.0.0.1", port), _RequestHandler)
        except OSError as error:
            raise DewlineError(
                f"The demo sites in this data directory need port {port}: {error.strerror}. "
                "Is its demo running already?"
            ) from None
        self._sites = self._server.sites = DemoSites(self._server.server_address[1])
        self._edit_thread = threading.Thread(target=self._apply_edits, daemon=True)

    def __enter__(self) -> Self:
        """Start serving and add the sources."""
        threading.Thread(target=self._server.serve_forever, args=[0.2], daemon=True).start()
        collection, sources = self._collection, self._sites.list_sources()
        collection.add_sources(seeds="\n".join(map(",".join, [SeedRow._fields, *sources])).encode())
        collection.submit(
            self._sites.build_url(SUBMITTED_SITE), title="A blog that asks to be included"
        )
        self._edit_thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_event.set()
        self._edit_thread.join()
        self._server.shutdown()
        self._server.server_close()

    def get_overrides(self) -> dict[str, object]:
        """Return the demo's settings. The crawl delay is 0 for the demo hosts only."""
        sites = {get_hostname(source.url): {"delay": 0} for source in self._sites.list_sources()}
        return {
            "site": sites,
            "workers": 1,
            "web": {"operator": "the person who started this demo"},
        }

    def _apply_edits(self) -> None:
        sites = self._sites
        with (
            dewline.open(self._collection.data_directory.path) as collection,
            suppress(DewlineError),
        ):
            for revision in range(max(map(len, news_fixtures.EDITS.values()))):
                edited_urls = [
                    sites.build_url(*page)
                    for page, edits in news_fixtures.EDITS.items()
                    if edits[revision:]
                ]
                while not all(_has_versions(collection, url, revision + 1) for url in edited_urls):
                    if self._stop_event.wait(_POLL_INTERVAL):
                        return
                sites.revision = revision + 1
                for url in edited_urls:
                    collection.recrawl(url)
            for source in cycle(sites.list_sources()):
                if self._stop_event.wait(_RECRAWL_INTERVAL):
                    return
                collection.recrawl(source.url)


class _HttpServer(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 64
    sites: DemoSites

    def handle_error(self, request: object, client_address: object) -> None:
        if not isinstance(error := sys.exception(), OSError | None):  # ignore client disconnects
            raise error


class _RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _HttpServer

    def do_GET(self) -> None:
        reply = self.server.sites.get_response(
            self.headers.get("Host", "").partition(".")[0], self.path
        )
        body = reply.body.encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", f"{reply.media_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        if reply.location:
            self.send_header("Location", reply.location)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Suppress access logging; the dashboard shows the crawl."""


def _get_previous_port(collection: Collection) -> int:
    """Return the port of the stored demo URLs, or 0 for a new collection."""
    if not collection.data_directory.exists() or not collection.status().urls:
        return 0
    for source in collection.sources():
        if get_hostname(source.url) == f"{MANUAL_SITE}.localhost":
            return urlsplit(source.url).port or 0
    raise DewlineError(
        f"{collection.data_directory.path} holds a real collection. "
        "Run the demo in another directory."
    )


def _has_versions(collection: Collection, url: str, count: int) -> bool:
    try:
        return sum(version.significant for version in collection.versions(url)) >= count
    except NoCopyError:
        return False
