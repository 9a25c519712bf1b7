"""Detects a response that has nothing in common with the stored copy of its page. No I/O."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from dewline.ingest.responses import Redirect, get_failure, get_redirect
from dewline.model.document import Document
from dewline.model.messages import SHORT_TEXT_LENGTH, FetchResult
from dewline.model.packing import hash_bytes, unpack_document
from dewline.model.reasons import Reason, Verdict
from dewline.quality.soft404.model import is_removal_notice
from dewline.urls.normalize import get_path, normalize_url, strip_scheme_and_www

MIN_RETAINED_FRACTION = 0.5  # of the shingles; an edit keeps more, and a replacement less
MIN_COLLAPSIBLE_LENGTH = 200  # characters; a shorter text can halve in an ordinary edit

_WORD = re.compile(r"\w+")
_VARIABLE_TOKEN = re.compile(r"(?<![!-~])[!-~]*?[\d/][!-~]*")  # a request ID, time or path
_OUTAGE_PHRASE = re.compile(
    r"maintenance|mantenimiento|manutenção|manutenzione|wartung|メンテナンス|维护|unavailable"
    r"|be (?:right )?back|try again|access denied|request (?:was )?(?:blocked|rejected)"
)


class Evidence(Enum):
    """How many pages must get the same anomalous response before it counts as an outage."""

    ONE_PAGE = auto()  # an empty page, a short notice, a temporary redirect
    ALL_PAGES_OR_TWO = auto()  # a short text under the same title; one page, if it is the only one
    TWO_PAGES = auto()  # a full page of other text, which is usually a rewrite
    MANY_PAGES = auto()  # noindex, a removal notice, a permanent redirect, 401 or 403


class Anomaly(NamedTuple):
    description: str
    required_evidence: Evidence
    verdict: Verdict | None = None  # displayed instead of the description
    needs_probe: bool = True  # whether to fetch other pages of the host for evidence


def detect_anomaly(url: str, result: FetchResult, stored: Document) -> Anomaly | None:
    """Return how `result`, fetched from `url`, could be an outage rather than a new `stored`."""
    if redirect := get_redirect(result):
        return _check_redirect(url, redirect)
    if failure := get_failure(result):
        match failure.reason:
            case Reason.CHALLENGE | Reason.NEEDS_JAVASCRIPT:
                return Anomaly(failure.message, Evidence.ONE_PAGE, failure)
            case Reason.UNSUPPORTED:
                return Anomaly(failure.message, Evidence.ONE_PAGE)
            case Reason.ACCESS_DENIED:
                return Anomaly(failure.message, Evidence.MANY_PAGES, failure)
        return None
    if result.parsed_page:
        return _check_document(stored, unpack_document(result.parsed_page.packed))
    return None


def fingerprint_response(url: str, result: FetchResult) -> int:
    """Return a hash that is equal for one error page or redirect, whatever its `url`."""
    if redirect := get_redirect(result):
        return hash_bytes(_get_target(url, redirect).encode())
    if failure := get_failure(result):
        return hash_bytes(f"{failure.reason} {result.status}".encode())
    parsed_page = result.parsed_page
    return fingerprint_document(unpack_document(parsed_page.packed)) if parsed_page else 0


def fingerprint_document(document: Document) -> int:
    """Return a hash of the text of `document`. An error page may keep the title of its URL."""
    text = (document.text or document.rest or document.title)[: 2 * SHORT_TEXT_LENGTH]
    text = _VARIABLE_TOKEN.sub("", text)
    return hash_bytes(" ".join(text.split())[:SHORT_TEXT_LENGTH].encode())


def _check_redirect(url: str, redirect: Redirect) -> Anomaly | None:
    target = _get_target(url, redirect)
    source, path = url.partition("?")[0], get_path(url).partition("?")[0].rstrip("/")
    is_url_variant = _strip_variants(target) == _strip_variants(source)
    if is_url_variant or (path and target.rstrip("/").endswith(path)):
        return None  # the page has moved to a URL of its own
    evidence = Evidence.MANY_PAGES if redirect.is_permanent else Evidence.ONE_PAGE
    return Anomaly(f"the site redirected ({redirect.mechanism}) to {target}", evidence)


def _check_document(stored: Document, fetched: Document) -> Anomaly | None:
    old_text, new_text = _get_text(stored), _get_text(fetched)
    old_shingles = set(_iter_shingles(old_text))
    retained_count = len(old_shingles.intersection(_iter_shingles(new_text)))
    if retained_count >= MIN_RETAINED_FRACTION * len(old_shingles):
        return None
    title = fetched.title[:80] or fetched.text[:80]
    description = f'the site served "{title}"' if title else "the site served an empty page"
    is_short = len(new_text) <= SHORT_TEXT_LENGTH
    if is_short and _OUTAGE_PHRASE.search(new_text) and not _OUTAGE_PHRASE.search(old_text):
        return Anomaly(description, Evidence.ONE_PAGE)
    if fetched.directives.noindex or is_removal_notice(stored, fetched):
        return Anomaly(description, Evidence.MANY_PAGES)
    has_collapsed = is_short and len(old_text) >= max(MIN_COLLAPSIBLE_LENGTH, 2 * len(new_text))
    has_lost_main_text = not fetched.text and len(stored.text) >= MIN_COLLAPSIBLE_LENGTH
    has_new_title = fetched.title != stored.title
    if (has_collapsed and has_new_title) or has_lost_main_text or not new_text:
        return Anomaly(description, Evidence.ONE_PAGE)
    if has_collapsed:
        return Anomaly(description, Evidence.ALL_PAGES_OR_TWO)
    # A home page or index replaces its text under the same title every day.
    return Anomaly(description, Evidence.TWO_PAGES, needs_probe=has_new_title)


def _iter_shingles(text: str) -> Iterator[tuple[str, str]]:
    """Yield pairs of words. Single words would not do: any long page has most of a short one's."""
    return pairwise(["", *_WORD.findall(text)])


def _get_text(document: Document) -> str:
    return f"{document.title}\n{document.text or document.rest}".strip().lower()


def _get_target(url: str, redirect: Redirect) -> str:
    """Return the target without its query, which often names the page to return to."""
    return (normalize_url(redirect.location, url) or "").partition("?")[0]


def _strip_variants(url: str) -> str:
    return strip_scheme_and_www(url).rstrip("/")
