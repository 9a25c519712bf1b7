"""Parses the query language. No input is an error: an invalid operator is searched as words."""

import re
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from dewline.analysis.analyzer import tokenize
from dewline.analysis.identifiers import split_camel_case
from dewline.errors import UsageError
from dewline.model.states import Kind
from dewline.model.units import parse_duration, parse_time
from dewline.parse.media import UNKNOWN, get_type_for_extension
from dewline.urls.local import url_to_path
from dewline.urls.normalize import parse_user_url, strip_scheme_and_www

MAX_QUERY_LENGTH = 2000  # characters
MAX_QUERY_WORDS = 100

MAX_CLAUSES_WITH_REQUIRED_QUOTES = 10  # in a longer question, quotes are often only punctuation

_TOKEN = re.compile(
    r"(?P<sign>\+(?![+-])|-(?![+-]|[a-z](?!\S)))?"  # but not the hyphen in `git commit -m`
    r"(?:(?P<operator>site|link|intitle|kind|filetype|lang|version|after|before|since):(?=\S))?"
    r'(?:"(?P<quoted>[^"]*)"?|(?P<plain>[^\s"]+))',
    re.IGNORECASE,
)
# A word with its combining marks, which `\w` does not match.
WORD = re.compile(r"(?:[^\W_]|[\u0300-\u036f\u0900-\u0963\u0970-\u0dff])+")
_QUOTES = str.maketrans(dict.fromkeys("“”„«»", '"'))
_POSSESSIVE = re.compile(r"(?<=\w{3})['’]s\b")
_ELISION = re.compile(r"\A(?:[cdjlmnst]|qu|un|(?:a|da|de|ne|su)ll)['’](?=\w\w)", re.IGNORECASE)
_LANGUAGE = re.compile(r"([a-z]{2,3})(?:[-_].*)?")
_TRAILING_OR = re.compile(r"\s+OR\s*\Z")
_YEAR_OR_MONTH = re.compile(r"\d{4}(-\d\d)?")


class Phrase(Struct, frozen=True):
    """One word, or consecutive words as in `os.path.join` and `"a phrase"`."""

    words: tuple[str, ...]
    exact: bool = False  # quoted, so it is neither stemmed nor corrected
    in_title: bool = False
    camel_case_parts: tuple[str, ...] = ()  # `words` split at case boundaries, if it has any
    is_prefix: bool = False  # the last word may be incomplete


class Clause(Struct, frozen=True):
    """A disjunction: any one of `phrases` satisfies it."""

    phrases: tuple[Phrase, ...]
    required: bool = False


class ParsedQuery(Struct):
    text: str = ""
    clauses: list[Clause] = []
    excluded: list[Phrase] = []
    # Values by operator (site, link, kind…). A page must match one required value of each operator,
    # and no excluded value.
    required_filters: dict[str, list[str]] = {}
    excluded_filters: dict[str, list[str]] = {}
    after: float | None = None
    before: float | None = None
    notes: list[str] = []  # warnings to show to the user
    plain_text: str = ""  # the terms as typed, without filters and exclusions
    is_typing: bool = False  # `plain_text` may be incomplete, even if it ends in punctuation

    @property
    def words(self) -> list[str]:
        return [word for clause in self.clauses for p in clause.phrases for word in p.words]

    @property
    def is_prefix(self) -> bool:
        return bool(self.clauses) and self.clauses[-1].phrases[-1].is_prefix

    @property
    def is_empty(self) -> bool:
        return (
            not (self.clauses or self.required_filters)
            and self.after is None
            and self.before is None
        )


def parse_query(text: str, *, now: float, prefix: bool = False) -> ParsedQuery:
    """Parse `text`. With `prefix`, a word at its very end may be incomplete.

    `now` is the Unix time that relative dates such as `since:7d` count from.
    """
    query = ParsedQuery(text[:MAX_QUERY_LENGTH].encode(errors="replace").decode())
    remaining_words, is_alternative, plain_terms = MAX_QUERY_WORDS, False, []
    ends_in_prefix = prefix and WORD.match(query.text[-1:]) is not None
    for token in _TOKEN.finditer(query.text.translate(_QUOTES)):
        if token[0] in ("OR", "AND") and token.start():
            is_alternative = token[0] == "OR" and bool(query.clauses)
            continue
        if phrase := _parse_token(query, token, now):
            if remaining_words > 0:
                is_prefix = ends_in_prefix and token.end() == len(query.text)
                truncated = replace(
                    phrase, words=phrase.words[:remaining_words], is_prefix=is_prefix
                )
                _add_phrase(query, truncated, token["sign"], is_alternative)
                if token["sign"] != "-" and not token["operator"]:
                    plain_terms.append(token["quoted"] or token["plain"])
                    query.is_typing = prefix and token.end(token.lastindex or 0) == len(query.text)
            remaining_words -= len(phrase.words)
        is_alternative = False
    query.plain_text = " ".join(plain_terms)
    if len(query.clauses) <= MAX_CLAUSES_WITH_REQUIRED_QUOTES:
        query.clauses = [_require_quoted(clause) for clause in query.clauses]
    if remaining_words < 0 or len(text) > MAX_QUERY_LENGTH:
        query.notes.append(
            f"Only the first {MAX_QUERY_WORDS} words and {MAX_QUERY_LENGTH} characters were used."
        )
    return query


