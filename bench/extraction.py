"""Score main text and dates on labelled pages, beside whichever peers are installed.

    python bench/extraction.py DATA [--half 0|1] [--docs DIRECTORY] [--no-peers]

DATA holds extraction_articles/, extraction_pages/ and extraction_types/. In the first two, a page's
half is the parity of its id. DIRECTORY holds one directory of HTML for each documentation site.
"""

import argparse
import gzip
import json
import re
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from statistics import mean

import turbohtml

from dewline.parse.html import read_html
from dewline.urls.normalize import normalize_url

WORD = re.compile(r"\w+")
LINK_DESTINATION = re.compile(r"\]\([^)]*\)")


def load_cases(directory, half=None):
    cases = [json.loads(line) for line in (directory / "cases.jsonl").read_bytes().splitlines()]
    cases = [case for case in cases if half is None or half == int(case["id"], 16) % 2]
    for case in cases:
        case["body"] = gzip.decompress((directory / case["file"]).read_bytes())
        case["url"] = normalize_url(case["url"] or "") or "https://example.org/page"
        case["charset"] = "utf-8" if case.keys() & {"article_body", "main_content"} else None
    return cases


def parse_case(case):
    return read_html(case["body"], case["url"], charset=case["charset"])


def iter_text_extractors(with_peers):
    yield "dewline", lambda case: parse_case(case).text
    if not with_peers:
        return
    with suppress(ImportError):
        import trafilatura

        yield "trafilatura", lambda it: trafilatura.extract(it["body"], include_comments=False)
    with suppress(ImportError):
        from resiliparse.extract.html2text import extract_plain_text
        from resiliparse.parse.encoding import bytes_to_str, detect_encoding

        def resiliparse(case):
            markup = bytes_to_str(case["body"], case["charset"] or detect_encoding(case["body"]))
            return extract_plain_text(markup, main_content=True, alt_texts=False, comments=False)

        yield "resiliparse", resiliparse


def iter_converters(with_peers):
    """Yield the extractors, and the Markdown converters that keep the whole page."""
    yield "dewline", lambda case: parse_case(case).text
    if not with_peers:
        return
    with suppress(ImportError):
        import trafilatura

        yield "trafilatura", lambda case: trafilatura.extract(case["body"])
    with suppress(ImportError):
        from markdownify import markdownify

        yield "markdownify", lambda case: markdownify(case["body"], strip=["a", "img"])
    with suppress(ImportError):
        from html_to_markdown import convert

        def convert_without_urls(case):
            markdown = convert(case["body"].decode(errors="replace")).content
            return LINK_DESTINATION.sub("]", markdown)

        yield "html-to-markdown", convert_without_urls


def iter_date_extractors(with_peers):
    def get_utc_day(case):
        published = parse_case(case).published
        return published and datetime.fromtimestamp(published, UTC).date().isoformat()

    yield "dewline", get_utc_day
    yield "dewline, no URL", lambda case: get_utc_day(case | {"url": "https://example.org/page"})
    if with_peers:
        with suppress(ImportError):
            from htmldate import find_date

            yield "htmldate, no URL", lambda case: find_date(case["body"], original_date=True)


def run_timed(extract, cases):
    """The results, and the milliseconds of CPU that each took on average."""
    start = time.process_time()
    results = [extract(case) or "" for case in cases]
    return results, (time.process_time() - start) * 1000 / len(cases)


def count_shingles(text):
    words = WORD.findall(text)
    return Counter(tuple(words[at : at + 4]) for at in range(max(len(words) - 3, bool(words))))


def score_articles(cases, texts):
    precisions, recalls = [], []
    for case, text in zip(cases, texts, strict=True):
        expected, actual = count_shingles(case["article_body"]), count_shingles(text)
        shared = (expected & actual).total()
        if actual:
            precisions.append(shared / actual.total())
        if expected:
            recalls.append(shared / expected.total())
    return mean(precisions or [0]), mean(recalls)


def score_snippets(cases, texts):
    kept = expected = junk = 0
    for case, text in zip(cases, texts, strict=True):
        flat = " ".join(text.split())
        kept += sum(" ".join(snippet.split()) in flat for snippet in case["with"])
        junk += sum(" ".join(snippet.split()) in flat for snippet in case["without"])
        expected += len(case["with"])
    return kept / (kept + junk), kept / expected


