"""A crawl's WARC files, replayed by pywb."""

import gzip
import shutil
import socket
import subprocess
import time
from compression import zstd
from contextlib import contextmanager, suppress
from urllib.request import urlopen

import brotli
from support import Reply, build_html, skip_unless, wait_until

ENCODERS = {"zstd": zstd.compress, "br": brotli.compress, "gzip": gzip.compress}


def negotiate_encoding(request):
    """Use the best encoding that the request accepts, as a CDN does."""
    name = next(name for name in ENCODERS if name in request.headers["Accept-Encoding"])
    body = ENCODERS[name](build_html("Compressed", "Sorrel soup").encode())
    return Reply(body, headers={"Content-Encoding": name})


@contextmanager
def run_pywb(directory, warc_paths):
    """Yield a function that returns pywb's replay of the latest capture of a URL."""
    for arguments in (["init", "crawl"], ["add", "crawl", *warc_paths]):
        subprocess.run(["wb-manager", *arguments], cwd=directory, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]

    def replay(url):
        with urlopen(f"http://127.0.0.1:{port}/crawl/2999mp_/{url}", timeout=30) as response:
            return response.read().decode(errors="replace")

    def is_listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    command = ["wayback", "--bind", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(is_listening, timeout=90)
            yield replay
        finally:
            server.kill()


def test_pywb_replays_revisits_and_compressed_bodies(site, collection, data_directory, tmp_path):
    skip_unless(shutil.which("wayback"), "pywb is not installed")
    site.add_page("/", "Home", "Identical body", links=["/conditional", "/compressed", "/moved"])
    site.add_page("/conditional", "Conditional", "First edition", headers={"ETag": '"1"'})
    site.add_redirect("/moved", "/conditional")
    site.routes["/compressed"] = negotiate_encoding
    collection.crawl(site.url)
    site.add_page("/conditional", "Conditional", "A revised text", headers={"ETag": '"2"'})
    collection.block(site / "blocked")  # adds a metadata record
    for _ in range(2):
        time.sleep(1)  # WARC dates have whole seconds
        collection.crawl(recheck=True)
    assert any(request.headers["If-None-Match"] == '"2"' for request in site.requests)

    with run_pywb(tmp_path, (data_directory / "warc").iterdir()) as replay:
        assert "Identical body" in replay(site / "")
        assert "A revised text" in replay(site / "conditional")
        assert "A revised text" in replay(site / "moved")
        assert "Sorrel soup" in replay(site / "compressed")
