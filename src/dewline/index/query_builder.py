"""Translates query plans to tantivy queries, for one commit of one index."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import batched

from msgspec import Struct
from msgspec.structs import replace
from tantivy import FieldType, Occur, Query, Schema, Searcher

from dewline.index.plan import (
    TEXT_FIELDS,
    Disjunction,
    FieldWeights,
    Filters,
    QueryPlan,
    TagFilter,
    Term,
    Words,
    compute_idf,
)
from dewline.index.schema import EVERY_ENTRY, EXPIRING

# A term's second-best spelling adds this fraction of its score, which approximates BM25 with
# all spellings counted as one word.
SPELLING_TIE_BREAKER = 0.3
# Relative to the spelling that was typed.
FORM_WEIGHT, VARIANT_WEIGHT, RARE_COMPLETION_WEIGHT = 0.95, 0.8, 0.7
MAX_UNION_POSTINGS = 6000  # above this, a term's spellings are scored outside any union
COMMON_TERM_FREQUENCY = 20_000  # entries
MAX_COMMON_TERM_FORMS = 2  # forms of a common term that score
MIN_TERM_SET_SIZE = 1000  # a term set query takes a millisecond to set up
MAX_NESTING = 4

_TITLE_FIELD = {"title": 1.0}


class _WordQuery(Struct, gc=False):
    """A query for one word or phrase in one field."""

    query: Query
    local_idf: float
    max_frequency: int  # entries

    def apply_weight(self, weight: float) -> Query:
        """Return a query that scores by `weight` in place of this index's own IDF."""
        return Query.boost_query(self.query, weight / self.local_idf)


