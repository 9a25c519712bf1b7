"""A head and two worker nodes, each in its own namespaces on a bridge. Run as root.

    python bench/cluster.py faults [--hosts 200] [--pages 60] [--cut 15]
    python bench/cluster.py relevance DATA/relevance [--shards 4]
    python bench/cluster.py costs [--hosts 200] [--pages 100]

`faults` cuts one node off with nftables and then kills the other, in the middle of a crawl with
the default settings. It compares the pages with those of a crawl on one machine, and reads the
web server's log for requests that came too soon. `relevance` compares a sharded index with a
single one. `costs` gives the CPU time that a page costs in each kind of process, and
the median time of a search.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import generated_web
from isolation import DEWLINE, enter_network_namespace

sys.path.append(str(Path(__file__).parent.parent / "tests" / "cluster"))
from ray_lab import ADDRESS, Lab, count_spiders_by_node, read_status_dict

RESPONSE_TIME = 0.2
MAX_CRAWL_SECONDS = 900
TIME_SEARCHES = """
import statistics, sys, time, dewline
with dewline.open(sys.argv[1]) as collection:
    titles = [found.title for found in collection.search("site:10.1.0.1", limit=100).results]
    times = []
    for title in titles:
        started = time.perf_counter()
        assert collection.search(" ".join(title.split()[:2])).results
        times.append(time.perf_counter() - started)
