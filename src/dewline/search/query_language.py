"""Decides which language's stopwords apply to a query, in a multilingual collection."""

from collections.abc import Iterable

from dewline.analysis.stopwords import is_stopword
from dewline.index.plan import Filters, QueryPlan, Term
from dewline.search.context import SearchContext
from dewline.search.query_parser import ParsedQuery

DOMINANT_LANGUAGE_FRACTION = 0.9  # with this many pages in one language, queries are in it too
RARE_WORD_COUNT = 2  # the pages with this many of the query's rarest words decide its language


class QueryLanguage:
    def __init__(self, context: SearchContext, query: ParsedQuery) -> None:
        self._index, self._vocabulary, self._query = context.index, context.vocabulary, query
        self.candidates = query.required_filters.get("lang") or context.vocabulary.languages
        self._rare_word_page_counts: dict[tuple[str, ...], int] = {}

    def is_stopword(self, word: str) -> bool:
        """Return True for `war` in `Goethe war Dichter`, and False for it in `trade war`."""
        main_language, languages = self.candidates[0], self._get_stopword_languages(word)
        if not languages:
            return False
        if main_language in languages and (
            main_language == "en"
            or self.count_pages(languages)
            >= DOMINANT_LANGUAGE_FRACTION * self.count_pages(self.candidates)
        ):
            return True
        if self.is_mostly_outside(word, languages):
            return False
        if "en" in languages:  # English stopwords are seldom content words of another language
            return True
        return self._count_rare_word_pages(languages) >= self._count_rare_word_pages(()) / 2

    def is_mostly_outside(self, word: str, languages: Iterable[str]) -> bool:
        """Return whether most pages with `word` must be in other languages than `languages`."""
        return self._vocabulary.get_frequency(word) > 2 * self.count_pages(languages)

    def count_pages(self, languages: Iterable[str]) -> int:
        return sum(self._vocabulary.language_sizes.get(language, 0) for language in languages)

    def _get_stopword_languages(self, word: str) -> tuple[str, ...]:
        return tuple(language for language in self.candidates if is_stopword(word, language))

    def _count_rare_word_pages(self, languages: tuple[str, ...]) -> int:
        """Count the pages in `languages`, or in any if empty, with one of the rarest words."""
        if languages not in self._rare_word_page_counts:
            get_frequency = self._vocabulary.get_frequency
            words = {w for w in self._query.words if not self._get_stopword_languages(w)}
            rarest = sorted(filter(get_frequency, sorted(words)), key=get_frequency)
            tags = tuple(f"lang:{language}" for language in languages)
            plan = QueryPlan(
                clauses=(tuple(Term((word,)) for word in rarest[:RARE_WORD_COUNT]),),
                filters=Filters(required_tags=(("tag", tags),) if tags else ()),
            )
            self._rare_word_page_counts[languages] = self._index.match_all(plan, 1, "date").total
        return self._rare_word_page_counts[languages]
