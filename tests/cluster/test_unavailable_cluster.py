"""Error handling when no cluster is available. No test here starts Ray."""

import json
import socket
import sys
from importlib.util import find_spec

import pytest
from support import search_urls, skip_unless

from dewline.cluster.layout import Layout, write_layout
from dewline.errors import ClusterError, UsageError


@pytest.fixture
def dead_address():
    skip_unless(find_spec("ray"), "Ray is not installed")
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unlistened.getsockname()[1]}"


@pytest.fixture
def pages(tmp_path):
    path = tmp_path / "pages.jsonl"
    path.write_text(json.dumps({"url": "https://a.example/", "text": "Otters hold hands."}))
    return path


def test_missing_ray_extra_is_reported(collection, site, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ClusterError, match=r"pip install 'dewline\[cluster\]'"):
        collection.crawl(site.url, ray="local")


def test_unreachable_address_is_reported(run_cli, site, data_directory, dead_address):
    process = run_cli("crawl", site.url, "--ray", dead_address, code=1)
    assert f"No Ray cluster answers at {dead_address}" in process.stderr
    assert not site.requests
    assert not data_directory.exists()


@pytest.mark.parametrize(
    "address", ["ray://127.0.0.1:1", "127.0.0.1:port", ":6379", "[::1", "a..b"]
)
def test_invalid_address_is_rejected(collection, site, address):
    skip_unless(find_spec("ray"), "Ray is not installed")
    with pytest.raises(UsageError, match="HOST:PORT"):
        collection.crawl(site.url, ray=address)


def test_local_cluster_keeps_index_in_data_directory(open_collection, pages, caplog):
    collection = open_collection('ray = "local"\nshards = 2')
    collection.import_(pages)
    assert "The index stays in the data directory" in caplog.text
    assert search_urls(collection, "otters") == ["https://a.example/"]


def test_unreachable_address_keeps_local_index(open_collection, pages, dead_address, caplog):
    collection = open_collection(f'ray = "{dead_address}"\nshards = 2')
    collection.import_(pages)
    assert "The index stays where it is" in caplog.text
    assert search_urls(collection, "otters") == ["https://a.example/"]


def test_rebuild_restores_local_index_after_cluster_loss(open_collection, pages, dead_address):
    collection = open_collection("shards = 2")
    write_layout(collection.data_directory, Layout(dead_address, 2, "home", "build"))
    with pytest.raises(ClusterError, match=r"pages are stored.*No Ray cluster answers"):
        collection.import_(pages)
    with pytest.raises(ClusterError, match=f"index is on a cluster.*{dead_address}"):
        collection.search("otters")
    open_collection().rebuild()
    assert search_urls(collection, "otters") == ["https://a.example/"]
