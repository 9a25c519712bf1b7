"""Validators, and the headers of a 304 response."""

import pytest
from support import Reply

from dewline.model.states import State


def serve_headers(crawl, **headers):
    """Serve an unchanged home page with `headers`, and fetch it a day later."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    crawl.add_page("/", "Report", headers={"ETag": '"v1"', **headers})
    crawl.run(days=1, recheck=True)
    return crawl.get_page("/")


@pytest.mark.parametrize(
    ("old_signal", "new_signal", "expected"),
    [("search=yes", "ai-input=no", False), ("ai-input=no", "ai-input=yes", True)],
)
def test_304_updates_usage_terms(crawl, old_signal, new_signal, expected):
    serve_headers(crawl, Content_Signal=old_signal)

    page = serve_headers(crawl, Content_Signal=new_signal)

    assert dict(crawl.database.get_document(page).directives.usage)["ai-input"] is expected


def test_304_with_unchanged_terms_needs_no_second_request(crawl):
    serve_headers(crawl, Content_Signal="ai-input=no")
    serve_headers(crawl, Content_Signal="ai-input=no")

    assert [request.etag for request in crawl.requests if request.url.endswith("/")] == [
        None,
        '"v1"',
    ]


def test_304_without_terms_keeps_the_stored_ones(crawl):
    serve_headers(crawl, Content_Signal="ai-input=no")
    crawl.routes["/"] = Reply(status=304)

    crawl.run(days=1, recheck=True)

    assert crawl.database.get_document(crawl.get_page("/")).directives.usage


def test_noindex_header_applies_and_clears_under_one_etag(crawl):
    serve_headers(crawl)

    assert serve_headers(crawl, X_Robots_Tag="noindex").state is State.NOINDEX
    assert serve_headers(crawl).state is State.INDEXED


@pytest.mark.parametrize(("year", "is_sent"), [(2001, True), (2999, False)])
def test_last_modified_is_sent_unless_in_the_future(crawl, year, is_sent):
    for _ in range(2):
        serve_headers(crawl, Last_Modified=f"Mon, 01 Jan {year} 00:00:00 GMT")

    assert any(request.last_modified for request in crawl.requests) is is_sent
