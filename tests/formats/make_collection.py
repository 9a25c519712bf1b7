"""Create the fixture with which later releases prove that they open this format whole.

    PYTHONPATH=tests python tests/formats/make_collection.py

Run it once for each new format, and never again after that format's release.
"""

import json
import shutil
import sqlite3
import tarfile
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from datetime import date, timedelta
from pathlib import Path
from random import Random

from support import Reply, Site, build_html, build_rss
from test_old_collections import snapshot_collection

import dewline
from dewline.store import counters
from dewline.store.data_directory import FORMAT

counters.BATCH_SIZE = 50  # so that a small collection has rows in the census tables

# These tables hold rows only between two steps of a running crawler.
TRANSIENT_ROWS = """
    INSERT OR IGNORE INTO robots_requests VALUES (1);
    INSERT OR IGNORE INTO pending_deletions VALUES ('deleted.warc.gz', 0);
    INSERT OR IGNORE INTO waste VALUES (1, 1);
"""


def generate_text(seed, word_count=60):
    random = Random(str(seed))
    return " ".join("".join(random.choices("abdegilmnorstu", k=6)) for _ in range(word_count))


def add_basic_pages(collection, site, work_directory):
    links = ["/moved", "/copy", "/gone", "/secret", "/private/a", "/frames"]
    site.set_robots_txt("User-agent: *\nDisallow: /secret")
    site.add_page("/", "The orchard", "Pears and plums", links, headers={"ETag": '"1"'})
    site.add_redirect(
        "/moved", site.add_page("/pears", "Pears", "Conference pears ripen in October")
    )
    site.add_page("/copy", "Pears", "Conference pears ripen in October")
    site.add_page("/gone", "Quinces", "The quince tree has been felled")
    site.add_page("/private/a", "Accounts")
    site.add_response("/frames", '<title>Frames</title><frameset><frame src="inner"></frameset>')
    site.add_page("/inner", "Inner", "Medlars are bletted")
    post = site.add_page("/post", "Pruning", 'Prune in winter, as <a href="/pears">pears</a> like')
    entry = {"link": post, "title": "Pruning", "pubDate": "Tue, 03 Mar 2026 10:00:00 GMT"}
    hub = f'<atom:link rel="hub" href="{site / "hub"}"/>'
    feed = site.add_response("/feed", build_rss([entry], head=hub), type="application/rss+xml")
    collection.add_alert("pears", notify=f"json://{site.host}/missing")
    collection.add_sources(feed, tags="garden")
    collection.crawl(site.url, delay=0)
    site.add_page("/post", "Pruning", "Prune stone fruit in summer")
    site.add_response("/gone", status=410)
    new_entry = {
        "link": site.add_page("/harvest", "Harvest", "The pears are in"),
        "title": "Harvest",
    }
    site.add_response("/feed", build_rss([new_entry, entry], head=hub), type="application/rss+xml")
    collection.crawl(recheck=True, delay=0)
    collection.block(site / "private/")
    cited = {"published": "2026-03-01", "kind": "blog", "links": ["https://cited.example/"]}
    lines = [cited | {"url": f"https://{name}.example/", "text": name} for name in "abc"]
    (work_directory / "lines").write_text("\n".join(map(json.dumps, lines)))
    collection.import_(work_directory / "lines")


def add_expired_version(collection, site):
    for text in ("Opens at nine", "Closed for the whole of the winter season"):
        site.add_page("/", "Opening hours", text)
        collection.crawl(site.url, recheck=True, delay=0)
    time.sleep(1.5)
    collection.crawl(delay=0, retention={"max_age": "1s"})


