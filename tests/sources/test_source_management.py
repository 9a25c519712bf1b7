"""Adding a source again, editing and removing it."""

import pytest
from support import build_rss, search_urls

from dewline.errors import DewlineError, UsageError

URL = "https://example.org/docs/"


def publish_blog(site):
    post = site.add_page("/2026/post", "Haymaking", "We mowed the meadow.")
    site.add_page("/", "Farm", links=["/2026/post"])
    feed = build_rss([{"link": post}], site.url)
    return site.add_response("/feed.xml", feed, type="application/rss+xml")


def test_result_counts_new_updated_and_unchanged_sources(collection):
    assert collection.add_sources([URL, "a.example"]).describe() == "Added 2 sources."
    assert collection.add_sources(URL).describe() == "Added 0 sources; 1 already present."
    assert collection.add_sources(URL, scope="site").describe() == "Added 0 sources; 1 updated."


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("https://blocked.example/", "is blocked by the rule blocked.example"),
        ("https://ann:hunter2@b.example/", "Put the user name and password"),
        ("https://b.example/" + "a" * 3000, "longer than the limit"),
        ("http//b.example", "not an http or https"),
    ],
    ids=["blocked", "credentials", "too-long", "mistyped-scheme"],
)
def test_bad_line_is_reported_and_good_lines_are_added(collection, line, problem):
    collection.block("blocked.example")
    added = collection.add_sources(seeds=f"{URL}\n{line}\n".encode())
    assert [source.url for source in added.sources] == [URL]
    assert problem in added.problems[0]
    assert "hunter2" not in added.problems[0]


def test_empty_tag_is_ignored(collection):
    assert collection.add_sources(URL, tags=["", " a "]).sources[0].tags == ["a"]


def test_edit_replaces_only_the_given_values(collection):
    collection.add_sources(URL, tags=["a", "b"], scope="site", exclude="/old/")
    source = collection.edit_source("example.org/docs", tags="b", scope="path")
    assert (source.tags, source.scope, source.exclude) == (["b"], "path", ["/old/"])


def test_edit_overrides_the_scope_in_the_settings_file(open_collection):
    collection = open_collection('[site."example.org"]\nscope = "site"')
    collection.add_sources(URL)
    assert collection.edit_source(URL, scope="path").scope == "path"


def test_invalid_edit_changes_nothing(collection):
    collection.add_sources(URL, tags="a")
    with pytest.raises(UsageError, match="delay"):
        collection.edit_source(URL, tags="b", delay="soon")
    assert collection.sources()[0].tags == ["a"]


def test_edit_command_saves_host_settings_and_clears_tags(collection, run_cli):
    collection.add_sources(URL, tags="a")
    options = "--tag", "", "--delay", "5s", "--content-selector", "#main"
    assert run_cli("sources", "edit", URL, *options, "--json").json["tags"] == []
    site = collection.data_directory.load_settings().get_site("example.org")
    assert (site.delay, site.content_selector) == (5, "#main")


def test_explicit_site_kind_survives_fetching_a_feed(collection, site):
    feed = publish_blog(site)
    collection.add_sources(feed, kind="site")
    collection.crawl()
    assert collection.sources()[0].kind == "site"


def test_repeated_removal_spares_the_feed_with_the_same_home(collection, site):
    feed = publish_blog(site)
    collection.crawl([feed, site.url])
    collection.remove_sources(site.url)
    with pytest.raises(DewlineError, match=f"did you mean {feed}"):
        collection.remove_sources(site.url)
    assert [source.url for source in collection.sources()] == [feed]


def test_link_into_a_feed_source_is_followed_once_its_scope_is_known(collection, create_site):
    docs, blog = create_site(), create_site()
    unlisted = blog.add_page("/2019/old", "Scythes", "Peening a blade.")
    docs.add_page("/", "Manual", links=[unlisted])
    feed = publish_blog(blog)
    blog.routes["/feed.xml"].wait = 0.5
    collection.crawl([docs.url, feed])
    assert search_urls(collection, "peening") == [unlisted]


def test_error_on_one_page_is_not_a_problem_of_the_source(collection, site):
    site.add_page("/", "Home", links=["/broken"])
    site.add_response("/broken", status=500)
    collection.crawl(site.url, max_pages=2)
    assert "/broken" in site.paths
    assert collection.sources()[0].problem is None
