"""Request rate over many slow hosts with the default delay, one of which never responds.

python bench/wide.py [--hosts 1000] [--seconds 40]

Politeness allows each host one request in its response time plus the larger of a second and five
response times. The rate is taken from the server's log, leaving out the first five seconds.
"""

import argparse
import subprocess
import tempfile
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import generated_web
from isolation import DEWLINE, enter_network_namespace

RESPONSE_TIME = 0.2

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--hosts", type=int, default=1000)
parser.add_argument("--seconds", type=int, default=40)
args = parser.parse_args()
enter_network_namespace()
with tempfile.TemporaryDirectory() as name:
    directory = Path(name)
    with generated_web.serve_hosts(directory, args.hosts, 200, RESPONSE_TIME, stall=True) as seeds:
        options = ["--seeds", seeds, "--max-time", str(args.seconds), "--data", directory / "data"]
        subprocess.run([DEWLINE, "crawl", *options], check=True)
    by_host = defaultdict(list)
    for host, _, arrived, answered in generated_web.read_request_log(directory):
        by_host[host].append((arrived, answered))

violations = sum(
    following - answered < max(1.0, 5 * (answered - arrived))
    for visits in by_host.values()
    for (arrived, answered), (following, _) in pairwise(sorted(visits))
)
times = sorted(arrived for visits in by_host.values() for arrived, _ in visits)
start, end = times[0] + 5, times[-1] - 1
rate = sum(start <= time < end for time in times) / (end - start)
allowed = (args.hosts - 1) / (RESPONSE_TIME + max(1.0, 5 * RESPONSE_TIME))
print(f"{rate:.0f} requests/s of {allowed:.0f} allowed ({rate / allowed:.1%})")
cycles = [
    (answered - arrived, following - answered - 5 * (answered - arrived))
    for visits in by_host.values()
    for (arrived, answered), (following, _) in pairwise(sorted(visits))
    if start <= following < end
]
response_time, slack = (1000 * fmean(column) for column in zip(*cycles, strict=True))
print(f"mean response time {response_time:.0f} ms; {slack:.0f} ms waited beyond the crawl delay")
print(f"{violations} violations in {len(times):,} requests")
