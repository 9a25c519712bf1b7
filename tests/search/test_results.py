"""Result contents, visibility, collapsing and ordering."""

from datetime import UTC, datetime

import pytest
from search.corpus import NOW, edit_crawl_db, import_pages, make_filler, make_page, search_urls

import dewline
from dewline.errors import UsageError
from dewline.index import query_builder
from dewline.model.document import Directives, Link
from dewline.model.states import State

STORY = f"The harbour was flooded overnight. {make_filler(1, 300)}"


def test_snippet_is_passage_with_most_query_words(collection):
    before, after = make_filler(1, 200), make_filler(2, 200)
    text = f"Otters. {before}.\nSea otters eat urchins in kelp forests. {after}"
    import_pages(collection, make_page("a.org", text))
    (result,) = collection.search("otter urchin").results
    assert result.snippet.startswith("Sea otters eat urchins")
    assert [result.snippet[a:b] for a, b in result.highlights] == ["otters", "urchins"]


@pytest.mark.parametrize(
    ("fields", "snippet"),
    [
        ({"directives": Directives(max_snippet=0)}, ""),
        ({"directives": Directives(max_snippet=16)}, "Otters dive.…"),
        ({"unquotable": ["The ending is sad."]}, "Otters dive."),
    ],
)
def test_snippet_directives_are_honoured(collection, fields, snippet):
    with edit_crawl_db(collection) as edit:
        edit.put("a.org", "Otters dive. The ending\nis sad.", **fields)
    assert collection.search("otters").results[0].snippet == snippet


def test_noarchive_page_offers_no_stored_copy(collection):
    with edit_crawl_db(collection) as edit:
        edit.put("a.org", "Otters float.", directives=Directives(noarchive=True))
    assert not collection.search("otters").results[0].stored_copy


def test_expired_page_is_not_a_result(collection):
    with edit_crawl_db(collection) as edit:
        edit.put("a.org", "Otters on sale.", directives=Directives(unavailable_after=NOW))
    assert collection.search("otters").total == 0


def test_withdrawn_page_is_hidden_before_index_update(collection):
    import_pages(
        collection,
        make_page("a.org", "Otters nibble.", links=["c.org"]),
        make_page("b.org", "Otters swim."),
    )
    with edit_crawl_db(collection, update_index=False) as edit:
        edit.mark("a.org", State.BLOCKED)
    assert search_urls(collection, "otters") == ["b.org"]
    assert collection.search("otters").total == 1
    assert collection.complete("nib") == []
    assert collection.search("nibbel").suggestion is None
    assert collection.citations("c.org").total == 0


@pytest.fixture(scope="module")
def with_private_page(tmp_path_factory):
    with dewline.open(tmp_path_factory.mktemp("private") / "data") as collection:
        with edit_crawl_db(collection) as edit:
            links = [Link("https://open.org/", "codename kingfisher")]
            edit.put(
                "wiki.org", "Otters takeover plan.", title="Takeover", links=links, private=True
            )
            edit.put("open.org", "Otters swim.")
        yield collection


@pytest.mark.parametrize(
    "reveal",
    [
        lambda c, private: c.search("otters", private=private).total - 1,
        lambda c, private: c.search("takeover", archive=True, private=private).total,
        lambda c, private: c.search("takeo", prefix=True, private=private).total,
        lambda c, private: c.search("link:open.org", private=private).total,
        lambda c, private: c.search("site:wiki.org", private=private).total,
        lambda c, private: c.search("takeovre", private=private).suggestion,
        lambda c, private: c.search("plan", private=private).facets["site"],
        lambda c, private: c.complete("take", private=private),
        lambda c, private: c.citations("open.org", private=private).total,
        lambda c, private: c.citations("wiki.org", private=private).score,
    ],
)
def test_private_page_is_revealed_only_with_access(with_private_page, reveal):
    assert reveal(with_private_page, private=True)
    assert not reveal(with_private_page, private=False)


def test_private_anchor_text_does_not_match_public_page(with_private_page):
    assert with_private_page.search("kingfisher", private=False).total == 0


