"""The queries that a shard answers. The same structs are executed locally and sent to Ray."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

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
from dewline.index.shard_reader import ShardReader
from dewline.ipc.protocol import RequestCodec

# Increment it when a query, its result or `IndexUpdate` changes. Shards on a cluster are rebuilt.
SHARD_PROTOCOL_VERSION = 2


class ShardQuery[Result](Struct, tag=True, tag_field="query"):
    def execute(self, reader: ShardReader) -> Result:
        raise NotImplementedError


QUERY_CODEC = RequestCodec[ShardQuery[Any]](
    ShardQuery, SHARD_PROTOCOL_VERSION, "The shard runs another version of Dewline"
)


class Refresh(ShardQuery[IndexCheckpoint | None]):
    def execute(self, reader: ShardReader) -> IndexCheckpoint | None:
        return reader.refresh()


class GetStatistics(ShardQuery[TermStatistics]):
    words: Sequence[str]
    prefixes: Sequence[str]

    def execute(self, reader: ShardReader) -> TermStatistics:
        return reader.get_statistics(self.words, self.prefixes)


class GetWordsWithPrefix(ShardQuery[dict[str, int]]):
    field: str
    prefix: str
    limit: int
    plan: QueryPlan | None

    def execute(self, reader: ShardReader) -> dict[str, int]:
        return reader.get_words_with_prefix(self.field, self.prefix, self.limit, self.plan)


class FindSimilarWords(ShardQuery[dict[str, int]]):
    word: str
    max_distance: int
    is_prefix: bool

    def execute(self, reader: ShardReader) -> dict[str, int]:
        return reader.find_similar_words(self.word, self.max_distance, self.is_prefix)


class MatchPages(ShardQuery[SearchHits]):
    plan: QueryPlan
    limit: int
    order: MatchOrder
    include_partial: bool

    def execute(self, reader: ShardReader) -> SearchHits:
        match = reader.match_any if self.include_partial else reader.match_all
        return match(self.plan, self.limit, self.order)


class FilterMatching(ShardQuery[list[int]]):
    plan: QueryPlan
    keys: Sequence[int]

    def execute(self, reader: ShardReader) -> list[int]:
        return reader.filter_matching(self.plan, self.keys)


class ScorePages(ShardQuery[dict[int, float]]):
    plan: QueryPlan
    keys: Sequence[int]
    fields: FieldWeights

    def execute(self, reader: ShardReader) -> dict[int, float]:
        return reader.score_pages(self.plan, self.keys, self.fields)


class MatchSections(ShardQuery[SectionHits]):
    plan: QueryPlan
    keys: Sequence[int]
    fields: FieldWeights
    limit: int

    def execute(self, reader: ShardReader) -> SectionHits:
        return reader.match_sections(self.plan, self.keys, self.fields, self.limit)


class MatchNames(ShardQuery[list[SectionScore]]):
    text: str
    is_prefix: bool
    allow_typo: bool

    def execute(self, reader: ShardReader) -> list[SectionScore]:
        return reader.match_names(self.text, self.is_prefix, self.allow_typo)


class CountFacets(ShardQuery[dict[str, dict[str, int]]]):
    plan: QueryPlan
    include_partial: bool
    total: int
    limit: int

    def execute(self, reader: ShardReader) -> dict[str, dict[str, int]]:
        return reader.count_facets(self.plan, self.include_partial, self.total, self.limit)
