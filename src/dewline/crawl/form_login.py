"""Logs in through a site's HTML form, as a sequence of requests. No I/O."""

from collections.abc import Generator

from dewline.errors import DewlineError
from dewline.fetch.cookies import SessionCookies
from dewline.model.messages import FetchRequest, FetchResult
from dewline.model.secrets import expand_secret
from dewline.model.settings import Login
from dewline.model.states import Role
from dewline.parse.login_form import LoginForm, find_login_form
from dewline.urls.normalize import get_origin, parse_user_url, resolve_url

MAX_REDIRECTS = 10

# Yields each request, and is sent its result.
type Exchange[T] = Generator[FetchRequest, FetchResult, T]


class LoginError(DewlineError):
    """The site refused the login. Repeating it at once might lock the account."""


class LoginUnavailableError(LoginError):
    """A server or network error, which says nothing about the credentials."""


class FormLogin:
    """Sends requests only to `site_origin` and to the origin of the login page."""

    def __init__(self, login: Login, cookies: SessionCookies) -> None:
        self._login, self._cookies = login, cookies
        self.url = parse_user_url(login.url)
        self.password_field = ""  # the name of the form's password input, once it is known

    def log_in(self, site_origin: str) -> Exchange[None]:
        """Fetch the form and submit it. Raise LoginError unless that leaves us logged in."""
        origins = {site_origin, get_origin(self.url)}
        url, result = yield from self._fetch_url(self.url, origins)
        if (form := find_login_form(result.body, url)) is None:
            if self.password_field:  # the form was there before, so the session is still valid
                return
            raise LoginError(f"{self.url} answered {result.status} without a login form")
        if get_origin(form.action) not in origins:
            raise LoginError(f"the form at {self.url} posts to {get_origin(form.action)}")
        self.password_field = form.password_field
        end_url, result = yield from self._fetch_url(
            form.action, origins, self._fill_form(form), url
        )
        end_form = find_login_form(result.body, end_url)
        if end_form and end_form.password_field == form.password_field:
            raise LoginError("the form was shown again; check login.username and login.password")
        if end_url == form.action and result.status >= 400:
            raise LoginError(f"the form was answered with status {result.status}")

    def _fill_form(self, form: LoginForm) -> dict[str, str]:
        login, values = self._login, {}
        if form.username_field and login.username is not None:
            values[form.username_field] = login.username
        if login.password is not None:
            values[form.password_field] = login.password
        values |= login.fields
        return form.fields | {name: expand_secret(value) for name, value in values.items()}

    def _fetch_url(
        self,
        url: str,
        origins: set[str],
        form: dict[str, str] | None = None,
        referrer: str | None = None,
    ) -> Exchange[tuple[str, FetchResult]]:
        """Request `url`, following redirects within `origins`. Return the last URL and result."""
        for _ in range(MAX_REDIRECTS):
            request = FetchRequest(0, url, Role.FILE, form=form, has_session=True)
            request.cookie = self._cookies.get_header(url)
            if form and referrer:  # CSRF checks require them
                request.headers = {"Origin": get_origin(referrer), "Referer": referrer}
            result = yield request
            self._cookies.store(url, result.cookies)
            if result.verdict or result.status == 429 or result.status >= 500:
                cause = result.verdict.message if result.verdict else f"status {result.status}"
                raise LoginUnavailableError(f"{url.partition('?')[0]}: {cause}")
            location = result.location if 300 <= result.status < 400 else None
            target = location and resolve_url(location, url)
            if not target or get_origin(target) not in origins:
                return url, result
            url, form = target.partition("#")[0], form if result.status in (307, 308) else None
        raise LoginError(f"it redirects more than {MAX_REDIRECTS} times")
