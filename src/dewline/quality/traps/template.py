"""The page that an unbounded URL space generates when it has no content to show."""

import re
from collections import Counter
from collections.abc import Iterable
from urllib.parse import unquote

from msgspec import Struct

from dewline.model.document import Document
from dewline.quality.tokens import count_numbers, mask_volatile_tokens, remove_quoted_url
from dewline.urls.normalize import get_path
from dewline.urls.patterns import is_dated

MAX_TEXT_LENGTH = 20_000
MAX_STORED_WORDS = 2000
MAX_DATE_WORDS, MAX_DATE_WORD_LENGTH = 2, 12
DAY_COUNT_RANGE = 3  # a month has 28 to 31 days, each perhaps a link
NUMBER_COUNT_TOLERANCE = 1.25

# A run of letters is one word in every script, so that any month name counts as one word.
_WORD = re.compile(r"(?:[^\W\d_]|[\u0900-\u0dff])+")


class PageTemplate(Struct):
    """What the responses to probes have in common, and the most that any of them contained."""

    response_count: int = 0
    fixed_words: set[str] = set()  # in every response, outside links
    known_words: set[str] = set()  # in any response
    has_varying_text: bool = False  # the responses differ by more than a weekday and a month
    max_word_count: int = 0
    max_number_count: int = 0
    max_link_count: int = 0

    def add_response(self, url: str, document: Document) -> None:
        words, number_count, link_count = _measure_page(url, document)
        text_words = set(sorted(_remove_anchor_words(words, document))[:MAX_STORED_WORDS])
        if self.response_count:
            varying_words = self.fixed_words ^ text_words
            self.has_varying_text |= (
                len(words) != self.max_word_count
                or len(self.fixed_words - text_words) > MAX_DATE_WORDS
                or any(len(word) > MAX_DATE_WORD_LENGTH for word in varying_words)
            )
        self.fixed_words = self.fixed_words & text_words if self.response_count else text_words
        self.known_words |= text_words
        self.max_word_count = max(self.max_word_count, len(words))
        self.max_number_count = max(self.max_number_count, number_count)
        self.max_link_count = max(self.max_link_count, link_count)
        self.response_count += 1

    def matches(self, url: str, document: Document) -> bool:
        """Return whether `document` has the fixed words, and no more content than a probe had."""
        if not self.response_count:
            return False
        words, number_count, link_count = _measure_page(url, document)
        return (
            self.fixed_words <= _remove_anchor_words(words, document) | _get_url_words(url)
            and len(words) <= self.max_word_count
            and number_count <= self.max_number_count * NUMBER_COUNT_TOLERANCE
            and link_count <= self.max_link_count + DAY_COUNT_RANGE * is_dated(url)
        )

    def matches_exactly(self, url: str, document: Document) -> bool:
        """Return whether `document` matches a template whose text does not vary."""
        return not self.has_varying_text and self.matches(url, document)

    def has_extra_numbers(self, url: str, document: Document) -> bool:
        return _measure_page(url, document)[1] > self.max_number_count * NUMBER_COUNT_TOLERANCE

    def explains_text(self, url: str, document: Document) -> bool:
        """Return whether `document` adds only links and a title to the template."""
        words, number_count, _ = _measure_page(url, document)
        explained_words = self.known_words | _get_anchor_words(document)
        return (
            self.response_count > 0
            and set(words) <= explained_words.union(_split_words(document.title))
            and number_count <= self.max_number_count * NUMBER_COUNT_TOLERANCE
        )


def find_unlinked_words(url: str, document: Document, clauses: Iterable[str]) -> set[str]:
    """Return the words of `clauses` that are neither in `url` nor in the anchors of `document`."""
    return set(_split_words("\n".join(clauses))) - _get_url_words(url) - _get_anchor_words(document)


def _measure_page(url: str, document: Document) -> tuple[list[str], int, int]:
    """Return the words, number count and link count of a page, without what it quotes of `url`."""
    text = f"{document.title}\n{document.text[:MAX_TEXT_LENGTH]}\n{document.rest[:MAX_TEXT_LENGTH]}"
    text, url_words = remove_quoted_url(text, url), _get_url_words(url)
    words = [word for word in _split_words(mask_volatile_tokens(text)) if word not in url_words]
    # Breadcrumbs grow with the path, so links to its prefixes do not count.
    link_count = sum(not url.startswith(link.url) for link in document.links)
    return words, count_numbers(text, url), link_count


def _remove_anchor_words(words: list[str], document: Document) -> set[str]:
    """Return the `words` that occur more often than the anchors of `document` account for."""
    anchors = "\n".join(link.anchor for link in document.links)
    return set(Counter(words) - Counter(_split_words(anchors)))


def _get_url_words(url: str) -> set[str]:
    return set(_split_words(unquote(get_path(url))))


def _get_anchor_words(document: Document) -> set[str]:
    return set(_split_words("\n".join(link.anchor for link in document.links)))


def _split_words(text: str) -> list[str]:
    return _WORD.findall(text.lower())
