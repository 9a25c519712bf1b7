"""Identifies books, films and music across shops and catalogues."""

import re
from collections.abc import Iterable
from itertools import cycle
from urllib.parse import unquote

from dewline.urls.normalize import strip_scheme_and_www

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_CATALOGUE_URL = re.compile(
    r"(?:[\w-]+\.)?(?:"
    r"(?:amazon\.[a-z.]{2,6}|amzn\.com)/(?:[^?]*/)?(?:dp/|gp/product/|gp/aw/d/|ASIN/|(?<=amzn.com/))"
    r"(?P<asin>[A-Z0-9]{10})"
    r"|imdb\.com/(?:\w\w/)?title/(?P<imdb>tt\d+)"
    r"|openlibrary\.org/(?:works|books)/(?P<openlibrary>OL\d+[WM])"
    rf"|musicbrainz\.org/(?P<musicbrainz>(?:release|release-group|recording)/{_UUID})"
    r"|goodreads\.com/book/show/(?P<goodreads>\d+)"
    r")(?![A-Za-z0-9])"
)
_ANY_SHOP_ASIN = re.compile(r"/(?:dp|gp/product)/(B0[A-Z0-9]{8}|\d{9}[\dX])(?![A-Za-z0-9])")
_ISBN_13 = re.compile(r"(?<![0-9])97[89](?:-?[0-9]){10}(?![0-9])")
_ISBN_10 = re.compile(r"(?i:isbn(?:-?10)?|/books?)[/=:_-]((?:[0-9]-?){9}[0-9Xx])(?![0-9A-Za-z])")

# In order of preference: the most widely used identifier first.
_CATALOGUES = {
    "isbn": "https://openlibrary.org/isbn/{}",
    "imdb": "https://www.imdb.com/title/{}/",
    "musicbrainz": "https://musicbrainz.org/{}",
    "openlibrary": "https://openlibrary.org/search?q={}",
    "goodreads": "https://www.goodreads.com/book/show/{}",
    "asin": "https://www.amazon.com/dp/{}",
}


def extract_work_id(url: str) -> str | None:
    """Return the work ID contained in `url`, such as `isbn:9780441013593`."""
    if match := _CATALOGUE_URL.match(strip_scheme_and_www(url)):
        scheme = str(match.lastgroup)
        return _normalize_asin(match[scheme]) if scheme == "asin" else f"{scheme}:{match[scheme]}"
    if match := _ANY_SHOP_ASIN.search(url):
        return _normalize_asin(match[1])
    text = unquote(url)
    if "97" in text and (match := _ISBN_13.search(text)) and (book := normalize_isbn(match[0])):
        return book
    return normalize_isbn(match[1]) if (match := _ISBN_10.search(text)) else None


def extract_described_works(items: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return names by work ID from schema.org `items`. IDs that share a name are one work."""
    ids: dict[str, list[tuple[str, str]]] = {}
    for identifier, name in items:
        scheme, _, code = identifier.partition(":")
        if scheme in ("http", "https"):
            work = extract_work_id(identifier)
        else:
            work = (
                normalize_isbn(code)
                if scheme == "isbn"
                else _normalize_asin(code)
                if scheme == "asin"
                else None
            )
        if work:
            ids.setdefault(name or work, []).append((work, name))
    return dict(
        min(candidates, key=lambda candidate: get_preference_key(candidate[0]))
        for candidates in ids.values()
    )


def get_preference_key(work: str) -> tuple[int, str]:
    """Return a sort key; of several IDs for one work, the smallest is used."""
    return list(_CATALOGUES).index(work.partition(":")[0]), work


def build_catalogue_url(work: str) -> str:
    scheme, _, code = work.partition(":")
    return _CATALOGUES[scheme].format(code)


def normalize_isbn(text: str) -> str | None:
    """Return the work ID of an ISBN-10 or ISBN-13, or None if its check digit is wrong."""
    code = re.sub(r"[\s-]", "", text).upper()
    if re.fullmatch(r"[0-9]{9}[0-9X]", code):
        if sum("0123456789X".index(digit) * (10 - n) for n, digit in enumerate(code)) % 11:
            return None
        return f"isbn:978{code[:9]}{_compute_check_digit(f'978{code[:9]}')}"
    valid = re.fullmatch(r"97[89][0-9]{10}", code) and code[12] == _compute_check_digit(code[:12])
    return f"isbn:{code}" if valid else None


def _normalize_asin(code: str) -> str:
    """A printed book's ASIN is its ISBN-10."""
    return normalize_isbn(code) or f"asin:{code}"


def _compute_check_digit(digits: str) -> str:
    return str(-sum(int(digit) * weight for digit, weight in zip(digits, cycle((1, 3)))) % 10)
