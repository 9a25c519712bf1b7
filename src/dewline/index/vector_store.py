"""Stores one vector for each distinct passage, and finds those nearest to a query.

SQLite holds every vector. Recent vectors are scanned exactly. Once there are `MAX_SCANNED_VECTORS`
of them, they are added to an HNSW index file, which readers map into memory.
"""

import os
import shutil
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

from dewline.arrays import select_top
from dewline.index.embedder import Vector
from dewline.store.checkpoint import LogPosition
from dewline.store.database import connect_database

if TYPE_CHECKING:
    from usearch.index import Index

MAX_SCANNED_VECTORS = 50_000
_SEARCH_EXPANSION = 256  # HNSW's `ef`: more is slower, and misses fewer neighbours
_SCHEMA = """
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE checkpoint (model TEXT, collection TEXT, baseline_cosine REAL, cursor INTEGER,
    last_indexed_id INTEGER);
CREATE TABLE vectors (id INTEGER PRIMARY KEY AUTOINCREMENT, text_hash INTEGER UNIQUE, vector BLOB);
CREATE TABLE passages (page INTEGER, section INTEGER, vector_id INTEGER,
    PRIMARY KEY (page, section, vector_id)) WITHOUT ROWID;
CREATE INDEX passages_by_vector ON passages (vector_id);
"""
_IN_JSON_LIST = "IN (SELECT value FROM json_each(?))"


class VectorCheckpoint(NamedTuple):
    model: str
    collection: str
    baseline_cosine: float
    cursor: int = 0  # in the change log
    last_indexed_id: int = 0  # vectors up to this id are in the HNSW file


