"""Reads from the crawl database the index updates for changed pages."""

from collections.abc import Callable, Iterator, Sequence

import msgspec

from dewline.index.schema import IndexUpdate
from dewline.model.pages import Page
from dewline.model.states import WITHDRAWN, State
from dewline.store.reader import CrawlDbReader

MAX_ALIASES = 100
_IN_JSON_ARRAY = "IN (SELECT value FROM json_each(?))"
# In these states, the last version is worthless or is indexed under another URL.
_UNARCHIVED_STATES = frozenset(
    {State.DUPLICATE, State.MIRROR, State.SOFT_404, State.TRAP, State.FRAME}
)


def read_current_changes(crawl_db: CrawlDbReader, pages: Sequence[Page]) -> Iterator[IndexUpdate]:
    """Yield one update for each of `pages`, keyed by page ID."""
    with_aliases = crawl_db.find_aliased_ids(pages)
    for page in pages:
        version = crawl_db.get_version(page.version) if page.state is State.INDEXED else None
        if version is None:
            yield IndexUpdate(page.id)
            continue
        aliases = crawl_db.get_aliases(page, MAX_ALIASES) if page.id in with_aliases else ()
        urls = (page.url, *(alias.url for alias in aliases))
        yield IndexUpdate(
            page.id, version.packed, urls, str(page.kind), bool(page.private), get_sort_date(page)
        )


def read_archive_changes(
    crawl_db: CrawlDbReader, pages: Sequence[Page], is_indexed: Callable[[int], bool | None]
) -> Iterator[IndexUpdate]:
    """Yield the archive index's updates for `pages`, keyed by negated version ID.

    `is_indexed` returns whether the archive has a key, or None if that is unknown.
    """
    by_id = {page.id: page for page in pages}
    query = (
        f"SELECT id, page, significant FROM versions WHERE page {_IN_JSON_ARRAY} ORDER BY page, id"
    )
    rows = crawl_db.db.execute(query, [_encode_ids(pages)]).fetchall()
    for (version_id, page_id, _), next_row in zip(rows, [*rows[1:], None], strict=False):
        page = by_id[page_id]
        # Of consecutive versions with the same text, only the last is indexed.
        is_superseded = next_row is not None and next_row[1] == page_id and not next_row[2]
        should_index = is_archived_version(page, version_id) and not is_superseded
        if should_index == is_indexed(-version_id):
            continue
        if should_index and (version := crawl_db.get_version(version_id)):
            kind, private = str(page.kind), bool(page.private)
            yield IndexUpdate(-version_id, version.packed, (page.url,), kind, private, version.at)
        else:
            yield IndexUpdate(-version_id)


def is_archived_version(page: Page, version_id: int) -> bool:
    """Return whether an archive search may show version `version_id` of `page`."""
    if page.state in WITHDRAWN:
        return False
    is_last = version_id == page.version
    return not is_last or not (page.state is State.INDEXED or page.state in _UNARCHIVED_STATES)


def get_sort_date(page: Page) -> float:
    """Return the date by which `page` is filtered and sorted."""
    return page.published if page.published is not None else page.changed or page.first_seen


def _encode_ids(pages: Sequence[Page]) -> str:
    return msgspec.json.encode([page.id for page in pages]).decode()