def report_text(title, cases, scores, with_peers):
    print(f"\n{title}, {len(cases)} pages\n{'':18}    F1  precision  recall  CPU ms")
    for name, extract in iter_text_extractors(with_peers):
        texts, cost = run_timed(extract, cases)
        precision, recall = scores(cases, texts)
        f1 = 2 * precision * recall / (precision + recall)
        print(f"{name:18} {f1:5.3f} {precision:10.3f} {recall:7.3f} {cost:7.2f}")


def compute_token_f1(expected_text, actual_text):
    expected, actual = (Counter(WORD.findall(it.lower())) for it in (expected_text, actual_text))
    token_count = expected.total() + actual.total()
    return 2 * (expected & actual).total() / token_count if token_count else 1.0


def report_page_types(cases, with_peers):
    page_types = sorted({case["type"] for case in cases})
    header = "".join(f"{name[:7]:>8}" for name in ("all", *page_types, "CPU ms"))
    print(f"\nPage types, {len(cases)} pages: mean F1\n{'':18}{header}")
    for name, extract in iter_converters(with_peers):
        texts, cost = run_timed(extract, cases)
        scores = {page_type: [] for page_type in ("all", *page_types)}
        for case, text in zip(cases, texts, strict=True):
            score = compute_token_f1(case["main_content"], text)
            scores["all"].append(score)
            scores[case["type"]].append(score)
        print(f"{name:18}{''.join(f'{mean(it):8.3f}' for it in scores.values())}{cost:8.2f}")


def report_dates(cases, with_peers):
    print(f"\nDates, {len(cases)} pages\n{'':18} right  none  CPU ms")
    for name, extract in iter_date_extractors(with_peers):
        days, cost = run_timed(extract, cases)
        right = mean(day == case["date"] for day, case in zip(days, cases, strict=True))
        print(f"{name:18} {right:5.3f} {days.count('') / len(days):5.3f} {cost:7.2f}")


def report_documentation(directory):
    print(f"\nDocumentation\n{'':18} pages  CPU µs  words in text  with rest  blocks lost  dated")
    costs = []
    for site in sorted(path for path in directory.iterdir() if path.is_dir()):
        paths = sorted(site.rglob("*.html"))
        cases = [
            {"body": path.read_bytes(), "url": f"http://127.0.0.1/{path.relative_to(site)}"}
            for path in paths
        ]
        documents, cost = run_timed(lambda case: read_html(case["body"], case["url"]), cases)
        costs += [cost] * len(cases)
        totals = sum(map(count_retained_text, cases, documents, strict=True), Counter())
        print(
            f"{site.name:18} {len(cases):5} {cost * 1000:7.0f}"
            f" {totals['text'] / totals['all']:14.1%}"
            f" {totals['both'] / totals['all']:10.1%} {totals['lost']:>5}/{totals['blocks']:<6}"
            f" {sum(document.published is not None for document in documents):5}"
        )
    print(f"{'all':18} {len(costs):5} {mean(costs) * 1000:7.0f}")


def count_retained_text(case, document):
    """Counts of a page's words, and of its paragraphs, cells and code blocks outside links."""
    body = turbohtml.parse(case["body"]).remove("head, script, style, svg, select")
    both = f"{document.text}\n{document.rest}"
    searchable = "".join(WORD.findall(both))
    blocks = [
        letters
        for block in body.select(":is(p, pre, td):not(:has(p, pre, td, div))")
        if len(letters := "".join(WORD.findall(block.text))) >= 40
        and 2 * sum(len(link.text) for link in block.select("a")) < len(letters)
    ]
    return Counter(
        all=len(WORD.findall(body.strip_tags("table, ol").to_text())),
        text=len(WORD.findall(document.text)),
        both=len(WORD.findall(both)),
        blocks=len(blocks),
        lost=sum(block not in searchable for block in blocks),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", type=int, choices=(0, 1))
    parser.add_argument("--docs", type=Path)
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    options = parser.parse_args()
    articles = load_cases(options.data / "extraction_articles", options.half)
    pages = load_cases(options.data / "extraction_pages", options.half)
    report_text("Articles", articles, score_articles, options.peers)
    report_text("Snippets", [it for it in pages if it["with"]], score_snippets, options.peers)
    report_dates([case for case in pages if case["date"]], options.peers)
    report_page_types(load_cases(options.data / "extraction_types"), options.peers)
    if options.docs:
        report_documentation(options.docs)


if __name__ == "__main__":
    main()
