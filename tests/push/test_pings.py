"""Pings against the real `dewline serve`. Every URL is on a server of the test's own."""

import json
import time
from email.utils import formatdate
from types import SimpleNamespace
from xmlrpc.client import Fault

import pytest
from push.helpers import KEY, Blog, run_server
from support import Site, search_urls, wait_until

import dewline
from dewline.push.models import Answer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """One server that has crawled a blog and the `/docs/` directory of a second site."""
    data_directory = tmp_path_factory.mktemp("pings")
    (data_directory / "dewline.toml").write_text("delay = 0\nworkers = 1")
    with Site() as site, Site() as manual, Site() as unknown_site:
        blog = Blog(site)
        site.add_response(f"/{KEY}.txt", f"{KEY}\n", type="text/plain")
        with (
            run_server(data_directory, site.url, manual.add_page("/docs/", "Manual")) as server,
            dewline.open(data_directory) as collection,
        ):
            wait_until(lambda: all(search_urls(collection, word) for word in ("first", "manual")))
            yield SimpleNamespace(
                server=server,
                collection=collection,
                blog=blog,
                site=site,
                manual=manual,
                unknown_site=unknown_site,
                wait_for=lambda word: wait_until(lambda: search_urls(collection, word)),
            )
        assert not unknown_site.requests


def test_weblog_ping_triggers_indexing(running):
    running.blog.post("heron")

    assert running.server.rpc.weblogUpdates.ping("A blog", running.site.url)["flerror"] is False
    running.wait_for("heron")


def test_extended_ping_triggers_indexing(running):
    running.blog.post("otter")
    urls = running.site.url, running.unknown_site / "x", running.site / "feed"

    running.server.rpc.weblogUpdates.extendedPing("A blog", *urls, "a|b")
    running.wait_for("otter")


def test_form_ping_triggers_indexing(running):
    running.blog.post("stoat")

    assert running.server.get_status("/pingSiteForm", name="A blog", url=running.site.url) == 200
    running.wait_for("stoat")


def test_sitemap_ping_triggers_indexing(running):
    entry = f"<url><loc>{running.site.add_page('/orphan', 'Badger')}</loc></url>"
    sitemap = running.site.add_response("/map.xml", f"<urlset>{entry}</urlset>", type="text/xml")

    assert running.server.get_status("/ping", sitemap=sitemap) == 200
    running.wait_for("badger")
    assert [source.format for source in running.collection.sources()] == [None, None]


def test_indexnow_key_is_checked_once_for_single_and_batch_requests(running):
    server, site = running.server, running.site
    site.add_page("/first", "About kestrels")
    assert server.get_status("/indexnow", url=site / "first", key=KEY) in (200, 202)
    running.wait_for("kestrels")

    urls = [site.add_page(f"/batch/{n}", f"Vole {n}") for n in range(30)]
    batch = json.dumps({"host": site.host, "key": KEY, "urlList": urls})

    assert server.get_status("/indexnow", batch) == 200
    wait_until(lambda: running.collection.search("vole").total == 30)
    assert site.paths.count(f"/{KEY}.txt") == 1


def test_wrong_indexnow_key_fetches_nothing(running):
    forged = running.site.add_page("/forged", "Forged")

    wait_until(lambda: running.server.get_status("/indexnow", url=forged, key="wrong-key") == 403)
    assert "/forged" not in running.site.paths


def test_robots_txt_is_refetched_on_request_within_a_rate_limit(running):
    collection, site = running.collection, running.site
    site.set_robots_txt("User-agent: *\nDisallow: /first")

    assert collection.reread_robots(site.host).ok
    wait_until(lambda: collection.explain(site / "first").state == "robots")
    site.set_robots_txt("")
    answers = [collection.reread_robots(site.url).answer for _ in range(2)]
    assert answers == [Answer.QUEUED, Answer.THROTTLED]
    assert collection.reread_robots(running.unknown_site.url).answer is Answer.REFUSED


@pytest.mark.parametrize(
    ("path", "body", "query", "expected"),
    [
        ("/ping", None, {}, 400),
        ("/ping", None, {"sitemap": "file:///notes"}, 400),
        ("/ping", None, {"sitemap": "{}/" + "x" * 3000}, 400),
        ("/indexnow", "{", {}, 400),
        ("/indexnow", None, {"url": "{}/docs/"}, 400),
        ("/indexnow", None, {"url": "{}/docs/", "key": "short"}, 422),
        ("/indexnow", None, {"url": "{}/docs/", "key": KEY, "keyLocation": "{}/a/k.txt"}, 422),
        ("/indexnow", None, {"url": "{}/docs/", "key": KEY, "keyLocation": "{}/a?do=.txt"}, 422),
        ("/RPC2", "x" * 20_000, {}, 413),
        ("/websub/unknown", "news", {}, 410),
    ],
    ids=range(10),
)
def test_invalid_request_is_rejected(running, path, body, query, expected):
    query = {name: value.format(running.manual.url) for name, value in query.items()}

    assert running.server.get_status(path, body, **query) == expected


