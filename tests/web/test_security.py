import csv
import io
from xml.etree import ElementTree

import pytest
from web.server import BROWSER_HEADERS

from dewline.web.access import AccessLevel, CollectionReader
from dewline.web.app import ADMIN_PAGES

ATOM = "{http://www.w3.org/2005/Atom}"
ADMIN_PATHS = ["", "/sources", "/hosts", "/census", "/report", "/explain"]
ADMIN_PATHS += ["/submissions", "/withheld", "/alerts", "/backup", "/settings", "/sources.opml"]
OPERATOR_API_ROUTES = ["sources", "hosts", "export", "submissions", "alerts"]


def list_paths_for(url, site):
    return [
        "/",
        "/search?q=otters&explain=1",
        "/search?q=otters&archive=1",
        "/trends/links",
        "/trends/blogs",
        "/changes",
        f"/site?name={site}",
        *(f"/{view}?url={url}" for view in ("copy", "versions", "citations")),
    ]


@pytest.mark.parametrize(
    "path", [f"/admin{path}" for path in ADMIN_PATHS] + [f"/api/{n}" for n in OPERATOR_API_ROUTES]
)
def test_operator_page_requires_the_token(server, path):
    assert server.visitor.get(path).status_code == 401
    assert server.visitor.get(path, params={"token": "é" * 40}).status_code == 401
    assert server.operator.get(path).status_code == 200


def test_every_dashboard_action_requires_the_token(server):
    routes = [route for page in ADMIN_PAGES for route in page.router.routes]
    paths = [route.path.format(source_id=1) for route in routes if "POST" in route.methods]
    assert {server.visitor.post(path).status_code for path in paths} == {401}


def test_wrong_token_opens_no_session(server):
    response = server.visitor.post("/admin/sign-in", data={"token": "guess"})
    assert (response.status_code, response.cookies) == (401, {})


@pytest.mark.parametrize(
    "next_path", ["//a.example", "/\\a.example", "/\t/a.example", "https://a.example"]
)
def test_sign_in_redirects_only_within_the_site(server, next_path):
    response = server.operator.post(
        "/admin/sign-in", data={"token": server.token, "next": next_path}
    )
    assert response.headers["Location"] == "/"


def test_reader_cannot_be_asked_for_private_pages(sample_collection):
    reader = CollectionReader(sample_collection.collection, None, AccessLevel.ANONYMOUS)
    with pytest.raises(TypeError):
        reader.changes(private=True)


def test_only_the_home_and_bot_pages_may_be_indexed(server, sample_collection):
    paths = ["/bot", *list_paths_for(sample_collection.town / "ferry", sample_collection.town.host)]
    robots_tags = {path: server.visitor.get(path).headers.get("X-Robots-Tag") for path in paths}
    assert [path for path, tag in robots_tags.items() if tag != "noindex"] == ["/bot", "/"]


def test_cross_site_posts_are_rejected(server, sample_collection):
    response = server.operator.get(f"/admin?token={server.token}", headers=BROWSER_HEADERS)
    cookie = response.headers["Set-Cookie"]
    assert response.headers["Location"] == "/admin"
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie

    def post_recrawl(**headers):
        form = {"target": sample_collection.town / "nothing"}
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers["Cookie"] = cookie.partition(";")[0]
        return server.visitor.post("/admin/hosts/recrawl", data=form, headers=headers).status_code

    assert post_recrawl(Origin=server.url, Sec_Fetch_Site="same-origin") == 303
    assert post_recrawl(Origin=server.url) == 303
    assert post_recrawl(Origin="https://elsewhere.example") == 403
    assert post_recrawl(Origin="null") == 403
    assert post_recrawl(Sec_Fetch_Site="same-site") == 403  # Another port on the same host.
    assert post_recrawl(Referer="https://elsewhere.example/") == 403


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8600", 200),
        ("[::1]:8600", 200),
        ("192.168.1.7", 200),
        ("dewline:8600", 200),
        ("rebound.example:8600", 403),
        ("127.0.0.1.rebound.example", 403),
        ("localhost.rebound.example.", 403),
    ],
)
def test_host_header_check_prevents_dns_rebinding(server, host, status):
    assert server.operator.get("/api/status", headers={"Host": host}).status_code == status


