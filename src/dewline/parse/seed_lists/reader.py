"""Detects the format of a seed list and parses it."""

import re

from dewline.parse.charsets import decode_text
from dewline.parse.seed_lists.delimited import parse_rows
from dewline.parse.seed_lists.entries import SeedEntry, SeedList, build_seed_list
from dewline.parse.seed_lists.opml import parse_bookmarks, parse_opml

__all__ = ["SeedEntry", "SeedList", "parse_seed_list"]

_OPML = re.compile(r"<(?:opml|outline|weblogUpdates)[\s>]", re.IGNORECASE)
_BOOKMARKS = re.compile(r"<!DOCTYPE NETSCAPE|<a\s", re.IGNORECASE)
_LISTING = re.compile(r"<(?:rss|feed|rdf:RDF|urlset|sitemapindex)[\s>]")
_MARKUP = re.compile(r"\s*<(?!https?:)")


def parse_seed_list(body: bytes) -> SeedList:
    """Parse a URL list, CSV, TSV, OPML, bookmarks or changes.xml. Invalid lines are reported."""
    text = decode_text(body).rstrip("\x1a")  # the end-of-file mark of DOS
    if "\0" in text:
        return _reject_file("the file is not text; save it as CSV or plain text, in UTF-8")
    if not _MARKUP.match(text):
        return build_seed_list(parse_rows(text))
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if _OPML.search(text):
        return build_seed_list(parse_opml(text))
    if _LISTING.search(text):
        return _reject_file("the file is a feed or sitemap; add it by its URL")
    if _BOOKMARKS.search(text):
        return build_seed_list(parse_bookmarks(text))
    return _reject_file("the file has markup, but is not OPML, bookmarks or changes.xml")


def _reject_file(reason: str) -> SeedList:
    return SeedList(problems=[f"line 1: {reason}"])
