"""Queries any number of shards, and merges their responses as if they were one index."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Protocol

from dewline.index import shard_protocol as queries
from dewline.index.plan import (
    FieldWeights,
    MatchOrder,
    QueryPlan,
    SearchHits,
    SectionHits,
    SectionScore,
    TermStatistics,
)
from dewline.index.shard_files import IndexCheckpoint
from dewline.index.shard_protocol import ShardQuery
from dewline.index.shard_reader import ShardReader


class ShardGroup(Protocol):
    @property
    def has_failed_shard(self) -> bool:
        """Whether a shard has stopped responding since `refresh`."""

    def refresh(self) -> list[IndexCheckpoint | None]:
        """Load each shard's latest commit. None stands for a shard that is unavailable."""

    def execute[T](self, query: ShardQuery[T]) -> list[T]:
        """Run `query` on each available shard."""


class LocalShardGroup:
    has_failed_shard = False

    def __init__(self, *paths: Path) -> None:
        self._readers = [ShardReader(path) for path in paths]
        self._available: list[ShardReader] = []

    def refresh(self) -> list[IndexCheckpoint | None]:
        checkpoints = [reader.refresh() for reader in self._readers]
        self._available = [r for r, found in zip(self._readers, checkpoints, strict=True) if found]
        return checkpoints

    def execute[T](self, query: ShardQuery[T]) -> list[T]:
        return [query.execute(reader) for reader in self._available]


class MultiShardIndex:
    """The methods of `ShardReader`, for the whole collection."""

    def __init__(self, *groups: ShardGroup) -> None:
        self._groups = groups

    def refresh(self) -> list[IndexCheckpoint | None]:
        return [checkpoint for group in self._groups for checkpoint in group.refresh()]

    def get_statistics(self, words: Sequence[str], prefixes: Sequence[str] = ()) -> TermStatistics:
        responses = self._execute_query(queries.GetStatistics(words, prefixes))
        if len(responses) == 1:
            return responses[0]
        return TermStatistics(
            sum(response.page_count for response in responses),
            sum(response.private_page_count for response in responses),
            _sum_counts(response.languages for response in responses),
            _sum_counts([dict.fromkeys(words, 0), *(r.frequencies for r in responses)]),
            {
                prefix: sorted({word for r in responses for word in r.words_by_prefix[prefix]})
                for prefix in prefixes
            },
        )

    def get_words_with_prefix(
        self, field: str, prefix: str, limit: int, plan: QueryPlan | None = None
    ) -> dict[str, int]:
        responses = self._execute_query(queries.GetWordsWithPrefix(field, prefix, limit, plan))
        return dict(_sum_counts(responses).most_common(limit))

    def find_similar_words(self, word: str, max_distance: int, is_prefix: bool) -> dict[str, int]:
        return _sum_counts(
            self._execute_query(queries.FindSimilarWords(word, max_distance, is_prefix))
        )

    def match_all(self, plan: QueryPlan, limit: int, order: MatchOrder = "relevance") -> SearchHits:
        return _merge_hits(
            self._execute_query(queries.MatchPages(plan, limit, order, False)), limit
        )

    def match_any(self, plan: QueryPlan, limit: int, order: MatchOrder = "relevance") -> SearchHits:
        return _merge_hits(self._execute_query(queries.MatchPages(plan, limit, order, True)), limit)

    def filter_matching(self, plan: QueryPlan, keys: Sequence[int]) -> set[int]:
        return (
            set(chain(*self._execute_query(queries.FilterMatching(plan, keys)))) if keys else set()
        )

    def score_pages(
        self, plan: QueryPlan, keys: Sequence[int], fields: FieldWeights
    ) -> dict[int, float]:
        responses = self._execute_query(queries.ScorePages(plan, keys, fields)) if keys else ()
        return {key: score for response in responses for key, score in response.items()}

    def match_sections(
        self, plan: QueryPlan, keys: Sequence[int], fields: FieldWeights, limit: int
    ) -> SectionHits:
        responses = (
            self._execute_query(queries.MatchSections(plan, keys, fields, limit)) if keys else []
        )
        top = _merge_sections(response.top for response in responses)
        return SectionHits(top[:limit], dict(chain(*(r.section_counts.items() for r in responses))))

    def match_names(self, text: str, is_prefix: bool, allow_typo: bool) -> list[SectionScore]:
        return _merge_sections(self._execute_query(queries.MatchNames(text, is_prefix, allow_typo)))

    def count_facets(
        self, plan: QueryPlan, site_limit: int, include_partial: bool = False, total: int = 0
    ) -> dict[str, Counter[str]]:
        """Each shard counts its `site_limit` largest sites."""
        responses = self._execute_query(
            queries.CountFacets(plan, include_partial, total, site_limit)
        )
        names = responses[0] if responses else ()
        return {name: _sum_counts(response[name] for response in responses) for name in names}

    def _execute_query[T](self, query: ShardQuery[T]) -> list[T]:
        return [response for group in self._groups for response in group.execute(query)]


def _sum_counts(counts: Iterable[dict[str, int]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for count in counts:
        total.update(count)
    return total


def _merge_hits(responses: Sequence[SearchHits], limit: int) -> SearchHits:
    if len(responses) == 1:
        return responses[0]
    top = sorted(chain(*(r.top for r in responses)), key=itemgetter(1), reverse=True)
    return SearchHits(sum(response.total for response in responses), top[:limit])


def _merge_sections(responses: Iterable[list[SectionScore]]) -> list[SectionScore]:
    return sorted(chain(*responses), key=itemgetter(2), reverse=True)
