"""Stored pages are extracted again from the WARC files when the extractor or selectors change."""

import pytest
from support import search_urls

import dewline

PAGE = """<title>Pears</title><div class="intro"><p>Sponsored by the quince board.</p></div>
<div class="body"><h1>Pears</h1><p>{}</p></div>"""
TEXT = "Pears ripen in October, and keep until the new year."


@pytest.fixture
def crawled(site, collection):
    site.add_response("/", PAGE.format(TEXT))
    collection.crawl(site.url)
    return collection


def open_with_selector(open_collection, site, setting):
    return open_collection(f'[site."{site.host}"]\n{setting}')


@pytest.mark.parametrize("setting", ['content_selector = ".body"', 'exclude_selector = ".intro"'])
def test_changed_selector_updates_export_without_a_request_or_an_edit(
    site, crawled, open_collection, setting
):
    [before] = crawled.export()
    site.requests.clear()

    collection = open_with_selector(open_collection, site, setting)
    collection.crawl()

    [after] = collection.export(since=before.cursor)
    assert after.text == f"Pears\n{TEXT}"
    assert "quince" not in collection.read(site.url).markdown
    assert (site.page_paths, collection.changes(), after.changed) == ([], [], before.changed)


def test_excluded_text_leaves_the_index(site, crawled, open_collection):
    assert search_urls(crawled, "quince")
    collection = open_with_selector(open_collection, site, 'exclude_selector = ".intro"')
    collection.crawl()
    assert not search_urls(collection, "quince")


def test_selector_that_changes_nothing_exports_nothing(site, crawled, open_collection):
    [before] = crawled.export()
    collection = open_with_selector(open_collection, site, 'exclude_selector = ".missing"')
    collection.crawl()
    assert list(collection.export(since=before.cursor)) == []


def test_fetch_before_the_job_reports_only_the_sites_edit(
    site, crawled, open_collection, monkeypatch
):
    monkeypatch.setattr(
        "dewline.ingest.reextraction.ReextractionJob.reextract_pages", lambda _: iter(())
    )
    site.add_response("/", PAGE.format(f"{TEXT}</p><p>Pick them while they are still hard."))

    collection = open_with_selector(open_collection, site, 'exclude_selector = ".intro"')
    collection.crawl(recheck=True)

    [change] = collection.changes()
    assert (change.added, change.removed) == ("Pick them while they are still hard.", "")


def test_duplicates_stay_duplicates(site, collection, open_collection):
    links = '<nav><a href="/copy">Copy</a></nav>'
    for path in ("/", "/copy"):
        site.add_response(path, links + PAGE.format(TEXT * 5))
    collection.crawl(site.url)

    collection = open_with_selector(open_collection, site, 'exclude_selector = ".intro"')
    collection.crawl()

    assert [(line.url, line.aliases) for line in collection.export()] == [
        (site / "", [site / "copy"])
    ]


def test_invalid_selector_is_refused_with_its_name(site, open_collection):
    with pytest.raises(dewline.DewlineError, match=r"content_selector: invalid CSS selector"):
        open_with_selector(open_collection, site, 'content_selector = "div["').crawl(site.url)