print(f"{statistics.median(times) * 1000:.1f} ms")
"""
KINDS = {
    "URL server": "-m dewline crawl",
    "spiders' driver": "driver spider_supervisor",
    "spiders": "ray::SpiderActor",
    "indexer": "dewline.indexer.pipeline",
    "shards' driver": "driver shard_manager",
    "shards": "ray::ShardActor",
    "Ray's own": "/ray/",
}


def start_cluster(lab):
    """The head holds the collection, and does no other work."""
    data = lab.directory / "head"
    data.mkdir()
    head = lab.add_machine().start_ray(cpus=0)
    return data, head, [lab.add_machine(hidden_paths=[data]).start_ray(cpus=1) for _ in range(2)]


def start_crawl(head, data, seeds, *options):
    options = ("--seeds", seeds, "--ray", ADDRESS, "--max-time", MAX_CRAWL_SECONDS, *options)
    return head.start(sys.executable, "-m", "dewline", "crawl", "--data", data, *options)


def export_pages(data):
    lines = subprocess.check_output([DEWLINE, "export", "--data", data], text=True).splitlines()
    return {(page["url"], page["text"]) for page in map(json.loads, lines)}


def faults(lab, args):
    total = args.hosts * args.pages
    with generated_web.serve_hosts(lab.directory, args.hosts, args.pages) as seeds:
        options = ["--seeds", seeds, "--delay", "0", "--data", lab.directory / "alone"]
        subprocess.run([DEWLINE, "crawl", *options], check=True)
    data, head, (first, second) = start_cluster(lab)
    with generated_web.serve_hosts(lab.directory, args.hosts, args.pages, RESPONSE_TIME) as seeds:
        crawler, started = start_crawl(head, data, seeds), time.monotonic()

        def wait_until(check, event):
            while not check():
                assert crawler.poll() is None, f"the crawl ended before this: {event}"
                time.sleep(0.2)
            seconds, pages = time.monotonic() - started, read_status_dict(data)["pages"]
            print(f"{seconds:5.0f} s {pages:7,} pages  {event}", flush=True)

        wait_until(lambda: len(count_spiders_by_node(data)) == 2, "both nodes are at work")
        wait_until(lambda: read_status_dict(data)["pages"] > total / 10, f"{first.name} is cut off")
        with first.partition_network():
            until = time.monotonic() + args.cut
            wait_until(lambda: time.monotonic() > until, "the partition ends")
        time.sleep(10)  # a node that Ray has declared dead exits when it reconnects
        if not first.find_processes("raylet/raylet"):
            first.start_ray(cpus=1)
            print(f"{'':22}Ray had given {first.name} up, so it is started again")
        before = read_status_dict(data)["pages"]
        wait_until(
            lambda: (
                len(count_spiders_by_node(data)) == 2
                and read_status_dict(data)["pages"] > before + total / 10
            ),
            f"{first.name} is back, and {second.name} is killed",
        )
        second.kill()
        assert crawler.wait() == 0
    by_host = defaultdict(list)
    for host, _, arrived, answered in generated_web.read_request_log(lab.directory):
        by_host[host].append((arrived, answered))
    delays = [
        (following - answered, max(1.0, 5 * (answered - arrived)))
        for requests in by_host.values()
        for (arrived, answered), (following, _) in pairwise(sorted(requests))
    ]
    violations = sum(pause < due for pause, due in delays)
    single_machine_pages, cluster_pages = export_pages(lab.directory / "alone"), export_pages(data)
    print(
        f"{len(cluster_pages):,} pages, {len(single_machine_pages):,} on one machine, "
        f"{len(single_machine_pages ^ cluster_pages)} differ"
    )
    print(f"{violations} violations in {sum(map(len, by_host.values())):,} requests")
    print(f"shortest pause {min(delays)[0]:.3f} s")
    return bool(violations or single_machine_pages != cluster_pages)


def relevance(lab, args):
    data, head, _ = start_cluster(lab)

    def scores(label):
        script = Path(__file__).absolute().with_name("relevance.py")
        names, row = head.run(sys.executable, script, args.data, "--keep", data).stdout.splitlines()
        if label == "one index":
            print(names)
        values = [float(value) for value in row.split()[1:]]
        print(f"{label:22}", *(f"{value:10.3f}" for value in values), flush=True)
        return values

    single = scores("one index")
    for directory in data.iterdir():
        (directory / "dewline.toml").write_text(f'ray = "{ADDRESS}"\nshards = {args.shards}')
        head.run_dewline("rebuild", "--data", directory)
        assert (directory / "shards.json").exists()
    sharded = scores(f"{args.shards} shards")
    largest = max(abs(one - many) for one, many in zip(single, sharded, strict=True))
    print(f"largest difference {largest:.3f}")
    return largest >= 0.01


def read_cpu_seconds(machines):
    """Return the CPU time of each process on `machines`, by PID and kind."""
    spaces, seconds = {machine.network for machine in machines}, {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "ns/net").readlink() in spaces:
                command = (process / "cmdline").read_text().replace("\0", " ")
                kind = next((kind for kind, sign in KINDS.items() if sign in command), None)
                user, system = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
                seconds[process.name, kind] = (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
    return Counter(seconds)


def costs(lab, args):
    data, head, workers = start_cluster(lab)
    (data / "dewline.toml").write_text("shards = 2")
    with generated_web.serve_hosts(lab.directory, args.hosts, args.pages) as seeds:
        crawler, samples = start_crawl(head, data, seeds, "--delay", 0), []
        for share in (0.25, 0.9):
            while (pages := read_status_dict(data)["pages"]) < share * args.hosts * args.pages:
                assert crawler.poll() is None, "the crawl was too short to measure"
                time.sleep(0.02)
            samples.append((pages, read_cpu_seconds([head, *workers])))
        assert crawler.wait() == 0
    (start, before), (end, after) = samples
    spent = Counter()
    for (_, kind), seconds in (after - before).items():
        spent[kind] += seconds
    for kind in KINDS:
        print(f"{kind:16} {spent[kind] / (end - start) * 1e6:6.0f} µs a page")
    for shards in (2, 0):
        (data / "dewline.toml").write_text(f"shards = {shards}")
        head.run_dewline("rebuild", "--data", data)
        median = head.run(sys.executable, "-c", TIME_SEARCHES, data).stdout.strip()
        print(f"a search with {shards} shards takes {median}")
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    benches = parser.add_subparsers(required=True)
    for bench, defaults in (
        (faults, {"hosts": 200, "pages": 60, "cut": 15}),
        (relevance, {"shards": 4}),
        (costs, {"hosts": 200, "pages": 100}),
    ):
        options = benches.add_parser(bench.__name__)
        options.set_defaults(bench=bench)
        for name, default in defaults.items():
            options.add_argument(f"--{name}", type=int, default=default)
        if bench is relevance:
            options.add_argument("data", type=lambda path: Path(path).absolute())
    args = parser.parse_args()
    os.environ["GENERATED_WEB_NETWORK"] = "10"
    enter_network_namespace()
    with Lab() as lab:
        return args.bench(lab, args)


if __name__ == "__main__":
    sys.exit(main())
