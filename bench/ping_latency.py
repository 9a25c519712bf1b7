"""The time from a ping to a search hit, on an idle host, while a large crawl runs.

    python bench/ping_latency.py [--pings 40] [--hosts 300] [--delay 1]

`dewline serve` crawls a generated web, in namespaces that have only loopback. A blog then gains a
post at a time, and announces it by IndexNow (one fetch) or by a weblog ping (its feed, the pause
that `--delay` asks for, and then the post).
"""

import argparse
import json
import os
import random
import signal
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from urllib.request import urlopen
from xmlrpc.client import ServerProxy

import generated_web
from isolation import DEWLINE, enter_network_namespace

SERVER, BLOG, KEY = "http://127.0.0.1:8600", "http://127.0.0.2:8081", "0123456789abcdef"
TIMEOUT = 30.0
posts, in_feed = {"", "first", "keyed"}, ["first"]


class BlogHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        name, content_type = self.path[1:], "text/html"
        if name == "feed":
            items = "".join(f"<item><link>{BLOG}/{word}</link></item>" for word in in_feed[-10:])
            body, content_type = (
                f"<rss><channel><link>{BLOG}/</link>{items}</channel></rss>",
                "text/xml",
            )
        elif name.endswith(".txt"):
            body, content_type = KEY if KEY in name else "", "text/plain"
        elif name not in posts:
            return self.send_error(404)
        else:
            body = f"<title>Post {name}</title><p>Today's word is {name}."
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(body.encode())
        return None

    def log_message(self, *_):
        pass


def fetch_path(path):
    with urlopen(SERVER + path, timeout=TIMEOUT) as reply:
        return reply.read()


def wait_for_hit(word):
    started = time.monotonic()
    while time.monotonic() - started < TIMEOUT:
        with suppress(OSError):
            if any(
                word in hit["url"]
                for hit in json.loads(fetch_path(f"/api/search?q={word}"))["results"]
            ):
                return
        time.sleep(0.05)
    raise SystemExit(f"{word} was not found within {TIMEOUT:g} s")


def send_indexnow(word):
    fetch_path(f"/indexnow?url={BLOG}/{word}&key={KEY}")


def send_weblog_ping(word):
    in_feed.append(word)
    with ServerProxy(f"{SERVER}/RPC2") as server:
        server.weblogUpdates.ping("A blog", f"{BLOG}/")


def measure_latency(args):
    wait_for_hit("first")
    send_indexnow("keyed")  # a key is checked once a day
    time.sleep(5)
    before, started = json.loads(fetch_path("/api/status"))["indexed"], time.monotonic()
    latencies = {send_indexnow: [], send_weblog_ping: []}
    for _ in range(args.pings):
        for ping, times in latencies.items():
            time.sleep(2 * args.delay + random.random())  # until the host is idle again
            word, sent = "".join(random.choices("abcdefghijklmnop", k=12)), time.monotonic()
            posts.add(word)
            ping(word)
            wait_for_hit(word)
            times.append(time.monotonic() - sent)
    status = json.loads(fetch_path("/api/status"))
    rate = (status["indexed"] - before) / (time.monotonic() - started)
    print(f"Meanwhile: {rate:.0f} pages a second, and {status['queued']:,} still queued")
    for ping, times in latencies.items():
        p95 = quantiles(times, n=20, method="inclusive")[-1]
        print(f"{ping.__name__:12} median {median(times):.2f} s, 95th percentile {p95:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pings", type=int, default=40, help="of each kind")
    parser.add_argument("--hosts", type=int, default=300)
    parser.add_argument("--delay", type=float, default=1.0)
    args = parser.parse_args()
    enter_network_namespace()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server is stopped
    blog = ThreadingHTTPServer(("127.0.0.2", 8081), BlogHandler)
    threading.Thread(target=blog.serve_forever, daemon=True).start()
    with (
        TemporaryDirectory() as directory,
        generated_web.serve_hosts(Path(directory), args.hosts, 5000),
    ):
        seeds = [f"{BLOG}/feed", *map(generated_web.get_host_url, range(args.hosts))]
        command = [
            DEWLINE,
            "serve",
            *seeds,
            "--delay",
            str(args.delay),
            "--data",
            f"{directory}/data",
        ]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, start_new_session=True, **quiet) as server:
            try:
                measure_latency(args)
            finally:
                os.killpg(server.pid, signal.SIGKILL)


if __name__ == "__main__":
    main()
