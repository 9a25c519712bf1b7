import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from support import wait_until
from web.server import BROWSER_HEADERS, run_server

pytestmark = pytest.mark.slow

PUBLIC_URL = "https://example.org/search"


def is_port_free(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) != 0


@pytest.fixture(scope="module")
def search_only_server(sample_collection):
    options = "--search-only", "--public-url", PUBLIC_URL, "--cors", "https://www.example.org"
    with run_server(sample_collection.data, "--no-crawl", *options) as server:
        yield server


def test_serve_reports_bad_seeds_and_crawls_the_rest(data_directory, site, tmp_path):
    site.add_page("/", "Harbour", "Boats bob in the harbour.")
    (seeds := tmp_path / "seeds.txt").write_text(f"{site.url}\nftp://old.example\n")
    options = "--seeds", seeds, "--delay", 0, "--workers", 1
    with run_server(data_directory, *options, stderr=subprocess.PIPE) as server:
        assert "ftp://old.example" in server.process.stderr.readline()
        assert f"{server.url}/admin?token={server.token}" in server.process.stdout.readline()
        wait_until(lambda: server.search_urls("boats") == [site / "/"])


def test_busy_port_and_second_crawler_are_refused(data_directory, run_cli):
    with run_server(data_directory, "--workers", 1) as server:
        port = server.url.rpartition(":")[2]
        assert "is in use" in run_cli("serve", "--port", port, "--no-crawl", code=1).stderr
        second_instance = run_cli("serve", "--port", 0, code=1)
    assert "already running" in second_instance.stderr
    assert not second_instance.stdout


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_stops_the_server_cleanly_after_a_reload(data_directory, signal_number):
    with run_server(data_directory, "--workers", 1, stderr=subprocess.PIPE) as server:
        first_pids = server.list_children().keys()
        (data_directory / "dewline.toml").write_text("delay = 2")
        wait_until(lambda: server.list_children().keys() - first_pids, timeout=60)
        wait_until(lambda: server.visitor.get("/api/status").json()["running"], timeout=60)
        server.process.send_signal(signal_number)
        assert "Traceback" not in server.process.communicate(timeout=60)[1]
        assert server.process.returncode == 0
        assert is_port_free(server.url)


def test_token_is_private_and_survives_a_restart(server, sample_collection, search_only_server):
    assert search_only_server.token == server.token
    assert (sample_collection.data / "token").stat().st_mode & 0o777 == 0o600


def test_edited_settings_file_is_applied_unless_it_is_invalid(data_directory):
    with run_server(data_directory, "--no-crawl") as server:
        (data_directory / "dewline.toml").write_text('[web]\nname = "Orchard Search"')
        wait_until(lambda: "Orchard Search" in server.visitor.get("/help").text)
        (data_directory / "dewline.toml").write_text('ca_bundle = "missing.pem"')
        wait_until(lambda: "missing.pem" in server.operator.get("/admin/hosts").text)
        assert "Orchard Search" in server.visitor.get("/help").text


def test_crawler_stops_when_the_web_process_dies(data_directory):
    with run_server(data_directory, "--workers", 1, stderr=subprocess.PIPE) as server:
        os.kill(server.web_pid, signal.SIGKILL)
        assert "web server ended" in server.process.communicate(timeout=60)[1]
        assert server.process.returncode == 1


def test_port_is_released_when_the_crawler_is_killed(data_directory):
    with run_server(data_directory, "--workers", 1) as server:
        server.process.kill()
        wait_until(lambda: is_port_free(server.url))


@pytest.mark.slow
def test_crawler_process_does_not_import_the_web_framework():
    modules = "dewline.cli, dewline.web.process, dewline.demo.server, dewline.crawl.runner"
    check = f"import sys, {modules}; sys.exit('starlette' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--public-url", "example.org/?a=1"], "cannot be the public URL"),
        (["--no-crawl", "127.0.0.1"], "fetches nothing"),
    ],
)
def test_invalid_options_are_rejected(run_cli, data_directory, options, expected):
    assert expected in run_cli("serve", "--port", 0, *options, code=2).stderr
    assert not data_directory.exists()


@pytest.mark.parametrize("path", ["/search/search", "/search"], ids=["kept", "stripped"])
def test_proxy_may_keep_or_strip_the_path_prefix(search_only_server, path):
    page = search_only_server.visitor.get(f"{path}?q=ferry", headers={"Host": "example.org"}).text
    assert "Ferry</mark> times" in page
    assert 'action="/search/search"' in page


