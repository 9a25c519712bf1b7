"""Indexing directives: robots meta tags, X-Robots-Tag, and content usage preferences."""

import re
from collections.abc import Iterable
from functools import lru_cache, reduce

from dewline.model.document import Directives
from dewline.model.timestamps import parse_timestamp

_NO_DIRECTIVES = Directives()
MAX_VALUE_LENGTH = 4096  # characters read of one value, which also bounds the caches
_RULES = {
    "noindex": Directives(noindex=True),
    "nofollow": Directives(nofollow=True),
    "none": Directives(noindex=True, nofollow=True),
    "noarchive": Directives(noarchive=True),
    "nocache": Directives(noarchive=True),
    "nosnippet": Directives(max_snippet=0),
    "noai": Directives(usage=(("ai-train", False),)),
}
_TERM = re.compile(
    r"""
      # A date keeps the commas that follow its weekday or precede a number.
      unavailable[_-]after \s*[:=]\s* (?: (?:mon|tue|wed|thu|fri|sat|sun) [a-z]* , )?
      (?P<date> (?: [^,;] | ,(?=\s*\d) )* )
    | max-snippet \s*[:=]\s* (?P<snippet> -?\d+ )
    | max-[\w-]+ \s*[:=]\s* [\w-]*
    | (?P<word> [\w*-]+ ) (?P<addressed> \s*: )?
    """,
    re.VERBOSE | re.ASCII,
)

_PREFERENCE = re.compile(r"(?<![\w-])([\w-]{1,40})\s*=\s*\"?([\w-]{1,40})", re.ASCII)
_KEY_ALIASES = {"ai-use": "ai-input", "train-ai": "ai-train"}
_ANSWERS = {"yes": True, "y": True, "no": False, "n": False}
_NOINDEX_USAGE = ("search", False), ("use", "immediate")  # "immediate" means "store nothing"
_USAGE_RANKS = {False: 0, "immediate": 1, "reference": 2, "full": 4, True: 5}  # strictest first


def parse_directives(values: Iterable[str], agent: str) -> Directives:
    """Merge the robots meta or X-Robots-Tag `values` that apply to `agent`."""
    merged = _NO_DIRECTIVES
    for value in values:
        merged = merge_directives(merged, _parse_rules(value[:MAX_VALUE_LENGTH], agent))
    return merged


def parse_usage(values: Iterable[str]) -> Directives:
    """Merge Content-Signal and Content-Usage `values`. In a conflict, "no" wins."""
    merged = _NO_DIRECTIVES
    for value in values:
        merged = merge_directives(merged, _parse_preferences(value[:MAX_VALUE_LENGTH]))
    return merged


def merge_directives(a: Directives, b: Directives) -> Directives:
    """Combine `a` and `b`, taking the stricter value of each directive."""
    if b is _NO_DIRECTIVES or b == _NO_DIRECTIVES:
        return a
    if a is _NO_DIRECTIVES or a == _NO_DIRECTIVES:
        return b
    usage = dict(a.usage)
    usage |= {key: min(value, usage.get(key, value), key=_rank_usage) for key, value in b.usage}
    return Directives(
        noindex=a.noindex or b.noindex,
        nofollow=a.nofollow or b.nofollow,
        noarchive=a.noarchive or b.noarchive,
        max_snippet=_min_optional(a.max_snippet, b.max_snippet),
        unavailable_after=_min_optional(a.unavailable_after, b.unavailable_after),
        usage=tuple(sorted(usage.items())),
    )


@lru_cache(maxsize=256)
def _parse_rules(value: str, agent: str) -> Directives:
    rules = []
    is_for_us = True  # until a `botname:` says otherwise
    for term in _TERM.finditer(value.lower()):
        if term["addressed"] and term["word"] not in _RULES:
            is_for_us = term["word"] in (agent.lower(), "robots", "*")
        elif is_for_us:
            rules.append(_parse_term(term))
    return reduce(merge_directives, rules, _NO_DIRECTIVES)


def _parse_term(term: re.Match[str]) -> Directives:
    if term["date"]:
        return Directives(unavailable_after=parse_timestamp(term["date"]))
    if (length := term["snippet"]) and length.isdigit() and len(length) < 10:  # -1 is "no limit"
        return Directives(max_snippet=int(length))
    return _RULES.get(term["word"], _NO_DIRECTIVES)


@lru_cache(maxsize=256)
def _parse_preferences(value: str) -> Directives:
    rules = []
    for key, answer in _PREFERENCE.findall(value.lower()):
        # Unknown keys and values are kept, so that readers of the page can apply them.
        usage = _KEY_ALIASES.get(key, key), _ANSWERS.get(answer, answer)
        rules.append(Directives(noindex=usage in _NOINDEX_USAGE, usage=(usage,)))
    return reduce(merge_directives, rules, _NO_DIRECTIVES)


def _rank_usage(value: bool | str) -> tuple[int, str]:
    return _USAGE_RANKS.get(value, 3), str(value)


def _min_optional[Number: (int, float)](a: Number | None, b: Number | None) -> Number | None:
    return b if a is None else a if b is None else min(a, b)
