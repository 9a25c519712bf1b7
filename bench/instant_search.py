"""Latency of prefix search over HTTP, beside Meilisearch on the same sections.

    python bench/instant_search.py COLLECTION QUERIES MEILISEARCH_BINARY

QUERIES is the output of bench/docqueries.py. Each identifier and heading is cut off at a random
length of at least three characters, and is sent once to each server, alternately, over a kept-alive
connection. Both return ten results with highlighted snippets. Needs Linux.
"""

import argparse
import json
import random
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from statistics import quantiles
from urllib.parse import urlencode

from isolation import enter_network_namespace
from relevance import read_jsonl
from search_load import get_cpu_seconds, run_server

import dewline
from dewline.model.sections import get_sections
from dewline.store.database import open_database
from dewline.store.reader import CrawlDbReader

DEWLINE_PORT, MEILISEARCH_PORT = 8600, 7700
WARM_UP_COUNT = 100
MEILISEARCH_OPTIONS = {
    "limit": 10,
    "attributesToRetrieve": ["url", "title", "heading"],
    "attributesToCrop": ["text"],
    "attributesToHighlight": ["title", "heading", "text"],
    "cropLength": 40,
}


def iter_section_records(collection_path):
    with (
        dewline.open(collection_path) as collection,
        closing(CrawlDbReader(open_database(collection.data_directory))) as crawl_db,
    ):
        for page in crawl_db.scan_pages("state = 'indexed'"):
            document = crawl_db.get_document(page)
            for section in get_sections(document):
                yield {
                    "id": f"{page.id}-{section.index}",
                    "url": section.get_url(page.url),
                    "title": document.title,
                    "heading": section.heading,
                    "fragment": section.fragment,
                    "text": section.text,
                }


def send_request(connection, method, path, body=None, headers=None):
    headers = {"Content-Type": "application/json", **(headers or {})}
    connection.request(method, path, body and json.dumps(body).encode(), headers)
    response = connection.getresponse()
    content = response.read()
    if response.status >= 300:
        raise SystemExit(f"{path}: {response.status} {content[:200]}")
    return content


@contextmanager
def run_meilisearch(binary, directory, collection_path):
    """Yield its PID. The sections are indexed unless `directory` already has them."""
    command = [binary, "--no-analytics", "--log-level", "ERROR"]
    with (
        subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL) as server,
        closing(HTTPConnection("127.0.0.1", MEILISEARCH_PORT)) as connection,
    ):
        try:
            for _ in range(600):
                with suppress(ConnectionError):
                    connection.connect()
                    break
                time.sleep(0.1)
            if not json.loads(send_request(connection, "GET", "/indexes"))["results"]:
                settings = {"searchableAttributes": ["heading", "fragment", "title", "text"]}
                send_request(connection, "PATCH", "/indexes/docs/settings", settings)
                records = list(iter_section_records(collection_path))
                connection.close()
                send_request(connection, "POST", "/indexes/docs/documents?primaryKey=id", records)
            pending = "/tasks?statuses=enqueued,processing"
            while json.loads(send_request(connection, "GET", pending))["results"]:
                time.sleep(0.5)
            yield server.pid
        finally:
            server.terminate()


def generate_prefixes(cases):
    rng = random.Random(1)
    queries = [case["query"] for case in cases if case["kind"] != "typo"]
    prefixes = sorted({query[: rng.randint(3, max(len(query), 3))].strip() for query in queries})
    rng.shuffle(prefixes)
    return prefixes


def compare_latency(servers, prefixes):
    """`servers` maps a name to its PID and a function that sends one query."""
    latencies, cpu_start = {name: [] for name in servers}, {}
    for number, prefix in enumerate(prefixes):
        for name, (pid, search) in servers.items():
            if number == WARM_UP_COUNT:
                cpu_start[name] = get_cpu_seconds(pid)
            start = time.perf_counter()
            search(prefix)
            latencies[name].append(1000 * (time.perf_counter() - start))
    for name, (pid, _) in servers.items():
        timed = latencies[name][WARM_UP_COUNT:]
        percentiles = quantiles(timed, n=20)
        cpu_time = 1000 * (get_cpu_seconds(pid) - cpu_start[name]) / len(timed)
        print(
            f"{name:12} median {percentiles[9]:5.1f} ms, p95 {percentiles[18]:5.1f} ms, "
            f"mean CPU {cpu_time:4.1f} ms, {len(timed)} queries"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collection", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("meilisearch", type=Path)
    parser.add_argument("--keep", metavar="DIR", help="keep and reuse Meilisearch's index here")
    args = parser.parse_args()
    enter_network_namespace()
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        run_meilisearch(
            args.meilisearch.resolve(), args.keep or temporary_directory, args.collection
        ) as meilisearch_pid,
        run_server(args.collection, "--no-crawl") as dewline_pid,
        closing(HTTPConnection("127.0.0.1", DEWLINE_PORT)) as to_dewline,
        closing(HTTPConnection("127.0.0.1", MEILISEARCH_PORT)) as to_meilisearch,
    ):
        # The token lifts the visitor rate limit.
        headers = {"Authorization": f"Bearer {(args.collection / 'token').read_text().strip()}"}

        def search_dewline(prefix):
            path = f"/api/search?{urlencode({'q': prefix, 'prefix': 'true'})}"
            send_request(to_dewline, "GET", path, headers=headers)

        def search_meilisearch(prefix):
            body = {"q": prefix, **MEILISEARCH_OPTIONS}
            send_request(to_meilisearch, "POST", "/indexes/docs/search", body)

        servers = {
            "Dewline": (dewline_pid, search_dewline),
            "Meilisearch": (meilisearch_pid, search_meilisearch),
        }
        compare_latency(servers, generate_prefixes(read_jsonl(args.queries)))


if __name__ == "__main__":
    main()
