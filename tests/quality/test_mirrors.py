import pytest
from quality.helpers import generate_text, get_indexed_urls, get_states
from support import Reply

PAGE_COUNT = 30


def publish_manual(site, prefix="", extra=(), edition=""):
    links = [f"{prefix}/p{n}" for n in range(PAGE_COUNT)]
    site.add_page(f"{prefix}/", "The manual", generate_text("front"), links=[*links, *extra])
    for n, path in enumerate(links):
        site.add_page(path, f"Chapter {n}", generate_text(f"{edition}{n}", 60))


def get_owners(collection, *sites):
    return {collection._reader.get_owners().get_owner(site / "/") for site in sites}


@pytest.fixture
def mirrored(create_site, collection):
    """An original and its mirror, which has one page of its own. Both have been crawled."""
    original, mirror = create_site(), create_site()
    publish_manual(original)
    publish_manual(mirror, extra=["/own"])
    mirror.add_page("/own", "About this mirror", generate_text("own"))
    collection.crawl([original.url, mirror.url])
    return original, mirror


def test_mirror_pages_are_aliases_with_one_owner(mirrored, collection):
    original, mirror = mirrored

    expected_urls = {*(original / path for path in original.routes), mirror / "/own"}
    assert get_indexed_urls(collection) == expected_urls
    explanation = collection.explain(mirror / "/p29")
    assert (explanation.state, explanation.indexed_as) == ("mirror", original / "/p29")
    assert len(get_owners(collection, original, mirror)) == 1
    assert collection.report().site_states == {"indexed": 1, "mirror": 1}


@pytest.mark.parametrize("method_name", ["block", "remove_sources"])
def test_mirror_replaces_withdrawn_original_without_crawl(mirrored, collection, method_name):
    original, mirror = mirrored

    getattr(collection, method_name)(original.url)

    assert get_indexed_urls(collection) == {mirror / path for path in mirror.routes}


def test_mirror_replaces_page_that_is_gone(mirrored, collection):
    original, mirror = mirrored
    del original.routes["/p7"]

    collection.recrawl(original / "/p7")
    collection.crawl()

    assert get_states(collection, mirror, "/p7", "/p8") == ["indexed", "mirror"]


def test_mirror_that_diverges_becomes_separate_site(mirrored, collection):
    original, mirror = mirrored
    publish_manual(mirror, edition="revised")

    collection.crawl(recheck=True)

    assert {mirror / f"/p{n}" for n in range(PAGE_COUNT)} <= get_indexed_urls(collection)
    assert len(get_owners(collection, original, mirror)) == 2


def test_nested_copy_is_mirror_but_edition_is_duplicate(crawl):
    publish_manual(crawl, extra=["/backup/", "/v2/"])
    publish_manual(crawl, "/backup")
    publish_manual(crawl, "/v2")
    crawl.add_page("/backup/p29", "Chapter 29", f"{generate_text(29, 60)} and one more thing")

    crawl.run()

    states = crawl.get_states("/backup/p28", "/backup/p29", "/v2/p28")
    assert states == ["mirror", "indexed", "duplicate"]


def test_overrule_turns_mirror_pages_into_duplicates(mirrored, open_collection):
    _, mirror = mirrored
    collection = open_collection(f'[site."{mirror.host}"]\noverrule = ["mirror"]')

    collection.crawl()

    assert get_states(collection, mirror, "/p7") == ["duplicate"]


def test_chain_of_duplicates_is_followed_to_its_end(site, collection):
    site.add_page("/", "Manuals", generate_text("manuals"), links=["/v1/aa", "/v2/aa"])
    names = [first + second for first in "abcde" for second in "abcdefgh"]
    for name, following in zip(names, [*names[1:], "aa"], strict=True):
        for version in ("v1", "v2"):
            site.add_page(f"/{version}/{name}", "Manual", generate_text(name), links=[following])
    site.add_page("/v2/eh", "Manual", f"{generate_text('eh')} and what is new")

    assert collection.crawl(site.url).indexed == 1 + len(names) + 1


def test_moved_site_has_same_owner(create_site, collection):
    old, new = create_site(), create_site()
    old.fallback = lambda request: Reply(status=301, headers={"Location": new / request.path})
    new.add_page("/", "Home", generate_text("home"), links=["/a"])
    new.add_page("/a", "A", generate_text("a"))

    collection.crawl(old.url, allow_private=True)
    assert len(get_owners(collection, old, new)) == 1
    assert collection.explain(old / "/a").indexed_as == new / "/a"
