"""The index follows the change log, and is rebuilt when it is invalid."""

import shutil
from contextlib import closing

import pytest
from search.corpus import (
    edit_crawl_db,
    import_pages,
    make_filler,
    make_html_page,
    make_page,
    search_urls,
)

from dewline.errors import DewlineError
from dewline.index import query_builder, shard_reader
from dewline.index.changes import read_current_changes
from dewline.index.consumer import IndexConsumer
from dewline.index.multi_shard import LocalShardGroup
from dewline.index.shard_files import get_current_index_path
from dewline.index.shard_protocol import QUERY_CODEC
from dewline.index.shard_writer import ShardWriter
from dewline.indexer.pipeline import update_derived_data
from dewline.ipc.protocol import encode_result
from dewline.model.states import State
from dewline.search.engine import SearchEngine
from dewline.search.executor import SearchOptions
from dewline.store.database import open_database
from dewline.store.reader import CrawlDbReader


@pytest.fixture
def crawl_db(collection):
    collection.create()
    with closing(CrawlDbReader(open_database(collection.data_directory))) as record:
        yield record


def test_open_reader_sees_updates_and_deletions(collection):
    import_pages(collection, make_page("a.org", "Otters swim."), make_page("b.org", "Otters dive."))
    assert len(search_urls(collection, "otters")) == 2
    with edit_crawl_db(collection) as edit:
        edit.put("a.org", "Badgers dig.")
        edit.mark("b.org", State.GONE)
    assert search_urls(collection, "otters") == []
    assert search_urls(collection, "badgers") == ["a.org"]


def test_page_changed_twice_between_commits_is_indexed_once(collection, crawl_db):
    with closing(
        IndexConsumer(collection.data_directory, collection.settings, crawl_db)
    ) as consumer:
        for text in ("Otters swim.", "Otters dive."):
            with edit_crawl_db(collection, update_index=False) as edit:
                edit.put("a.org", text)
            consumer.step()
        consumer.flush(final=False)
    assert search_urls(collection, "swim") == []
    assert collection.search("otters").total == 1


def test_crash_before_checkpoint_replays_changes_idempotently(collection):
    import_pages(collection, make_page("a.org", "Otters swim."))
    checkpoint_path = get_current_index_path(collection.data_directory) / "progress.json"
    before = checkpoint_path.read_bytes()
    import_pages(collection, make_page("b.org", "Otters dive."))
    checkpoint_path.write_bytes(before)
    update_derived_data(collection.data_directory, collection.settings)
    with closing(CrawlDbReader(open_database(collection.data_directory))) as record:
        engine = SearchEngine(collection.data_directory, collection.settings, record)
        assert engine.search("otters").total == 2


def truncate_segments(path):
    for file in path.glob("*.term"):
        file.write_bytes(file.read_bytes()[:10])


def corrupt_segments(path):
    for file in path.glob("*.idx"):
        file.write_bytes(b"\xff" * 20 + file.read_bytes()[20:])


def remove_section_index(path):
    shutil.rmtree(path / "sections")


def advance_checkpoint_cursor(path):
    checkpoint_path = path / "progress.json"
    checkpoint_path.write_text(checkpoint_path.read_text().replace('"cursor":', '"cursor":99'))


def change_checkpoint_version(path):
    checkpoint_path = path / "progress.json"
    checkpoint_path.write_text(checkpoint_path.read_text().replace('"version":', '"version":9'))


@pytest.mark.parametrize(
    "harm",
    [
        shutil.rmtree,
        truncate_segments,
        corrupt_segments,
        remove_section_index,
        advance_checkpoint_cursor,
        change_checkpoint_version,
    ],
)
def test_invalid_index_reports_remedy_and_is_rebuilt(collection, harm):
    import_pages(collection, make_page("a.org", "Otters swim."))
    harm(get_current_index_path(collection.data_directory))
    with pytest.raises(DewlineError, match="dewline rebuild"):
        collection.search("otters")
    update_derived_data(collection.data_directory, collection.settings)
    assert search_urls(collection, "otters") == ["a.org"]


