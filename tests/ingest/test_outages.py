"""The last good copies stay through an outage, and a new state is accepted once it persists."""

from itertools import count

import pytest
from simulated_crawl import ORIGIN, build_redirect, generate_text
from support import Reply, build_html, search_urls

from dewline.model.states import State
from dewline.model.units import DAY
from dewline.urls.normalize import get_path

NOINDEX = '<meta name="robots" content="noindex">'
NOTICE = build_html("Back soon", "We are upgrading our systems.")
LONG_NOTICE = generate_text("notice", 300)
REQUEST_IDS = count(1000)
OUTAGES = {
    "short notice": Reply(NOTICE),
    "long notice": Reply(build_html("Hinweis", LONG_NOTICE)),
    "notice with noindex": Reply(build_html("Hinweis", "Bald wieder da.", head=NOINDEX)),
    "bot wall with request ID": lambda request: Reply(
        build_html("Halt", f"ID a{next(REQUEST_IDS)}f for {request.url} {LONG_NOTICE}")
    ),
    "notice under the title of the page": lambda request: Reply(
        build_html(generate_text(get_path(request.url))[:13], "Datenbankfehler")
    ),
    "empty body": Reply(""),
    "template without content": lambda request: Reply(
        f"<title>{generate_text(request.url, 2)}</title><nav>{LONG_NOTICE}</nav><main></main>"
    ),
    "302 to a new URL each time": lambda request: build_redirect(
        f"/login/{generate_text(next(REQUEST_IDS), 1)}"
    ),
    "301 to a page": build_redirect("/closed", 301),
    "JSON error": Reply('{"error": true}', type="application/json"),
    "403": Reply("Forbidden", 403),
    "302 to a notice": build_redirect("/notice"),
    "301 to a notice": build_redirect("/notice", 301),
    "307 to another host": build_redirect("https://status.example/", 307),
    "meta refresh": Reply('<meta http-equiv="refresh" content="0; url=/notice">'),
    "login redirect": lambda request: build_redirect(
        f"/login?next={request.url}", **{"Set-Cookie": "flash=1"}
    ),
}


def start_outage(crawl, route):
    """Serve `route` at every URL except the redirect targets. Return the normal routes."""

    def serve(request):
        if request.url.endswith("/closed"):
            return Reply(NOTICE)
        if "/login" in request.url:
            return Reply(build_html("Sign in", head=NOINDEX))
        if request.url.endswith("/notice"):
            return Reply(NOTICE, 503)
        return route(request) if callable(route) else route

    routes, crawl.routes, crawl.fallback = crawl.routes, {}, serve
    return routes


@pytest.mark.parametrize(("article_count", "word_count"), [(8, 120), (1, 120), (3, 8)])
@pytest.mark.parametrize("kind", OUTAGES)
def test_copies_stay_through_outage_and_edits_follow(crawl, kind, article_count, word_count):
    texts = crawl.add_articles(article_count, word_count)
    crawl.run()
    routes = start_outage(crawl, OUTAGES[kind])

    for days in (10, 1, 1, 1):
        crawl.run(days=days)
        assert crawl.get_indexed_texts() == texts
    assert ORIGIN in crawl.database.get_outages()

    crawl.routes, crawl.fallback = routes, Reply("", 404)
    for path in texts:
        routes[path].body = routes[path].body.replace("</p>", " Edited.</p>")
    crawl.run(days=0.3)
    assert crawl.get_indexed_texts() == {path: f"{text} Edited." for path, text in texts.items()}
    assert crawl.database.get_outages() == {}
    assert all(len(crawl.database.get_history(crawl.get_page(path))) == 2 for path in texts)


@pytest.mark.parametrize(
    "kind", ["short notice", "notice under the title of the page", "empty body", "302 to a notice"]
)
def test_single_page_site_keeps_its_copy(crawl, kind):
    texts = crawl.add_articles(0)
    crawl.run()
    start_outage(crawl, OUTAGES[kind])

    for days in (10, 1, 1):
        crawl.run(days=days)

    assert crawl.get_indexed_texts() == texts


def test_long_notice_that_shares_the_vocabulary_of_short_pages_is_held(crawl):
    texts = crawl.add_articles(3, word_count=10)
    crawl.run()
    words = sorted(" ".join(texts.values()).split())
    start_outage(crawl, Reply(build_html("Hinweis", " ".join(words))))

    crawl.run(days=10)

    assert crawl.get_indexed_texts() == texts


def test_outage_is_detected_when_only_the_home_page_is_due(crawl):
    texts = crawl.add_articles(8)
    crawl.run()
    start_outage(crawl, OUTAGES["long notice"])

    outcomes = crawl.run(days=1.5)

    assert crawl.get_indexed_texts() == texts
    assert len(outcomes) <= 5


@pytest.mark.parametrize("kind", ["long notice", "302 to a notice", "403", "notice with noindex"])
def test_persistent_state_is_accepted(crawl, kind):
    texts = crawl.add_articles(4)
    crawl.run()
    start_outage(crawl, OUTAGES[kind])

    for days in (10, *[1] * 8):
        crawl.run(days=days)

    assert set(crawl.get_indexed_texts().values()).isdisjoint(texts.values())
    assert crawl.database.get_outages() == {}


def test_pages_return_together_after_an_accepted_outage(crawl):
    texts = crawl.add_articles(4)
    crawl.run()
    routes = start_outage(crawl, OUTAGES["short notice"])
    for days in (10, *[1] * 10):
        crawl.run(days=days)
    crawl.routes = routes

    crawl.run(days=3)

    assert crawl.get_indexed_texts() == texts


