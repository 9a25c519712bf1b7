"""When a browser is started, and what happens when it or a page fails."""

import asyncio
import os
import signal
import subprocess
from pathlib import Path

import pytest
from render.apps import SHOW_DATA, add_app, add_json, require_browser
from support import search_urls, skip_unless, start_dewline, wait_until

from dewline.model.rendering import Resource
from dewline.model.settings import Settings

NO_BROWSER = 'browser = "/nonexistent"'
ARTICLE = "<h1>Prices</h1><p>These are the prices of our products for this season.</p>"


@pytest.fixture(autouse=True)
def browser_is_installed():
    require_browser()


def list_processes_with(marker):
    """Return the IDs of the processes that have `marker` in their environment or command line."""
    process_ids = []
    for path in Path("/proc").glob("[0-9]*"):
        try:
            if marker.encode() in (path / "environ").read_bytes() + (path / "cmdline").read_bytes():
                process_ids.append(int(path.name))
        except OSError:
            continue
    return process_ids


def test_missing_browser_is_explained_and_pages_are_retried_once_it_is_there(site, open_collection):
    url = add_app(site, "/", 'show("Sorrel")')
    collection = open_collection(NO_BROWSER)

    summary = collection.crawl(url)
    assert "1 page needs a browser" in summary.problems[0]
    assert "correct the setting `browser`" in collection.explain(url).reason

    assert collection.crawl(browser="").rendered == 1
    assert search_urls(collection, "sorrel") == [url]


def test_mode_never_starts_no_browser(site, open_collection):
    collection = open_collection(f'[site."{site.host}"]\nrender = "never"')
    assert collection.crawl(add_app(site, "/", 'show("Sorrel")')).rendered == 0
    assert site.page_paths == ["/"]


def test_revisit_renders_only_if_data_has_changed(site, collection):
    url = add_app(site, "/", SHOW_DATA, headers={"ETag": '"shell"'})
    add_json(site, "/index.json", "Tansy is in stock", headers={"ETag": '"1"'})
    collection.crawl(url)

    summary = collection.crawl(recheck=True)
    assert (summary.rendered, summary.unchanged) == (0, 1)

    add_json(site, "/index.json", "Tansy is gone", status=503)
    assert collection.crawl(recheck=True).rendered == 0
    assert search_urls(collection, "stock") == [url]

    add_json(site, "/index.json", "Tansy is sold out", headers={"ETag": '"2"'})
    assert collection.crawl(recheck=True).changed == 1
    assert search_urls(collection, "sold") == [url]


def test_sampling_finds_the_directory_where_scripts_add_content(site, collection):
    body = f'{ARTICLE}<div id="app"></div>'
    added = "Prices of caraway, fennel and dill are two pounds for a bag of a hundred grams"
    links = [add_app(site, f"/shop/{n}", f'show("{added} {n}")', body) for n in range(2)]
    links += [add_app(site, f"/about/{n}", "", f"<p>Office {n}</p>{body}") for n in range(5)]

    summary = collection.crawl(site.add_page("/", "Home", links=links))

    assert (summary.rendered, summary.indexed) == (2, 8)
    assert "caraway" in collection.read(links[1]).text
    samples = collection._reader.db.execute("SELECT pattern, useless_count FROM render_patterns")
    assert dict(samples) == {"/shop/": 0, "/about/": 3}


def test_page_that_hangs_or_exhausts_the_browser_costs_only_its_url(site, open_collection):
    scripts = {
        "/hang": "while (true);",
        "/memory": "const arrays = []; while (true) arrays.push(new Array(1e7).fill(0.5))",
        "/good": 'show("Chervil")',
    }
    links = [add_app(site, path, script) for path, script in scripts.items()]
    collection = open_collection("[limits]\nrender_time = 8")

    collection.crawl(site.add_page("/", "Home", links=links))

    assert "limits.render_time" in collection.explain(site / "hang").reason
    assert collection.explain(site / "memory").state == "failed"
    assert search_urls(collection, "chervil") == [site / "good"]


def test_max_pages_counts_rendered_pages(site, collection):
    for number in range(5):
        add_app(site, f"/{number or ''}", f'show("Page{number}", ["/1", "/2", "/3", "/4"])')
    assert collection.crawl(site.url, max_pages=3).indexed == 3


def test_kill_leaves_no_browser_process(site, data_directory, tmp_path_factory):
    skip_unless(Path("/proc/self/environ").exists(), "there is no /proc")
    url = add_app(site, "/", 'fetch("/started"); setTimeout(() => { while (true); }, 50)')
    marker = str(tmp_path_factory.mktemp("t"))  # the browser's profile is in TMPDIR
    options = {"env": os.environ | {"TMPDIR": marker}, "stderr": subprocess.DEVNULL}
    with start_dewline("crawl", url, "--delay", 0, "--data", data_directory, **options) as crawler:
        wait_until(lambda: "/started" in site.paths, 60)
        os.killpg(crawler.pid, signal.SIGKILL)

    wait_until(lambda: not list_processes_with(marker))


@pytest.mark.slow
def test_idle_browser_is_closed_and_restarted_on_demand(monkeypatch, tmp_path_factory):
    from dewline.render import browser

    skip_unless(Path("/proc/self/environ").exists(), "there is no /proc")
    monkeypatch.setenv("TMPDIR", marker := str(tmp_path_factory.mktemp("t")))
    monkeypatch.setattr(browser, "IDLE_TIMEOUT", 0)
    page = Resource(200, [("Content-Type", "text/html")], b"<script>document.write(6 * 7)</script>")

    async def render_twice(pool):
        for _ in range(2):
            assert "42" in (await pool.render("key", "http://example.test/", page, None)).html
            assert list_processes_with(marker)
            await pool.close_if_idle()
            await asyncio.to_thread(wait_until, lambda: not list_processes_with(marker))

    asyncio.run(render_twice(browser.BrowserPool(Settings())))
