"""Decides whether the text of a feed entry represents a post better than its page does. No I/O."""

import re

from dewline.model.document import Document
from dewline.model.reasons import Reason

_MIN_LENGTH_RATIO, _MIN_EXTRA_LENGTH = 1.25, 20
_MAX_TEASER_COVERAGE = 0.85  # of the entry's words, that a page with part of the post has
_MAX_UNRELATED_COVERAGE = 0.3
_MIN_WORDS = 5  # distinct ones, to judge that a page is about something else
_COMPARED_LENGTH = 50_000
# Short words are common to any two texts. Scripts without spaces give overlapping bigrams.
_WORD = re.compile(r"(?=([\u0e00-\u0eff\u3040-\u9fff]{2}))|([^\W\u0e00-\u0eff\u3040-\u9fff]{4,})")
_WALL_URL = re.compile(
    r"\b(?:consent|gdpr|cookiewall|paywall|log-?in|sign[-_]?in)\b", re.IGNORECASE
)


def find_page_defect(entry: Document, page: Document) -> Reason | None:
    """Return why `entry` should be indexed instead of `page`, or None if `page` is as good."""
    entry_words = _extract_words(entry.text)
    if not entry_words:
        return None
    page_words = _extract_words(page.text or page.rest)
    coverage = len(entry_words & page_words) / len(entry_words)
    min_length = _MIN_LENGTH_RATIO * len(page.text) + _MIN_EXTRA_LENGTH if page.text else 0
    if coverage < _MAX_TEASER_COVERAGE and len(entry.text) > min_length:
        return Reason.PARTIAL_PAGE
    # A summary may share few words with its article, but then the titles agree.
    title_words = _extract_words(entry.title)
    has_title = entry.title.casefold() in page.title.casefold() or (
        2 * len(title_words & (page_words | _extract_words(page.title))) > len(title_words)
    )
    if coverage < _MAX_UNRELATED_COVERAGE and len(entry_words) >= _MIN_WORDS and not has_title:
        return Reason.UNRELATED_PAGE
    return None


def is_wall_url(url: str, post_url: str) -> bool:
    """Return whether `url`, where `post_url` redirects to, looks like a consent or login page."""
    return bool(_WALL_URL.search(url.partition("?")[0])) and not _WALL_URL.search(post_url)


def _extract_words(text: str) -> set[str]:
    return {bigram or word for bigram, word in _WORD.findall(text[:_COMPARED_LENGTH].casefold())}
