"""Reads what a response says about the login session that it was requested with."""

import re

from dewline.fetch.content_encoding import decode_body
from dewline.fetch.response import Response
from dewline.model.messages import FetchRequest, FetchResult
from dewline.model.settings import Settings
from dewline.model.states import Role
from dewline.parse import media
from dewline.parse.charsets import decode_text
from dewline.urls.normalize import get_host

_PASSWORD_INPUT = re.compile(rb"""type\s*=\s*["']?password""", re.IGNORECASE)


def check_session(
    request: FetchRequest, response: Response, settings: Settings, result: FetchResult
) -> None:
    """Add the response's cookies to `result`, and whether the session has expired."""
    result.cookies = [c for c in response.headers.getall("Set-Cookie", ()) if c.isascii()]
    media_type = media.resolve_media_type(response.headers.get("Content-Type", ""), response.url)
    if media_type not in media.HTML or not (request.password_field or request.role is Role.FILE):
        return
    body = decode_body(response.body, response.content_encoding, settings.limits.body, partial=True)
    if request.role is Role.FILE:
        result.body = body  # a login page may have any status
        return
    if _PASSWORD_INPUT.search(body):
        from dewline.parse.login_form import find_login_form

        form = find_login_form(body, response.url)
        result.is_logged_out = form is not None and form.password_field == request.password_field
    login = settings.get_site(get_host(response.url)).login
    if login and login.logged_in_text and response.status == 200:
        result.is_logged_out |= login.logged_in_text not in decode_text(body, response.charset)
