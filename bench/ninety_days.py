"""Memory and disk over a simulated 90 days.

    python bench/ninety_days.py [--pages 10000] [--days 90]

The clock and the sites are simulated; the parser, crawl database, scheduler, compaction and index
are the real ones. Half of the pages never change and answer 304. Four in ten send new
bytes every time: a timestamp, a counter, a token and an ad. One in ten is edited monthly.
"""

import argparse
import multiprocessing
import random
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from multidict import CIMultiDict, CIMultiDictProxy

from dewline.fetch.response import Response
from dewline.indexer.pipeline import update_derived_data
from dewline.jobs import run_to_completion
from dewline.model.messages import FetchRequest
from dewline.model.settings import Settings
from dewline.model.sources import SourceRequest
from dewline.model.units import DAY, HOUR
from dewline.spider.response_parser import parse_response
from dewline.store.data_directory import DataDirectory
from dewline.writer.client import open_session

PAGES_PER_SITE = 100
WORDS = [f"{a}{b}{c}" for a in "bdfgklmnprst" for b in ("a", "ei", "o", "u") for c in "lmnrstx"]


def generate_response(request, now):
    site, name = request.url.split("/")[2:]
    if name in ("sitemap.xml", "llms.txt"):
        return 404, {}, ""
    number, rng = int(name or 0), random.Random(request.url)
    text = "".join(f"<p>{' '.join(rng.choices(WORDS, k=60))}.</p>" for _ in range(6))
    links = range(1, PAGES_PER_SITE) if number == 0 else rng.sample(range(1, PAGES_PER_SITE), 5)
    headers = {}
    if number % 10 < 5:
        headers["ETag"] = '"1"'
        if request.etag:
            return 304, headers, ""
    elif number % 10 < 9:
        text += (
            f"<p>Last updated {datetime.fromtimestamp(now, UTC):%d %B %Y}</p>"
            f"<p>{int(now / 600) % 10**6:,} views</p><p>Request {random.randbytes(12).hex()}</p>"
            f"<p>Sponsored: {' '.join(random.choices(WORDS, k=5))}</p>"
        )
    else:
        edition = random.Random(f"{request.url} {int(now / (30 * DAY) + rng.random())}")
        text += f"<p>{' '.join(edition.choices(WORDS, k=20))}.</p>"
    menu = "".join(f'<a href="/{link}">page {link}</a>' for link in links)
    return 200, headers, f"<title>{site} {number}</title><main>{text}</main><nav>{menu}</nav>"


def simulate_fetch(writer, page, now):
    request = FetchRequest(page.id, page.url, page.role)
    writer.ingest.prepare_request(page, request, now)
    status, headers, body = generate_response(request, now)
    headers = CIMultiDictProxy(CIMultiDict({"Content-Type": "text/html", **headers}))
    head = "".join(
        [f"HTTP/1.1 {status} \r\n", *(f"{k}: {v}\r\n" for k, v in headers.items()), "\r\n"]
    )
    response = Response(page.url, now, status, headers, head.encode(), body.encode())
    return writer.ingest.process_fetch_result(
        page, parse_response(request, response, writer.settings), now
    )


def get_memory_mb():
    """Return anonymous memory, which excludes the memory-mapped database file."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) / 1000


def print_report(writer, day, outcomes):
    run_to_completion(writer.maintenance.run_maintenance())
    writer.commit()
    indexer = multiprocessing.get_context("spawn").Process(
        target=update_derived_data, args=(writer.data_directory, writer.settings)
    )
    indexer.start()
    indexer.join()
    db = writer.database.db
    db.execute("COMMIT")
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    db.execute("BEGIN IMMEDIATE")
    versions = db.execute("SELECT count(*) FROM versions").fetchone()[0]
    revisit_bytes = db.execute("SELECT total(length) FROM captures WHERE revisit").fetchone()[0]
    body_bytes = DataDirectory(writer.data_directory.warc).compute_size() - revisit_bytes
    database_bytes = writer.data_directory.database.stat().st_size
    sizes = (
        body_bytes,
        revisit_bytes,
        database_bytes,
        DataDirectory(writer.data_directory.derived).compute_size(),
    )
    counts = outcomes.total(), outcomes["NOISE"], outcomes["CHANGED"], versions
    print(
        f"{day:4}", *(f"{n:9,}" for n in counts), *(f"{n / 1e6:9.1f}" for n in sizes),
        f"{get_memory_mb():9.1f}", flush=True,
    )  # fmt: skip


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=10_000)
    parser.add_argument("--days", type=int, default=90)
    args = parser.parse_args()
    random.seed(1)
    names = "fetches", "noise", "changes", "versions", "bodies MB", "log MB", "db MB"
    print(" day", *(f"{name:>9}" for name in (*names, "index MB", "memory MB")))
    with TemporaryDirectory() as path, open_session(DataDirectory(path), Settings()) as writer:
        # SQLite's cache has a limit too, but would take a larger database than this to reach it.
        writer.database.db.execute("PRAGMA cache_size = -4000")
        sites = range(args.pages // PAGES_PER_SITE)
        writer.sources.add_sources([SourceRequest(url=f"https://site{n}.example/") for n in sites])
        start, outcomes = time.time(), Counter()
        for hour in range(24 * args.days + 1):
            now = start + hour * HOUR
            while pages := writer.database.select_pages("due <= ? LIMIT 500", now):
                outcomes.update(simulate_fetch(writer, page, now).name for page in pages)
            if hour % 6 == 0:
                writer.scheduler.rebalance_sample(now)
                writer.commit()
            if hour % (24 * 15) == 0:
                print_report(writer, hour // 24, outcomes)


if __name__ == "__main__":
    main()
