"""What the index knows about words: frequencies, inflections, compounds and completions."""

from collections import Counter
from collections.abc import Iterable, Sequence

from dewline.analysis.analyzer import get_stem_prefix, has_stemmer, is_unspaced, stem_words
from dewline.analysis.identifiers import COMPOUNDING_LANGUAGES
from dewline.analysis.stopwords import is_stopword
from dewline.index.multi_shard import MultiShardIndex
from dewline.index.plan import Words

MAX_LANGUAGES = 20
MAX_FORMS = 8  # inflections of one word
MIN_STEM_PREFIX_LENGTH = 3
MAX_CACHED_WORDS = 300_000
SPLIT_WORD_LENGTHS = range(4, 31)
MAX_COMPOUNDS, MAX_SCANNED_COMPOUNDS = 16, 100
MIN_COMPOUND_PART_LENGTH = 4
MIN_UNAMBIGUOUS_HEAD_LENGTH = 6  # a shorter word often ends another word by coincidence


class Vocabulary:
    """A cache of the term dictionary, valid for one commit of `index`."""

    def __init__(self, index: MultiShardIndex) -> None:
        statistics = index.get_statistics(())
        self._index = index
        self.page_count = statistics.page_count
        self.private_page_count = statistics.private_page_count
        self.language_sizes = statistics.languages
        self.languages = _sort_languages(statistics.languages)  # most pages first
        self._frequencies: dict[str, int] = {}
        self._words_by_prefix: dict[str, list[str]] = {}
        self._forms: dict[tuple[str, str], tuple[str, ...]] = {}
        self._splits: dict[str, Words | None] = {}

    @property
    def is_full(self) -> bool:
        return len(self._frequencies) > MAX_CACHED_WORDS

    def prefetch(self, words: Iterable[str], prefixes: Iterable[str] = ()) -> None:
        """Load what is not cached in one request, since shards may be on other machines."""
        words = [word for word in words if word not in self._frequencies]
        prefixes = list({prefix for prefix in prefixes if prefix not in self._words_by_prefix})
        if words or prefixes:
            statistics = self._index.get_statistics(words, prefixes)
            self._frequencies |= dict.fromkeys(words, 0) | statistics.frequencies
            self._words_by_prefix |= statistics.words_by_prefix

    def prefetch_forms(self, words: Sequence[str], languages: Sequence[str]) -> None:
        prefixes = (
            _get_form_prefix(word, language)
            for word in words
            for language in languages
            if (word, language) not in self._forms
        )
        self.prefetch(words, filter(None, prefixes))

    def get_frequency(self, word: str) -> int:
        """Return the number of pages with `word` in their main text, or 1 if it is elsewhere."""
        if word not in self._frequencies:
            self.prefetch([word])
        return self._frequencies[word]

    def get_completions(self, prefix: str) -> list[str]:
        """Return the most frequent words that start with `prefix`, most frequent first."""
        self.prefetch((), [prefix])
        return sorted(
            self._words_by_prefix[prefix], key=self._frequencies.__getitem__, reverse=True
        )

    def get_forms(self, word: str, language: str) -> tuple[str, ...]:
        """Return the most frequent other words with the same stem as `word`."""
        if (word, language) not in self._forms:
            prefix = _get_form_prefix(word, language)
            candidates = self.get_completions(prefix) if prefix else []
            self._forms[word, language] = _select_forms(word, candidates, language)
        return self._forms[word, language]

    def split_word(self, word: str) -> Words | None:
        """Return the likeliest two indexed words that make up `word`: `wi` and `fi` for `wifi`."""
        if word not in self._splits:
            self._splits[word] = None
            if len(word) in SPLIT_WORD_LENGTHS and not (word.isdigit() or is_unspaced(word)):
                offsets = range(2, len(word) - (not word[-1].isdigit()))
                self.prefetch(word[:offset] for offset in offsets)
                splits = [(word[:n], word[n:]) for n in offsets if self._frequencies[word[:n]]]
                self.prefetch(tail for _, tail in splits)
                self._splits[word] = max(
                    (s for s in splits if self._frequencies[s[1]] and not is_stopword(s[0], "en")),
                    key=lambda split: min(map(self.get_frequency, split)),
                    default=None,
                )
        return self._splits[word]

    def find_compounds(self, word: str) -> list[str]:
        """Return the indexed compounds that end in `word`: `regenwasserpumpe` for `pumpe`."""
        if len(word) < MIN_COMPOUND_PART_LENGTH or COMPOUNDING_LANGUAGES.isdisjoint(self.languages):
            return []
        found = self._index.get_words_with_prefix("reversed", word[::-1], MAX_SCANNED_COMPOUNDS)
        modifiers = [reversed_word[::-1].removesuffix(word) for reversed_word in found]
        modifiers = [modifier for modifier in modifiers if len(modifier) >= 3]
        if len(word) < MIN_UNAMBIGUOUS_HEAD_LENGTH:
            self.prefetch(form for m in modifiers for form in _strip_linking_letter(m))
            modifiers = [
                m for m in modifiers if any(map(self.get_frequency, _strip_linking_letter(m)))
            ]
        compounds = [modifier + word for modifier in modifiers]
        if self.languages[0] in COMPOUNDING_LANGUAGES:  # also those that start with it
            tails = [other.removeprefix(word) for other in self.get_completions(word)]
            tails = [tail for tail in tails if len(tail) >= MIN_COMPOUND_PART_LENGTH]
            self.prefetch(form for tail in tails for form in (tail, tail.removeprefix("s")))
            compounds += [
                word + tail
                for tail in tails
                if self.get_frequency(tail) or self.get_frequency(tail.removeprefix("s"))
            ]
        self.prefetch(compounds)
        return sorted(compounds, key=self.get_frequency, reverse=True)[:MAX_COMPOUNDS]


def _sort_languages(sizes: dict[str, int]) -> list[str]:
    """Order languages by page count. Pages of unknown language count as English."""
    counts = Counter(sizes)
    counts["en"] += counts.pop("", 0)
    languages = [language for language, _ in counts.most_common(MAX_LANGUAGES)]
    return languages if languages[0] == "en" else [*languages, ""]


def _get_form_prefix(word: str, language: str) -> str:
    prefix = get_stem_prefix(word, language) if has_stemmer(language) else ""
    return prefix if len(prefix) >= MIN_STEM_PREFIX_LENGTH else ""


def _select_forms(word: str, candidates: list[str], language: str) -> tuple[str, ...]:
    stem, *candidate_stems = stem_words([word, *candidates], language)
    # Folding removes accents that these stemmers depend on: información, informaciones.
    other_numbers: tuple[str, ...] = ()
    if language in ("es", "fr", "pt"):
        other_numbers = f"{word}s", f"{word}es", word.removesuffix("s").removesuffix("e")
    forms = [
        form
        for form, form_stem in zip(candidates, candidate_stems, strict=True)
        if form != word and (form_stem == stem or form in other_numbers)
    ]
    return tuple(forms[:MAX_FORMS])


def _strip_linking_letter(modifier: str) -> tuple[str, ...]:
    """Return `modifier` with and without the letter that may join it: Arbeit-s-zeit."""
    return (modifier, modifier[:-1]) if modifier[-1] in "sne" else (modifier,)