def append_condition(text: str, condition: str) -> str:
    """Append `condition` to the query `text`, closing an open quote and dropping a last `OR`."""
    is_open = text.translate(_QUOTES).count('"') % 2
    return f'{text}" {condition}' if is_open else f"{_TRAILING_OR.sub('', text)} {condition}"


def rewrite_terms(text: str, rewrite: Callable[[str], str]) -> str:
    """Apply `rewrite` to each search term of the query `text`, but not to filters or exclusions."""
    for token in reversed(list(_TOKEN.finditer(text.translate(_QUOTES)))):
        if (token["operator"] or "intitle").lower() == "intitle" and token["sign"] != "-":
            start, end = token.span("plain" if token["plain"] else "quoted")
            text = text[:start] + rewrite(text[start:end]) + text[end:]
    return text


def normalize_site(site: str) -> str:
    """Normalise a typed site or URL to the form `example.org/docs`, or `/srv/docs` if local."""
    if site.startswith(("/", "file:")):
        return strip_scheme_and_www(url_to_path(f"file:{site.removeprefix('file:')}").as_uri())
    return strip_scheme_and_www(
        parse_user_url(site.strip().removeprefix("*").removeprefix("."))
    ).rstrip("/")


def _parse_token(query: ParsedQuery, token: re.Match[str], now: float) -> Phrase | None:
    """Return the phrase that `token` searches for. A filter is added to `query` instead."""
    operator, value = (token["operator"] or "").lower(), token["quoted"] or token["plain"] or ""
    if operator not in ("", "intitle"):
        with suppress(UsageError):
            _add_filter(query, operator, value, token["sign"] == "-", now)
            return None
        query.notes.append(f"{token[0][:80]} is not a valid filter, so it was searched as words.")
        value = f"{operator} {value}"
    exact = token["quoted"] is not None
    if not exact:
        value = _ELISION.sub("", _POSSESSIVE.sub("", value))
    words = tuple(tokenize(value))
    parts = words if exact else tuple(tokenize(split_camel_case(value))[:MAX_QUERY_WORDS])
    phrase = Phrase(words, exact, operator == "intitle", parts if parts != words else ())
    return phrase if words else None


def _add_phrase(query: ParsedQuery, phrase: Phrase, sign: str | None, is_alternative: bool) -> None:
    required = sign == "+" or phrase.in_title
    if sign == "-":
        query.excluded.append(phrase)
    elif is_alternative:
        last = query.clauses.pop()
        query.clauses.append(Clause((*last.phrases, phrase), last.required or required))
    else:
        query.clauses.append(Clause((phrase,), required))


def _require_quoted(clause: Clause) -> Clause:
    return Clause(clause.phrases, clause.required or any(p.exact for p in clause.phrases))


def _add_filter(
    query: ParsedQuery, operator: str, value: str, is_negated: bool, now: float
) -> None:
    if operator in ("after", "before", "since"):
        timestamp = _parse_time_bound(value, now)
        if (operator == "before") != is_negated:
            query.before = timestamp if query.before is None else min(timestamp, query.before)
        else:
            query.after = timestamp if query.after is None else max(timestamp, query.after)
        return
    if operator == "site":
        value = normalize_site(value)
    elif operator == "link":
        value = parse_user_url(value)
    elif operator == "lang":
        if not (code := _LANGUAGE.fullmatch(value.lower())):
            raise UsageError(f"{value!r} is not a language code")
        value = code[1]
    elif operator == "version":
        value = value.lower()
    elif operator == "filetype":
        if (value := get_type_for_extension(value)) == UNKNOWN:
            raise UsageError("unsupported file type")
    elif (value := value.lower()) not in tuple(Kind):
        raise UsageError(f"{value!r} is not a kind")
    (query.excluded_filters if is_negated else query.required_filters).setdefault(
        operator, []
    ).append(value)


def _parse_time_bound(value: str, now: float) -> float:
    if _YEAR_OR_MONTH.fullmatch(value):
        return parse_time(f"{value}-01-01"[:10])
    with suppress(UsageError):
        if not value.isdigit() or len(value) < len("20260301"):
            return max(0.0, now - parse_duration(value))
    return parse_time(value)
