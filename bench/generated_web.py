"""A made-up web of many hosts, each on its own loopback address, served by one process.

Page N of a host links to its children in a tree, to a few other pages, and to two other hosts.
The log has a line for each request: address, path, when it came and when it was answered.
"""

import argparse
import asyncio
import itertools
import os
import random
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import lru_cache

import uvloop
from docweb import wait_for_port
from isal import isal_zlib

PORT = 8080
NETWORK = os.environ.get("GENERATED_WEB_NETWORK", "127")  # other namespaces cannot reach 127/8
STALL = 3600


def get_ip_address(host):
    return f"{NETWORK}.{1 + host // 250}.{host % 250}.1"


def get_host_url(host):
    return f"http://{get_ip_address(host)}:{PORT}/"


@lru_cache(maxsize=200_000)
def make_slug(number):
    return "".join("bcdfghjklm"[int(digit)] + "aeiou"[int(digit) % 5] for digit in str(number))


class Pages:
    def __init__(self, hosts, pages):
        rng = random.Random(1)
        words = [make_slug(n) + rng.choice("nrst") for n in range(100_000)]
        weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
        self.sentences = [
            " ".join(rng.choices(words, cum_weights=weights, k=16)).capitalize() + "."
            for _ in range(100_000)
        ]
        self.hosts, self.paths = hosts, ["/", *(f"/{make_slug(n)}.html" for n in range(1, pages))]
        self.numbers = {path: number for number, path in enumerate(self.paths)}

    def render_page(self, host, path):
        if (number := self.numbers.get(path)) is None:
            return None
        rng = random.Random(f"{host}{path}")
        title, *text = rng.choices(self.sentences, k=31)
        near = self.paths[8 * number + 1 : 8 * number + 9] + rng.choices(self.paths, k=12)
        far = [
            get_host_url(rng.randrange(self.hosts)) + rng.choice(self.paths)[1:] for _ in range(2)
        ]
        paragraphs = "".join(f"<p>{' '.join(text[n : n + 5])}</p>" for n in range(0, 30, 5))
        cited = " and ".join(f'<a href="{link}">{rng.choice(text)[:24]}</a>' for link in far)
        menu = "".join(f'<li><a href="{link}">{link[1:-5] or "Home"}</a>' for link in near)
        return (
            f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title[:50]}</title>'
            f"<nav><ul>{menu}</ul></nav>"
            f"<main><h1>{title[:50]}</h1>{paragraphs}<p>See {cited}.</main>"
        ).encode()


class Connection(asyncio.Protocol):
    def __init__(self, pages, options, log):
        self.pages, self.options, self.log = pages, options, log

    def connection_made(self, transport):
        self.transport, self.address = transport, transport.get_extra_info("sockname")[0]

    def data_received(self, data):
        arrived, path = time.time(), data.split(b" ", 2)[1].decode()
        stalled = self.options.stall and self.address == get_ip_address(0) and path != "/robots.txt"
        if wait := STALL if stalled else self.options.wait:
            asyncio.get_running_loop().call_later(wait, self.send_response, path, arrived)
        else:
            self.send_response(path, arrived)

    def send_response(self, path, arrived):
        reply = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
        if body := self.pages.render_page(self.address, path):
            body = isal_zlib.compress(body, 1, 31)
            head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Encoding: gzip\r\n"
            reply = b"%bContent-Length: %d\r\n\r\n%b" % (head, len(body), body)
        self.log.write(f"{self.address} {path} {arrived} {time.time()}\n")
        if not self.transport.is_closing():
            self.transport.write(reply)


async def serve(options):
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    loop.add_signal_handler(signal.SIGTERM, stop.set)
    pages = Pages(options.hosts, options.pages)
    with open(options.log, "w") as log:  # noqa: PTH123
        # Every loopback address at once, which is all that the namespace has.
        await loop.create_server(
            lambda: Connection(pages, options, log), "0.0.0.0", PORT, backlog=4096
        )
        await stop.wait()


@contextmanager
def serve_hosts(directory, hosts, pages, wait=0.0, stall=False):
    """Serve the hosts, inside `isolate()`. Yield the seeds file; the log is `directory / "log"`."""
    command = [sys.executable, __file__, directory / "log", hosts, pages, "--wait", wait]
    (directory / "seeds").write_text("".join(f"{get_host_url(host)}\n" for host in range(hosts)))
    with subprocess.Popen([*map(str, command), *(["--stall"] if stall else [])]) as server:
        try:
            wait_for_port(get_ip_address(0), PORT)
            yield directory / "seeds"
        finally:
            server.terminate()


def read_request_log(directory):
    with (directory / "log").open() as log:
        for host, path, arrived, answered in map(str.split, log):
            yield host, path, float(arrived), float(answered)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log")
    parser.add_argument("hosts", type=int)
    parser.add_argument("pages", type=int)
    parser.add_argument("--wait", type=float, default=0.0)
    parser.add_argument("--stall", action="store_true", help="the first host never answers")
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    uvloop.run(serve(parser.parse_args()))
