"""The write path: how a fetch result changes the crawl database.

`process_fetch_result` lists the stages in order. Imported responses skip the stages that concern
only live fetches.
"""

from dewline.dedup.exact import Deduplicator
from dewline.freshness.changes.detector import Outcome
from dewline.freshness.revisit.scheduler import RevisitScheduler
from dewline.frontier.decisions import apply_decision
from dewline.frontier.discovery import Discovery
from dewline.frontier.frontier import Frontier
from dewline.frontier.hosts import Host
from dewline.ingest.content import ContentWriter
from dewline.ingest.feed_failover import FeedFailover
from dewline.ingest.framesets import FramesetComposer
from dewline.ingest.listings import ListingProcessor
from dewline.ingest.observer import ListingObserver
from dewline.ingest.outages import MAX_RETRY_DELAY, OutageGuard
from dewline.ingest.redirects import RedirectResolver
from dewline.ingest.reextraction import CaptureParser
from dewline.ingest.responses import Redirect, get_failure, get_redirect
from dewline.ingest.versions import VersionWriter
from dewline.model.decisions import Reject
from dewline.model.document import Listing
from dewline.model.messages import Fault, FetchRequest, FetchResult, ParsedPage
from dewline.model.pages import Page
from dewline.model.reasons import Reason, Verdict
from dewline.model.settings import Settings
from dewline.model.states import Role, State
from dewline.model.units import DAY
from dewline.quality.filter_chain import QualityFilterChain
from dewline.quality.page_context import PageContext
from dewline.store.counters import PageCounters
from dewline.store.warc.writer import WarcWriter
from dewline.store.writer import CrawlDbWriter

MAX_CONSECUTIVE_429S = 5  # after these, the other pages of the host go first
_ALIAS_TARGET_STATES = frozenset({State.INDEXED, State.DUPLICATE, State.MIRROR, State.QUEUED})


