"""nDCG@10 on judged collections in BEIR's layout, through `import` and `search`.

    python bench/relevance.py DATA/relevance [--semantic MODEL] [--peer] [--ablate]

Only titles, texts and citations are imported. `--peer` adds bm25s with stemming and stop words,
and `--ablate` shows what each signal earns.
"""

import argparse
import gzip
import json
import math
import tempfile
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import mean
from unittest import mock

import dewline
from dewline.search.ranker import WEIGHTS


def read_jsonl(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def read_judged_queries(directory):
    grades = defaultdict(dict)
    for line in (directory / "qrels.tsv").read_text().splitlines()[1:]:
        query, document, grade = line.split("\t")
        grades[query][document] = int(grade)
    queries = read_jsonl(directory / "queries.jsonl")
    return [(query["text"], grades[query["_id"]]) for query in queries if query["_id"] in grades]


def compute_ndcg(found, grades):
    def gain(values):
        return sum(value / math.log2(rank + 2) for rank, value in enumerate(values[:10]))

    return gain([grades.get(name, 0) for name in found]) / gain(sorted(grades.values())[::-1])


def open_imported_collection(directory, lines, settings=""):
    """Import `lines` into a collection in `directory`, unless that was done before, and open it."""
    directory = Path(directory)
    if not (directory / "done").exists():
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "dewline.toml").write_text(settings)
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl", dir=directory) as file:
            file.writelines(json.dumps(line) + "\n" for line in lines)
            file.flush()
            with dewline.open(directory) as collection:
                collection.import_([file.name])
        (directory / "done").touch()
    return dewline.open(directory)


def to_import_records(name, corpus):
    for document in corpus:
        yield {
            "url": f"https://{name}.example/{document['_id']}",
            "title": document["title"],
            "text": document["text"],
            "links": [f"https://{name}.example/{cited}" for cited in document.get("links", ())],
        }


@contextmanager
def override_weights(collection, weights):
    """Close the collection before and after, to drop the responses cached under other weights."""
    collection.close()
    with mock.patch.dict(WEIGHTS, weights):
        yield
    collection.close()


def evaluate_dewline(collection, queries):
    def found(text):
        return [result.url.rpartition("/")[2] for result in collection.search(text).results]

    return mean(compute_ndcg(found(text), grades) for text, grades in queries)


def evaluate_bm25s(corpus, queries):
    import bm25s
    import Stemmer

    def tokens(texts):
        stemmer = Stemmer.Stemmer("english")
        return bm25s.tokenize(texts, stopwords="en", stemmer=stemmer, show_progress=False)

    ranker = bm25s.BM25()
    ranker.index(tokens([f"{d['title']} {d['text']}" for d in corpus]), show_progress=False)
    indexes, _ = ranker.retrieve(tokens([text for text, _ in queries]), k=10, show_progress=False)
    found = ([corpus[index]["_id"] for index in row] for row in indexes)
    return mean(
        compute_ndcg(names, grades) for names, (_, grades) in zip(found, queries, strict=True)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--semantic", metavar="MODEL")
    parser.add_argument("--peer", action="store_true")
    parser.add_argument("--ablate", action="store_true")
    parser.add_argument("--keep", metavar="DIR", help="keep and reuse the collections here")
    args = parser.parse_args()
    settings = f"semantic_model = {json.dumps(args.semantic)}" if args.semantic else ""
    directories = sorted(path.parent for path in args.data.glob("*/qrels.tsv"))
    rows = defaultdict(list)
    with tempfile.TemporaryDirectory() as temporary_directory:
        for directory in directories:
            corpus, queries = (
                read_jsonl(directory / "corpus.jsonl.gz"),
                read_judged_queries(directory),
            )
            lines = to_import_records(directory.name, corpus)
            with open_imported_collection(
                Path(args.keep or temporary_directory, directory.name), lines, settings
            ) as collection:
                rows["dewline"].append(evaluate_dewline(collection, queries))
                for signal in ("title", "closeness", "topic words", "own experts") * args.ablate:
                    with override_weights(collection, {signal: 0.0}):
                        rows[f"without {signal}"].append(evaluate_dewline(collection, queries))
            if args.peer:
                rows["bm25s"].append(evaluate_bm25s(corpus, queries))
    print(f"{'':22}", *(f"{name:>10}" for name in [*(f.name for f in directories), "mean"]))
    for name, scores in rows.items():
        print(f"{name:22}", *(f"{value:10.3f}" for value in [*scores, mean(scores)]))


if __name__ == "__main__":
    main()
