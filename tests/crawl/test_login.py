"""Sites behind a form login or a cookie file, and overruled robots rules."""

import asyncio
import gzip
import itertools
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, quote

import pytest
from support import Reply, build_html, rerun_in_namespace, search_urls

from dewline.errors import DewlineError
from dewline.fetch.cookies import SessionCookies, read_cookie_file
from dewline.model.secrets import expand_secret
from dewline.parse.login_form import find_login_form

FORM = """<title>Sign in</title><form action="/search"><input name="q"></form>
<form method="post" action="/session"><input type="hidden" name="csrf" value="t0ken">
<input name="user"><input type="password" name="pass">
<button name="go" value="1">Go</button></form>"""
PAGE_PATHS = [f"/doc/{number}" for number in range(8)]
LOGGED_OUT_RESPONSES = {
    "redirect": lambda path: Reply(status=302, headers={"Location": f"/enter?next={quote(path)}"}),
    "form": lambda path: Reply(FORM),
    "forbidden": lambda path: Reply("No", 403),
    "teaser": lambda path: Reply(build_html("Members", "Join us to read this")),
}


class Intranet:
    """A session lasts for `session_length` page requests, and its cookie changes at each one."""

    def __init__(self, site, logged_out="redirect", session_length=1000):
        self.site, self.post_count = site, 0
        self._logged_out, self._session_length = LOGGED_OUT_RESPONSES[logged_out], session_length
        self._remaining, self._session_ids = {}, itertools.count(7000)
        site.add_response("/enter", FORM, headers={"Set-Cookie": "csrf=t0ken"})
        site.set_robots_txt("User-agent: *\nDisallow: /enter\nDisallow: /session")
        site.routes["/session"], site.fallback = self._log_in, self._serve_page

    def _log_in(self, request):
        self.post_count += 1
        expected = {"csrf": "t0ken", "user": "crawler", "pass": "päss word", "go": "1"}
        is_valid = dict(parse_qsl(request.body.decode())) == expected
        if not (is_valid and "csrf=t0ken" in request.headers["Cookie"]):
            return Reply(FORM)
        self._remaining[session_id := f"s{next(self._session_ids)}"] = self._session_length + 1
        return Reply(status=303, headers={"Location": "/", "Set-Cookie": f"sid={session_id}"})

    def _serve_page(self, request):
        session_id = (request.headers["Cookie"] or "").partition("sid=")[2].partition(";")[0]
        if not self._remaining.get(session_id):
            return self._logged_out(request.path)
        self._remaining[session_id] -= 1
        if request.path not in ("/", *PAGE_PATHS):
            return Reply("Log out", 403 if request.path == "/board" else 404)
        links = [*PAGE_PATHS, "/board", "/logout?csrf=t0ken"]
        body = build_html(request.path, f"Quince {request.path}. Log out", links)
        return Reply(body, headers={"Set-Cookie": f"sid={session_id}; Path=/"})


def open_with_login(open_collection, site, password="${INTRANET_PASSWORD}", extra=""):
    return open_collection(
        f'[site."{site.host}".login]\nurl = "{site / "enter"}"\nusername = "crawler"\n'
        f'password = "{password}"\n{extra}'
    )


@pytest.fixture(autouse=True)
def password_variable(monkeypatch):
    monkeypatch.setenv("INTRANET_PASSWORD", "päss word")


@pytest.mark.parametrize("logged_out", LOGGED_OUT_RESPONSES)
def test_expired_login_loses_no_page(site, open_collection, logged_out):
    Intranet(site, logged_out, session_length=3)
    extra = 'logged_in_text = "Log out"' if logged_out == "teaser" else ""
    collection = open_with_login(open_collection, site, extra=extra)

    collection.crawl(site.url)

    assert {page.title for page in collection.export()} == {"/", *PAGE_PATHS}
    assert collection.changes() == []


def test_session_is_private_unrecorded_and_never_ended(site, open_collection, data_directory):
    intranet = Intranet(site)
    collection = open_with_login(open_collection, site)

    collection.crawl(site.url)

    assert search_urls(collection, "quince") and not search_urls(
        collection, "quince", private=False
    )
    assert not any("logout" in path for path in site.paths)
    assert "403" in collection.explain(site / "board").reason and intranet.post_count <= 3
    archive = b"".join(gzip.decompress(path.read_bytes()) for path in data_directory.glob("warc/*"))
    assert b"sid=" not in archive and "päss".encode() not in archive


def test_refused_login_is_reported_once_and_keeps_pages(site, open_collection):
    intranet = Intranet(site)
    open_with_login(open_collection, site).crawl(site.url)
    intranet.post_count = 0
    collection = open_with_login(open_collection, site, password="outdated")

    summary = collection.crawl(recheck=True)

    assert "the login failed" in summary.problems[0] and "outdated" not in str(summary)
    assert (intranet.post_count, summary.indexed) == (1, 1 + len(PAGE_PATHS))


def test_password_is_not_posted_to_another_host(site, create_site, open_collection):
    other = create_site()
    site.add_response("/enter", FORM.replace("/session", other / "session"))

    summary = open_with_login(open_collection, site).crawl(site.url, allow_private=True)

    assert "posts to" in summary.problems[0] and not other.requests


