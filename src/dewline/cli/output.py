"""Terminal output. Crawled text passes through `sanitize_text`, so it cannot inject escapes."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

import click
import msgspec

_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# The JSON encoder already escapes the C0 control characters.
_JSON_CONTROL_CHARACTERS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def sanitize_text(text: object) -> str:
    """Replace control and bidirectional override characters in `text` with spaces."""
    return _CONTROL_CHARACTERS.sub(" ", str(text))


def print_line(text: str = "") -> None:
    """Print already sanitized `text`. Styles are stripped unless stdout is a terminal."""
    click.echo(text)


def print_markdown(markdown: str) -> None:
    """Print crawled Markdown with its line breaks, but without control characters."""
    print_line("\n".join(sanitize_text(line.expandtabs(4)) for line in markdown.split("\n")))


def print_error(text: str) -> None:
    click.echo("\n".join(map(sanitize_text, text.split("\n"))), err=True)


def style_bold(text: object) -> str:
    return click.style(sanitize_text(text), bold=True)


def style_dim(text: object) -> str:
    return click.style(sanitize_text(text), dim=True)


def print_json(value: object) -> None:
    """Print `value` as one line of JSON."""
    line = _JSON_CONTROL_CHARACTERS.sub(
        lambda match: f"\\u{ord(match[0]):04x}", msgspec.json.encode(value).decode()
    )
    sys.stdout.buffer.write(f"{line}\n".encode())


def print_result[T](value: T, as_json: bool, render: Callable[[T], None]) -> None:
    """Print `value` as JSON if `as_json` is true, and otherwise with `render`."""
    (print_json if as_json else render)(value)


def print_table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> None:
    """Print `rows` as aligned columns. None is printed as an empty cell."""
    lines = [
        [_format_cell(value) for value in row] for row in ([header, *rows] if header else rows)
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for row_index, line in enumerate(lines):
        text = "  ".join(map(str.ljust, line, widths, strict=True)).rstrip()
        print_line(style_dim(text) if header and not row_index else text)


def print_fields(**fields: object) -> None:
    """Print `fields` as a name-value table, omitting None and empty values."""
    print_table(
        (name.replace("_", " "), value) for name, value in fields.items() if value not in (None, "")
    )


def format_size(byte_count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if byte_count < 1000:
            return f"{byte_count:.3g} {unit}"
        byte_count /= 1000
    return f"{byte_count:.3g} TB"


def _format_cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%dT%H:%M:%SZ}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else sanitize_text(value)
