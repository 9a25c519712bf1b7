"""False alarms and misses on successive versions of real pages.

    python bench/changes.py DATA

DATA holds `changes/pairs.jsonl.xz`. Its labels count any change to the extracted document, even
of a link's target, so each miss is listed with whatever words do differ anywhere on the page.
"""

import argparse
import json
import lzma
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

from dewline.freshness.changes.detector import is_significant_change
from dewline.parse.html import read_html


def count_words(document):
    return Counter(f"{document.title} {document.text}".split()), Counter(document.rest.split())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    counts, cpu_seconds = Counter(), []
    with lzma.open(parser.parse_args().data / "changes/pairs.jsonl.xz", "rt") as lines:
        for pair in map(json.loads, lines):
            before, after = (
                read_html(pair[k], "https://example.org/p") for k in ("before", "after")
            )
            started = time.process_time()
            is_significant = is_significant_change(
                before, after, datetime.fromisoformat(pair["after_time"]).timestamp()
            )
            cpu_seconds.append(time.process_time() - started)
            main_text, rest = (
                list((old - new) + (new - old))
                for old, new in zip(count_words(before), count_words(after), strict=True)
            )
            if is_significant == pair["content_changed"]:
                counts["changes found" if is_significant else "noise ignored"] += 1
                continue
            kind = "missed, with the same words in the main text"
            kind = (
                "false alarms"
                if is_significant
                else "missed, with other words"
                if main_text
                else kind
            )
            counts[kind] += 1
            links = {link.url for link in before.links} ^ {link.url for link in after.links}
            print(f"{kind}: {pair['page']}, {pair['after_time'][:10]}")
            print(f"    main text {main_text[:8]}, rest {rest[:8]}, {len(links)} links differ")
    for kind in dict.fromkeys([*counts, "false alarms", "missed, with other words"]):
        print(f"{counts[kind]:3} {kind}")
    cpu_seconds.sort()
    print(
        f"CPU per pair: median {cpu_seconds[len(cpu_seconds) // 2] * 1e6:.0f} µs, "
        f"maximum {cpu_seconds[-1] * 1e3:.0f} ms"
    )


if __name__ == "__main__":
    main()
