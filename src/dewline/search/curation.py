"""The operator's synonyms and pinned results, from `[search]` in the settings."""

from collections.abc import Iterator, Sequence
from itertools import permutations

from dewline.analysis.analyzer import tokenize
from dewline.index.plan import Words
from dewline.model.settings import Search
from dewline.search.query_parser import ParsedQuery

MAX_SYNONYM_CLAUSES = 4


class Curation:
    def __init__(self, settings: Search) -> None:
        if isinstance(settings.synonyms, dict):
            pairs = [(a, b) for a, others in settings.synonyms.items() for b in _to_tuple(others)]
        else:
            pairs = [pair for group in settings.synonyms for pair in permutations(group, 2)]
        self._synonyms: dict[Words, list[Words]] = {}
        for term, synonym in pairs:
            if words := tuple(tokenize(synonym)):
                self._synonyms.setdefault(tuple(tokenize(term)), []).append(words)
        self._pins = {tuple(tokenize(q)): _to_tuple(urls) for q, urls in settings.pins.items()}

    def find_synonyms(self, query: ParsedQuery) -> Iterator[tuple[Sequence[Words], Words]]:
        """Yield (consecutive phrases of `query`, a synonym that satisfies each of them)."""
        if not self._synonyms:
            return
        phrases = [phrase.words for clause in query.clauses for phrase in clause.phrases]
        for start in range(len(phrases)):
            for end in range(start + 1, min(start + MAX_SYNONYM_CLAUSES, len(phrases)) + 1):
                span = phrases[start:end]
                for synonym in self._synonyms.get(sum(span, ()), ()):
                    yield span, synonym

    def get_pinned_urls(self, query: ParsedQuery) -> tuple[str, ...]:
        return self._pins.get(tuple(tokenize(query.plain_text)), ()) if self._pins else ()


def _to_tuple(values: str | tuple[str, ...]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else values
