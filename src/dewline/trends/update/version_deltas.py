"""Computes the links and lines that each version of a page adds to the earlier versions."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from dewline.model.document import Document, Region
from dewline.model.pages import Page
from dewline.model.states import Role
from dewline.store.reader import CrawlDbReader, Version
from dewline.trends.update.eligibility import is_index_page

_COMPARED_VERSION_COUNT = 4  # content that leaves a page and returns within this many is not new


class VersionDelta(NamedTuple):
    version: int
    document: Document
    at: float
    is_new: bool  # False for undated content that predates the source's addition
    known_links: frozenset[str]
    new_lines: list[str] | None  # None if the whole page is new


def list_significant_versions(record: CrawlDbReader, page: Page) -> list[int]:
    """Return the IDs of the first version and every significant change, including reverted ones."""
    rows = record.db.execute(
        "SELECT id, significant, capture FROM versions WHERE page IN (?, ?) ORDER BY at, id",
        [page.id, page.shows],
    ).fetchall()
    if page.role is Role.POST and len(rows) > 1 and rows[0][2] is None and not rows[1][1]:
        del rows[0]  # the feed summary was a placeholder until the page was fetched
    return [row[0] for row in rows if row[1] or row is rows[0]]


def iter_deltas(
    record: CrawlDbReader, page: Page, versions: list[int], processed_count: int, current: Document
) -> Iterator[VersionDelta]:
    """Yield a delta for each of `versions` after the first `processed_count`."""
    earlier: deque[Document] = deque(maxlen=_COMPARED_VERSION_COUNT)
    unprocessed = set(versions[processed_count:])
    needed = versions[max(0, processed_count - _COMPARED_VERSION_COUNT) :] if unprocessed else []
    for version in filter(None, map(record.get_version, needed)):
        document = current if version.id == page.version else version.get_document()
        if version.id in unprocessed:
            yield (
                _build_change_delta(version, document, earlier)
                if earlier
                else _build_initial_delta(page, version, document)
            )
        earlier.append(document)


def _build_initial_delta(page: Page, version: Version, document: Document) -> VersionDelta:
    if page.published is not None and not is_index_page(page):
        at, is_new = min(page.published, version.at), True
    else:
        # A version with link_times is not the first: retention deleted its predecessors.
        at, is_new = (
            version.at,
            not (page.backlog or is_index_page(page)) and version.link_times is None,
        )
    return VersionDelta(version.id, document, at, is_new, frozenset(), None)


def _build_change_delta(
    version: Version, document: Document, earlier: deque[Document]
) -> VersionDelta:
    links = frozenset(link.url for old in earlier for link in old.links)
    known = {line for old in earlier for line in (*_get_lines(old), *old.rest.split("\n"))}
    lines = [line for line in dict.fromkeys(_get_lines(document)) if line and line not in known]
    return VersionDelta(version.id, document, version.at, True, links, lines)


def _get_lines(document: Document) -> list[str]:
    """Return the lines of the main text, or the anchor texts of a page that has only links."""
    if document.text:
        return document.text.split("\n")
    return [link.anchor for link in document.links if link.region is Region.MAIN]