class QueryBuilder:
    def __init__(
        self, searcher: Searcher, schema: Schema, positional_fields: Collection[str] = ()
    ) -> None:
        """In other fields than `positional_fields`, a phrase matches its words in any order."""
        self._schema, self._positional_fields = schema, positional_fields
        self.get_frequency = lru_cache(maxsize=50_000)(searcher.doc_freq)
        # One search needs each of these several times.
        self._get_spelling_queries = lru_cache(maxsize=256)(self._build_spelling_queries)
        self._get_term_query = lru_cache(maxsize=256)(self._build_term_query)
        self._get_word_query = lru_cache(maxsize=10_000)(self._build_word_query)
        self._get_key_query = lru_cache(maxsize=4096)(self._build_key_query)
        self.entry_count = self.get_frequency("tag", EVERY_ENTRY)  # includes deleted entries

    def match_clauses(self, clauses: Sequence[Disjunction]) -> Query:
        return build_intersection([build_union(map(self._get_term_query, c)) for c in clauses])

    def match_common_clauses(self, clauses: Sequence[Disjunction]) -> Query | None:
        """Match only the main forms if every clause has a common term; otherwise return None."""
        if not (clauses and all(any(map(self.is_common, clause)) for clause in clauses)):
            return None
        return build_intersection([build_union(map(self.match_main_form, c)) for c in clauses])

    def match_partly(self, plan: QueryPlan, *, scored: bool) -> Query:
        """Match the entries that pass the filters of `plan`, and have any of its terms."""
        if required := plan.filters.required:  # these are among the terms, so they alone decide
            query = _remove_score(self.match_clauses(required))
            query = add_scores(query, [self._match_any_term(plan.content_terms)] if scored else [])
        else:
            query = self._match_any_term(plan.content_terms)
        return self.apply_filters(query, plan.filters, required)

    def match_main_form(self, term: Term) -> Query:
        """Match a common term in one form and in `body` only, which is several times faster."""
        if not self.is_common(term):
            return self._get_term_query(term)
        form = term.words[0]
        if self.get_frequency("body", form) < COMMON_TERM_FREQUENCY // 10:
            form = max(term.forms, key=lambda other: self.get_frequency("body", other))
        found = self._get_word_query("body", (form,))
        return found.apply_weight(term.weight) if found else Query.empty_query()

    def match_keys(self, keys: Sequence[int]) -> Query:
        if len(keys) > MIN_TERM_SET_SIZE:
            return _remove_score(Query.term_set_query(self._schema, "key", keys))
        return _remove_score(build_union(map(self._get_key_query, keys)))

    def match_value(self, field: str, value: str) -> Query:
        return Query.term_query(self._schema, field, value, "basic")

    def match_similar_value(self, field: str, value: str) -> Query:
        """Match values within one edit of `value`."""
        return Query.fuzzy_term_query(self._schema, field, value, 1)

    def is_common(self, term: Term) -> bool:
        if self.entry_count <= COMMON_TERM_FREQUENCY or len(term.words) > 1 or term.in_title:
            return False
        forms = (*term.words, *term.forms)
        return any(self.get_frequency("body", form) > COMMON_TERM_FREQUENCY for form in forms)

    def drop_rare_forms(self, term: Term) -> Term:
        """Simplify a common term for scoring: at its low weight, rare forms do not matter."""
        if not self.is_common(term):
            return term
        return Term(term.words, term.weight, term.forms[:MAX_COMMON_TERM_FORMS])

    def build_scorers(self, terms: Iterable[Term], *field_groups: FieldWeights) -> list[Query]:
        """Return the optional queries that score `terms`, for `add_scores`.

        A term's score is the sum over `field_groups`, and its best match within each group.
        """
        rare, frequent = [], []
        for term in terms:
            for fields in field_groups:
                queries = self._match_spellings(term, fields)
                if self.count_postings(term, fields) >= MAX_UNION_POSTINGS:
                    frequent += queries
                elif queries:
                    rare.append(_build_dismax(queries))
        return [build_union(rare), *frequent] if rare else frequent

    def count_postings(self, term: Term, fields: FieldWeights) -> int:
        """Return an upper bound on the entries that have a listed spelling of `term`."""
        term = _remove_position(term)
        return sum(self._get_spelling_queries(term, *field)[1] for field in fields.items())

    def apply_filters(
        self, query: Query, filters: Filters, satisfied: Collection[Disjunction] = ()
    ) -> Query:
        """Restrict `query`, whose matches are known to satisfy the clauses in `satisfied`.

        Conditions that exclude no entry are omitted, to keep the query flat.
        """
        excluded_counts = {
            (field, value): self.get_frequency(field, value)
            for field, values in filters.excluded_tags
            for value in values
        }
        if self.entry_count in excluded_counts.values():  # such as `-site:` for the only site
            return Query.empty_query()
        clauses = (clause for clause in filters.required if clause not in satisfied)
        required = [_remove_score(self.match_clauses([clause])) for clause in clauses]
        required += map(self._match_tags, filters.required_tags)
        if filters.links_under:
            links = build_union(map(self._match_link_prefix, filters.links_under))
            required.append(_remove_score(links))
        if filters.after is not None or filters.before is not None:
            required.append(self._match_range("date", filters.after, filters.before))
        excluded = list(map(self._get_term_query, filters.excluded))
        excluded += [self.match_value(*tag) for tag, count in excluded_counts.items() if count]
        if filters.excluded_keys:
            excluded.append(self.match_keys(filters.excluded_keys))
        if self.get_frequency("tag", EXPIRING):
            excluded.append(self._match_range("until", None, filters.now))
        if not required and not excluded:
            return query
        return Query.boolean_query(
            [(Occur.Must, part) for part in (query, *required)]
            + [(Occur.MustNot, part) for part in excluded]
        )

    def _match_any_term(self, terms: Sequence[Term]) -> Query:
        if any(map(self.is_common, terms)):
            # tantivy skips blocks that cannot reach the top only in a union of plain words.
            terms = [replace(term, foreign_forms=()) for term in terms]
        queries = []
        for term in terms:
            if self.is_common(term):
                queries.append(self.match_main_form(term))
            else:
                queries += self._match_spellings(term, TEXT_FIELDS)
        return build_union(queries)

    def _build_term_query(self, term: Term) -> Query:
        return _build_dismax(self._match_spellings(term, get_match_fields(term)))

    def _match_spellings(self, term: Term, fields: FieldWeights) -> list[Query]:
        term = _remove_position(term)
        return [
            query
            for field in fields.items()
            for query in self._get_spelling_queries(term, *field)[0]
        ]

    def _build_spelling_queries(
        self, term: Term, field: str, field_weight: float
    ) -> tuple[list[Query], int]:
        """Return a query for each spelling of `term` in `field`, and their number of postings."""
        weight = term.weight * field_weight
        foreign_forms = dict(term.foreign_forms)
        queries, posting_count = [], 0
        for words in term.get_spellings():
            if not (found := self._get_word_query(field, words)):
                continue
            factor = VARIANT_WEIGHT if words in term.variants else FORM_WEIGHT
            query = found.apply_weight(weight * (1 if words == term.words else factor))
            # Only the page index, which is the one with positions, has language tags.
            if self._positional_fields and (languages := foreign_forms.get(words[0])):
                tags = tuple(f"lang:{language}" for language in languages)
                query = build_intersection([query, self._match_tags(("tag", tags))])
            queries.append(query)
            posting_count += found.max_frequency
        if term.is_prefix and (completions := self._match_completions(field, term.words)):
            queries.append(Query.const_score_query(completions, weight * RARE_COMPLETION_WEIGHT))
        return queries, posting_count

    def _build_word_query(self, field: str, words: Words) -> _WordQuery | None:
        """Return None if nothing can match."""
        frequencies = [self.get_frequency(field, word) for word in words]
        if not all(frequencies):
            return None
        if len(words) > 1 and field in self._positional_fields:
            query = Query.phrase_query(self._schema, field, list(words))
        else:
            queries = [Query.term_query(self._schema, field, word, "freq") for word in words]
            query = build_intersection(queries)
        local_idf = sum(compute_idf(frequency, self.entry_count) for frequency in frequencies)
        return _WordQuery(query, local_idf, min(frequencies))

    def _match_completions(self, field: str, words: Words) -> Query | None:
        if len(words) == 1:
            if field != ("body" if self._positional_fields else "heading"):  # each takes 0.2 ms
                return None
            return Query.fuzzy_term_query(self._schema, field, words[0], 0, prefix=True)
        if field not in self._positional_fields:
            return None
        return Query.phrase_prefix_query(self._schema, field, list(words))

    def _build_key_query(self, key: int) -> Query:
        return Query.term_query(self._schema, "key", key, "basic")

    def _match_tags(self, tags: TagFilter) -> Query:
        field, values = tags
        present = (value for value in values if self.get_frequency(field, value))
        return _remove_score(build_union(self.match_value(field, value) for value in present))

    def _match_link_prefix(self, prefix: str) -> Query:
        literal = re.sub(r"[^\w/]", lambda sign: f"\\x{ord(sign[0]):02x}", prefix)
        return Query.regex_query(self._schema, "link", f"{literal}([/?].*)?")

    def _match_range(self, field: str, start: float | None, end: float | None) -> Query:
        low, high = int(-(2**62) if start is None else start), int(2**62 if end is None else end)
        query = Query.range_query(self._schema, field, FieldType.Integer, low, high, True, False)
        return _remove_score(query)


