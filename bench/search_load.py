"""Searches a second over HTTP, their latency during a crawl, and what an idle server costs.

    python bench/search_load.py COLLECTION [--seconds 20] [--searchers N] [--route /api/search]

COLLECTION is a data directory, such as the one that bench/search_scale.py builds; a copy of
it is used. Queries are titles and runs of words from its own pages. Needs wrk, and Linux.
`--baseline DEWLINE DATA` sends the same queries to another installation's `dewline` executable,
which serves a copy of DATA, its own collection of the same pages.
"""

import argparse
import os
import random
import re
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from statistics import quantiles
from urllib.parse import urlencode
from urllib.request import urlopen

import generated_web
from isolation import DEWLINE, enter_network_namespace

import dewline
from dewline.analysis.stopwords import ENGLISH_STOPWORDS

SERVER = "http://127.0.0.1:8600"
QUERY_COUNT = 10_000
STEADY_RATE = 20
SETTLE_SECONDS, IDLE_SECONDS = (
    70,
    120,
)  # Wait for idle spiders to exit and charts to be built, then measure.
WRK_SCRIPT = """
local paths, turn = {}, 0
for line in io.lines(%r) do paths[#paths + 1] = line end
request = function() turn = turn %% #paths + 1; return wrk.format("GET", paths[turn]) end
"""


def sample_queries(data):
    """Return queries: 50% title prefixes, 40% of one to three words, and 10% of eight words."""
    rng, sampled = random.Random(7), []
    with dewline.open(data) as collection:
        for page in islice(collection.export(), QUERY_COUNT):
            draw = rng.random()
            words = re.findall(r"\w+", page.title.partition(":")[0] if draw < 0.5 else page.text)
            if 0.5 <= draw < 0.9:
                words = [word for word in words if word.lower() not in ENGLISH_STOPWORDS]
            start = rng.randrange(len(words) or 1) if draw >= 0.5 else 0
            length = rng.randint(1, 3) if 0.5 <= draw < 0.9 else 8
            sampled.append(" ".join(words[start : start + length]).lower())
    rng.shuffle(sampled)
    return list(filter(None, sampled))


