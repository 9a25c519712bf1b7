"""Keeps the crawler logged in to sites that have a `cookie_file` or a `login` setting.

A response that looks logged out is never stored. The crawler logs in again and repeats the
request. Only the first response after a login is believed whatever it says, which tells a page
that is really forbidden from an expired session, and bounds the number of logins.
"""

import re
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from msgspec.structs import replace

from dewline.crawl.form_login import Exchange, FormLogin, LoginError, LoginUnavailableError
from dewline.errors import DewlineError
from dewline.fetch.cookies import SessionCookies, read_cookie_file
from dewline.frontier.frontier import Frontier
from dewline.frontier.hosts import AuxiliaryRequest, Host
from dewline.model.messages import FetchRequest, FetchResult
from dewline.model.reasons import Reason, Verdict
from dewline.model.settings import Site
from dewline.model.units import HOUR, MINUTE
from dewline.urls.normalize import get_path, normalize_url

MIN_RETRY_DELAY, MAX_RETRY_DELAY = 5 * MINUTE, 6 * HOUR  # after a refused login
# The host's own back-off stays short, because it is stored and would outlast a corrected setting.
HOLD_SECONDS = 2.0
_LOGIN_WORDS = re.compile(r"log[-_]?[io]n|sign[-_]?in|\bauth|\bsso\b|session", re.IGNORECASE)
# A whole last path segment or parameter value, as in `/logout.php` or `?do=logout`.
_LOGOUT = re.compile(
    r"[/=:](?:user)?(?:log|sign)[-_]?(?:out|off)(?:\.(?!html?\b)\w+)?/?(?:$|[?&;])", re.IGNORECASE
)


class SiteSession:
    """The login state of one `[site]` table, shared by its `www.` and scheme variants."""

    def __init__(self, site: Site, frontier: Frontier) -> None:
        self._site, self._frontier = site, frontier
        self._cookies = SessionCookies()
        self._cookie_file_mtime = 0.0
        self._form_login = FormLogin(site.login, self._cookies) if site.login else None
        self._is_logged_in = site.login is None
        self._waiting_hosts: list[Host] = []  # not empty while a login is in progress
        self._login_count = self._failure_count = 0
        self._retry_at, self._error_message = 0.0, ""
        self._has_new_login = False  # no page has been requested since the last login
        # By request ID: the login count when it was sent, and whether it was the first after that.
        self._sent_requests: dict[int, tuple[int, bool]] = {}

    def ensure_logged_in(self, host: Host, now: float) -> bool:
        """Return whether pages of `host` may be requested. If not, start a login or hold `host`."""
        self._reload_cookie_file()
        if self._is_logged_in or self._form_login is None:
            return True
        if now < self._retry_at:
            self._hold_host(host)
        elif not host.awaiting_login:
            host.awaiting_login = True
            self._waiting_hosts.append(host)
            if len(self._waiting_hosts) == 1:
                self._advance_login(self._form_login.log_in(host.origin), None)
        return False

    def check_url(self, url: str) -> Verdict | None:
        """Refuse the login page, which has no content, and any URL that would end the session."""
        is_login_page = self._form_login and url == self._form_login.url and "?" in url
        return Verdict(Reason.SESSION_URL) if is_login_page or _LOGOUT.search(url) else None

    def authorize_request(self, request: FetchRequest) -> None:
        """Add the session's cookies to `request`, in place of those from a redirect chain."""
        request.cookie = self._cookies.get_header(request.url)
        request.has_session = True

    def authorize_page_request(self, request: FetchRequest) -> None:
        """Authorize `request`, whose result must then be passed to `check_result`."""
        self.authorize_request(request)
        if self._form_login:
            request.password_field = self._form_login.password_field
            self._sent_requests[request.id] = self._login_count, self._has_new_login
            self._has_new_login = False

    def check_result(self, request: FetchRequest, result: FetchResult) -> FetchResult | None:
        """Return the result to store for a page, or None to repeat `request` after a login."""
        login_count, is_first = self._sent_requests.pop(request.id, (self._login_count, False))
        is_current = login_count == self._login_count
        if is_current and self._is_logged_in:  # a late cookie would replace the new session's
            self._cookies.store(request.url, result.cookies)
        if not self._looks_logged_out(request, result):
            return result
        if not is_first:
            self._is_logged_in &= not is_current
            return None
        if result.is_logged_out and result.status < 300:  # the form must not replace the page
            verdict = Verdict(Reason.ERROR, "it asks for a login even directly after one")
            return FetchResult(request.id, result.fetched_at, result.status, verdict=verdict)
        return result

    def _looks_logged_out(self, request: FetchRequest, result: FetchResult) -> bool:
        if self._form_login is None:
            return False
        if result.is_logged_out or result.status in (401, 403):
            return True
        refresh = result.parsed_page and result.parsed_page.refresh
        location = refresh[1] if refresh and refresh[0] < MINUTE else result.location
        if result.status in (301, 308) or not (
            target := normalize_url(location or "#", request.url)
        ):
            return False
        return target != request.url and (
            target == self._form_login.url
            or bool(_LOGIN_WORDS.search(target))
            or get_path(request.url) in unquote(target.partition("?")[2])  # as in `?next=/page`
        )

    def _advance_login(self, exchange: Exchange[None], result: FetchResult | None) -> None:
        try:
            request = exchange.send(result) if result else next(exchange)
        except StopIteration:
            self._end_login(None)
        except LoginError as error:
            self._end_login(error)
        else:
            self._frontier.enqueue_request(
                AuxiliaryRequest(
                    request,
                    lambda result: self._advance_login(exchange, result),
                    is_prerequisite=True,
                )
            )

    def _end_login(self, error: LoginError | None) -> None:
        if error is None:
            self._is_logged_in = self._has_new_login = True
            self._login_count, self._failure_count = self._login_count + 1, 0
        else:
            self._error_message = f"the login failed: {error}"
            self._failure_count += 1
            delay = HOLD_SECONDS if isinstance(error, LoginUnavailableError) else MIN_RETRY_DELAY
            backoff = delay * 2 ** min(self._failure_count - 1, 20)
            self._retry_at = time.time() + min(backoff, MAX_RETRY_DELAY)
        hosts, self._waiting_hosts = self._waiting_hosts, []
        for host in hosts:
            host.awaiting_login = False
            if error:
                self._hold_host(host)
            self._frontier.workbench.schedule_host(host)

    def _hold_host(self, host: Host) -> None:
        state, now = host.delay_state, time.time()
        host.delay_state = replace(
            state,
            ready_at=max(state.ready_at, now + HOLD_SECONDS),
            failure_count=max(state.failure_count, self._failure_count),
            failing_since=state.failing_since or now,
            error_message=self._error_message,
        )
        # A one-off crawl waits only for a retry that comes soon.
        host.max_wait = None if self._retry_at < now + 5 * HOLD_SECONDS else 0.0
        self._frontier.hosts.mark_dirty(host)

    def _reload_cookie_file(self) -> None:
        """Read `cookie_file` again if it changed. The crawl's start checked that it is valid."""
        if self._site.cookie_file:
            with suppress(OSError, DewlineError):  # it may be in the middle of being replaced
                path = Path(self._site.cookie_file)
                if (mtime := path.stat().st_mtime) != self._cookie_file_mtime:
                    for url, header in read_cookie_file(path):
                        self._cookies.store(url, [header])
                    self._cookie_file_mtime = mtime
