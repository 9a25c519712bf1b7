"""Time each feature through each interface that has it, on any number of collections.

python bench/interface_latency.py [--unseen DATA] [COLLECTION ...]

`--unseen` first crawls a small collection that nothing was tuned on: five more documentation
sites, and the news pages of DATA. Queries and URLs are drawn from each collection's own pages.
Figures are medians in milliseconds; for the command line they include start-up. Its peak memory,
in MB without mapped files, follows in brackets. One site is blocked and unblocked on the way.
"""

import argparse
import asyncio
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import docweb
from isolation import DEWLINE, enter_network_namespace
from long_crawl import get_memory_per_process
from mcp import Client, StdioServerParameters
from search_load import SERVER, run_server
from speed import UNSEEN, build_news_sites

import dewline
from dewline.urls.normalize import get_host

SAMPLE_COUNT = 9
CHARTS = ("stories", "links", "words", "wishlist", "blogs")


@dataclass
class Call:
    """One call of a `Collection` method, with its equivalent arguments for each interface."""

    method: str
    args: tuple = ()
    options: dict = field(default_factory=dict)
    cli: list | None = None
    http: dict | None = None
    mcp: dict | None = None
    command: str = ""  # its name in the other interfaces, if that is not `method`

    @property
    def name(self):
        return self.command or self.method


def build_calls(page):
    url, site, arguments = page.url, get_host(page.url), page.text.split()
    query, question = " ".join(page.title.split()[:2]), " ".join(arguments[:40])
    outline = {"url": url, "outline": True}

    def search(text, cli=(), http=None, **options):
        http = {"q": text, **(http or {})}
        return Call(
            "search", (text,), options, [*cli, "--", text], http, {"query": text, **options}
        )

    return {
        "search": search(query),
        "search, 40 words": search(question),
        "search --for": search(query, ["--for", site], {"for": site}, for_site=site),
        "search --archive": search(query, ["--archive"], {"archive": 1}, archive=True),
        "search --prefix": search(query[:-1], ["--prefix"], {"prefix": 1}, prefix=True),
        "search, with a typo": search(max(arguments[:40], key=len).replace("e", "ee", 1)),
        "context": Call("context", (query,), {}, ["--", query], {"q": query}, {"query": query}),
        "complete": Call("complete", (query[:3],), http={"q": query[:3]}),
        "citations": Call("citations", (url,), {}, [url], {"url": url}, {"target": url}),
        "read": Call("read", (url,), {}, [url], {"url": url}, {"url": url}),
        "read --outline": Call("outline", (url,), {}, [url, "--outline"], outline, outline, "read"),
        "read --versions": Call("versions", (url,), http={"url": url}),
        "similar": Call("similar", (site,), http={"site": site}),
        "MCP sources": Call("coverage", mcp={}, command="sources"),
        "sources list": Call("sources", cli=[], command="sources list"),
        "hosts": Call("hosts"),
        "explain": Call("explain", (url,), {}, [url], {"url": url}),
        "status": Call("status", cli=[], http={}),
        "changes": Call("changes", cli=[], http={}, mcp={}),
        "report": Call("report", cli=[], http={}),
        "report SITE": Call("report", (site,), {}, [site], {"site": site}),
    } | {f"trends {c}": Call("trends", (c,), {}, [c], {"chart": c}, {"chart": c}) for c in CHARTS}


def measure_milliseconds(function, *args, **options):
    started = time.perf_counter()
    function(*args, **options)
    return (time.perf_counter() - started) * 1000


def measure_command(data, name, *arguments):
    """Run the CLI command `name`, and return its duration in ms and its peak memory in MB."""
    started, peak = time.perf_counter(), 0
    command_line = [DEWLINE, *name.split(), "--data", str(data), *map(str, arguments)]
    with subprocess.Popen(
        command_line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as child:
        while child.poll() is None:
            peak = max(peak, sum(get_memory_per_process(child.pid)))
            time.sleep(0.002)
    assert child.returncode == 0, command_line
    return (time.perf_counter() - started) * 1000, peak


def format_runs(runs):
    return f"{statistics.median(ms for ms, _ in runs):,.0f} ({max(mb for _, mb in runs)})"


def call_over_http(call):
    with urlopen(f"{SERVER}/api/{call.name}?{urlencode(call.http)}") as response:
        response.read()


async def measure_mcp(data, features):
    times = {}
    server = StdioServerParameters(command=DEWLINE, args=["mcp", "--data", str(data)])
    async with Client(server) as client:
        for name, calls in features.items():
            for call in calls if calls[0].mcp is not None else ():
                started = time.perf_counter()
                response = await client.call_tool(call.name, call.mcp)
                assert not response.is_error, response
                times.setdefault(name, []).append((time.perf_counter() - started) * 1000)
    return times


def benchmark_collection(data, include_full_scans):
    with dewline.open(data) as collection:
        size = collection.status().indexed
        # Anonymous requests may read only these.
        pages = [p for p in islice(collection.export(private=False), 3000) if p.title and p.text]
        sampled_calls = [
            build_calls(page) for page in pages[:: len(pages) // SAMPLE_COUNT][:SAMPLE_COUNT]
        ]
        features = {name: [calls[name] for calls in sampled_calls] for name in sampled_calls[0]}
        python = {
            name: [
                measure_milliseconds(getattr(collection, c.method), *c.args, **c.options)
                for c in calls
            ]
            for name, calls in features.items()
        }
    with run_server(data, "--no-crawl"):
        http = {
            name: [measure_milliseconds(call_over_http, call) for call in calls]
            for name, calls in features.items()
            if calls[0].http is not None
        }
    mcp = asyncio.run(measure_mcp(data, features))
    print(f"\n{size:,} pages\n\n| Feature | CLI | Python | HTTP | MCP |\n|---|---|---|---|---|")
    for name, calls in features.items():
        runs = [measure_command(data, c.name, *c.cli) for c in calls[:3] if c.cli is not None]
        cells = [
            f"{statistics.median(t[name]):.1f}" if name in t else "" for t in (python, http, mcp)
        ]
        print("|", " | ".join([name, format_runs(runs) if runs else "", *cells]), "|")
    site = get_host(pages[-1].url)
    with tempfile.TemporaryDirectory() as temp_directory:
        jobs = [["block", site], ["unblock", site]]
        jobs += (
            [
                ["export"],
                ["export", "--format", "chunks"],
                ["export", "--format", "llms"],
                ["export", "--to", f"{temp_directory}/markdown"],
                ["verify"],
                ["backup", f"{temp_directory}/copy"],
                ["rebuild"],
            ]
            if include_full_scans
            else []
        )
        for job in jobs:
            label = " ".join(word for word in job if "/" not in word and word != site)
            print(f"| {label} | {format_runs([measure_command(data, *job)])} | | | |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collections", nargs="*", type=Path)
    parser.add_argument("--unseen", type=Path, metavar="DATA")
    parser.add_argument("--quick", action="store_true", help="leave out jobs that read every page")
    args = parser.parse_args()
    roots = (
        [*map(docweb.unpack_site, UNSEEN), *build_news_sites(args.unseen)] if args.unseen else []
    )
    enter_network_namespace()
    if roots:
        with tempfile.TemporaryDirectory() as data:
            with docweb.serve_sites(roots) as web:
                measure_command(data, "crawl", "--seeds", web.seeds, "--delay", 0)
            benchmark_collection(data, not args.quick)
    for data in args.collections:
        benchmark_collection(data, not args.quick)


if __name__ == "__main__":
    main()
