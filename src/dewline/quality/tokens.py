"""Tokenizes page text in any script, masking the timestamps and IDs that vary per response."""

import re
from collections.abc import Set
from itertools import pairwise
from urllib.parse import unquote

from dewline.model.document import Document
from dewline.urls.normalize import get_path
from dewline.urls.patterns import COMPACT_DATE, looks_random

PLACEHOLDER = " 0 "  # replaces a masked token, and keeps the adjacent words separate

MAX_QUOTED_LENGTH = 100
MAX_TEXT_LENGTH = 60_000  # characters

_FIRST_WORD = re.compile(r"^[!-~]*")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?")
_ALPHANUMERIC_RUN = re.compile(r"[0-9A-Za-z]{8,}(?:(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})?")
_ASCII_WORD = re.compile(r"[a-z]{2,}\d[a-z\d]*|[a-z]+|\d+")
# Scripts without spaces are split into characters. The pattern is compiled only for non-ASCII text.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u4e00-\u9fff"
_ANY_WORD = rf"[a-z]{{2,}}\d[a-z\d]*|(?:[^\W\d_{_UNSPACED}]|[\u0900-\u0dff])+|\d+|\w(?<!_)"


def mask_volatile_tokens(text: str) -> str:
    """Replace times of day and random identifiers in `text` with `PLACEHOLDER`."""
    if ":" in text:
        text = _TIME_OF_DAY.sub(PLACEHOLDER, text)
    return _ALPHANUMERIC_RUN.sub(_mask_if_random, text)


def split_words(text: str) -> list[str]:
    """Split `text` into lowercase words, numbers and model names such as `zx81`."""
    text = COMPACT_DATE.sub(r"\1 \2 \3", text.lower())
    return _ASCII_WORD.findall(text) if text.isascii() else re.findall(_ANY_WORD, text)


def get_url_tokens(url: str) -> set[str]:
    """Return the tokens of `url` that its page may quote, and the numbers adjacent to them."""
    url_tokens = set(split_words(unquote(url.partition("://")[2])))
    numbers = [int(word) for word in url_tokens if word.isdecimal() and len(word) < 19]
    return url_tokens.union(str(number + step) for number in numbers for step in (-1, 0, 1))


def remove_quoted_url(text: str, url: str) -> str:
    """Remove from `text` the path and query of `url`, whether percent-encoded or not."""
    path = get_path(url)
    if len(path) <= 1:
        return text
    # A long path may be quoted in truncated form, so a word that starts like it is removed whole.
    for prefix in {path[:MAX_QUOTED_LENGTH], unquote(path)[:MAX_QUOTED_LENGTH]}:
        if prefix in text:
            before, *quotes = text.split(prefix)
            text = " ".join([before, *(_FIRST_WORD.sub("", quote, 1) for quote in quotes)])
    return text


def count_numbers(text: str, url: str) -> int:
    """Count the numbers in `text` that are not quoted from `url`. A masked token counts once."""
    url_tokens = get_url_tokens(f"://{get_path(url)}")
    numbers = re.findall(r"\d+", mask_volatile_tokens(remove_quoted_url(text, url)))
    return sum(number.lstrip("0") not in url_tokens for number in numbers)


def extract_terms(document: Document, url_tokens: Set[str] = frozenset()) -> set[str]:
    """Return the words and bigrams of the title and main text, except numbers and `url_tokens`."""
    text = mask_volatile_tokens(
        f"{document.title}\n{(document.text or document.rest)[:MAX_TEXT_LENGTH]}"
    )
    terms: set[str] = set()
    for line in text.split("\n"):
        words = [
            "" if word.isdecimal() or word in url_tokens else word for word in split_words(line)
        ]
        terms.update(
            words, (f"{first} {second}" for first, second in pairwise(words) if first and second)
        )
    return terms - {""}


def exclude_url_tokens(terms: Set[str], url_tokens: Set[str]) -> set[str]:
    """Return the `terms` that contain none of `url_tokens`."""
    return {term for term in terms if url_tokens.isdisjoint(term.split())}


def _mask_if_random(match: re.Match[str]) -> str:
    word = match[0]
    is_plain = word.isalpha() and word[1:].islower() and len(word) < 20
    return word if is_plain or not looks_random(word) else PLACEHOLDER