def test_near_duplicates_collapse_unless_query_distinguishes_them(collection):
    import_pages(
        collection,
        make_page("wire.org/flood", STORY, "Harbour flooded | Wire"),
        make_page("local.org/flood", f"{STORY} Additional reporting.", "Harbour flooded - Local"),
    )
    answer = collection.search("harbour")
    assert (answer.total, len(answer.results[0].duplicates)) == (1, 1)
    assert search_urls(collection, "harbour reporting") == ["local.org/flood"]
    assert search_urls(collection, "harbour site:local.org") == ["local.org/flood"]
    assert search_urls(collection, "harbour site:wire.org") == ["wire.org/flood"]


def test_duplicate_override_disables_collapsing(open_collection):
    collection = open_collection('[site."a.org"]\noverrule = ["duplicate"]')
    import_pages(
        collection, *(make_page(f"a.org/v{n}/flood", f"{STORY} {n}", "Flood") for n in (1, 2))
    )
    assert len(search_urls(collection, "harbour")) == 2


def test_release_notes_and_templated_pages_are_not_collapsed(collection):
    import_pages(
        collection,
        *(
            make_page(f"a.org/{v}", f"{STORY} Fixed {v}", f"Notes: release {v}")
            for v in ("1.1", "1.2")
        ),
        *(make_page(f"b.org/{n}", f"{STORY} {make_filler(n, 20)}", "Our shop") for n in (7, 8)),
    )
    assert len(search_urls(collection, "harbour")) == 4


@pytest.fixture(scope="module")
def with_large_site(tmp_path_factory):
    texts = (f"Otters and otters. {make_filler(n, 5)}" for n in range(150))
    with dewline.open(tmp_path_factory.mktemp("large") / "data") as collection:
        import_pages(
            collection,
            *(make_page(f"big.org/{n}", text, "Otters") for n, text in enumerate(texts)),
            make_page("small.org", f"We once saw otters. {make_filler(999)}"),
        )
        yield collection


def test_large_site_does_not_crowd_out_small_one(with_large_site):
    results = with_large_site.search("otters").results
    assert "small.org" in [result.site for result in results]
    assert max(result.more_from_site for result in results) > 50


def test_crowding_does_not_apply_within_site_filter(with_large_site):
    assert len(search_urls(with_large_site, "otters site:big.org")) == 10


@pytest.mark.parametrize("prefix", [False, True])
def test_paging_returns_each_match_once(with_large_site, prefix):
    urls = [
        url
        for offset in range(0, 200, 50)
        for url in search_urls(with_large_site, "otters", offset=offset, limit=50, prefix=prefix)
    ]
    assert len(urls) == len(set(urls)) == with_large_site.search("otters").total == 151


def test_offset_beyond_limit_is_refused(with_large_site):
    with pytest.raises(UsageError, match="1000"):
        with_large_site.search("otters", offset=10**9)


def test_sites_can_be_boosted_and_hidden(open_collection):
    collection = open_collection('[site."spam.org"]\nboost = 0\n[site."meh.org"]\nboost = 0.1')
    texts = {"spam.org": 1, "meh.org": 2, "a.org": 10, "b.org": 20}
    import_pages(
        collection, *(make_page(site, f"Otters {make_filler(n, n)}") for site, n in texts.items())
    )
    assert search_urls(collection, "otters") == ["a.org", "b.org", "meh.org"]
    assert search_urls(collection, "otters", boost=["b.org"])[0] == "b.org"
    assert search_urls(collection, "otters", hide=["a.org"]) == ["b.org", "meh.org"]


def test_recency_boosts_news_but_not_docs(collection):
    today = datetime.now(UTC).isoformat()
    import_pages(
        collection,
        make_page("a.org", f"Election {make_filler(1, 9)}", kind="news", published="2019-01-01"),
        make_page("b.org", f"Election {make_filler(2, 10)}", kind="news", published=today),
        make_page("c.org", f"Compiler {make_filler(3, 9)}", kind="docs", published="2019-01-01"),
        make_page("d.org", f"Compiler {make_filler(4, 10)}", kind="docs", published=today),
    )
    assert search_urls(collection, "election")[0] == "b.org"
    assert search_urls(collection, "compiler")[0] == "c.org"


def test_proximity_raises_score_and_explanation_sums_to_score(collection):
    import_pages(
        collection,
        make_page("far.org", f"Sea {make_filler(1, 20)} otter"),
        make_page("near.org", f"{make_filler(2, 20)} sea otter"),
    )
    best = collection.search("sea otter", explain=True).results[0]
    assert best.site == "near.org"
    assert best.explanation["closeness"] > 0
    assert sum(best.explanation.values()) == pytest.approx(best.score, abs=0.001)


