"""Retrieves the pages to rank: the best by text, and those that other signals add."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from dewline.arrays import select_top
from dewline.index.plan import Filters, QueryPlan, SearchHits, SortOrder, Term
from dewline.linkgraph.expertrank import TopicScores, compute_expertrank
from dewline.search.context import PageHit, SearchContext

MIN_FULL_MATCHES = 20  # with fewer, partial matches follow them
EXTRA_CANDIDATE_COUNT = 25  # pages added by each of names and other sites
LINKED_CANDIDATE_COUNT = 10  # pages added by each of anchors and experts
MAX_INTEREST_TERMS = 12
PHRASE_CANDIDATE_COUNT = 5
MAX_MATCHES_FOR_PHRASE_SEARCH = 5000
CROWDING_FRACTION = 0.8  # of the candidates, from one site
RETRY_FACTORS = (1, 5, 50)
MIN_VISIBLE_FRACTION = 0.75


class CandidateSet(Struct):
    total: int
    hits: list[PageHit]  # by text score, best first
    scores: dict[int, float]
    full_matches: set[int]  # keys
    includes_partial: bool  # whether pages with only some of the words are results
    is_complete: bool  # whether `hits` has every match

    @property
    def stale_keys(self) -> tuple[int, ...]:
        """Matches that the index still has, but that are no longer visible."""
        return tuple(self.scores.keys() - {hit.key for hit in self.hits})


def retrieve_full_matches(
    context: SearchContext, plan: QueryPlan, size: int, order: SortOrder
) -> CandidateSet:
    """Retrieve `size` pages, or more if many of those in the index have been withdrawn."""
    for factor in RETRY_FACTORS:
        candidates = _load_candidates(context, context.index.match_all(plan, size * factor, order))
        if candidates.is_complete or len(candidates.hits) >= MIN_VISIBLE_FRACTION * size:
            break
    candidates.full_matches = {hit.key for hit in candidates.hits}
    return candidates


def add_partial_matches(
    context: SearchContext, plan: QueryPlan, full: CandidateSet, size: int, order: SortOrder
) -> CandidateSet:
    """Return `full` with the pages that have only some of the words, if it is small."""
    # Sorting by date would mix partial matches in among the full ones.
    if full.total >= (1 if order == "date" else MIN_FULL_MATCHES) or not can_match_partly(plan):
        return full
    for factor in RETRY_FACTORS:
        partial = context.index.match_any(plan, size * factor, order)
        top = list((full.scores | dict(partial.top)).items())
        candidates = _load_candidates(context, SearchHits(max(partial.total, len(top)), top))
        if candidates.is_complete or len(candidates.hits) >= MIN_VISIBLE_FRACTION * size:
            break
    return replace(candidates, full_matches=full.full_matches, includes_partial=True)


def _load_candidates(context: SearchContext, matches: SearchHits) -> CandidateSet:
    scores = dict(matches.top)
    hits = context.load_hits(scores)
    total = matches.total - (len(scores) - len(hits))
    return CandidateSet(total, hits, scores, set(), False, matches.total <= len(scores))


def can_match_partly(plan: QueryPlan) -> bool:
    return len(plan.clauses) > 1 or any(len(plan.content_terms) > len(c) for c in plan.clauses)


def score_topic(
    context: SearchContext, hits: Sequence[PageHit], scores: dict[int, float]
) -> tuple[TopicScores, list[PageHit]] | None:
    """Run ExpertRank on `hits`. Return its scores, and those of `hits` that are in the graph."""
    if context.graph is None:
        return None
    nodes = context.graph.get_nodes([hit.key for hit in hits])
    hits = [hit for hit, node in zip(hits, nodes.tolist(), strict=True) if node >= 0]
    if not hits:
        return None
    relevance = np.array([scores[hit.key] for hit in hits])
    relevance = (relevance / (relevance.max() or 1)) ** 2
    return compute_expertrank(context.graph, nodes[nodes >= 0], relevance), hits


def find_cited_pages(context: SearchContext, topic: TopicScores | None) -> list[int]:
    """Return the pages that the topic's experts cite most."""
    if not (topic and context.graph):
        return []
    popularity = topic.popularity
    best = select_top(popularity.external + popularity.internal, LINKED_CANDIDATE_COUNT)
    keys: list[int] = context.graph.ids[popularity.nodes[best]].tolist()
    return keys


def find_underrepresented_pages(
    context: SearchContext, plan: QueryPlan, candidates: CandidateSet, boosted: Sequence[str]
) -> list[int]:
    """Return the best matches of boosted sites, and of other sites if one site dominates."""
    filters, variants = plan.filters, []
    for owner, count in Counter(hit.owner for hit in candidates.hits).most_common(1):
        if count > CROWDING_FRACTION * len(candidates.hits):
            excluded_tags = (*filters.excluded_tags, ("site", (owner,)))
            variants.append(replace(filters, excluded_tags=excluded_tags))
    if sites := (*boosted, *(h for h, site in context.settings.site.items() if site.boost > 1)):
        variants.append(replace(filters, required_tags=(*filters.required_tags, ("site", sites))))
    match = context.index.match_any if candidates.includes_partial else context.index.match_all
    return [
        key
        for variant in variants
        for key in match(replace(plan, filters=variant), EXTRA_CANDIDATE_COUNT).keys
    ]


def find_anchor_matches(context: SearchContext, plan: QueryPlan) -> list[int]:
    """Return the pages whose anchor text has all the words."""
    if not plan.clauses:
        return []
    return context.anchors.match_all(to_anchor_plan(plan), LINKED_CANDIDATE_COUNT).keys


def find_phrase_matches(
    context: SearchContext, plan: QueryPlan, candidates: CandidateSet, words: Sequence[str]
) -> list[int]:
    """Return the best pages that have the query's `words` as a phrase, if that is cheap."""
    if len(plan.terms) < 2 or candidates.total > MAX_MATCHES_FOR_PHRASE_SEARCH:
        return []
    phrase_plan = QueryPlan(clauses=((Term(tuple(words)),),), filters=plan.filters)
    return context.index.match_all(phrase_plan, PHRASE_CANDIDATE_COUNT).keys


def find_interest_matches(
    context: SearchContext, plan: QueryPlan, interests: Sequence[Term]
) -> list[int]:
    """Return the best matches that also have some of `interests`."""
    narrowed = replace(plan, clauses=(*plan.clauses, tuple(interests[:MAX_INTEREST_TERMS])))
    return context.index.match_all(narrowed, 2 * EXTRA_CANDIDATE_COUNT).keys


def to_anchor_plan(plan: QueryPlan) -> QueryPlan:
    """Adapt `plan` to the anchor index, whose entries have no title, site, kind or date."""
    return replace(plan, filters=Filters(), boost_fields={})
