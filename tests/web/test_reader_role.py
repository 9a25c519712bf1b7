"""Readers see private pages, by a token or a proxy's header, without being the operator."""

import os

import httpx2
import pytest
from web.server import run_server

import dewline

TOKEN = "0123456789abcdef0123"
SETTINGS = """[web]
reader_token = "${STAFF_TOKEN}"
reader_header = "X-Forwarded-User"
trusted_proxies = ["127.0.0.2/32"]
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    data = tmp_path_factory.mktemp("readers")
    (data / "dewline.toml").write_text(SETTINGS)
    (data / "in.jsonl").write_text('{"url": "http://localhost/", "text": "Rota", "private": true}')
    with dewline.open(data) as collection:
        collection.import_(data / "in.jsonl")
    with run_server(data, "--no-crawl", env=os.environ | {"STAFF_TOKEN": TOKEN}) as started:
        yield started


def connect(server, peer, headers=None):
    transport = httpx2.HTTPTransport(local_address=peer)
    return httpx2.Client(base_url=server.url, transport=transport, headers=headers, timeout=60)


def count_results(client):
    return client.get("/api/search", params={"q": "rota"}).json()["total"]


@pytest.mark.parametrize(
    ("peer", "headers", "expected"),
    [
        ("127.0.0.1", {}, 0),
        ("127.0.0.1", {"Authorization": f"Bearer {TOKEN}"}, 1),
        ("127.0.0.1", {"Authorization": "Bearer ${STAFF_TOKEN}"}, 0),
        ("127.0.0.2", {"X-Forwarded-User": "ada", "X-Forwarded-For": "192.0.2.1"}, 1),
        ("127.0.0.2", {"X-Forwarded-User": ""}, 0),
        ("127.0.0.1", {"X-Forwarded-User": "ada"}, 0),
        ("127.0.0.1", {"X-Forwarded-User": "ada", "X-Forwarded-For": "127.0.0.2"}, 0),
    ],
)
def test_private_pages_need_token_or_trusted_proxy(server, peer, headers, expected):
    with connect(server, peer, headers) as client:
        assert count_results(client) == expected
        assert client.get("/admin").status_code == client.get("/api/sources").status_code == 401


def test_reader_signs_in_with_form(server):
    with connect(server, "127.0.0.1") as client:
        assert "Sign in" in client.get("/").text

        client.post("/admin/sign-in", data={"token": TOKEN})

        assert count_results(client) == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('reader_token = "short"', "at least 16 characters"),
        ('reader_token = "${UNSET_TOKEN}"', "UNSET_TOKEN is not set"),
        ('reader_header = "X-User"\ntrusted_proxies = ["nginx"]', "nginx"),
    ],
)
def test_invalid_reader_setting_stops_server(data_directory, run_cli, settings, cause):
    data_directory.mkdir()
    (data_directory / "dewline.toml").write_text(f"[web]\n{settings}")

    assert cause in run_cli("serve", "--no-crawl", "--port", 0, code=1).stderr
