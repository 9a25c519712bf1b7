"""Sitemaps, and weblogs.com's changes.xml: lists of URLs, with when each last changed."""

import re
from collections.abc import Iterator
from itertools import islice

from dewline.model.document import Entry
from dewline.model.timestamps import parse_timestamp
from dewline.parse.plain_text import clean_title
from dewline.parse.xml import MAX_ENTRIES, Element, get_local_name, iter_root_children
from dewline.urls.normalize import normalize_url

_LINE = re.compile(r"\S[^\r\n]*")
_MARKDOWN_LINK = re.compile(r"\]\(<?((?:[^\s()<>]|\([^\s()]{0,200}\)){1,2000})")
_LLMS_FILE = re.compile(r"/llms[\w-]*\.txt$")
_LEADING_URL = re.compile(r"\s*https?://\S+[ \t]*(?:[\r\n]|\Z)", re.IGNORECASE)


def iter_sitemap_entries(text: str, url: str) -> Iterator[Entry]:
    """Yield the pages of a `urlset`, or the sitemaps of a `sitemapindex`."""
    for element in islice(iter_root_children(text), MAX_ENTRIES):
        fields = _index_children(element)
        location = _get_field_text(fields, "loc") or (element.text or "").strip()
        # The protocol requires absolute URLs, but root-relative paths are a common mistake.
        if link := normalize_url(location, url if location.startswith("/") else None):
            entry = Entry(link, updated=parse_timestamp(_get_field_text(fields, "lastmod")))
            if "news" in fields:
                news = _index_children(fields["news"])
                entry.title = clean_title(_get_field_text(news, "title"))
                entry.published = parse_timestamp(_get_field_text(news, "publication_date"))
            if "link" in fields:
                hrefs = (child.get("href", "") for child in element if child.get("hreflang"))
                entry.alternates = list(filter(None, (normalize_url(it, link) for it in hrefs)))
            yield entry


def is_text_sitemap(text: str) -> bool:
    return _LEADING_URL.match(text) is not None


def iter_text_sitemap_entries(text: str) -> Iterator[Entry]:
    for line in islice(_LINE.finditer(text), MAX_ENTRIES):
        if link := normalize_url(line[0]):
            yield Entry(link)


def iter_llms_entries(text: str, url: str) -> Iterator[Entry]:
    """Yield the pages that the llms.txt at `url` links to, except its own full-text copy."""
    for match in islice(_MARKDOWN_LINK.finditer(text), MAX_ENTRIES):
        link = normalize_url(match[1], url)
        if link and not _LLMS_FILE.search(link):
            yield Entry(link)


def iter_changes_entries(text: str) -> Iterator[Entry]:
    """Yield each weblog in changes.xml. Its `when` is seconds before the file's `updated`."""
    file_timestamp = None
    for weblog in islice(iter_root_children(text), MAX_ENTRIES):
        if file_timestamp is None and (root := weblog.getparent()) is not None:
            file_timestamp = parse_timestamp(root.get("updated", ""))
        if link := normalize_url(weblog.get("url", "")):
            age_seconds = weblog.get("when", "").strip()
            is_dated = age_seconds.isdecimal() and len(age_seconds) < 10
            updated = (
                file_timestamp - int(age_seconds) if file_timestamp and is_dated else file_timestamp
            )
            yield Entry(link, title=clean_title(weblog.get("name", "")), updated=updated)


def _index_children(parent: Element) -> dict[str, Element]:
    return {get_local_name(child): child for child in reversed(parent)}  # the first of a name wins


def _get_field_text(fields: dict[str, Element], name: str) -> str:
    return (fields[name].text or "").strip() if name in fields else ""
