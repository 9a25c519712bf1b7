"""Warns about a start URL whose scope leaves out most of the pages that it links to."""

from dewline.frontier.scope import ScopeIndex
from dewline.model.sources import Source
from dewline.parse.media import is_document_url, is_media_url
from dewline.store.reader import CrawlDbReader
from dewline.urls.normalize import get_origin

MIN_EXCLUDED_LINKS = 3


def find_scope_hint(crawl_db: CrawlDbReader, scopes: ScopeIndex, source: Source) -> str | None:
    """Return a warning if most same-site links of the start page of `source` are out of scope."""
    if source.scope != "path" or source.format or source.include or source.exclude:
        return None
    page = crawl_db.find_page(source.url)
    page = page and crawl_db.resolve_canonical(page)
    if page is None or (document := crawl_db.get_document(page)) is None:
        return None
    root = f"{get_origin(page.url)}/"
    urls = [link.url for link in document.links if link.url.startswith(root)]
    urls = [url for url in urls if not (is_media_url(url) or is_document_url(url))]
    excluded = [url for url in urls if scopes.find_source(url, source) is None]
    if len(excluded) < MIN_EXCLUDED_LINKS or 2 * len(excluded) <= len(urls):
        return None
    wider_url = page.url.partition("?")[0].rpartition("/")[0] + "/"
    while 2 * sum(url.startswith(wider_url) for url in excluded) < len(excluded):
        wider_url = wider_url.rstrip("/").rpartition("/")[0] + "/"
    return (
        f"{source.url}: {len(excluded):,} of its {len(urls):,} links within the site are outside "
        f"its scope. To crawl them, start from {wider_url} or add --scope site"
    )
