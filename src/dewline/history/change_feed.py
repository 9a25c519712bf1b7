"""Lists significant edits to known pages, and computes diffs between versions."""

from collections.abc import Iterator
from datetime import datetime
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from dewline.freshness.changes.detector import compute_difference
from dewline.freshness.changes.diff import DiffRun, compute_word_diff
from dewline.history.cached_pages import CachedPages, NoCopyError, is_visible
from dewline.model.blocklist import Blocklist
from dewline.model.document import Document
from dewline.model.pages import Page
from dewline.model.states import State
from dewline.model.units import to_datetime
from dewline.store.reader import CrawlDbReader, Version

# The content of a page in these states is junk or is reported under another URL.
_UNREPORTED_STATES = frozenset(
    {State.DUPLICATE, State.MIRROR, State.FRAME, State.SOFT_404, State.TRAP, State.CITED}
)
_EDITS_QUERY = """SELECT versions.at, versions.id, url FROM versions INDEXED BY edits
    JOIN pages ON pages.id = page WHERE significant AND link_times IS NOT NULL
    AND at >= ? AND (at, versions.id) < (?, ?) ORDER BY at DESC, versions.id DESC LIMIT 1000"""


class Change(Struct):
    url: str
    title: str
    at: datetime
    added: str
    removed: str
    version: int


class Diff(Struct):
    url: str
    title: str
    version: int
    at: datetime
    previous: int
    previous_at: datetime
    added: str
    removed: str
    parts: list[DiffRun]  # The whole text, as runs marked unchanged, added or removed.


def iter_changes(
    database: CrawlDbReader, since: float, site: Blocklist | None, private: bool
) -> Iterator[Change]:
    """Yield the edits made after `since`, newest first, optionally only those under `site`."""
    position: tuple[float, int] = inf, 0
    while rows := database.db.execute(_EDITS_QUERY, (since, *position)).fetchall():
        for _, version_id, url in rows:
            if (site is None or site.find_rule(url)) and (
                change := _build_change(database, version_id, private)
            ):
                yield change
        position = rows[-1][:2]


def compute_diff(
    database: CrawlDbReader, cached_pages: CachedPages, url: str, version_id: int, private: bool
) -> Diff:
    page, version, after = cached_pages.find_version(url, version_id, private, public=not private)
    previous = _get_previous_version(database, version)
    if previous is None:
        raise NoCopyError(f"No version of {page.url} before {version_id} is stored")
    before = cached_pages.find_version(url, previous.id, private, public=not private)[2]
    edit = compute_difference(before, after, version.at)
    return Diff(
        url=page.url,
        title=after.title,
        version=version.id,
        at=to_datetime(version.at),
        previous=previous.id,
        previous_at=to_datetime(previous.at),
        added=edit.added,
        removed=edit.removed,
        parts=compute_word_diff(before.text or before.rest, after.text or after.rest),
    )


def _build_change(database: CrawlDbReader, version_id: int, private: bool) -> Change | None:
    with database.hold_snapshot():
        version = database.get_version(version_id)
        previous = version and _get_previous_version(database, version)
        page = version and _get_reported_page(database, database.get_page(version.page))
        if not (version and previous and page and is_visible(page, private)):
            return None
        before, after = previous.get_document(), version.get_document()
        if not private:
            if any(map(_restricts_quoting, (before, after, database.get_document(page) or after))):
                return None
            before, after = _remove_unquotable_text(before), _remove_unquotable_text(after)
    edit = compute_difference(before, after, version.at)
    return Change(
        page.url, after.title, to_datetime(version.at), edit.added, edit.removed, version.id
    )


def _get_previous_version(database: CrawlDbReader, version: Version) -> Version | None:
    previous = "page = ? AND (at, id) < (?, ?) ORDER BY at DESC, id DESC LIMIT 1"
    versions = database.select_versions(
        f"id = (SELECT id FROM versions WHERE {previous})", version.page, version.at, version.id
    )
    return versions[0] if versions else None


def _get_reported_page(database: CrawlDbReader, page: Page) -> Page | None:
    if page.state not in _UNREPORTED_STATES:
        return page
    canonical_page = database.resolve_canonical(page)
    return canonical_page if canonical_page.shows == page.id else None


def _restricts_quoting(document: Document) -> bool:
    return document.directives.noarchive or document.directives.max_snippet is not None


def _remove_unquotable_text(document: Document) -> Document:
    text, rest = document.text, document.rest
    for passage in document.unquotable:
        text, rest = text.replace(passage, ""), rest.replace(passage, "")
    return replace(document, text=text, rest=rest)
