"""A temporary redirect takes over only a page that nothing links to."""

import pytest
from simulated_crawl import build_redirect


@pytest.mark.parametrize(
    ("links", "expected_path"),
    [
        (["/random", "/article"], "/article"),
        (["/article", "/random"], "/article"),
        (["/random"], "/random"),
    ],
)
def test_directly_linked_target_keeps_its_url(crawl, links, expected_path):
    crawl.add_page("/", "Home", links=links)
    crawl.add_page("/article", "Quince")
    crawl.routes["/random"] = build_redirect("/article")

    for _ in range(2):
        crawl.run(days=1, recheck=True)
        assert crawl.get_indexed_texts() == {"/": "Home", expected_path: "Quince"}


def test_later_link_returns_target_to_its_own_url(crawl):
    crawl.add_page("/", "Home", links=["/random"])
    crawl.add_page("/article", "Quince")
    crawl.routes["/random"] = build_redirect("/article")
    crawl.run()
    crawl.add_page("/", "Home", links=["/random", "/article"])

    crawl.run(days=1.5)

    assert crawl.get_indexed_texts() == {"/": "Home", "/article": "Quince"}


@pytest.mark.parametrize(("status", "expected_path"), [(301, "/"), (302, "/start")])
def test_home_page_keeps_linked_target_only_if_redirect_is_permanent(crawl, status, expected_path):
    crawl.routes["/"] = build_redirect("/start", status)
    crawl.add_page("/start", "Start", links=["/other"])
    crawl.add_page("/other", "Other", links=["/start"])

    crawl.run()

    assert crawl.get_indexed_texts() == {expected_path: "Start", "/other": "Other"}
