"""The entries of a seed list, and parsers for their fields."""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from dewline.errors import UsageError
from dewline.model.states import Kind, Tier
from dewline.urls.normalize import parse_user_url, reject_credentials

KINDS = {"site": Kind.OTHER} | {kind.value: kind for kind in Kind}
TIERS = {tier.value: tier for tier in Tier}

# On a command line a lone word may be an intranet's host. In a file it is more likely a heading.
_URL_LIKE = re.compile(
    r"""https?://\S
    | (?: localhost | (?:[\w-]++\.)+ [^\W\d_][\w-]++ | \d+\.\d+\.\d+\.\d+ | \[[\da-f:]+\]
        | [a-z][\w-]*+ (?=:\d) )
      (?::\d+)? (?:[/?\#]|\Z)""",
    re.VERBOSE | re.IGNORECASE,
)
_FEED_SCHEME = re.compile(r"^feed:(?://|(?=http))", re.IGNORECASE)
_DELIMITER_CHARACTERS = " \t\xa0\u200b\u200e\u200f\ufeff<>\"'“”‘’"


class SeedEntry(Struct, frozen=True):
    url: str
    title: str = ""
    tags: tuple[str, ...] = ()
    feed: bool = False  # the list says that `url` is a feed
    home: str | None = None  # the site that the feed belongs to
    kind: Kind | None = None
    tier: Tier | None = None


class SeedList(Struct):
    sources: list[SeedEntry] = []
    problems: list[str] = []  # "line 7: …"


ParsedLines = Iterator[tuple[int, SeedEntry | UsageError]]  # a line number with its entry or error


def build_seed_list(parsed_lines: ParsedLines) -> SeedList:
    """Collect entries and errors. A URL listed twice gets the tags of both entries."""
    by_url: dict[str, SeedEntry] = {}
    problems = []
    for line, source in parsed_lines:
        if isinstance(source, UsageError):
            problems.append(f"line {line}: {source}")
        else:
            first = by_url.get(source.url, source)
            by_url[source.url] = replace(first, tags=tuple(dict.fromkeys(first.tags + source.tags)))
    if not by_url and not problems:
        problems.append("line 1: the file names no source")
    return SeedList(list(by_url.values()), problems)


def is_url_like(text: str) -> bool:
    return _URL_LIKE.match(_strip_delimiters(text)) is not None


def parse_seed_url(text: str) -> str:
    if not is_url_like(text):
        raise UsageError(f"{text.strip()[:200]!r} is not an http or https URL")
    text = _strip_delimiters(text)
    reject_credentials(text)
    return parse_user_url(text)


def parse_kind(text: str) -> Kind:
    if (kind := KINDS.get(text.strip().lower())) is None:
        raise UsageError(f"kind: {text[:80]!r} is not one of {', '.join(KINDS)}")
    return kind


def parse_tier(text: str) -> Tier:
    if (tier := TIERS.get(text.strip().lower())) is None:
        raise UsageError(f"tier: {text[:80]!r} is not one of {', '.join(TIERS)}")
    return tier


def parse_tags(text: str) -> tuple[str, ...]:
    return tuple(filter(None, (" ".join(tag.split()) for tag in re.split(r"[,;|]", text))))


def _strip_delimiters(text: str) -> str:
    return _FEED_SCHEME.sub("", text.strip(_DELIMITER_CHARACTERS))
