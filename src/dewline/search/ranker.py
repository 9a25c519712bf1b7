"""Ranks pages and their sections. A score is a sum of named components, so it can be explained."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise, product
from math import exp, log

import numpy as np
from msgspec import Struct

from dewline.analysis.analyzer import is_unspaced
from dewline.arrays import Flags, Scores, select_top
from dewline.index.dictionary import SIMILAR_NAME_QUALITY
from dewline.index.entries import get_site_filters
from dewline.index.plan import TEXT_FIELDS, WHOLE_PAGE, FieldWeights, QueryPlan, Term
from dewline.linkgraph.expertrank import TopicScores
from dewline.model.states import Kind
from dewline.model.units import DAY
from dewline.search.candidates import CandidateSet, to_anchor_plan
from dewline.search.context import PageHit, SearchContext
from dewline.search.keywords import extract_keywords
from dewline.search.names import NameMatches
from dewline.search.personalization import SiteProfile, compute_ambiguity
from dewline.search.section_scores import SectionScores
from dewline.urls.normalize import get_host, strip_scheme_and_www

# One set for every collection. The first group is in BM25 units, scaled so that the best sum is 1.
WEIGHTS = {
    "text": 1.0,
    "title": 0.2,
    "url": 0.15,
    "section": 0.5,  # the best section's score replaces this fraction of the page's
    "closeness": 0.15,
    "anchors": 0.4,
    # Each of the rest multiplies a signal between 0 and 1.
    "name": 1.5,
    "topic words": 0.55,
    "meaning": 5.0,
    "authority": 0.08,
    "experts": 0.6,
    "recency": 0.25,
    "interests": 1.5,
    "neighbourhood": 0.8,
    # These only reorder the pages of one site.
    "own anchors": 0.2,
    "own experts": 0.4,
    "own links": 0.05,
}
PAGE_NAME_FACTOR = 1.25  # a page's title outranks an equal heading within another page
SECTION_NAME_WEIGHT = 3.0  # in choosing among one page's sections, whose best text score is 1
LISTING_FACTOR = 0.4
BOOST_FACTOR = 2.0
SATURATING_VOTES = 50
EXPERTISE_WEIGHT = 0.6  # for linking to the topic, relative to being cited in it
MIN_EXPERT_SCALE = 0.3  # weaker ExpertRank scores are not scaled up to 1
MIN_SEMANTIC_SIMILARITY = 0.3  # from here, a page matches without any of the words
SEMANTIC_TEMPERATURE = 0.1
MAX_PROXIMITY_TERMS = 30
PROXIMITY_CANDIDATE_COUNT = 15
FEEDBACK_PAGE_COUNT, FEEDBACK_TERM_COUNT = 5, 20
PERSONAL_RELEVANCE_EXPONENT = 0.35  # the sense that a blogger means may be the weaker match
UNCROWDED_RESULT_COUNT = 2  # for one site; each further one is multiplied by CROWDING_FACTOR
CROWDING_FACTOR = 0.7

_HALF_LIVES: dict[str, float] = {Kind.NEWS: 7 * DAY, Kind.BLOG: 90 * DAY}


def get_boost_fields() -> FieldWeights:
    return {field: WEIGHTS[field] for field in ("title", "url")}


class RankedHit(Struct, gc=False):
    hit: PageHit
    score: float
    is_full_match: bool
    index: int = -1  # in the arrays of `Ranker.components`; -1 if it was not ranked
    text_score: float = 0.0


class RankingSignals(Struct, kw_only=True):
    """The inputs of a ranking, besides the text scores of the candidates."""

    names: NameMatches
    is_instant: bool = False  # omit the signals that need further index queries
    topic: TopicScores | None = None
    profile: SiteProfile | None = None
    boosted_sites: Sequence[str] = ()
    anchor_matches: Sequence[int] = ()  # pages whose anchor text has all the words
    phrase_matches: Sequence[int] = ()  # pages that have the query as a phrase
    pinned_keys: Sequence[int] = ()
    semantic_matches: Sequence[
        tuple[int, int, float]
    ] = ()  # (page, section, similarity), best first


class Ranker:
    def __init__(
        self,
        context: SearchContext,
        plan: QueryPlan,
        candidates: CandidateSet,
        hits: list[PageHit],
        signals: RankingSignals,
        sections: SectionScores,
    ) -> None:
        """Score `hits`, and record the scores of their sections in `sections`."""
        self._context, self._plan, self._candidates = context, plan, candidates
        self._hits, self._signals, self._sections = hits, signals, sections
        self._keys = [hit.key for hit in hits]
        self._is_listing = np.array([hit.is_listing for hit in hits], bool)
        self.components: dict[str, Scores] = {}
        self._site_internal: dict[str, Scores] = {}
        self._add_text()
        self._add_names()
        if signals.semantic_matches:
            self._add_semantic()
        elif self._plan.is_question and not signals.is_instant:
            self._add_feedback()
        relevance = self._sum_components()
        relevance /= relevance.max(initial=0) or 1
        self._add_links(relevance)
        self._add_recency(relevance)
        if signals.profile:
            self._add_personalization(signals.profile, relevance)
        self._add_site_structure()
        self._add_multipliers()

    def rank(self) -> list[RankedHit]:
        """Order the results: pinned pages, full matches, then partial matches."""
        scores, is_first = self._sum_components(), self._is_in_first_tier
        order = np.lexsort((-scores, ~is_first))
        indexes = order[self._is_result[order]].tolist()
        if len({self._hits[index].owner for index in indexes}) > 1:
            counts: dict[str, int] = {}
            excess = [0] * len(scores)
            for index in indexes:
                owner = self._hits[index].owner
                count = counts[owner] = counts.get(owner, 0) + 1
                excess[index] = max(count - UNCROWDED_RESULT_COUNT, 0)
            self.components["same site"] = scores * (CROWDING_FACTOR ** np.array(excess) - 1)
            scores = scores + self.components["same site"]
        # The next two components keep scores from rising down the list.
        if (is_later := self._is_result & ~is_first).any():
            self.components["all words"] = is_first * scores[is_later].max()
            scores = scores + self.components["all words"]
        if pinned := self._signals.pinned_keys:
            rank = self._to_column({key: len(pinned) - n for n, key in enumerate(pinned)})
            self.components["pinned"] = rank * (scores.max(initial=0) + 1)
            scores = scores + self.components["pinned"]
        totals, full, text = (
            scores.tolist(),
            self._is_full_match.tolist(),
            self.components["text"].tolist(),
        )
        indexes.sort(key=totals.__getitem__, reverse=True)
        return [RankedHit(self._hits[i], totals[i], full[i], i, text[i]) for i in indexes]

    def explain(self, ranking: Sequence[RankedHit]) -> list[dict[str, float]]:
        """Return each hit's score components. Fields are scored separately only here."""
        keys = [self._keys[ranked.index] for ranked in ranking if ranked.index >= 0]
        components = dict(self.components)
        for field, weight in self._plan.boost_fields.items():
            scores = self._context.index.score_pages(self._plan, keys, {field: weight})
            components[field] = self._to_column(scores) / self._text_scale
            components["text"] = components["text"] - components[field]
        names = [*filter(components.__contains__, WEIGHTS), *sorted(components.keys() - WEIGHTS)]
        return [
            {
                name: value
                for name in (names if ranked.index >= 0 else ())
                if (value := round(float(components[name][ranked.index]), 4))
            }
            for ranked in ranking
        ]

    def _add_text(self) -> None:
        context, plan, candidates, keys = self._context, self._plan, self._candidates, self._keys
        # Retrieval scored the full matches in every field. Other pages still need that.
        scores = {} if candidates.includes_partial else dict(candidates.scores)
        unscored_keys = [key for key in keys if key not in scores]
        scores |= context.index.score_pages(plan, unscored_keys, TEXT_FIELDS | plan.boost_fields)
        text = self._to_column(scores) if plan.terms else np.ones(len(keys))
        section = self._to_column(scores | self._sections.score_text(keys))
        self._classify_matches(scores)
        components = {"text": text, "section": WEIGHTS["section"] * (section - text)}
        if not plan.terms:
            del components["section"]
        elif not self._signals.is_instant:
            anchor_plan = to_anchor_plan(plan)
            anchors = context.anchors.score_pages(anchor_plan, keys, {"body": 1.0})
            components["anchors"] = WEIGHTS["anchors"] * self._to_column(anchors)
            proximity = self._score_proximity(sum(components.values(), np.zeros(len(keys))))
            components["closeness"] = WEIGHTS["closeness"] * self._to_column(proximity)
            page_counts = Counter(hit.owner for hit in self._hits)
            rivals = [hit.key for hit in self._hits if page_counts[hit.owner] > 1]
            internal = context.anchors.score_pages(anchor_plan, rivals, {"rest": 1.0})
            self._site_internal["own anchors"] = self._to_scaled_column(internal)
        self._text_scale = sum(components.values(), np.zeros(len(keys))).max(initial=0) or 1
        self.components = {name: values / self._text_scale for name, values in components.items()}

    def _classify_matches(self, scores: Mapping[int, float]) -> None:
        """Decide which pages are results. `scores` has those that pass the filters."""
        candidates, signals = self._candidates, self._signals
        full = candidates.full_matches | signals.names.exact_keys
        full.update(signals.anchor_matches, signals.phrase_matches, signals.pinned_keys)
        if signals.is_instant:  # these begin with the query
            full.update(key for key, _, q in signals.names.matches if q != SIMILAR_NAME_QUALITY)
        elif not (candidates.includes_partial or candidates.is_complete):
            unknown = [key for key in self._keys if key not in full and scores.get(key)]
            full |= self._context.index.filter_matching(self._plan, unknown)
        self._is_allowed = self._to_mask(scores)
        self._is_full_match = self._to_mask(full) & self._is_allowed
        self._is_result = self._is_full_match.copy()
        self._is_in_first_tier = self._is_full_match
        if candidates.includes_partial:
            self._is_result |= self._to_column(scores) > 0
            if self._plan.is_question:  # a long page has a question's words somewhere by chance
                by_chance = self._sections.long_pages - {key for key, _, _ in signals.names.matches}
                self._is_in_first_tier = self._is_full_match & ~self._to_mask(by_chance)

    def _score_proximity(self, scores: Scores) -> dict[int, float]:
        """Score each two adjacent query words as a phrase, in the pages with the best `scores`."""
        if not (bigrams := tuple(_iter_bigrams(self._plan.terms))):
            return {}
        keys = {self._keys[i] for i in select_top(scores, PROXIMITY_CANDIDATE_COUNT).tolist()}
        keys.update(self._signals.phrase_matches)
        return self._context.index.score_pages(QueryPlan(terms=bigrams), list(keys), {"body": 1.0})

    def _add_names(self) -> None:
        # Squaring separates an exact name from its near matches by more than text scores can.
        matches = [(key, index, quality**2) for key, index, quality in self._signals.names.matches]
        qualities: dict[int, float] = {}
        for key, section_index, quality in matches:
            factor = PAGE_NAME_FACTOR if section_index == WHOLE_PAGE else 1
            qualities[key] = max(qualities.get(key, 0), factor * quality)
        if qualities:
            self._add_component("name", self._to_column(qualities) * ~self._is_listing)
            self._sections.add_signal(matches, SECTION_NAME_WEIGHT)

    def _add_semantic(self) -> None:
        """Fuse the ranked (page, section, similarity) matches of the embedding model."""
        matches = self._signals.semantic_matches
        self._is_result |= self._is_allowed & self._to_mask(
            {key for key, _, similarity in matches if similarity >= MIN_SEMANTIC_SIMILARITY}
        )
        # A smooth maximum, so that several similar sections count for more than one.
        sums: dict[int, float] = {}
        for key, _, similarity in matches:
            sums[key] = sums.get(key, 0.0) + exp(similarity / SEMANTIC_TEMPERATURE)
        by_page = {key: SEMANTIC_TEMPERATURE * log(total) for key, total in sums.items()}
        scores = self._to_column(by_page)
        scores[~self._to_mask(by_page)] = np.mean([*by_page.values()])  # not embedded yet
        self._add_component("meaning", np.maximum(scores, 0))
        self._sections.add_signal(matches, WEIGHTS["meaning"])

    def _add_feedback(self) -> None:
        """Pseudo-relevance feedback. It only reorders: no page matches by these words alone."""
        scores = self._sum_components() * self._is_result
        documents, weights = [], []
        best_indexes = select_top(scores, FEEDBACK_PAGE_COUNT).tolist()
        for index in best_indexes:
            hit = self._hits[index]
            is_short = hit.key not in self._sections.long_pages  # so its lead represents it
            if is_short and (loaded := self._context.load_document(hit)):
                documents.append(loaded.document)
                weights.append(scores[index] ** 4)
        if len(documents) > len(best_indexes) / 2:
            terms = extract_keywords(self._context, documents, FEEDBACK_TERM_COUNT, weights=weights)
            self._add_component("topic words", self._to_scaled_column(self._score_terms(terms)))

    def _add_links(self, relevance: Scores) -> None:
        """Link signals multiply relevance, so that popularity cannot lift an off-topic page."""
        graph, topic = self._context.graph, self._signals.topic
        if graph is None:
            return
        nodes = graph.get_nodes([hit.page_id for hit in self._hits])
        # The longer the query, the more its words matter and the less popularity does.
        scale = relevance * (nodes >= 0) / max(len(self._plan.content_terms) - 1, 1) ** 0.25
        self._add_component("authority", scale * _saturate_scores(graph.votes[nodes]))
        self._site_internal["own links"] = scale * _saturate_scores(graph.within[nodes])
        if topic:
            popularity, own_popularity = map(_scale_to_best, topic.popularity.get_scores(nodes))
            expertise, own_expertise = map(_scale_to_best, topic.expertise.get_scores(nodes))
            self._add_component("experts", scale * (popularity + EXPERTISE_WEIGHT * expertise))
            own_experts = own_popularity + EXPERTISE_WEIGHT * own_expertise
            self._site_internal["own experts"] = scale * own_experts

    def _add_recency(self, relevance: Scores) -> None:
        freshness = {
            hit.key: 0.5 ** (abs(self._context.now - hit.published) / _HALF_LIVES[hit.kind])
            for hit in self._hits
            if hit.published is not None and hit.kind in _HALF_LIVES
        }
        if freshness:
            self._add_component("recency", relevance * self._to_column(freshness))

    def _add_personalization(self, profile: SiteProfile, relevance: Scores) -> None:
        scale = relevance**PERSONAL_RELEVANCE_EXPONENT * compute_ambiguity(self._plan)
        query_words = {words for term in self._plan.terms for words in term.get_spellings()}
        interests = [term for term in profile.interests if term.words not in query_words]
        affinity = self._to_column(self._score_terms(interests)) * self._is_result
        # The site's own pages are the most similar to it, so the scale comes from the others.
        is_own = np.array([profile.site in _get_sites(hit) for hit in self._hits], bool)
        affinity = np.minimum(affinity / (affinity[~is_own].max(initial=0) or 1), 1)
        self._add_component("interests", scale * affinity)
        link_affinity = profile.compute_link_affinity(self._context, self._hits)
        self._add_component("neighbourhood", scale * link_affinity)

    def _add_site_structure(self) -> None:
        """Let internal links permute the scores of a site's pages, but never raise the site."""
        if not self._site_internal:
            return
        scores = self._sum_components()
        preference = scores + sum(WEIGHTS[name] * v for name, v in self._site_internal.items())
        site_numbers: dict[str, int] = {}
        sites = [site_numbers.setdefault(hit.owner, len(site_numbers)) for hit in self._hits]
        groups = np.array(sites, int) * 4 + self._is_in_first_tier * 2 + self._is_result
        permuted = np.empty(len(scores))
        permuted[np.lexsort((-preference, groups))] = scores[np.lexsort((-scores, groups))]
        self.components["site structure"] = permuted - scores + 1e-6 * preference  # breaks ties

    def _add_multipliers(self) -> None:
        if self._is_listing.any():
            factors = self._is_listing * (LISTING_FACTOR - 1)
            self.components["listing"] = self._sum_components() * factors
        settings, boosted = self._context.settings, set(self._signals.boosted_sites)
        if settings.site or boosted:
            boosts = [
                settings.get_site(get_host(hit.url)).boost
                * (1 if boosted.isdisjoint(_get_sites(hit)) else BOOST_FACTOR)
                for hit in self._hits
            ]
            self.components["boost"] = self._sum_components() * (np.array(boosts) - 1)

    def _score_terms(self, terms: Sequence[Term]) -> dict[int, float]:
        plan = QueryPlan(terms=tuple(terms))
        return self._context.index.score_pages(plan, self._keys, {"body": 1.0})

    def _add_component(self, name: str, signal: Scores) -> None:
        self.components[name] = WEIGHTS[name] * signal

    def _sum_components(self) -> Scores:
        return sum(self.components.values(), np.zeros(len(self._hits)))

    def _to_column(self, values: Mapping[int, float]) -> Scores:
        return np.array([values.get(key, 0.0) for key in self._keys], float)

    def _to_scaled_column(self, values: Mapping[int, float]) -> Scores:
        return self._to_column(values) / (max(values.values(), default=0) or 1)

    def _to_mask(self, keys: Collection[int]) -> Flags:
        return np.array([key in keys for key in self._keys], bool)


def _iter_bigrams(terms: Sequence[Term]) -> Iterator[Term]:
    """Yield a phrase for each two adjacent terms, as typed and in their most frequent forms."""
    for first, second in pairwise(terms if len(terms) <= MAX_PROXIMITY_TERMS else ()):
        if second.position == first.position + 1 and not is_unspaced(first.words[-1]):
            ends, starts = (first.words[-1], *first.forms[:1]), (second.words[0], *second.forms[:1])
            typed, *others = product(ends, starts)
            yield Term(typed, min(first.weight, second.weight), variants=tuple(others))


def _get_sites(hit: PageHit) -> list[str]:
    return get_site_filters(strip_scheme_and_www(hit.url))


def _scale_to_best(values: Scores) -> Scores:
    return values / float(values.max(initial=MIN_EXPERT_SCALE))


def _saturate_scores(votes: Scores) -> Scores:
    saturated: Scores = np.minimum(np.log1p(votes) / np.log1p(SATURATING_VOTES), 1)
    return saturated
