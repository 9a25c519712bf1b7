"""A client of the real `dewline serve`, and a blog that it can crawl."""

import socket
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from urllib.parse import urlencode
from xmlrpc.client import ServerProxy

from support import build_rss, start_dewline, wait_until

KEY = "0123456789abcdef"


class ServerClient:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self.rpc = ServerProxy(f"{self.url}/RPC2")

    def send_request(self, path, body=None, headers=None, **query):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            method = "GET" if body is None else "POST"
            connection.request(method, f"{path}?{urlencode(query)}", body, headers or {})
            reply = connection.getresponse()
            return reply.status, reply.read().decode()
        finally:
            connection.close()

    def get_status(self, path, body=None, **query):
        return self.send_request(path, body, **query)[0]

    def is_up(self):
        with suppress(OSError):
            return self.get_status("/healthz") == 200


@contextmanager
def run_server(data_directory, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = ServerClient(listener.getsockname()[1])
    options = "--port", server.port, "--public-url", server.url, "--data", data_directory
    with start_dewline("serve", *arguments, *options), server.rpc:
        wait_until(server.is_up)
        yield server


class Blog:
    def __init__(self, site, head=""):
        self.site, self._head, self._posts = site, head, []
        site.add_page(
            "/", "A blog", head='<link rel="alternate" type="application/rss+xml" href="/feed">'
        )
        self.post("first")

    def post(self, word):
        self._posts.append({"link": self.site.add_page(f"/{word}", f"About {word}"), "title": word})
        body = build_rss(self._posts, home=self.site / "/", head=self._head)
        self.site.add_response("/feed", body, type="application/rss+xml")
