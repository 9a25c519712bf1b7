"""Print the charts of real programming blogs around known releases.

    python bench/blog_charts.py DATA DIRECTORY [DATE...] [--window 30d] [--limit 8]

DATA holds posts.jsonl.gz (`url`, `aliases`, `title`, `published`, `format`, `body`). The posts are
imported into DIRECTORY, unless a collection is there. Nothing is fetched.
"""

import argparse
import gzip
import html
import json
import tempfile
from pathlib import Path

from markdown_it import MarkdownIt

import dewline

# A fortnight after Rust 1.0, Rust 2018, async/await and Rust 2021.
DATES = ["2015-05-29", "2018-12-20", "2019-11-21", "2021-11-04"]


def iter_import_lines(data):
    render = MarkdownIt().render
    with gzip.open(data / "posts.jsonl.gz", "rt") as file:
        for post in map(json.loads, file):
            body = post["body"] if post["format"] == "html" else render(post["body"])
            page = f"<title>{html.escape(post['title'])}</title><article>{body}</article>"
            yield {"url": post["url"], "html": page, "published": post["published"], "kind": "blog"}


def import_posts(collection, data):
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        file.writelines(f"{json.dumps(line)}\n" for line in iter_import_lines(data))
        file.flush()
        collection.import_([Path(file.name)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("directory", type=Path)
    parser.add_argument("dates", nargs="*", default=DATES)
    parser.add_argument("--window", default="30d")
    parser.add_argument("--limit", type=int, default=8)
    args = parser.parse_args()
    is_new = not args.directory.exists()
    with dewline.open(args.directory) as collection:
        if is_new:
            import_posts(collection, args.data)
        for date in args.dates:
            for name in ("stories", "links", "words", "blogs"):
                chart = collection.trends(name, at=date, window=args.window, limit=args.limit)
                print(f"\n{name}, {date}", chart.hint or "")
                for item in chart.items:
                    figures = f"{item.rank:>3}. {item.score:>8.3f} {item.citations:>2}"
                    print(figures, item.title[:60], f" {item.url or ''}")


if __name__ == "__main__":
    main()
