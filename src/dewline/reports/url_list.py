"""Lists the URLs that are in one state, each with its reason."""

from msgspec import Struct

from dewline.errors import UsageError
from dewline.model.reasons import Reason
from dewline.model.states import POSTPONED, State
from dewline.store.reader import CrawlDbReader
from dewline.urls.variants import get_prefix_range, get_url_variants


class UrlStatus(Struct):
    url: str
    state: State
    reason: str
    found_on: str | None


def list_urls(
    crawl_db: CrawlDbReader, state: str, prefix: str | None, *, limit: int, offset: int
) -> list[UrlStatus]:
    """List the URLs in `state` in order of discovery, under any scheme or `www.` of `prefix`."""
    if state not in (states := [*State, POSTPONED]):
        raise UsageError(f"state must be one of {', '.join(sorted(states))}, got {state!r}")
    # The crawler guesses /sitemap.xml, so a missing one is not a URL of the site.
    conditions = ["state = ?", "NOT (role = 'sitemap' AND state = 'gone' AND changed IS NULL)"]
    values: list[object] = [str(State.QUEUED if state == POSTPONED else state)]
    if state == POSTPONED:
        conditions.append("reason != ?")
        values.append(Reason.QUEUED.value)
    if prefix:
        ranges = [get_prefix_range(variant) for variant in get_url_variants(prefix)]
        conditions.append(f"({' OR '.join(['url >= ? AND url < ?'] * len(ranges))})")
        values += [bound for bounds in ranges for bound in bounds]
    condition = f"{' AND '.join(conditions)} ORDER BY id LIMIT ? OFFSET ?"
    return [
        UrlStatus(
            page.url,
            page.state,
            page.message,
            crawl_db.get_page(page.via).url if page.via else None,
        )
        for page in crawl_db.select_pages(condition, *values, limit, offset)
    ]
