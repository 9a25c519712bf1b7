"""Link authority and anchor text."""

import os
import random
import shutil
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from search.corpus import edit_crawl_db, import_pages, make_filler, make_page, search_urls

from dewline.index import shard_writer
from dewline.indexer.pipeline import update_derived_data
from dewline.linkgraph import anchors, consumer, edges, link_table, scores
from dewline.linkgraph.importance import PageImportance
from dewline.linkgraph.mapped_arrays import MappedArrays, get_graph_path, get_scores_path
from dewline.model.document import Directives, Link, Region
from dewline.model.states import State
from dewline.store.database import open_database
from dewline.store.reader import CrawlDbReader


def put_equal_matches(edit, *sites):
    """Store one page for each site, all with the same text score for `otters`."""
    return [edit.put(site, f"Otters {make_filler(site)}") for site in sites]


def test_late_anchors_are_indexed_and_removed_with_their_source(collection):
    import_pages(collection, make_page("a.org", "A picture."))
    with edit_crawl_db(collection) as edit:
        edit.put("b.org", rest="Otters", links=[Link("https://a.org/", "Splendid otters")])
    assert search_urls(collection, "splendid otter")[0] == "a.org"
    assert search_urls(collection, "splendid site:b.org") == []
    with edit_crawl_db(collection) as edit:
        edit.mark("b.org", State.BLOCKED)
    assert search_urls(collection, "splendid") == []


def test_anchor_index_recovers_from_interrupted_pass(collection, monkeypatch):
    def cite(anchor):
        with edit_crawl_db(collection) as edit:
            edit.put("c.org", "Look.", links=[Link(f"https://{s}.org/", anchor) for s in "ab"])

    import_pages(
        collection,
        make_page("a.org", "A picture."),
        make_page("b.org", "A drawing."),
        make_page("c.org", "See."),
    )
    cite("splendid")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(shard_writer, "MAX_PENDING_DELETES", 1)
        patch.setattr(anchors, "write_arrays", lambda *_, **__: 1 / 0)
        cite("dreary")
    cite("splendid")

    assert {"a.org", "b.org"} <= set(search_urls(collection, "splendid"))
    assert search_urls(collection, "dreary") == []


def test_only_independent_followed_links_pass_authority(collection):
    with edit_crawl_db(collection) as edit:
        _, *others, cited = put_equal_matches(
            edit, "a.org", "self.org", "ugc.org", "mirrored.org", "z.org"
        )
        edit.db_writer.set_meta("mirrors", '{"copy.org/": "mirrored.org/"}')
        edit.put("copy.org/x", "Copy.", links=[Link("https://mirrored.org/")])
        edit.put("fan.org", "A fan.", links=[Link("https://z.org/")])
        for n in range(8):
            ugc = "https://ugc.org/"
            edit.put(
                f"sub{n}.self.org", make_filler(n), links=[Link("https://self.org/", "otters")]
            )
            edit.put(f"n{n}.org", make_filler(n), links=[Link(ugc, "otters", nofollow=True)])
            edit.put(f"c{n}.org", make_filler(n), links=[Link(ugc, region=Region.COMMENTS)])
            edit.put(
                f"p{n}.org", make_filler(n), links=[Link(ugc)], directives=Directives(nofollow=True)
            )
    first, *rest = collection.search("otters").results
    assert first.site == "z.org"
    assert len({round(result.score, 3) for result in rest}) == 1
    importance = PageImportance(collection.data_directory)
    assert importance.get_score(cited) > importance.get_score(others[1])
    assert importance.get_score(10**9) == 1.0


def test_link_from_authoritative_site_weighs_more(collection):
    with edit_crawl_db(collection) as edit:
        put_equal_matches(edit, "a.org", "b.org")
        edit.put("obscure.org", "Hello.", links=[Link("https://a.org/")])
        edit.put("famous.org", "Hello!", links=[Link("https://b.org/")])
        for n in range(10):
            edit.put(f"fan{n}.org", make_filler(n), links=[Link("https://famous.org/")])
    assert search_urls(collection, "otters") == ["b.org", "a.org"]
    assert collection.citations("famous.org").score > 1 > collection.citations("obscure.org").score


