"""Loopback web servers and other helpers that many tests share."""

import itertools
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer

import pytest

_site_counter = itertools.count(1)

AUXILIARY_PATHS = ("/robots.txt", "/sitemap.xml")


def skip_unless(available, reason):
    """Skip the test if `available` is false. In CI, fail it instead."""
    if not available:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def wait_until(condition, timeout=30):
    """Poll `condition` until it returns a truthy value, and return that value."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout} s"
        time.sleep(0.05)
    return result


def build_html(title, text="", links=(), head=""):
    anchors = "".join(f'<li><a href="{link}">see {n}</a></li>' for n, link in enumerate(links))
    return (
        f"<!doctype html><html><head><title>{title}</title>{head}</head><body>"
        f"<main><p>{text or title}</p></main><nav><ul>{anchors}</ul></nav></body></html>"
    )


def build_rss(entries, home=None, title="A blog", head=""):
    """Return an RSS feed. Each of `entries` is a dict of item elements, such as link and title."""
    items = "".join(
        "<item>" + "".join(f"<{k}><![CDATA[{v}]]></{k}>" for k, v in entry.items()) + "</item>"
        for entry in entries
    )
    link = f"<link>{home}</link>" if home else ""
    channel = f"<channel><title>{title}</title>{link}{head}{items}</channel>"
    return f'<rss version="2.0" xmlns:atom="http://www.w3.org/2005/Atom">{channel}</rss>'


def search_urls(collection, query, **options):
    return [result.url for result in collection.search(query, **options).results]


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes
    start: float
    answered: float = 0.0  # The time just before the response was sent.


@dataclass
class Reply:
    body: str | bytes = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    type: str | None = "text/html; charset=utf-8"
    wait: float = 0.0


class Site:
    """An HTTP server on loopback.

    A route is a `Reply`, a function from a `Request` to a `Reply`, or a generator of raw bytes.
    Paths without a route get `fallback`.
    """

    def __init__(self, address=None, tls=None):
        number = next(_site_counter)
        self.address = address or f"127.{1 + number // 250}.{number % 250}.1"
        self.routes = {}
        self.fallback = Reply("Not found", 404)
        self.requests = []
        try:
            self._server = _Server((self.address, 0), _Handler)
        except OSError:
            skip_unless(False, f"{self.address} is not a loopback address here")
        self._server.site = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.host = f"{self.address}:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def __truediv__(self, path):
        return f"{self.url}/{path.lstrip('/')}"

    def add_page(self, path, title, text="", links=(), head="", **reply):
        return self.add_response(path, build_html(title, text, links, head), **reply)

    def add_response(self, path, body="", status=200, **reply):
        self.routes[path] = Reply(body, status, **reply)
        return self / path

    def add_redirect(self, path, location, status=301):
        return self.add_response(path, status=status, headers={"Location": location})

    def set_robots_txt(self, text):
        self.add_response("/robots.txt", text, type="text/plain")

    @property
    def paths(self):
        return [request.path for request in self.requests]

    @property
    def page_paths(self):
        return [
            path
            for path in self.paths
            if path not in AUXILIARY_PATHS and not path.endswith("/llms.txt")
        ]


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def server_bind(self):
        TCPServer.server_bind(self)  # HTTPServer.server_bind would do a reverse DNS lookup.
        self.server_port = self.server_address[1]

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # The crawler may close the connection early.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site, start = self.server.site, time.time()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body, start)
        site.requests.append(request)
        route = site.routes.get(self.path, site.fallback)
        reply = route(request) if callable(route) else route
        if not isinstance(reply, Reply):
            self.close_connection = True
            for chunk in reply:
                self.wfile.write(chunk)
            return
        time.sleep(reply.wait)
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        status, etag = reply.status, reply.headers.get("ETag")
        if etag and self.headers.get("If-None-Match") == etag:
            status, body = 304, b""
        request.answered = time.time()
        self.send_response(status)
        for name, value in {"Content-Type": reply.type, **reply.headers}.items():
            if value is not None:
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@contextmanager
def start_dewline(*arguments, **popen):
    """Start `dewline` with `arguments` in a new process group, and kill the group on exit."""
    command = [sys.executable, "-m", "dewline", *map(str, arguments)]
    process = subprocess.Popen(command, start_new_session=True, text=True, **popen)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, 9)
        process.wait()


def rerun_in_namespace(request, *programs):
    """Rerun the calling test in network and mount namespaces that have only loopback.

    Returns True in the namespace, and False in the parent once the rerun has passed. The test is
    skipped unless all `programs` are installed.
    """
    if os.environ.get("DEWLINE_TEST_NAMESPACE"):
        os.environ.pop("DEWLINE_TEST_VIOLATIONS", None)  # The namespace has no external route.
        return True
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    for program in ("unshare", "ip", *programs):
        skip_unless(shutil.which(program, path=path), f"{program} is not installed")
    unshare = ["unshare", "--net", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    allowed = subprocess.run([*unshare, "true"], capture_output=True).returncode == 0
    skip_unless(allowed, "this user may not make network namespaces")
    pytest_command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        request.node.nodeid,
    ]
    process = subprocess.run(
        [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *pytest_command],
        env=os.environ | {"DEWLINE_TEST_NAMESPACE": "1", "PATH": path},
        cwd=Path(__file__).parent.parent,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return False
