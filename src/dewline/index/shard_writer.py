"""Writes entries to one shard."""

import os
from collections.abc import Iterable, Sequence
from itertools import batched
from pathlib import Path

import tantivy
from msgspec.structs import replace

from dewline.index.entries import build_entries
from dewline.index.schema import EVERY_ENTRY, VERSION, IndexUpdate, get_page_schema
from dewline.index.shard_files import (
    CHECKPOINT_FILE,
    IndexCheckpoint,
    create_shard,
    open_shard,
    read_index_checkpoint,
    write_index_checkpoint,
)
from dewline.store.checkpoint import LogPosition

WRITER_HEAP_BYTES = 32_000_000  # for each of a shard's two indexes
ENTRY_BATCH_SIZE = 50  # pages
MAX_PENDING_DELETES = 20_000  # tantivy holds 1.4 KB for each until it commits, outside its heap


class _KeyedWriter:
    """Replaces the entries of one tantivy index by their `key` field."""

    def __init__(self, index: tantivy.Index) -> None:
        self._index = index
        self._writer: tantivy.IndexWriter | None = None
        self._is_cleared = False
        self.searcher = index.searcher()
        self.pending_keys: set[int] = set()
        self.delete_count = 0

    def replace_entries(self, key: int, entries: Sequence[tantivy.Document]) -> None:
        # A needless delete costs tantivy a fifth as much as indexing a page.
        is_present = key in self.pending_keys or (
            not self._is_cleared and self.searcher.doc_freq("key", key)
        )
        if not entries and not is_present:
            return
        writer = self._open_writer()
        self.pending_keys.add(key)
        if is_present:
            writer.delete_documents_by_term("key", key)
            self.delete_count += 1
        for entry in entries:
            writer.add_document(entry)

    def clear(self) -> None:
        self.close()  # tantivy resets its operation counter to when the writer was opened
        self._open_writer().delete_all_documents()
        self._is_cleared = True

    def commit(self) -> bool:
        """Return whether there was anything to commit."""
        is_changed = self._is_cleared or bool(self.pending_keys)
        if self._writer and is_changed:
            self._writer.commit()
            self._index.reload()
            self.searcher = self._index.searcher()
        self.pending_keys.clear()
        self.delete_count, self._is_cleared = 0, False
        return is_changed

    def close(self) -> None:
        # Short runs that abandoned their merges would accumulate segments without bound.
        if self._writer:
            self._writer.wait_merging_threads()
            self._writer = None

    def _open_writer(self) -> tantivy.IndexWriter:
        self._writer = self._writer or self._index.writer(WRITER_HEAP_BYTES, num_threads=1)
        return self._writer


class ShardWriter:
    """Recreates the shard at `path` unless it is valid for `collection` up to `last_change`."""

    def __init__(self, path: Path, collection: str, last_change: int) -> None:
        self.path = path
        found, log_end = read_index_checkpoint(path), LogPosition(collection, last_change)
        if (
            found
            and log_end.includes(found.collection, found.cursor)
            and (indexes := open_shard(path))
        ):
            self.checkpoint = found
        else:
            indexes = create_shard(path)
            self.checkpoint = IndexCheckpoint(
                VERSION, collection, os.urandom(4).hex(), cursor=0, goal=last_change
            )
            write_index_checkpoint(path, self.checkpoint)
        self._pages, self._sections = map(_KeyedWriter, indexes)

    @property
    def deleted_fraction(self) -> float:
        """The fraction of page entries on disk that are deleted, which only a merge removes."""
        entry_count = self._pages.searcher.doc_freq("tag", EVERY_ENTRY)
        return 1 - self._pages.searcher.num_docs / entry_count if entry_count else 0.0

    def clear(self) -> None:
        """Remove every page entry at the next commit. There must be no pending changes."""
        self._pages.clear()

    def apply(self, updates: Iterable[IndexUpdate]) -> None:
        # Entries that arrive in bursts spare tantivy's thread a sleep and a wake-up for each.
        for batch in batched(updates, ENTRY_BATCH_SIZE, strict=False):
            for update, entries in zip(batch, list(map(build_entries, batch)), strict=True):
                self.replace_entries(update.key, *entries)

    def replace_entries(
        self,
        key: int,
        page_entries: Sequence[tantivy.Document] = (),
        section_entries: Sequence[tantivy.Document] = (),
    ) -> None:
        """Replace all entries of the page `key`. This commits if many deletes are pending."""
        if self._pages.delete_count + self._sections.delete_count >= MAX_PENDING_DELETES:
            self.commit(self.checkpoint.cursor)
        self._pages.replace_entries(key, page_entries)
        self._sections.replace_entries(key, section_entries)

    def contains(self, key: int) -> bool | None:
        """Return whether the last commit has the page `key`, or None if it has changed since."""
        if key in self._pages.pending_keys:
            return None
        if not self._pages.searcher.doc_freq("key", key):  # which also counts deleted entries
            return False
        query = tantivy.Query.term_query(get_page_schema(), "key", key)
        return bool(self._pages.searcher.search(query, 1, count=False).hits)

    def commit(self, cursor: int) -> None:
        """Make the changes searchable, and record that the log is indexed up to `cursor`."""
        # Sections go first: after a crash, `contains` must not report a page that lacks them.
        is_changed = self._sections.commit() | self._pages.commit()
        if is_changed or cursor != self.checkpoint.cursor:
            checkpoint = replace(
                self.checkpoint, cursor=cursor, commits=self.checkpoint.commits + 1
            )
            write_index_checkpoint(self.path, checkpoint)
            self.checkpoint = checkpoint

    def is_intact(self) -> bool:
        """Return False if the directory was deleted while this writer was open."""
        return (self.path / CHECKPOINT_FILE).exists()

    def close(self) -> None:
        self._sections.close()
        self._pages.close()
