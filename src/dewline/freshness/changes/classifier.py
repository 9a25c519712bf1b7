"""Decides whether a fetch is a significant change, given the history of the page.

The answer affects the change feed, alerts, charts and the revisit schedule, never what is stored.
"""

from collections.abc import Iterator

import msgspec

from dewline.freshness.changes.detector import NO_EDIT, Edit, compute_edit, find_new_headlines
from dewline.freshness.changes.volatility import PageVolatility
from dewline.freshness.revisit.statistics import RevisitHistory
from dewline.model.document import Document
from dewline.model.pages import Page
from dewline.model.states import Role
from dewline.store.reader import Version
from dewline.store.writer import CrawlDbWriter
from dewline.urls.normalize import get_hostname, get_registered_domain

MAX_COMPARED_BYTES = 400_000  # packed size of the earlier versions that one fetch is compared with
MAX_HEADLINES = 50

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(PageVolatility).decode
_NO_VOLATILITY = _encode(PageVolatility())


class ChangeClassifier:
    def __init__(self, crawl_db: CrawlDbWriter) -> None:
        self._crawl_db = crawl_db

    def classify_edit(
        self, page: Page, current: Version, after: Document, fetched_at: float
    ) -> bool:
        """Record that `after` replaces version `current`. Return whether that is significant."""
        stored = self._load_volatility(page)
        volatility, before = _decode(stored), current.get_document()
        edit = compute_edit(before, after, fetched_at)
        is_counter_update = volatility.observe_counters(edit, fetched_at)
        if edit.is_significant and not is_counter_update:
            is_significant = not self._is_revert(current, after, edit, volatility, fetched_at)
        else:
            is_significant = page.role is Role.FRONT and self._has_new_story(page, before, after)
        is_significant = is_significant or volatility.is_confirmed_by(edit)
        volatility.record_edit(edit, fetched_at, is_noise=not is_significant)
        if current.significant or is_significant:  # otherwise `current` is deleted
            volatility.record_superseded(current.id, fetched_at)
        self._save_volatility(page, volatility, stored)
        return is_significant

    def classify_unchanged(self, page: Page, fetched_at: float) -> bool:
        """Record that `page` is unchanged. Return whether that makes its last edit significant."""
        stored = self._load_volatility(page)
        if stored is _NO_VOLATILITY:
            return False
        volatility = _decode(stored)
        is_confirmed = volatility.is_confirmed_by(NO_EDIT)
        volatility.observe_counters(NO_EDIT, fetched_at)
        volatility.record_edit(NO_EDIT, fetched_at, is_noise=True)
        self._save_volatility(page, volatility, stored)
        return is_confirmed

    def _is_revert(
        self, current: Version, after: Document, edit: Edit, volatility: PageVolatility, now: float
    ) -> bool:
        """Return whether `after` restores a recent version, or only mixes parts of several."""
        never_seen, never_missing = set(edit.added), set(edit.removed)
        for version in self._iter_recent_versions(volatility, current, now):
            edit_since = compute_edit(version.get_document(), after, now)
            if not edit_since.is_significant:
                volatility.record_superseded(version.id, now)  # keeps it among the recent ones
                return True
            never_seen.intersection_update(edit_since.added)
            never_missing.intersection_update(edit_since.removed)
        return bool(edit.added) and not (never_seen or never_missing)

    def _iter_recent_versions(
        self, volatility: PageVolatility, current: Version, now: float
    ) -> Iterator[Version]:
        remaining_bytes = MAX_COMPARED_BYTES
        for version_id in volatility.get_recent_versions(now):
            if version_id != current.id and (version := self._crawl_db.get_version(version_id)):
                yield version
                if (remaining_bytes := remaining_bytes - len(version.packed)) < 0:
                    return

    def _has_new_story(self, page: Page, before: Document, after: Document) -> bool:
        """Return whether a headline outside the main text links to a new page of the same site.

        A link to another site may be an advertisement, and one to an old page a random pick.
        """
        from dewline.freshness.changes.noise import is_advertisement

        domain, last_fetch = _get_domain(page.url), RevisitHistory.decode(page.history).fetched_at
        for link in find_new_headlines(before, after)[:MAX_HEADLINES]:
            if _get_domain(link.url) == domain and not is_advertisement(link.anchor):
                target = self._crawl_db.find_page(link.url)
                if target is None or (not target.backlog and target.first_seen > last_fetch + 1):
                    return True
        return False

    def _load_volatility(self, page: Page) -> bytes:
        query = "SELECT packed FROM volatility WHERE page = ?"
        row = self._crawl_db.db.execute(query, [page.id]).fetchone()
        return row[0] if row else _NO_VOLATILITY

    def _save_volatility(self, page: Page, volatility: PageVolatility, stored: bytes) -> None:
        if (packed := _encode(volatility)) != stored:
            self._crawl_db.db.execute("REPLACE INTO volatility VALUES (?, ?)", (page.id, packed))


def _get_domain(url: str) -> str:
    return get_registered_domain(get_hostname(url))