def test_opensearch_description_uses_the_public_url(search_only_server):
    description = search_only_server.visitor.get("/search/opensearch.xml").text
    assert f"{PUBLIC_URL}/search?q={{searchTerms}}" in description


@pytest.mark.parametrize(
    ("origin", "is_allowed"), [("https://www.example.org", True), ("https://other.example", False)]
)
def test_cors_allows_only_listed_origins_without_credentials(
    search_only_server, origin, is_allowed
):
    response = search_only_server.visitor.get("/search/api/search?q=a", headers={"Origin": origin})
    assert response.headers.get("access-control-allow-origin") == (origin if is_allowed else None)
    assert "access-control-allow-credentials" not in response.headers


@pytest.mark.parametrize(
    "path",
    ["admin", "api/status", "api/export", "api/read", "metrics", "ping", "trends/links", "bot"],
)
def test_search_only_mode_has_no_other_routes(search_only_server, path):
    response = search_only_server.operator.get(f"/search/{path}", headers=BROWSER_HEADERS)
    assert response.status_code == 404


def test_search_only_pages_link_to_no_missing_route(search_only_server):
    assert "Top 40" not in search_only_server.visitor.get("/search/").text
    assert "Stored copy" not in search_only_server.visitor.get("/search/search?q=ferry").text


def test_proxied_clients_are_rate_limited_and_local_clients_are_not(
    open_collection, data_directory
):
    open_collection("[web]\nrate = 5")
    with run_server(data_directory, "--no-crawl") as server:

        def get_statuses(client, forwarded=None):
            headers = {"X-Forwarded-For": forwarded} if forwarded else {}
            return [client.get("/api/search?q=a", headers=headers).status_code for _ in range(7)]

        assert get_statuses(server.visitor) == [200] * 7
        assert get_statuses(server.visitor, "192.0.2.1") == [200] * 5 + [429] * 2
        # Only the last address was added by the proxy.
        assert get_statuses(server.visitor, "192.0.2.9, 192.0.2.1") == [429] * 7
        assert get_statuses(server.visitor, "192.0.2.2")[0] == 200
        assert get_statuses(server.operator, "192.0.2.1") == [200] * 7

        limited = {"X-Forwarded-For": "192.0.2.1"}
        assert 1 <= int(server.visitor.get("/", headers=limited).headers["Retry-After"]) <= 12
        assert server.visitor.get("/healthz", headers=limited).status_code == 200


def test_search_pool_scales_up_and_survives_worker_death(sample_collection):
    with run_server(sample_collection.data, "--no-crawl", "--searchers", 2) as server:
        web, expected = server.web_pid, server.search_urls("ramble")
        assert not server.list_children(web)

        def search_concurrently():
            with ThreadPoolExecutor(12) as clients:
                assert all(
                    urls == expected for urls in clients.map(server.search_urls, ["ramble"] * 60)
                )
            return server.list_children(web)

        worker_pids = wait_until(search_concurrently)
        assert len(worker_pids) == 2
        wait_until(
            lambda: search_concurrently() and _get_metric(server, "dewline_searchers") == 2,
            timeout=60,
        )
        assert search_concurrently()
        assert server.visitor.get("/api/search?q=a&for=no+site").status_code == 400

        for pid in worker_pids:
            os.kill(pid, signal.SIGKILL)
        assert [server.search_urls("ramble") for _ in range(3)] == [expected] * 3


def _get_metric(server, name):
    lines = server.visitor.get("/metrics").text.splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"{name} "))


def test_bot_page_names_the_operator_and_signing_key(open_collection, data_directory, tmp_path):
    key = Ed25519PrivateKey.generate().private_bytes(
        Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
    )
    (pem := tmp_path / "key.pem").write_bytes(key)
    identity = f'agent = "annbot"\ncontact = "https://example.org/bot"\nsigning_key = "{pem}"'
    open_collection(f'{identity}\n[web]\noperator = "Ann Example"', delay=3)
    with run_server(data_directory, "--no-crawl") as server:
        page = server.visitor.get("/bot").text
        assert all(s in page for s in ("Ann Example", "User-agent: annbot", "at least 3s"))
        directory = server.visitor.get("/.well-known/http-message-signatures-directory")
        assert directory.json()["keys"][0]["crv"] == "Ed25519"
        assert "Signature" in directory.headers
        assert "Nothing has been indexed yet" in server.visitor.get("/search?q=a").text
