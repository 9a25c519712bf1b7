"""Stories on the web, in Atom feeds and in e-mail digests."""

import email
import email.policy
import re
import socket
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import feedparser
import pytest
from aiosmtpd.controller import Controller
from web.server import run_server

from dewline.trends.models import CHARTS

pytestmark = pytest.mark.slow

HEADLINES = [
    "Zorblax erupts <b>& ash closes Quellport",
    "Quellport flees the ash as Zorblax erupts",
    "Ash from Zorblax grounds flights at Quellport",
]


def add_article(corpus, number, days=0.2):
    html, title = f"<p>Report number {number}.</p>", HEADLINES[number]
    return corpus.add_post(f"paper{number}", title=title, html=html, kind="news", days=days)


@pytest.fixture
def lead(corpus):
    """The URL of the first of two articles, which a blog quotes."""
    url, _ = add_article(corpus, 0, days=0.3), add_article(corpus, 1)
    corpus.add_post("ann", html=f'<p>Grim \x0b<a href="{url}">news</a> today.</p>', kind="blog")
    corpus.import_posts()
    return url


@pytest.fixture
def server(lead, data_directory):
    with run_server(data_directory, "--no-crawl") as server:
        yield server


@pytest.fixture
def mailbox(monkeypatch):
    monkeypatch.setattr(socket, "getfqdn", lambda: "mail.localhost")  # smtplib would ask the DNS

    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    messages = Mailbox()
    messages.channel = f"mailto://127.0.0.1:{port}?from=dewline@example.org&to=me@example.org"
    controller = Controller(messages, "127.0.0.1", port, server_hostname="localhost")
    controller.start()
    yield messages
    controller.stop()


def send_digest(collection, mailbox):
    with closing(sqlite3.connect(collection.data_directory.path / "record.db")) as db, db:
        db.execute("UPDATE alerts SET due = 1")
    collection.crawl()
    return mailbox.pop().get_body(["plain", "html"]).get_content()


def test_digest_arrives_by_email_and_lists_each_story_once(corpus, lead, mailbox):
    corpus.collection.add_alert(digest="08:00", notify=mailbox.channel)

    first = send_digest(corpus.collection, mailbox)
    add_article(corpus, 2, days=0.9)
    corpus.import_posts()
    second = send_digest(corpus.collection, mailbox)

    assert first.index("STORIES") < first.index("Zorblax erupts") < first.index("TOP 40")
    assert "Also in paper1.example" in first and "news today.” – ann.example" in first
    assert "STORIES" not in second


def test_stories_lead_the_home_page_until_the_operator_mutes_them(server):
    home = server.visitor.get("/").text
    assert home.index("Zorblax erupts &lt;b&gt;") < home.index("Top 40</h2>")
    assert "Mute" not in server.visitor.get("/trends/stories").text

    page = server.operator.get("/trends/stories").text
    story_id = re.search(r'name="value" value="(\w+)"', page)[1]
    server.operator.post("/admin/mutes/add", data={"kind": "story", "value": story_id})

    assert server.visitor.get("/api/trends/stories").json()["items"] == []
    assert "Zorblax erupts" in server.operator.get("/admin/mutes").text


def test_every_atom_feed_is_well_formed_for_feedparser(server):
    paths = ["/search?q=zorblax&", "/changes?", *(f"/trends/{name}?" for name in CHARTS)]
    for path in paths:
        response = server.visitor.get(f"{path}format=atom")
        feed = feedparser.parse(response.content, response_headers=dict(response.headers))

        assert (path, feed.bozo, feed.version) == (path, False, "atom10")
        assert all(entry.id and entry.updated_parsed for entry in feed.entries)


def test_atom_entry_keeps_its_id_when_the_lead_changes(corpus, server):
    def get_entry():
        response = server.visitor.get("/trends/stories?format=atom")
        [entry] = feedparser.parse(response.content).entries
        return entry

    before, new_lead = get_entry(), add_article(corpus, 2)
    corpus.add_posts("bcd", new_lead)
    corpus.import_posts()

    after = get_entry()
    assert (after.link, after.id, after.updated) == (new_lead, before.id, before.updated)


def test_movement_since_midnight_agrees_with_the_previous_day(corpus):
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(2)
    for link, blogs, hours in (("x", "ab", -20), ("y", "cde", -2), ("z", "fghi", 2)):
        published = (midnight + timedelta(hours=hours)).isoformat()
        corpus.add_posts(blogs, f"https://{link}.example/page", published=published)

    noon = corpus.get_items(at=midnight + timedelta(hours=12), movement="midnight")

    assert [(item.previous_rank, item.movement) for item in noon] == [
        (None, None),
        (1, -1),
        (2, -1),
    ]
