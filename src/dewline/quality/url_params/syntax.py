"""Finds the parameters of a URL: `?name=value`, `;name=value` and random-looking path segments."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from dewline.urls.patterns import looks_random

_QUERY_PAIR = re.compile(r"[?&;](?:([^=&;?]*)=)?([^&;]*)")
_MATRIX_PAIR = re.compile(r";([^=;/]*)=([^;/]*)")
_LONG_SEGMENT = re.compile(r"/([^/;.]{10,}+|(?=[^/;.\dA-Z]*+[\dA-Z])[^/;.]{6,}+)(?![^/;])")


class UrlParameter(NamedTuple):
    name: str  # `?name`, `;name`, or the preceding path followed by `/*`
    value: str
    start: int  # index of its separator in the URL
    end: int

    @property
    def label(self) -> str:
        """The name as it is written in the settings."""
        return self.name.lstrip("?;")

    def remove_from(self, url: str) -> str:
        before, after = url[: self.start], url[self.end :]
        if url[self.start] == "?" and after:
            after = f"?{after[1:]}"
        return before + after if before.count("/") > 2 or after[:1] == "/" else f"{before}/{after}"


def parse_parameters(url: str) -> list[UrlParameter]:
    path_start, query_start = url.index("/", 8), url.find("?")
    if query_start < 0 and ";" not in url and not _LONG_SEGMENT.search(url, path_start):
        return []
    path_end = len(url) if query_start < 0 else query_start
    parameters = []
    for match in _LONG_SEGMENT.finditer(url, path_start, path_end):
        if looks_random(match[1]):
            prefix = "/…" if match.end() == path_end else url[path_start : match.start()]
            parameters.append(UrlParameter(f"{prefix}/*", match[1], *match.span()))
    matrix_pairs = _MATRIX_PAIR.finditer(url, path_start, path_end)
    query_pairs = _QUERY_PAIR.finditer(url, path_end)
    return [
        *parameters,
        *(UrlParameter(f";{pair[1]}", pair[2], *pair.span()) for pair in matrix_pairs),
        *(UrlParameter(f"?{pair[1] or ''}", pair[2], *pair.span()) for pair in query_pairs),
    ]


def find_parameter(url: str, name: str) -> UrlParameter | None:
    return next((parameter for parameter in parse_parameters(url) if parameter.name == name), None)


def remove_parameters(url: str, names: Iterable[str]) -> str:
    for name in names:
        if parameter := find_parameter(url, name):
            url = parameter.remove_from(url)
    return url


def find_differing_parameters(url: str, other_url: str) -> list[UrlParameter]:
    """Return the parameters that set `url` apart from `other_url`, if nothing else does."""
    parameters = parse_parameters(url)
    pairs = {(parameter.name, parameter.value) for parameter in parameters}
    other_pairs = {(parameter.name, parameter.value) for parameter in parse_parameters(other_url)}
    names = {name for name, _ in pairs ^ other_pairs}
    if remove_parameters(url, names) != remove_parameters(other_url, names):
        return []
    return [parameter for parameter in parameters if parameter.name in names]