def test_unset_variable_stops_only_the_crawl(site, open_collection):
    collection = open_with_login(open_collection, site, password="${UNSET_PASSWORD}")
    collection.add_sources(site.url)

    with pytest.raises(DewlineError, match="UNSET_PASSWORD is not set"):
        collection.crawl()
    assert collection.search("quince").total == 0 and not site.requests


def test_cookie_file_is_sent_only_to_its_host(site, create_site, open_collection, data_directory):
    other = create_site()
    site.add_page("/", "Intranet", "Quince", links=[other.add_page("/", "Public")])
    collection = open_collection(f'[site."{site.host}"]\ncookie_file = "cookies.txt"')
    lines = [f"{host.address}\tFALSE\t/\tFALSE\t0\tsid\t{host.port}\n" for host in (site, other)]
    (data_directory / "cookies.txt").write_text("".join(lines))

    collection.crawl([site.url, other.url])

    assert {request.headers["Cookie"] for request in site.requests} == {f"sid={site.port}"}
    assert {request.headers["Cookie"] for request in other.requests} == {None}
    assert search_urls(collection, "quince", private=False) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://wiki.example.org/a", {"shared=a=b", "session=x%20y", "secure=1", "empty="}),
        ("http://wiki.example.org/app/a", {"shared=a=b", "session=x%20y", "app=1", "empty="}),
        ("https://mail.example.org/", {"shared=a=b"}),
        ("http://localhost:8080/", {"local=1"}),
    ],
)
def test_cookie_file_scoping(tmp_path, encoding, url, expected):
    rows = [
        ".example.org\tTRUE\t/\tFALSE\t4102444800\tshared\ta=b",
        "#HttpOnly_wiki.example.org\tFALSE\t/\tFALSE\t0\tsession\tx%20y",
        "wiki.example.org\tFALSE\t/\tTRUE\t4102444800.5\tsecure\t1",
        "wiki.example.org    FALSE  /app  FALSE  0  app  1",
        "wiki.example.org\tFALSE\t/\tFALSE\t\tempty\t",
        "wiki.example.org\tFALSE\t/\tFALSE\t1000\texpired\t1",
        "localhost\tFALSE\t/\tFALSE\t0\tlocal\t1",
    ]
    (tmp_path / "cookies.txt").write_text("# Exported\r\n\r\n" + "\r\n".join(rows), encoding)

    async def get_header():
        cookies = SessionCookies()
        for cookie_url, header in read_cookie_file(tmp_path / "cookies.txt"):
            cookies.store(cookie_url, [header])
        return cookies.get_header(url)

    assert set(run_in_loop(get_header()).split("; ")) == expected


def run_in_loop(coroutine):
    with ThreadPoolExecutor(1) as thread:  # Playwright may have a loop on this thread
        return thread.submit(asyncio.run, coroutine).result()


def test_invalid_cookie_file_is_named_without_its_content(tmp_path):
    (tmp_path / "cookies.json").write_text('[{"name": "sid", "value": "hunter2"}]')

    with pytest.raises(DewlineError, match="line 1 is not in the Netscape format") as error:
        read_cookie_file(tmp_path / "cookies.json")
    assert "hunter2" not in str(error.value)


def test_login_form_is_preferred_to_registration_form():
    html = b"""<base href="/app/">
    <form><input type=password name=a><input type=password name=b></form>
    <form action="in#top"><input name=realm value=x><input type=EMAIL name=mail>
    <input type=PASSWORD name=secret><input type=checkbox name=remember><input name=otp></form>"""

    form = find_login_form(html, "https://example.org/login")

    assert form.action == "https://example.org/app/in"
    assert (form.username_field, form.password_field) == ("mail", "secret")
    assert form.fields == {"realm": "x", "mail": "", "secret": "", "otp": ""}


def test_secret_expansion(monkeypatch):
    monkeypatch.setenv("TOKEN", "abc\n")
    assert (
        expand_secret("Bearer ${TOKEN} $TOKEN $${TOKEN} pa$$") == "Bearer abc $TOKEN ${TOKEN} pa$$"
    )


def test_overruling_applies_to_known_pages_and_can_be_undone(site, open_collection):
    site.set_robots_txt("User-agent: *\nDisallow: /banned")
    site.add_page("/", "Home", links=["/banned", "/fresh"])
    site.add_page("/banned", "Banned", "Quince jam")
    robots_meta = '<meta name="robots" content="noindex,nofollow">'
    site.add_page("/fresh", "Fresh", "Quince paste", links=["/linked"], head=robots_meta)
    site.add_page("/linked", "Linked", "Pears")
    assert open_collection().crawl(site.url).indexed == 1

    overruled = open_collection(f'[site."{site.host}"]\noverrule = ["robots", "noindex"]')
    assert overruled.crawl().indexed == 4

    open_collection().crawl()
    assert search_urls(overruled, "quince") == []


def test_public_site_without_credentials_cannot_be_overruled(request, create_site, open_collection):
    if not rerun_in_namespace(request):
        return
    # The address exists only on this namespace's loopback interface.
    subprocess.run(["ip", "address", "add", "11.0.0.1/32", "dev", "lo"], check=True)
    site = create_site("11.0.0.1")
    collection = open_collection(f'[site."{site.host}"]\noverrule = ["robots"]')

    summary = collection.crawl(site.add_page("/", "Home"))

    assert "credentials or a private address" in summary.problems[0] and not site.requests
