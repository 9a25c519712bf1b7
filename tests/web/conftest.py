from contextlib import ExitStack
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from support import Site, build_html
from web.browsers import launch_chromium
from web.server import run_server

import dewline

INJECTION_PAYLOAD = "=cmd|'<script>alert(1)</script>\"><img src=x onerror=alert(1)>]]>"
ESCAPED_PAYLOAD = INJECTION_PAYLOAD.replace("<", "&lt;").replace(">", "&gt;")


@pytest.fixture(scope="session")
def sample_collection(tmp_path_factory):
    """A crawled collection: three blogs, a page with injection payloads, and a private site."""
    data = tmp_path_factory.mktemp("sample")
    with ExitStack() as stack:
        *blogs, town, intranet = (stack.enter_context(Site()) for _ in range(5))
        _publish_sample_sites(town, blogs, intranet)
        (data / "dewline.toml").write_text(
            f'delay = 0\nworkers = 1\n[site."{intranet.host}"]\nusername = "me"\npassword = "pw"\n'
        )
        collection = stack.enter_context(dewline.open(data))
        collection.add_sources([blog.url for blog in blogs], kind="blog")
        collection.crawl([town.url, intranet.url])
        town.add_page("/ferry", "Ferry times", "The ferry to the island leaves at noon in winter.")
        town.add_page(
            "/tricks", ESCAPED_PAYLOAD, f"Otters and {ESCAPED_PAYLOAD} were edited in here."
        )
        intranet.add_page("/", "Payroll", "The confidential otters budget has been doubled.")
        collection.crawl(recheck=True)
        yield SimpleNamespace(
            collection=collection,
            data=data,
            town=town,
            blogs=blogs,
            intranet=intranet,
            payload=INJECTION_PAYLOAD,
        )


def _publish_sample_sites(town, blogs, intranet):
    walks = [f"/walks/{number}" for number in range(14)]
    town.add_page(
        "/", "Town hall", links=["/ferry", "/tricks", "/minutes", "/scripted", "/poems", *walks]
    )
    town.add_page("/ferry", "Ferry times", "The ferry to the island leaves at dawn in winter.")
    town.add_page("/tricks", ESCAPED_PAYLOAD, f"Otters \x1b[31m \x0b {ESCAPED_PAYLOAD} live here.")
    noarchive = '<meta name="robots" content="noarchive">'
    town.add_page("/minutes", "Minutes", "The council discussed drains at length.", head=noarchive)
    no_ai_input = {"Content-Signal": "search=yes, ai-input=no"}
    town.add_page("/poems", "Poems", "Verses for people only.", headers=no_ai_input)
    town.add_response(
        "/scripted",
        f"""<title>Scripted</title><link rel=stylesheet href="{town / "beacon.css"}">
        <main><h1>Scripted</h1>
        <p>A lighthouse stands here. <img src="{town / "beacon.png"}" alt="its lamp">
        <a href="javascript:alert(1)">Climb it</a>, or <a href="/ferry">sail past</a>.</p>
        <script>fetch("{town / "beacon.js"}")</script></main>""",
    )
    for number, path in enumerate(walks):
        unique_words = " ".join(f"place{number}x{n}" for n in range(12))
        town.add_page(path, f"Walk number {number}", f"A ramble that passes {unique_words}.")
    today = f'<meta property="article:published_time" content="{datetime.now(UTC).isoformat()}">'
    for number, blog in enumerate(blogs):
        blog.add_page("/", f"Blog {number}", links=["/post"])
        cites = f'Blogger {number} says <a href="{town / "tricks"}">{ESCAPED_PAYLOAD}</a> is odd.'
        blog.add_response("/post", build_html(f"Post {number}", cites, head=today))
    secret = f'The confidential otters budget. See <a href="{town / "ferry"}">the ferry</a>.'
    intranet.add_page("/", "Payroll", secret)


@pytest.fixture(scope="session")
def server(sample_collection):
    with run_server(sample_collection.data, "--no-crawl") as started:
        yield started


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as chromium:
        yield chromium


@pytest.fixture
def page(browser):
    """A tab in a new browser profile. An uncaught JavaScript error fails the test."""
    with browser.new_context() as context:
        tab, errors = context.new_page(), []
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
    assert errors == []