def get_match_fields(term: Term) -> FieldWeights:
    """Return the fields of which one must contain `term` for a page to match."""
    return _TITLE_FIELD if term.in_title else TEXT_FIELDS


def add_scores(query: Query, scorers: Sequence[Query]) -> Query:
    """Return a query for the matches of `query`, with the scores of `scorers` added.

    To score one entry, a tantivy union scores all of the next 4,096, which dominates a search for
    a common word. A scorer that is nested on its own skips directly to the entry.
    """
    if len(scorers) > MAX_NESTING:
        # Each level copies the levels below, so long lists are nested in separate groups.
        everything = _remove_score(Query.all_query())
        groups = batched(scorers, MAX_NESTING, strict=False)
        return build_intersection([query, *(add_scores(everything, group) for group in groups)])
    for scorer in scorers:
        query = Query.boolean_query([(Occur.Must, query), (Occur.Should, scorer)])
    return query


def build_union(queries: Iterable[Query]) -> Query:
    clauses = [(Occur.Should, query) for query in queries]
    if len(clauses) > 1:
        return Query.boolean_query(clauses)
    return clauses[0][1] if clauses else Query.empty_query()


def build_intersection(queries: Sequence[Query]) -> Query:
    if len(queries) > 1:
        return Query.boolean_query([(Occur.Must, query) for query in queries])
    return queries[0] if queries else Query.all_query()


def _build_dismax(queries: Sequence[Query]) -> Query:
    if len(queries) < 2:
        return build_union(queries)
    return Query.disjunction_max_query(queries, SPELLING_TIE_BREAKER)


def _remove_position(term: Term) -> Term:
    """Make a scoring term equal to the same term in a clause, so that they share cache entries."""
    return replace(term, position=0) if term.position else term


def _remove_score(query: Query) -> Query:
    return Query.const_score_query(query, 0.0)
