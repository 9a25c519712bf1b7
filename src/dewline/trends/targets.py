"""Resolves a link to its final target, owner and genre, using the crawl database."""

import re
import sqlite3
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from dewline.model.owners import OwnerResolver
from dewline.model.pages import Page
from dewline.model.states import Kind, Role, State
from dewline.model.units import DAY
from dewline.store.reader import CrawlDbReader
from dewline.trends.keys import canonicalize_target, compute_owner_key
from dewline.trends.works import extract_described_works, extract_work_id, get_preference_key
from dewline.urls.normalize import compute_url_key, strip_scheme_and_www
from dewline.urls.variants import get_url_variants


class Genre(IntEnum):
    OTHER = 0
    NEWS = 1
    POST = 2
    WORK = 3

    @property
    def window(self) -> float:
        """The default chart window. It is longer for works, because wishlists change slowly."""
        return (28 if self is Genre.WORK else 7) * DAY


def get_half_life(window: float) -> float:
    return max(DAY, window / 7)


_CACHE_SIZE = 60_000
_GENRES = {"news": Genre.NEWS, "blog": Genre.POST}
_NEWS_URL = re.compile(r"(?:^|/)(?:news|nachrichten|noticias|actualites|politics|world)[./].*\w")
_POST_URL = re.compile(
    r"(?:^|[./])(?:blogs?|weblog|posts?|blogspot|wordpress|substack|medium|tumblr)[./]"
)


class Target(NamedTuple):
    url: str
    key: int
    owner: str
    owner_key: int
    genre: Genre
    work: str | None
    is_stored: bool
    fingerprint: int  # changes when the pages that cite this target must be reprocessed


class TargetResolver:
    def __init__(
        self,
        db: sqlite3.Connection,
        crawl_db: CrawlDbReader,
        owners: OwnerResolver,
        kinds: dict[str, str],
    ) -> None:
        """`kinds` maps each owner that was added as a blog or news source to that kind."""
        self._db = db
        self._crawl_db = crawl_db
        self._owners = owners
        self._kinds = kinds
        # One URL for each key, and none that redirects, so that a changed page evicts one entry.
        self._cache: dict[str, Target] = {}
        self._cached_urls: dict[int, str] = {}

    def resolve_target(self, url: str, page: Page | None = None) -> Target:
        """`page` is the page with exactly this `url`, if the caller has it."""
        if (target := self._cache.get(url)) is None:
            if not (page and _is_canonical(page)):
                page = find_page(self._crawl_db, url)
            target = self._build_target(url, page)
            if len(self._cached_urls) >= _CACHE_SIZE:
                self._cache.clear()
                self._cached_urls.clear()
            if target.url == url:
                self._cache.pop(self._cached_urls.get(target.key, ""), None)
                self._cache[target.url], self._cached_urls[target.key] = target, target.url
        return target

    def get_link_owner(self, url: str) -> str:
        """Return the owner of `url` itself, which may redirect to another's page."""
        target = self._cache.get(url)
        return target.owner if target else self._owners.get_owner(url)

    def evict(self, keys: Iterable[int]) -> None:
        """Call with the keys of all pages that have changed."""
        for key in keys:
            self._cache.pop(self._cached_urls.pop(key, ""), None)

    def _build_target(self, url: str, page: Page | None) -> Target:
        work = extract_work_id(url)
        if page:
            ids = [
                work,
                extract_work_id(page.url) if page.url != url else None,
                self._get_described_work(page),
            ]
            url, work = page.url, min(filter(None, ids), key=get_preference_key, default=None)
        canonical, owner = canonicalize_target(url), self._owners.get_owner(url)
        key, genre = compute_url_key(canonical), self._classify_genre(canonical, owner, page)
        fingerprint = compute_url_key(f"{key} {owner} {work}") >> 32
        return Target(
            url, key, owner, compute_owner_key(owner), genre, work, bool(page), fingerprint
        )

    def _get_described_work(self, page: Page) -> str | None:
        """Return the work that a product or catalogue page describes. Reviews are excluded."""
        if page.kind is not Kind.SHOP and (page.kind is not Kind.OTHER or page.role is Role.POST):
            return None
        query = "SELECT work FROM described_works WHERE page = ? AND seq IS ?"
        if (row := self._db.execute(query, (page.id, page.seq)).fetchone()) is None:
            document = self._crawl_db.get_document(page)
            works = extract_described_works(document.items) if document else {}
            row = (next(iter(works)) if len(works) == 1 else None,)
            query = "REPLACE INTO described_works VALUES (?, ?, ?)"
            self._db.execute(query, (page.id, page.seq, *row))
        work: str | None = row[0]
        return work

    def _classify_genre(self, schemeless_url: str, owner: str, page: Page | None) -> Genre:
        if (
            "/" not in schemeless_url
            or schemeless_url == owner
            or (page and page.role is Role.FRONT)
        ):
            return Genre.OTHER
        if page and page.version and page.kind is not Kind.OTHER:
            return _GENRES.get(page.kind, Genre.OTHER)
        if genre := _GENRES.get(self._kinds.get(owner, "")):
            return genre
        if _POST_URL.search(schemeless_url):
            return Genre.POST
        if _NEWS_URL.search(schemeless_url):
            return Genre.NEWS
        is_dated = page and page.published is not None and page.role is not Role.TITLE
        return Genre.POST if is_dated else Genre.OTHER


def find_page(crawl_db: CrawlDbReader, url: str) -> Page | None:
    """Return the canonical stored page for any scheme, `www.` or referral variant of `url`."""
    page = crawl_db.find_page(url)
    if page and _is_canonical(page):
        return page
    schemeless_urls = {
        strip_scheme_and_www(url),
        schemeless_url := canonicalize_target(url),
        f"{schemeless_url}/",
    }
    variants = [
        variant
        for schemeless_url in schemeless_urls
        for variant in get_url_variants(schemeless_url)
    ]
    pages = crawl_db.select_pages(f"url IN ({','.join('?' * len(variants))})", *variants)
    if not pages:
        return None
    canonical_pages = (crawl_db.resolve_canonical(page) for page in pages)
    return min(canonical_pages, key=lambda p: (p.version is None, p.state is State.QUEUED, p.id))


def _is_canonical(page: Page) -> bool:
    return page.state is State.INDEXED and page.indexed_as is None
