"""Restores the words and sentences of typeset text."""

import re
import unicodedata
from collections import Counter

_LIGATURE = re.compile("[\ufb00-\ufb06]")
# PDFium replaces a hyphen at the end of a line with one of the first two characters.
_BROKEN_WORD = re.compile(r"(?<![\w-])([\w-]*+)[\x02\ufffe](?:\r\n)?(\w*)")
_SOFT_HYPHEN = re.compile(r"\xad(?:\r\n)?")
_SOFT_LINE_BREAK = re.compile(r"(?<=[^.:!?\s]) ?\r\n(?=[a-zà-ÿа-яα-ω])")
_WORD = re.compile(r"\w+(?:-\w+)*")
_MIN_COMPOUND_PART_LENGTH = 4  # shorter syllables are often words too: "in-come", "the-ory"


def reflow_pages(pages: list[str]) -> list[str]:
    """Expand ligatures, and join broken words and wrapped lines, in the pages of one document."""
    pages = [_LIGATURE.sub(lambda it: unicodedata.normalize("NFKC", it[0]), page) for page in pages]
    unbroken_text, broken_count = _BROKEN_WORD.subn(" ", "\n".join(pages))
    word_counts = Counter(_WORD.findall(unbroken_text.lower()) if broken_count else ())

    def join_parts(match: re.Match[str]) -> str:
        return ("-" if _is_compound(match[1], match[2], word_counts) else "").join(match.groups())

    pages = [_SOFT_HYPHEN.sub("", _BROKEN_WORD.sub(join_parts, page)) for page in pages]
    return [_SOFT_LINE_BREAK.sub(" ", page) for page in pages]


def _is_compound(left: str, right: str, word_counts: Counter[str]) -> bool:
    """Return whether a line-end hyphen belongs to the word, by the rest of the document."""
    hyphenated_count = word_counts[f"{left}-{right}".lower()]
    joined_count = word_counts[f"{left}{right}".lower()]
    if hyphenated_count or joined_count:
        return hyphenated_count > joined_count
    if "-" in left or right[:1].isdigit() or (right[:1].isupper() and not left.isupper()):
        return True
    return all(
        len(part) >= _MIN_COMPOUND_PART_LENGTH and part.lower() in word_counts
        for part in (left, right)
    )
