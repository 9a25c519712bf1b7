"""Parses seed lists with one URL per line, and CSV and TSV tables."""

import csv
import re
from collections.abc import Iterator

from dewline.errors import UsageError
from dewline.parse.plain_text import clean_title
from dewline.parse.seed_lists.entries import (
    KINDS,
    TIERS,
    ParsedLines,
    SeedEntry,
    is_url_like,
    parse_kind,
    parse_seed_url,
    parse_tags,
    parse_tier,
)

_DELIMITERS = "\t,;|"
_SAMPLE_LINE_COUNT = 30  # lines used to detect the header and delimiter
# Accepted column names, lower case and letters only, in order of preference.
_COLUMNS = {
    "feed": ("feedurl", "xmlurl", "rssurl", "feed", "rss"),
    "url": (
        *("url", "urls", "siteurl", "htmlurl", "address", "link", "href"),
        *("website", "homepage", "domain", "site", "host", "source"),
    ),
    "title": ("title", "name", "sitename"),
    "kind": ("kind",),
    "tier": ("tier",),
    "tags": ("tags", "tag", "folder", "category", "categories"),
}
_BLANK = frozenset({"", "-", "na", "n/a", "#n/a", "null", "none", "nan"})
_IGNORED = re.compile(r'\s*"?(?:#(?![\t,;|])|sep=)')  # `#` may also head a column of numbers
_COMMENT = re.compile(r"\s#.*")
_BULLET = re.compile(r"\A(?:[-*•]|\d+[.)])\s+")
_MARKDOWN_LINK = re.compile(r"\[([^\]]*)\]\((\S+)\)")
# A URL that ends in a host, directory or file name, so a following comma or space ends it.
_COMPLETE_URL = re.compile(r"(?:https?://)?[^/]+|[^?]*(?:/|\.[a-z]{2,5}|/feed|/rss)", re.IGNORECASE)


def parse_rows(text: str) -> ParsedLines:
    lines = ["" if _IGNORED.match(line) else line for line in re.split(r"\r\n|\r|\n", text)]
    sample = [(number, line) for number, line in enumerate(lines, 1) if line.strip()][
        :_SAMPLE_LINE_COUNT
    ]
    header, delimiter, columns = _find_header(sample)
    delimiter = delimiter or _find_delimiter([line for number, line in sample if number > header])
    for number, cells in _iter_rows(lines, header, delimiter):
        try:
            if not delimiter:
                yield from ((number, source) for source in _parse_plain_line(cells[0]))
            elif not columns:
                yield from ((number, source) for source in _parse_headerless_row(cells))
            elif _map_columns(cells) != columns:  # concatenated files repeat their header
                yield number, _parse_named_row(cells, columns)
        except UsageError as error:
            yield number, error


def _find_header(sample: list[tuple[int, str]]) -> tuple[int, str, dict[str, int]]:
    """Return the header's line number, delimiter and columns. It precedes the first URL."""
    for number, line in sample:
        splits = {delimiter: _split_cells(line, delimiter) for delimiter in _DELIMITERS}
        if any(is_url_like(cell) for cells in splits.values() for cell in cells):
            break
        delimiter = max(splits, key=lambda delimiter: len(splits[delimiter]))
        if (columns := _map_columns(splits[delimiter])).keys() & {"url", "feed"}:
            return (number, delimiter, columns) if len(splits[delimiter]) > 1 else (number, "", {})
    return 0, "", {}


def _map_columns(cells: list[str]) -> dict[str, int]:
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    return {
        column: names.index(spelling)
        for column, spellings in _COLUMNS.items()
        for spelling in reversed(spellings)
        if spelling in names
    }


def _find_delimiter(lines: list[str]) -> str:
    """Return the delimiter, or "" for a plain list, whose URLs may contain commas."""
    lines = [_COMMENT.sub("", line).strip(" ") for line in lines]
    for delimiter in _DELIMITERS:
        rows = [cells for line in lines if len(cells := _split_cells(line, delimiter)) > 1]
        if 2 * len(rows) >= len(lines) and (
            any(map(_is_row, rows)) or (rows and delimiter == "\t")
        ):
            return delimiter
    return ""


