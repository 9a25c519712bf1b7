"""The effects that a detector may have. Detectors decide; only this class changes page state."""

from collections.abc import Callable

from dewline.dedup.exact import Deduplicator
from dewline.frontier.decisions import apply_decision
from dewline.frontier.frontier import Frontier
from dewline.frontier.hosts import AuxiliaryRequest
from dewline.frontier.suspect_urls import SuspectUrls
from dewline.model.decisions import Decision
from dewline.model.messages import FetchRequest, FetchResult
from dewline.model.pages import Page, Priority
from dewline.model.reasons import Verdict
from dewline.model.states import Role


class DetectorActions:
    def __init__(
        self, frontier: Frontier, deduplicator: Deduplicator, suspect_urls: SuspectUrls
    ) -> None:
        self._frontier, self._deduplicator = frontier, deduplicator
        self._suspect_urls = suspect_urls

    def send_probe(self, url: str, on_result: Callable[[FetchResult], None]) -> None:
        """Request `url` through the request gate without adding it to the crawl database."""
        self._frontier.enqueue_request(
            AuxiliaryRequest(FetchRequest(0, url, Role.PROBE), on_result)
        )

    def apply_decision(self, page: Page, decision: Decision, now: float) -> None:
        """Apply `decision` to a page that is not due, when new evidence concerns it."""
        apply_decision(page, decision, self._frontier, self._deduplicator)
        self._suspect_urls.release_aliases(page, now)

    def withdraw_page(self, page: Page, verdict: Verdict) -> None:
        """Remove `page` from the index, and leave its schedule as it is."""
        self._deduplicator.withdraw_page(page, verdict)

    def mark_mirror(self, page: Page, original: Page, verdict: Verdict) -> None:
        self._deduplicator.mark_mirror(page, original, verdict)

    def requeue_page(self, page: Page, now: float) -> None:
        """Discard the verdict on an unindexed `page`, so that a fetch decides again."""
        self._suspect_urls.requeue(page, now)

    def revisit_page(self, page: Page, now: float) -> None:
        if page.due is not None:
            self._frontier.make_due(page, now, Priority.REVISIT)

    def wake_host(self, host_id: int, now: float) -> None:
        self._frontier.wake_host(self._frontier.hosts[host_id], now)
