"""Debian's DokuWiki behind its form login, with a login that expires during the crawl."""

import hashlib
import os
import shutil
import socket
import subprocess
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path

import pytest
from support import Reply, search_urls, skip_unless, wait_until

DOKUWIKI = Path("/usr/share/dokuwiki")
PAGE_NAMES = [f"topic{number}" for number in range(12)]
DATA_DIRECTORIES = "attic cache index locks log media media_attic media_meta meta pages tmp"


@pytest.fixture
def wiki(tmp_path):
    """Yields the port of a wiki that only the user `crawler` can read."""
    skip_unless(DOKUWIKI.exists() and shutil.which("php"), "dokuwiki or php-cli is not installed")
    skip_unless(os.access("/etc/dokuwiki/dokuwiki.php", os.R_OK), "its settings are not readable")
    root = tmp_path / "wiki"
    for name in ("conf", "sessions", *DATA_DIRECTORIES.split()):
        (root / name).mkdir(parents=True)
    files = {
        "prepend.php": f"<?php define('DOKU_CONF', '{root}/conf/');",
        "conf/local.php": f"<?php $conf['savedir'] = '{root}'; $conf['useacl'] = 1;"
        "$conf['updatecheck'] = 0; $conf['useheading'] = 1; $conf['dnslookups'] = 0;",
        "conf/acl.auth.php": "* @ALL 0\n* @user 1\nboard @user 0\n",
        "conf/users.auth.php": f"crawler:{hashlib.md5(b'secret').hexdigest()}:C:c@localhost:user\n",
        "pages/start.txt": " ".join(f"[[{name}]]" for name in ["board", *PAGE_NAMES]),
        "pages/board.txt": "Zanzibar is for the board alone.",
    }
    for name in PAGE_NAMES:
        files[f"pages/{name}.txt"] = f"====== About {name} ======\nThe quince of {name} is ripe."
    for name, text in files.items():
        (root / name).write_text(text)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]

    def is_listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    options = [f"-dauto_prepend_file={root}/prepend.php", f"-dsession.save_path={root}/sessions"]
    command = ["php", *options, "-S", f"127.0.0.1:{port}", "-t", DOKUWIKI]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(is_listening)
            yield port
        finally:
            server.kill()


def test_every_page_is_indexed_through_expired_login(wiki, site, open_collection, tmp_path):
    def forward(request):
        """Act as a reverse proxy, and end every session at the sixth topic's first request."""
        if site.paths.count(request.path) == 1 and request.path.endswith("id=topic5"):
            for path in [*tmp_path.glob("wiki/sessions/*"), *tmp_path.glob("wiki/meta/_htcookie*")]:
                path.unlink()
        connection = HTTPConnection("127.0.0.1", wiki, timeout=30)
        connection.request(request.method, request.path, request.body, dict(request.headers))
        response = connection.getresponse()
        head = "".join(f"{name}: {value}\r\n" for name, value in response.getheaders())
        yield f"HTTP/1.1 {response.status} OK\r\n{head}\r\n".encode() + response.read()
        connection.close()

    site.fallback = forward
    site.routes["/robots.txt"] = Reply("User-agent: *\nDisallow: /", type="text/plain")
    collection = open_collection(
        f'[site."{site.host}"]\noverrule = ["robots", "noindex"]\n'
        f'login.url = "{site / "doku.php?do=login"}"\n'
        'login.username = "crawler"\nlogin.password = "secret"'
    )

    collection.crawl(site / "doku.php?id=start")

    titles = [page.title for page in collection.export()]
    assert all(any(f"About {name} " in f"{title} " for title in titles) for name in PAGE_NAMES)
    assert sum(request.method == "POST" for request in site.requests) == 2
    assert search_urls(collection, "zanzibar OR password", archive=True) == []
    assert search_urls(collection, "quince", private=False) == []
