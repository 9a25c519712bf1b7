"""Saved searches, digests and incident alerts, delivered to a real webhook."""

import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest
from support import Reply, build_rss, wait_until

import dewline
from dewline.alerts.channels import mask_channel, sanitize_text
from dewline.alerts.rules import compute_next_time

DAY = 86400


@pytest.fixture
def hook(create_site):
    hook = create_site()
    hook.fallback = Reply("")
    hook.channel = f"json://me:hunter2@{hook.host}/secret-path"
    hook.messages = lambda: [json.loads(request.body) for request in hook.requests]
    return hook


def execute_sql(data, statement, *values):
    with closing(sqlite3.connect(data / "record.db")) as db, db:
        db.execute(statement, values)


def get_open_incident_kinds(collection):
    return {alert.kind for alert in collection.status().alerts if not alert.ended}


def test_saved_search_reports_each_new_page_once(site, collection, hook, tmp_path):
    collection.add_alert("quince", notify=hook.channel)
    site.add_page("/", "Home", links=["/old"])
    site.add_page("/old", "Old", "Quince jelly from last year")
    collection.crawl(site.url)
    (tmp_path / "in.jsonl").write_text('{"url": "http://localhost/q", "text": "imported quince"}')
    collection.import_(tmp_path / "in.jsonl")
    collection.crawl()
    assert hook.messages() == []

    site.add_page("/", "Home", "There is news", links=["/old", "/new", "/other"])
    new = site.add_page("/new", "Quince\x1b[2J for @everyone", "The quince is in flower")
    site.add_page("/other", "Other", "Nothing but plums")
    collection.crawl(recheck=True)

    [message] = hook.messages()
    assert message["title"] == "A new page matches quince"
    assert new in message["message"]
    assert "\x1b" not in message["message"] and "@everyone" not in message["message"]

    site.add_page("/new", "Quince", "The quince has now set its fruit")
    site.add_redirect("/old", "/moved")
    site.add_page("/moved", "Old", "Quince jelly from last year")
    collection.crawl(recheck=True)
    assert len(hook.messages()) == 1


def test_tag_and_archive_pages_are_not_reported(site, collection, hook):
    collection.add_alert("quince", notify=hook.channel)
    old = {"link": site.add_page("/a", "A")}
    collection.crawl(site.add_response("/feed", build_rss([old], site.add_page("/", "Home"))))
    post = site.add_page("/b", "B", "The quince is in flower", links=["/tag/fruit/", "/2027/01/"])
    site.add_page("/tag/fruit/", "Fruit", "The quince is in flower. Plums are over")
    site.add_page("/2027/01/", "January", "The quince is in flower. It has snowed")
    site.add_response("/feed", build_rss([{"link": post}, old], site / "/"))
    collection.crawl(recheck=True)

    assert collection.search("quince").total == 3
    assert [message["message"] for message in hook.messages()] == [f"B\n{post}"]


@pytest.mark.parametrize("moved", [True, False])
def test_moved_or_restored_feed_reports_only_new_posts(site, collection, hook, moved):
    collection.add_alert("quince", notify=hook.channel)
    old = {"link": site.add_page("/a", "A", "Quince jelly"), "pubDate": "2020-01-01"}
    collection.crawl(site.add_response("/feed", build_rss([old]), 200 if moved else 404))
    post = site.add_page("/b", "B", "The quince is in flower")
    feed = build_rss([{"link": post, "pubDate": datetime.now(UTC).isoformat()}, old])
    site.add_response("/feed", feed)
    if moved:
        site.add_redirect("/feed", site.add_response("/rss", feed))
    collection.crawl(recheck=True)

    assert [message["message"] for message in hook.messages()] == [f"B\n{post}"]


def test_running_crawler_retries_failed_delivery(site, collection, hook, data_directory):
    feed = site.add_response(
        "/feed", build_rss([{"link": site.add_page("/a", "A")}]), type="application/rss+xml"
    )
    collection.crawl(feed)
    hook.fallback = Reply("", 500)
    script = "import dewline, sys; dewline.open(sys.argv[1]).crawl(forever=True)"

    with subprocess.Popen([sys.executable, "-c", script, data_directory]) as crawler:
        try:
            wait_until(lambda: collection.status().running)
            collection.add_alert("quince", notify=hook.channel)
            posts = [site.add_page(f"/{n}", f"Quince {n}", f"Quince recipe {n}") for n in range(12)]
            site.add_response(
                "/feed", build_rss({"link": post} for post in posts), type="application/rss+xml"
            )
            collection.recrawl(feed)
            wait_until(lambda: get_open_incident_kinds(collection) == {"channel"})
            refused, hook.fallback = len(hook.requests), Reply("")
            wait_until(lambda: not get_open_incident_kinds(collection))
        finally:
            crawler.terminate()

    assert hook.messages()[refused] == hook.messages()[0]
    assert len(hook.messages()[refused:]) < 5
    assert collection.alerts()[0].unsent == 0


