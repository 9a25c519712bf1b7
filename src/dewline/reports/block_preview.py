"""What a block would withdraw, so that the operator can check it first."""

from msgspec import Struct

from dewline.model.blocklist import Blocklist
from dewline.store.reader import CrawlDbReader

MAX_LISTED_URLS = 20


class BlockPreview(Struct):
    target: str
    pages: int
    urls: list[str]  # at most MAX_LISTED_URLS


def preview_block(crawl_db: CrawlDbReader, target: str) -> BlockPreview:
    """Count and list the stored pages that the rule `target` matches."""
    blocklist = Blocklist([target])
    rows = crawl_db.db.execute(
        "SELECT url FROM pages WHERE content IS NOT NULL AND instr(url, ?) ORDER BY url",
        [target.partition("/")[0]],
    )
    urls = [url for (url,) in rows if blocklist.find_rule(url)]
    return BlockPreview(target, len(urls), urls[:MAX_LISTED_URLS])
