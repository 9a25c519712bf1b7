"""Crawl the whole blogs of DATA/sites under their real names, and check pages and dates.

python bench/blogs.py DATA

The pages expected are those that links lead to from the home page, found by a walk of the files.
The date expected of a post is the one in its address or, failing that, in its site's feed; a day's
difference is allowed for time zones.
"""

import re
import ssl
import subprocess
import sys
import tarfile
import tempfile
import threading
from datetime import date
from email.utils import parsedate_to_datetime
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit
from xml.etree import ElementTree

import trustme
from isolation import enter_network_namespace

import dewline


def get_file_path(root, url):
    parts = urlsplit(url)
    path = root / (parts.hostname or "?") / unquote(parts.path).lstrip("/")
    return path / "index.html" if path.is_dir() else path


def find_reachable_files(root, host):
    urls, files = [f"https://{host}/"], set()
    for url in urls:
        file = get_file_path(root, url)
        if (
            urlsplit(url).hostname == host
            and file.suffix == ".html"
            and file.is_file()
            and file not in files
        ):
            files.add(file)
            base = f"https://{host}/{file.relative_to(root / host)}"
            hrefs = re.findall(r'<a\s[^>]*?href="([^"]*)"', file.read_text(errors="replace"))
            urls += [
                urljoin(base, href.replace("&#x2F;", "/")) for href in hrefs if "[" not in href
            ]
    return files


def start_servers(root, hosts):
    class Handler(SimpleHTTPRequestHandler):
        def translate_path(self, path):
            self.directory = str(root / self.headers["Host"])
            return super().translate_path(path)

        def list_directory(self, path):
            self.send_error(404)

        def log_message(self, *_):
            pass

    (root / "hosts").write_text("".join(f"127.0.0.{n} {h}\n" for n, h in enumerate(hosts, 2)))
    subprocess.run(["mount", "--bind", root / "hosts", "/etc/hosts"], check=True)
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(*hosts).configure_cert(context)
    authority.cert_pem.write_to_path(root / "ca.pem")
    for port in (80, 443):
        server = ThreadingHTTPServer(("", port), Handler)
        if port == 443:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()


def load_expected_dates(root, host, files):
    dates = {}
    for feed in (root / host).glob("rss.xml"):
        for item in ElementTree.parse(feed).iter("item"):
            when = parsedate_to_datetime(item.findtext("pubDate"))
            dates[get_file_path(root, item.findtext("link"))] = when.date()
    for file in files:
        if day := re.search(r"/(20\d\d)/(\d\d)/(\d\d)/", str(file)):
            dates[file] = date(*map(int, day.groups()))
    return {file: day for file, day in dates.items() if file in files}


def main():
    enter_network_namespace()
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for archive in Path(sys.argv[1], "sites").glob("*.tar.gz"):
            with tarfile.open(archive) as tar:
                tar.extractall(root, filter="data")
        hosts = sorted(path.name for path in root.iterdir())
        start_servers(root, hosts)
        with dewline.open(root / "data") as collection:
            collection.crawl(hosts, delay=0, ca_bundle=str(root / "ca.pem"))
            published = {}
            for page in collection.export():
                published |= {
                    get_file_path(root, url): page.published for url in (page.url, *page.aliases)
                }
        for host in hosts:
            files = find_reachable_files(root, host)
            dates = load_expected_dates(root, host, files)
            wrong = [
                file
                for file, day in dates.items()
                if not published.get(file) or abs((published[file].date() - day).days) > 1
            ]
            missing = sorted(files - published.keys())
            print(
                f"{host}: {len(files) - len(missing)} of {len(files)} pages, "
                f"{len(dates) - len(wrong)} of {len(dates)} dates"
            )
            for file in [*missing, *wrong][:5]:
                print("   ", file.relative_to(root), published.get(file, "missing"))


if __name__ == "__main__":
    main()
