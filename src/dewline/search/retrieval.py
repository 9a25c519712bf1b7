"""The first stage of a search: from the query to candidates, relaxing it if too little matches."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from dewline.index.plan import QueryPlan, SortOrder
from dewline.search.candidates import (
    MIN_FULL_MATCHES,
    CandidateSet,
    add_partial_matches,
    can_match_partly,
    find_anchor_matches,
    retrieve_full_matches,
)
from dewline.search.context import SearchContext
from dewline.search.names import NameMatches, find_name_matches
from dewline.search.query_parser import Clause, ParsedQuery, Phrase, parse_query
from dewline.search.query_planner import build_query_plan
from dewline.search.ranker import get_boost_fields
from dewline.search.section_scores import SectionScores
from dewline.search.spelling import MAX_TYPO_FREQUENCY, check_spelling, correct_to_name

MIN_WORD_PART_LENGTH = 3


class Retrieval(Struct):
    query: ParsedQuery  # the one that ran
    plan: QueryPlan
    candidates: CandidateSet
    names: NameMatches
    suggestion: str | None = None
    corrected: str | None = None


class Retriever:
    def __init__(
        self, context: SearchContext, size: int, order: SortOrder, hidden_sites: Sequence[str]
    ) -> None:
        """`size` is the number of candidates to retrieve."""
        self._context, self._size, self._order = context, size, order
        self._hidden_sites = hidden_sites

    def retrieve(self, query: ParsedQuery) -> Retrieval:
        """Try the query as typed, then with typos corrected, then its words, then their parts."""
        retrieval = self._retrieve_full_matches(query)
        if corrected := correct_to_name(self._context, query, retrieval.names):
            if self._has_short_full_match(retrieval):
                retrieval.suggestion = corrected
            else:
                retrieval = self._retrieve_corrected(query, corrected, corrected)
        elif retrieval.candidates.total <= MAX_TYPO_FREQUENCY and not self._has_exact_name(
            retrieval
        ):
            retrieval = self._correct_spelling(retrieval)
        self._add_partial_matches(retrieval)
        if not retrieval.candidates.hits and not self._has_exact_name(retrieval):
            clauses = [
                part for clause in retrieval.query.clauses for part in self._split_clause(clause)
            ]
            if clauses != retrieval.query.clauses:
                split = self._retrieve_full_matches(replace(retrieval.query, clauses=clauses))
                retrieval = replace(retrieval, plan=split.plan, candidates=split.candidates)
                self._add_partial_matches(retrieval)
        return retrieval

    def count_results(self, query: ParsedQuery) -> int:
        """Count the results of a correctly spelled `query`, before any are collapsed."""
        context = self._context
        plan = build_query_plan(context, query, self._hidden_sites)
        matches = context.index.match_all(plan, self._size, "key")
        if matches.total < MIN_FULL_MATCHES and can_match_partly(plan):
            matches = context.index.match_any(plan, self._size, "key")
        if matches.total > self._size:
            return matches.total
        others = list(set(find_anchor_matches(context, plan)).difference(matches.keys))
        allowed = context.index.filter_matching(QueryPlan(filters=plan.filters), others)
        return len(context.load_hits([*matches.keys, *allowed]))

    def _retrieve_full_matches(self, query: ParsedQuery) -> Retrieval:
        context = self._context
        plan = build_query_plan(context, query, self._hidden_sites)
        plan = replace(plan, boost_fields=get_boost_fields())
        order = self._order if plan.terms else "date"
        candidates = retrieve_full_matches(context, plan, self._size, order)
        return Retrieval(query, plan, candidates, find_name_matches(context, query))

    def _add_partial_matches(self, retrieval: Retrieval) -> None:
        retrieval.candidates = add_partial_matches(
            self._context, retrieval.plan, retrieval.candidates, self._size, self._order
        )

    def _has_exact_name(self, retrieval: Retrieval) -> bool:
        return bool(self._context.load_hits(retrieval.names.exact_keys))

    def _has_short_full_match(self, retrieval: Retrieval) -> bool:
        """Return whether some page has all the words, other than by chance of its length."""
        sections = SectionScores(self._context, retrieval.plan)
        sections.score_text(list(retrieval.candidates.full_matches), per_page=1)
        return not retrieval.candidates.full_matches <= sections.long_pages

    def _correct_spelling(self, retrieval: Retrieval) -> Retrieval:
        context, has_matches = self._context, bool(retrieval.candidates.hits)
        spelling = check_spelling(context, retrieval.query, has_matches)
        if spelling is None:
            return retrieval
        if spelling.corrected and not has_matches:
            return self._retrieve_corrected(
                retrieval.query, spelling.corrected, spelling.suggestion
            )
        if spelling.corrected:  # the exact matches stay first; the corrected ones follow as partial
            plan = build_query_plan(context, parse_query(spelling.corrected, now=context.now))
            terms = tuple(dict.fromkeys((*retrieval.plan.terms, *plan.terms)))
            retrieval.plan = replace(retrieval.plan, terms=terms)
        return replace(retrieval, suggestion=spelling.suggestion)

    def _retrieve_corrected(self, query: ParsedQuery, corrected: str, suggestion: str) -> Retrieval:
        is_prefix = query.is_typing or query.is_prefix
        query = parse_query(corrected, now=self._context.now, prefix=is_prefix)
        return replace(
            self._retrieve_full_matches(query), suggestion=suggestion, corrected=corrected
        )

    def _split_clause(self, clause: Clause) -> list[Clause]:
        """Return a clause for each part of an identifier or compound word."""
        phrase = clause.phrases[0]
        if len(clause.phrases) > 1 or clause.required:
            return [clause]
        parts = phrase.camel_case_parts or phrase.words
        if len(parts) == 1 and (split := self._context.vocabulary.split_word(parts[0])):
            parts = split if min(map(len, split)) >= MIN_WORD_PART_LENGTH else parts
        phrases = [Phrase((word,)) for word in parts]
        phrases[-1] = replace(phrases[-1], is_prefix=phrase.is_prefix)
        return [Clause((phrase,)) for phrase in phrases]