def test_missed_digest_is_sent_once_after_channel_recovers(
    create_site, collection, hook, data_directory
):
    story = create_site().add_page("/story", "A remarkable story")
    for number in range(3):
        blog = create_site()
        post = blog.add_page(
            "/post", f"Post {number}", f'Reader {number} likes <a href="{story}">it</a>'
        )
        entry = {"link": post, "pubDate": time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime())}
        collection.add_sources(
            blog.add_response("/feed", build_rss([entry]), type="application/rss+xml")
        )
    later = time.strftime("%H:%M", time.gmtime(time.time() + 7200))
    alert = collection.add_alert(digest=later, zone="UTC", notify=hook.channel)
    collection.crawl()
    assert hook.messages() == []

    execute_sql(data_directory, "UPDATE alerts SET due = due - ?", 3 * DAY)
    hook.fallback = Reply("", 503)
    collection.crawl()
    assert collection.alerts()[0].unsent == 1 and get_open_incident_kinds(collection) == {"channel"}
    hook.requests.clear()
    hook.fallback = Reply("")
    collection.crawl()
    collection.crawl()

    [message] = hook.messages()
    assert "digest" in message["title"] and story in message["message"]
    assert collection.alerts()[0].next == alert.next


@pytest.mark.parametrize(
    ("at", "after", "expected"),
    [
        ("08:00", "2027-03-27T07:00Z", ["2027-03-28T06:00Z", "2027-03-29T06:00Z"]),
        ("02:30", "2027-03-27T12:00Z", ["2027-03-28T01:30Z", "2027-03-29T00:30Z"]),  # skipped
        ("02:30", "2027-10-30T12:00Z", ["2027-10-31T00:30Z", "2027-11-01T01:30Z"]),  # repeated
    ],
)
def test_digest_is_daily_across_daylight_saving_changes(at, after, expected):
    now = datetime.fromisoformat(after).timestamp()
    for timestamp in expected:
        now = compute_next_time(at, "Europe/Berlin", now)
        assert now == datetime.fromisoformat(timestamp).timestamp()


def test_refusal_surge_is_recorded_and_reported_once(site, open_collection, hook):
    site.add_page("/", "Home", links=[f"/{n}" for n in range(15)])
    site.fallback = Reply("Go away", 403)
    site.set_robots_txt("")
    collection = open_collection()
    collection.crawl(site.url)
    assert get_open_incident_kinds(collection) == {"refusals"}

    collection = open_collection(f'notify = ["{hook.channel}"]')
    collection.crawl()
    collection.crawl(recheck=True)

    [message] = hook.messages()
    assert "403" in message["message"]


def test_saved_search_leaves_out_private_pages_unless_it_asks(site, collection, hook):
    collection.add_alert("quince", notify=hook.channel)
    collection.add_alert("QUINCE", notify=hook.channel, private=True)
    collection.add_sources(site.add_page("/", "Home"), private=True)
    collection.crawl()

    site.add_page("/", "Home", links=[site.add_page("/new", "Quince")])
    collection.crawl(recheck=True)

    assert [message["title"] for message in hook.messages()] == ["A new page matches QUINCE"]


def test_incident_alert_masks_url_of_private_source(site, collection, hook, data_directory):
    collection.add_alert(notify=hook.channel)
    collection.crawl(site.add_response("/feed?token=zanzibar", status=404))
    execute_sql(data_directory, "UPDATE failing SET since = since - ?", 4 * DAY)

    collection.crawl()

    [message] = hook.messages()
    assert f"{site.url}/… has been failing" in message["message"]


def test_rejected_message_does_not_block_its_channel(collection, hook, data_directory):
    collection.create()
    hook.fallback = lambda request: Reply("", 400 if b"rejected" in request.body else 200)
    for body in ("rejected", "accepted"):
        statement = "INSERT INTO outbox (channel, title, body, written) VALUES (?, '', ?, ?)"
        execute_sql(data_directory, statement, hook.channel, body, time.time())

    collection.crawl()
    collection.crawl()

    assert [message["message"] for message in hook.messages()].count("accepted") == 1


def test_alert_commands_mask_channel_secrets(run_cli, hook):
    added = run_cli("alerts", "add", "quince", "--to", hook.channel, "--json").json
    run_cli("alerts", "add", "--to", hook.channel)

    output = run_cli("alerts", "list").stdout + run_cli("alerts", "test").stdout + str(added)
    assert "quince" in output and hook.host in output
    assert "hunter2" not in output and "secret-path" not in output
    assert [message["title"] for message in hook.messages()] == ["Dewline test"]

    run_cli("alerts", "remove", added["id"])
    assert "no alert" in run_cli("alerts", "remove", added["id"], code=1).stderr
    hook.fallback = Reply("", 500)
    assert "failed" in run_cli("alerts", "test", code=1).stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"query": " "}, "must have a search term"),
        (
            {"query": "a", "notify": "pigeon://hunter2"},
            r"pigeon://\*{4}#.... is not a valid Apprise URL",
        ),
        ({"query": "a", "notify": ()}, "Name a channel"),
        ({"digest": "8am"}, "not a time of day"),
        ({"digest": "08:00", "zone": "../Mars"}, "not a time zone"),
        ({"digest": "08:00", "charts": "songs"}, "not a chart"),
        ({"query": "a", "charts": "links"}, "belongs to a digest"),
    ],
)
def test_invalid_alert_is_rejected(collection, options, cause):
    with pytest.raises(dewline.UsageError, match=cause):
        collection.add_alert(**{"notify": "json://localhost"} | options)


def test_secrets_are_masked_and_markup_is_disabled():
    for channel in ("ntfy://hunter2", "tgram://1:hunter2/5", "json://me:hunter2/x@localhost"):
        assert "hunter2" not in mask_channel(channel)
    line = sanitize_text("a\r\nBcc: b <!channel> [click](here) me@example.org")
    assert not any(markup in line for markup in ("\n", "<!", "]("))
    assert "me@example.org" in line
