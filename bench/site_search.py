"""Section-level accuracy of search and `context`, in a crawl of documentation sites.

    python bench/site_search.py COLLECTION [--queries FILE] [--questions FILE] [--misses]

`--queries` has JSON Lines of {kind, query, url}, as bench/docqueries.py prints them. `--questions`
has {query, answers}, where each answer is a path and fragment in Python's documentation.
"""

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path
from statistics import mean, median

from relevance import read_jsonl

import dewline

QUESTION_RESULT_COUNT = 5


def normalize_url(url):
    """Treat `a/index.html#b` and `a/#b` as equal."""
    page, _, fragment = url.partition("#")
    return page.removesuffix("index.html"), fragment


def evaluate_queries(collection, cases, print_misses):
    rows = defaultdict(list)
    for case in cases:
        start = time.process_time()
        response = collection.search(case["query"], prefix=case["kind"] == "prefix")
        milliseconds = 1000 * (time.process_time() - start)
        first = response.results[0].sections[0].url if response.results else ""
        found, expected = normalize_url(first), normalize_url(case["url"])
        rows[case["kind"]].append((found[0] == expected[0], found == expected, milliseconds))
        if print_misses and found != expected:
            print(json.dumps({**case, "found": first, "corrected": response.corrected}))
    print(f"{'':12} {'page':>6} {'section':>8} {'CPU ms':>7}")
    for kind, results in [*rows.items(), ("all", [row for r in rows.values() for row in r])]:
        pages, sections, times = zip(*results, strict=True)
        print(f"{kind:12} {mean(pages):6.3f} {mean(sections):8.3f} {median(times):7.1f}")


def evaluate_context(collection, cases):
    """An answer counts if its section is among the passages, within the default budget."""
    hits, token_counts = [], []
    for case in cases:
        if case["kind"] in ("identifier", "heading"):
            passages = collection.context(case["query"]).passages
            hits.append(normalize_url(case["url"]) in [normalize_url(p.url) for p in passages])
            token_counts.append(sum(passage.tokens for passage in passages))
    print(
        f"context: {mean(hits):.3f} of {len(hits)} hold the answer, "
        f"in a median of {median(token_counts):.0f} tokens and at most {max(token_counts)}"
    )


def evaluate_questions(collection, cases):
    page_hits, section_hits = [], []
    for case in cases:
        response = collection.search(
            case["query"], limit=QUESTION_RESULT_COUNT, refine=False, facets=False
        )
        pages = tuple("/" + answer.partition("#")[0] for answer in case["answers"])
        sections = tuple("/" + answer for answer in case["answers"])
        results = response.results
        page_hits.append(any(result.url.endswith(pages) for result in results))
        section_hits.append(any(s.url.endswith(sections) for r in results for s in r.sections))
    print(
        f"questions: page {mean(page_hits):.3f}, section {mean(section_hits):.3f} of {len(cases)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collection")
    parser.add_argument("--queries", type=Path)
    parser.add_argument("--questions", type=Path)
    parser.add_argument("--context", action="store_true", help="also evaluate `context`")
    parser.add_argument("--misses", action="store_true")
    args = parser.parse_args()
    with dewline.open(args.collection) as collection:
        if args.queries:
            evaluate_queries(collection, read_jsonl(args.queries), args.misses)
            if args.context:
                evaluate_context(collection, read_jsonl(args.queries))
        if args.questions:
            evaluate_questions(collection, read_jsonl(args.questions))


if __name__ == "__main__":
    main()
