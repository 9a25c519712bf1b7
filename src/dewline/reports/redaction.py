"""Removes private URLs from text that is shown to anonymous visitors or sent in alerts."""

import re
from functools import partial

from msgspec.structs import replace

from dewline.model.settings import Settings
from dewline.model.states import State
from dewline.reports.explain import Explanation
from dewline.store.reader import CrawlDbReader
from dewline.urls.normalize import get_host, get_origin, normalize_url

_URL = re.compile(r"(?:https?|file)://\S+[^\s,.:;)]")


def redact_private_urls(
    crawl_db: CrawlDbReader, settings: Settings, explanation: Explanation
) -> Explanation:
    """Remove private URLs from `explanation`, and the source URL, which may contain a secret."""
    is_public = partial(_is_public, crawl_db, settings)
    if not is_public(explanation.url):
        return Explanation(explanation.url, State.UNKNOWN, "nothing can be said of it here")
    indexed_as = explanation.indexed_as
    return replace(
        explanation,
        reason=_URL.sub(
            lambda url: url[0] if is_public(url[0]) else "another page", explanation.reason
        ),
        indexed_as=indexed_as if indexed_as and is_public(indexed_as) else None,
        source=None,
        found_on=None,
        aliases=list(filter(is_public, explanation.aliases)),
    )


def mask_private_urls(crawl_db: CrawlDbReader, settings: Settings, text: str) -> str:
    """Reduce each private URL in `text` to its origin."""

    def mask_url(match: re.Match[str]) -> str:
        is_public = _is_public(crawl_db, settings, match[0])
        return match[0] if is_public else f"{get_origin(f'{match[0]}/')}/…"

    return _URL.sub(mask_url, text)


def _is_public(crawl_db: CrawlDbReader, settings: Settings, text: str) -> bool:
    if (url := normalize_url(text)) is None:
        return False
    page = crawl_db.find_page(url)
    return not (settings.get_site(get_host(url)).has_credentials or (page and page.private))
