"""Runs one search: retrieve candidates, rank them, collapse variants, and build the response."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from dewline.errors import DewlineError
from dewline.index.plan import SortOrder
from dewline.model.sections import find_section
from dewline.search import candidates as sources
from dewline.search.collapse import Collapser, ResultGroup, select_one_version_per_page
from dewline.search.context import PageHit, SearchContext
from dewline.search.models import SearchResults
from dewline.search.names import add_site_name_matches
from dewline.search.personalization import build_site_profile, compute_ambiguity
from dewline.search.query_parser import ParsedQuery, normalize_site, parse_query
from dewline.search.ranker import RankedHit, Ranker, RankingSignals
from dewline.search.refinements import build_refinements, build_resources, find_communities
from dewline.search.result_builder import ResultBuilder
from dewline.search.retrieval import Retrieval, Retriever
from dewline.search.section_scores import SectionScores
from dewline.urls.normalize import parse_user_url

if TYPE_CHECKING:
    from dewline.index.vectors import SemanticMatch, VectorReader

# Pages that are ranked by every signal. Deeper results follow in the order of their text scores.
CANDIDATE_COUNT, INSTANT_CANDIDATE_COUNT = 60, 30
PERSONAL_CANDIDATE_COUNT = 100  # the sense that a site means may be far down by text
DEEP_RETRIEVAL_FACTOR = 10  # when so many candidates collapse that too few results remain
LOOK_AHEAD = 5  # results after the last one shown, among which duplicates are still found
MAX_FACET_VALUES = 20
PINNED_SECTION_SCORE = 100.0


class SearchOptions(Struct, kw_only=True):
    limit: int = 10
    offset: int = 0
    for_site: str | None = None
    explain: bool = False
    sort: SortOrder = "relevance"
    boost: Sequence[str] = ()
    hide: Sequence[str] = ()
    prefix: bool = False
    refine: bool = False
    facets: bool = False
    use: str = ""


class SearchExecutor:
    """The constructor runs the search. `groups` are then the results, best first."""

    def __init__(
        self,
        context: SearchContext,
        query_text: str,
        options: SearchOptions,
        vectors: VectorReader | None,
    ) -> None:
        self._context, self._options, self._vectors = context, options, vectors
        self.query = parse_query(query_text, now=context.now, prefix=options.prefix)
        self._hidden_sites = list(map(normalize_site, options.hide))
        count = PERSONAL_CANDIDATE_COUNT if options.for_site else CANDIDATE_COUNT
        self._candidate_count = INSTANT_CANDIDATE_COUNT if options.prefix else count
        self.notes = context.notes + self.query.notes
        self.groups: list[ResultGroup] = []
        self.total = 0
        if self.query.is_empty:
            return
        end = options.offset + options.limit
        size = max(self._candidate_count, 2 * end)
        self._rank_results(size)
        if len(self.groups) < end and not self.retrieval.candidates.is_complete:
            self._rank_results(size * DEEP_RETRIEVAL_FACTOR)

    def build_response(self) -> SearchResults:
        options = self._options
        response = SearchResults(
            query=self.query.text,
            offset=options.offset,
            partial=bool(self._context.notes),
            notes=self.notes,
        )
        if self.query.is_empty:
            return response
        end = options.offset + options.limit
        shown = self.groups[options.offset : end]
        later = [group.best.ranked for group in self.groups[end:]] + self._uncollapsed
        response.results = self.result_builder.build_results(shown, later)
        response.total = self.total
        plan = self.retrieval.plan
        response.personalized = bool(
            self._signals.profile and plan.terms and compute_ambiguity(plan)
        )
        response.suggestion, response.corrected = (
            self.retrieval.suggestion,
            self.retrieval.corrected,
        )
        if options.explain and self._ranker:
            explanations = self._ranker.explain([group.best.ranked for group in shown])
            for result, explanation in zip(response.results, explanations, strict=True):
                result.explanation = explanation
        if options.refine:
            self._add_refinements(response)
        if options.facets:
            response.facets = self._count_facets()
        return response

    def _rank_results(self, size: int) -> None:
        context, options = self._context, self._options
        retriever = Retriever(context, size, options.sort, self._hidden_sites)
        self.retrieval = retrieval = retriever.retrieve(self.query)
        plan, candidates = retrieval.plan, retrieval.candidates
        self.sections = SectionScores(context, plan)
        self._signals = RankingSignals(names=retrieval.names, is_instant=options.prefix)
        self._topic_hits: list[PageHit] = []
        self._ranker = self._build_ranker(retrieval) if options.sort == "relevance" else None

        ranking = self._ranker.rank() if self._ranker else []
        ranked_keys = {ranked.hit.key for ranked in ranking}
        ranking += [
            RankedHit(hit, 0.0, hit.key in candidates.full_matches)
            for hit in candidates.hits
            if hit.key not in ranked_keys
        ]
        if any(ranked.hit.archived for ranked in ranking):
            ranking = select_one_version_per_page(ranking)

        pinned_keys = self._signals.pinned_keys
        collapse_duplicates = "site" not in self.query.required_filters
        collapser = Collapser(
            context, plan, collapse_duplicates=collapse_duplicates, pinned_keys=pinned_keys
        )
        look_ahead = LOOK_AHEAD if collapse_duplicates and not options.prefix else 0
        count = options.offset + options.limit + look_ahead
        self.groups, self._uncollapsed = collapser.collapse_hits(ranking, count)
        self._collapsed_count = len(ranking) - len(self.groups) - len(self._uncollapsed)
        # Only the best matches are collapsed, so the rest of a larger total could not be corrected.
        result_count = len(self.groups) + len(self._uncollapsed)
        self.total = result_count if candidates.is_complete else candidates.total
        self.result_builder = ResultBuilder(context, plan, self.sections, pinned_keys)

    def _build_ranker(self, retrieval: Retrieval) -> Ranker:
        """Gather the ranking signals, and rank the best candidates with the pages they add."""
        context, options, signals = self._context, self._options, self._signals
        query, plan, candidates = retrieval.query, retrieval.plan, retrieval.candidates
        hits = candidates.hits[: self._candidate_count]
        is_truncated = candidates.total > len(hits)
        add_site_name_matches(context, query, hits, signals.names)
        signals.boosted_sites = list(map(normalize_site, options.boost))
        signals.pinned_keys = self._find_pinned_pages(query)
        extra_keys = [*signals.pinned_keys, *signals.names.get_best_keys()]
        if plan.terms and (options.refine or not signals.is_instant):
            topic = sources.score_topic(context, hits, candidates.scores)
            signals.topic, self._topic_hits = topic or (None, [])
        if not signals.is_instant:
            signals.anchor_matches = sources.find_anchor_matches(context, plan)
            extra_keys += signals.anchor_matches
            if is_truncated and not candidates.includes_partial:
                signals.phrase_matches = sources.find_phrase_matches(
                    context, plan, candidates, query.words
                )
                extra_keys += signals.phrase_matches
            if is_truncated:
                extra_keys += sources.find_cited_pages(context, signals.topic)
                extra_keys += sources.find_underrepresented_pages(
                    context, plan, replace(candidates, hits=hits), signals.boosted_sites
                )
        if options.for_site:
            signals.profile = build_site_profile(context, options.for_site)
            if is_truncated and compute_ambiguity(plan):
                extra_keys += sources.find_interest_matches(
                    context, plan, signals.profile.interests
                )
        keys = [hit.key for hit in hits]
        signals.semantic_matches = self._find_semantic_matches(retrieval, keys + extra_keys)
        extra_keys += (key for key, _, _ in signals.semantic_matches)
        hits += context.load_hits(sorted(set(extra_keys).difference(keys)))
        return Ranker(context, plan, candidates, hits, signals, self.sections)

    def _find_semantic_matches(self, retrieval: Retrieval, keys: list[int]) -> list[SemanticMatch]:
        """Return the sections nearest to the query and those of the pages `keys`, best first."""
        if not (self._vectors and retrieval.plan.terms) or self._signals.is_instant:
            return []
        try:
            return self._vectors.find_matches(
                retrieval.query.plain_text, self._context.crawl_db, keys
            )
        except DewlineError as error:
            self.notes.append(f"Ranked by words only. {error}")
            self._vectors = None
            return []

    def _find_pinned_pages(self, query: ParsedQuery) -> list[int]:
        keys = []
        for pinned_url in self._context.curation.get_pinned_urls(query):
            url, _, fragment = pinned_url.partition("#")
            if (hit := self._context.find_hit_at(parse_user_url(url))) and (
                loaded := self._context.load_document(hit)
            ):
                keys.append(hit.key)
                if section := find_section(loaded.sections, fragment):
                    self.sections.add_signal([(hit.key, section.index, PINNED_SECTION_SCORE)], 1)
        return list(dict.fromkeys(keys))

    def _add_refinements(self, response: SearchResults) -> None:
        context, retrieval, topic = self._context, self.retrieval, self._signals.topic
        if topic is None:
            return
        response.resources = build_resources(context, retrieval.plan, topic)
        if communities := find_communities(topic, self._topic_hits, retrieval.candidates):
            communities = [list(filter(self._permits_use, hits)) for hits in communities]
            refinements = build_refinements(
                context, retrieval.query.text, retrieval.plan, communities, self._count_results
            )
            response.refine = [item for item in refinements if 0 < item.size < self.total]

    def _permits_use(self, hit: PageHit) -> bool:
        documents = self._context.load_documents([hit])
        return all((self._options.use, False) not in d.directives.usage for d in documents)

    def _count_results(self, query_text: str) -> int:
        """Return the `total` of a search for `query_text`, without ranking where that is exact."""
        context = self._context
        retriever = Retriever(context, CANDIDATE_COUNT, "relevance", self._hidden_sites)
        count = retriever.count_results(parse_query(query_text, now=context.now))
        if count <= CANDIDATE_COUNT and (self._collapsed_count or self._vectors):
            options = SearchOptions(hide=self._options.hide)
            return SearchExecutor(context, query_text, options, self._vectors).total
        return count

    def _count_facets(self) -> dict[str, dict[str, int]]:
        plan, candidates = self.retrieval.plan, self.retrieval.candidates
        plan = replace(plan, filters=replace(plan.filters, excluded_keys=candidates.stale_keys))
        facets = self._context.index.count_facets(
            plan, 2 * MAX_FACET_VALUES, candidates.includes_partial, candidates.total
        )
        return {name: dict(counts.most_common(MAX_FACET_VALUES)) for name, counts in facets.items()}
