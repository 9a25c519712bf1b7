"""What a filter decides about a due URL, before any request is made."""

from msgspec import Struct

from dewline.model.pages import Page, Priority
from dewline.model.reasons import Verdict


class Fetch(Struct, frozen=True):
    """Request the URL now."""


class Defer(Struct, frozen=True):
    """Request the URL at `until`, or at its host's next turn if that is None.

    With a `verdict`, the page is also withdrawn from the index until then.
    """

    until: float | None = None
    verdict: Verdict | None = None
    priority: Priority = Priority.DEFERRED


class Reject(Struct, frozen=True):
    """Withdraw the page, and do not schedule it again."""

    verdict: Verdict


class Alias(Struct, frozen=True):
    """Treat the URL as another name of `target`, and verify that at `recheck_at` if it is set."""

    target: Page
    verdict: Verdict
    recheck_at: float | None = None
    priority: Priority = Priority.REVISIT


type Decision = Fetch | Defer | Reject | Alias

FETCH = Fetch()
