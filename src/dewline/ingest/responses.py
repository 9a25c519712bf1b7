"""Interprets a fetch result. No I/O."""

from typing import NamedTuple

from dewline.model.messages import FetchResult
from dewline.model.reasons import Reason, Verdict, get_status_verdict

MAX_PERMANENT_REFRESH_DELAY = 1.0  # seconds
MAX_REFRESH_DELAY = 60.0  # a longer meta refresh is a session timeout on a page with content
_IS_PERMANENT_BY_STATUS = {301: True, 302: False, 303: False, 307: False, 308: True}


class Redirect(NamedTuple):
    location: str
    mechanism: str  # the HTTP status, or "meta refresh"
    is_permanent: bool


def get_redirect(result: FetchResult) -> Redirect | None:
    """Return the HTTP redirect or meta refresh in `result`, if there is one."""
    if result.location and result.status in _IS_PERMANENT_BY_STATUS:
        return Redirect(result.location, str(result.status), _IS_PERMANENT_BY_STATUS[result.status])
    refresh = result.parsed_page and result.parsed_page.refresh
    if refresh and refresh[0] <= MAX_REFRESH_DELAY:
        return Redirect(refresh[1], "meta refresh", refresh[0] <= MAX_PERMANENT_REFRESH_DELAY)
    return None


def get_failure(result: FetchResult) -> Verdict | None:
    """Return why `result`, which is not a redirect, has no content. None if it has content."""
    if parsed_page := result.parsed_page:
        interstitial = parsed_page.interstitial
        # Unlike a bot challenge, a JavaScript shell is the page itself, so its noindex applies.
        is_shell = interstitial and interstitial.reason is Reason.NEEDS_JAVASCRIPT
        return None if is_shell and parsed_page.directives.noindex else interstitial
    if result.verdict or result.listing or result.is_unchanged:
        return result.verdict
    return get_status_verdict(result.status)