def test_page_first_fetched_during_outage_is_retried_soon(crawl):
    crawl.add_articles(3)
    crawl.run()
    start_outage(crawl, OUTAGES["short notice"])
    crawl.run(days=10)
    crawl.session.ping_handler.expedite_page(f"{ORIGIN}/new", crawl.now)

    crawl.run()

    page = crawl.get_page("/new")
    assert page.version is None
    assert page.due < crawl.now + DAY


@pytest.mark.parametrize(
    ("reply", "expected_state"),
    [
        (Reply("", 404), State.GONE),
        (Reply("", 410), State.GONE),
        (Reply(build_html("Removed", head=NOINDEX)), State.NOINDEX),
        (Reply(build_html("Page not found", "Sorry.")), State.SOFT_404),
        (build_redirect("/", 301), State.REDIRECT),
    ],
)
def test_explicit_removal_of_some_pages_acts_at_once(crawl, reply, expected_state):
    crawl.add_articles(5)
    crawl.run()
    paths = ["/article-1", "/article-2", "/article-3"]
    crawl.routes |= dict.fromkeys(paths, reply)

    crawl.run(days=10)

    assert [crawl.get_page(path).state for path in paths] == [expected_state] * 3


@pytest.mark.parametrize("kind", ["notice with noindex", "403", "301 to a notice", "long notice"])
def test_outage_of_a_section_keeps_its_copies(crawl, kind):
    texts = crawl.add_articles(8)
    crawl.run()
    home_page = start_outage(crawl, OUTAGES[kind])["/"]
    crawl.routes["/"] = home_page

    for days in (10, 1, 1):
        crawl.run(days=days)
        assert crawl.get_indexed_texts() == texts


def test_site_wide_noindex_on_unchanged_text_acts_at_once(crawl):
    crawl.add_articles(3)
    crawl.run()
    for reply in crawl.routes.values():
        reply.headers["X-Robots-Tag"] = "noindex"

    crawl.run(days=10)

    assert crawl.get_indexed_texts() == {}


def test_rewrite_of_every_page_is_accepted_at_once(crawl):
    texts = {path: generate_text(("new", path)) for path in crawl.add_articles(5)}
    crawl.run()
    for path, text in texts.items():
        crawl.add_page(path, text[:13], text)

    crawl.run(days=10)

    assert crawl.get_indexed_texts() == texts


def test_one_shortened_page_is_accepted_after_a_day(crawl):
    texts = crawl.add_articles(3)
    crawl.run()
    crawl.add_page("/article-1", "Kiln", "The kiln is fired on Fridays.")

    crawl.run(days=10)
    assert crawl.get_indexed_texts() == texts
    crawl.run(days=1.01)
    assert crawl.get_indexed_texts()["/article-1"] == "The kiln is fired on Fridays."


def test_page_shortened_under_its_title_is_accepted_at_once(crawl):
    texts = crawl.add_articles(3)
    crawl.run()
    crawl.add_page("/article-1", texts["/article-1"][:13], "The kiln is fired on Fridays.")

    crawl.run(days=10)

    assert crawl.get_indexed_texts()["/article-1"] == "The kiln is fired on Fridays."


def test_temporary_move_of_each_page_is_followed_at_once(crawl):
    crawl.add_articles(3)
    crawl.run()
    for path in ("/article-1", "/article-2"):
        crawl.add_page(f"/en{path}", "Moved", generate_text(("moved", path)))
        crawl.routes[path] = build_redirect(f"/en{path}")

    crawl.run(days=10)

    assert crawl.get_indexed_texts()["/article-1"] == generate_text(("moved", "/article-1"))


@pytest.mark.parametrize("is_new_check", [False, True])
def test_cookie_check_on_revisit_is_not_an_outage(crawl, is_new_check):
    text = generate_text("door")
    crawl.add_page("/", "Home", links=["/door"])
    crawl.routes["/check"] = build_redirect("/door", **{"Set-Cookie": "ok=1"})
    crawl.routes["/door"] = lambda request: (
        Reply(build_html("Door", text))
        if request.cookie or is_new_check
        else build_redirect("/check")
    )
    crawl.run()
    text, is_new_check = f"{text} Edited.", False

    crawl.run(days=10)

    assert crawl.get_indexed_texts()["/door"] == text


def test_target_of_held_redirect_is_indexed_only_once_the_redirect_persists(crawl):
    texts = crawl.add_articles(3)
    crawl.run()
    crawl.add_page("/elsewhere", "Elsewhere")
    crawl.routes["/article-1"] = build_redirect("/elsewhere")

    crawl.run(days=10)
    assert crawl.get_indexed_texts() == texts
    crawl.run(days=1.01)
    assert crawl.get_indexed_texts() == texts | {"/article-1": "Elsewhere"}


def test_outage_is_reported_in_summary_and_as_incident(site, collection):
    site.add_page("/", "Home", generate_text("home"), links=["/a"])
    article = site.add_page("/a", "Quince", generate_text("a"))
    collection.crawl(site.url)
    site.routes, site.fallback = {"/robots.txt": Reply("", 404)}, Reply(NOTICE)

    summary = collection.crawl(recheck=True)

    assert "may be having an outage" in summary.problems[0]
    assert [incident.kind for incident in collection.status().alerts] == ["outage"]
    assert search_urls(collection, "quince") == [article]
    assert "last good copy is kept" in collection.explain(article).reason
