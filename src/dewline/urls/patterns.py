"""Classifies URLs by shape. A shape selects the pages to examine and is never evidence."""

import re
from functools import lru_cache

from dewline.urls.normalize import get_path

MAX_PATTERN_LEVELS = 2  # directories that a pattern keeps by name
MAX_PATH_LEVELS = 64
MAX_DATED_QUERY_LENGTH = 50  # a longer query may hold a token
MIN_VOWEL_RATIO = 0.26

COMPACT_DATE = re.compile(r"\b((?:19|2\d)\d\d)(0\d|1[0-2])([0-3]\d)?\b")
_DIGITS = re.compile(r"\d+")
_HEX = re.compile(r"[0-9a-fA-F]{8,}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_CHARACTER_CLASS_CHANGE = re.compile(
    r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z])|[A-Z](?=[A-Z][a-z])"
)
_NUMBERED_NAME = re.compile(r"[^\W\d]{0,12}[-_]?\d[\d_-]*(?:\.[a-z]+)?")
_DATE = re.compile(
    r"\b(?:1[89]|2\d)\d\d(?:[-/_]W?\d\d?\b|[01]\d(?:[0-3]\d)?\b|[&;][^&;=]+=\d\d?\b)"
    r"|(?:=\d\d?[&;][^&;=]+=|\b\d\d?[-./_])(?:1[89]|2\d)\d\d\b"
)
_AFTER_DATE = re.compile(r"[\d/_-]*(?:index)?(?:\.\w+)?")


@lru_cache(maxsize=4096)
def looks_random(value: str) -> bool:
    """Return whether `value` looks machine-generated, like a session ID or a request ID."""
    if len(value) < 6:
        return False
    if _HEX.fullmatch(value):
        return not (value.isdigit() and COMPACT_DATE.fullmatch(value))
    if value.isascii() and value.isalpha() and (value.islower() or value.isupper()):
        vowel_count = sum(map(value.lower().count, "aeiou"))
        return len(value) >= 24 or (len(value) >= 10 and vowel_count < MIN_VOWEL_RATIO * len(value))
    class_change_count = len(_CHARACTER_CLASS_CHANGE.findall(value))
    return "%" not in value and class_change_count >= 2 + len(value) // 12 + value.isalpha()


def get_url_pattern(url: str) -> str:
    """Return `/shop/item/#` for `/shop/item/17`, and `/find?*` for any query on `/find`."""
    path, separator, _ = get_path(url).partition("?")
    *directories, name = path.partition(";")[0].rstrip("/").split("/")
    directories = ["*" if looks_random(directory) else directory for directory in directories]
    if len(directories) > MAX_PATTERN_LEVELS + 1:
        directories, name = directories[: MAX_PATTERN_LEVELS + 1], "**"
    elif not separator and name and not _NUMBERED_NAME.fullmatch(name):
        name = "*"
    return (_DIGITS.sub("#", "/".join([*directories, name])) or "/") + ("?*" if separator else "")


def get_url_signature(url: str) -> str:
    """Return the pattern of `url` with its parameter names, as in `/list?page&tag`.

    Longer queries have too many combinations of names, so each name is written as `*`. A dated
    query keeps its words, which tell the views of a calendar apart: `/cal?view=week&date=#-#-#`.
    """
    pattern, query = get_url_pattern(url), url.partition("?")[2]
    if "=" not in query:
        return pattern
    if is_dated(url) and len(query) <= MAX_DATED_QUERY_LENGTH:
        return pattern[:-1] + _DIGITS.sub("#", query)
    names = sorted({pair.partition("=")[0][:40] for pair in re.split("[&;]", query)})
    keeps_names = len(names) == 1 or (len(names) == 2 and query.rpartition("=")[2].isdigit())
    return pattern[:-1] + "&".join(names if keeps_names else "*" * min(len(names), 3))


def get_section(url: str) -> str:
    """Return the first path segment of `url`: `/shop` for `/shop/item/17`."""
    return "/" + _DIGITS.sub("#", re.split("[/?;]", get_path(url), maxsplit=2)[1])


def get_segments(url: str) -> list[str]:
    """Return the non-empty path segments of `url`."""
    return [segment for segment in url.partition("?")[0].split("/")[3:] if segment]


def is_dated(url: str) -> bool:
    """Return whether `url` names a day or a month, as opposed to an article filed under one."""
    path = get_path(url)
    date = _DATE.search(path)
    return date is not None and ("?" in path or bool(_AFTER_DATE.fullmatch(path, date.end())))


def has_repeated_segment(url: str) -> bool:
    """Return whether a non-numeric segment occurs twice in the path of `url`."""
    names = [segment for segment in get_segments(url) if not segment.isdigit()]
    return len(set(names)) < len(names)


def check_path_limits(url: str) -> str | None:
    """Return an error message if the path of `url` is deeper than `MAX_PATH_LEVELS`."""
    if url.count("/") <= MAX_PATH_LEVELS or (depth := len(get_segments(url))) <= MAX_PATH_LEVELS:
        return None
    return f"its path is {depth} levels deep, and the limit is {MAX_PATH_LEVELS}"
