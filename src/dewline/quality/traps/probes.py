"""Builds probes: URLs so far along a link pattern that no finite site would have them.

A URL space is unbounded if the site serves a probe and that page links further along the pattern.
"""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from math import ceil
from random import Random
from string import ascii_lowercase, digits
from typing import NamedTuple
from urllib.parse import unquote

from dewline.quality.facets import is_query_refinement
from dewline.urls.normalize import get_origin, get_path
from dewline.urls.patterns import get_section, get_segments, get_url_pattern, is_dated, looks_random

WEEKDAY_CYCLE = 28  # years after which dates have the same weekdays, and so the same weekly events
YEAR_OFFSET = 400
MIN_NUMBER_OFFSET = 1_000_000
# For a server that fails on large numbers, as a count of months does after the year 9999. It is a
# prime, so that it misses the IDs of a finite series with round steps.
NEAR_NUMBER_OFFSET = 50_021
GROWTH_STEP_COUNT = 2  # one step could be a sub-page or an option, which any page may have
REPEATED_PATH_DEPTH = 40  # Linux follows 40 symbolic links in one path
MIN_RANDOM_LENGTH = 10

_YEAR = re.compile(r"(?<![\d%])(?:1[89]|2[01])\d\d(?=(?:\d\d){0,2}(?!\d))")
_NUMBER = re.compile(r"(?<![\d%])(?<!%\w)\d{1,18}(?!\d)")
_WORD = re.compile(r"(?<![.\w%])(?:[A-Za-z0-9]|%[0-9A-F]{2})+")


class Probe(NamedTuple):
    url: str
    # Takes the links of its page. Returns whether they go further, or the probe that will tell.
    evaluate: Callable[[list[str]], bool | Probe]
    is_cycle: bool = False


def generate_probes(url: str, referrer_url: str, *, now: float, random: Random) -> list[Probe]:
    """Extrapolate the step from `referrer_url` to `url`, the likeliest reading first."""
    if is_dated(url):
        return [*_shift_year(url, now), *_shift_number(url, referrer_url)]
    return [
        *_repeat_segments(url),
        *_shift_number(url, referrer_url),
        *_shift_year(url, now),
        *_randomize_word(url, referrer_url, random),
    ]


def is_daily(url: str) -> bool:
    """Return whether `url` names a day rather than a month."""
    numbers = _NUMBER.findall(get_path(url))
    return is_dated(url) and (len(numbers) >= 3 or any(len(number) == 8 for number in numbers))


def _shift_year(url: str, now: float) -> Iterator[Probe]:
    if not (match := _YEAR.search(url, len(get_origin(url)))):
        return
    year = int(match[0])
    # An archive may hold any past day, so the probe is at least one cycle after the current year.
    age = max(datetime.fromtimestamp(now, UTC).year - year, 0)
    daily_year = year + WEEKDAY_CYCLE * (ceil(age / WEEKDAY_CYCLE) + 1)
    for probe_year in (daily_year if is_daily(url) else year + YEAR_OFFSET, year - YEAR_OFFSET):
        yield _build_year_probe(_replace_match(match, str(probe_year)), probe_year)


def _build_year_probe(probe_url: str, year: int) -> Probe:
    def is_continuation(link: str) -> bool:
        return any(str(year + step) in get_path(link) for step in (-1, 0, 1))

    return _build_probe(probe_url, is_continuation)


def _shift_number(url: str, referrer_url: str) -> Iterator[Probe]:
    """Move the first number that differs from the referrer's, upward and, if it fell, downward."""
    previous_numbers = iter(_NUMBER.findall(get_path(referrer_url)))
    for match in _NUMBER.finditer(url, len(get_origin(url))):
        if (previous := next(previous_numbers, "0")) != match[0]:
            number, offset = int(match[0]), max(MIN_NUMBER_OFFSET, 10 ** (len(match[0]) - 1))
            yield _build_number_probe(match, number + offset, direction=1)
            if int(previous) > number > offset:
                yield _build_number_probe(match, number - offset, direction=-1)
            if number < NEAR_NUMBER_OFFSET:
                yield _build_number_probe(match, number + NEAR_NUMBER_OFFSET, direction=1)
            return