class IngestPipeline:
    def __init__(
        self,
        crawl_db: CrawlDbWriter,
        warc_writer: WarcWriter,
        frontier: Frontier,
        scheduler: RevisitScheduler,
        settings: Settings,
        deduplicator: Deduplicator,
        discovery: Discovery,
        observer: ListingObserver,
        capture_parser: CaptureParser,
    ) -> None:
        self._crawl_db, self._frontier, self._scheduler = crawl_db, frontier, scheduler
        self._counters = PageCounters(crawl_db)
        self.deduplicator, self.discovery = deduplicator, discovery
        self.redirects = RedirectResolver(crawl_db, frontier, settings, deduplicator, discovery)
        self.listings = ListingProcessor(crawl_db, frontier, scheduler, discovery, observer)
        self.versions = VersionWriter(
            crawl_db, settings, deduplicator, discovery, self._counters, capture_parser
        )
        self._framesets = FramesetComposer(crawl_db, frontier, discovery)
        self._content = ContentWriter(
            crawl_db, warc_writer, frontier, deduplicator, self.versions, self._framesets
        )
        self._outages = OutageGuard(crawl_db, frontier, deduplicator, self.redirects)
        self._feed_failover = FeedFailover(crawl_db, frontier, discovery)
        self._quality_filters = QualityFilterChain(
            crawl_db, frontier, settings, deduplicator, discovery
        )

    def apply_fetch_filters(self, page: Page, now: float) -> bool:
        """Run the filters on a due page and apply their decision. Return whether to fetch it."""
        if self._content.store_inline_entry(page, now):
            self._save_page(page, now)
            return False
        is_hop = self.redirects.has_pending_hop(page)
        decision = self._quality_filters.filter_fetch(page, now, is_hop=is_hop)
        return apply_decision(page, decision, self._frontier, self.deduplicator)

    def prepare_request(self, page: Page, request: FetchRequest, now: float) -> None:
        """Add the validators of `page`, and the state of its redirect chain, to `request`."""
        if page.digest:
            request.digest, request.captured_at = page.digest, self._crawl_db.get_capture_time(page)
            if self._scheduler.trusts_validators(page, now):
                request.etag, request.last_modified = page.etag, page.modified
        self.redirects.continue_chain(request)

    def process_fetch_result(self, page: Page, result: FetchResult, now: float) -> Outcome:
        """Run `result` through the stages of the write path, and save `page`."""
        self._quality_filters.on_fetch_completed(page, now)
        if page.due is None:  # it was blocked or left the scope while in flight
            return Outcome.NOTHING
        previous_state, previous_failure_count = page.state, page.failures
        outcome = Outcome.NOTHING

        # 1. Some results say nothing about the page, so the request is repeated.
        if self._requeue_if_inconclusive(page, result, now):
            return outcome
        # 2. A response that may be an outage is held, and the last good copy stays.
        if verdict := self._outages.check_response(page, result, now):
            self._hold_response(page, result, verdict, now)
        else:
            # 3. The response becomes a redirect, a failure, a listing or a version.
            outcome = self._store_response(page, result, now, is_live=True)
            # 4. The next fetch is scheduled.
            has_failed = page.failures > previous_failure_count
            self._schedule_next_fetch(page, result, outcome, now, has_failed=has_failed)
        # 5. The page is saved, and the pages that depend on it are updated.
        self._save_page(page, now)
        if page.role is Role.FEED and page.state is not previous_state:
            self._feed_failover.on_feed_state_changed(page, now)
        return outcome

    def process_import(self, page: Page, result: FetchResult, now: float) -> Outcome:
        """Store an archived response. No link is followed and nothing is scheduled."""
        outcome = self._store_response(page, result, now, is_live=False)
        self._save_page(page, now)
        return outcome

    def reject_page(self, page: Page, verdict: Verdict, now: float) -> None:
        """Apply a `verdict` from the request gate or the operator, without a request."""
        self.redirects.end_chain(page)
        if verdict.state is State.FAILED:
            self._content.record_failure(page, verdict)
            self._scheduler.schedule_retry(page, now, transient=False)
        else:
            keeps_feed_text = verdict.state is State.ROBOTS and page.has_feed_text
            if not (keeps_feed_text and self._content.is_listed_by_own_site(page)):
                self.deduplicator.withdraw_page(page, verdict)
            # An entry point stays scheduled, so that its robots.txt is fetched again daily.
            is_entry_point = page.role in (Role.FRONT, Role.FEED)
            is_site_rule = verdict.state in (State.ROBOTS, State.NOINDEX)
            page.schedule(now + DAY if is_entry_point and is_site_rule else None)
        self._save_page(page, now)

    def on_host_unreachable(self, host: Host, now: float) -> None:
        """Index the queued posts of `host` with the text from their feeds until it responds."""
        condition = "host = ? AND due NOT NULL AND role = 'post' AND state = 'queued' LIMIT 1000"
        verdict = Verdict(Reason.ERROR, host.delay_state.error_message)
        for page in self._crawl_db.select_pages(condition, host.id):
            self._content.store_feed_text(page, verdict, now)
            self._crawl_db.save_page(page)

    def _requeue_if_inconclusive(self, page: Page, result: FetchResult, now: float) -> bool:
        """Leave `page` due, behind the back-off of its host, if `result` cannot be used."""
        if result.status == 304 and result.policy_hash not in (None, page.policy_hash):
            page.invalidate_digest()  # the directives changed, so the body must be parsed again
        elif result.status == 429:
            page.failures += 1
        elif result.fault is not Fault.UNREACHABLE:
            return False
        page.schedule(now)
        if result.status == 429 and page.failures > MAX_CONSECUTIVE_429S:
            self._scheduler.schedule_retry(page, now, transient=False)
        self._frontier.save_page(page)
        return True

    def _hold_response(self, page: Page, result: FetchResult, verdict: Verdict, now: float) -> None:
        page.fetched = result.fetched_at
        if redirect := get_redirect(result):  # it may be a cookie check that returns to the page
            self.redirects.follow_redirect(page, redirect, result.cookies, now, is_probe=True)
        else:
            self.redirects.end_chain(page)
        if verdict.reason is Reason.OUTAGE_TARGET:
            apply_decision(page, Reject(verdict), self._frontier, self.deduplicator)
            return
        self._content.record_failure(page, verdict)
        self._scheduler.schedule_retry(page, now, transient=False, max_delay=MAX_RETRY_DELAY)

    def _store_response(
        self, page: Page, result: FetchResult, now: float, *, is_live: bool
    ) -> Outcome:
        if result.status:
            page.fetched = result.fetched_at
        if page.depth == 0:
            self.discovery.access.check_seed(page, result)
        if is_live and (outcome := self._store_feed_text_instead(page, result, now)) is not None:
            return outcome
        if redirect := get_redirect(result):
            self._store_redirect(page, result, redirect, now, is_live=is_live)
            return Outcome.NOTHING
        self.redirects.end_chain(page)
        if is_live:
            self._feed_failover.find_hidden_feeds(page, result, now)
        if failure := get_failure(result):
            self._content.store_failure(page, result, failure)
            if is_live:
                self._quality_filters.on_unparsable_response(page, result.status, now)
            return Outcome.NOTHING
        if result.listing:
            return self._store_listing(page, result, result.listing, now)
        if result.parsed_page is None:
            return self._content.store_revisit(page, result)
        if is_live:
            return self._store_fetched_page(page, result, result.parsed_page, now)
        return self._content.store_page(page, result, result.parsed_page, now, is_import=True)

    def _store_feed_text_instead(
        self, page: Page, result: FetchResult, now: float
    ) -> Outcome | None:
        """Return None unless the feed entry of `page` is better than `result`."""
        is_first_fetch = page.changed is None
        outcome = self._content.store_better_feed_text(page, result, now)
        if outcome is not None:
            self.redirects.end_chain(page)
            if result.parsed_page and page.reason is not Reason.UNRELATED_PAGE:
                self.discovery.discover_from_page(
                    page, result.parsed_page, is_first_fetch=is_first_fetch, now=now
                )
        return outcome

    def _store_redirect(
        self, page: Page, result: FetchResult, redirect: Redirect, now: float, *, is_live: bool
    ) -> None:
        previous_targets, noindex = (page.indexed_as, page.shows), page.standing_noindex
        failure = self.redirects.follow_redirect(page, redirect, result.cookies, now, fetch=is_live)
        if noindex:
            self.deduplicator.withdraw_page(page, noindex)
        elif failure:
            self._content.record_failure(page, failure)
        else:
            if previous_targets != (page.indexed_as, page.shows):
                self._framesets.delete_frameset(page)
                self._content.archive_response(page, result)
            if is_live:
                self._quality_filters.on_redirect(page, now, permanent=redirect.is_permanent)

    def _store_fetched_page(
        self, page: Page, result: FetchResult, parsed_page: ParsedPage, now: float
    ) -> Outcome:
        """Screen a page for a soft 404, store it, and enqueue its links."""
        context, is_first_fetch = PageContext(page, parsed_page, now), page.changed is None
        is_unlinked = self.redirects.is_sitemap_target(page)
        verdict = Verdict(Reason.SITEMAP_TARGET) if is_unlinked else None
        if verdict := verdict or self._quality_filters.classify_page(context):
            self._content.store_withdrawal(page, result, page.standing_noindex or verdict)
            return Outcome.NOTHING
        outcome = self._content.store_page(page, result, parsed_page, now)
        self._quality_filters.on_page_parsed(context, is_first_fetch=is_first_fetch)
        self._feed_failover.on_feeds_announced(page, parsed_page.feeds, now)
        return outcome

    def _store_listing(
        self, page: Page, result: FetchResult, listing: Listing, now: float
    ) -> Outcome:
        is_first_fetch = page.changed is None
        description = f"{listing.format.replace('-', ' ')} of {len(listing.entries):,} entries"
        self.deduplicator.withdraw_page(page, Verdict(Reason.LISTING, description))
        self._feed_failover.on_listing_fetched(page)
        change_count = self._crawl_db.db.total_changes
        for listed_page in self.listings.process_listing(
            page, listing, result, is_first_fetch=is_first_fetch, now=now
        ):
            self._content.apply_listing_entry(listed_page, now)
            self._save_page(listed_page, now)
        page.set_validators(result)
        if not is_first_fetch and self._crawl_db.db.total_changes == change_count:
            return Outcome.NOISE  # no entry changed
        self._content.archive_response(page, result)
        page.changed = result.fetched_at
        return Outcome.NEW if is_first_fetch else Outcome.CHANGED

    def _schedule_next_fetch(
        self, page: Page, result: FetchResult, outcome: Outcome, now: float, *, has_failed: bool
    ) -> None:
        if self.redirects.has_pending_hop(page):  # it redirected to itself
            page.schedule(now)
        elif has_failed:
            is_transient = result.status >= 500 or result.fault is Fault.OVERLOADED
            self._scheduler.schedule_retry(page, now, transient=is_transient)
        else:
            page.clear_failures()
            is_withheld = page.due is None or (page.state is State.TRAP and page.due > now)
            if not is_withheld:
                self._scheduler.schedule_revisit(
                    page, outcome, now, result.max_age, is_unchanged=result.is_unchanged
                )

    def _save_page(self, page: Page, now: float) -> None:
        self._content.fall_back_to_feed_text(page, now)
        self._frontier.save_page(page)
        if page.state not in _ALIAS_TARGET_STATES:
            self.discovery.suspect_urls.release_aliases(page, now)
        self._content.update_parent_framesets(page, now)
        self._counters.flush_if_due()
