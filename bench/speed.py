"""Dewline beside Scrapy doing the same job: alternating runs, and the median of each.

python bench/speed.py [docs|https|single|unseen|news] [--data DATA] [--runs 5]

`single` is one of the sites alone; `unseen` are sites that nothing was tuned on; `news` serves the
pages of DATA/extraction_pages, extraction_articles and extraction_types. Each Dewline run is
followed by a `--recheck`. Needs Scrapy installed, or `--peer PYTHON` naming a Python that has it.
"""

import argparse
import gzip
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import docweb
from isolation import DEWLINE, enter_network_namespace

CASES = ("docs", "https", "single", "unseen", "news")
UNSEEN = [
    "sphinx-doc:usr/share/doc/sphinx-doc/html",
    "cmake-doc:usr/share/doc/cmake-data/html",
    "python-sqlalchemy-doc:usr/share/doc/python-sqlalchemy-doc/html",
    "debian-policy:usr/share/doc/debian-policy/policy.html",
    "gnuplot-doc:usr/share/doc/gnuplot/htmldocs",
]
NEWS_SETS = ("extraction_articles", "extraction_pages", "extraction_types")
_RELATIVE_LINK = re.compile(rb"""((?:href|src)\s*=\s*["']?)(?!["']|https?:|//|#)""", re.IGNORECASE)


def build_news_sites(data):
    """Spread the pages in `data` over five sites, with their relative links pointed off-site."""
    roots = [docweb.CACHE / "news" / str(n) for n in range(5)]
    files = [file for name in NEWS_SETS for file in sorted((data / name / "files").iterdir())]
    for n, root in enumerate(roots):
        if not (root / "index.html").exists():
            own = files[n :: len(roots)]
            for number, file in enumerate(own):
                page = _RELATIVE_LINK.sub(rb"\1//news.invalid/", gzip.decompress(file.read_bytes()))
                docweb.write_page(root / f"{number}.html", page)
            links = "".join(f'<a href="{number}.html">{number}</a> ' for number in range(len(own)))
            docweb.write_page(root / "index.html", f"<title>News {n}</title>{links}".encode())
    return roots


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", default="docs", choices=CASES)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--peer", default=sys.executable)
    args = parser.parse_args()
    if args.case == "news" and args.data is None:
        parser.error("the news case requires --data")
    packages = {"single": docweb.SITES[1:2], "unseen": UNSEEN}.get(args.case, docweb.SITES)
    roots = (
        build_news_sites(args.data)
        if args.case == "news"
        else list(map(docweb.unpack_site, packages))
    )
    enter_network_namespace()
    runs = {"scrapy": [], "dewline": [], "recheck": []}
    with docweb.serve_sites(roots, tls=args.case == "https") as web:
        for _ in range(args.runs):
            with tempfile.TemporaryDirectory() as out:
                peer = [args.peer, Path(__file__).with_name("scrapy_peer.py"), web.seeds]
                runs["scrapy"].append(web.measure_crawl([*peer, f"{out}/scrapy"]))
                crawl = [DEWLINE, "crawl", "--seeds", web.seeds, "--delay", 0, "--data", f"{out}/d"]
                crawl += ["--ca-bundle", web.authority] if args.case == "https" else []
                runs["dewline"].append(web.measure_crawl(crawl))
                status = [DEWLINE, "status", "--json", "--data", f"{out}/d"]
                states = json.loads(subprocess.check_output(status))["states"]
                runs["recheck"].append(web.measure_crawl([*crawl, "--recheck"]))
    medians = {
        name: {key: statistics.median(run[key] for run in done) for key in done[0]}
        for name, done in runs.items()
    }
    for name, median in medians.items():
        print(f"{name:8}", json.dumps(median), [run["wall_s"] for run in runs[name]])
    print("states  ", json.dumps(states))
    print(f"ratio    {medians['dewline']['pages_per_s'] / medians['scrapy']['pages_per_s']:.2f}")


if __name__ == "__main__":
    main()
