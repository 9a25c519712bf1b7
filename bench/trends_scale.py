"""Time the charts on a large synthetic collection.

    python bench/trends_scale.py build DIRECTORY POSTS [--days N] [--copies N]
    python bench/trends_scale.py measure DIRECTORY

The posts come from one blog for every 50, over the `--days` before the build, and have 150 words
and 3 links each. Words and links follow Zipf's law, and each day has ten stories with words of
their own. Nothing is fetched.

With `--copies`, only the newest of that many equal periods is imported, and its rows are copied to
the earlier ones in SQL, with other IDs, URLs and dates. The tables that charts read then have their
full size, but the copies are in neither the search index, the link graph nor the WARC files. The
period must be at least four days, so that the current and the previous chart are of real imports.
"""

import argparse
import json
import random
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime
from itertools import accumulate, islice, product
from pathlib import Path

import dewline
from dewline.trends.models import CHARTS

DAY = 86400
WORDS, POSTS_PER_BLOG = 150, 50
SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]
VOCABULARY = ["".join(word) for word in islice(product(SYLLABLES, repeat=3), 0, 300_000, 6)]


def compute_zipf_weights(count):
    return list(accumulate(1 / rank for rank in range(1, count + 1)))


def format_timestamp(timestamp):
    return datetime.fromtimestamp(timestamp, UTC).isoformat()


