"""How often the obvious page comes first, in a crawl of the documentation sites.

    python bench/obvious.py COLLECTION [--misses] [--ablate]

Queries and answers come from file names alone: `library/os.path.html` answers "os.path",
`git-cherry-pick.html` answers "git cherry-pick", and `sql-createtable.html` answers "create
table", spaced as its title is. SQLite's `lang_createtable.html` is as good an answer.
"""

import argparse
import json
import re
import sys
from contextlib import closing

from relevance import override_weights

import dewline
from dewline.store.database import open_database
from dewline.store.reader import CrawlDbReader


def read_titles(collection):
    with closing(CrawlDbReader(open_database(collection.data_directory))) as crawl_db:
        return {
            page.url: crawl_db.get_document(page).title
            for page in crawl_db.scan_pages("state = 'indexed'")
        }


def generate_queries(pages):
    """Yield (family, query, expected URLs)."""
    for url, title in pages.items():
        if (match := re.search(r"/library/([a-z_][\w.]*)\.html$", url)) and (
            match[1].partition(".")[0] in sys.stdlib_module_names
        ):
            yield "Python modules", match[1], {url}
        elif match := re.search(r"/git-([a-z0-9-]+)\.html$", url):
            yield "git commands", f"git {match[1]}", {url}
        elif (match := re.search(r"/sql-([a-z-]+)\.html$", url)) and title.isupper():
            sqlite_path = f"/lang_{match[1].replace('-', '')}.html"
            yield (
                "SQL commands",
                title.lower(),
                {url, *(u for u in pages if u.endswith(sqlite_path))},
            )


def find_misses(collection, queries):
    for family, query, expected_urls in queries:
        first = [result.url for result in collection.search(query, limit=1).results]
        if expected_urls.isdisjoint(first):
            yield family, query, first


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collection")
    parser.add_argument("--misses", action="store_true")
    parser.add_argument("--ablate", action="store_true")
    args = parser.parse_args()
    with dewline.open(args.collection) as collection:
        queries = list(generate_queries(read_titles(collection)))
        missed = list(find_misses(collection, queries))
        for family in sorted({family for family, *_ in queries}):
            count, wrong = (sum(row[0] == family for row in rows) for rows in (queries, missed))
            print(f"{family:22} {1 - wrong / count:.3f} of {count}")
        print(f"{'all':22} {1 - len(missed) / len(queries):.3f} of {len(queries)}")
        for signal in (
            "title",
            "headings",
            "url",
            "name",
            "own anchors",
            "own links",
        ) * args.ablate:
            with override_weights(collection, {signal: 0.0}):
                wrong = sum(1 for _ in find_misses(collection, queries))
            print(f"without {signal:14} {1 - wrong / len(queries):.3f}")
        for miss in missed * args.misses:
            print(json.dumps(miss))


if __name__ == "__main__":
    main()
