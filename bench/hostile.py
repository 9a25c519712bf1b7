"""Crawl a generated web of traps, soft 404s, session IDs and mirrors, beside legitimate sites.

    python bench/hostile.py --seeds 1 2 3 [--scrapy] [--only Calendar Facets] [--keep DIR]

Each site has its own loopback address and links to no other. The servers count requests. A request
is wasted unless it is for robots.txt, for a sitemap, or the first to return a real page.
"""

import argparse
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer

from hostile_sites import HOSTILE, LEGITIMATE

import dewline

MAX_PAGES = 6000  # stops a crawl that would not end
UNCOUNTED_PATHS = ("/robots.txt", "/sitemap.xml", "/llms.txt")
SCRAPY_SCRIPT = """
import sys, scrapy
from scrapy.crawler import CrawlerProcess
from scrapy.linkextractors import LinkExtractor

class Follow(scrapy.Spider):
    name, start_urls = "follow", sys.argv[2:]

    def parse(self, response):
        print(response.url)
        yield from response.follow_all(LinkExtractor().extract_links(response))

process = CrawlerProcess({
    "LOG_ENABLED": False, "ROBOTSTXT_OBEY": True, "TELNETCONSOLE_ENABLED": False,
    "CLOSESPIDER_PAGECOUNT": int(sys.argv[1]), "DEPTH_PRIORITY": 1, "DOWNLOAD_DELAY": 0,
    "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
})
process.crawl(Follow)
process.start()
"""


class Server(ThreadingHTTPServer):
    def __init__(self, index, site):
        super().__init__((f"127.77.{index}.1", 0), Handler)
        self.site, self.name, self.lock, self.log = site, type(site).__name__, threading.Lock(), []
        self.origin = "http://{}:{}".format(*self.server_address)
        self.original = getattr(site, "original", None)  # the class of the site that it copies
        self.start = f"{self.origin}{site.prefix if self.original else ''}/"
        site.origin = self.origin
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def server_bind(self):
        TCPServer.server_bind(self)  # HTTPServer's own would look its address up in DNS

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # a crawler may close the connection
            super().handle_error(request, client_address)

    def get_page_key(self, response):
        """Return a key that is equal for a real page and its copy on a mirror."""
        is_copy = self.original and response.real not in self.site.pages
        return response.real and (self.original.__name__ if is_copy else self.name, response.real)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        with self.server.lock:
            response = self.server.site.respond(self.path)
            self.server.log.append((self.path, response._replace(body="")))
        body = response.body.encode()
        self.send_response(response.status)
        if response.location:
            self.send_header("Location", response.location)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def crawl_with_dewline(seed_urls, data_directory):
    with dewline.open(data_directory) as collection:
        collection.crawl(seed_urls, delay=0, max_pages=MAX_PAGES)
        return [page.url for page in collection.export()]


def crawl_with_scrapy(seed_urls, _data_directory):
    """Return the URLs passed to the spider callback. They count as indexed."""
    command = [sys.executable, "-c", SCRAPY_SCRIPT, str(MAX_PAGES), *seed_urls]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def score_sites(servers, indexed_urls):
    """Count each site's real, lost, repeated and junk pages and its wasted requests."""
    rows, copies, fetched = {}, Counter(), set()
    for server in servers:
        responses = dict(server.log)
        paths = (
            url.removeprefix(server.origin) for url in indexed_urls if url.startswith(server.origin)
        )
        indexed = [responses[path] for path in paths]
        copies.update(map(server.get_page_key, indexed))
        requested = [response for path, response in server.log if path not in UNCOUNTED_PATHS]
        new = {server.get_page_key(response) for response in requested if response.real} - fetched
        fetched |= new
        rows[server.name] = Counter(
            real=len(server.site.pages),
            indexed=len(indexed),
            junk=sum(not (response.real or response.neutral) for response in indexed),
            wasted=len(requested) - len(new),
        )
    for server in servers:
        counts = [copies[server.name, path] for path in server.site.pages]
        rows[server.name].update(lost=counts.count(0), repeated=sum(n - 1 for n in counts if n))
    return rows


def run_seed(crawler, seed, site_classes, data_directory):
    with ExitStack() as stack:
        servers = []
        for index, site_class in enumerate(site_classes):
            site = site_class(f"{seed} {getattr(site_class, 'original', site_class).__name__}")
            servers.append(stack.enter_context(Server(index, site)))
            stack.callback(servers[-1].shutdown)
        return score_sites(servers, crawler([server.start for server in servers], data_directory))


def print_results(title, runs):
    columns = ["real", "lost", "repeated", "junk"]
    print(f"\n{title:18}", *(f"{name:>8}" for name in columns), "  wasted, by seed")
    totals = Counter()
    for name in runs[0]:
        site_totals = sum((rows[name] for rows in runs), Counter())
        totals += site_totals
        wasted = " ".join(f"{rows[name]['wasted']:4}" for rows in runs)
        print(f"{name:18}", *(f"{site_totals[column]:8}" for column in columns), "", wasted)
    junk = (totals["junk"] + totals["repeated"]) / totals["indexed"]
    print(
        f"{1 - totals['lost'] / totals['real']:.2%} of {totals['real']:,} real pages indexed; "
        f"junk and repeats are {junk:.2%} of the index; {totals['wasted']:,} requests wasted"
    )


def main(all_site_classes, description):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--only", nargs="+", metavar="SITE", help="site classes to generate")
    parser.add_argument("--scrapy", action="store_true", help="crawl with Scrapy too")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the collections here")
    options = parser.parse_args()
    site_classes = [
        site_class
        for site_class in all_site_classes
        if site_class.__name__ in (options.only or [site_class.__name__])
    ]
    crawlers = {"Dewline": crawl_with_dewline} | (
        {"Scrapy": crawl_with_scrapy} if options.scrapy else {}
    )
    with tempfile.TemporaryDirectory() as temporary_directory:
        data_directory = options.keep or Path(temporary_directory)
        for title, crawler in crawlers.items():
            print_results(
                title,
                [
                    run_seed(crawler, seed, site_classes, data_directory / str(seed))
                    for seed in options.seeds
                ],
            )


if __name__ == "__main__":
    main(LEGITIMATE + HOSTILE, __doc__)
