"""Communities on the political blogs, and topic precision on the Schools Wikipedia.

    python bench/communities.py DATA/graph

On Wikipedia each article is imported as a site of its own. A query is the name of a subject that
the editors assigned, and a result is right if it has that subject. Weights were chosen on the
even-numbered subjects only.
"""

import argparse
import csv
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean

import numpy as np
from relevance import open_imported_collection, override_weights, read_jsonl
from scipy.sparse.csgraph import connected_components

from dewline.linkgraph.communities import compute_affinity, detect_communities

MIN_SUBJECT_SIZE = 15
AMBIGUOUS_QUERY_COUNT = 40  # queries tried with `--for`


def evaluate_political_blogs(directory):
    def rows(name):
        with (directory / name).open(newline="") as file:
            return list(csv.DictReader(file, delimiter="\t"))

    blogs = rows("nodes.tsv")
    number = {blog["id"]: index for index, blog in enumerate(blogs)}
    links = np.array([(number[row["source"]], number[row["target"]]) for row in rows("edges.tsv")])
    affinity = compute_affinity(links[:, 0], links[:, 1], len(blogs))
    _, components = connected_components(affinity)
    largest = np.flatnonzero(components == np.bincount(components).argmax())
    groups = detect_communities(affinity[largest][:, largest], max_count=2)
    leanings = [Counter(blogs[node]["leaning"] for node in largest[group]) for group in groups]
    agreeing = sum(max(leaning.values()) for leaning in leanings)
    print(f"polblogs: two communities match {agreeing / len(largest):.3f} of {len(largest)} labels")


class Wikipedia:
    def __init__(self, directory):
        self.articles = read_jsonl(directory / "articles.jsonl.gz")
        self.urls = {a["_id"]: f"https://w{n}.example/" for n, a in enumerate(self.articles)}
        self.subjects = defaultdict(set)
        self.areas = {}
        for article in self.articles:
            url = self.urls[article["_id"]]
            paths = [topic.removeprefix("subject.").split(".") for topic in article["topics"]]
            self.areas[url] = {path[0] for path in paths}
            for path in paths:
                self.subjects[path[-1].replace("_", " ").lower()].add(url)

    def iter_import_records(self):
        for article in self.articles:
            links = [self.urls[name] for name in article["links"] if name in self.urls]
            url = self.urls[article["_id"]]
            yield {"url": url, "title": article["title"], "text": article["text"], "links": links}

    def get_queries(self):
        return sorted(name for name, urls in self.subjects.items() if len(urls) >= MIN_SUBJECT_SIZE)


def measure_topic_precision(wikipedia, collection, queries):
    def precision(query):
        found = {result.url for result in collection.search(query).results}
        return len(found & wikipedia.subjects[query]) / 10

    return mean(map(precision, queries))


def measure_personalized_precision(wikipedia, collection):
    """For common words: the share of results in the same broad area as the searcher's article."""
    words = Counter(w for a in wikipedia.articles for w in set(a["text"].lower().split()))
    queries = [word for word, _ in words.most_common()[300:] if word.isalpha()][
        :AMBIGUOUS_QUERY_COUNT
    ]
    homes = list(wikipedia.urls.values())[::23]
    plain, personal = [], []
    for number, home in enumerate(homes):
        for site, shares in ((None, plain), (home, personal)):
            found = collection.search(
                queries[number % AMBIGUOUS_QUERY_COUNT], for_site=site, limit=11
            ).results
            others = [result.url for result in found if result.url != home][:10]
            shares.append(
                mean(bool(wikipedia.areas[url] & wikipedia.areas[home]) for url in others)
            )
    return mean(plain), mean(personal)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep", metavar="DIR", help="keep and reuse the collection here")
    args = parser.parse_args()
    evaluate_political_blogs(args.data / "polblogs")
    wikipedia = Wikipedia(args.data / "wikispeedia")
    queries = wikipedia.get_queries()
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        open_imported_collection(
            args.keep or temporary_directory, wikipedia.iter_import_records()
        ) as collection,
    ):
        print(f"wikispeedia: precision at 10 for {len(queries)} subjects (even, odd, all)")
        for name, weights in {
            "text alone": {"authority": 0.0, "experts": 0.0},
            "text with citations": {"experts": 0.0},
            "ExpertRank": {},
        }.items():
            with override_weights(collection, weights):
                parts = (queries[::2], queries[1::2], queries)
                scores = [measure_topic_precision(wikipedia, collection, part) for part in parts]
            print(f"  {name:20}", *(f"{score:.3f}" for score in scores))
        plain, personal = measure_personalized_precision(wikipedia, collection)
        print(f"  results in the searcher's own area: {plain:.3f}, and {personal:.3f} with --for")


if __name__ == "__main__":
    main()
