"""Remembers recent out-of-scope links.

The scope of a feed is known only after its first fetch, when links into it may have been skipped.
"""

from collections import defaultdict

from dewline.model.pages import Page
from dewline.urls.normalize import get_host

MAX_LINKS = 150_000


class SkippedLinks:
    def __init__(self) -> None:
        self._referrers_by_host: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._link_count = 0

    def add_link(self, url: str, referrer: Page) -> None:
        self._link_count += 1
        if self._link_count > MAX_LINKS:
            self._referrers_by_host.clear()
            self._link_count = 0
        referrers = self._referrers_by_host[get_host(url).removeprefix("www.")]
        if not (referrer.private and url in referrers):  # a public referrer keeps the link public
            referrers[url] = referrer.id

    def take_links(self, host: str) -> dict[str, int]:
        """Remove and return the links to `host` (without `www.`), each with a referrer's ID."""
        return self._referrers_by_host.pop(host, {})
