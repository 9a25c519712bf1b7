"""Stores what one response says about the content of its page, and archives the response.

The caller saves the page.
"""

from functools import partial

from dewline.dedup.exact import Deduplicator
from dewline.freshness.changes.detector import Outcome
from dewline.frontier.frontier import Frontier
from dewline.ingest.feed_text import find_page_defect, is_wall_url
from dewline.ingest.framesets import FramesetComposer
from dewline.ingest.responses import get_failure, get_redirect
from dewline.ingest.versions import VersionWriter
from dewline.model.document import Document
from dewline.model.messages import FetchResult, ParsedPage, build_parsed_page
from dewline.model.owners import are_affiliated
from dewline.model.packing import unpack_document
from dewline.model.pages import Page
from dewline.model.reasons import Reason, Verdict
from dewline.model.states import WITHDRAWN, Role, State
from dewline.politeness.directives import merge_directives
from dewline.store.warc.writer import WarcWriter
from dewline.store.writer import CrawlDbWriter
from dewline.urls.inline_entries import is_inline_entry_url
from dewline.urls.profiles import is_profile_post_url

MAX_ACCESS_DENIALS = 3  # this many consecutive 401 or 403 responses withdraw the copy
_UNREADABLE_STATES = frozenset(
    {State.FAILED, State.CHALLENGE, State.NEEDS_JAVASCRIPT, State.UNSUPPORTED}
    | {State.ROBOTS, State.GONE}
)


