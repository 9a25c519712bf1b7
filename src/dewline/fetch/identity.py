"""The User-Agent and credential headers."""

from base64 import b64encode

from dewline import __version__
from dewline.model.secrets import expand_secret
from dewline.model.settings import Settings, Site


def build_user_agent(settings: Settings) -> str:
    product = f"dewline/{__version__}"
    details = [] if settings.agent == "dewline" else [product]
    details += [f"+{settings.contact}"] if settings.contact else []
    name = f"{settings.agent}/{__version__}"
    return f"{name} ({'; '.join(details)})" if details else name


def build_credential_headers(site: Site) -> dict[str, str]:
    """Return the configured headers of `site`, with Basic authentication if it has a username."""
    headers = {name: expand_secret(value) for name, value in site.headers.items()}
    if site.username is not None:
        user_and_password = f"{expand_secret(site.username)}:{expand_secret(site.password)}"
        headers["Authorization"] = f"Basic {b64encode(user_and_password.encode()).decode()}"
    return headers
