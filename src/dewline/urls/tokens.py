"""Recognizes URLs that carry an access token."""

import re

from dewline.urls.normalize import get_path

_CREDENTIAL_PARAMETER = re.compile(r"[?&][\w.-]*(?:token|secret|password|auth)=[^&]", re.IGNORECASE)
# A parameter that is only sometimes a credential, or a long run that mixes letters and digits.
_POSSIBLE_TOKEN = re.compile(
    r"[?&][\w.-]*(?:key|sig|signature|code|hash|pass|session|sid)=[^&]"
    r"|(?<![a-z0-9])(?=[a-z]*\d)(?=\d*[a-z])[a-z0-9]{8,}",
    re.IGNORECASE,
)


def has_access_token(url: str, *, is_cache_private: bool) -> bool:
    """Return whether knowing `url` is what grants access to its response.

    `is_cache_private` is whether the response has `Cache-Control: private`. That alone proves
    nothing, since Blogger and many others send it with every public feed.
    """
    path = get_path(url)
    return bool(
        _CREDENTIAL_PARAMETER.search(path) or (is_cache_private and _POSSIBLE_TOKEN.search(path))
    )
