"""Checks the settings of the HTTP client before any spider starts."""

import ssl
from pathlib import Path

from dewline.errors import DewlineError
from dewline.fetch.identity import build_credential_headers
from dewline.model.secrets import expand_secret
from dewline.model.settings import Settings, Site


def validate_settings(settings: Settings) -> None:
    """Raise DewlineError if `ca_bundle`, `signing_key`, `proxy` or credentials cannot be used."""
    if settings.ca_bundle:
        try:
            ssl.create_default_context(cafile=Path(settings.ca_bundle).expanduser())
        except OSError as error:
            raise DewlineError(f"ca_bundle {settings.ca_bundle} cannot be used: {error}") from None
    if settings.signing_key:
        from dewline.fetch.signing import Signer

        Signer(settings)
    if settings.proxy and not expand_secret(settings.proxy).startswith(("http://", "https://")):
        raise DewlineError("proxy must be a URL that starts with http:// or https://")
    for host, site in settings.site.items():
        try:
            _validate_credentials(site)
        except DewlineError as error:
            raise DewlineError(f'[site."{host}"]: {error}') from None


def _validate_credentials(site: Site) -> None:
    for name, value in build_credential_headers(site).items():
        if not (value.isascii() and value.isprintable()):
            raise DewlineError(f"the header {name} must be one line of ASCII")
    if login := site.login:
        for value in filter(None, (login.username, login.password, *login.fields.values())):
            expand_secret(value)
    if site.cookie_file:
        from dewline.fetch.cookies import read_cookie_file

        read_cookie_file(Path(site.cookie_file))
