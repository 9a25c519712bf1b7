"""Lookups in the term dictionary of one commit of an index: by prefix, name and edit distance."""

from functools import lru_cache
from itertools import islice
from string import ascii_lowercase

from tantivy import Query, Searcher

from dewline.analysis.identifiers import build_name_key, build_verbatim_key
from dewline.index.query_builder import QueryBuilder, add_scores

MAX_WORDS_PER_INITIAL = 20_000  # the most frequent; spelling corrections come from these

# The quality of a name match. An exact match of a title, heading or identifier is 1.
VERBATIM_BONUS, QUALIFIED_VERBATIM_BONUS = 0.1, 0.35  # case and underscores agree too
ALIAS_QUALITY = 0.7  # a file name, a secondary ID, a heading's first part, or a spaced identifier
SIMILAR_NAME_QUALITY = 0.75  # one edit away
MIN_PREFIX_QUALITY, MAX_PREFIX_QUALITY = 0.4, 0.95  # rises with the fraction typed

MIN_NAME_PREFIX_LENGTH = 3
MAX_SCANNED_NAMES, MAX_NAME_COMPLETIONS = 300, 12
SIMILAR_NAME_LENGTHS = range(7, 80)

_Qualities = dict[tuple[str, str], float]  # by field and value


class TermDictionary:
    def __init__(self, searcher: Searcher, builder: QueryBuilder) -> None:
        self._searcher, self._builder = searcher, builder
        self._get_words_with_initial = lru_cache(maxsize=32)(self._list_words_with_initial)

    def find_similar_words(self, word: str, max_distance: int, is_prefix: bool) -> dict[str, int]:
        """Return the frequency of each word in `body` within `max_distance` edits of `word`.

        With `is_prefix`, and if there is no such word, return prefixes of words instead.
        tantivy's fuzzy query does not report the words that it matched, so this compares the
        words that have the same first letter. A wrong first letter must be the only edit.
        """
        words = self._get_words_with_initial(word[0])
        similar = _select_similar(word, words, max_distance)
        alphabet = set(ascii_lowercase if word.isascii() else "".join(islice(words, 200)) + word)
        edits = [letter + rest for letter in alphabet for rest in (word, word[1:])]
        for other in (*edits, word[1:], word[1] + word[0] + word[2:]):
            if count := self._searcher.doc_freq("body", other):
                similar[other] = count
        if is_prefix and not similar:
            lengths = range(len(word) - 1, len(word) + 2)
            prefixes = {
                other[:n]: count for other, count in reversed(words.items()) for n in lengths
            }
            similar = _select_similar(word, prefixes, max_distance)
        similar.pop(word, None)
        return similar

    def match_name(self, text: str, *, is_prefix: bool, allow_typo: bool) -> Query | None:
        """Return a query for the entries that `text` names, scored by match quality."""
        key, is_spaced = build_name_key(text), " " in text
        qualities = self._find_names("alias", key, ALIAS_QUALITY, is_prefix=False)
        qualities |= self._find_names("name", key, 1.0, is_prefix)
        qualities |= self._find_names(
            "identifier", key, ALIAS_QUALITY if is_spaced else 1.0, is_prefix
        )
        if not qualities:
            if not (allow_typo and len(key) in SIMILAR_NAME_LENGTHS and key.isalpha()):
                return None
            similar = self._builder.match_similar_value("name", key)
            return Query.const_score_query(similar, SIMILAR_NAME_QUALITY)
        bonuses = {}
        if not is_spaced:
            bonus = QUALIFIED_VERBATIM_BONUS if "." in text else VERBATIM_BONUS
            verbatim_key = build_verbatim_key(text.removesuffix("()"))
            bonuses = self._find_names("identifier", verbatim_key, bonus, is_prefix and "." in text)
        return add_scores(
            self._match_best(qualities), [self._match_best(bonuses)] if bonuses else []
        )

    def _find_names(self, field: str, key: str, quality: float, is_prefix: bool) -> _Qualities:
        """Return `key`, if `field` has it, and with `is_prefix` its shortest completions."""
        qualities = {}
        if is_prefix and len(key) >= MIN_NAME_PREFIX_LENGTH:
            found = self._searcher.terms_with_prefix(field, key, limit=MAX_SCANNED_NAMES)
            for name in sorted((name for name, _ in found), key=len)[:MAX_NAME_COMPLETIONS]:
                gain = (MAX_PREFIX_QUALITY - MIN_PREFIX_QUALITY) * len(key) / len(name)
                qualities[field, name] = quality * (MIN_PREFIX_QUALITY + gain)
        if self._builder.get_frequency(field, key):
            qualities[field, key] = quality
        return qualities

    def _match_best(self, qualities: _Qualities) -> Query:
        return Query.disjunction_max_query(
            [
                Query.const_score_query(self._builder.match_value(*name), quality)
                for name, quality in qualities.items()
            ]
        )

    def _list_words_with_initial(self, initial: str) -> dict[str, int]:
        return dict(self._searcher.terms_with_prefix("body", initial, limit=MAX_WORDS_PER_INITIAL))


def _select_similar(word: str, frequencies: dict[str, int], max_distance: int) -> dict[str, int]:
    from rapidfuzz import process  # imported only for a typo, to keep start-up fast
    from rapidfuzz.distance import OSA

    matches = process.extract(
        word, list(frequencies), scorer=OSA.distance, score_cutoff=max_distance, limit=None
    )
    return {other: frequencies[other] for other, _, _ in matches}
