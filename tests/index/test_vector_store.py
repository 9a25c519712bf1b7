import shutil
from contextlib import closing
from importlib.util import find_spec

import numpy as np
import pytest
from support import skip_unless

from dewline.index import vector_store
from dewline.index.vector_store import VectorCheckpoint, VectorStore
from dewline.store.checkpoint import LogPosition

VECTORS = np.random.default_rng(0).normal(size=(100, 32)).astype(np.float32)
POSITION = LogPosition("collection", 1000)


@pytest.fixture
def store(tmp_path):
    skip_unless(find_spec("usearch"), "the extra `semantic` is not installed")
    checkpoint = VectorCheckpoint("model", "collection", 0.0)
    with closing(VectorStore.create(tmp_path / "vectors", checkpoint)) as store:
        yield store


@pytest.fixture
def indexed_store(store, monkeypatch):
    """Pages 0 to 79 are in an HNSW file that was extended once; 80 to 99 are scanned."""
    monkeypatch.setattr(vector_store, "MAX_SCANNED_VECTORS", 40)
    for page_id in range(100):
        add_page(store, page_id)
    return store


def add_page(store, page_id):
    store.set_passages(page_id, [(0, store.add_vector(page_id, VECTORS[page_id]))])
    store.commit(page_id)


def test_nearest_page_is_found_in_hnsw_file_and_among_recent_vectors(indexed_store, tmp_path):
    assert [path.name for path in tmp_path.rglob("*.usearch")] == ["80.usearch"]
    nearest = [indexed_store.find_nearest_pages(vector, 1) for vector in VECTORS]
    assert nearest == [[page_id] for page_id in range(100)]


def test_removed_page_is_not_found(indexed_store):
    for page_id in (5, 95):
        indexed_store.set_passages(page_id, [])
        assert page_id not in indexed_store.find_nearest_pages(VECTORS[page_id], 10)


def test_lost_hnsw_file_falls_back_to_a_scan(indexed_store, tmp_path):
    (tmp_path / "vectors" / "80.usearch").unlink()
    assert indexed_store.find_nearest_pages(VECTORS[5], 1) == [5]


def test_vector_is_deleted_with_its_last_passage(store):
    vector_id = store.add_vector(7, VECTORS[0])
    store.set_passages(1, [(0, vector_id)])
    store.set_passages(2, [(3, vector_id)])

    store.set_passages(1, [])
    assert store.find_vector_id(7) == vector_id
    store.set_passages(2, [])
    assert store.find_vector_id(7) is None


def test_passages_are_scored_by_cosine(store):
    store.set_passages(1, [(4, store.add_vector(1, VECTORS[0]))])
    assert store.score_passages(-VECTORS[0], [1]) == [(1, 4, pytest.approx(-1, abs=0.01))]


def test_store_of_another_model_or_collection_is_invalid(store):
    assert store.is_valid("model", POSITION)
    assert not store.is_valid("other", POSITION)
    assert not store.is_valid("model", POSITION._replace(collection="other"))


def test_deleted_store_is_invalid(store, tmp_path):
    shutil.rmtree(tmp_path / "vectors")
    assert not store.is_valid("model", POSITION)
    assert VectorStore.open_if_valid(tmp_path / "vectors", "model", POSITION) is None
