"""The `citations` query."""

from search.corpus import NOW, edit_crawl_db, search_urls

from dewline.model.document import Link
from dewline.model.states import State

TARGET = "https://elsewhere.org/essay"


def test_citation_is_dated_by_first_appearance_of_link(collection):
    with edit_crawl_db(collection) as edit:
        edit.put("a.org/post", "First draft.", at=NOW)
        edit.put("a.org/post", "Second.", links=[Link(TARGET, "a fine essay")], at=NOW + 100)
        edit.put("a.org/post", "Third.", links=[Link(TARGET, "a fine essay")], at=NOW + 200)
        edit.put("b.org", "Hm.", links=[Link(f"{TARGET}-two")])
    found = collection.citations(TARGET)
    (item,) = found.items
    assert (found.total, found.sites, found.whole_site, found.score) == (1, 1, False, None)
    assert (item.url, item.anchor) == ("https://a.org/post", "a fine essay")
    assert item.since.timestamp() == NOW + 100


def test_site_citations_list_other_owners_first(collection):
    with edit_crawl_db(collection) as edit:
        for n in range(3):
            edit.put(f"elsewhere.org/{n}", f"Own {n}", links=[Link(TARGET)], at=NOW + 50)
            edit.put(f"a.org/{n}", f"Post {n}", links=[Link(f"{TARGET}/{n}")], at=NOW + 9)
        edit.put("b.org", "Old.", links=[Link("http://www.elsewhere.org/")])
        edit.put("c.org", "Other.", links=[Link("https://elsewhere.org.uk/")])
    found = collection.citations("elsewhere.org", limit=5)
    assert (found.total, found.sites, found.whole_site) == (7, 2, True)
    assert [item.site for item in found.items] == [
        "a.org",
        "b.org",
        "a.org",
        "a.org",
        "elsewhere.org",
    ]


def test_links_and_filters_follow_redirects(collection):
    with edit_crawl_db(collection) as edit:
        edit.put("new.org/essay", "On tides.")
        edit.put("a.org", "See this.", links=[Link(TARGET, "lunar masterpiece")])
    with edit_crawl_db(collection) as edit:
        edit.mark(TARGET, State.REDIRECT, indexed_as="new.org/essay")
    assert collection.citations("new.org/essay").total == 1
    assert search_urls(collection, "link:new.org/essay") == ["a.org"]
    assert search_urls(collection, "tides site:elsewhere.org") == ["new.org/essay"]
    assert search_urls(collection, "masterpiece") == ["new.org/essay"]