def test_oversized_requests_are_rejected_with_a_reason(server):
    get, proxy_headers = server.visitor.get, {"X-Forwarded-For": "192.0.2.7"}
    assert get("/search?q=" + "a" * 40_000).status_code == 414
    assert server.visitor.post("/submit", data={"url": "a" * 3_000_000}).status_code == 413
    assert "page" in get("/search?q=ramble&page=101").json()["error"]
    assert "at most 1000" in get("/api/search?q=ramble&offset=5000").json()["error"]
    assert "at most 100 " in get("/api/search?limit=101", headers=proxy_headers).json()["error"]
    assert get("/api/search?limit=101").status_code == 200
    assert get("/static/%2e%2e/app.py").status_code == 404


def test_crawled_text_is_escaped(server, sample_collection):
    tricks = sample_collection.town / "tricks"
    for path in list_paths_for(tricks, sample_collection.town.host):
        response = server.operator.get(path)
        assert response.status_code == 200
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]
        assert "&lt;" in response.text or path == "/trends/blogs"
        assert not any(live in response.text for live in ("<script>", "<img", "\x1b")), path

    for path in ("/search?q=otters&", "/trends/links?", "/changes?"):
        feed = ElementTree.fromstring(server.visitor.get(f"{path}format=atom").content)
        assert sample_collection.payload in [entry.findtext(f"{ATOM}title") for entry in feed]

    sheet = server.visitor.get("/search?q=otters&format=csv").text
    assert [row["title"] for row in csv.DictReader(io.StringIO(sheet))] == [
        f"'{sample_collection.payload}"
    ]

    for path in ("/search?q=", "/submit?url=", "/citations?url=", "/changes?since="):
        assert (
            "<img"
            not in server.visitor.get(
                path + sample_collection.payload, headers=BROWSER_HEADERS
            ).text
        )


def test_cached_page_runs_and_loads_nothing(server, sample_collection, browser):
    scripted = sample_collection.town / "scripted"
    with browser.new_context() as context:
        page, requested_urls = context.new_page(), []
        page.on("request", lambda request: requested_urls.append(request.url))
        page.goto(f"{server.url}/copy?url={scripted}")
        assert "A lighthouse stands here" in page.inner_text("article")
        assert "its lamp" in page.inner_text("article")
        links = page.eval_on_selector_all("article a", "links => links.map(link => link.href)")
        assert links == [sample_collection.town / "ferry"]
        assert all(url.startswith(server.url) for url in requested_urls)
    original = server.visitor.get("/copy/original", params={"url": scripted})
    assert b"<script>" in original.content
    assert original.headers["Content-Disposition"].startswith("attachment")
    assert "sandbox" in original.headers["Content-Security-Policy"]


def test_noarchive_is_respected(server, sample_collection):
    assert "Stored copy" not in server.visitor.get("/search?q=drains").text
    for client in (server.visitor, server.operator):
        for path in ("/copy", "/copy/original", "/versions"):
            response = client.get(path, params={"url": sample_collection.town / "minutes"})
            assert response.status_code == 404
            assert "noarchive" in response.text


def test_private_pages_are_hidden_from_anonymous_visitors(server, sample_collection):
    secret, host = sample_collection.intranet / "/", sample_collection.intranet.host
    ferry = sample_collection.town / "ferry"
    paths = [
        *list_paths_for(secret, host),
        *(f"/search?q=otters&format={format}" for format in ("json", "atom", "csv")),
        *(f"/api/{name}?url={secret}" for name in ("read", "versions", "explain")),
        *(f"/api/{name}" for name in ("search?q=otters", "changes", "report", "status", "trends")),
        f"/api/citations?url={ferry}&archive=1",
        f"/api/report?site={host}",
        f"/copy/original?url={secret}",
        "/api/complete?q=confid",
        "/metrics",
    ]
    for path in paths:
        body = server.visitor.get(path).text.lower()
        assert "payroll" not in body and "confidential" not in body, path
        assert host in path or host not in body, path
    assert server.visitor.get(f"/api/explain?url={secret}").json()["state"] == "unknown"
    for path in ("/search?q=otters", f"/copy?url={secret}", "/changes"):
        response = server.operator.get(path)
        assert "Payroll" in response.text
        assert response.headers["Cache-Control"] == "no-store"