def test_indexnow_key_covers_only_its_own_host(running):
    server, url, other = running.server, running.manual / "docs/", running.unknown_site
    batch = {"host": running.manual.host, "key": KEY, "urlList": [url, other / "a"]}

    assert server.get_status("/indexnow", json.dumps(batch)) == 422
    assert server.get_status("/indexnow", url=url, key=KEY, keyLocation=other / "key.txt") == 422


def test_invalid_xmlrpc_call_gets_a_fault(running):
    server = running.server
    entity = '<!DOCTYPE a [<!ENTITY b "c">]><methodCall>&b;</methodCall>'
    assert "DOCTYPE" in server.send_request("/RPC2", entity)[1]
    assert "faultCode" in server.send_request("/RPC2", "<methodCall>")[1]
    with pytest.raises(Fault, match="method must be one of"):
        server.rpc.system.listMethods()
    with pytest.raises(Fault, match="strings"):
        server.rpc.weblogUpdates.ping("Name", 7)
    assert server.rpc.weblogUpdates.ping("Name", "no address")["flerror"] is True


def test_ping_for_unknown_site_is_only_a_submission(running):
    other = running.unknown_site

    assert running.server.get_status("/ping", sitemap=other / "sitemap.xml") == 200
    assert running.server.get_status("/indexnow", url=other / "a", key=KEY) == 202

    submissions = running.collection.submissions()
    assert [(item.url, item.times, item.private) for item in submissions] == [(other / "", 2, True)]


def test_flood_is_throttled_and_stays_in_scope(running):
    manual = running.manual
    running.collection.ping_sitemap(manual / "reboot")
    running.collection.ping(manual / "docs/", also=[manual / "reboot"])

    # From another client address, so that the other tests keep their rate limit.
    headers = {"X-Forwarded-For": "192.0.2.1"}
    statuses = [
        running.server.send_request("/pingSiteForm", None, headers, url=manual / "docs/")[0]
        for _ in range(200)
    ]

    assert statuses[0] == 200 and 429 in statuses
    assert set(manual.page_paths) == {"/docs/"} and len(manual.page_paths) < 10


def test_changes_xml_entries_are_treated_as_pings(collection, site, create_site):
    blog, directory, unknown_site = Blog(site), create_site(), create_site()

    def publish(*urls):
        weblogs = "".join(f'<weblog name="A blog" url="{url}" when="0"/>' for url in urls)
        body = f'<weblogUpdates updated="{formatdate(time.time())}">{weblogs}</weblogUpdates>'
        return directory.add_response("/changes.xml", body, type="text/xml")

    collection.crawl([site / "feed", publish()])
    assert collection.explain(directory / "changes.xml").next_visit.timestamp() < time.time() + 1800
    blog.post("heron")
    collection.recrawl(publish(site.url, unknown_site.url))
    collection.crawl()
    assert search_urls(collection, "heron") == [site / "heron"]
    assert [(s.url, s.via) for s in collection.submissions()] == [(unknown_site / "", "changes")]
    assert not unknown_site.requests
    assert collection.crawl().requests == 0


def test_indexnow_key_is_checked_by_next_crawl(collection, site):
    site.add_page("/", "Home")
    collection.crawl(site.url)
    site.add_response(f"/{KEY}.txt", KEY, type="text/plain")
    assert collection.index_now([site.add_page("/new", "Heron")], KEY).answer is Answer.CHECKING
    collection.crawl()
    assert search_urls(collection, "heron") == [site / "new"]


def test_indexnow_urls_survive_unavailable_key_file(collection, site, monkeypatch):
    monkeypatch.setattr("dewline.push.indexnow.MIN_KEY_RETRY_DELAY", 0)
    collection.crawl(site.add_page("/", "Home"))
    site.add_response(f"/{KEY}.txt", "Down for maintenance", 503)
    collection.index_now([site.add_page("/new", "Heron")], KEY)
    collection.crawl()
    assert f"/{KEY}.txt" in site.paths and "/new" not in site.paths

    site.add_response(f"/{KEY}.txt", KEY, type="text/plain")

    wait_until(lambda: collection.crawl() and search_urls(collection, "heron"))
