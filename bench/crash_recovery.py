"""kill -9 the whole process group at random moments, and see that nothing committed is lost.

python bench/crash_recovery.py [--kills 25] [--seed 1] [--release DEWLINE] [JOB ...]

The jobs are crawl, import, rebuild, retention, backup, reextraction, rendering and migration. The
last needs `--release`, the executable of a release that stores an older format.

Each job is killed that many times, and restarted after each kill. No process may outlive a kill.
Whenever the job gets to its end, its result must equal that of an unbroken run, and pass `verify`
and warcio's checker.
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import generated_web
from isolation import DEWLINE, enter_network_namespace

import dewline
from dewline.urls.normalize import get_host

HOST_COUNT = 20
WARCIO = str(Path(DEWLINE).with_name("warcio"))
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}


def run_command(command, timeout=None, executable=DEWLINE):
    """Run `command`, and kill it after `timeout` seconds. Return True if it finished in time."""
    with subprocess.Popen([executable, *map(str, command)], start_new_session=True, **QUIET) as job:
        try:
            _, errors = job.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(job.pid, signal.SIGKILL)
            return False
    assert job.returncode == 0, errors.decode()
    return True


def list_process_ids():
    """Return the live processes of this network namespace. Chromium has its own process group."""
    namespace, process_ids = Path("/proc/self/ns/net").readlink(), set()
    for link in Path("/proc").glob("[0-9]*/ns/net"):
        with suppress(OSError):
            if link.readlink() == namespace:
                process_ids.add(int(link.parts[2]))
    return process_ids


def wait_for_exit(expected_ids, timeout=20):
    deadline = time.monotonic() + timeout
    while survivors := list_process_ids() - expected_ids:
        assert time.monotonic() < deadline, f"processes {survivors} outlived the kill"
        time.sleep(0.02)


def count_indexed(data):
    with dewline.open(data) as collection:
        return collection.status().indexed if collection.data_directory.exists() else 0


def verify_and_snapshot(data):
    """Verify the data directory, and return its page texts and version count."""
    run_command(["verify", "--data", data])
    subprocess.run([WARCIO, "check", *(data / "warc").glob("*.gz")], check=True)
    with dewline.open(data) as collection:
        pages = {page.url: page.text for page in collection.export()}
        assert collection.search("kind:other").total == len(pages)
        versions = sum(len(collection.versions(url)) for url in pages)
    return pages, versions


def write_lines(path, version):
    rng, sentences = random.Random(version), generated_web.Pages(1, 1).sentences
    with path.open("w") as file:
        for n in range(6000):
            url, text = f"https://site{n % 50}.example/{n}", " ".join(rng.choices(sentences, k=12))
            line = {"url": url, "title": text[:30], "text": text, "published": "2020-01-01"}
            print(json.dumps(line | {"kind": "other"}), file=file)
    return path


def run_with_kills(name, command, initial_data, work_directory, kills, rng):
    """Run `command` with `kills` random SIGKILLs.

    Each round starts from a copy of `initial_data`, if given.
    """
    data, copy = work_directory / "data", work_directory / "copy"
    result, command = copy if name == "backup" else data, [*command, "--data", data]

    def reset_data():
        for directory in (data, copy):
            shutil.rmtree(directory, ignore_errors=True)
        if initial_data:
            shutil.copytree(initial_data, data)

    reset_data()
    started = time.monotonic()
    run_command(command)
    baseline_seconds, expected = time.monotonic() - started, verify_and_snapshot(result)
    killed = rounds = 0
    own_process_ids = list_process_ids()
    while killed < kills:
        reset_data()
        committed, finished = 0, False
        for _ in range(min(4, kills - killed)):
            if finished := run_command(command, timeout=rng.uniform(0.1, 0.8) * baseline_seconds):
                break
            killed += 1
            wait_for_exit(own_process_ids)
            if name != "migration":  # opening the collection would complete it
                assert count_indexed(data) >= committed
                committed = count_indexed(data)
            if finished := name == "backup" and (copy / "FORMAT").exists():
                break
        finished or run_command(command)
        assert verify_and_snapshot(result) == expected
        rounds += 1
    print(f"{name}: {killed} kills in {rounds} rounds; each ended with {len(expected[0]):,} pages")


def prepare_jobs(work_directory, seeds, release):
    """Return each job's command, and the data directory that it starts from."""
    lines, full = write_lines(work_directory / "first.jsonl", 1), work_directory / "full"
    for version in (lines, write_lines(work_directory / "second.jsonl", 2)):
        run_command(["import", version, "--data", full])
    aged = shutil.copytree(full, work_directory / "aged")
    (aged / "dewline.toml").write_text('[retention]\nmax_age = "1s"\n')
    crawl, crawled = ["crawl", "--seeds", seeds, "--delay", 0], work_directory / "crawled"
    run_command([*crawl, "--data", crawled])
    hosts = [get_host(url) for url in seeds.read_text().split()]
    (crawled / "dewline.toml").write_text(
        "".join(f'[site."{host}"]\nexclude_selector = "p:last-child"\n' for host in hosts)
    )
    rendered = ["crawl", generated_web.get_host_url(0), "--render", "always", "--delay", 0]
    jobs = {
        "crawl": (crawl, None),
        "import": (["import", lines], None),
        "rebuild": (["rebuild"], full),
        "retention": (["crawl"], aged),
        "backup": (["backup", work_directory / "copy"], full),
        "reextraction": (["crawl"], crawled),
        "rendering": (rendered, None),
    }
    if release:
        run_command([*crawl, "--data", work_directory / "released"], executable=release)
        jobs["migration"] = ["status"], work_directory / "released"
    return jobs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*")
    parser.add_argument("--kills", type=int, default=25)
    parser.add_argument("--release", metavar="DEWLINE")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    enter_network_namespace()
    with tempfile.TemporaryDirectory() as name:
        work_directory = Path(name)
        with generated_web.serve_hosts(work_directory, HOST_COUNT, pages=150) as seeds:
            jobs = prepare_jobs(work_directory, seeds, args.release)
            for job in args.jobs or jobs:
                rng = random.Random(args.seed)
                run_with_kills(job, *jobs[job], work_directory, args.kills, rng)


if __name__ == "__main__":
    main()