def generate_posts(count, days, end, first_number, seed=7):
    rng, blogs = random.Random(seed), max(3, count // POSTS_PER_BLOG)
    word_weights, story_weights, blog_weights = (
        compute_zipf_weights(len(VOCABULARY)),
        compute_zipf_weights(300),
        compute_zipf_weights(blogs),
    )
    for number in range(first_number, count):
        at = end - days * DAY * (1 - number / count)
        day = int(at // DAY - rng.expovariate(1))
        story = rng.choices(range(300), cum_weights=story_weights)[0]
        cited_blog = rng.choices(range(blogs), cum_weights=blog_weights)[0]
        words = rng.choices(VOCABULARY, cum_weights=word_weights, k=WORDS)
        if story < 10:
            words[20:22] = [f"story{day}x{story}", f"name{day}x{story}"]
        other = f"https://elsewhere{number % 5000}.example/{number}"
        if number % 20 == 0:
            other = f"https://www.imdb.com/title/tt{day // 7}{story:03}/"
        blog = rng.randrange(blogs)
        yield {
            "url": f"https://blog{blog}.example/posts/{number}",
            "title": " ".join(words[:6]),
            "text": ". ".join(" ".join(words[n : n + 12]) for n in range(6, WORDS, 12)),
            "published": format_timestamp(at),
            "kind": "news" if blog % 10 == 9 else "blog",
            "links": [
                f"https://paper{story % 40}.example/news/{day}/{story}",
                f"https://blog{cited_blog}.example/posts/week-{day // 7}",
                other,
            ],
        }


def import_lines(collection, lines):
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        file.writelines(f"{json.dumps(line)}\n" for line in lines)
        file.flush()
        collection.import_([Path(file.name)])


def copy_rows(path, tables, expressions, copy_numbers):
    """Insert each row of `tables` again for each copy number `:n`, with columns replaced by SQL."""
    with closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -1000000")
        for table in tables:
            columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(
                expressions.get(f"{table}.{c}", expressions.get(c, c)) for c in columns
            )
            db.execute(f"CREATE TEMP TABLE original_{table} AS SELECT * FROM {table}")
            query = f"INSERT INTO {table} SELECT {values} FROM original_{table}"
            db.executemany(query, ({"n": number} for number in copy_numbers))
        db.commit()
        db.execute("PRAGMA journal_mode = WAL")


def build_collection(directory, count, days, copy_count):
    period_size, period_seconds = count // copy_count, days * DAY / copy_count
    with dewline.open(directory) as collection:
        import_lines(collection, generate_posts(count, days, time.time(), count - period_size))
    expressions = {
        **{c: f"{c} + :n * {period_size}" for c in ("id", "page", "version")},
        **{
            c: f"{c} - :n * {period_seconds}"
            for c in ("at", "until", "first_seen", "published", "fetched", "changed")
        },
        **{c: f"{c} + :n" for c in ("target", "content")},
        "story": "story || printf('%02x', :n)",
        "pages.url": "url || '-' || :n",
        "seq": "NULL",
    }
    copy_numbers = range(1, copy_count)
    copy_rows(directory / "record.db", ["pages", "versions"], expressions, copy_numbers)
    tables = ["pages", "citations", "mentions", "texts", "story_texts", "story_pages", "stories"]
    copy_rows(directory / "derived/trends/trends.db", tables, expressions, copy_numbers)


def time_new_citation(collection):
    """Measure the time from importing three posts until their votes appear on the chart."""
    now = time.time()
    target = collection.trends("links").items[0].url
    lines = [
        {"url": f"https://new{now:.0f}-{n}.example/post", "text": f"Post {n} of {now}"}
        | {"published": format_timestamp(now), "kind": "blog", "links": [target]}
        for n in range(3)
    ]
    import_lines(collection, lines)
    item = next(item for item in collection.trends("links").items if item.url == target)
    assert {line["url"] for line in lines} <= set(item.sources)
    print(f"import of a new citation, until it shows: {time.time() - now:.2f} s")


def time_new_story_page(collection):
    """Measure the time from importing a post about a generated story until it is in that story."""
    items = collection.trends("stories").items  # some only share a blog's weekly link
    story = next(item for item in items if any(word.startswith("story") for word in item.words))
    now = time.time()
    url = f"https://latecomer{now:.0f}.example/post"
    line = next(generate_posts(1000, 1, now, 0, seed=now))  # for its text, which is new on each run
    text = f"{' '.join(word for word in story.words if 'x' in word)}. {line['text']}"
    line |= {"url": url, "text": text, "links": [story.url], "kind": "blog"}
    import_lines(collection, [line | {"published": format_timestamp(now)}])
    assert url in next(i for i in collection.trends("stories").items if i.id == story.id).pages
    print(f"import of a new post, until it is in its story: {time.time() - now:.2f} s")


def time_chart(collection, name, options):
    """Return the median and worst milliseconds, the median CPU milliseconds and the item count."""
    wall, cpu = [], []
    for keywords in options:
        start, start_cpu = time.perf_counter(), time.process_time()
        chart = collection.trends(name, **keywords)
        wall.append(1000 * (time.perf_counter() - start))
        cpu.append(1000 * (time.process_time() - start_cpu))
    figures = (statistics.median(wall), max(wall), statistics.median(cpu))
    return "{:>8.0f}{:>7.0f}{:>7.0f}".format(*figures) + f"{len(chart.items):>7}"


def measure_collection(collection):
    time_new_story_page(collection)
    time_new_citation(collection)
    past = [{"at": format_timestamp(time.time() - days * DAY)} for days in (1, 10, 40)]
    columns = f"{'median':>8}{'worst':>7}{'CPU':>7}{'items':>7}"
    print(f"{'ms':<11}{'current':>29}{'past':>29}\n{'':<11}{columns}{columns}")
    for name in CHARTS:
        current = time_chart(collection, name, [{}] * 9)
        print(f"{name:<11}{current}{time_chart(collection, name, past)}", flush=True)
    word = collection.trends("stories").items[0].words[0]
    for options in ({"window": "1d"}, {"window": "30d"}, {"limit": 100}, {"query": word}):
        print(f"{'stories':<11}{time_chart(collection, 'stories', [options] * 3)}  {options}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("step", choices=["build", "measure"])
    parser.add_argument("directory", type=Path)
    parser.add_argument("posts", type=int, nargs="?", default=1_000_000)
    parser.add_argument("--days", type=float, default=100)
    parser.add_argument("--copies", type=int, default=1)
    args = parser.parse_args()
    if args.step == "build":
        build_collection(args.directory, args.posts, args.days, args.copies)
    else:
        with dewline.open(args.directory) as collection:
            measure_collection(collection)


if __name__ == "__main__":
    main()