class VectorStore:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._path = directory / "vectors.db"
        self._db = connect_database(self._path)
        self._inode = self._path.stat().st_ino
        self._hnsw: Index | None = None
        self._loaded_after_id = -1
        self._recent_ids: list[int] = []
        self._recent_vectors = bytearray()

    @classmethod
    def create(cls, directory: Path, checkpoint: VectorCheckpoint) -> Self:
        """Replace whatever is in `directory` with an empty store."""
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        store = cls(directory)
        store._db.executescript(_SCHEMA)
        store._db.execute("INSERT INTO checkpoint VALUES (?, ?, ?, ?, ?)", checkpoint)
        store._db.commit()
        return store

    @classmethod
    def open_if_valid(cls, directory: Path, model: str, position: LogPosition) -> Self | None:
        """Return None if the store is missing or corrupt, or is of another model or collection."""
        with suppress(sqlite3.DatabaseError):
            store = cls(directory)
            if store.is_valid(model, position):
                return store
            store.close()
        return None

    def is_valid(self, model: str, position: LogPosition) -> bool:
        try:
            checkpoint = self.get_checkpoint()
            is_replaced = self._path.stat().st_ino != self._inode
        except sqlite3.DatabaseError, FileNotFoundError:
            return False
        is_consistent = position.includes(checkpoint.collection, checkpoint.cursor)
        return is_consistent and checkpoint.model == model and not is_replaced

    def close(self) -> None:
        self._db.close()

    def get_checkpoint(self) -> VectorCheckpoint:
        return VectorCheckpoint(*self._db.execute("SELECT * FROM checkpoint").fetchone())

    def find_vector_id(self, text_hash: int) -> int | None:
        row = self._db.execute("SELECT id FROM vectors WHERE text_hash = ?", [text_hash]).fetchone()
        return row[0] if row else None

    def add_vector(self, text_hash: int, vector: Vector) -> int:
        """Store `vector` with one byte for each component, and return its id."""
        self._begin_transaction()
        row = text_hash, _quantize_vector(vector).tobytes()
        return self._db.execute("INSERT INTO vectors VALUES (NULL, ?, ?)", row).lastrowid or 0

    def set_passages(self, page_id: int, passages: Iterable[tuple[int, int]]) -> None:
        """Replace a page's (section index, vector id) pairs, and delete vectors left unused."""
        self._begin_transaction()
        query = "DELETE FROM passages WHERE page = ? RETURNING vector_id"
        previous_ids = self._db.execute(query, [page_id]).fetchall()
        rows = [(page_id, *passage) for passage in passages]
        self._db.executemany("INSERT OR IGNORE INTO passages VALUES (?, ?, ?)", rows)
        self._db.executemany(
            "DELETE FROM vectors WHERE id = ?1 "
            "AND NOT EXISTS (SELECT 1 FROM passages WHERE vector_id = ?1)",
            previous_ids,
        )

    def commit(self, cursor: int) -> None:
        self._db.execute("UPDATE checkpoint SET cursor = ?", [cursor])
        self._db.commit()
        (last_id,) = self._db.execute("SELECT coalesce(max(id), 0) FROM vectors").fetchone()
        last_indexed_id = self._get_last_indexed_id()
        if last_id - last_indexed_id >= MAX_SCANNED_VECTORS:
            self._extend_hnsw(last_indexed_id)

    def find_nearest_pages(self, query: Vector, limit: int) -> list[int]:
        """Return the pages that have one of the `limit` vectors nearest to `query`."""
        self._load_new_vectors()
        ids: list[int] = []
        cosines: list[float] = []
        if self._recent_ids:
            recent_cosines = _compute_cosines(self._recent_vectors, query)
            for index in select_top(recent_cosines, limit):
                ids.append(self._recent_ids[index])
                cosines.append(recent_cosines[index])
        if self._hnsw:
            matches = self._hnsw.search(_quantize_vector(query), limit, threads=1)
            ids += matches.keys.tolist()
            cosines += (1 - matches.distances).tolist()
        nearest_ids = [ids[index] for index in select_top(np.array(cosines), limit)]
        statement = f"SELECT DISTINCT page FROM passages WHERE vector_id {_IN_JSON_LIST} LIMIT ?"
        return [page_id for (page_id,) in self._db.execute(statement, [str(nearest_ids), limit])]

    def score_passages(
        self, query: Vector, page_ids: Sequence[int]
    ) -> list[tuple[int, int, float]]:
        """Return (page id, section index, cosine with `query`) for each passage of `page_ids`."""
        rows = self._db.execute(
            "SELECT page, section, vector FROM passages JOIN vectors ON id = vector_id "
            f"WHERE page {_IN_JSON_LIST}",
            [str(list(page_ids))],
        ).fetchall()
        if not rows:
            return []
        pages, sections, blobs = zip(*rows, strict=True)
        cosines = _compute_cosines(b"".join(blobs), query)
        return list(zip(pages, sections, cosines.tolist(), strict=True))

    def _begin_transaction(self) -> None:
        if not self._db.in_transaction:
            self._db.execute("BEGIN")

    def _get_hnsw_path(self, last_id: int) -> Path:
        return self._directory / f"{last_id}.usearch"

    def _get_last_indexed_id(self) -> int:
        """Return 0 if the HNSW file is lost, so that all vectors are scanned and indexed again."""
        last_id = self.get_checkpoint().last_indexed_id
        return last_id if self._get_hnsw_path(last_id).exists() else 0

    def _read_vectors(self, after_id: int) -> tuple[list[int], list[bytes]]:
        rows = self._db.execute(
            "SELECT id, vector FROM vectors WHERE id > ?", [after_id]
        ).fetchall()
        return [row[0] for row in rows], [row[1] for row in rows]

    def _load_new_vectors(self) -> None:
        last_indexed_id = self._get_last_indexed_id()
        if last_indexed_id != self._loaded_after_id:
            self._recent_ids, self._recent_vectors = [], bytearray()
            self._loaded_after_id, self._hnsw = last_indexed_id, None
            if last_indexed_id:
                self._hnsw = _create_hnsw(path=self._get_hnsw_path(last_indexed_id), view=True)
        ids, blobs = self._read_vectors(max(self._recent_ids[-1:], default=last_indexed_id))
        self._recent_ids += ids
        self._recent_vectors += b"".join(blobs)

    def _extend_hnsw(self, last_indexed_id: int) -> None:
        """Write a new HNSW file with the vectors after `last_indexed_id`, without deleted ones."""
        ids, blobs = self._read_vectors(last_indexed_id)
        vectors = np.frombuffer(b"".join(blobs), np.int8).reshape(len(ids), -1)
        if last_indexed_id:
            hnsw = _create_hnsw(path=self._get_hnsw_path(last_indexed_id))
            rows = self._db.execute("SELECT id FROM vectors")
            stored_ids = np.fromiter((vector_id for (vector_id,) in rows), np.uint64)
            hnsw.remove(np.setdiff1d(np.asarray(hnsw.keys), stored_ids))
        else:
            hnsw = _create_hnsw(ndim=vectors.shape[1], metric="cos", dtype="i8")
        hnsw.add(np.array(ids, np.uint64), vectors, threads=1)
        path = self._get_hnsw_path(ids[-1])
        hnsw.save(path)
        with path.open("rb") as file:
            os.fsync(file.fileno())
        self._db.execute("UPDATE checkpoint SET last_indexed_id = ?", [ids[-1]])
        for old_path in set(self._directory.glob("*.usearch")) - {path}:
            old_path.unlink()


def _create_hnsw(**options: Any) -> Index:
    # Importing onnxruntime after usearch crashes the process, as usearch exports symbols globally.
    import_module("onnxruntime")
    hnsw = import_module("usearch.index").Index(**options)
    hnsw.expansion_search = _SEARCH_EXPANSION
    return cast("Index", hnsw)


def _quantize_vector(vector: Vector) -> NDArray[np.int8]:
    quantized: NDArray[np.int8] = np.round(vector * (127 / np.abs(vector).max())).astype(np.int8)
    return quantized


def _compute_cosines(vectors: bytes | bytearray, query: Vector) -> NDArray[np.float64]:
    """Return the cosine of `query` with each of the concatenated, quantized `vectors`."""
    import numkong

    matrix = np.frombuffer(vectors, np.int8).reshape(-1, len(query))
    distances = numkong.cdist(_quantize_vector(query)[None], matrix, metric="angular")
    cosines: NDArray[np.float64] = 1 - np.asarray(distances, np.float64)[0]
    return cosines
