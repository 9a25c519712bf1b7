"""Extracts a page's publication date, trying the most reliable signals first.

Modification and copyright dates are never used: an undated page has no date.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from itertools import islice

from turbohtml import Element, Node, Text

from dewline.parse.dom import HtmlTree
from dewline.parse.metadata import Metadata, get_string_values
from dewline.parse.written_dates import find_date

_META_NAME = re.compile(
    r"publish(?!er)|pub_?date|publication.?(?:date|time)|creat(?:ed|ion)|issued|release.?date"
    r"|first.?released|display.?date|post.?date"
)
_GENERIC_META_NAME = re.compile(r"(?:^|[.:_-])date$")
_PUBLISHED = re.compile(
    r"(?:published|posted|veröffentlicht|erschienen|publié|publicad|pubblicat|gepubliceerd"
    r"|opublikowan|опубликован)(.{5,60})",
    re.IGNORECASE,
)
_REVISED = re.compile(
    r"updat|modif|revis|edited|changed|last change|generated|copyright|©|aktualis|geändert|änderung"
    r"|bearbeitet|mis à jour|actualiz"
)
_IN_URL = re.compile(r"[/_-]((?:199|20[0-4])\d)([/_-]?)([01]\d)\2([0-3]\d)(?!\d)")
_IN_SCRIPT = re.compile(
    r"""ubli(?:sh|shed|cation)_?(?:[dD]ate|[aA]t|[tT]ime)?[\\"' ]*[:=][\\"' ]+(\d[^"'\\]{7,40})"""
)
_YEAR = re.compile(r"(?:19|20)\d\d|\.\d\d\.")

_DATE_CLASS_WORDS = "date Date datum time publi meta byline posted submitted"
_DATE_ELEMENTS = ", ".join(
    ["time", "abbr[title]", "[id*=date]", *(f"[class*={it}]" for it in _DATE_CLASS_WORDS.split())]
)
_COMMENTS = "#comments, .comment, .comments, .commentlist, .comment-list"
_OUTSIDE_ARTICLE = f"aside, nav, #sidebar, .sidebar, {_COMMENTS}, pre"
_SITE_HEADER = "header:not(article *, main *):has(nav, ul)"  # it may show the current date
_OUTSIDE_BYLINE = f"{_OUTSIDE_ARTICLE}, figcaption, footer, td, [class*=modif], time.updated"
_MAX_DATE_ELEMENTS = 100
_NODES_AFTER, _NODES_BEFORE = 120, 30  # maximum distance from the headline to a byline

# In characters.
_MAX_DATE_ELEMENT_LENGTH = 600  # with the markup's indentation
_MAX_DATELINE_LENGTH = 90
_EDGE_LENGTH = 400  # at either end of a text
_BOILERPLATE_SAMPLE_LENGTH = 3000


def find_declared_date(metadata: Metadata) -> datetime | None:
    """Return the date in the page's meta tags or JSON-LD, or else in its URL."""
    return _parse_first_date(_iter_declared_dates(metadata), "")


def find_marked_up_date(tree: HtmlTree, metadata: Metadata) -> datetime | None:
    """Return the date shown near the headline, or in an element marked up as a date."""
    return _parse_first_date(_iter_marked_up_dates(tree, metadata), metadata.get_language())


def find_ambiguous_date(metadata: Metadata) -> datetime | None:
    """Return a date in the metadata that is not declared to be the date of publication."""
    return _parse_first_date(_iter_ambiguous_dates(metadata), "")


def find_dateline(text: str, boilerplate: str, language: str) -> datetime | None:
    """Return a date on a short line at either end of `text`, or else in `boilerplate`."""
    opening = text if len(text) <= _EDGE_LENGTH else text[:_EDGE_LENGTH].rpartition("\n")[0]
    passage = (
        f"{opening}\n{text[-_EDGE_LENGTH:]}\n{boilerplate[:_BOILERPLATE_SAMPLE_LENGTH]}"
        if boilerplate
        else opening
    )
    if not _YEAR.search(passage):
        return None
    if date := _parse_first_date(map(_strip_revision, _PUBLISHED.findall(passage)), language):
        return date
    dates = {find_date(line, language) for line in _iter_short_lines(opening.split("\n"))} - {None}
    is_timeline = len(dates) > 2
    return (
        None if is_timeline else _parse_first_date(_iter_short_lines(passage.split("\n")), language)
    )


def _parse_first_date(texts: Iterable[str], language: str) -> datetime | None:
    for text in texts:
        if date := find_date(text, language):
            return date
    return None


