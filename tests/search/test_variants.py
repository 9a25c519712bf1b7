"""Versions and translations of a page, and facets."""

import pytest
from search.corpus import edit_crawl_db, import_pages, make_filler, make_page, search_urls

from dewline.model.states import Kind
from dewline.urls.doc_paths import parse_doc_path

RETRIES = f"Retries use exponential backoff. {make_filler('retries', 100)}"


def import_versions(collection, *versions):
    pages = (
        make_page(f"a.org/{version}/retries", f"{RETRIES} {make_filler(version, 20)}", "Retries")
        for version in versions
    )
    import_pages(collection, *pages)


@pytest.mark.parametrize(
    ("url", "version", "language"),
    [
        ("https://a.org/en/stable/intro.html", "stable", "en"),
        ("https://a.org/pt-br/3.12/", "3.12", "pt"),
        ("https://a.org/docs/15/intro.html", "15", ""),
        ("https://a.org/2024/11/post", "", ""),
        ("https://a.org/page/2/", "", ""),
        ("https://a.org/releases/1.2", "", ""),
    ],
)
def test_version_and_language_are_read_from_directories(url, version, language):
    assert parse_doc_path(url)[1:3] == (version, language)


@pytest.mark.parametrize(
    ("versions", "leader"),
    [("v1.0 dev stable latest", "stable"), ("3.9 3.12 dev", "3.12")],
)
def test_versions_are_one_result_led_by_stable_or_newest(collection, versions, leader):
    import_versions(collection, *versions.split())
    response = collection.search("exponential backoff")
    (result,) = response.results
    assert (response.total, result.docs_version) == (1, leader)
    assert {a.docs_version for a in result.alternates} == set(versions.split()) - {leader}


def test_version_filter_selects_one_version(collection):
    import_versions(collection, "v1", "v2")
    assert search_urls(collection, "backoff version:v1") == ["a.org/v1/retries"]


def test_many_versions_do_not_crowd_out_other_results(collection):
    import_versions(collection, *(f"1.{minor}" for minor in range(40)))
    import_pages(collection, make_page("a.org/other", f"backoff {make_filler(1, 500)}"))
    assert search_urls(collection, "backoff", prefix=True) == ["a.org/1.39/retries", "a.org/other"]


def test_canonical_url_leads_only_similar_pages(collection):
    with edit_crawl_db(collection) as edit:
        canonical = "https://a.org/v1/retries"
        edit.put("a.org/v2/retries", f"{RETRIES} backoff", title="Retries", canonical=canonical)
        edit.put(canonical, f"{RETRIES} {make_filler(1)}", title="Retries")
        edit.put("a.org/faq", f"backoff {make_filler(2, 300)}", title="FAQ", canonical=canonical)
    assert search_urls(collection, "backoff") == ["a.org/v1/retries", "a.org/faq"]


def test_different_pages_under_numbered_directories_stay_apart(collection):
    pages = (make_page(f"a.org/1.{n}/notes", f"Fixed {make_filler(n)}", "Notes") for n in (1, 2))
    import_pages(collection, *pages)
    assert len(search_urls(collection, "fixed")) == 2


def test_translations_are_one_result_in_language_of_query(collection):
    alternates = [("en", "https://a.org/pump"), ("de", "https://a.org/pumpe")]
    with edit_crawl_db(collection) as edit:
        edit.put("a.org/pumpe", "Die X200 Pumpe.", language="de", alternates=alternates)
        edit.put("a.org/pump", "The X200 water pump.", language="en", alternates=alternates)
        edit.put("a.org/fr/pump", "La pompe X200.", language="fr")
        edit.put("a.org/about", "About us.", language="en")
    assert search_urls(collection, "x200") == ["a.org/pump"]
    (result,) = collection.search("pumpe lang:de").results
    assert [alternate.url for alternate in result.alternates] == ["https://a.org/pump"]


def test_private_translation_is_not_listed_for_anonymous_visitor(collection):
    with edit_crawl_db(collection) as edit:
        edit.put("a.org/en", "Otters.", language="en", alternates=[("de", "https://a.org/de")])
        edit.put("a.org/de", "Geheim.", language="de", private=True)
    assert collection.search("otters", private=False).results[0].alternates == []


def test_facets_count_visible_matches(collection):
    with edit_crawl_db(collection) as edit:
        edit.put("a.org/v2/x", "Otters swim.", language="en", kind=Kind.DOCS)
        edit.put("a.org/y", "Otters dive.", language="de", kind=Kind.DOCS)
        edit.put("b.org", "Otters float.", language="en", kind=Kind.BLOG)
        edit.put("c.org", "Badgers dig.", language="en")
        edit.put("private.org", "Otters nap.", private=True)
    assert collection.search("otters", private=False).facets == {
        "site": {"a.org": 2, "b.org": 1},
        "kind": {"docs": 2, "blog": 1},
        "language": {"en": 2, "de": 1},
        "version": {"v2": 1},
    }
    assert collection.search("otters", facets=False).facets == {}
