"""Text normalisation and tokenisation, shared by the index and the query parser.

Words are indexed without case and accents but unstemmed; queries expand to the indexed forms. That
halves indexing cost, keeps quoted phrases exact, and lets all languages share one field.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

# Scripts written without spaces, or with particles attached. Each character is indexed as a
# word, so a phrase of them finds any substring.
_IDEOGRAPHS = "\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
_UNSPACED = f"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff{_IDEOGRAPHS}"

SNOWBALL_LANGUAGES = {
    "ar": "arabic",
    "da": "danish",
    "de": "german",
    "el": "greek",
    "en": "english",
    "es": "spanish",
    "fi": "finnish",
    "fr": "french",
    "hu": "hungarian",
    "it": "italian",
    "nb": "norwegian",
    "nl": "dutch",
    "nn": "norwegian",
    "no": "norwegian",
    "ro": "romanian",
    "pt": "portuguese",
    "ru": "russian",
    "sv": "swedish",
    "ta": "tamil",
    "tr": "turkish",
    "": "english",
}

_LIGATURES = {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ı": "i"}
# Accents, Hebrew and Arabic vowel points, soft hyphens, joiners and variation selectors.
_IGNORED = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\xad\u200c\u200d\ufe00-\ufe0f]"
)
_PLUSES = re.compile(rb"\+\+(?<=\b[A-Za-z]\+\+)")
_PLUSES_BEFORE_WORD = re.compile(_PLUSES.pattern + rb"(?=[\w\x80-\xff])")  # C++17
_SHARP = re.compile(rb"#(?<=\b[A-GJa-gj]#)(?!\w)")
_ASCII = bytes(range(128))
_MAX_REPLACED_CHARACTERS = 24  # up to this many, replacing each beats translating the text
_SITE_NAME_SEPARATOR = re.compile(r"\s[-–—|·•»]+\s")
_TITLE_SEPARATOR = re.compile(r"\s+[-–—|·•»:]+\s+|:\s|\s*\(")


def _build_ascii_table() -> bytes:
    table = bytearray(code if code > 127 or chr(code).isalnum() else 32 for code in range(256))
    # `fold_text` encodes the signs of C++ and C# as 1 and 2.
    table[1], table[2], table[10] = b"+#\n"
    return bytes(table).lower()


_ASCII_TABLE = _build_ascii_table()


class _FoldingTable(dict[int, str]):
    """A lazily filled `str.translate` table that folds case and accents."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if code < 128 or character in "йЙ":  # a letter of its own, not an accented и
            folded = character.lower()
        elif unicodedata.category(character)[0] not in "LMN":
            folded = "" if _IGNORED.match(character) else " "
        else:
            parts = _IGNORED.sub("", unicodedata.normalize("NFKD", character)).casefold()
            letters = unicodedata.normalize("NFC", parts)
            folded = "".join(
                f" {letter} " if is_unspaced(letter) else _LIGATURES.get(letter, letter)
                for letter in letters
            )
        self[code] = folded
        return folded


_FOLDING_TABLE = _FoldingTable()


def fold_text(text: str) -> str:
    """Return `text` as lower-case, unaccented words separated by spaces. Newlines, C++ and C# stay.

    A character's folded length does not depend on the rest of `text`, and is nearly always 1
    in Latin text.
    """
    raw = text.encode() if text.isascii() else _fold_non_ascii(text)
    if b"+" in raw and b"++" in raw:  # a search for one byte is much faster
        raw = _PLUSES.sub(b"\1\1", _PLUSES_BEFORE_WORD.sub(b"\1\1 ", raw))
    if b"#" in raw:
        raw = _SHARP.sub(b"\2", raw)
    return raw.translate(_ASCII_TABLE).decode()


def _fold_non_ascii(text: str) -> bytes:
    """Return `text` as UTF-8, with its non-ASCII characters folded."""
    raw = text.encode(errors="replace")
    non_ascii = raw.translate(None, _ASCII).decode()
    distinct = set(non_ascii)
    # Usually there are only dashes and curly quotes, which become "?" and then spaces.
    if {*map(_FOLDING_TABLE.__getitem__, map(ord, distinct))} == {" "}:
        return text.encode("ascii", "replace")
    if len(distinct) > _MAX_REPLACED_CHARACTERS or not unicodedata.is_normalized("NFC", non_ascii):
        return unicodedata.normalize("NFC", raw.decode()).translate(_FOLDING_TABLE).encode()
    for character in distinct:
        raw = raw.replace(character.encode(), _FOLDING_TABLE[ord(character)].encode())
    return raw


def tokenize(text: str) -> list[str]:
    return fold_text(text).split()


def has_phrase(folded: str, words: Sequence[str]) -> bool:
    """Return whether the folded text contains `words` consecutively."""
    phrase = f" {' '.join(words)} "
    if phrase in f" {folded} ":
        return True
    # Punctuation and line breaks leave wider gaps, and closing them is the slow part.
    return all(map(folded.__contains__, words)) and phrase in f" {' '.join(folded.split())} "


def is_unspaced(word: str) -> bool:
    """Return whether `word` starts with a character of a script that is written without spaces."""
    return not word.isascii() and get_unspaced_pattern().match(word) is not None


def get_unspaced_pattern() -> re.Pattern[str]:
    return _compile_character_class(_UNSPACED)


def is_ideograph(word: str) -> bool:
    return not word.isascii() and _compile_character_class(_IDEOGRAPHS).match(word) is not None


def get_title_lead(title: str) -> str:
    """Return the page's own name in `title`: `json` for `json — JSON encoder — Python docs`."""
    return _TITLE_SEPARATOR.split(title, maxsplit=1)[0]


def get_title_suffix(title: str) -> str:
    """Return the site's name in `title`: `Python docs` for `json — JSON encoder — Python docs`."""
    _, *parts = _SITE_NAME_SEPARATOR.split(title)
    return parts[-1] if parts else ""


def has_stemmer(language: str) -> bool:
    return language in SNOWBALL_LANGUAGES


def stem_words(words: Sequence[str], language: str) -> Sequence[str]:
    """Return one stem for each folded word. An empty `language` means English."""
    name = SNOWBALL_LANGUAGES.get(language)
    return _get_stemmer(name).analyze(" ".join(words)) if name else words


def get_stem_prefix(word: str, language: str) -> str:
    """Return the prefix common to all inflections of `word`: `stud` for study and studies."""
    (prefix,) = stem_words([word], language)
    while not word.startswith(prefix):
        prefix = prefix[:-1]
    return prefix[:-1] if len(prefix) > 4 or (len(prefix) == 4 and prefix[-1] == "i") else prefix


@cache
def _get_stemmer(name: str) -> TextAnalyzer:
    return TextAnalyzerBuilder(Tokenizer.whitespace()).filter(Filter.stemmer(name)).build()


@cache
def _compile_character_class(ranges: str) -> re.Pattern[str]:
    """Compile on first use, because these large character classes take milliseconds."""
    return re.compile(f"[{ranges}]")