def test_deleted_index_gives_partial_results_until_rebuilt(collection, crawl_db):
    import_pages(collection, make_page("a.org", "Otters swim."))
    with closing(
        IndexConsumer(collection.data_directory, collection.settings, crawl_db)
    ) as consumer:
        shutil.rmtree(collection.data_directory.derived)
        consumer.flush(final=False)
        assert collection.search("otters").partial
        consumer.flush(final=True)
    answer = collection.search("otters")
    assert (answer.total, answer.partial) == (1, False)


def test_find_matching_pages_requires_all_words(collection, crawl_db):
    with edit_crawl_db(collection) as edit:
        both, other = edit.put("a.org", "Sea otters."), edit.put("b.org", "The sea otter.")
        edit.put("c.org", "River otters.")
    engine = SearchEngine(collection.data_directory, collection.settings, crawl_db)
    assert engine.find_matching_pages("sea otter") == {both, other}
    assert engine.find_matching_pages("sea otter", among=[other, 99]) == {other}
    assert (
        engine.find_matching_pages("sea otter", among=[]) == engine.find_matching_pages("") == set()
    )


def test_common_term_skips_other_forms_only_with_many_matches(collection, monkeypatch):
    texts = ["sea otters"] * 6 + ["seas otter"] + ["otters"] * 3
    import_pages(
        collection,
        *(make_page(f"s{n}.org", f"{text} {make_filler(n)}") for n, text in enumerate(texts)),
    )
    monkeypatch.setattr(query_builder, "COMMON_TERM_FREQUENCY", 4)
    assert collection.search("otters").total == 10
    monkeypatch.setattr(shard_reader, "MIN_APPROXIMATE_TOTAL", 5)
    collection.close()  # clears the result cache
    assert collection.search("otters").total == 9
    assert len(search_urls(collection, "otters badgers")) == 9


class SerializingShardGroup(LocalShardGroup):
    def execute(self, query):
        results = super().execute(QUERY_CODEC.decode_request(QUERY_CODEC.encode_request(query)))
        return [QUERY_CODEC.decode_response(query, encode_result(result)) for result in results]


def test_shards_rank_like_one_index_and_report_missing_shard(collection, crawl_db, tmp_path):
    # Each shard has different local document frequencies.
    animals = ["otter", "otter badger", "badger badger stoat", "otter", "otter stoat", "stoats"]
    texts = [f"{animals[n % 6]} {make_filler(n, 5 + n // 2)}" for n in range(60)]
    import_pages(collection, *(make_page(f"s{n}.org", text) for n, text in enumerate(texts)))
    paths = [tmp_path / f"shard{n}" for n in range(3)]
    for number, path in enumerate(paths):
        pages = [p for p in crawl_db.get_changes(0, 100) if p.id % 3 == number]
        with closing(
            ShardWriter(path, crawl_db.get_meta("collection"), crawl_db.get_last_sequence_number())
        ) as writer:
            writer.apply(list(read_current_changes(crawl_db, pages)))
            writer.commit(crawl_db.get_last_sequence_number())
    sharded = SearchEngine(
        collection.data_directory, collection.settings, crawl_db, SerializingShardGroup(*paths)
    )
    for query in ("otter OR badger", "stoat otter", "badger"):
        one, many = collection.search(query), sharded.search(query)
        assert many.total == one.total
        assert len({r.url for r in one.results} & {r.url for r in many.results}) >= 9
        assert many.results[0].url == one.results[0].url
    assert sharded.search("badgre").corrected == collection.search("badgre").corrected == "badger"
    options = SearchOptions(prefix=True, facets=True)
    assert (
        sharded.search("badg", options).facets["kind"] == collection.search("badger").facets["kind"]
    )
    shutil.rmtree(paths[1])
    answer = sharded.search("otter")
    assert answer.partial
    assert 0 < answer.total < collection.search("otter").total


def test_shards_return_sections(collection, crawl_db):
    body = "<h1 id=a>Animals</h1><p>Hello.</p><h2 id=otters>Sea otters</h2><p>They swim.</p>"
    import_pages(collection, make_html_page("a.org", "Animals", body))
    shards = SerializingShardGroup(get_current_index_path(collection.data_directory))
    engine = SearchEngine(collection.data_directory, collection.settings, crawl_db, shards)
    assert engine.search("sea otters").results[0].sections[0].url == "https://a.org/#otters"
    assert engine.complete_query("sea ot") == ["sea otters"]
