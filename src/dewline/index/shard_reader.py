"""Runs queries on one shard."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tantivy import Index, Order, Query, Schema

from dewline.index.dictionary import TermDictionary
from dewline.index.plan import (
    TEXT_FIELDS,
    WHOLE_PAGE,
    FieldWeights,
    Filters,
    MatchOrder,
    QueryPlan,
    SearchHits,
    SectionHits,
    SectionScore,
    TermStatistics,
)
from dewline.index.query_builder import (
    QueryBuilder,
    add_scores,
    build_union,
    get_match_fields,
)
from dewline.index.schema import (
    PAGE_FIELDS,
    PRIVATE,
    SECTION_BITS,
    get_page_schema,
    get_section_schema,
)
from dewline.index.shard_files import IndexCheckpoint, open_shard, read_index_checkpoint

MAX_VERIFIED_FILE_SIZE = 8_000_000  # a search cannot wait for a large segment's checksum
MIN_APPROXIMATE_TOTAL = 2000  # more matches than a user can page through
MAX_POSTINGS_PER_KEY = 5  # below this, scoring all matches is faster than seeking each key
MAX_WORDS_PER_PREFIX = 400  # the most frequent; inflections and completions come from these
MAX_NAME_MATCHES = 100
MAX_FACET_BUCKETS, MAX_SEGMENT_BUCKETS = 500, 5000


class _Commit:
    """One commit of one tantivy index, with the caches that are valid for it."""

    def __init__(self, index: Index, schema: Schema, positional_fields: Sequence[str] = ()) -> None:
        self.searcher = index.searcher()
        self.builder = QueryBuilder(self.searcher, schema, positional_fields)
        self.dictionary = TermDictionary(self.searcher, self.builder)

    def search(
        self,
        query: Query,
        limit: int,
        id_field: str,
        *,
        count: bool,
        order: MatchOrder = "relevance",
    ) -> SearchHits:
        """Return the top `limit` entries, identified by the fast field `id_field`."""
        limit = max(1, min(limit, self.builder.entry_count))
        result = self.searcher.search(
            query,
            limit,
            count=count,
            order_by_field=None if order == "relevance" else order,
            order=Order.Asc if order == "key" else Order.Desc,  # keys mostly ascend on disk
        )
        total = result.count or 0  # type: ignore[attr-defined]
        if not (hits := result.hits):
            return SearchHits(total)
        scores, addresses = zip(*hits, strict=True)
        ids = self.searcher.fast_field_values(id_field, list(addresses))
        return SearchHits(total, list(zip(ids, scores, strict=True)))  # type: ignore[arg-type]


class ShardReader:
    """Call `refresh` before a series of queries, which then all see the same commit."""

    _indexes: tuple[Index, Index]
    _pages: _Commit
    _sections: _Commit
    _languages: dict[str, int]

    def __init__(self, path: Path) -> None:
        self._path = path
        self._checkpoint: IndexCheckpoint | None = None

    def refresh(self) -> IndexCheckpoint | None:
        """Load the latest commit. Return None if the shard is missing or corrupt."""
        previous, checkpoint = self._checkpoint, read_index_checkpoint(self._path)
        if checkpoint == previous:
            return checkpoint
        self._checkpoint = None
        if checkpoint and previous and checkpoint.build == previous.build:
            try:
                for index in self._indexes:
                    index.reload()
            except ValueError:
                return None
        elif checkpoint and (indexes := open_shard(self._path, MAX_VERIFIED_FILE_SIZE)):
            self._indexes = indexes
        else:
            return None
        self._pages = _Commit(self._indexes[0], get_page_schema(), PAGE_FIELDS["position"])
        self._sections = _Commit(self._indexes[1], get_section_schema())
        tags = self._pages.searcher.terms_with_prefix("tag", "lang:")
        self._languages = {tag.removeprefix("lang:"): page_count for tag, page_count in tags}
        self._checkpoint = checkpoint
        return checkpoint

    def get_statistics(self, words: Sequence[str], prefixes: Sequence[str] = ()) -> TermStatistics:
        """Return the frequencies of `words`, and of the most frequent words with `prefixes`."""
        builder = self._pages.builder
        get_frequency = builder.get_frequency
        frequencies = {
            word: get_frequency("body", word) or min(get_frequency("rest", word), 1)
            for word in words
        }
        words_by_prefix = {}
        for prefix in prefixes:
            in_rest = self.get_words_with_prefix("rest", prefix, MAX_WORDS_PER_PREFIX // 4)
            in_body = self.get_words_with_prefix("body", prefix, MAX_WORDS_PER_PREFIX)
            if len(in_body) < MAX_WORDS_PER_PREFIX:  # otherwise they may be in `body` too
                in_body |= dict.fromkeys(in_rest.keys() - in_body.keys(), 1)
            frequencies |= in_body
            words_by_prefix[prefix] = list(in_body)
        private_count = get_frequency("tag", PRIVATE)
        return TermStatistics(
            builder.entry_count, private_count, self._languages, frequencies, words_by_prefix
        )

    def get_words_with_prefix(
        self, field: str, prefix: str, limit: int, plan: QueryPlan | None = None
    ) -> dict[str, int]:
        """Return the most frequent words with `prefix`, counted in the full matches of `plan`."""
        builder = self._pages.builder
        query = (
            builder.apply_filters(builder.match_clauses(plan.clauses), plan.filters)
            if plan
            else None
        )
        return dict(self._pages.searcher.terms_with_prefix(field, prefix, query, limit))

    def find_similar_words(self, word: str, max_distance: int, is_prefix: bool) -> dict[str, int]:
        return self._pages.dictionary.find_similar_words(word, max_distance, is_prefix)

    def match_all(self, plan: QueryPlan, limit: int, order: MatchOrder = "relevance") -> SearchHits:
        """Return the best full matches. A total in the thousands is a lower bound."""
        builder = self._pages.builder
        field_groups = [{field: weight} for field, weight in plan.boost_fields.items()]
        scorers = (
            builder.build_scorers(plan.content_terms, *field_groups) if order == "relevance" else []
        )

        def search(query: Query) -> SearchHits:
            query = add_scores(builder.apply_filters(query, plan.filters, plan.clauses), scorers)
            return self._pages.search(query, limit, "key", count=True, order=order)

        main_forms = builder.match_common_clauses(plan.clauses) if order != "date" else None
        if main_forms and (hits := search(main_forms)).total >= MIN_APPROXIMATE_TOTAL:
            return hits
        return search(builder.match_clauses(plan.clauses))

    def match_any(self, plan: QueryPlan, limit: int, order: MatchOrder = "relevance") -> SearchHits:
        """Return the best pages with any term. A total in the thousands is a lower bound."""
        builder = self._pages.builder
        query = builder.match_partly(plan, scored=order == "relevance")
        terms = () if plan.filters.required else plan.content_terms
        common_terms = list(filter(builder.is_common, terms))
        # Counting while scoring prevents tantivy from skipping blocks.
        hits = self._pages.search(query, limit, "key", count=not common_terms, order=order)
        if common_terms:
            most_common = builder.match_main_form(min(common_terms, key=lambda term: term.weight))
            hits.total = self._count_pages(builder.apply_filters(most_common, plan.filters))
            if hits.total < MIN_APPROXIMATE_TOTAL:
                hits.total = self._count_pages(query)
        return hits

    def filter_matching(self, plan: QueryPlan, keys: Sequence[int]) -> list[int]:
        """Return those of `keys` that are full matches."""
        if not plan.clauses:
            return list(self._score_keys(keys, plan.filters, ()))
        builder = self._pages.builder
        for clause in plan.clauses:
            scorers = [s for t in clause for s in builder.build_scorers([t], get_match_fields(t))]
            scores = self._score_keys(keys, plan.filters, scorers)
            keys = [key for key, score in scores.items() if score]
        return list(keys)

    def score_pages(
        self, plan: QueryPlan, keys: Sequence[int], fields: FieldWeights
    ) -> dict[int, float]:
        """Score those of `keys` that pass the filters. Without filters, zeros may be omitted."""
        builder = self._pages.builder
        terms = list(map(builder.drop_rare_forms, plan.content_terms))
        text_fields = {field: weight for field, weight in fields.items() if field in TEXT_FIELDS}
        others = [{field: weight} for field, weight in fields.items() if field not in TEXT_FIELDS]
        scorers = builder.build_scorers(terms, text_fields, *others)
        if plan.filters == Filters() and not any(term.is_prefix for term in terms):
            posting_count = sum(builder.count_postings(term, fields) for term in terms)
            if not posting_count:
                return {}
            if posting_count <= MAX_POSTINGS_PER_KEY * len(keys):
                hits = self._pages.search(build_union(scorers), posting_count, "key", count=False)
                requested = set(keys)
                return {key: score for key, score in hits.top if key in requested}
        return self._score_keys(keys, plan.filters, scorers)

    def match_sections(
        self, plan: QueryPlan, keys: Sequence[int], fields: FieldWeights, limit: int
    ) -> SectionHits:
        """Return the `limit` best sections of the pages `keys`, by their scores in `fields`."""
        builder = self._sections.builder
        counts = {key: builder.get_frequency("key", key) for key in keys if builder.entry_count}
        if not (counts := {key: count for key, count in counts.items() if count}):
            return SectionHits()
        terms = map(builder.drop_rare_forms, plan.content_terms)
        scorers = builder.build_scorers(terms, *({field: fields[field]} for field in fields))
        top = self._search_sections(add_scores(builder.match_keys(list(counts)), scorers), limit)
        return SectionHits([hit for hit in top if hit[2]], counts)

    def match_names(self, text: str, is_prefix: bool, allow_typo: bool) -> list[SectionScore]:
        """Return the pages and sections whose title, heading or identifier is `text`."""
        matches: list[SectionScore] = []
        if query := self._pages.dictionary.match_name(
            text, is_prefix=is_prefix, allow_typo=allow_typo
        ):
            hits = self._pages.search(query, MAX_NAME_MATCHES, "key", count=False)
            matches += [(key, WHOLE_PAGE, quality) for key, quality in hits.top]
        if self._sections.builder.entry_count and (
            query := self._sections.dictionary.match_name(
                text, is_prefix=is_prefix, allow_typo=allow_typo
            )
        ):
            matches += self._search_sections(query, MAX_NAME_MATCHES)
        return matches

    def count_facets(
        self, plan: QueryPlan, include_partial: bool, total: int, site_limit: int
    ) -> dict[str, dict[str, int]]:
        """Count the `total` matches of a search by site, kind, language and version."""
        is_large = total >= MIN_APPROXIMATE_TOTAL
        builder = self._pages.builder
        if include_partial:
            query = builder.match_partly(plan, scored=False)
        else:  # as `match_all` counted
            main_forms = builder.match_common_clauses(plan.clauses) if is_large else None
            query = main_forms or builder.match_clauses(plan.clauses)
            query = builder.apply_filters(query, plan.filters, plan.clauses)
        sizes = {
            "site_facet": min(site_limit, MAX_FACET_BUCKETS),
            "other_facets": MAX_FACET_BUCKETS,
        }
        request = {
            field: {"terms": {"field": field, "size": size, "segment_size": MAX_SEGMENT_BUCKETS}}
            for field, size in sizes.items()
        }
        response = self._pages.searcher.aggregate(query, request)
        counts = {name: Counter[str]() for name in ("site", "kind", "language", "version")}
        for field, names in ("site_facet", ["site"]), ("other_facets", list(counts)[1:]):
            for bucket in response[field]["buckets"]:
                for name, value in zip(names, str(bucket["key"]).split("/"), strict=False):
                    if value:
                        counts[name][value] += bucket["doc_count"]
        return {name: dict(counter) for name, counter in counts.items()}

    def _score_keys(
        self, keys: Sequence[int], filters: Filters, scorers: Sequence[Query]
    ) -> dict[int, float]:
        builder = self._pages.builder
        query = add_scores(builder.apply_filters(builder.match_keys(keys), filters), scorers)
        return dict(self._pages.search(query, len(keys), "key", count=False).top)

    def _search_sections(self, query: Query, limit: int) -> list[SectionScore]:
        hits, mask = self._sections.search(query, limit, "id", count=False), 2**SECTION_BITS - 1
        return [(id_ >> SECTION_BITS, id_ & mask, score) for id_, score in hits.top]

    def _count_pages(self, query: Query) -> int:
        request = {"pages": {"value_count": {"field": "key"}}}  # unlike a search, it scores nothing
        return int(self._pages.searcher.aggregate(query, request)["pages"]["value"] or 0)
