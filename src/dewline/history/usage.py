"""Looks up the usage terms (Content-Signal, Content-Usage) that apply to a page's text."""

from dewline.store.reader import CrawlDbReader


def is_use_refused(
    crawl_db: CrawlDbReader, url: str, use: str, version_id: int | None = None
) -> bool:
    """Return whether the site refuses `use`, such as "ai-input", for the page at `url`.

    A refusal counts if it is in the page's latest version, in that of the page that it is indexed
    under, or in the version `version_id`. `url` may have a section's fragment.
    """
    page = crawl_db.find_page(url) or crawl_db.find_page(url.partition("#")[0])
    if page is None:
        return False
    version_ids = {page.version, crawl_db.resolve_canonical(page).version, version_id}
    return any(
        (use, False) in version.get_document().directives.usage
        for version in map(crawl_db.get_version, version_ids - {None})
        if version
    )
