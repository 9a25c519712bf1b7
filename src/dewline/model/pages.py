"""A URL and its crawl state, as stored in the crawl database."""

from enum import IntEnum
from typing import TYPE_CHECKING

from msgspec import Struct

from dewline.model.reasons import Reason, Verdict
from dewline.model.states import Kind, Role, State

if TYPE_CHECKING:
    from dewline.model.messages import FetchResult


class Priority(IntEnum):
    """Among the due pages of a host, a lower value is fetched first."""

    URGENT = 0  # pings, home pages, feeds, redirect hops
    FRESH = 1  # newly published pages
    REVISIT = 2
    BACKLOG = 3  # pages that existed when their source was added
    DEFERRED = 4  # suspected traps and duplicates; a crawl does not wait for them


class Page(Struct, weakref=True, eq=False):
    """One row of the `pages` table, whose comments describe the fields.

    The methods below own the schedule, the validators and the failure reason.
    `CrawlDbWriter.set_state` owns the state, and `Deduplicator` decides it. None of them saves.
    """

    id: int
    url: str
    host: int
    source: int | None
    role: Role
    depth: int
    via: int | None
    first_seen: float
    backlog: bool
    priority: Priority
    due: float | None
    state: State
    reason: Reason
    indexed_as: int | None
    shows: int | None
    version: int | None
    content: int | None
    kind: Kind
    private: bool
    published: float | None
    fetched: float | None
    changed: float | None
    failures: int
    etag: str | None
    modified: str | None
    digest: int | None
    history: bytes | None
    seq: int | None
    listed: int | None
    reason_detail: str
    has_feed_text: bool
    policy_hash: int | None
    is_redirect_only: bool
    is_confidential: bool

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.reason, self.reason_detail)

    @property
    def message(self) -> str:
        """Why the page is in its state, for display."""
        if self.has_feed_text:
            return f"its text is taken from its feed, since {self.verdict.message}"
        if self.state is State.INDEXED and self.reason.state is not State.INDEXED:
            return f"the last good copy is kept, since {self.verdict.message}"
        return self.verdict.message

    @property
    def is_guessed_sitemap(self) -> bool:
        """Whether the crawler may have requested it without any link, so it need not exist."""
        return self.role is Role.SITEMAP and self.url.endswith(("/sitemap.xml", "/llms.txt"))

    @property
    def standing_noindex(self) -> Verdict | None:
        """The noindex that hides its old versions until the page is parsed without it."""
        return self.verdict if self.state is State.NOINDEX and self.version else None

    def schedule(self, due: float | None, priority: Priority | None = None) -> None:
        """Set the time of the next fetch, and its `priority` if one is given."""
        self.due = due
        if priority is not None:
            self.priority = priority

    def unschedule(self) -> None:
        self.due = None

    def set_validators(self, result: FetchResult, *, is_archived: bool = True) -> None:
        """Remember the full response `result`, to detect that the next one is unchanged.

        A revisit record may refer only to an archived body, so unless `is_archived` the previous
        digest stays.
        """
        self.etag, self.modified = result.etag, result.last_modified
        self.policy_hash = result.policy_hash
        if is_archived or self.digest is None:
            self.digest = result.digest

    def refresh_validators(self, result: FetchResult) -> None:
        """Apply the headers that the unchanged response `result` has (RFC 9111, section 4.3.4)."""
        self.etag, self.modified = result.etag or self.etag, result.last_modified or self.modified
        self.policy_hash = result.policy_hash or self.policy_hash

    def invalidate_digest(self) -> None:
        """Make the next request unconditional, and have its response parsed."""
        self.digest = None

    def record_failure(self, failure: Verdict) -> None:
        """Count a failed fetch. An indexed page keeps its state, and `failure` as its reason."""
        self.failures += 1
        if self.state is State.INDEXED and not self.has_feed_text:
            self.reason, self.reason_detail = failure

    def clear_failures(self) -> None:
        self.failures = 0
        if self.state is State.INDEXED and not self.has_feed_text:
            self.reason = Reason.REDIRECT_SOURCE if self.shows else Reason.INDEXED
            self.reason_detail = ""

    def mark_feed_text(self, cause: Verdict) -> None:
        """Record that the indexed text is from a feed, because `cause` prevented a fetch."""
        self.reason, self.reason_detail = cause
        self.has_feed_text = True
