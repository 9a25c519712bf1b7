"""Encodes text as 32-bit token codes, from which words and phrases are counted.

A code's two low bits hold the token class, and the third is set if the token is capitalized.
Scripts written without spaces have one token per character, and only their bigrams are terms.
"""

import re
import unicodedata
from itertools import islice

from xxhash import xxh32_intdigest

from dewline.analysis.stopwords import COMMON_WORDS
from dewline.model.document import Document

FILLER, NUMBER, CHARACTER, WORD = range(4)
CLASS_BITS = 3
CAPITAL = 4
SAMPLE_BUCKETS = 4096  # each text is hashed to one, for sampling large periods

_EXCERPT_LENGTHS = {"news": 600}  # characters; a news article's subject is in its headline and lead
MAX_TEXT_LENGTH = 6000
_MAX_WORD_LENGTH = 40
_CACHE_SIZE = 200_000

# Thai and Lao, Myanmar, Khmer, kana, Han and Hangul (whose particles join their nouns).
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3"
# `\w` leaves out combining marks, which would split Hindi, Arabic and decomposed words.
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff\u200c\u200d"
_LETTERS = rf"(?:[^\W_{_UNSPACED}]+|[{_MARKS}]+)++"
_TOKEN = re.compile(
    rf"https?://\S+|{_LETTERS}(?:[-‑.](?=\d){_LETTERS})*(?:\+\+|#)?|[{_UNSPACED}]|[^\w\s'’-]"
)
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match


def get_excerpt(document: Document, kind: str) -> str:
    """Return the title and the beginning of the text: the part of a new page that is counted."""
    text = document.text[: _EXCERPT_LENGTHS.get(kind, MAX_TEXT_LENGTH)]
    return text if text.startswith(document.title) else f"{document.title}\n{text}"


def encode_text(text: str) -> bytes:
    return b"".join(map(_CODE_CACHE.__getitem__, _mark_line_breaks(text[:MAX_TEXT_LENGTH]).split()))


def get_token_text(text: str, start: int, end: int) -> str:
    """Return the substring of `text` that covers the tokens from index `start` up to `end`."""
    text = _mark_line_breaks(text)
    tokens = list(islice(_TOKEN.finditer(text), start, end))
    return text[tokens[0].start() : tokens[-1].end()] if tokens else ""


def _mark_line_breaks(text: str) -> str:
    return text.replace("\n", " . ")


def _encode_token(token: str) -> bytes:
    word = unicodedata.normalize("NFKC", token).casefold().replace("‐", "-")
    if word in COMMON_WORDS or len(word) > _MAX_WORD_LENGTH or "://" in word:
        token_class = FILLER
    elif _IS_UNSPACED(word):
        token_class = (
            FILLER if "\u3041" <= word <= "\u309f" else CHARACTER
        )  # hiragana is mostly particles
    elif word[0].isdigit() and not any(map(str.isalpha, word)):
        token_class = NUMBER
    else:
        token_class = WORD if len(word) > 1 else FILLER
    code = xxh32_intdigest(word.encode(errors="replace")) & ~(CAPITAL | CLASS_BITS) | token_class
    return (code if token == token.lower() else code | CAPITAL).to_bytes(4, "little")


class _CodeCache(dict[str, bytes]):
    """Caches the token codes of each whitespace-delimited string."""

    def __missing__(self, run: str) -> bytes:
        tokens = _TOKEN.findall(run)
        codes = _encode_token(run) if tokens == [run] else b"".join(map(self.__getitem__, tokens))
        if len(self) >= _CACHE_SIZE:
            self.clear()
        if len(run) <= _MAX_WORD_LENGTH:
            self[run] = codes
        return codes


_CODE_CACHE = _CodeCache()
