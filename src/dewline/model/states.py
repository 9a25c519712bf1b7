"""Page states, roles, kinds and revisit tiers."""

from enum import StrEnum


class State(StrEnum):
    INDEXED = "indexed"
    QUEUED = "queued"
    UNKNOWN = "unknown"
    OUT_OF_SCOPE = "out-of-scope"
    ROBOTS = "robots"
    NOINDEX = "noindex"
    BLOCKED = "blocked"
    REDIRECT = "redirect"
    FRAME = "frame"
    DUPLICATE = "duplicate"
    MIRROR = "mirror"
    SOFT_404 = "soft-404"
    TRAP = "trap"
    GONE = "gone"
    CHALLENGE = "challenge"
    NEEDS_JAVASCRIPT = "needs-javascript"
    UNSUPPORTED = "unsupported"
    FAILED = "failed"
    LISTING = "listing"  # a feed or sitemap: parsed for its links, not indexed
    CITED = "cited"  # out of scope: fetched once, for its title on a chart


# What reports call a queued URL that a budget or a learned rule has put off to a later day.
POSTPONED = "postponed"

# The site or the operator forbids these pages, so no version of them is served.
WITHDRAWN = frozenset({State.BLOCKED, State.ROBOTS, State.NOINDEX, State.OUT_OF_SCOPE})


class Role(StrEnum):
    """Why a URL is fetched."""

    PAGE = "page"
    FRONT = "front"  # the start URL or home page of a source
    POST = "post"  # an entry of a feed
    FRAME = "frame"
    FEED = "feed"
    SITEMAP = "sitemap"
    TITLE = "title"  # an out-of-scope page that appears on a chart
    FILE = "file"  # robots.txt or a key file: a small body, returned unparsed
    PROBE = "probe"  # parsed as a page, but not stored
    RESOURCE = "resource"  # a script, style sheet or data that a rendered page requests


class Kind(StrEnum):
    BLOG = "blog"
    NEWS = "news"
    DOCS = "docs"
    SHOP = "shop"
    FORUM = "forum"
    OTHER = "other"


class Tier(StrEnum):
    """Selects the initial revisit interval of a source, and its bounds."""

    MAJOR = "major"
    IMPORTANT = "important"
    NEWS = "news"
    BLOG = "blog"
    SITE = "site"