@contextmanager
def run_server(data, *options, executable=DEWLINE):
    command = [executable, "serve", "--data", data, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not server.stdout.readline():
                raise SystemExit("the server did not start")
            yield server.pid
        finally:
            server.terminate()


def list_process_tree(pid):
    lists = (file.read_text().split() for file in Path(f"/proc/{pid}/task").glob("*/children"))
    return [
        pid,
        *(
            member
            for children in lists
            for child in children
            for member in list_process_tree(child)
        ),
    ]


def get_cpu_seconds(pid):
    stats = (
        Path(f"/proc/{p}/stat").read_text().rpartition(")")[2].split()
        for p in list_process_tree(pid)
    )
    return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")


def get_memory_mb(pid, field):
    rollups = "".join(Path(f"/proc/{p}/smaps_rollup").read_text() for p in list_process_tree(pid))
    return sum(map(int, re.findall(rf"^{field}:\s+(\d+)", rollups, re.MULTILINE))) / 1000


def measure_idle(data):
    with run_server(data) as pid:
        time.sleep(SETTLE_SECONDS)
        before = get_cpu_seconds(pid)
        time.sleep(IDLE_SECONDS)
        print(
            f"idle: {get_memory_mb(pid, 'Rss'):.0f} MB resident "
            f"({get_memory_mb(pid, 'Anonymous'):.0f} MB "
            f"without mapped files), {(get_cpu_seconds(pid) - before) / IDLE_SECONDS:.2%} of a core"
        )


def measure_throughput(data, work_directory, paths, seconds, options, executable=DEWLINE):
    (work_directory / "paths").write_text("\n".join(paths))
    (work_directory / "wrk.lua").write_text(WRK_SCRIPT % str(work_directory / "paths"))
    wrk = [
        "wrk",
        "-t1",
        "-c16",
        f"-d{seconds}s",
        "--timeout=10s",
        "-s",
        work_directory / "wrk.lua",
        SERVER,
    ]
    with run_server(data, "--no-crawl", *options, executable=executable) as pid:
        for path in paths[-200:]:
            fetch_path(path)
        before = get_cpu_seconds(pid)
        report = subprocess.run(wrk, capture_output=True, text=True, check=True).stdout
        cpu_time = get_cpu_seconds(pid) - before
    if "Non-2xx" in report or "Socket errors" in report:
        raise SystemExit(report)
    count = int(re.search(r"(\d+) requests in", report)[1])
    rate = float(re.search(r"Requests/sec:\s+([\d.]+)", report)[1])
    print(
        f"{len(paths):,} queries: {rate:.0f} a second, {1000 * cpu_time / count:.2f} ms of CPU each"
    )


def measure_latency_during_crawl(data, work_directory, paths, seconds, options):
    """Latency is measured from each search's scheduled time, which avoids coordinated omission."""
    with (
        generated_web.serve_hosts(work_directory, hosts=50, pages=20_000) as seeds,
        run_server(data, "--seeds", seeds, "--delay", "0", *options),
    ):
        for path in paths[-200:]:
            fetch_path(path)
        start = time.time() + 2

        def timed(number):
            due = start + number / STEADY_RATE
            time.sleep(max(due - time.time(), 0))
            fetch_path(paths[number % len(paths)])
            return 1000 * (time.time() - due)

        with ThreadPoolExecutor(32) as clients:
            percentiles = quantiles(clients.map(timed, range(STEADY_RATE * seconds)), n=20)
    crawled = sum(
        start <= at < start + seconds
        for _, _, at, _ in generated_web.read_request_log(work_directory)
    )
    print(
        f"{STEADY_RATE} searches/s beside a crawl of {crawled / seconds:.0f} pages/s: "
        f"median {percentiles[9]:.0f} ms, p95 {percentiles[18]:.0f} ms"
    )


def fetch_path(path):
    with urlopen(SERVER + path, timeout=60) as response:
        response.read()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collection", type=Path)
    parser.add_argument("--seconds", type=int, default=20)
    parser.add_argument("--searchers")
    parser.add_argument("--route", default="/api/search", help="or /search, for whole pages")
    parser.add_argument("--results-only", action="store_true", help="omit Refine and facets")
    parser.add_argument("--baseline", nargs=2, metavar=("DEWLINE", "DATA"), type=Path)
    parser.add_argument("--only", choices=["idle", "flat-out", "crawling"])
    args = parser.parse_args()
    enter_network_namespace()
    options = ["--searchers", args.searchers] if args.searchers else []
    with tempfile.TemporaryDirectory() as name:
        work_directory, data = Path(name), Path(name) / "data"
        shutil.copytree(args.collection, data, ignore=shutil.ignore_patterns("run"))
        os.sync()
        with dewline.open(data) as collection:
            print(f"{collection.status().indexed:,} pages")
        flags = {"refine": "false", "facets": "false"} if args.results_only else {}
        paths = [f"{args.route}?{urlencode({'q': q, **flags})}" for q in sample_queries(data)]
        if args.only in (None, "idle"):
            measure_idle(data)
        if args.only in (None, "flat-out"):
            distinct = list(dict.fromkeys(paths))
            measure_throughput(data, work_directory, distinct, args.seconds, options)
            measure_throughput(data, work_directory, paths[:100], args.seconds, options)
            if args.baseline:
                executable, source = args.baseline
                copy = work_directory / "baseline"
                shutil.copytree(source, copy, ignore=shutil.ignore_patterns("run"))
                os.sync()
                print("baseline:", end=" ")
                measure_throughput(
                    copy, work_directory, distinct, args.seconds, options, executable
                )
        if args.only in (None, "crawling"):
            measure_latency_during_crawl(data, work_directory, paths, args.seconds, options)


if __name__ == "__main__":
    main()