def _iter_declared_dates(metadata: Metadata) -> Iterator[str]:
    yield from metadata.meta_values.get("article:published_time", ())
    for entity in metadata.entities:
        yield from get_string_values(entity.get("datePublished"))
    for name, values in metadata.meta_values.items():
        if _is_publication_meta_name(name[:100]):
            yield values[0]
    for url in (
        metadata.url,
        *metadata.meta_values.get("og:url", ()),
        metadata.get_canonical_url() or "",
    ):
        if match := _IN_URL.search(url):
            yield "-".join(match.group(1, 3, 4))


@lru_cache(maxsize=1024)
def _is_publication_meta_name(name: str) -> bool:
    return bool(_META_NAME.search(name)) and not _REVISED.search(name)


def _iter_marked_up_dates(tree: HtmlTree, metadata: Metadata) -> Iterator[str]:
    if headline := metadata.find_headline():
        yield from _iter_byline_dates(islice(headline.following, _NODES_AFTER), headline)
        yield from _iter_byline_dates(islice(headline.preceding, _NODES_BEFORE), headline)
    yield from _iter_ambiguous_dates(metadata)
    yield from _iter_date_texts(
        tree.body.select("[itemprop~=datePublished], time[pubdate]"), headline
    )
    yield from _iter_date_texts(tree.body.select(_DATE_ELEMENTS), headline)
    for script in tree.by_tag["script"]:
        yield from _IN_SCRIPT.findall(script.text)[:1]
    # hAtom requires "updated" alone, so themes use it for a post's only date.
    for element in tree.body.select(".hentry .updated")[:1]:
        yield element.attr("datetime") or element.attr("title") or _strip_revision(element.text)


def _iter_ambiguous_dates(metadata: Metadata) -> Iterator[str]:
    """Yield dates that may be of the last build or of an embedded video. A byline outranks them."""
    for name, values in metadata.meta_values.items():
        if _GENERIC_META_NAME.search(name[:100]) and not _REVISED.search(name):
            yield values[0]
    for entity in metadata.entities:
        yield from get_string_values(entity.get("dateCreated") or entity.get("uploadDate"))


def _iter_byline_dates(nodes: Iterator[Node], headline: Element) -> Iterator[str]:
    is_revision = False
    for node in nodes:
        if isinstance(node, Element):
            if (node.tag == "time" or node.attr("itemprop") == "datePublished") and not is_revision:
                yield from _iter_date_texts([node], headline)
        elif isinstance(node, Text) and (text := node.data.strip()):
            if len(text) > _MAX_DATELINE_LENGTH:
                return  # the article has begun
            if not is_revision and _YEAR.search(text) and node.closest(_OUTSIDE_BYLINE) is None:
                yield _strip_revision(text)
            is_revision = _ends_with_revision_label(text)


def _iter_short_lines(lines: list[str]) -> Iterator[str]:
    for before, line in zip(["", *lines], lines, strict=False):
        if (
            len(line) < _MAX_DATELINE_LENGTH
            and _YEAR.search(line)
            and not _ends_with_revision_label(before)
        ):
            yield _strip_revision(line)


def _iter_date_texts(elements: list[Element], headline: Element | None) -> Iterator[str]:
    for element in elements[:_MAX_DATE_ELEMENTS]:
        if text := _get_date_text(element):
            container = element.closest(f"{_OUTSIDE_ARTICLE}, {_SITE_HEADER}")
            if container is None or (headline and container in headline.ancestors):
                yield text


def _get_date_text(element: Element) -> str:
    if len(text := element.text) > _MAX_DATE_ELEMENT_LENGTH:
        return ""
    names = " ".join(element.attr(name) or "" for name in ("class", "id", "itemprop")).lower()
    if _REVISED.search(names) and "publish" not in names:
        return ""
    text = " ".join(text.split())
    if (unrevised := _strip_revision(text)) != text:
        return unrevised
    if (before := element.previous_sibling) is not None and _ends_with_revision_label(before.text):
        return ""
    inner = element.select_one("time[datetime]") or element  # which has the time of day
    exact = inner.attr("datetime") or inner.attr("content") or inner.attr("title")
    return f"{exact} {text}" if exact else text


def _ends_with_revision_label(text: str) -> bool:
    """Return whether `text` ends with a label such as "Last update:"."""
    ending = text.rstrip()[-24:]
    return _REVISED.search(ending.lower()) is not None and not _YEAR.search(ending)


def _strip_revision(text: str) -> str:
    """Return the part of `text` before any mention of a revision."""
    revised = _REVISED.search(text.lower())
    return text[: revised.start()] if revised else text
