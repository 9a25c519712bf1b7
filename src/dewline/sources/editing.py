"""Finds the source that a user means, and splits an edit between the source and its host."""

from collections.abc import Mapping

from dewline.errors import DewlineError
from dewline.model.settings import Settings
from dewline.model.sources import Source, SourceRequest
from dewline.urls.local import directory_to_url, parse_local_path
from dewline.urls.normalize import get_host, parse_user_url, strip_scheme_and_www


def find_source(sources: list[Source], url: str) -> Source:
    """Return the source with the URL `url`, or else the only one that differs from it just by
    scheme, `www.` or a trailing slash.
    """
    schemeless_url = _to_schemeless_url(url)
    matches = [source for source in sources if source.url == url] or [
        source for source in sources if _to_schemeless_url(source.url) == schemeless_url
    ]
    if len(matches) == 1:
        return matches[0]
    similar = matches or [
        s for s in sources if s.home and _to_schemeless_url(s.home) == schemeless_url
    ]
    hint = " or ".join(source.url for source in similar)
    raise DewlineError(
        f"{url} is not a source; "
        + (f"did you mean {hint}?" if hint else "`dewline sources list` shows them")
    )


def build_settings_changes(
    settings: Settings, source: Source, request: SourceRequest, site_values: Mapping[str, object]
) -> dict[tuple[str, ...], object]:
    """Return the changes to the `[site]` table of the source's host, for `edit_settings`.

    In `site_values`, None leaves a setting unchanged and an empty string deletes it.
    """
    host, values = get_host(source.url), dict(site_values)
    site = settings.get_site(host)
    # These override the source's own fields, so an edit would otherwise have no effect.
    if site.scope:
        values["scope"] = request.scope
    if site.tier:
        values["tier"] = request.tier and request.tier.value
    return {
        ("site", host, name): None if value == "" else value
        for name, value in values.items()
        if value is not None
    }


def _to_schemeless_url(url: str) -> str:
    return strip_scheme_and_www(url).rstrip("/")


def parse_source_url(text: str) -> str:
    """Normalize the typed URL or directory of an existing source."""
    path = parse_local_path(text)
    return directory_to_url(path) if path else parse_user_url(text)