def _is_row(cells: list[str]) -> bool:
    """Return whether `cells` are separate fields, not the pieces of one URL."""
    if not is_url_like(cells[0]):
        return any(map(is_url_like, cells))
    return " " not in cells[0] and (
        _COMPLETE_URL.fullmatch(cells[0]) is not None
        or any(" " in cell or cell.istitle() or cell in KINDS or not cell for cell in cells[1:])
    )


def _split_cells(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        cells = [line]
    return [cell.strip() for cell in cells]


def _iter_rows(lines: list[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield non-empty rows. A quoted cell may span lines; an unclosed quote affects one line."""
    while start < len(lines):
        cells, length = [lines[start].strip()], 1
        if delimiter:
            lookahead = (f"{line}\n" for line in lines[start : start + _SAMPLE_LINE_COUNT])
            reader = csv.reader(lookahead, delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                cells, length = [cell.strip() for cell in next(reader)], reader.line_num
            except csv.Error:
                cells = [cell.strip(' "') for cell in lines[start].split(delimiter)]
        if any(cells):
            yield start + 1, cells
        start += length


def _parse_plain_line(line: str) -> list[SeedEntry]:
    line = _BULLET.sub("", _COMMENT.sub("", line)).rstrip(",; \t")
    if not line:
        return []
    if link := _MARKDOWN_LINK.match(line):
        return [SeedEntry(parse_seed_url(link[2]), clean_title(link[1]))]
    words = line.split() if "?" in line else re.split(r"\s+|[,;](?=https?://)", line)
    words = [word.rstrip(",;").strip("<>") for word in words]
    # After a URL with a scheme, `file.pdf` is more of its path rather than another host.
    if all(is_url_like(word) and ("://" in word or "://" not in words[0]) for word in words):
        return [SeedEntry(parse_seed_url(word)) for word in words]
    if not is_url_like(words[0]):
        raise UsageError(f"{line[:200]!r} is not an http or https URL")
    if not _COMPLETE_URL.fullmatch(words[0]) and "\t" not in line:
        raise UsageError(f"{line[:200]!r} has a space; write it as %20, or put # before a comment")
    return [SeedEntry(parse_seed_url(words[0]), clean_title(" ".join(words[1:])))]


def _parse_headerless_row(cells: list[str]) -> list[SeedEntry]:
    """Parse a row without a header, inferring each cell's field from its value."""
    urls = sorted(filter(is_url_like, cells), key=lambda cell: "://" not in cell)
    fields = {"url": urls[0] if urls else next(filter(None, cells))}
    other_cells = list(cells)
    other_cells.remove(fields["url"])
    for cell in other_cells:
        if cell.lower() in KINDS and "kind" not in fields and ("title" in fields or cell.islower()):
            fields["kind"] = cell
        elif (
            cell.lower() in TIERS and "tier" not in fields and ("title" in fields or cell.islower())
        ):
            fields["tier"] = cell
        elif cell and not cell.isdigit() and "://" not in cell and not cell.startswith("#"):
            # Text after the title is a comment, unless a kind or tier came between them.
            is_tags = "title" in fields and ("kind" in fields or "tier" in fields)
            fields.setdefault("tags" if is_tags else "title", cell)
    other_urls = (cell for cell in urls[1:] if "://" in cell)
    return [_build_entry(fields), *(SeedEntry(parse_seed_url(cell)) for cell in other_urls)]


def _parse_named_row(cells: list[str], columns: dict[str, int]) -> SeedEntry:
    fields = {name: cells[index] for name, index in columns.items() if index < len(cells)}
    if not is_url_like(fields.get("feed", "")) and "url" in columns:
        fields.pop("feed", None)  # a column of yes and no
    return _build_entry({name: cell for name, cell in fields.items() if cell.lower() not in _BLANK})


def _build_entry(fields: dict[str, str]) -> SeedEntry:
    feed, url = fields.get("feed"), fields.get("url", "")
    if not feed and not url:
        raise UsageError("the row has no URL")
    return SeedEntry(
        parse_seed_url(feed or url),
        clean_title(fields.get("title", "")),
        parse_tags(fields.get("tags", "")),
        feed=bool(feed),
        home=parse_seed_url(url) if feed and is_url_like(url) else None,
        kind=parse_kind(fields["kind"]) if "kind" in fields else None,
        tier=parse_tier(fields["tier"]) if "tier" in fields else None,
    )
