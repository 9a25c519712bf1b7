"""Cheap signs that a page may be a soft 404. They decide only whether to send a probe."""

from enum import Enum, auto

from dewline.model.messages import SHORT_TEXT_LENGTH
from dewline.model.pages import Page
from dewline.quality.page_context import PageContext
from dewline.quality.soft404 import model
from dewline.quality.soft404.model import is_home_page
from dewline.store.reader import CrawlDbReader
from dewline.urls.normalize import get_path
from dewline.urls.variants import is_same_site

CACHE_SIZE = 30_000
MAX_LENGTH_DIFFERENCE = 150  # characters, between two error pages of one site
MAX_COMPARISONS = 4  # for each title
MIN_REDIRECTS_TO_ONE_PAGE = 3
MIN_SENTENCE_LENGTH = 20
MIN_MEAN_LENGTH = 150  # on a site of shorter pages, a short page is no outlier
SHORT_PAGE_RATIO = 0.6


class Suspicion(Enum):
    WEAK = auto()
    STRONG = auto()


class Soft404Prefilter:
    def __init__(self, crawl_db: CrawlDbReader) -> None:
        self._crawl_db = crawl_db
        # The last page ID, its text length and the comparison count, by hash of host and title.
        self._recent_pages: dict[int, tuple[int, int, int]] = {}
        self._mean_lengths: dict[int, float] = {}  # a moving average, by host ID

    def rate_page(self, context: PageContext) -> Suspicion | None:
        page, title, text = context.page, context.parsed.title, context.parsed.text_prefix
        length = context.parsed.text_length
        if len(self._recent_pages) > CACHE_SIZE:
            self._recent_pages.clear()
            self._mean_lengths.clear()
        mean_length = self._mean_lengths.get(page.host, length)
        self._mean_lengths[page.host] = mean_length + (length - mean_length) / 8
        if length > SHORT_TEXT_LENGTH:  # only its title can make a long page suspicious
            is_suspicious = "404" in title or self._repeats_recent_page(context, title)
            return Suspicion.STRONG if is_suspicious else None
        title_key = model.normalize_title(f"{title} {text[:8]}", page.url)
        if context.parsed.has_error_phrase or self._repeats_recent_page(context, title_key):
            return Suspicion.STRONG
        path = get_path(page.url)
        quotes_path = len(path) > 4 and path in text and length > len(path) + MIN_SENTENCE_LENGTH
        is_outlier = mean_length > MIN_MEAN_LENGTH and length < SHORT_PAGE_RATIO * mean_length
        return Suspicion.WEAK if quotes_path or is_outlier else None

    def is_suspicious_redirect(self, page: Page, target: Page) -> bool:
        """Return whether `page` redirects to its home page, or to the target of several others."""
        if not is_same_site(page.url, target.url):
            return False
        if is_home_page(target.url):
            return not is_home_page(page.url)
        condition = "indexed_as = ? AND +state = 'redirect' LIMIT ?"
        sources = self._crawl_db.select_pages(condition, target.id, MIN_REDIRECTS_TO_ONE_PAGE)
        return len(sources) == MIN_REDIRECTS_TO_ONE_PAGE

    def _repeats_recent_page(self, context: PageContext, title_key: str) -> bool:
        """Return whether the host's last page with this `title_key` has nearly the same text."""
        page, length = context.page, context.parsed.text_length
        key = hash((page.host, title_key))
        other_id, other_length, comparison_count = self._recent_pages.get(key, (page.id, length, 0))
        should_compare = (
            other_id != page.id
            and abs(length - other_length) < MAX_LENGTH_DIFFERENCE
            and comparison_count < MAX_COMPARISONS
        )
        self._recent_pages[key] = page.id, length, comparison_count + should_compare
        if not should_compare or is_home_page(page.url):
            return False
        other = self._crawl_db.get_page(other_id)
        document = self._crawl_db.get_document(other)
        return document is not None and model.share_error_template(
            page.url, context.document, other.url, document
        )
