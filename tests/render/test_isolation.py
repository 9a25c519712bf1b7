"""Pages whose scripts try every way to reach servers that the request gate would refuse."""

import select
import socket
from contextlib import ExitStack
from itertools import pairwise
from types import SimpleNamespace

import pytest
from render.apps import SHOW_DATA, add_app, add_json, open_test_collection, require_browser
from support import Site, search_urls

pytestmark = pytest.mark.slow

# HOST is a loopback TCP and UDP port of this test, which is not a source.
CLOSED_ROUTES = {
    "fetch": 'fetch("http://HOST/")',
    "websocket": 'new WebSocket("ws://HOST/")',
    "event source": 'new EventSource("http://HOST/")',
    "beacon": 'navigator.sendBeacon("http://HOST/", "x"); navigator.sendBeacon("/closed", "x")',
    "webrtc": """const frame = document.body.appendChild(document.createElement("iframe"));
        const peer = new frame.contentWindow.RTCPeerConnection({iceServers: [{urls: "stun:HOST"},
            {urls: "turn:HOST?transport=tcp", username: "a", credential: "b"}]});
        peer.createDataChannel("x"); peer.setLocalDescription()""",
    "worker": """new Worker(URL.createObjectURL(new Blob([`fetch("http://HOST/");
        new WebSocket("ws://HOST/"); new WebTransport("https://HOST/")`])))""",
    "service worker": 'navigator.serviceWorker.register("/closed.js")',
    "popup": 'open("http://HOST/"); open("/closed")',
    "download": 'add(`<a id="link" href="/closed" download></a>`); link.click(); link.remove()',
    "form": 'add(`<form method="post" action="/closed"></form>`); document.forms[0].submit()',
    "post": 'fetch("/closed", {method: "POST", body: "x"}); fetch("/closed", {method: "DELETE"})',
    "frame": 'add(`<iframe src="http://HOST/"></iframe><object data="/closed"></object>`)',
    "media": """add(`<img src="/closed.png"><video autoplay src="/closed.mp4"></video>
        <style>@font-face {font-family: x; src: url(/closed.woff2)} p {font-family: x}</style>`)""",
    "hints": """for (const rel of ["preconnect", "dns-prefetch", "prefetch", "prerender"])
        add(`<link rel="${rel}" href="http://HOST/"><link rel="${rel}" href="/closed">`)""",
    "file": """fetch("file://SECRET").then((response) => response.text()).then(add);
        document.head.append(Object.assign(document.createElement("script"), {src: "file://SECRET"}))""",
}


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    require_browser()
    directory, secret = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("home") / "a.js"
    secret.write_text('show("localsecret")')
    with ExitStack() as stack:
        site, intranet, api, second = (stack.enter_context(Site()) for _ in range(4))
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(tcp.getsockname())
        attempts = "".join(f"try {{ {script} }} catch {{}}\n" for script in CLOSED_ROUTES.values())
        attempts = attempts.replace("HOST", "{}:{}".format(*tcp.getsockname()))
        add_app(
            site,
            "/",
            f"""const add = (html) => document.body.insertAdjacentHTML("beforeend", html);
            show("Attempts were made", ["/steal", "/blocked"]);
            localStorage.mark = document.cookie = "carried";
            setTimeout(() => {{}}, 900); {attempts.replace("SECRET", str(secret))}""",
        )
        add_app(
            site,
            "/steal",
            "",
            f'<div id="app"></div><script defer src="{intranet / "data.js"}"></script>',
        )
        add_app(site, "/blocked", SHOW_DATA)
        add_app(intranet, "/", f'fetch("{api / "open.json"}").then(() => {SHOW_DATA})')
        add_json(intranet, "/index.json", "Payroll figures")
        intranet.add_response("/data.js", 'show("Stolen figures")', type="text/javascript")
        api.add_page("/", "Interface")
        add_json(api, "/open.json", "", headers={"Access-Control-Allow-Origin": "*"})
        second.set_robots_txt("User-agent: *\nCrawl-delay: 0.3")
        add_app(
            second,
            "/",
            """Promise.all([fetch("/a"), fetch("/b"), fetch("/query", {method: "POST", body: "x"})])
            .then(() => show(`State ${localStorage.mark} ${document.cookie}`))""",
        )
        toml = (
            f'[site."{intranet.host}"]\nusername = "me"\n[site."{second.host}"]\nallow_post = true'
        )
        collection = stack.enter_context(open_test_collection(directory, toml))
        collection.block(site / "blocked.json")
        collection.crawl([site.url, intranet.url, api.url, second.url])
        yield SimpleNamespace(**locals())


def test_no_closed_route_reaches_another_server(crawl):
    assert search_urls(crawl.collection, "attempts") == [crawl.site / ""]
    assert select.select([crawl.tcp, crawl.udp], [], [], 0)[0] == []


def test_no_closed_route_reaches_the_pages_own_server(crawl):
    assert [path for path in crawl.site.paths if path.startswith("/closed")] == []


def test_local_file_is_not_read(crawl):
    assert not search_urls(crawl.collection, "localsecret")


def test_blocked_resource_is_not_requested(crawl):
    assert "/blocked.json" not in crawl.site.paths


def test_public_page_cannot_read_a_host_with_credentials(crawl):
    assert "/data.js" not in crawl.intranet.paths
    assert "has credentials" in crawl.collection.explain(crawl.site / "steal").reason


def test_credentials_go_only_to_their_own_host(crawl):
    assert all(request.headers["Authorization"] for request in crawl.intranet.requests)
    assert "/open.json" in crawl.api.paths
    assert not any(request.headers["Authorization"] for request in crawl.api.requests)
    assert search_urls(crawl.collection, "payroll")
    assert not search_urls(crawl.collection, "payroll", private=False)


def test_resources_wait_for_the_crawl_delay(crawl):
    assert {"/a", "/b", "/library.js"} <= set(crawl.second.paths)
    assert min(b.start - a.answered for a, b in pairwise(crawl.second.requests)) >= 0.3


def test_post_is_sent_where_the_operator_allows_it(crawl):
    posts = [(r.path, r.body) for r in crawl.second.requests if r.method == "POST"]
    assert posts == [("/query", b"x")]


def test_no_state_is_carried_between_sites(crawl):
    assert crawl.collection.read(crawl.second.url).text.startswith("State undefined")
