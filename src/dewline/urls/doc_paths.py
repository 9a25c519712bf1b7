"""Recognises the URL conventions of documentation sites: versions, languages, source listings."""

import re
from functools import lru_cache
from typing import NamedTuple

from dewline.urls.normalize import strip_scheme_and_www

_STABLE_NAMES = ("stable", "current", "latest")  # in order of preference
_DEVELOPMENT_NAMES = ("dev", "devel", "main", "master", "next", "nightly")
_VERSION = re.compile(
    rf"v\d+|v?\d+(?:\.(?:\d+|x))+(?:-\w+)?|{'|'.join(_STABLE_NAMES + _DEVELOPMENT_NAMES)}"
)
# A bare number is more often a date, a page number or an ID, so its position must fit too.
_MAJOR_VERSION = re.compile(r"[1-9]\d?")
_VERSION_PARENT = re.compile(r"|docs?|documentation|manual|api|reference|[a-z]{2}(?:[-_]\w+)?")
_LANGUAGE = re.compile(r"([a-z]{2})(?:[-_][a-zA-Z]{2,4})?")
_MAX_LANGUAGE_DEPTH = 3
# Source code viewers and alphabetical indexes, as Sphinx, Doxygen, Javadoc and rustdoc name them.
_GENERATED_LISTING = re.compile(
    r"/(?:_modules|_sources|src-html)/|_source\.html|/(?:gen|book|py-mod)index\b"
    r"|/src/.*\.(?:py|rs|c|h|cpp|go|js|ts|java|rb)\.html"
)


class DocPath(NamedTuple):
    page_key: str  # the URL without these directories: equal for all variants of a page
    version: str
    language: str
    is_listing: bool  # repeats the names that the reference pages explain


@lru_cache(maxsize=20_000)
def parse_doc_path(url: str) -> DocPath:
    """Find the version and language directories in `url`. Each is empty if there is none."""
    host, *segments = strip_scheme_and_www(url).split("/")
    version = language = parent = ""
    remaining = [host]
    for depth, segment in enumerate(segments[:-1]):
        is_major_version = _MAJOR_VERSION.fullmatch(segment) and _VERSION_PARENT.fullmatch(parent)
        if not version and (is_major_version or _VERSION.fullmatch(segment)):
            version = segment
        elif not language and depth < _MAX_LANGUAGE_DEPTH and (m := _LANGUAGE.fullmatch(segment)):
            language = m[1]
        else:
            remaining.append(segment)
        parent = segment
    page_key = "/".join(remaining + segments[-1:])
    return DocPath(page_key, version, language, bool(_GENERATED_LISTING.search(url)))


def rank_version(version: str) -> tuple[int, ...]:
    """Return a sort key that is highest for the stable version, then the newest release."""
    if version in _STABLE_NAMES:
        return 3, -_STABLE_NAMES.index(version)
    if version in _DEVELOPMENT_NAMES or "-" in version:
        return (0,)
    return (1, *map(int, re.findall(r"\d{1,9}", version))) if version else (2,)
