"""Score the readers of robots.txt, URLs, feeds, sitemaps, encodings and OPML, beside their peers.

    python bench/formats.py DATA [SET...] [--misses]

DATA holds one directory per set, each with a cases.jsonl. Peers that are not installed are skipped.
Nothing is fetched: the URLs in the cases are only strings.
"""

import argparse
import base64
import calendar
import gzip
import json
import time
import warnings
from codecs import BOM_UTF8
from datetime import UTC, datetime
from html import unescape
from importlib import import_module
from io import BytesIO
from pathlib import Path
from urllib.parse import urljoin
from urllib.robotparser import RobotFileParser
from xml.etree import ElementTree

import turbohtml

from dewline.parse.documents.reader import read_document
from dewline.parse.html import read_html
from dewline.parse.listings.parser import parse_listing
from dewline.parse.seed_lists.reader import parse_seed_list
from dewline.politeness.robots_txt import RobotsTxt
from dewline.urls.normalize import normalize_url, resolve_url

PLACEHOLDER_URL = "http://example.com/file"


def build_robots_task():
    """STANDARD cases that do not contradict RFC 9309"""

    def decode_body(case):
        return base64.b64decode(case["robots_txt_base64"])

    def read_with_dewline(case):
        return RobotsTxt(decode_body(case), case["user_agent"]).allows(normalize_url(case["url"]))

    def read_with_protego(case):
        rules = import_module("protego").Protego.parse(decode_body(case).decode(errors="replace"))
        return rules.can_fetch(case["url"], case["user_agent"])

    def read_with_stdlib(case):
        rules = RobotFileParser()
        rules.parse(decode_body(case).decode(errors="replace").splitlines())
        return rules.can_fetch(case["user_agent"], case["url"])

    return (
        lambda case: case["type"] == "STANDARD" and not case["rfc9309_conflict"],
        lambda case, allowed: allowed == case["allowed"],
        {"dewline": read_with_dewline, "protego": read_with_protego, "urllib": read_with_stdlib},
    )


def build_urls_task():
    """the whatwg and resolve cases"""

    def read_with_dewline(case):
        return resolve_url(case["input"], case["base"])

    def read_with_ada(case):
        ada_url = import_module("ada_url")
        try:
            return ada_url.URL(case["input"], case["base"]).format_href
        except ValueError:
            return None

    def read_with_stdlib(case):
        try:
            return urljoin(case["base"] or "", case["input"])
        except ValueError:
            return None

    return (
        lambda case: case["kind"] != "normalise",
        lambda case, url: url == case["expected"],
        {"dewline": read_with_dewline, "ada-url": read_with_ada, "urllib": read_with_stdlib},
    )


def build_feeds_task():
    """feeds whose entries have addresses: every link, title and date right"""

    def read_with_dewline(case):
        listing = parse_listing(case["body"], get_base_url(case))
        return [(e.url, e.title, e.published, e.updated) for e in listing.entries]

    def convert_entries(entries):
        def get_timestamp(entry, name):
            parsed_time = getattr(entry, f"{name}_parsed", None)
            return parsed_time and calendar.timegm(parsed_time)

        return [
            (
                e.get("link"),
                e.get("title"),
                get_timestamp(e, "published"),
                get_timestamp(e, "updated"),
            )
            for e in entries
        ]

    def read_with_feedparser(case):
        parse = import_module("feedparser").parse
        return convert_entries(parse(BytesIO(case["body"]), sanitize_html=False).entries)

    def read_with_feedparser_rs(case):
        return convert_entries(
            import_module("feedparser_rs").parse(get_feed_body(case), sanitize_html=False).entries
        )

    def read_with_fastfeedparser(case):
        entries = import_module("fastfeedparser").parse(get_feed_body(case)).entries
        return [
            (
                e.get("link"),
                e.get("title"),
                parse_timestamp(e.get("published")),
                parse_timestamp(e.get("updated")),
            )
            for e in entries
        ]

    def read_with_turbohtml(case):
        from dewline.model.timestamps import parse_timestamp as read  # it gives dates as written

        entries = turbohtml.parse(case["body"], detect_encoding=True).feed().entries
        return [(e.link, e.title, read(e.published or ""), read(e.updated or "")) for e in entries]

    def get_base_url(case):
        return case["headers"].get("Content-Location", case["url"])

    def is_correct(case, entries):
        actual = {}
        for link, title, *dates in entries:
            actual.setdefault(normalize_url(link or "", get_base_url(case)), []).append(
                (title or "", [date and int(date) for date in dates])
            )
        # Parsers differ on which of the two dates dc:date is, so either may hold it.
        return all(
            any(
                (
                    case["title_has_markup"]
                    or normalize_text(title) == normalize_text(expected.get("title", title))
                )
                and all(
                    parse_timestamp(expected[k]) in dates
                    for k in ("published", "updated")
                    if k in expected
                )
                for title, dates in actual.get(normalize_url(expected["link"]), ())
            )
            for expected in case["entries"]
        )

    return (
        lambda case: case["entries"] and all("link" in entry for entry in case["entries"]),
        is_correct,
        {
            "dewline": read_with_dewline,
            "feedparser": read_with_feedparser,
            "feedparser-rs": read_with_feedparser_rs,
            "fastfeedparser": read_with_fastfeedparser,
            "turbohtml": read_with_turbohtml,
        },
    )


