"""Result types of pings and site submissions."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct


class Answer(StrEnum):
    QUEUED = "queued"  # A fetch has been rescheduled to now.
    CHECKING = "checking"  # The IndexNow key file has not been fetched yet.
    SUBMITTED = "submitted"  # the site waits for the operator
    ADDED = "added"  # the site is a source now
    REFUSED = "refused"
    THROTTLED = "throttled"


class Receipt(Struct, frozen=True):
    answer: Answer
    message: str  # Shown to the sender, who is untrusted.

    @property
    def ok(self) -> bool:
        return self.answer not in (Answer.REFUSED, Answer.THROTTLED)


class Submission(Struct):
    url: str
    title: str  # Untrusted text from the sender.
    via: str  # "form", "ping", "sitemap", "indexnow" or "changes"
    first: datetime
    last: datetime
    times: int
    private: bool  # The host name or IP literal is visibly private.
    rejected: bool
