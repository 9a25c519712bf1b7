"""One crawl of a site whose pages are rendered in many different ways."""

import gzip
from types import SimpleNamespace

import pytest
from render.apps import SHOW_DATA, add_app, add_json, open_test_collection, require_browser
from support import Site, search_urls

pytestmark = pytest.mark.slow

SCRIPTS = {
    "fetch": SHOW_DATA,
    "xhr": """const request = new XMLHttpRequest(); request.open("GET", "/xhr.json");
        request.onload = () => show(JSON.parse(request.responseText)); request.send()""",
    "timer": 'setTimeout(() => setTimeout(() => show("timer content"), 300), 1500)',
    "module": 'import("/module.js").then((module) => show(module.text))',
    "shadow": """document.getElementById("app").attachShadow({mode: "open"})
        .innerHTML = "<p>shadow content</p>" """,
    "clock": 'show("clock content"); setInterval(() => document.body.append("."), 30)',
    "poll": 'show("poll content"); setInterval(() => fetch("/poll.json?" + Math.random()), 20)',
    "worker": 'new Worker("/worker.js").onmessage = (event) => show(event.data)',
    "interval": 'let n = 0; setInterval(() => ++n == 4 && show("interval content"), 200)',
    "dialog": 'alert("hello"); show("dialog content")',
}
ROUTER = """const route = location.hash.slice(2) || "home";
    show(`route${route} content`, ["#/first", "#/second", "#/first?id=app", "#/", "#top"])"""


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    require_browser()
    directory = tmp_path_factory.mktemp("data")
    with Site() as site, open_test_collection(directory) as collection:
        for name, script in SCRIPTS.items():
            add_app(site, f"/{name}", script)
            add_json(site, f"/{name}.json", f"{name} content", wait=0.3 * (name != "poll"))
        site.add_response(
            "/module.js", 'export const text = "module content"', type="text/javascript", wait=0.5
        )
        site.add_response("/worker.js", 'postMessage("worker content")', type="text/javascript")
        add_app(site, "/hash/", ROUTER)
        add_app(site, "/moved", 'location.replace("/target")')
        site.add_page("/target", "Target", "target content")
        add_app(site, "/banned", SHOW_DATA)
        site.set_robots_txt("User-agent: *\nDisallow: /banned.json")
        add_app(
            site,
            "/hidden",
            """show("hidden content");
            document.head.insertAdjacentHTML("beforeend",
                '<meta name="robots" content="noindex">')""",
        )
        links = [*SCRIPTS, "hash/", "moved", "banned", "hidden"]
        add_app(site, "/", f'show("Home of the application", {links})')
        summary = collection.crawl(site.url)
        yield SimpleNamespace(
            site=site, collection=collection, summary=summary, directory=directory
        )


@pytest.mark.parametrize("name", SCRIPTS)
def test_content_from_scripts_is_indexed(crawl, name):
    assert f"{name} content" in crawl.collection.read(crawl.site / name).text


def test_hash_routes_are_pages(crawl):
    urls = {line.url for line in crawl.collection.export() if "/hash/" in line.url}
    assert urls == {crawl.site / path for path in ("hash/", "hash/#/first", "hash/#/second")}
    assert crawl.collection.read(crawl.site / "hash/#/second").text.startswith("routesecond")
    assert crawl.collection.explain(crawl.site / "hash/#/first").state == "indexed"


def test_script_navigation_is_a_redirect(crawl):
    assert len(search_urls(crawl.collection, "target")) == 1


def test_noindex_from_a_script_is_obeyed(crawl):
    assert crawl.collection.explain(crawl.site / "hidden").state == "noindex"


def test_resource_that_robots_txt_disallows_is_not_requested(crawl):
    explanation = crawl.collection.explain(crawl.site / "banned")
    assert "/banned.json" not in crawl.site.paths
    assert explanation.state == "needs-javascript"
    assert "banned.json failed: its robots.txt disallows it" in explanation.reason


def test_shared_script_is_requested_once(crawl):
    assert crawl.site.paths.count("/library.js") == 1


def test_polling_is_limited(crawl):
    assert sum(path.startswith("/poll.json") for path in crawl.site.paths) <= 20


def test_archive_holds_the_dom_and_the_responses_behind_it(crawl):
    archive = b"".join(
        gzip.decompress(path.read_bytes()) for path in crawl.directory.glob("warc/*")
    )
    assert b"<p>fetch content</p>" in archive
    assert b'"fetch content"' in archive and archive.count(b"function show(") == 1


def test_archive_is_imported_without_a_browser(crawl, open_collection):
    restored = open_collection('browser = "/nonexistent"')
    restored.import_(crawl.directory.glob("warc/*"))
    original = {
        line.url: line.text for line in crawl.collection.export() if "target" not in line.text
    }
    assert original == {
        line.url: line.text for line in restored.export() if "target" not in line.text
    }
