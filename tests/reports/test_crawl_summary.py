import shlex

import pytest
from quality.helpers import generate_text

from dewline.errors import UsageError


@pytest.fixture
def mixed_site(site):
    site.set_robots_txt("User-agent: *\nDisallow: /admin")
    links = ["/a", "/b", "/copy-of-a", "/admin", "/missing"]
    site.add_page("/", "Home", generate_text("home"), links=links)
    site.add_page("/b", "B", generate_text("b"))
    for path in ("/a", "/copy-of-a"):
        site.add_page(path, "A", generate_text("a"))
    return site


def test_summary_counts_only_changes_of_its_own_run(mixed_site, collection):
    first = collection.crawl(mixed_site.url)
    del mixed_site.routes["/b"]
    second = collection.crawl(recheck=True)

    assert (first.withheld, first.removed) == ({"duplicate": 1, "robots": 1}, {})
    assert (second.withheld, second.removed) == ({}, {"gone": 1})


def test_summary_names_command_that_lists_withheld_urls(mixed_site, run_cli):
    output = run_cli("crawl", mixed_site.url, "--delay", 0, "--workers", 1).stdout
    assert "Withheld 2 URLs: " in output

    _, *arguments = shlex.split(output.partition("To list them: ")[2])
    urls = run_cli(*arguments, "--json").json

    expected = {mixed_site / "/admin": "robots", mixed_site / "/copy-of-a": "duplicate"}
    assert {url["url"]: url["state"] for url in urls} == expected


def test_url_list_is_restricted_to_prefix(mixed_site, collection):
    collection.crawl(mixed_site.url)

    [status] = collection.list_urls("indexed", mixed_site / "/b")

    assert (status.url, status.found_on) == (mixed_site / "/b", mixed_site / "/")
    with pytest.raises(UsageError, match=r"state must be one of .*soft-404.*got 'lost'"):
        collection.list_urls("lost")
