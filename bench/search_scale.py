"""Search latency on a large made-up web, beside SQLite FTS5 on the same text.

    python bench/search_scale.py DATA PAGES DIRECTORY [--scores] [--jsonl FILE]

Pages are made of real sentences, mostly from one Wikipedia article, with 20 links each: some
within their site, most to popular pages on their topic. What is already in DIRECTORY is reused.
`--scores` also times remaking the global scores. `--jsonl` only writes the pages, for `import`.
"""

import argparse
import html
import json
import random
import re
import sqlite3
import time
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import quantiles

from relevance import open_imported_collection, read_jsonl

from dewline.analysis.stopwords import ENGLISH_STOPWORDS
from dewline.linkgraph.consumer import LinkGraphConsumer
from dewline.linkgraph.mapped_arrays import get_scores_path
from dewline.store.database import open_database
from dewline.store.reader import CrawlDbReader

PAGES_PER_SITE = 200
SENTENCES = 10
LINKS = 20
QUERIES = 600


class SyntheticWeb:
    def __init__(self, data, size):
        articles = read_jsonl(data / "graph" / "wikispeedia" / "articles.jsonl.gz")
        self.size, self.sites = size, max(size // PAGES_PER_SITE, 2)
        self.titles = [article["title"] for article in articles]
        self.sentences = [re.split(r"(?<=\.) ", article["text"]) for article in articles]
        number = {article["_id"]: index for index, article in enumerate(articles)}
        self.related = [
            [number[name] for name in article["links"] if name in number] or [index]
            for index, article in enumerate(articles)
        ]

    def get_url(self, page):
        return f"https://site{self.get_site(page)}.example/{self.get_topic(page)}/{page}.html"

    def get_site(self, page):
        return page // PAGES_PER_SITE

    def get_topic(self, page):
        return page % len(self.titles)

    def generate_text(self, page):
        """(title, paragraphs)"""
        rng, topic = random.Random(page), self.get_topic(page)
        near = [topic] * 2 + [
            rng.choice(self.related[topic]),
            rng.randrange(len(self.titles)),
        ]
        lines = [rng.choice(self.sentences[rng.choice(near)])[:400] for _ in range(SENTENCES)]
        # Real collections have a long tail of names, numbers and typos.
        rare = "".join(rng.choices("etaoinshrdlucmfwypvbgk", k=rng.randint(5, 10)))
        return f"{self.titles[topic]}: {' '.join(lines[0].split()[:4])}", [*lines, rare]

    def generate_link_targets(self, page):
        rng, topics, found = random.Random(-page - 1), len(self.titles), set()
        while len(found) < LINKS:
            if rng.random() < 0.3:
                target = self.get_site(page) * PAGES_PER_SITE + int(
                    PAGES_PER_SITE * rng.random() ** 2
                )
            else:
                topic = self.get_topic(page)
                topic = topic if rng.random() < 0.5 else rng.choice(self.related[topic])
                rounds = max(self.size // topics, 1)
                target = topic + topics * ((topic + int(rounds * rng.random() ** 3)) % rounds)
            if target != page and target < self.size:
                found.add(target)
        return sorted(found)

    def iter_import_records(self):
        for page in range(self.size):
            title, paragraphs = self.generate_text(page)
            body = "".join(f"<p>{html.escape(paragraph)}" for paragraph in paragraphs)
            links = "".join(
                f'<li><a href="{self.get_url(t)}">{html.escape(self.titles[self.get_topic(t)])}</a>'
                for t in self.generate_link_targets(page)
            )
            markup = f"<html lang=en><title>{html.escape(title)}</title><main>{body}</main>"
            yield {"url": self.get_url(page), "html": f"{markup}<aside><ul>{links}</ul></aside>"}

    def iter_queries(self):
        """Half are titles. The rest are runs of one to three words, and one in ten has eight."""
        rng = random.Random(7)
        while True:
            topic = rng.randrange(len(self.titles))
            draw = rng.random()
            text = self.titles[topic] if draw < 0.5 else rng.choice(self.sentences[topic])
            words = re.findall(r"[a-z]+", text.lower())
            if draw >= 0.9:
                words = words[:8]
            elif draw >= 0.5:
                words = [word for word in words if word not in ENGLISH_STOPWORDS]
                start = rng.randrange(len(words) or 1)
                words = words[start : start + rng.randint(1, 3)]
            if words:
                yield " ".join(words)


def open_fts5_search(web, path):
    if not path.exists():
        temporary_path = path.with_suffix(".new")
        temporary_path.unlink(missing_ok=True)
        with closing(sqlite3.connect(temporary_path)) as db, db:
            db.execute("CREATE VIRTUAL TABLE pages USING fts5(title, text, tokenize = porter)")
            texts = map(web.generate_text, range(web.size))
            rows = ((title, "\n".join(paragraphs)) for title, paragraphs in texts)
            db.executemany("INSERT INTO pages VALUES (?, ?)", rows)
            db.execute("INSERT INTO pages (pages) VALUES ('optimize')")
        temporary_path.rename(path)
    db = sqlite3.connect(path)
    db.execute("PRAGMA mmap_size = 8000000000")
    best = """SELECT title, snippet(pages, 1, '[', ']', '', 40) FROM pages
        WHERE pages MATCH ? ORDER BY rank LIMIT 10"""
    return lambda query: db.execute(best, [" ".join(map(json.dumps, query.split()))]).fetchall()


def measure_latency(name, search, queries):
    """Other queries warm it up, so that no timed query has been seen before."""
    for query in queries[: len(queries) // 6]:
        search(query)
    walls, cpus = [], []
    for query in queries[len(queries) // 6 :]:
        wall, cpu = time.perf_counter(), time.process_time()
        search(query)
        walls.append(1000 * (time.perf_counter() - wall))
        cpus.append(1000 * (time.process_time() - cpu))
    wall, cpu = quantiles(walls, n=20), quantiles(cpus, n=20)
    print(
        f"{name:16} median {wall[9]:6.1f} ms, p95 {wall[18]:6.1f} ms"
        f"   (CPU {cpu[9]:.1f} and {cpu[18]:.1f})"
    )


def measure_graph_scoring(collection):
    get_scores_path(collection.data_directory).unlink(missing_ok=True)
    crawl_db = CrawlDbReader(open_database(collection.data_directory))
    wall, cpu = time.perf_counter(), time.process_time()
    with closing(
        LinkGraphConsumer(collection.data_directory, collection.settings, crawl_db)
    ) as consumer:
        consumer.flush(final=True)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"global scores, with a check of all anchors: {wall:.1f} s (CPU {cpu:.1f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("pages", type=int)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--scores", action="store_true")
    parser.add_argument("--jsonl", type=Path)
    args = parser.parse_args()
    web = SyntheticWeb(args.data, args.pages)
    if args.jsonl:
        with args.jsonl.open("w") as file:
            file.writelines(f"{json.dumps(record)}\n" for record in web.iter_import_records())
        return
    stream = web.iter_queries()
    queries, other_queries = list(islice(stream, QUERIES)), list(islice(stream, QUERIES))
    rng = random.Random(1)
    with open_imported_collection(
        args.data_directory / f"{args.pages}-pages", web.iter_import_records()
    ) as collection:
        peer = open_fts5_search(web, args.data_directory / f"{args.pages}-fts5.db")

        def personal(query):
            collection.search(query, for_site=f"site{rng.randrange(web.sites)}.example")

        print(f"{args.pages:,} pages, {LINKS * args.pages:,} links")
        measure_latency("dewline", collection.search, queries)
        plain = partial(collection.search, refine=False, facets=False)
        measure_latency("  results only", plain, other_queries)
        measure_latency("dewline --for", personal, queries[: QUERIES // 2])
        measure_latency("SQLite FTS5", peer, queries)
        if args.scores:
            measure_graph_scoring(collection)


if __name__ == "__main__":
    main()
