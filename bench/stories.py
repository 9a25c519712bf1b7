"""Score story clustering against labelled news items, by B-cubed F1.

    python bench/stories.py DATA

DATA holds cases.jsonl.gz (`story`, `text`). Each item is imported as news from a publisher of its
own, at a random time in the last day. An item in no story is a group of one. Nothing is fetched.
"""

import argparse
import gzip
import json
import random
import tempfile
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dewline


def compute_b_cubed(predicted, expected):
    """Return the precision, recall and F1 of two lists of labels."""
    predicted_sizes, expected_sizes = Counter(predicted), Counter(expected)
    overlaps = Counter(zip(predicted, expected, strict=True)).items()
    precision = sum(n * n / predicted_sizes[label] for (label, _), n in overlaps) / len(expected)
    recall = sum(n * n / expected_sizes[label] for (_, label), n in overlaps) / len(expected)
    return precision, recall, 2 * precision * recall / (precision + recall)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    with gzip.open(parser.parse_args().data / "cases.jsonl.gz", "rt") as file:
        cases = [json.loads(line) for line in file]
    rng, now = random.Random(1), datetime.now(UTC)
    urls = [f"https://publisher{number}.example/article" for number in range(len(cases))]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "items.jsonl")
        with path.open("w") as file:
            for url, case in zip(urls, cases, strict=True):
                published = (now - timedelta(days=rng.random())).isoformat()
                line = {"url": url, "text": case["text"], "kind": "news", "published": published}
                print(json.dumps(line), file=file)
        with dewline.open(Path(directory, "data")) as collection:
            collection.import_([path])
            stories = collection.trends("stories", limit=1000).items
    labels = {url: story.id for story in stories for url in story.pages}
    expected = [case["story"] for case in cases]
    scores = compute_b_cubed([labels.get(url, url) for url in urls], expected)
    print(f"{len(stories)} stories found, {len(set(expected))} labelled")
    print("precision {:.3f}, recall {:.3f}, F1 {:.3f}".format(*scores))


if __name__ == "__main__":
    main()
