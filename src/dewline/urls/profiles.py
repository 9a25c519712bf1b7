"""URLs of accounts on microblog services, whose posts are read from the account's feed."""

import re

# Mastodon and its relatives, then Bluesky. Both may be self-hosted, so any host matches.
_PROFILE = re.compile(r"https?://[^/]+/(?:(?P<mastodon>@)|profile/)[^/?]+")


def guess_profile_feed_url(url: str) -> str | None:
    """Return where the account at `url` would have its feed, or None if `url` is no profile."""
    if match := _PROFILE.fullmatch(url.partition("?")[0].rstrip("/")):
        return f"{match[0]}.rss" if match["mastodon"] else f"{match[0]}/rss"
    return None


def is_profile_post_url(url: str) -> bool:
    return bool((match := _PROFILE.match(url)) and url[match.end() :].strip("/"))
