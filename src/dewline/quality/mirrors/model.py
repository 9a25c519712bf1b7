"""Decides whether the pages under one URL prefix are a copy of those under another."""

import re
from collections.abc import Collection

from msgspec import Struct, field

from dewline.model.document import Document
from dewline.model.pages import Page
from dewline.model.units import HOUR
from dewline.urls.normalize import strip_scheme_and_www
from dewline.urls.variants import is_same_site

MIN_MATCHES = 3
MATCHES_PER_MISMATCH = 4
MAX_STORED_PAGES = 20
MAX_CHANGED_LINES = 100
# Editions of a manual have most pages in common, but are separate publications.
_EDITION_PATH = (
    r"(?:^|/)(?:v?\d+(?:\.\w+)*|[a-z]{2}(?:[-_][a-zA-Z]{2,4})?|[^/]*\d\.\d[^/]*"
    r"|stable|latest|current|dev|devel|next|beta|nightly|main|master|old|new)/"
)
_EDITION_HOST = r"(?:v\d+|[a-z]{2}|stable|latest|dev|next|beta)\.[^/]+\."


class MirrorEvidence(Struct):
    """The evidence that a URL prefix is a copy of the prefix `original`."""

    original: str
    match_count: int = field(default=0, name="agreed")
    matched_hashes: list[int] = field(default_factory=list, name="samples")
    differing_paths: list[str] = field(default_factory=list, name="differing")
    has_moved: bool = field(default=False, name="moved")  # it redirects there permanently
    is_confirmed: bool = field(default=False, name="declared")

    @property
    def has_enough_matches(self) -> bool:
        mismatch_count = len(self.differing_paths)
        return self.match_count >= max(MIN_MATCHES, MATCHES_PER_MISMATCH * mismatch_count)

    @property
    def description(self) -> str:
        if self.has_moved:
            return f"has moved permanently to {self.original}"
        counts = f"at least {self.match_count} pages match, and {len(self.differing_paths)} differ"
        return f"mirrors {self.original} ({counts})"

    def record_match(self, path: str, content_hash: int) -> None:
        if path in self.differing_paths:
            self.differing_paths.remove(path)
        if content_hash not in self.matched_hashes:
            # The count is capped, so that later mismatches can outweigh it.
            self.match_count = min(self.match_count + 1, 2 * MAX_STORED_PAGES)
            self.matched_hashes = [*self.matched_hashes, content_hash][:MAX_STORED_PAGES]

    def record_mismatch(self, path: str) -> None:
        self.differing_paths = list(dict.fromkeys([*self.differing_paths, path]))[:MAX_STORED_PAGES]


def find_mirror_prefixes(first_url: str, second_url: str) -> tuple[str, str] | None:
    """Return both URLs without their common path suffix, if one prefix could mirror the other."""
    first_path, _, first_query = first_url.partition("?")
    second_path, _, second_query = second_url.partition("?")
    first, second = first_path.split("/"), second_path.split("/")
    if first_query != second_query or first[-1] != second[-1]:
        return None
    while min(len(first), len(second)) > 3 and first[-1] == second[-1]:
        del first[-1], second[-1]
    prefixes = "/".join([*first, ""]), "/".join([*second, ""])
    (host, _, path), (other_host, _, other_path) = (
        strip_scheme_and_www(prefix).partition("/") for prefix in prefixes
    )
    if host == other_host:
        is_related = path.startswith(other_path) or other_path.startswith(path)
    else:
        is_related = not (re.match(_EDITION_HOST, host) or re.match(_EDITION_HOST, other_host))
    is_edition = re.search(_EDITION_PATH, path) or re.search(_EDITION_PATH, other_path)
    return prefixes if is_related and not is_edition and prefixes[0] != prefixes[1] else None


def order_original_first(
    first: Page, second: Page, canonical_urls: Collection[str | None]
) -> list[Page]:
    """Return the original and then the copy. `canonical_urls` are the ones that they declare."""
    first_seen = min(first.first_seen, second.first_seen)

    def compute_rank(page: Page) -> tuple[bool, bool, int, int]:
        is_undeclared = page.url not in canonical_urls
        if is_same_site(first.url, second.url):
            length = len(strip_scheme_and_www(page.url))
            return is_undeclared, page.url.startswith("http:"), length, page.host
        return is_undeclared, page.first_seen > first_seen + HOUR, page.url.count("/"), page.host

    return sorted((first, second), key=compute_rank)


def differ_only_in_links(first: Document, second: Document) -> bool:
    """Return whether two documents differ only in anchor text. A mirror may add its own links."""
    anchors = {link.anchor for document in (first, second) for link in document.links}
    changed_lines = set(first.text.split("\n")) ^ set(second.text.split("\n"))
    if first.title != second.title or len(changed_lines) >= MAX_CHANGED_LINES:
        return False
    for anchor in sorted(anchors, key=len, reverse=True):
        changed_lines = {line.replace(anchor, "") for line in changed_lines}
    return not any(map(str.isalnum, "".join(changed_lines)))