def build_sitemaps_task():
    """every URL found, and no other"""

    def read_with_dewline(case):
        return [e.url for e in parse_listing(case["body"], PLACEHOLDER_URL, text_urls=True).entries]

    def read_with_scrapy(case):
        body = gzip.decompress(case["body"]) if case["gzip"] else case["body"]
        return [entry["loc"] for entry in import_module("scrapy.utils.sitemap").Sitemap(body)]

    def is_correct(case, actual):
        if case["urls"] is None:
            return len(actual) == case["url_count"]
        return normalize_urls(actual) == normalize_urls(case["urls"])

    return lambda case: True, is_correct, {"dewline": read_with_dewline, "scrapy": read_with_scrapy}


def build_encodings_task():
    """a known passage read rightly, with no charset from HTTP"""
    probe = b"<p>caf\xe9 cr\xe8me br\xfbl\xe9e</p>"  # each encoding reads this its own way

    def build_sample(case):
        """A case that only declares an encoding is given something to decode."""
        if case["kind"] != "prescan":
            return case["body"]
        return case["body"] + probe if case["body"].startswith(BOM_UTF8) else probe + case["body"]

    def read_with_dewline(case):
        if case["kind"] == "txt":
            return read_document(case["body"], PLACEHOLDER_URL, "text/plain").text
        if listing := parse_listing(case["body"], PLACEHOLDER_URL):
            return listing
        page = read_html(build_sample(case), PLACEHOLDER_URL)
        return " ".join([page.title, page.description, page.text, page.rest])

    def read_with_scrapy(case):
        return import_module("w3lib.encoding").html_to_unicode(None, build_sample(case))[1]

    def read_with_normalizer(case):
        return str(import_module("charset_normalizer").from_bytes(build_sample(case)).best())

    def is_correct(case, actual):
        expected = normalize_text(
            case.get("contains") or probe[3:-4].decode(case["encoding"], "replace")
        )
        if isinstance(actual, str):
            return expected in normalize_text(actual)
        if any(
            expected in normalize_text(f"{entry.title} {entry.html}") for entry in actual.entries
        ):
            return True
        # The passage may be in a field that is not kept, so compare the rest with a copy in UTF-8.
        utf8_copy = case["body"].decode(case["python_codec"]).encode()
        return actual == parse_listing(utf8_copy, PLACEHOLDER_URL, charset="utf-8")

    return (
        lambda case: True,
        is_correct,
        {
            "dewline": read_with_dewline,
            "scrapy (w3lib)": read_with_scrapy,
            "charset-normalizer": read_with_normalizer,
        },
    )


def build_opml_task():
    """every feed found, and no other"""

    def read_with_dewline(case):
        return [source.url for source in parse_seed_list(case["body"]).sources if source.feed]

    def get_feed_urls(root):
        return [outline.get("xmlUrl", "") for outline in root.iter("outline")]

    def read_with_lxml(case):
        etree = import_module("lxml.etree")
        return get_feed_urls(etree.fromstring(case["body"], etree.XMLParser(recover=True)))

    return (
        lambda case: True,
        lambda case, actual: normalize_urls(actual) == normalize_urls(case["feed_urls"]),
        {
            "dewline": read_with_dewline,
            "lxml, recovering": read_with_lxml,
            "xml.etree": lambda case: get_feed_urls(ElementTree.fromstring(case["body"])),
        },
    )


def get_feed_body(case):
    """Some peers would fetch a body that looks like an address."""
    if case["body"].lstrip().lower().startswith(b"http"):
        raise ValueError("not a feed")
    return case["body"]


def parse_timestamp(text):
    parsed_time = datetime.fromisoformat(text) if text else None
    return parsed_time and int(parsed_time.replace(tzinfo=parsed_time.tzinfo or UTC).timestamp())


def normalize_text(text):
    return " ".join(unescape(text).split())


def normalize_urls(actual):
    return set(map(normalize_url, actual)) - {None}


def load_cases(directory):
    cases = [json.loads(line) for line in (directory / "cases.jsonl").read_bytes().splitlines()]
    for case in cases:
        case["body"] = (directory / case["file"]).read_bytes() if "file" in case else b""
    return cases


def try_read(read, case):
    try:
        return read(case)
    except ImportError:
        raise
    except Exception as error:
        return error


def score_task(data, set_name, task, show_misses):
    is_scored, is_correct, readers = task()
    cases = list(filter(is_scored, load_cases(data / set_name)))
    print(f"\n{set_name}: {task.__doc__}")
    for name, read in readers.items():
        try:
            try_read(read, cases[0])  # imports are not timed
        except ImportError:
            print(f"  {name:20} not installed")
            continue
        start = time.process_time()
        results = [try_read(read, case) for case in cases]
        cost = (time.process_time() - start) / len(cases) * 1000
        misses = [
            (case, result)
            for case, result in zip(cases, results, strict=True)
            if isinstance(result, Exception) or not is_correct(case, result)
        ]
        print(f"  {name:20} {len(cases) - len(misses):4}/{len(cases)}  {cost:8.3f} ms of CPU each")
        for case, result in misses if show_misses and name == "dewline" else ():
            print(f"    {case['id']}: {result!r:.150}")


def main():
    tasks = {
        "robots": build_robots_task,
        "urls": build_urls_task,
        "feeds": build_feeds_task,
        "sitemaps": build_sitemaps_task,
        "encodings": build_encodings_task,
        "opml": build_opml_task,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", metavar="SET", help=", ".join(tasks))
    parser.add_argument("--misses", action="store_true", help="list the cases that Dewline fails")
    options = parser.parse_intermixed_args()
    if unknown := set(options.sets) - set(tasks):
        parser.error(f"no such set: {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    for name in options.sets or tasks:
        score_task(options.data, name, tasks[name], options.misses)


if __name__ == "__main__":
    main()