@pytest.fixture
def with_history(collection):
    with edit_crawl_db(collection) as edit:
        edit.put("a.org", "We promise refunds.", at=NOW)
        edit.put("a.org", "We promise nothing.", at=NOW + 500)
        edit.put("gone.org", "Refunds were here.")
        edit.mark("gone.org", State.GONE)
    return collection


def test_only_archive_search_finds_removed_text(with_history):
    assert search_urls(with_history, "refunds") == []
    assert sorted(search_urls(with_history, "refunds", archive=True)) == ["a.org", "gone.org"]


def test_archived_result_has_its_text_and_lifetime(with_history):
    (old,) = with_history.search("refunds site:a.org", archive=True).results
    assert (old.archived, old.snippet) == (True, "We promise refunds.")
    assert (old.changed.timestamp(), old.until.timestamp()) == (NOW, NOW + 500)


def test_archive_search_prefers_current_version(with_history):
    (result,) = with_history.search("promise", archive=True).results
    assert not result.archived


def test_withdrawn_page_and_deleted_version_leave_archive_before_index_update(with_history):
    (old,) = with_history.search("refunds site:a.org", archive=True).results
    with edit_crawl_db(with_history, update_index=False) as edit:
        edit.mark("gone.org", State.NOINDEX)
        edit.db_writer.db.execute("DELETE FROM versions WHERE id = ?", [old.version])
    assert search_urls(with_history, "refunds", archive=True) == []


def test_cli_prints_results_without_escape_codes(collection, run_cli):
    import_pages(
        collection,
        make_page("a.org", "Otters \x1b[31m swim.", "Otters\x1b]0;x\x07", ["b.org/x"]),
        make_page("c.org", "Otters and weasels."),
    )
    shown = run_cli("search", "otters", "-weasels", "--explain").stdout
    assert "https://a.org/" in shown
    assert "c.org" not in shown
    assert "\x1b" not in shown
    assert "--jsno" in run_cli("search", "otters", "--jsno", code=2).stderr
    assert run_cli("citations", "b.org/x", "--json").json["items"][0]["url"] == "https://a.org/"


def test_common_term_matches_all_forms_beside_rare_term(collection, monkeypatch):
    monkeypatch.setattr(query_builder, "COMMON_TERM_FREQUENCY", 10)
    import_pages(
        collection,
        *(make_page(f"r{n}.org", f"river {make_filler(n)}") for n in range(40)),
        make_page("one.org", f"otter river {make_filler('one')}"),
        make_page("many.org", f"otter rivers {make_filler('many')}"),
        make_page("none.org", f"otter {make_filler('none')}"),
    )
    results = collection.search("otter river").results
    assert {result.site for result in results if result.all_words} == {"one.org", "many.org"}
    assert set(search_urls(collection, "otter river", sort="date")) == {"one.org", "many.org"}


def test_result_cache_returns_copies_and_is_invalidated(collection):
    import_pages(collection, make_page("a.org", "heron"))
    first = collection.search("heron")
    assert collection.search("heron") == first
    first.results.clear()
    assert search_urls(collection, "heron") == ["a.org"]

    import_pages(collection, make_page("b.org", "heron"))
    assert len(search_urls(collection, "heron")) == 2
    collection.block("a.org")
    assert search_urls(collection, "heron") == ["b.org"]


def test_pdf_snippet_skips_table_of_contents(collection):
    contents = "Decoding . . . . . . . 3\nDecoding twice . . . . . . . 4\nEpilogue ......... 5\n"
    with edit_crawl_db(collection) as editor:
        editor.put("a.org/m.pdf", f"{contents}Decoding reads bytes.", media_type="application/pdf")

    assert collection.search("decoding").results[0].snippet == "Decoding reads bytes."
    assert collection.search("epilogue").results[0].highlights


@pytest.mark.parametrize("ending", ["", "日本語", "Straße"])
def test_snippet_offset_is_correct_after_non_ascii_punctuation(collection, ending):
    prose = "It’s “so” — isn’t it? " * 500
    import_pages(collection, make_page("a.org", f"{prose}A heron stood. {prose}{ending}"))

    assert "A heron stood." in collection.search("heron").results[0].snippet
