"""A long crawl of a generated web: whether the rate holds, and what it costs in memory and disk.

python bench/long_crawl.py DIRECTORY [--hosts 5000] [--pages 200]

The collection is left in DIRECTORY/data. Memory is the anonymous resident memory of all the
crawler's processes together, sampled each second. The web server shares the same cores.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path

import generated_web
from isolation import DEWLINE, enter_network_namespace


def get_memory_per_process(pid):
    """Return the anonymous resident memory, in MB, of `pid` and each of its descendants."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return []
    own = sum(int(line.split()[1]) for line in lines if line.startswith("RssAnon")) // 1000
    return [own, *(size for child in children for size in get_memory_per_process(child))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--hosts", type=int, default=5000)
    parser.add_argument("--pages", type=int, default=200)
    args = parser.parse_args()
    enter_network_namespace()
    args.directory.mkdir(parents=True)
    data, peak = args.directory / "data", []
    with generated_web.serve_hosts(args.directory, args.hosts, args.pages) as seeds:
        options = ["--seeds", seeds, "--delay", "0", "--max-time", "1h", "--data", data]
        started = time.monotonic()
        with subprocess.Popen([DEWLINE, "crawl", *options]) as crawler:
            while crawler.poll() is None:
                peak = max(peak, get_memory_per_process(crawler.pid), key=sum)
                time.sleep(1)
        seconds = time.monotonic() - started
    status = json.loads(subprocess.check_output([DEWLINE, "status", "--json", "--data", data]))
    pages = status["indexed"]
    times = [
        arrived
        for _, path, arrived, _ in generated_web.read_request_log(args.directory)
        if ".html" in path
    ]
    tenth = len(times) // 10
    rates = [tenth / (times[(n + 1) * tenth - 1] - times[n * tenth]) for n in range(10)]
    print(f"{pages:,} pages in {seconds:.0f} s")
    print("by tenths:", *map(round, rates), f"(last over first: {rates[-1] / rates[0]:.0%})")
    print(f"peak memory: {sum(peak)} MB, as {peak}")
    for part in ("warc", "record.db", "derived", "."):
        paths = [data / part, *(data / part).rglob("*")]
        size = sum(path.stat().st_size for path in paths if path.is_file())
        print(f"disk, {part}: {size / pages:,.0f} bytes a page")


if __name__ == "__main__":
    main()