def add_heuristic_verdicts(collection, site):
    """Crawl a calendar, dated results, a redundant URL parameter and soft 404s."""

    def serve_other_paths(request):
        path, _, query = request.path.partition("?")
        if query and path in site.routes:
            return site.routes[path]
        if path.startswith("/calendar/") and path[10:].isdigit():
            return Reply(build_html("Calendar", "No events", [f"/calendar/{int(path[10:]) + 1}"]))
        return Reply(build_html("Not found", "Sorry, that page could not be found"))

    site.fallback = serve_other_paths
    results = [f"/results/{date(2023, 1, 7) + timedelta(weeks=week)}" for week in range(120)]
    for index, path in enumerate(results):
        site.add_page(
            path, f"Draw of {path[9:]}", f"Winning numbers: {Random(index).sample(range(50), 6)}"
        )
    chapters = [f"/manual/p{index}" for index in range(110)]
    site.add_page("/manual/", "The manual", generate_text("contents"), chapters)
    for index, path in enumerate(chapters):
        site.add_page(path, f"Chapter {index}", generate_text(index))
    variants = [f"/manual/p{index}?view=print" for index in range(70)]
    site.add_page("/printing", "Printing", generate_text("printing"), variants)
    links = ["/manual/", "/calendar/1", "/missing", "/results/"]
    anchors = " ".join(f'<a href="{path}">{path}</a>' for path in results)
    site.add_page("/results/", "Results", f"{generate_text('results')} {anchors}")
    site.add_page("/", "Town hall", generate_text("home"), links)
    collection.crawl(site.url, delay=0)
    collection.crawl(site / "printing", delay=0)


def add_mirror(collection, site, mirror_site):
    mirror_site.routes = {path: site.routes[path] for path in site.routes if "/manual/" in path}
    collection.crawl(mirror_site / "manual/", delay=0)


def add_domain_budgets(collection, site, linked_site):
    """Follow more links to one domain than its daily budget allows."""
    site.add_page("/", "Links", generate_text("links"), [linked_site / f"{n}" for n in range(120)])
    options = {"contact": "https://example.org/bot", "allow_private": True}
    collection.crawl(site.url, scope="web", delay=0, **options)
    collection.add_sources(site.url, scope="site")


def add_rendered_page(collection, site):
    """Crawl a page whose script adds its main text. This needs Chromium."""
    script = f'document.querySelector("main").append("{generate_text("scripted")}")'
    site.add_response(
        "/", f"<title>App</title><p>Welcome</p><main></main><script>{script}</script>"
    )
    collection.crawl(site.url, delay=0)


def add_pings(collection, site):
    collection.ping(site / "pears")
    collection.submit("https://submitted.example/", title="A submitted site")
    collection.index_now([site / "pears"], "0123456789abcdef")


def list_empty_tables(database):
    names = [name for (name,) in database.execute("SELECT name FROM pragma_table_list")]
    tables = [name for name in names if not name.startswith("sqlite_")]
    return [name for name in tables if not database.execute(f"SELECT 1 FROM {name}").fetchone()]


def remove_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def create_collection(work_directory):
    """Fill `work_directory`/data, and return the answers that it must always give."""
    data_directory = work_directory / "data"
    data_directory.mkdir()
    with ExitStack() as stack:
        site = stack.enter_context(Site("127.0.0.1"))
        sites = defaultdict(lambda: stack.enter_context(Site()))
        (data_directory / "dewline.toml").write_text(
            f'[site."{sites["intranet"].host}"]\nusername = "crawler"\npassword = "example"\n'
        )
        collection = stack.enter_context(dewline.open(data_directory))
        add_expired_version(collection, sites["expired"])
        add_basic_pages(collection, site, work_directory)
        add_heuristic_verdicts(collection, sites["heuristics"])
        add_mirror(collection, sites["heuristics"], sites["mirror"])
        collection.crawl(
            sites["intranet"].add_page("/", "Payroll", "Salaries are private"), delay=0
        )
        add_domain_budgets(collection, sites["linking"], sites["linked"])
        sites["failing"].add_response("/", status=429, headers={"Retry-After": "7200"})
        collection.crawl(sites["failing"].url, delay=0)
        add_rendered_page(collection, sites["rendered"])
        add_pings(collection, site)
        collection.mute("word", "black friday")
        return snapshot_collection(collection, site.url)


with tempfile.TemporaryDirectory() as directory_name:
    work_directory = Path(directory_name)
    expected = create_collection(work_directory)
    (work_directory / "answers.json").write_text(json.dumps(expected, indent=1))
    with closing(sqlite3.connect(work_directory / "data" / "record.db")) as database:
        database.executescript(TRANSIENT_ROWS)
        assert not list_empty_tables(database), list_empty_tables(database)
    for disposable in ("derived", "run"):
        shutil.rmtree(work_directory / "data" / disposable)
    with tarfile.open(Path(__file__).with_name(f"format-{FORMAT}.tar.xz"), "w:xz") as archive:
        for part in ("data", "answers.json"):
            archive.add(work_directory / part, part, filter=remove_owner)
