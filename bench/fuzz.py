"""Fuzz the parsers with atheris, for a bounded time.

    python bench/fuzz.py [TARGET...] [--seconds 20] [--data DATA]

A parser may refuse its input with UnreadableError. Any other exception, a broken promise about
its result, an input that takes 5 s, or 1 GB of memory is a finding, whose input is saved.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["dewline"]):
    from dewline.errors import UnreadableError
    from dewline.importer.jsonl import parse_jsonl_line
    from dewline.model.timestamps import parse_timestamp
    from dewline.model.units import to_datetime
    from dewline.parse.documents.reader import read_document
    from dewline.parse.html import read_html
    from dewline.parse.listings.parser import parse_listing
    from dewline.parse.seed_lists.reader import parse_seed_list
    from dewline.politeness.directives import parse_directives, parse_usage
    from dewline.politeness.robots_txt import RobotsTxt
    from dewline.urls.normalize import normalize_url

URL = "https://example.org/a/b?c=d"


def check_invariants(url, title="", *timestamps):
    """Assert what every parser guarantees: a valid URL, a one-line title and dates in range."""
    assert normalize_url(url), url
    assert b"\n" not in title.encode(), title
    for timestamp in filter(None, timestamps):
        to_datetime(timestamp)


def check_document(document):
    check_invariants(URL, document.title, document.published)
    document.text.encode()
    for link in document.links:
        check_invariants(link.url, link.anchor)


def fuzz_robots(data):
    rules = RobotsTxt(data, "dewline")
    rules.allows(URL)
    rules.get_directives(URL)
    assert rules.delay is None or 0 <= rules.delay < float("inf")


def fuzz_headers(data):
    text = data.decode(errors="surrogateescape")
    parse_usage([text])
    check_invariants(
        URL, "", parse_directives([text], "dewline").unavailable_after, parse_timestamp(text)
    )


def fuzz_listings(data):
    if listing := parse_listing(data, URL, text_urls=True):
        for entry in listing.entries:
            check_invariants(entry.url, entry.title, entry.published, entry.updated)


def fuzz_lists(data):
    seed_list = parse_seed_list(data)
    assert seed_list.sources or seed_list.problems
    for source in seed_list.sources:
        check_invariants(source.url, source.title)


def fuzz_lines(data):
    check_document(parse_jsonl_line(data.decode(errors="surrogateescape"))[1])


def fuzz_texts(data):
    check_document(read_document(data, URL, "text/plain"))
    check_document(read_document(data, URL, "text/markdown"))


def fuzz_pages(data):
    check_document(read_html(data, URL))


# For each target, the sets of DATA whose files are worth mutating, and inputs of its own.
TARGETS = {
    fuzz_robots: (
        ["robots_real"],
        ["User-agent: *\nDisallow: /*a$\nAllow: /%61\nCrawl-delay: 1\nContent-Usage: /a search=n"],
    ),
    fuzz_headers: (
        [],
        [
            "dewline: max-snippet:5, unavailable_after: Fri, 25 Jun 2010 3:00:00 PM +01:00",
            "search=yes, use=immediate",
            "2024-03-05 8:00:00.5 UTC",
        ],
    ),
    fuzz_listings: (
        ["feeds", "sitemaps"],
        [
            '<!DOCTYPE rss [<!ENTITY a "b">]><rss><channel><item><link>/&a;</link></item></rss>',
            '<weblogUpdates updated="1 Mar 2024"><weblog url="http://a/" when="1"/>',
        ],
    ),
    fuzz_lists: (
        ["opml"],
        [
            'url,title,kind,tier,tags\na.org,"A, b",blog,news,x;y\n',
            "# list\n- [A](https://a.org/)\nb.org Bee # why\n",
            "a.org\tA\tblog\n",
            '<DL><DT><H3>A</H3><DL><DT><A HREF="https://a.org/" TAGS="b">c</A></DL></DL>',
        ],
    ),
    fuzz_lines: (
        [],
        [
            '{"url":"http://a.org","title":"t","text":"x\\ny","published":1709251200,"kind":"blog"}',
            '{"url":"http://a.org","html":"<a href=b>c</a>","published":"2024-03","links":["/b"]}',
        ],
    ),
    fuzz_texts: (
        [],
        ["---\ntitle: A\ndate: 2024-03-01\n---\n# B\n[c](d) https://a.org/.\n|a|\n|-|\n"],
    ),
    fuzz_pages: (
        ["encodings"],
        [
            '<base href=/><meta http-equiv=refresh content="0;url=a"><main><a href=b>c</a>'
            '<time datetime=2024-03-01><script type="application/ld+json">{"@type":"Book"}</script>'
        ],
    ),
}


def fuzz_target(target, seconds, data):
    """Fuzz `target` in this process, which libFuzzer exits when it finishes."""

    def run_input(data):
        with suppress(UnreadableError):
            target(data)

    sets, samples = TARGETS[target]
    files = [path for name in sets if data for path in (data / name / "files").iterdir()]
    for number, seed in enumerate([*map(str.encode, samples), *map(Path.read_bytes, files)]):
        Path("corpus", str(number)).write_bytes(seed)
    flags = f"-max_total_time={seconds} -seed=1 -max_len=4096 -timeout=5 -rss_limit_mb=1024"
    atheris.Setup([sys.argv[0], "corpus", *flags.split()], run_input)
    atheris.Fuzz()


def run_target(name, options):
    """Return whether the target passed. Its work directory is kept only on failure."""
    command = [sys.executable, Path(__file__).resolve(), name, f"--seconds={options.seconds}"]
    command += ["--child", *([f"--data={options.data.resolve()}"] if options.data else [])]
    work_directory = Path(tempfile.mkdtemp(prefix=f"fuzz-{name}-"))
    (work_directory / "corpus").mkdir()
    result = subprocess.run(
        command, cwd=work_directory, capture_output=True, text=True, errors="replace"
    )
    if result.returncode:
        print(f"{name:9} FAILED; the input is in {work_directory}\n{result.stdout[-1500:]}")
        print(result.stderr[-500:])
    else:
        runs = int(re.findall(r"Done (\d+) runs", result.stderr)[-1])
        print(f"{name:9} {runs:9,} inputs, no finding")
        shutil.rmtree(work_directory)
    return result.returncode == 0


def main():
    targets = {target.__name__.removeprefix("fuzz_"): target for target in TARGETS}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(targets))
    parser.add_argument("--seconds", type=int, default=20, help="for each target")
    parser.add_argument("--data", type=Path, help="a directory of data sets to start from")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.targets) - set(targets):
        parser.error(f"no such target: {', '.join(unknown)}")
    if options.seconds < 1:
        parser.error("--seconds must be at least 1")  # to libFuzzer, 0 means for ever
    if options.child:
        fuzz_target(targets[options.targets[0]], options.seconds, options.data)
    survived = [run_target(name, options) for name in options.targets or targets]
    sys.exit(not all(survived))


if __name__ == "__main__":
    main()
