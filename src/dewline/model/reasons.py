"""Reason codes: why a page is in its state. The codes are stored; messages are for display."""

from enum import StrEnum
from typing import NamedTuple

from dewline.model.states import State


class Reason(StrEnum):
    """A code stored in `pages.reason`, with the state that it implies and its message template.

    `{}` in a template stands for the detail that is stored beside the code.
    """

    state: State
    template: str

    def __new__(cls, code: str, state: State, template: str = "{}") -> Reason:
        member = str.__new__(cls, code)
        member._value_, member.state, member.template = code, state, template
        return member

    QUEUED = "", State.QUEUED
    OVER_BUDGET = "over-budget", State.QUEUED
    PROBABLE_DUPLICATE = (
        "probable-duplicate",
        State.QUEUED,
        "it is postponed as a likely copy of {}",
    )
    TRAP_BUDGET = (
        "trap-budget",
        State.QUEUED,
        "it is postponed: the URL pattern {} has used its daily budget of pages without new text",
    )

    INDEXED = "indexed", State.INDEXED, ""
    REDIRECT_SOURCE = (
        "redirect-source",
        State.INDEXED,
        "it is kept for the page that it redirects to",
    )
    # Why the text is taken from a feed although nothing has failed.
    INLINE_ENTRY = "inline-entry", State.INDEXED, "it has no page of its own"
    MICROBLOG_POST = "microblog-post", State.INDEXED, "the feed has the whole post"
    PARTIAL_PAGE = "partial-page", State.INDEXED, "its page has less of the post"
    UNRELATED_PAGE = "unrelated-page", State.INDEXED, "its page shows something else"
    LISTING = "listing", State.LISTING, "it is a {}"
    FRAME = "frame", State.FRAME, "it is a frame of another page"
    CITED = "cited", State.CITED, "it is out of scope, and was read for its title"

    REDIRECT = "redirect", State.REDIRECT, "it redirects {}"
    REDIRECT_TARGET = (
        "redirect-target",
        State.DUPLICATE,
        "it is indexed under {}, which redirects to it",
    )
    SAME_CONTENT = "same-content", State.DUPLICATE, "it has the same title and main text as {}"
    URL_VARIANT = "url-variant", State.DUPLICATE
    MIRROR = "mirror", State.MIRROR
    HOST_MOVED = "host-moved", State.REDIRECT
    TRAP = "trap", State.TRAP
    TRAP_LINK = "trap-link", State.TRAP, "only pages without content link to it, and {}"
    PATH_TOO_DEEP = "path-too-deep", State.TRAP
    SOFT_404 = "soft-404", State.SOFT_404
    SOFT_404_LINK = "soft-404-link", State.UNKNOWN, "only a soft 404 links to it"

    BLOCKED = "blocked", State.BLOCKED, "the operator has blocked {}"
    ROBOTS_DISALLOWED = "robots-disallowed", State.ROBOTS, "its robots.txt disallows it"
    ROBOTS_NO_SEARCH = "robots-no-search", State.NOINDEX, "its robots.txt refuses use in search"
    NOINDEX = "noindex", State.NOINDEX, "it asks not to be indexed"
    EXPIRED = "expired", State.NOINDEX, "it has expired"
    NO_SOURCE = "no-source", State.OUT_OF_SCOPE, "it is in no source's scope"
    EXCLUDED = "excluded", State.OUT_OF_SCOPE, "it matches the exclusion {}"
    SESSION_URL = "session-url", State.OUT_OF_SCOPE, "it is the login page, or ends the session"
    NOT_INCLUDED = "not-included", State.OUT_OF_SCOPE, "it matches no pattern to include"

    GONE = "gone", State.GONE, "it answered {}"
    FILE_DELETED = "file-deleted", State.GONE, "its file was deleted"
    ACCESS_DENIED = "access-denied", State.FAILED, "it answered {}"
    HTTP_ERROR = "http-error", State.FAILED, "it answered {}"
    SUSPECTED_OUTAGE = "suspected-outage", State.FAILED, "{}, which may be an outage"
    UNKNOWN = "unknown", State.UNKNOWN
    OUTAGE_TARGET = "outage-target", State.UNKNOWN, "only a suspected outage redirects to it"
    SITEMAP_TARGET = "sitemap-target", State.UNKNOWN, "only a missing sitemap redirects to it"
    ERROR = "error", State.FAILED
    UNSUPPORTED = "unsupported", State.UNSUPPORTED
    CHALLENGE = "challenge", State.CHALLENGE
    NEEDS_JAVASCRIPT = "needs-javascript", State.NEEDS_JAVASCRIPT


class Verdict(NamedTuple):
    """A reason code, and the detail that completes its message."""

    reason: Reason
    detail: str = ""

    @property
    def state(self) -> State:
        return self.reason.state

    @property
    def message(self) -> str:
        return self.reason.template.format(self.detail)


QUEUED = Verdict(Reason.QUEUED)
INDEXED = Verdict(Reason.INDEXED)
# These withhold the target of a redirect until a link, or another redirect, leads to it.
REDIRECT_ONLY_REASONS = (Reason.OUTAGE_TARGET, Reason.SITEMAP_TARGET)


def get_status_verdict(status: int) -> Verdict:
    """Return the verdict for a response whose HTTP `status` carries no content."""
    if status in (404, 410, 451):
        return Verdict(Reason.GONE, str(status))
    return Verdict(Reason.ACCESS_DENIED if status in (401, 403) else Reason.HTTP_ERROR, str(status))
