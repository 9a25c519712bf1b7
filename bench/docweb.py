"""Real documentation sites from Debian's packages, each on its own loopback address under nginx.

Needs Debian's nginx-light and iproute2. Unpacked packages are kept in DOCWEB_CACHE.
"""

import gzip
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

SITES = [
    "python3.11-doc:usr/share/doc/python3.11/html",
    "postgresql-doc-15:usr/share/doc/postgresql-doc-15/html",
    "python-django-doc:usr/share/doc/python-django-doc/html",
    "sqlite3-doc:usr/share/doc/sqlite3",
    "git-doc:usr/share/doc/git-doc",
]
CACHE = Path(os.environ.get("DOCWEB_CACHE") or Path(tempfile.gettempdir()) / "docweb")
PORT = 8080
NGINX = """daemon off; master_process off; pid {run}/pid; error_log {run}/errors crit;
events {{ worker_connections 4096; }}
http {{
  types {{ text/html html; text/plain txt; application/pdf pdf; application/xml xml; }}
  default_type application/octet-stream;
  log_format plain '$status\\t$sent_http_content_type\\t$server_addr\\t$request_uri';
  access_log {run}/log plain;
  gzip_static on; sendfile on; keepalive_requests 10000;
  {servers}
}}
"""


def unpack_site(site):
    """Unpack `site` (`PACKAGE:DIRECTORY`) to its HTML files with gzip copies; return the path."""
    package, directory = site.split(":")
    root = CACHE / package
    if root.exists():
        return root
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        work = Path(name)
        work.chmod(0o777)
        subprocess.run(["apt-get", "download", "-qq", package], cwd=work, check=True)
        subprocess.run(["dpkg", "-x", next(work.glob("*.deb")), work / "deb"], check=True)
        source = work / "deb" / directory
        for page in filter(Path.is_file, source.rglob("*.html")):
            write_page(work / "site" / page.relative_to(source), page.read_bytes())
        shutil.move(work / "site", root)
    return root


def write_page(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    Path(f"{path}.gz").write_bytes(gzip.compress(content, 6))


class WebServer:
    def __init__(self, run, urls):
        self.urls, self.seeds, self.authority = urls, run / "seeds", run / "ca.pem"
        self._log = run / "log"
        self.seeds.write_text("".join(f"{url}\n" for url in urls))

    def measure_crawl(self, command):
        """Run `command` and return its page count and timings, based on the server's access log."""
        self._log.write_text("")
        start = time.monotonic()
        quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
        argv = list(map(str, command))
        child = os.posix_spawnp(argv[0], argv, os.environ, file_actions=quiet)
        _, status, usage = os.wait4(child, 0)
        wall = time.monotonic() - start
        assert status == 0, f"{' '.join(argv)} failed"
        log = [line.split("\t") for line in self._log.read_text().splitlines()]
        pages = {
            (address, uri.partition("?")[0].removesuffix("index.html"))
            for code, kind, address, uri in log
            if code == "200" and kind.startswith("text/html")
        }
        return {
            "pages": len(pages),
            "requests": len(log),
            "not_modified": sum(code == "304" for code, *_ in log),
            "wall_s": round(wall, 2),
            "cpu_s": round(usage.ru_utime + usage.ru_stime, 2),
            "pages_per_s": round(len(pages) / wall),
        }


@contextmanager
def serve_sites(roots, tls=False):
    sites = {f"127.0.{n}.1": root for n, root in enumerate(roots, 1)}
    with tempfile.TemporaryDirectory() as name:
        run = Path(name)
        web = WebServer(
            run, [f"{'https' if tls else 'http'}://{address}:{PORT}/" for address in sites]
        )
        secure = ""
        if tls:
            import trustme

            authority, pem = trustme.CA(), run / "server.pem"
            authority.cert_pem.write_to_path(web.authority)
            authority.issue_cert(*sites).private_key_and_cert_chain_pem.write_to_path(pem)
            secure = f" ssl; ssl_certificate {pem}; ssl_certificate_key {pem}"
        servers = (f"server {{ listen {a}:{PORT}{secure}; root {r}; }}" for a, r in sites.items())
        (run / "nginx.conf").write_text(NGINX.format(run=run, servers="\n".join(servers)))
        with subprocess.Popen(["nginx", "-c", run / "nginx.conf"]) as nginx:
            try:
                wait_for_port(next(iter(sites)), PORT)
                yield web
            finally:
                nginx.terminate()


def wait_for_port(address, port):
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex((address, port)) == 0:
                return
        time.sleep(0.05)
    raise SystemExit(f"nothing came up on {address}:{port}")
