"""Converts typed URLs and seed lists to source requests."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from dewline.errors import DewlineError, UsageError
from dewline.model.blocklist import Blocklist
from dewline.model.sources import SourceKind, SourceRequest
from dewline.model.states import Kind
from dewline.urls.local import directory_to_url, parse_local_path
from dewline.urls.normalize import parse_user_url, reject_credentials

MAX_LIST_BYTES = 50_000_000
_SOURCE_KINDS: dict[Kind, SourceKind] = {Kind.BLOG: "blog", Kind.NEWS: "news"}
Seeds = str | os.PathLike[str] | bytes  # a file's path, or its content


def build_source_defaults(**fields: object) -> SourceRequest:
    """Return a request without a URL from a command's options. Raise UsageError for a bad value."""
    try:
        return msgspec.convert(fields, SourceRequest)
    except msgspec.ValidationError as error:
        raise UsageError(str(error).replace("`$.", "`")) from None


def build_source_requests(
    urls: Iterable[str], seed_lists: Iterable[Seeds], defaults: SourceRequest
) -> tuple[list[SourceRequest], list[str]]:
    """Return a request for each URL, based on `defaults`, and a message for each invalid line.

    `urls` may name directories. A seed list never can, so input from the web must come as one.
    """
    requests, problems = (
        [replace(defaults, url=_parse_seed_url(url)) for url in urls],
        [],
    )
    for seeds in seed_lists:
        from dewline.parse.seed_lists.reader import parse_seed_list

        name = "" if isinstance(seeds, bytes) else f"{seeds}: "
        try:
            seed_list = parse_seed_list(
                seeds if isinstance(seeds, bytes) else _read_list_file(Path(seeds))
            )
        except DewlineError as error:
            raise DewlineError(f"{name}{error}") from None
        problems += [name + problem for problem in seed_list.problems]
        if not seed_list.sources and not seed_list.problems:
            problems.append(f"{name}there are no addresses in it")
        requests += [
            replace(
                defaults,
                url=entry.url,
                title=entry.title,
                kind=defaults.kind or (entry.kind and _SOURCE_KINDS.get(entry.kind, "site")),
                tier=defaults.tier or entry.tier,
                tags=(*entry.tags, *defaults.tags),
                feed=entry.feed,
                fallback=entry.home,
            )
            for entry in seed_list.sources
        ]
    return requests, problems


def _parse_seed_url(text: str) -> str:
    if path := parse_local_path(text):
        if not path.is_dir():
            problem = "is a file; name its directory" if path.exists() else "does not exist"
            raise UsageError(f"{path} {problem}")
        return directory_to_url(path)
    url = parse_user_url(text)
    reject_credentials(text)
    return url


def split_refused_requests(
    requests: list[SourceRequest], blocklist: Blocklist, max_url_length: int
) -> tuple[list[SourceRequest], list[str]]:
    """Return the `requests` that can be crawled, and a message for each of the others."""
    accepted, problems = [], []
    for request in requests:
        if len(request.url) > max_url_length:
            limit = f"the limit of {max_url_length:,} characters"
            problems.append(f"{request.url[:80]}… is longer than {limit}")
        elif rule := blocklist.find_rule(request.url):
            problems.append(f"{request.url} is blocked by the rule {rule}; unblock it first")
        else:
            accepted.append(request)
    return accepted, problems


def _read_list_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_LIST_BYTES + 1)
    except OSError as error:
        raise DewlineError((error.strerror or "it cannot be read").lower()) from None
    if len(content) > MAX_LIST_BYTES:
        raise DewlineError(f"it is larger than the limit of {MAX_LIST_BYTES:,} bytes")
    return content
