"""The queries that a shard accepts, and its responses.

A plan carries each term's weight, computed from the statistics of all shards together, so that
scores from different shards are comparable.
"""

from math import log
from typing import Literal

from msgspec import Struct

FieldWeights = dict[str, float]
SortOrder = Literal["relevance", "date"]
MatchOrder = SortOrder | Literal["key"]  # by key is the cheapest, for callers that only count
Words = tuple[str, ...]  # consecutive folded words

# Together these hold every word of a page. `rest` is boilerplate, IDs and parts of identifiers.
TEXT_FIELDS: FieldWeights = {"body": 1.0, "rest": 0.15}
MIN_QUESTION_TERMS = 4  # a query this long is treated as a question
WHOLE_PAGE = -1  # in place of a section index


class Term(Struct, frozen=True, cache_hash=True):
    """A word or a phrase, with every other spelling that matches it."""

    words: Words
    weight: float = 1.0
    forms: tuple[str, ...] = ()  # inflections in the collection's main language, and completions
    # (inflection, languages): each matches only in pages of those languages.
    foreign_forms: tuple[tuple[str, tuple[str, ...]], ...] = ()
    variants: tuple[Words, ...] = ()  # synonyms, compounds, and joined or split spellings
    is_prefix: bool = False  # every completion of the last word matches, not only `forms`
    in_title: bool = False
    is_stopword: bool = False  # counts for proximity, but neither matches nor scores
    position: int = 0  # in the query

    def get_spellings(self, language: str | None = None) -> list[Words]:
        """Return the spellings that match in a page of `language`, or in any page if None."""
        foreign = (
            form for form, codes in self.foreign_forms if language is None or language in codes
        )
        return [self.words, *zip((*self.forms, *foreign), strict=True), *self.variants]


Disjunction = tuple[Term, ...]  # satisfied by any one of its terms
TagFilter = tuple[str, tuple[str, ...]]  # a field, and values of which a page has at least one


class Filters(Struct, frozen=True, kw_only=True):
    """Conditions that do not affect scores."""

    required: tuple[Disjunction, ...] = ()
    excluded: tuple[Term, ...] = ()
    required_tags: tuple[TagFilter, ...] = ()
    excluded_tags: tuple[TagFilter, ...] = ()
    excluded_keys: tuple[int, ...] = ()
    links_under: tuple[str, ...] = ()  # the page links to one of these URL prefixes
    after: float | None = None
    before: float | None = None
    now: float = 0.0  # pages whose `unavailable_after` is earlier are excluded


class QueryPlan(Struct, frozen=True, kw_only=True):
    clauses: tuple[Disjunction, ...] = ()  # a full match satisfies all of these
    terms: tuple[Term, ...] = ()  # these score, and any one of them makes a partial match
    boost_fields: FieldWeights = {}  # fields that add to a full match's score in `TEXT_FIELDS`
    filters: Filters = Filters()

    @property
    def is_question(self) -> bool:
        return len(self.content_terms) >= MIN_QUESTION_TERMS

    @property
    def content_terms(self) -> list[Term]:
        return [term for term in self.terms if not term.is_stopword]


class TermStatistics(Struct):
    page_count: int = 0
    private_page_count: int = 0
    languages: dict[str, int] = {}  # page counts
    frequencies: dict[str, int] = {}  # page counts; 1 for a word that is only in `rest`
    words_by_prefix: dict[str, list[str]] = {}


class SearchHits(Struct):
    total: int = 0
    top: list[tuple[int, float]] = []  # (key, score or sort value), best first

    @property
    def keys(self) -> list[int]:
        return [key for key, _ in self.top]


SectionScore = tuple[int, int, float]  # page key, section index or `WHOLE_PAGE`, score


class SectionHits(Struct):
    top: list[SectionScore] = []  # highest first
    section_counts: dict[int, int] = {}  # by key, for the requested pages that have sections


def compute_idf(frequency: int, entry_count: int) -> float:
    """Return BM25's inverse document frequency, exactly as tantivy computes it."""
    return log(1 + (max(entry_count - frequency, 0) + 0.5) / (frequency + 0.5))
