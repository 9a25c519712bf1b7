"""Recovery from kills, deleted files, a full disk and clock changes."""

import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from support import Reply, rerun_in_namespace, search_urls, skip_unless, start_dewline, wait_until
from warcio.archiveiterator import ArchiveIterator

QUIET = {"stderr": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}


def add_page_tree(site, count):
    rng = random.Random(1)
    for n in range(count):
        words = " ".join(f"w{rng.randrange(9999)}x" for _ in range(30))
        links = [f"/{child}" for child in (2 * n + 1, 2 * n + 2) if child < count]
        site.add_page(f"/{n}" if n else "/", f"Tree {n}", words, links, wait=0.004)
    return site.url


def find_child_processes(process, module):
    skip_unless(Path("/proc/self/cmdline").exists(), "there is no /proc")
    ids = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return [int(id_) for id_ in ids if module in Path(f"/proc/{id_}/cmdline").read_text()]


def test_repeated_kills_lose_no_page_and_leave_valid_warc_files(site, collection, data_directory):
    url = add_page_tree(site, 300)
    for progress in (3, 60, 130, 200):
        with start_dewline("crawl", url, "--data", data_directory, **QUIET):
            wait_until(lambda progress=progress: len(site.requests) > progress)

    assert collection.crawl().indexed == 300

    assert collection.search("tree").total == 300
    archived = []
    for path in (data_directory / "warc").iterdir():
        with path.open("rb") as file:
            archived += [
                record.rec_headers["WARC-Target-URI"]
                for record in ArchiveIterator(file, check_digests="raise")
                if b"Tree" in record.raw_stream.read()
            ]
    assert len(archived) == len(set(archived)) == 300


def test_status_detects_running_crawler_by_lock_not_pid(site, collection, data_directory):
    site.add_page("/", "Slow", wait=20)
    with start_dewline("crawl", site.url, "--data", data_directory, **QUIET) as crawler:
        wait_until(lambda: "/" in site.paths and collection.status().crawl)
        os.killpg(crawler.pid, signal.SIGSTOP)
        live = data_directory / "run" / "live.json"
        status = json.loads(live.read_text())
        live.write_text(json.dumps(status | {"pid": 2**30}))  # as if it were in a container

        assert collection.status().crawl
    live.write_text(json.dumps(status | {"pid": os.getpid()}))

    assert collection.status().crawl is None


@pytest.mark.parametrize("module", ["spider.worker", "indexer.pipeline"])
def test_killed_child_process_is_replaced(site, collection, data_directory, module):
    with start_dewline(
        "crawl", add_page_tree(site, 200), "--data", data_directory, **QUIET
    ) as crawler:
        wait_until(lambda: len(site.requests) > 20)
        os.kill(find_child_processes(crawler, module)[0], signal.SIGKILL)

        assert crawler.wait() == 0
    assert collection.search("tree").total == 200


def test_crawl_delay_allows_for_request_of_killed_spider(site, data_directory):
    site.set_robots_txt("User-agent: *\nCrawl-delay: 4")
    site.routes["/robots.txt"].wait = 0.4
    site.fallback = Reply(status=404, wait=0.7)
    with start_dewline(
        "crawl", site.url, "--workers", 1, "--data", data_directory, **QUIET
    ) as crawler:
        wait_until(lambda: site.requests)
        [spider] = find_child_processes(crawler, "spider.worker")
        wait_until(lambda: len(site.requests) == 2)
        os.kill(spider, signal.SIGKILL)
        wait_until(lambda: len(site.requests) == 3)

    assert site.requests[2].start - site.requests[1].answered >= 4


def test_crawl_delay_survives_kill(site, collection, data_directory):
    site.set_robots_txt("User-agent: *\nCrawl-delay: 2")
    site.add_page("/", "Home", wait=0.2)
    with start_dewline("crawl", site.url, "--data", data_directory, **QUIET):
        wait_until(lambda: "/" in site.paths)

    collection.crawl(max_pages=1)

    assert site.requests[2].start - site.requests[1].start >= 2


def test_deleted_index_is_rebuilt_without_requests(site, collection, data_directory):
    collection.crawl(site.add_page("/", "Hyssop"))
    site.requests.clear()
    shutil.rmtree(data_directory / "derived")

    collection.crawl()

    assert search_urls(collection, "hyssop") and site.paths == []


def test_clock_set_back_does_not_postpone_fetches(site, collection, data_directory):
    site.add_page("/", "Home", links=["/next"])
    collection.crawl(site.url, max_pages=1)
    year = 365 * 86400
    with (
        closing(sqlite3.connect(data_directory / "record.db")) as db,
        db,
    ):  # as if it ran a year ahead
        db.execute("UPDATE pages SET due = due + ?", [year])
        db.execute("UPDATE hosts SET ready_at = ready_at + ?", [year])
        db.execute("UPDATE meta SET value = ? WHERE name = 'clock'", [time.time() + year])

    collection.crawl()

    assert "/next" in site.paths


def test_full_disk_stops_crawl_without_data_loss(request, site, run_cli, data_directory, tmp_path):
    if not rerun_in_namespace(request, "mount"):
        return
    data_directory.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=210m", "tmpfs", data_directory], check=True)
    run_cli("crawl", add_page_tree(site, 20), "--delay", 0, "--max-pages", 5)
    lines = tmp_path / "pages.jsonl"
    pages = ({"url": site / f"i{n}", "text": os.urandom(2000).hex()} for n in range(1000))
    lines.write_text("\n".join(map(json.dumps, pages)))
    with (data_directory / "ballast").open("wb") as ballast:
        os.posix_fallocate(ballast.fileno(), 0, shutil.disk_usage(data_directory).free - 1_000_000)

    assert "less than 200 MB free" in run_cli("crawl", "--delay", 0).stderr
    assert "disk is full" in run_cli("import", lines, code=1).stderr
    assert run_cli("search", "tree", "--json").json["total"] == 5

    (data_directory / "ballast").unlink()
    assert run_cli("crawl", "--delay", 0, "--json").json["indexed"] == 20
    run_cli("verify")
