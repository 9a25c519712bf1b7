"""Build a known source with real site generators, crawl each site, and score the exported Markdown.

    python bench/round_trip WORK_DIRECTORY [GENERATOR...] [--misses] [--no-peers]

The generators must be on PATH. NODE_MODULES names the directory that holds Docusaurus and
VitePress, and MEDIAWIKI a MediaWiki installation. Sites already built in WORK_DIRECTORY are reused.
The sites link to real hosts, so run this in a network namespace that has only loopback.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import Counter, defaultdict
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from generators import GENERATORS
from markdown_it import MarkdownIt
from source import generate_pages

PAGE_COUNT = 10
CATEGORIES = ("headings", "code", "cells", "formulas")
FORMULA = re.compile(r"\$\$(.+?)\$\$|\$(.+?)\$|\\\((.+?)\\\)|\\\[(.+?)\\\]", re.DOTALL)
PARSER = MarkdownIt("commonmark").enable("table")


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def count_source_items(topics):
    items = Counter()
    for topic in topics:
        items["headings", topic.level, topic.heading] += 1
        items.update(("code", *block) for block in topic.code_blocks)
        items.update(("cells", cell) for row in topic.rows for cell in row)
        for formula in (topic.inline_formula, topic.display_formula):
            items["formulas", "".join(formula.split())] += 1
    return items


def count_markdown_items(markdown):
    """Count the items as a CommonMark parser reads them. Whitespace in formulas is ignored."""
    items = Counter()
    tokens = PARSER.parse(markdown)
    for previous, token in zip([None, *tokens], tokens, strict=False):
        if token.type == "fence":
            items["code", token.info.strip(), token.content.rstrip("\n")] += 1
        elif token.type == "inline":
            text = "".join(child.content for child in token.children)
            if previous.type == "heading_open":
                items["headings", int(previous.tag[1]), text] += 1
            elif previous.tag in ("td", "th"):
                items["cells", text] += 1
            for match in FORMULA.finditer(token.content):
                items["formulas", "".join(match[match.lastindex].split())] += 1
    return items


def crawl_and_export(site):
    """Return the exported Markdown of each source page, by page name."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=site))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server, tempfile.TemporaryDirectory() as data_directory:

        def run_dewline(*arguments):
            command = [sys.executable, "-m", "dewline", *arguments, "--data", data_directory]
            return subprocess.run(command, check=True, capture_output=True, timeout=300).stdout

        run_dewline("crawl", f"http://127.0.0.1:{server.server_port}/", "--delay", "0")
        lines = map(json.loads, run_dewline("export", "--format", "markdown").splitlines())
        server.shutdown()
    return {name[0]: it["text"] for it in lines if (name := re.search(r"page\d+", it["url"]))}


def iter_peers():
    with suppress(ImportError):
        import trafilatura

        yield "trafilatura", partial(trafilatura.extract, output_format="markdown")
    with suppress(ImportError):
        import markdownify

        yield "markdownify", markdownify.markdownify
    with suppress(ImportError):
        import html_to_markdown

        yield "html-to-markdown", lambda html: html_to_markdown.convert(html).content


def convert_with_peer(convert, site, pages):
    paths = {name: [site / f"{name}.html", site / name / "index.html"] for name in pages}
    return {name: convert(next(filter(Path.exists, it)).read_text()) for name, it in paths.items()}


def build_site(name, work_directory, pages):
    directory = work_directory.resolve() / name
    if not (directory / "html").exists():
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        (directory / "html").symlink_to(GENERATORS[name](directory, pages))
    return directory / "html"


def format_row(site_name, converter_name, kept, total):
    shares = "".join(f"{kept[it] / total[it]:10.1%}" for it in CATEGORIES)
    return f"{site_name:11}{converter_name:17}{shares}{kept.total() / total.total():10.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("generators", nargs="*", choices=GENERATORS)
    parser.add_argument("--misses", action="store_true", help="list what Dewline loses")
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    options = parser.parse_intermixed_args()
    pages = generate_pages(PAGE_COUNT)
    expected = {name: count_source_items(topics) for name, topics in pages.items()}
    total = Counter(item[0] for items in expected.values() for item in items.elements())
    kept_overall, total_overall = defaultdict(Counter), Counter()
    print(f"{'':28}{''.join(f'{it:>10}' for it in (*CATEGORIES, 'all'))}")
    for site_name in options.generators or GENERATORS:
        site = build_site(site_name, options.work_directory, pages)
        outputs = {"dewline": crawl_and_export(site)}
        for peer_name, convert in iter_peers() if options.peers else ():
            outputs[peer_name] = convert_with_peer(convert, site, pages)
        for converter_name, markdown_by_page in outputs.items():
            lost = Counter()
            for name, items in expected.items():
                lost += items - count_markdown_items(markdown_by_page.get(name) or "")
            kept = total - Counter(item[0] for item in lost.elements())
            kept_overall[converter_name] += kept
            print(format_row(site_name, converter_name, kept, total), flush=True)
            if options.misses and converter_name == "dewline":
                print("".join(f"    {count} {item}\n" for item, count in lost.items()), end="")
        total_overall += total
    for converter_name, kept in kept_overall.items():
        print(format_row("all", converter_name, kept, total_overall))


if __name__ == "__main__":
    main()
