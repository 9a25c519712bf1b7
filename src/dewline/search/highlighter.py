"""Finds the query's terms in a text, at the offsets of the text as it was written."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from dewline.analysis.analyzer import fold_text, get_unspaced_pattern
from dewline.analysis.identifiers import split_camel_case
from dewline.index.plan import Term, Words

MAX_MATCHES_PER_SCAN = 12
MAX_TOKENIZED_LENGTH = 1500  # of a text whose folding changes offsets; a longer one is searched

_WORD = re.compile(r"\b[A-Za-z](?:\+\+|#(?!\w))|[^\s!-/:-@\[-`{-~\xa0-\xbf\u2010-\u205e]+")
_NEXT_WORD = re.compile(r" +([^ ]+)")

Span = tuple[int, int]
Match = tuple[int, int, int]  # start, end, and the number of the term


class Highlighter:
    def __init__(self, terms: Iterable[Term], language: str | None = None) -> None:
        """Match each of `terms` in the spellings that apply to pages in `language`."""
        self.weights: list[float] = []
        # For each first word: the words that must follow it, and the term's number.
        self._spellings: dict[str, list[tuple[Words, int]]] = {}
        self._prefixes: list[tuple[Words, int]] = []
        for number, term in enumerate({term.words: term for term in terms}.values()):
            self.weights.append(term.weight)
            for words in term.get_spellings(language):
                if not (term.is_prefix and " ".join(words).startswith(" ".join(term.words))):
                    self._spellings.setdefault(words[0], []).append((words[1:], number))
            if term.is_prefix:
                self._prefixes.append((term.words, number))
        # The forms of a word start alike, so one scan of the text finds them all.
        groups: dict[str, list[str]] = {}
        for word in self._spellings:
            groups.setdefault(word[:3], []).append(word)
        self._needles = [f" {_get_common_prefix(words)}" for words in groups.values()]

    def find_matches(self, text: str) -> list[Match]:
        """Return the matches in order. In a long non-Latin text, offsets are approximate."""
        folded = fold_text(text)
        matches = self._scan_folded_text(folded)
        if len(folded) == len(text):
            return matches or self._scan_identifiers(text, folded)
        if not matches:
            return []
        if len(text) > MAX_TOKENIZED_LENGTH:
            offsets = _to_original_offsets(text, [start for start, _, _ in matches])
            return [(start, start, match[2]) for start, match in zip(offsets, matches, strict=True)]
        return self._scan_tokens(text, _iter_token_spans(text))

    def find_highlights(self, text: str) -> list[Span]:
        """Return the [start, end) character offsets of the matches, sorted and disjoint."""
        return merge_spans(self.find_matches(text)) if text else []

    def _scan_folded_text(self, folded: str) -> list[Match]:
        padded = f" {folded} ".replace("\n", " ")
        matches: list[Match] = []
        for needle in self._needles:
            limit, start = len(matches) + MAX_MATCHES_PER_SCAN, padded.find(needle)
            while start >= 0 and len(matches) < limit:
                end = padded.find(" ", start + 1)
                for rest, number in self._spellings.get(padded[start + 1 : end], ()):
                    if last := _match_words(padded, end, rest, False) if rest else end:
                        matches.append((start, last - 1, number))
                start = padded.find(needle, end)
        for words, number in self._prefixes:
            needle = f" {words[0]}"
            limit, start = len(matches) + MAX_MATCHES_PER_SCAN, padded.find(needle)
            while start >= 0 and len(matches) < limit:
                if last := _match_words(padded, start, words, True):
                    matches.append((start, last - 1, number))
                start = padded.find(needle, start + 1)
        matches.sort()
        return matches

    def _scan_identifiers(self, text: str, folded: str) -> list[Match]:
        """Find the terms as parts of camelCase identifiers."""
        spans: set[Span] = set()
        for needle in (*self._needles, *(f" {words[0]}" for words, _ in self._prefixes)):
            if (offset := folded.find(needle[1:])) >= 0:
                start = max(folded.rfind(" ", 0, offset), folded.rfind("\n", 0, offset)) + 1
                word = _WORD.match(text, start)
                parts = split_camel_case(word[0]).split() if word else []
                for part in parts if len(parts) > 1 else ():
                    spans.add((start, start := start + len(part)))
        return self._scan_tokens(text, sorted(spans)) if spans else []

    def _scan_tokens(self, text: str, spans: Iterable[Span]) -> list[Match]:
        """Fold each of `spans` separately, so that offsets can be mapped back exactly."""
        words, starts, ends, offset = [], {}, {}, 0
        for start, end in spans:
            for word in fold_text(text[start:end]).split():
                starts[offset], ends[offset + len(word)] = start, end
                words.append(word)
                offset += len(word) + 1
        return [
            (starts[a], ends[b], number) for a, b, number in self._scan_folded_text(" ".join(words))
        ]


def merge_spans(matches: Iterable[Match]) -> list[Span]:
    """Merge sorted `matches` that overlap or touch."""
    spans: list[Span] = []
    for start, end, _ in matches:
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def find_original_spelling(words: Words, texts: Iterable[str]) -> str | None:
    """Return the folded `words` with the case and accents that they first have in `texts`."""
    highlighter = Highlighter([Term(words)])
    for text in texts:
        for start, _, _ in highlighter.find_matches(text)[:1]:
            excerpt = text[max(start - 100, 0) : start + 200]
            for start, end in highlighter.find_highlights(excerpt):
                return " ".join(excerpt[start:end].split())
    return None


def _get_common_prefix(words: list[str]) -> str:
    pairs = zip(min(words), max(words), strict=False)  # the others sort between these two
    return "".join(character for character, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _match_words(padded: str, offset: int, words: Words, is_prefix: bool) -> int:
    """Return the end of `words` if they follow the space at `offset`, or else 0."""
    for count, word in enumerate(words, 1):
        found = _NEXT_WORD.match(padded, offset)
        if not found or not (
            found[1].startswith(word) if is_prefix and count == len(words) else found[1] == word
        ):
            return 0
        offset = found.end()
    return offset


def _iter_token_spans(text: str) -> Iterator[Span]:
    """Yield the span of each word, and of each character in a script without spaces."""
    for match in _WORD.finditer(text):
        start, end = match.span()
        if not match[0].isascii():
            for character in get_unspaced_pattern().finditer(text, start, end):
                yield from ((start, character.start()), character.span())
                start = character.end()
        yield start, end


def _to_original_offsets(text: str, folded_offsets: list[int]) -> Iterator[int]:
    """Map ascending offsets in the folded text to offsets in `text`, to within a few characters."""
    offset = folded_offset = 0
    for target in folded_offsets:
        step = 4096
        while step >= 4 and offset < len(text):
            width = len(fold_text(text[offset : offset + step]))
            if folded_offset + width <= target:
                offset, folded_offset = offset + step, folded_offset + width
            else:
                step //= 4
        yield min(offset, len(text))
