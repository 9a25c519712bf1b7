"""Recrawling, pausing and blocking."""

import sqlite3
from contextlib import closing

import pytest
from support import Reply, Site, build_rss

from dewline.model.blocklist import Blocklist, parse_block_target
from dewline.store.migration_steps import widen_prefix_blocks


@pytest.fixture
def redirected_site(collection):
    """A crawled site that was added as `shop.localhost`, which redirects to `www`."""
    with Site("127.0.0.1") as site:
        host = f"shop.localhost:{site.port}"
        site.add_page("/", "Shop", links=["/a", "/b"])
        site.add_page("/a", "Apples")
        site.add_page("/b", "Beans")
        pages, site.routes = site.routes, {}
        site.fallback = lambda request: (
            pages.get(request.path, Reply(status=404))
            if request.headers["Host"].startswith("www.")
            else Reply(status=301, headers={"Location": f"http://www.{host}{request.path}"})
        )
        collection.crawl(host)
        yield host


def test_controls_treat_www_and_the_bare_host_as_one_site(collection, redirected_site):
    assert collection.explain(f"http://{redirected_site}/a").state == "indexed"
    assert collection.recrawl(redirected_site) >= 3
    collection.pause(redirected_site)
    assert [host.paused for host in collection.hosts()] == [True, True]


def test_recrawl_of_a_feed_includes_its_entries(collection, site):
    posts = [{"link": site.add_page(f"/{name}", name)} for name in ("first", "second")]
    feed = site.add_response("/feed.xml", build_rss(posts), type="application/rss+xml")
    collection.crawl(feed)
    assert collection.recrawl(feed) == 3


def test_paused_host_is_named_in_the_recrawl_result_and_the_report(collection):
    collection.add_sources("example.org")
    collection.pause("example.org")
    assert collection.schedule_recrawl("example.org").delays == ["https://example.org is paused."]
    assert collection.report("example.org").paused


def test_blocked_host_is_marked_in_the_host_list_and_the_report(collection):
    collection.add_sources("docs.example.org")
    collection.block("example.org")
    assert collection.hosts()[0].blocked == "example.org"
    assert collection.report("docs.example.org").blocked == "example.org"


@pytest.mark.parametrize(
    ("target", "path", "expected"),
    [
        ("/note-1", "/note-1", True),
        ("/note-1", "/note-1/comments", True),
        ("/note-1", "/note-1?page=2", True),
        ("/note-1", "/note-10", False),
        ("/note-1*", "/note-10", True),
        ("/notes/", "/notes/1", True),
        ("/view?id=1", "/view?id=1&print", True),
        ("/view?id=1", "/view?id=12", False),
        ("/view?id=", "/view?id=12", True),
    ],
)
def test_prefix_block_ends_at_a_path_boundary(target, path, expected):
    blocklist = Blocklist([parse_block_target(f"example.org{target}")])
    assert bool(blocklist.find_rule(f"https://www.example.org{path}")) is expected


@pytest.mark.parametrize(("target", "expected"), [("/note-1", 1), ("/note-1*", 2)])
def test_block_withdraws_what_its_preview_lists(collection, tmp_path, target, expected):
    lines = [f'{{"url": "https://example.org/note-{n}", "text": "Note {n}"}}\n' for n in (1, 10)]
    (tmp_path / "notes.jsonl").write_text("".join(lines))
    collection.import_(tmp_path / "notes.jsonl")
    assert len(collection.preview_block(f"example.org{target}").urls) == expected
    assert collection.block(f"example.org{target}").pages == expected


def test_migration_keeps_the_reach_of_stored_blocks():
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE blocks (target TEXT)")
        db.execute("INSERT INTO blocks VALUES ('a.org'), ('a.org/notes/'), ('a.org/note-1')")
        widen_prefix_blocks(db, now=0)
        targets = [target for (target,) in db.execute("SELECT target FROM blocks")]
    assert targets == ["a.org", "a.org/notes/", "a.org/note-1*"]
