"""Do well-known events burst in a year of headlines?

    python bench/headlines.py DATA DIRECTORY [--events FILE] [--read DAYS] [--chart NAME]
        [--since DATE] [--seed N]

DATA holds headlines.jsonl.gz (`time`, `title`, `url`) and events.tsv (date, words, event). They are
imported into DIRECTORY, unless a collection is there. An event is found if one of its words is
among the top five bursts at midnight on one of the three following days. `--read` prints the charts
of some random days, for judging how many entries are real events. Nothing is fetched.

bench/headline_events.tsv lists 28 other events for `--events`. They are model-labelled, were
listed without a look at the headlines or charts, and nothing was tuned on them.
"""

import argparse
import csv
import gzip
import json
import random
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dewline

TOP = 5


def load_headlines(data):
    with gzip.open(data / "headlines.jsonl.gz", "rt") as file:
        return [json.loads(line) for line in file]


def import_headlines(collection, stories):
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        for story in stories:
            line = {"url": story["url"], "title": story["title"], "published": story["time"]}
            print(json.dumps(line | {"text": story["title"], "kind": "news"}), file=file)
        file.flush()
        collection.import_([Path(file.name)])


def parse_day(text):
    return datetime.fromisoformat(text[:10]).replace(tzinfo=UTC)


def find_rank(words, chart):
    ranks = (item.rank for item in chart.items if words & set(" ".join(item.words).split()))
    return next(ranks, None)


def score_events(collection, path):
    with path.open() as file:
        events = list(csv.DictReader(file, delimiter="\t"))
    found = 0
    for event in events:
        days = (parse_day(event["date"]) + timedelta(days=later) for later in (1, 2, 3))
        charts = (collection.trends("news-words", at=day) for day in days)
        ranks = [find_rank(set(event["words"].split()), chart) for chart in charts]
        found += any(rank and rank <= TOP for rank in ranks)
        print(event["date"], *(f"{rank or '-':>2}" for rank in ranks), "", event["event"])
    print(f"{found} of {len(events)} events are in the top {TOP}")


def print_days(collection, stories, chart, count, seed):
    days = sorted({parse_day(story["time"]) for story in stories})
    for day in sorted(random.Random(seed).sample(days, count)):
        print(f"\n{day.date()}")
        for item in collection.trends(chart, at=day, limit=10).items:
            print(f"{item.rank:>3}. {item.title} ({item.citations} sources)")
            for example in item.examples[:3]:
                print(f"       {example.title}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--events", type=Path)
    parser.add_argument("--read", type=int, default=0)
    parser.add_argument("--chart", default="news-words", choices=["news-words", "stories"])
    parser.add_argument("--since", default="", metavar="DATE")
    parser.add_argument("--seed", type=int, default=2024)
    args = parser.parse_args()
    stories, is_new = load_headlines(args.data), not args.directory.exists()
    with dewline.open(args.directory) as collection:
        if is_new:
            import_headlines(collection, stories)
        score_events(collection, args.events or args.data / "events.tsv")
        later = [story for story in stories if story["time"] >= args.since]
        print_days(collection, later, args.chart, args.read, args.seed)


if __name__ == "__main__":
    main()