def _build_number_probe(match: re.Match[str], number: int, direction: int) -> Probe:
    prefix = match.string[: match.start()]

    def is_continuation(link: str) -> bool:
        linked = _NUMBER.match(link, len(prefix)) if link.startswith(prefix) else None
        return linked is not None and direction * (int(linked[0]) - number) > 0

    return _build_probe(_replace_match(match, str(number).zfill(len(match[0]))), is_continuation)


def _repeat_segments(url: str) -> Iterator[Probe]:
    """Continue a cycle at the end of the path, as in `/a/b/a/b/`."""
    *segments, last_segment = get_segments(url) or [""]
    if "?" in url or last_segment.isdigit() or last_segment not in segments:
        return
    cycle = [*segments[len(segments) - segments[::-1].index(last_segment) :], last_segment]
    repeat_count = max((REPEATED_PATH_DEPTH - len(segments) - 1) // len(cycle), 1)
    probe_path = "/".join([url.rstrip("/"), *cycle * repeat_count])
    probe_url = probe_path + "/" * url.endswith("/")
    yield _build_probe(probe_url, lambda link: link.startswith(probe_path))._replace(is_cycle=True)


def _randomize_word(url: str, referrer_url: str, random: Random) -> Iterator[Probe]:
    """Replace the last word that the referrer's URL lacks with a random one of the same form."""
    matches = list(_WORD.finditer(url, len(get_origin(url))))
    referrer_words = set(_WORD.findall(referrer_url))
    matches = [match for match in matches if match[0] not in referrer_words] or matches
    word = matches[-1][0] if matches else ""
    is_serial_number = word.isdigit() and not (looks_random(word) or url.startswith(referrer_url))
    if not word or is_serial_number:
        return
    first_value, second_value = (_generate_value(word, random) for _ in range(2))
    first_url, second_url = (_replace_match(matches[-1], v) for v in (first_value, second_value))

    def select_similar_links(links: list[str], value: str) -> set[str]:
        return {link for link in links if value not in link and _is_similar(url, link)}

    def evaluate(links: list[str]) -> bool | Probe:
        if growth := _follow_growth(first_url, links, GROWTH_STEP_COUNT):
            return growth
        # A site that ignores the value links to the same URLs again. A generator invents new ones.
        first_links = select_similar_links(links, first_value)
        return bool(first_links) and Probe(
            second_url, lambda links: bool(select_similar_links(links, second_value) - first_links)
        )

    yield Probe(first_url, evaluate)


def _generate_value(word: str, random: Random) -> str:
    if not looks_random(word):
        return "".join(random.choices(ascii_lowercase, k=max(len(word), MIN_RANDOM_LENGTH)))
    alphabet = "0123456789abcdef" if re.fullmatch("[0-9a-f]+", word) else word
    return "".join(random.choices(digits if word.isdigit() else alphabet, k=len(word)))


def _follow_growth(url: str, links: list[str], step_count: int) -> bool | Probe:
    """Return whether `links` start `step_count` successive extensions of `url`."""
    path = get_path(url)
    for link in links:
        is_extension = path in link or path in unquote(link) or is_query_refinement(url, link)
        if is_extension and link != url and _is_similar(url, link):
            return step_count == 1 or Probe(
                link, partial(_follow_growth, link, step_count=step_count - 1)
            )
    return False


def _is_similar(url: str, link: str) -> bool:
    is_related = get_section(link) == get_section(url) or get_url_pattern(link) == get_url_pattern(
        url
    )
    return is_related and get_origin(link) == get_origin(url)


def _build_probe(url: str, is_continuation: Callable[[str], bool]) -> Probe:
    return Probe(url, lambda links: any(map(is_continuation, links)))


def _replace_match(match: re.Match[str], replacement: str) -> str:
    return match.string[: match.start()] + replacement + match.string[match.end() :]
