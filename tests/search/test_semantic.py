"""The extra `semantic`."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from search.corpus import import_pages, make_page, search_urls
from support import skip_unless

from dewline.index.embedder import Embedder

PAGES = (
    make_page("a.org", "The physician prescribed tablets for her fever."),
    make_page("b.org", "The automobile would not start because its battery was flat."),
    make_page("c.org", "Knead the dough and let it rise overnight."),
)


@pytest.fixture
def model_directory():
    directory = os.environ.get("DEWLINE_TEST_MODEL")
    skip_unless(directory, "DEWLINE_TEST_MODEL is not a directory with Xenova/all-MiniLM-L6-v2")
    return directory


@pytest.fixture
def semantic_collection(open_collection, model_directory):
    return open_collection(f"semantic_model = {json.dumps(model_directory)}")


def test_semantic_match_respects_filters(semantic_collection):
    collection = semantic_collection
    import_pages(collection, *PAGES)
    assert search_urls(collection, "dead car engine") == ["b.org"]
    assert search_urls(collection, "doctor medicine") == ["a.org"]
    assert search_urls(collection, "dead car engine -site:b.org") == []
    collection.block("b.org")
    assert search_urls(collection, "dead car engine") == []


def test_unloadable_model_falls_back_to_keyword_search(open_collection, tmp_path, caplog):
    collection = open_collection(f"semantic_model = {json.dumps(str(tmp_path))}")
    import_pages(collection, *PAGES)
    answer = collection.search("dough")
    assert answer.total == 1
    assert "words only" in answer.notes[0]
    assert "semantic_model" in caplog.text


def test_late_section_of_a_long_page_is_found(semantic_collection, site):
    filler = "".join(f"<h2 id=s{n}>Schedule {n}</h2><p>{'Tuesday at 4. ' * 30}" for n in range(5))
    answer = "<h2 id=flat>Flat battery</h2><p>The automobile will not start. Use jump leads."
    semantic_collection.crawl(site.add_page("/", "Handbook", filler + answer))

    (result,) = semantic_collection.search("car engine refuses to turn over").results

    assert result.sections[0].url == site / "#flat"


def test_unchanged_section_is_not_embedded_again(semantic_collection, site):
    def read_vector_ids():
        (path,) = semantic_collection.data_directory.path.rglob("vectors.db")
        with closing(sqlite3.connect(path)) as db:
            return {vector_id for (vector_id,) in db.execute("SELECT id FROM vectors")}

    template = "<h2 id=a>Bread</h2><p>Knead the dough.<h2 id=b>Soup</h2><p>{}"
    semantic_collection.crawl(site.add_page("/", "Recipes", template.format("Boil the leeks.")))
    before = read_vector_ids()
    site.add_page("/", "Recipes", template.format("Roast the squash with sage, then blend it."))
    semantic_collection.crawl(recheck=True)

    assert (len(before & read_vector_ids()), len(before ^ read_vector_ids())) == (1, 2)


@pytest.mark.slow
def test_pooling_and_prefixes_come_from_the_model(model_directory, tmp_path):
    shutil.copytree(model_directory, tmp_path, dirs_exist_ok=True)
    plain = Embedder(model_directory)
    (tmp_path / "config_sentence_transformers.json").write_text('{"prompts": {"query": "find: "}}')
    with_prefix = Embedder(str(tmp_path))
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling" / "config.json").write_text('{"pooling_mode_cls_token": true}')

    assert (with_prefix.embed_query("otters") == plain.embed_query("find: otters")).all()
    assert Embedder(str(tmp_path)).embed_passage("otters") @ plain.embed_passage("otters") < 0.9


def test_static_model_embeds_the_mean_of_its_token_vectors(model_directory, tmp_path):
    from safetensors.numpy import save_file

    table = np.zeros((30_522, 2), np.float32)
    table[2482], table[4390] = (3, 0), (0, 4)  # "car" and "trouble"
    save_file({"embeddings": table}, tmp_path / "model.safetensors")
    shutil.copy(f"{model_directory}/tokenizer.json", tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "model2vec"}')

    assert Embedder(str(tmp_path)).embed_query("car trouble") == pytest.approx([0.6, 0.8])
