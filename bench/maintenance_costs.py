"""What export, verify and retention cost, on a collection with past versions.

python bench/maintenance_costs.py SCRATCH [--pages 100000]
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import dewline
from dewline.jobs import run_to_completion
from dewline.model.document import Document
from dewline.model.packing import compute_content_hash, pack_document
from dewline.model.pages import Priority
from dewline.model.reasons import INDEXED
from dewline.model.states import Role
from dewline.store.warc import records
from dewline.writer.client import open_session

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"
RETENTION = '[retention]\nmax_age = "1h"\n'


def generate_collection(data_directory, pages, edited):
    """Write `pages` pages of 150 words directly to the database.

    One in `edited` has two versions.
    """
    shutil.rmtree(data_directory, ignore_errors=True)
    rng = random.Random(1)
    words = ["".join(rng.choices("abcdefghijklmnop", k=6)) for _ in range(5000)]
    with (
        dewline.open(data_directory) as collection,
        open_session(collection.data_directory, collection.settings) as writer,
    ):
        for days_ago, step in ((9, 1), (8, edited)):
            for number in range(0, pages, step):
                text = " ".join(rng.choices(words, k=150))
                store_page(writer, number, text, time.time() - days_ago * 86400)
                if number % 5000 == 0:
                    writer.commit()
        writer.commit()


def store_page(writer, number, text, at):
    url, database = f"http://localhost:{1000 + number % 1000}/{number}", writer.database
    arguments = {"source": None, "role": Role.PAGE, "via": None, "priority": Priority.BACKLOG}
    writer.frontier.add_url(url, **arguments, backlog=True, now=at, due=None)
    page, document = database.find_page(url), Document(title=f"Page {number}", text=text)
    body = f"<title>{document.title}</title><main><p>{text}</p></main>".encode()
    record = records.build_response(url, at, HEAD, body, compressed=False)
    capture = writer.warc_writer.append(record, page=page.id, at=at, status=200)
    database.add_version(
        page, pack_document(document), compute_content_hash(document), at=at, capture=capture
    )
    database.set_state(page, INDEXED)
    database.save_page(page)


def measure_command(data_directory, *words):
    """Print a command's CPU time and its peak anonymous memory."""
    command = [sys.executable, "-m", "dewline", *map(str, words), "--data", data_directory]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while not (wait_result := os.wait4(process.pid, os.WNOHANG))[0]:
        with suppress(OSError, IndexError):
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max(peak, int(status.split("RssAnon:")[1].split()[0]))
        time.sleep(0.05)
    assert wait_result[1] == 0, f"{words} failed"
    seconds = wait_result[2].ru_utime + wait_result[2].ru_stime
    print(
        f"{' '.join(map(str, words[:3])):40.40} {seconds:7.2f} s CPU {peak / 1000:5.0f} MB",
        flush=True,
    )


def measure_costs(scratch_directory, pages):
    data_directory = scratch_directory / "costs"
    generate_collection(data_directory, pages, edited=4)
    measure_command(data_directory, "export")
    measure_command(data_directory, "changes")
    measure_command(data_directory, "verify")
    if pages <= 100_000:
        shutil.rmtree(scratch_directory / "files", ignore_errors=True)
        measure_command(data_directory, "export", "--format", "markdown")
        measure_command(data_directory, "export", "--to", scratch_directory / "files")
        measure_command(data_directory, "export", "--to", scratch_directory / "files")
    (data_directory / "dewline.toml").write_text(RETENTION)
    with dewline.open(data_directory) as collection:
        before, longest = collection.data_directory.compute_size(), 0.0
        with open_session(collection.data_directory, collection.settings) as writer:
            writer.run_state.is_crawling = True
            started_at = stepped = committed = time.process_time()
            for _ in writer.maintenance.run_maintenance():
                if time.process_time() > committed + 0.025:  # as the scheduling loop would
                    writer.commit()
                    committed = time.process_time()
                longest, stepped = max(longest, time.process_time() - stepped), time.process_time()
            writer.commit()
            freed = 1 - collection.data_directory.compute_size() / before
            writer.run_state.is_crawling = False
            run_to_completion(writer.maintenance.run_maintenance())
            writer.commit()
        at_end = 1 - collection.data_directory.compute_size() / before
    print(f"retention of a fifth of the versions: {stepped - started_at:.1f} s CPU, ", end="")
    print(f"longest step {1000 * longest:.0f} ms, {freed:.1%} of {before / 1e6:,.0f} MB freed")
    print(f"{at_end:.1%} freed once a crawl has ended")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--pages", type=int, default=100_000)
    options = parser.parse_args()
    measure_costs(options.scratch, options.pages)