class ContentWriter:
    def __init__(
        self,
        crawl_db: CrawlDbWriter,
        warc_writer: WarcWriter,
        frontier: Frontier,
        deduplicator: Deduplicator,
        versions: VersionWriter,
        framesets: FramesetComposer,
    ) -> None:
        self._crawl_db, self._warc_writer, self._frontier = crawl_db, warc_writer, frontier
        self._deduplicator, self._versions, self._framesets = deduplicator, versions, framesets

    def store_page(
        self,
        page: Page,
        result: FetchResult,
        parsed_page: ParsedPage,
        now: float,
        *,
        is_import: bool = False,
    ) -> Outcome:
        """Make `parsed_page` the current version, unless its directives forbid indexing it."""
        directives, previous_version = parsed_page.directives, page.version
        expiry = directives.unavailable_after
        if directives.noindex or (expiry and expiry <= now):
            reason = Reason.NOINDEX if directives.noindex else Reason.EXPIRED
            self._withdraw_page(page, Verdict(reason))
            page.changed = page.changed or result.fetched_at
            outcome = Outcome.NOTHING
        elif parsed_page.frames:
            capture = self.archive_response(page, result)
            self._framesets.save_frameset(page, parsed_page, capture, now)
            outcome = self._compose_frameset(page, result.fetched_at)
        else:
            self._framesets.delete_frameset(page)
            page.shows = None
            archive = partial(self.archive_response, page, result)
            outcome = self._versions.store_version(
                page, parsed_page, result.fetched_at, archive, is_import=is_import
            )
        is_discarded = outcome is Outcome.NOISE and page.version == previous_version
        page.set_validators(result, is_archived=bool(parsed_page.frames) or not is_discarded)
        if expiry:  # it must be parsed on every fetch, to detect that it has expired
            page.invalidate_digest()
        return outcome

    def store_revisit(self, page: Page, result: FetchResult) -> Outcome:
        """Record a 304, or a body identical to the last one."""
        if page.content is not None or page.state is State.LISTING:
            self.archive_response(page, result)
        page.refresh_validators(result)
        if page.content is not None and self._versions.confirm_version(page, result.fetched_at):
            return Outcome.CHANGED
        return Outcome.NOT_MODIFIED if result.status == 304 else Outcome.SAME

    def store_failure(self, page: Page, result: FetchResult, failure: Verdict) -> None:
        """Apply a response without content. Only some kinds withdraw the last good copy."""
        previous_state = page.state
        if page.state is State.NOINDEX:  # only a parsed page can clear that
            page.failures += result.status >= 500 or not result.status
        elif failure.state is State.GONE:
            self._withdraw_page(page, failure)
        elif failure.state is State.UNSUPPORTED or _is_locked_out(page, failure):
            page.failures += failure.reason is Reason.ACCESS_DENIED
            if not page.has_feed_text:
                self._withdraw_page(page, failure)
        else:
            self.record_failure(page, failure)
        if page.state is not previous_state and result.warc_record:
            self.archive_response(page, result)

    def store_withdrawal(self, page: Page, result: FetchResult, verdict: Verdict) -> None:
        """Withdraw `page`, and archive `result` as the evidence if that changes its state."""
        if page.state is not verdict.state:
            self.archive_response(page, result)
        self._withdraw_page(page, verdict)

    def record_failure(self, page: Page, failure: Verdict) -> None:
        """Count a failure that says nothing about the content, so the last good copy stays."""
        if page.content is None or page.state in WITHDRAWN:
            self._crawl_db.set_state(page, failure)
            page.invalidate_digest()
        page.record_failure(failure)

    def fall_back_to_feed_text(self, page: Page, now: float) -> None:
        """Index a post that could never be fetched with the text from its feed."""
        if page.role is Role.POST and page.state in _UNREADABLE_STATES and page.version is None:
            self.store_feed_text(page, page.verdict, now)

    def store_feed_text(
        self, page: Page, cause: Verdict, now: float, served: Document | None = None
    ) -> Outcome:
        """Index `page` with the text of its feed entry. `cause` is why its own text is not used.

        `served` is the document that the page gave, whose usage terms and date still apply.
        """
        entry = self._crawl_db.get_entry(page.id)
        if not (entry and entry.packed) or self._frontier.blocks.find_rule(page.url):
            return Outcome.NOTHING
        if cause.state is State.ROBOTS and not self.is_listed_by_own_site(page):
            return Outcome.NOTHING
        document = unpack_document(entry.packed)
        if served:
            document.directives = merge_directives(document.directives, served.directives)
            document.unquotable = list(dict.fromkeys(document.unquotable + served.unquotable))
        parsed_page = build_parsed_page(document, page.url)
        parsed_page.published = parsed_page.published or (served and served.published) or None
        outcome = self._versions.store_version(page, parsed_page, now, lambda: None)
        if page.state is State.INDEXED:
            page.mark_feed_text(cause)
        return outcome

    def store_better_feed_text(self, page: Page, result: FetchResult, now: float) -> Outcome | None:
        """Index a post with its feed's text if `result` is a teaser, a wall or a script's frame.

        Return None if `result` should be stored as usual.
        """
        entry = self._crawl_db.get_entry(page.id) if page.role is Role.POST else None
        if not (entry and entry.packed and (document := unpack_document(entry.packed)).text):
            return None
        if not page.private and self._crawl_db.has_private_entry(page.id):
            return None  # that text would make a public page private
        served, reason, feeds = None, None, []
        if redirect := get_redirect(result):
            if not redirect.is_permanent and is_wall_url(redirect.location, page.url):
                reason = Reason.UNRELATED_PAGE
        elif (parsed_page := result.parsed_page) and not get_failure(result):
            served, feeds = unpack_document(parsed_page.packed), parsed_page.feeds
            if served.directives.noindex or served.directives.unavailable_after or served.frames:
                return None
            is_microblog = not entry.title and is_profile_post_url(page.url)
            reason = Reason.MICROBLOG_POST if is_microblog else find_page_defect(document, served)
        if not reason or (page.standing_noindex and not served):
            return None
        # Only a site's own feed may replace what its page says.
        feed_url = self._crawl_db.get_page(entry.listing).url
        if feed_url not in feeds and not self.is_listed_by_own_site(page):
            return None
        page.invalidate_digest()  # the response is not archived, so a revisit cannot refer to it
        return self.store_feed_text(page, Verdict(reason), now, served)

    def is_listed_by_own_site(self, page: Page) -> bool:
        """Return whether `page` has a feed entry, in a feed of the same publisher."""
        if (entry := self._crawl_db.get_entry(page.id)) is None:
            return False
        feed_url, owners = self._crawl_db.get_page(entry.listing).url, self._crawl_db.get_owners()
        return are_affiliated(owners.get_owner(feed_url), owners.get_owner(page.url))

    def store_inline_entry(self, page: Page, now: float) -> bool:
        """If `page` exists only in a feed, index its text and cancel any fetch."""
        if not is_inline_entry_url(page.url):
            return False
        self.store_feed_text(page, Verdict(Reason.INLINE_ENTRY), now)
        page.unschedule()
        return True

    def apply_listing_entry(self, page: Page, now: float) -> None:
        """Apply the changed feed or sitemap entry of a page that was fetched before."""
        if not self.store_inline_entry(page, now) and page.has_feed_text:
            was_served = page.reason.state is State.INDEXED
            served = self._crawl_db.get_document(page) if was_served else None
            self.store_feed_text(page, page.verdict, now, served)
        entry = self._crawl_db.get_entry(page.id)
        for shown in {page, self._crawl_db.resolve_canonical(page)}:
            if entry and shown.content is not None:
                page_date = shown.published or entry.fallback_date
                self._versions.update_metadata(shown, shown.kind, page_date, entry.published)
                self._crawl_db.save_page(shown)

    def update_parent_framesets(self, page: Page, now: float) -> None:
        """Compose and save the framesets that embed `page`."""
        for frameset in self._framesets.get_parents(page):
            if frameset.state not in WITHDRAWN:
                self._compose_frameset(frameset, now)
                self._crawl_db.save_page(frameset)

    def archive_response(self, page: Page, result: FetchResult) -> int:
        """Append the WARC record of `result`, and return its capture ID."""
        return self._warc_writer.append(
            result.warc_record,
            page=page.id,
            at=result.fetched_at,
            status=result.status,
            revisit=result.is_unchanged,
        )

    def _compose_frameset(self, page: Page, fetched_at: float) -> Outcome:
        if (composed := self._framesets.compose_document(page)) is None:
            return Outcome.NOTHING
        document, capture = composed
        parsed_page = build_parsed_page(document, page.url)
        return self._versions.store_version(page, parsed_page, fetched_at, lambda: capture)

    def _withdraw_page(self, page: Page, verdict: Verdict) -> None:
        self._deduplicator.withdraw_page(page, verdict)
        self._framesets.delete_frameset(page)


def _is_locked_out(page: Page, failure: Verdict) -> bool:
    """Return whether `failure` completes a run of MAX_ACCESS_DENIALS 401 or 403 responses."""
    was_denied = page.state is not State.INDEXED or page.reason is Reason.ACCESS_DENIED
    is_denied = failure.reason is Reason.ACCESS_DENIED
    return is_denied and was_denied and page.failures + 1 >= MAX_ACCESS_DENIALS
