"""Loads stored documents for ranking and snippets, through a bounded cache."""

from collections import OrderedDict
from compression import zstd
from functools import cached_property

import msgspec

from dewline.dedup.near import NearDuplicateSignature
from dewline.model.document import Document, Link
from dewline.model.sections import Section, get_sections
from dewline.store.checkpoint import LogPosition
from dewline.store.reader import CrawlDbReader

MAX_CACHED_CHARACTERS = 20_000_000  # with their sections, each takes three or four bytes
ENTRY_OVERHEAD = 1000  # in characters


class _DocumentWithoutLinks(Document):
    """Links are most of the cost of decoding a document, and only citations need them."""

    links: list[Link] = msgspec.field(default_factory=list, name="-")


_decode = msgspec.msgpack.Decoder(_DocumentWithoutLinks).decode


class LoadedDocument:
    """A document without its links, and the values that are derived from it on first use."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.size = len(document.text) + len(document.rest) + ENTRY_OVERHEAD

    @cached_property
    def sections(self) -> list[Section]:
        return get_sections(self.document)

    @cached_property
    def duplicate_key(self) -> tuple[str, ...]:
        return NearDuplicateSignature(self.document).key


class DocumentCache:
    """An LRU cache by version ID. A version never changes, and its ID is never reused."""

    def __init__(self, crawl_db: CrawlDbReader) -> None:
        self._crawl_db = crawl_db
        self._entries: OrderedDict[int, LoadedDocument] = OrderedDict()
        self._size = 0
        self._log_end = LogPosition("", 0)

    def clear_if_replaced(self, log_end: LogPosition) -> None:
        """Empty the cache if the database was replaced, since version IDs then repeat."""
        if not log_end.includes(*self._log_end):
            self._entries.clear()
            self._size = 0
        self._log_end = log_end

    def load_version(self, version_id: int) -> LoadedDocument | None:
        """Return None if retention has removed the version."""
        if entry := self._entries.get(version_id):
            self._entries.move_to_end(version_id)
            return entry
        if (version := self._crawl_db.get_version(version_id)) is None:
            return None
        data = zstd.ZstdDecompressor().decompress(version.packed)
        entry = self._entries[version_id] = LoadedDocument(_decode(data))
        self._size += entry.size
        while self._size > MAX_CACHED_CHARACTERS:
            self._size -= self._entries.popitem(last=False)[1].size
        return entry
