"""CPU time that the URL server spends on ingesting one page of a first crawl.

    python bench/write_path.py DIRECTORY... [--profile]

Each directory holds the HTML files of one site. Responses are parsed outside the measurement, as
spiders do, and pass through the real frontier, write path, WARC writer and commits.
"""

import argparse
import cProfile
import pstats
import time
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from multidict import CIMultiDict, CIMultiDictProxy

from dewline.fetch.response import Response
from dewline.model.messages import FetchRequest
from dewline.model.settings import Settings
from dewline.model.sources import SourceRequest
from dewline.spider.response_parser import parse_response
from dewline.store.data_directory import DataDirectory
from dewline.urls.normalize import get_path
from dewline.writer.client import open_session

BATCH_SIZE, COMMIT_INTERVAL = 16, 250
HEADERS = CIMultiDictProxy(CIMultiDict({"Content-Type": "text/html"}))


def fetch_file(directory, page, settings):
    path = directory / get_path(page.url).partition("?")[0].lstrip("/")
    path = path / "index.html" if path.is_dir() else path
    status, body = (200, path.read_bytes()) if path.is_file() else (404, b"")
    head = f"HTTP/1.1 {status} \r\n\r\n".encode()
    response = Response(page.url, time.time(), status, HEADERS, head, body)
    return parse_response(FetchRequest(page.id, page.url, page.role), response, settings)


def crawl_directory(session, directory, origin, profiler):
    """Crawl `directory` as `origin`. Return the page count and the CPU seconds of the writer."""
    session.sources.add_sources([SourceRequest(url=f"{origin}/")])
    host, ingest = session.frontier.hosts.find_host(origin), session.ingest
    page_count, cpu_seconds = 0, 0.0
    while page_ids := session.frontier.take_due_pages(host, BATCH_SIZE, time.time()):
        pages = session.database.get_pages(page_ids).values()
        results = {page.id: fetch_file(directory, page, session.settings) for page in pages}
        del pages  # so that they are loaded within the measurement
        started_at = time.process_time()
        with profiler:
            for page in map(session.database.get_page, page_ids):
                ingest.apply_fetch_filters(page, time.time())
                ingest.process_fetch_result(page, results[page.id], time.time())
                page_count += 1
                if page_count % COMMIT_INTERVAL == 0:
                    session.commit()
        cpu_seconds += time.process_time() - started_at
    return page_count, cpu_seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", type=Path, nargs="+")
    parser.add_argument("--profile", action="store_true")
    args = parser.parse_args()
    profiler = cProfile.Profile(time.process_time) if args.profile else nullcontext()
    with TemporaryDirectory() as path, open_session(DataDirectory(path), Settings()) as session:
        for index, directory in enumerate(args.directories):
            origin = f"https://site{index}.example"
            page_count, cpu_seconds = crawl_directory(session, directory, origin, profiler)
            microseconds = cpu_seconds / page_count * 1e6
            print(f"{directory.name}: {page_count:,} pages, {microseconds:.0f} µs each")
    if args.profile:
        pstats.Stats(profiler).sort_stats("cumulative").print_stats(70)


if __name__ == "__main__":
    main()
