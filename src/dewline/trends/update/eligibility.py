"""Predicates for which pages count in the charts. They run on every page, so load no document."""

import re

from dewline.model.pages import Page
from dewline.model.states import Kind, Role, State
from dewline.model.units import DAY

# Removed and failing pages keep their votes. Duplicates and junk never count.
_COUNTED_STATES = frozenset(
    {State.INDEXED, State.GONE, State.FAILED, State.CHALLENGE, State.NEEDS_JAVASCRIPT}
)
_EDITORIAL_KINDS = frozenset({Kind.BLOG, Kind.NEWS, Kind.OTHER})
_OLD_PAGE_AGE = 730 * DAY
_WISHLIST_URL = re.compile(
    r"wish[-_]?list|reading[-_]?list|watch[-_]?list|want[-_]?(?:list|to[-_]read)|[/=]to-read\b"
    r"|book-?shelf|wunsch(?:liste|zettel)|/review/list|/registry/|/reading-log|amzn\.\w+/w/"
)
_ARCHIVE_URL = re.compile(
    r"/(?:tags?|categor(?:y|ies)|labels?|authors?)/[^/]*/?$|/page/?\d+/?$|[?&]paged?=\d"
    r"|/(?:archives?|(?:19|20)\d\d(?:/\d\d)?)/?(?:index\.html)?$"
)


def is_editorial(page: Page) -> bool:
    """Return whether `page` is a source's own page, of a kind that can hold posts or news."""
    return (
        page.kind in _EDITORIAL_KINDS
        and page.state in _COUNTED_STATES
        and page.version is not None
        and page.indexed_as is None
        and page.role is not Role.TITLE
    )


def has_usable_content(page: Page) -> bool:
    """Return whether `page` has stored content, in scope or (like some wishlists) not."""
    return page.version is not None and (
        page.state in _COUNTED_STATES or page.state in (State.CITED, State.LISTING)
    )


def is_index_page(page: Page) -> bool:
    """Return whether `page` lists posts of many dates, so that its own date is meaningless."""
    if page.role is Role.FRONT:
        return True
    return page.role is Role.PAGE and page.via is not None and bool(_ARCHIVE_URL.search(page.url))


def looks_like_wishlist(url: str) -> bool:
    return bool(_WISHLIST_URL.search(url.lower()))


def needs_initial_processing(page: Page) -> bool:
    """Return whether an editorial page must be processed even if it has only one version."""
    return (
        not page.backlog
        or (page.published is not None and not _is_old_and_deep(page, page.published))
        or page.kind is Kind.BLOG
        or page.role is Role.FRONT
        or looks_like_wishlist(page.url)
    )


def _is_old_and_deep(page: Page, published: float) -> bool:
    """Return whether `page` is old and deep in a site of unknown kind, like old release notes."""
    is_plain = page.kind is Kind.OTHER and page.role is Role.PAGE
    return is_plain and page.depth > 1 and published < page.first_seen - _OLD_PAGE_AGE
