"""Measure the rate and peak memory of `dewline import`.

    python bench/import_rate.py PAGES DEWLINE [DEWLINE ...] [--runs N] [--days N]

Each DEWLINE is an executable; their runs alternate, and the medians are printed. The JSON Lines
input has one site for every 50 pages. A page has 150 words that follow Zipf's law, and ten links to
pages of other sites in the file. Pages are undated, so all are in the charts' current window,
unless `--days` spreads their dates over that many days. Memory is the peak of the summed
proportional set sizes of all processes, sampled five times a second. Linux only.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from contextlib import suppress
from itertools import accumulate, islice, product
from pathlib import Path

WORD_COUNT, LINK_COUNT, PAGES_PER_SITE = 150, 10, 50
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
VOCABULARY = ["".join(word) for word in islice(product(SYLLABLES, repeat=3), 0, 300_000, 6)]


def generate_pages(count, days):
    rng, site_count, now = random.Random(7), max(2, count // PAGES_PER_SITE), time.time()
    weights = list(accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))

    def get_url(number):
        return f"https://site{number % site_count}.example/pages/{number}"

    for number in range(count):
        words = rng.choices(VOCABULARY, cum_weights=weights, k=WORD_COUNT)
        candidates = iter(lambda: rng.randrange(count), None)
        targets = (target for target in candidates if (target - number) % site_count)
        yield {
            "url": get_url(number),
            "title": " ".join(words[:6]),
            "text": ". ".join(" ".join(words[n : n + 12]) for n in range(6, WORD_COUNT, 12)),
            "links": [get_url(target) for target in islice(targets, LINK_COUNT)],
        } | ({"published": int(now - days * 86400 * (1 - number / count))} if days else {})


def read_tree_memory(pid):
    """Return the proportional set size of process `pid` and its descendants, in bytes."""
    with suppress(OSError, IndexError):  # the process has exited
        size = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        children = [child for path in lists for child in path.read_text().split()]
        return 1024 * size + sum(map(read_tree_memory, children))
    return 0


def measure_import(executable, path):
    """Return the wall-clock seconds, CPU seconds and peak bytes of one import."""
    with tempfile.TemporaryDirectory(dir=path.parent) as directory:
        before, start, peak = os.times(), time.perf_counter(), 0
        command = [executable, "import", path, "--data", Path(directory, "data")]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.returncode is None:
                peak = max(peak, read_tree_memory(process.pid))
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.2)
        if process.returncode:
            raise SystemExit(f"{executable} exited with status {process.returncode}")
        return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4]), peak


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("pages", type=int)
    parser.add_argument("executables", nargs="+", metavar="dewline")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--days", type=float, default=0)
    args = parser.parse_args()
    results = {executable: [] for executable in args.executables}
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "pages.jsonl")
        with path.open("w") as file:
            file.writelines(f"{json.dumps(p)}\n" for p in generate_pages(args.pages, args.days))
        for executable in args.executables * args.runs:
            results[executable].append(measure_import(executable, path))
    print(f"{'pages/s':>8}{'CPU ms/page':>13}{'peak MB':>9}")
    for executable, runs in results.items():
        seconds, cpu_seconds, peak = map(statistics.median, zip(*runs, strict=True))
        rate, cost = args.pages / seconds, 1000 * cpu_seconds / args.pages
        print(f"{rate:>8.0f}{cost:>13.2f}{peak / 1e6:>9.0f}  {executable}")


if __name__ == "__main__":
    main()
