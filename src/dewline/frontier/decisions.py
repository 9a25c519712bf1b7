"""Applies the decisions of fetch filters to the crawl database."""

from dewline.dedup.exact import Deduplicator
from dewline.frontier.frontier import Frontier
from dewline.model.decisions import Alias, Decision, Defer, Fetch, Reject
from dewline.model.pages import Page


def apply_decision(
    page: Page, decision: Decision, frontier: Frontier, deduplicator: Deduplicator
) -> bool:
    """Update and save `page` as `decision` requires. Return whether to fetch it now."""
    match decision:
        case Fetch():
            return True
        case Defer(None):
            return False
        case Defer(until, verdict, priority):
            page.schedule(until, priority)
            if verdict:
                deduplicator.withdraw_page(page, verdict)
        case Reject(verdict):
            page.unschedule()
            deduplicator.withdraw_page(page, verdict)
        case Alias(target, verdict, recheck_at, priority):
            page.schedule(recheck_at, priority)
            deduplicator.withdraw_page(page, verdict, target.id)
    frontier.save_page(page)
    return False
