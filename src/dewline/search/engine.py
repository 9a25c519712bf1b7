"""The entry point to search, for every interface."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import msgspec

from dewline.errors import DewlineError, UsageError
from dewline.index.multi_shard import LocalShardGroup, MultiShardIndex, ShardGroup
from dewline.index.shard_files import (
    IndexCheckpoint,
    get_archive_index_path,
    get_current_index_path,
)
from dewline.linkgraph.mapped_arrays import get_anchors_path
from dewline.linkgraph.reader import LinkGraphReader
from dewline.model.settings import Settings
from dewline.search.citations import find_citations
from dewline.search.completion import complete_query
from dewline.search.context import PageHit, SearchContext
from dewline.search.coverage import describe_coverage
from dewline.search.curation import Curation
from dewline.search.documents import DocumentCache
from dewline.search.executor import SearchExecutor, SearchOptions
from dewline.search.models import Citations, Context, Coverage, SearchResults, SimilarSite
from dewline.search.personalization import find_similar_sites
from dewline.search.query_parser import parse_query
from dewline.search.query_planner import build_query_plan
from dewline.search.vocabulary import Vocabulary
from dewline.store.checkpoint import LogPosition, get_log_position
from dewline.store.crawl_status import read_crawl_status
from dewline.store.data_directory import DataDirectory
from dewline.store.reader import CrawlDbReader

if TYPE_CHECKING:
    from dewline.history.cached_pages import CachedPages
    from dewline.index.vectors import VectorReader

MAX_RESULT_DEPTH = 1000
MAX_CITATIONS = 10_000
MAX_COMPLETIONS = 50
MAX_CONTEXT_TOKENS = 100_000
TOKENS_PER_CONTEXT_PAGE, MAX_CONTEXT_PAGES = 400, 50
RESPONSE_CACHE_SIZE = 500
MAX_CACHED_RESULTS = 50  # in one response
MAX_CACHED_HITS = 50_000
CACHE_TTL = 30.0  # seconds; recency and date filters change even when no page does

_STILL_INDEXED_SQL = """SELECT id FROM pages
    WHERE id IN (SELECT value FROM json_each(?)) AND state = 'indexed'"""
_REMEDY = "Run `dewline rebuild`; a running `crawl` or `serve` also rebuilds it."
_PARTIAL_NOTE = f"Results are partial, because the index is incomplete. {_REMEDY}"


class _Caches:
    """Values that hold for one access level until a page, the index or the link graph changes."""

    def __init__(self, state: object) -> None:
        self.state = state
        self.responses: dict[str, bytes] = {}
        self.hits: dict[int, PageHit | None] = {}
        self.site_words: dict[str, list[str]] = {}


class SearchEngine:
    """Loads new commits by itself. Like its `crawl_db`, it serves one thread at a time."""

    def __init__(
        self,
        data_directory: DataDirectory,
        settings: Settings,
        crawl_db: CrawlDbReader,
        shards: ShardGroup | None = None,
    ) -> None:
        """`shards` replaces the local index of current pages."""
        self._data_directory, self._settings = data_directory, settings
        self._crawl_db, self._remote_shards = crawl_db, shards
        self._curation = Curation(settings.search)
        self._vectors: VectorReader | None = None
        self.close()

    def close(self) -> None:
        """Release the mapped files and caches. The next request opens the files again."""
        directory = self._data_directory
        self._shards = self._remote_shards or LocalShardGroup(get_current_index_path(directory))
        self._archive = LocalShardGroup(get_archive_index_path(directory))
        self._anchors = MultiShardIndex(LocalShardGroup(get_anchors_path(directory)))
        self._graph = LinkGraphReader(directory)
        self._documents = DocumentCache(self._crawl_db)
        self._vocabularies: dict[bool, tuple[object, Vocabulary]] = {}  # by `archive`
        self._caches: dict[tuple[bool, bool], _Caches] = {}  # by `private` and `archive`
        if self._vectors:
            self._vectors.close()
        if model := self._settings.semantic_model:
            from dewline.index.vectors import VectorReader

            self._vectors = VectorReader(directory, model)

    def search(
        self,
        query: str,
        options: SearchOptions | None = None,
        *,
        archive: bool = False,
        private: bool = True,
    ) -> SearchResults:
        options = options or SearchOptions()
        limit, offset = options.limit, options.offset
        if limit < 0 or offset < 0 or offset + limit > MAX_RESULT_DEPTH:
            raise UsageError(
                f"limit and offset must be 0 or more, and at most {MAX_RESULT_DEPTH} together, "
                f"got {limit} and {offset}"
            )
        if options.sort not in ("relevance", "date"):
            raise UsageError(f"sort must be relevance or date, got {options.sort!r}")
        with self._open_context(private, archive) as context:
            responses, key = self._caches[private, archive].responses, repr((query, options))
            if cached := responses.get(key):
                return msgspec.msgpack.decode(cached, type=SearchResults)
            response = SearchExecutor(context, query, options, self._vectors).build_response()
        if self._shards.has_failed_shard and not response.partial:
            response.partial, response.notes = True, [_PARTIAL_NOTE, *response.notes]
        # Neither retention nor embedding changes the state that the cache depends on.
        if not (response.partial or archive or self._vectors or limit > MAX_CACHED_RESULTS):
            if len(responses) >= RESPONSE_CACHE_SIZE:
                del responses[next(iter(responses))]
            responses[key] = msgspec.msgpack.encode(response)
        return response

    def build_context(
        self, query: str, cached_pages: CachedPages, *, max_tokens: int, private: bool
    ) -> Context:
        from dewline.search.passages import select_passages

        if not 1 <= max_tokens <= MAX_CONTEXT_TOKENS:
            raise UsageError(f"max_tokens must be 1 to {MAX_CONTEXT_TOKENS:,}, got {max_tokens:,}")
        page_count = min(max(max_tokens // TOKENS_PER_CONTEXT_PAGE, 5), MAX_CONTEXT_PAGES)
        with self._open_context(private) as context:
            search = SearchExecutor(context, query, SearchOptions(limit=page_count), self._vectors)
            return Context(
                query=search.query.text,
                passages=select_passages(context, search, cached_pages, max_tokens),
                corrected=search.retrieval.corrected if search.groups else None,
                notes=search.notes,
            )

    def describe_coverage(self, *, limit: int, private: bool) -> Coverage:
        with self._open_context(private) as context:
            return describe_coverage(context, max(0, limit))

    def complete_query(self, prefix: str, *, limit: int = 8, private: bool = True) -> list[str]:
        with self._open_context(private) as context:
            return complete_query(context, prefix, max(0, min(limit, MAX_COMPLETIONS)))

    def find_matching_pages(
        self, query: str, *, among: Collection[int] | None = None, limit: int = 100_000
    ) -> set[int]:
        """Return the IDs of the full matches of `query`: the newest, if there are over `limit`."""
        with self._open_context(private=True) as context:
            parsed = parse_query(query, now=context.now)
            if parsed.is_empty or limit < 1:
                return set()
            plan = build_query_plan(context, parsed)
            if among is None:
                keys = context.index.match_all(plan, limit, "date").keys
            else:
                keys = sorted(context.index.filter_matching(plan, list(among)))[-limit:]
            rows = self._crawl_db.db.execute(_STILL_INDEXED_SQL, [str(keys)])
            return {page_id for (page_id,) in rows}

    def find_citations(self, target: str, *, limit: int = 100, private: bool = True) -> Citations:
        """A `target` with no path, or one that names a publication, stands for the whole site."""
        if not 0 <= limit <= MAX_CITATIONS:
            raise UsageError(f"limit must be between 0 and {MAX_CITATIONS}, got {limit}")
        with self._open_context(private) as context:
            return find_citations(context, target, limit)

    def find_similar_sites(
        self, site: str, *, limit: int = 10, private: bool = True
    ) -> list[SimilarSite]:
        with self._open_context(private) as context:
            return find_similar_sites(context, site, max(0, limit))

    @contextmanager
    def _open_context(self, private: bool, archive: bool = False) -> Iterator[SearchContext]:
        index = MultiShardIndex(*[self._shards, self._archive][: 1 + archive])
        # Refresh the indexes first, so that they cannot be ahead of the database snapshot.
        checkpoints, anchor_checkpoints = index.refresh(), self._anchors.refresh()
        with self._crawl_db.hold_snapshot():
            log_end, now = get_log_position(self._crawl_db), time.time()
            notes = [] if self._is_index_complete(checkpoints, log_end) else [_PARTIAL_NOTE]
            graph, owners = self._graph.get_graph(log_end), self._crawl_db.get_owners()
            generation = self._graph.generation
            state = log_end, checkpoints, anchor_checkpoints, generation, owners, now // CACHE_TTL
            caches = self._caches.get((private, archive))
            if caches is None or caches.state != state or len(caches.hits) > MAX_CACHED_HITS:
                caches = self._caches[private, archive] = _Caches(state)
            known, vocabulary = self._vocabularies.get(archive, (None, None))
            if vocabulary is None or known != checkpoints or vocabulary.is_full:
                vocabulary = Vocabulary(index)
                self._vocabularies[archive] = checkpoints, vocabulary
            self._documents.clear_if_replaced(log_end)
            yield SearchContext(
                crawl_db=self._crawl_db,
                settings=self._settings,
                curation=self._curation,
                index=index,
                anchors=self._anchors,
                vocabulary=vocabulary,
                documents=self._documents,
                graph=graph,
                owners=owners,
                private=private,
                now=now,
                notes=notes,
                hit_cache=caches.hits,
                site_words_cache=caches.site_words,
            )
        if self._shards.has_failed_shard:  # its words are missing from what was cached
            self._vocabularies.clear()

    def _is_index_complete(
        self, checkpoints: list[IndexCheckpoint | None], log_end: LogPosition
    ) -> bool:
        """Raise DewlineError if the index is invalid, or missing with no crawl to build it."""
        if not log_end.cursor:
            return True
        present = [checkpoint for checkpoint in checkpoints if checkpoint]
        is_valid = all(log_end.includes(found.collection, found.cursor) for found in present)
        if not is_valid or not (present or read_crawl_status(self._data_directory)):
            raise DewlineError(f"The search index is missing or damaged. {_REMEDY}")
        return len(present) == len(checkpoints) and all(c.cursor >= c.goal for c in present)
