"""Change detection delay when real change histories are replayed through the scheduler.

    python bench/revisits.py DATA

DATA holds `changes/traces.jsonl.gz` and `blogs/posts.jsonl.gz`. The clock is simulated; the crawl
database, frontier and scheduler are the real ones. Each policy may make as many fetches as the
fixed schedule. A change that is undetected at the end is detected by the next scheduled fetch.
"""

import argparse
import gzip
import heapq
import json
from bisect import bisect_right
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from statistics import mean, quantiles
from tempfile import TemporaryDirectory

from dewline.freshness.changes.detector import Outcome
from dewline.model.pages import Priority
from dewline.model.reasons import INDEXED, Reason, Verdict
from dewline.model.settings import Settings
from dewline.model.sources import SourceRequest
from dewline.model.states import Role
from dewline.model.units import DAY, HOUR
from dewline.store.data_directory import DataDirectory
from dewline.writer.client import open_session

REBALANCE_INTERVAL = 12 * HOUR  # a crawl rebalances every minute, which would only slow the replay


def parse_iso_time(text):
    parsed = datetime.fromisoformat(text)
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()


def read_jsonl(path):
    with gzip.open(path, "rt") as lines:
        return [json.loads(line) for line in lines]


def load_terms_traces(data):
    """Change times by URL, and the span that they cover. Each service is a site."""
    traces, sites = read_jsonl(data / "changes/traces.jsonl.gz"), {}
    changes = {}
    for number, trace in enumerate(traces):
        site = sites.setdefault(trace["page"].partition("/")[0], len(sites))
        changes[f"https://site{site}.example/{number}"] = sorted(
            map(parse_iso_time, trace["changes"])
        )
    return changes, parse_iso_time(traces[0]["start"]), parse_iso_time(traces[0]["end"])


def load_feed_traces(data):
    """A feed changes with each post. Posts have a date but no time, so they are spread over it."""
    start, end = parse_iso_time("2020-01-01"), parse_iso_time("2025-01-01")
    changes = defaultdict(list)
    for number, post in enumerate(read_jsonl(data / "blogs/posts.jsonl.gz")):
        times = changes[f"https://{post['site']}/feed"]
        if "2020" <= post["published"] < "2025":
            times.append(parse_iso_time(post["published"][:10]) + number * 0.618034 % 1 * DAY)
    return {url: sorted(times) for url, times in changes.items()}, start, end


def has_changed(times, since, now):
    return bisect_right(times, now) > bisect_right(times, since)


def simulate_rule(changes, start, end, first, adapt):
    """Each page's visits when `adapt(interval, changed)` gives the next interval."""
    visits = {}
    for url, times in changes.items():
        visits[url], interval = [start], first
        while (last := visits[url][-1]) < end:
            visits[url].append(last + interval)
            interval = adapt(interval, has_changed(times, last, last + interval))
    return visits


def simulate_nutch(changes, start, end, fetches):
    """Simulate Nutch's adaptive schedule, with the maximum interval tuned to at most `fetches`
    fetches.
    """
    low, high = HOUR, 365 * DAY
    for _ in range(14):
        max_interval = (low * high) ** 0.5

        def adapt(interval, changed, max_interval=max_interval):
            return min(max(interval * (0.8 if changed else 1.4), HOUR), max_interval)

        visits = simulate_rule(changes, start, end, min(7 * DAY, max_interval), adapt)
        if count_revisits(visits) > fetches:
            low = max_interval
        else:
            high, best = max_interval, visits
    return best


def simulate_dewline(changes, start, end, budget, role):
    with (
        TemporaryDirectory() as path,
        open_session(DataDirectory(path), Settings(daily_budget=budget)) as writer,
    ):
        crawl_db, scheduler = writer.database, writer.scheduler
        if role is Role.FEED:
            writer.sources.add_sources(
                [SourceRequest(url=url, kind="blog", feed=True) for url in changes]
            )
        for url in changes:
            options = {"via": None, "priority": Priority.BACKLOG, "backlog": True, "now": start}
            writer.frontier.add_url(url, source=None, role=role, due=start, **options)
        pages = [crawl_db.find_page(url) for url in changes]
        for page in pages:
            page.due, page.first_seen = start, start
            crawl_db.set_state(page, Verdict(Reason.LISTING) if role is Role.FEED else INDEXED)
        visits, now = {url: [] for url in changes}, start
        while now < end:
            now = min(now + REBALANCE_INTERVAL, end)
            queue = [(max(p.due, now - REBALANCE_INTERVAL), p.id, p) for p in pages if p.due < now]
            heapq.heapify(queue)
            while queue:
                at, _, page = heapq.heappop(queue)
                fetch_times = visits[page.url]
                changed = fetch_times and has_changed(changes[page.url], fetch_times[-1], at)
                outcome = (
                    Outcome.CHANGED if changed else Outcome.SAME if fetch_times else Outcome.NEW
                )
                fetch_times.append(at)
                page.fetched = at
                scheduler.schedule_revisit(page, outcome, at, None)
                crawl_db.save_page(page)
                if page.due < now:
                    heapq.heappush(queue, (page.due, page.id, page))
            scheduler.rebalance_sample(now)
        return {page.url: [*visits[page.url], max(page.due, end)] for page in pages}


def count_revisits(visits):
    """Neither the first fetch nor the one after the end is a revisit within the span."""
    return sum(len(times) - 2 for times in visits.values())


def compute_delays(changes, visits):
    return [
        (visits[url][bisect_right(visits[url], at - 1e-3)] - at) / DAY
        for url, times in changes.items()
        for at in times
    ]


def compare_policies(name, changes, start, end, interval, role):
    fixed = simulate_rule(changes, start, end, interval, lambda same, _: same)
    budget = int(len(changes) * DAY / interval)
    policies = {
        f"every {interval / DAY:g} days": fixed,
        "Nutch's rule": simulate_nutch(changes, start, end, count_revisits(fixed)),
        "Dewline": simulate_dewline(changes, start, end, budget, role),
    }
    total = sum(map(len, changes.values()))
    print(f"{name}: {len(changes)} pages, {total:,} changes, daily_budget = {budget}")
    for policy, visits in policies.items():
        detection_delays = compute_delays(changes, visits)
        ratio = mean(detection_delays) / mean(compute_delays(changes, fixed))
        print(
            f"  {policy:16} {count_revisits(visits):7,} fetches   "
            f"delay: mean {mean(detection_delays):.3f} days "
            f"({ratio:.2f} of fixed), 95th percentile {quantiles(detection_delays, n=20)[-1]:.1f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    compare_policies("Terms and policies", *load_terms_traces(data), 7 * DAY, Role.PAGE)
    for interval in (12 * HOUR, 2 * DAY):
        compare_policies("Blog feeds, 2020 to 2024", *load_feed_traces(data), interval, Role.FEED)


if __name__ == "__main__":
    main()
