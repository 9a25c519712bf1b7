"""Finds a login form in HTML and fills it in."""

from typing import NamedTuple

import turbohtml

from dewline.urls.normalize import resolve_url

_PASSWORD = "input[type=password i][name]"
_TEXT_OR_PASSWORD = "input[name]:is(:not([type]), [type=text i], [type=email i], [type=password i])"
_SUBMIT = "input[type=submit i], button:not([type]), button[type=submit i]"


class LoginForm(NamedTuple):
    action: str
    fields: dict[str, str]  # the values that the page supplies, such as a CSRF token
    username_field: str | None
    password_field: str


def find_login_form(html: bytes, url: str) -> LoginForm | None:
    """Return the first form in the page at `url` that has exactly one password field.

    A form with several is for registration or for changing the password.
    """
    document = turbohtml.parse(html, positions=False)
    for form in document.select("form"):
        if len(passwords := form.select(_PASSWORD)) != 1:
            continue
        password_field = passwords[0].attr("name") or ""
        names = [field.attr("name") for field in form.select(_TEXT_OR_PASSWORD)]
        preceding_names = names[: names.index(password_field)]
        fields = dict(form.form_data())
        if (button := form.select_one(_SUBMIT)) and (name := button.attr("name")):
            fields[name] = button.attr("value") or ""
        base = document.select_one("base[href]")
        base_url = (base and resolve_url(base.attr("href") or "", url)) or url
        action = resolve_url(href, base_url) if (href := form.attr("action")) else url
        if action:
            username_field = preceding_names[-1] if preceding_names else None
            return LoginForm(action.partition("#")[0], fields, username_field, password_field)
    return None
