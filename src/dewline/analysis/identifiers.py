"""Splits identifiers into words, and builds the keys that match a query to a name."""

import re

from dewline.analysis.analyzer import fold_text, tokenize

# Languages that write compound nouns as one word.
COMPOUNDING_LANGUAGES = frozenset({"da", "de", "fi", "hu", "nb", "nl", "nn", "no", "sv"})
MAX_IDENTIFIER_LENGTH = 80  # longer tokens are encoded data

_CASE_BOUNDARY = re.compile(r"(?=[A-Z])(?:(?<=[a-z])|(?<=[A-Z0-9])(?=.[a-z]{2}))")
# `_CASE_BOUNDARY` and the rest of its word, in terms of `_CHARACTER_CLASSES`.
_BOUNDARY_CLASSES = re.compile(rb"A(?<=[^ ]A)(?:(?<=aA)|aa)[^ ]*")
_CHARACTER_CLASSES = bytes(
    ord("a" if byte.islower() else "A" if byte.isupper() else "0" if byte.isdigit() else " ")
    for byte in (bytes([code]) for code in range(256))
)


def split_camel_case(text: str) -> str:
    """Insert a space at each case boundary: `readHTTPHeader` becomes `read HTTP Header`."""
    return text if text.islower() else _CASE_BOUNDARY.sub(" ", text)


def extract_camel_case_parts(text: str) -> str:
    """Return the folded parts of each distinct camelCase identifier in `text`.

    This scans the character classes, because a regex that starts with a literal is much faster.
    """
    raw = text.encode(errors="replace")
    classes = raw.translate(_CHARACTER_CLASSES)
    identifiers: dict[bytes, None] = {}
    for match in _BOUNDARY_CLASSES.finditer(classes):
        boundary, end = match.span()
        start = classes.rfind(b" ", 0, boundary) + 1
        if end - start <= MAX_IDENTIFIER_LENGTH:
            identifiers[raw[start:end]] = None
    return fold_text(split_camel_case(b" ".join(identifiers).decode())) if identifiers else ""


def build_name_key(name: str) -> str:
    """Return `name` without case, accents, punctuation and spaces: `Wi-Fi` equals `wifi`."""
    return "".join(tokenize(name))


def build_verbatim_key(identifier: str) -> str:
    """Return a key for the last two parts of a qualified name, with case and underscores kept."""
    return "=" + ".".join(identifier.rsplit(".", 2)[-2:])