def test_internal_links_order_pages_within_a_site(collection):
    with edit_crawl_db(collection) as edit:
        put_equal_matches(edit, "a.org/1", "a.org/2", "a.org/3")
        for n in range(5):
            edit.put(
                f"a.org/x{n}",
                make_filler(n),
                links=[Link("https://a.org/2", region=Region.TEMPLATE)],
            )
    assert search_urls(collection, "otters")[0] == "a.org/2"


@pytest.mark.parametrize("name", ["links.db", "scores.bin", "anchors"])
def test_corrupt_graph_file_is_rebuilt(collection, name):
    with edit_crawl_db(collection) as edit:
        put_equal_matches(edit, "a.org", "b.org")
        edit.put("c.org", "Look.", links=[Link("https://b.org/", "splendid")])
    path = get_graph_path(collection.data_directory) / name
    shutil.rmtree(path) if path.is_dir() else path.write_bytes(b"junk" * 5000)
    assert len(search_urls(collection, "otters")) == 2
    update_derived_data(collection.data_directory, collection.settings)
    assert search_urls(collection, "otters") == ["b.org", "a.org"]
    assert search_urls(collection, "splendid") == ["b.org"]


def test_link_to_unfetched_mirror_counts_for_original(collection):
    with edit_crawl_db(collection) as edit:
        put_equal_matches(edit, "a.org/docs/1", "a.org/docs/2", "copy.org/a/2")
        edit.db_writer.set_meta("mirrors", '{"copy.org/a/": "a.org/docs/"}')
        edit.put("c.org", "Look.", links=[Link("https://copy.org/a/1", "splendid")])
        edit.put("d.org", "See.", links=[Link("https://copy.org/a/2", "marvellous")])
    assert search_urls(collection, "splendid") == ["a.org/docs/1"]
    assert search_urls(collection, "marvellous") == ["copy.org/a/2"]


def test_small_change_defers_scoring_of_large_graph(collection, monkeypatch):
    monkeypatch.setattr(consumer, "PAGES_PER_SECOND", 1)

    def cite(*words):
        with edit_crawl_db(collection) as edit:
            for anchor in words:
                edit.put(f"{anchor}.org", "Look.", links=[Link("https://s0.org/", anchor)])

    with edit_crawl_db(collection) as edit:
        put_equal_matches(edit, *(f"s{n}.org" for n in range(100)))
    cite("splendid")
    assert search_urls(collection, "splendid") == ["splendid.org"]

    cite("fine", "grand", "great", "superb")  # now enough has changed
    assert "s0.org" in search_urls(collection, "splendid")

    cite("marvellous")
    assert "s0.org" not in search_urls(collection, "marvellous")
    os.utime(get_scores_path(collection.data_directory), (0, 0))  # and now enough time has passed
    update_derived_data(collection.data_directory, collection.settings)
    assert "s0.org" in search_urls(collection, "marvellous")


def test_incremental_scoring_equals_single_pass(collection, monkeypatch):
    rng = random.Random(1)
    urls = [f"s{n % 12}.org/{n}" for n in range(80)]
    import_pages(
        collection,
        *(make_page(url, make_filler(url, 3), links=rng.sample(urls, 6)) for url in urls),
    )
    single_pass, incremental = (
        MappedArrays(get_scores_path(collection.data_directory)) for _ in range(2)
    )
    single_pass.refresh()
    shutil.rmtree(get_graph_path(collection.data_directory))
    for module, name, value in (
        *(
            (edges, "EDGE_SLICE_SIZE", 37),
            (scores, "EDGE_SLICE_SIZE", 37),
            (link_table, "LINK_BATCH_SIZE", 50),
        ),
        *((consumer, "MIN_SCORING_DELAY", 0), (consumer, "TIME_SLICE_SECONDS", 0)),
    ):
        monkeypatch.setattr(module, name, value)
    with (
        closing(CrawlDbReader(open_database(collection.data_directory))) as record,
        closing(
            consumer.LinkGraphConsumer(collection.data_directory, collection.settings, record)
        ) as graph,
    ):
        graph.step()
        flush_count = next(
            n for n in range(1000) if graph.flush(final=False) or incremental.refresh()
        )
    assert flush_count > 20
    for name in single_pass.arrays.keys() - {"in_nodes"}:  # any page may stand for its owner there
        assert np.allclose(single_pass.arrays[name], incremental.arrays[name]), name


def test_importance_does_not_import_numpy():
    code = "import sys, dewline.linkgraph.importance; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
