"""Stores each page's links as hashes, so that the graph is rebuilt without reading documents."""

import sqlite3
from array import array
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import compress
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from dewline.arrays import Ids
from dewline.index.entries import unpack_with_links
from dewline.linkgraph.mapped_arrays import VERSION
from dewline.model.document import Link, Region
from dewline.store.checkpoint import LogPosition

_SCHEMA = """
    PRAGMA page_size = 8192;
    PRAGMA journal_mode = WAL;
    BEGIN;
    CREATE TABLE links (page INTEGER PRIMARY KEY, targets BLOB, phrases BLOB, regions BLOB);
    CREATE TABLE phrases (key INTEGER PRIMARY KEY, text TEXT);
    CREATE TABLE progress (version INTEGER, collection TEXT, cursor INTEGER);"""
LINK_BATCH_SIZE = 250_000
PHRASE_CACHE_SIZE = 100_000
MAX_PHRASE_LENGTH = 200


class LinkBatch(Struct):
    """Parallel arrays with one element for each link, sorted by source page."""

    pages: Ids
    targets: Ids  # hashes of the target URLs, without scheme and `www.`
    phrases: Ids
    in_template: np.typing.NDArray[np.bool_]


def hash_strings(texts: Iterable[str]) -> array[int]:
    return array("Q", map(xxh3_64_intdigest, map(str.encode, texts)))


class LinkTable:
    """The link database. It is recreated unless valid for `collection` up to `last_change`."""

    def __init__(self, path: Path, collection: str, last_change: int) -> None:
        self._path = path
        self._stored_phrases: set[str] = set()
        found = self._read_checkpoint() if path.exists() else None
        if (
            found
            and found[0] == VERSION
            and LogPosition(collection, last_change).includes(*found[1:])
        ):
            self.cursor: int = found[2]
            self._db = self._connect_database()
        else:
            self.discard(path)
            self.cursor, self._db = 0, self._connect_database()
            self._db.executescript(_SCHEMA)
            self._db.execute("INSERT INTO progress VALUES (?, ?, 0)", [VERSION, collection])
            self._db.commit()

    @staticmethod
    def discard(path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        for file in path.parent.glob(f"{path.name}*"):
            file.unlink()

    def update_links(self, changes: Iterable[tuple[int, int, bytes | None]]) -> int:
        """Store the links of each (sequence number, page ID, packed document), and count them.

        A document of None deletes the page's links.
        """
        rows, removed, phrases, cursor = [], [], set(), self.cursor
        for cursor, page_id, packed in changes:  # noqa: B007
            links, stripped_urls = _get_endorsing_links(packed) if packed else ([], [])
            if links:
                anchors = [link.anchor[:MAX_PHRASE_LENGTH] for link in links]
                regions = bytes([link.region for link in links])
                rows.append((page_id, hash_strings(stripped_urls), hash_strings(anchors), regions))
                phrases.update(anchors)
            else:
                removed.append((page_id,))
        if cursor == self.cursor:
            return 0
        self._db.executemany("REPLACE INTO links VALUES (?, ?, ?, ?)", rows)
        self._db.executemany("DELETE FROM links WHERE page = ?", removed)
        self._add_phrases(list(phrases - self._stored_phrases))
        self.cursor = cursor
        return len(rows) + len(removed)

    def commit(self) -> None:
        if self._db.in_transaction:
            self._db.execute("UPDATE progress SET cursor = ?", [self.cursor])
            self._db.commit()

    def iter_batches(self) -> Iterator[LinkBatch]:
        """Yield every link as of the last commit. Concurrent writes are allowed."""
        with closing(self._connect_database()) as db:
            rows, size = [], 0
            for row in db.execute("SELECT * FROM links ORDER BY page"):
                rows.append(row)
                size += len(row[3])
                if size >= LINK_BATCH_SIZE:
                    yield _build_batch(rows)
                    rows, size = [], 0
            if rows:
                yield _build_batch(rows)

    def get_phrases(self, keys: Ids) -> list[str]:
        """Return the anchor text for each hash in `keys`."""
        query = (
            "SELECT json_group_array(text) FROM json_each(?) AS requested "
            "CROSS JOIN phrases ON phrases.key = requested.value"
        )
        (texts,) = self._db.execute(query, [msgspec.json.encode(keys.tolist()).decode()]).fetchone()
        return msgspec.json.decode(texts, type=list[str])

    def close(self) -> None:
        self._db.close()

    def _add_phrases(self, phrases: list[str]) -> None:
        keys = array("q", hash_strings(phrases).tobytes())
        self._db.executemany(
            "INSERT OR IGNORE INTO phrases VALUES (?, ?)", zip(keys, phrases, strict=True)
        )
        if len(self._stored_phrases) > PHRASE_CACHE_SIZE:
            self._stored_phrases.clear()
        self._stored_phrases.update(phrases)

    def _read_checkpoint(self) -> tuple[int, str, int] | None:
        try:
            with closing(self._connect_database()) as db:
                found: tuple[int, str, int] | None = db.execute("SELECT * FROM progress").fetchone()
        except sqlite3.DatabaseError:
            return None
        return found

    def _connect_database(self) -> sqlite3.Connection:
        db = sqlite3.connect(self._path, check_same_thread=False)
        try:
            db.execute("PRAGMA synchronous = NORMAL")  # a power failure only replays some changes
            db.execute("PRAGMA cache_size = -16000")
        except sqlite3.DatabaseError:
            db.close()
            raise
        return db


def _get_endorsing_links(packed: bytes) -> tuple[list[Link], list[str]]:
    """Return the links that pass authority, and their stripped URLs. Comment links do not."""
    document, stripped_urls = unpack_with_links(packed)
    if document.directives.nofollow:
        return [], []
    comments = Region.COMMENTS
    endorsing = [not link.nofollow and link.region is not comments for link in document.links]
    return list(compress(document.links, endorsing)), list(compress(stripped_urls, endorsing))


def _build_batch(rows: list[tuple[int, bytes, bytes, bytes]]) -> LinkBatch:
    pages, targets, phrases, regions = zip(*rows, strict=True)
    return LinkBatch(
        np.repeat(pages, list(map(len, regions))),
        np.frombuffer(b"".join(targets), np.uint64),
        np.frombuffer(b"".join(phrases), np.int64),
        np.frombuffer(b"".join(regions), np.uint8) == Region.TEMPLATE.value,
    )
