"""Embeds the sections of indexed pages, and compares them with a query."""

import logging
import textwrap
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cached_property
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from dewline.errors import DewlineError
from dewline.index.embedder import Embedder
from dewline.index.vector_store import VectorCheckpoint, VectorStore
from dewline.model.document import Document
from dewline.model.sections import get_sections
from dewline.model.states import State
from dewline.store.checkpoint import get_log_position
from dewline.store.data_directory import DataDirectory
from dewline.store.database import open_database
from dewline.store.reader import CrawlDbReader

PASSAGE_LENGTH = 1000  # characters; about the 256 tokens that small models are trained on
MAX_PASSAGES_PER_SECTION = 16
_PAGE_BATCH_SIZE = 16
_NEAREST_PASSAGE_COUNT = 100

_log = logging.getLogger(__name__)


class SemanticMatch(NamedTuple):
    page_id: int
    section_index: int
    similarity: float  # 0 for unrelated text and 1 for identical text, whatever the model


def split_passages(document: Document) -> Iterator[tuple[int, str]]:
    """Yield (section index, text) for each passage, with the headings above it as context."""
    for section in get_sections(document):
        context = section.breadcrumbs[-2:] or [document.title]
        body = section.text.removeprefix(section.heading)
        body = body[: PASSAGE_LENGTH * MAX_PASSAGES_PER_SECTION]
        for passage in textwrap.wrap(body, PASSAGE_LENGTH) or [""]:
            yield section.index, "\n".join([*context, passage.strip()])


class _VectorIndex:
    """The model and the vector store of one collection, each opened on first use."""

    def __init__(self, data_directory: DataDirectory, model: str) -> None:
        self._data_directory, self._model = data_directory, model
        self._directory = data_directory.derived / "index" / "vectors"
        self._store: VectorStore | None = None

    @cached_property
    def _embedder(self) -> Embedder:
        return Embedder(self._model)

    def close(self) -> None:
        self._close_store()

    def _close_store(self) -> None:
        if self._store:
            self._store.close()
            self._store = None

    def _open_store(self, crawl_db: CrawlDbReader) -> VectorStore | None:
        position = get_log_position(crawl_db)
        if not (self._store and self._store.is_valid(self._model, position)):
            self._close_store()
            self._store = VectorStore.open_if_valid(self._directory, self._model, position)
        return self._store


class VectorConsumer(_VectorIndex):
    """Consumes the change log on a background thread, so that text indexing never waits."""

    def __init__(self, data_directory: DataDirectory, model: str) -> None:
        super().__init__(data_directory, model)
        self._thread: threading.Thread | None = None
        self._stop_requested = threading.Event()

    def catch_up(self, *, wait: bool) -> None:
        """Start embedding the pending changes. With `wait`, return only when all are stored."""
        if wait:
            self._join_thread()
        if not self._stop_requested.is_set() and not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._embed_changes, daemon=True)
            self._thread.start()
        if wait:
            self._join_thread()

    def close(self) -> None:
        self._stop_requested.set()
        self._join_thread()
        super().close()

    def _join_thread(self) -> None:
        if self._thread:
            self._thread.join()

    def _embed_changes(self) -> None:
        try:
            with closing(CrawlDbReader(open_database(self._data_directory))) as crawl_db:
                while not self._stop_requested.is_set() and self._embed_batch(crawl_db):
                    pass
        except DewlineError as error:
            self._stop_requested.set()
            _log.warning("Semantic indexing is off; pages are indexed by keyword only. %s", error)

    def _embed_batch(self, crawl_db: CrawlDbReader) -> bool:
        """Embed the next batch of changed pages. Return False if there was none."""
        store = self._open_store(crawl_db)
        cursor = store.get_checkpoint().cursor if store else 0
        pages = crawl_db.get_changes(cursor, _PAGE_BATCH_SIZE)
        if not pages:
            return False
        if store is None:
            checkpoint = VectorCheckpoint(
                self._model, get_log_position(crawl_db).collection, self._embedder.baseline_cosine
            )
            store = self._store = VectorStore.create(self._directory, checkpoint)
        for page in pages:
            if self._stop_requested.is_set():
                break
            document = crawl_db.get_document(page) if page.state is State.INDEXED else None
            passages = split_passages(document) if document else ()
            vector_ids = [(index, self._embed_passage(store, text)) for index, text in passages]
            store.set_passages(page.id, vector_ids)
            cursor = page.seq or cursor
        store.commit(cursor)
        return True

    def _embed_passage(self, store: VectorStore, text: str) -> int:
        """Return the id of the vector of `text`. The model runs only for text not seen before."""
        text_hash = xxh3_64_intdigest(text.encode()) >> 1  # SQLite's integers are signed.
        return store.find_vector_id(text_hash) or store.add_vector(
            text_hash, self._embedder.embed_passage(text)
        )


class VectorReader(_VectorIndex):
    def find_matches(
        self, query: str, crawl_db: CrawlDbReader, page_ids: Sequence[int]
    ) -> list[SemanticMatch]:
        """Score the sections of the pages nearest to `query`, and of `page_ids`, best first.

        A section's similarity is that of its best passage. Pages not yet embedded are omitted.
        """
        store = self._open_store(crawl_db)
        if store is None:
            raise DewlineError("No page has been embedded yet; `dewline rebuild` gives the cause.")
        vector = self._embedder.embed_query(query)
        nearest_ids = store.find_nearest_pages(vector, _NEAREST_PASSAGE_COUNT)
        passages = store.score_passages(vector, list({*nearest_ids, *page_ids}))
        baseline = store.get_checkpoint().baseline_cosine
        matches: dict[tuple[int, int], SemanticMatch] = {}
        for page_id, index, cosine in sorted(passages, key=lambda passage: -passage[2]):
            similarity = (cosine - baseline) / (1 - baseline)
            matches.setdefault((page_id, index), SemanticMatch(page_id, index, similarity))
        return list(matches.values())
