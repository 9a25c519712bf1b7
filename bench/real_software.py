"""Crawl real web software with the quality heuristics on and overruled, and print the difference.

    python bench/real_software.py [--only gitweb autoindex] [--max-pages N] [--keep DIR]

Needs root, and Debian's mediawiki, php-sqlite3, dokuwiki, gitweb, libcgi-pm-perl, fcgiwrap,
nginx-light and iproute2. It runs in a network namespace that has only loopback. The wikis and the
repository are filled with this project's documentation.
"""

import argparse
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from xml.sax.saxutils import escape

import dewline

HOST, PORT = "127.0.0.1", 8080
ORIGIN = f"http://{HOST}:{PORT}"
DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"
OVERRULE = f'[site."{HOST}:{PORT}"]\noverrule = ["trap", "soft-404", "parameters", "mirror"]\n'
ARTICLE_COUNT = 40
COMMIT_COUNT = 4
MAX_LISTED_URLS = 40
NGINX_CONFIG = """daemon off; master_process off; pid {directory}/pid; error_log stderr crit;
events {{}}
http {{ include /etc/nginx/mime.types; access_log off; server {{ listen {address}; {body} }} }}
"""


def generate_articles():
    """Return wiki articles by title. Every other one is a one-line stub."""
    text = "\n\n".join(path.read_text() for path in sorted(DOCS_DIRECTORY.glob("*.md")))
    paragraphs = [part for part in text.split("\n\n") if len(part) > 200 and part[0].isalpha()]
    return {
        f"Topic{index}": paragraphs[index] if index % 2 else f"Release {index} has no notes."
        for index in range(ARTICLE_COUNT)
    }


def run_command(*command, **options):
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL, **options)


def start_process(stack, *command, **environment):
    process = subprocess.Popen(
        list(map(str, command)), env=os.environ | environment, stderr=subprocess.DEVNULL
    )
    stack.callback(process.wait)
    stack.callback(process.terminate)


def start_nginx(stack, directory, body):
    config = NGINX_CONFIG.format(directory=directory, address=f"{HOST}:{PORT}", body=body)
    (directory / "nginx.conf").write_text(config)
    start_process(stack, "nginx", "-c", directory / "nginx.conf")


def start_php(stack, root, **environment):
    options = ["-d", "opcache.enable_cli=1", "-S", f"{HOST}:{PORT}", "-t", root]
    start_process(stack, "php", *options, **environment)


def start_mediawiki(stack, directory):
    root, settings = Path("/usr/share/mediawiki"), directory / "LocalSettings.php"
    environment = {"MW_CONFIG_FILE": str(settings)}
    run_command(
        *("php", root / "maintenance/install.php", "--dbtype=sqlite", f"--dbpath={directory}"),
        *(f"--confpath={directory}", f"--server={ORIGIN}", "--scriptpath=", "--skins=Vector"),
        *(f"--pass={os.urandom(12).hex()}", "Wiki", "Admin"),
    )
    with settings.open("a") as file:  # a page cached during the import would have red links
        file.write("$wgParserCacheType = CACHE_NONE;\n")
    articles = generate_articles()
    articles["Main Page"] = "".join(f"* [[{title}]]\n" for title in list(articles)[::2])
    pages = "".join(
        f"<page><title>{title}</title><revision><contributor><username>Admin</username>"
        f"</contributor><text>{escape(text)} [[Category:Group {len(text) % 4}]] "
        f"[[Topic{(index + 1) % ARTICLE_COUNT}]]</text></revision></page>"
        for index, (title, text) in enumerate(articles.items())
    )
    dump = f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">{pages}</mediawiki>'
    for script, data in ("importDump.php", dump), ("rebuildall.php", ""):
        command = "php", root / "maintenance" / script, "--quiet"
        run_command(*command, input=data.encode(), env=os.environ | environment)
    start_php(stack, root, **environment)
    return "/"


def start_dokuwiki(stack, directory):
    root, data = directory / "root", directory / "data"
    shutil.copytree("/usr/share/dokuwiki", root, ignore_dangling_symlinks=True)
    shutil.copytree("/var/lib/dokuwiki/data", data)
    shutil.copytree("/etc/dokuwiki", root / "conf", ignore_dangling_symlinks=True)
    (root / "inc/preload.php").write_text(f"<?php define('DOKU_CONF', '{root}/conf/');")
    # By default, DokuWiki sends noindex for five days after an edit.
    settings = f"<?php $conf['savedir'] = '{data}'; $conf['useacl'] = 0; $conf['indexdelay'] = 0;"
    (root / "conf/local.php").write_text(settings)
    links = []
    for index, (title, text) in enumerate(generate_articles().items()):
        path = data / f"pages/group{index % 4}/{title.lower()}.txt"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"====== {title} ======\n{text} [[:start]] [[missing{index}]]")
        links.append(f"  * [[group{index % 4}:{title}]]\n")
    (data / "pages/start.txt").write_text("".join(links))
    start_php(stack, root)
    return "/"


def start_gitweb(stack, directory):
    repository = directory / "repositories/notes"
    run_command("git", "init", "-q", repository)
    articles = list(generate_articles().items())
    for index in range(COMMIT_COUNT):
        title, text = articles[index]
        (repository / f"part{index % 2}").mkdir(exist_ok=True)
        (repository / f"part{index % 2}/notes{index % 4}.txt").write_text(text)
        identity = "-c", "user.name=Author", "-c", "user.email=author@example.org"
        run_command("git", "add", "-A", cwd=repository)
        run_command("git", *identity, "commit", "-m", f"Describe {title}", cwd=repository)
    (directory / "gitweb.conf").write_text(f'$projectroot = "{repository.parent}";')
    # gitweb marks every page nofollow, which would end the crawl at its first page.
    script = Path("/usr/share/gitweb/gitweb.cgi").read_text().replace("index, nofollow", "index")
    (directory / "gitweb.cgi").write_text(script)
    (directory / "gitweb.cgi").chmod(0o755)
    socket_address = f"unix:{directory}/cgi"
    start_process(stack, "fcgiwrap", "-s", socket_address, GITWEB_CONFIG=f"{directory}/gitweb.conf")
    body = f"""location = / {{ include /etc/nginx/fastcgi_params; fastcgi_pass {socket_address};
        fastcgi_param SCRIPT_FILENAME {directory}/gitweb.cgi;
        fastcgi_param HTTP_HOST {HOST}:{PORT}; }} root /usr/share/gitweb;"""
    start_nginx(stack, directory, body)
    return "/"


def start_autoindex(stack, directory):
    start_nginx(stack, directory, "root /usr/share/doc; autoindex on; default_type text/plain;")
    return "/"


SERVERS = {
    "mediawiki": start_mediawiki,
    "dokuwiki": start_dokuwiki,
    "gitweb": start_gitweb,
    "autoindex": start_autoindex,
}


def wait_for_server():
    for _ in range(200):
        with socket.socket() as probe:
            if probe.connect_ex((HOST, PORT)) == 0:
                return
        time.sleep(0.05)
    sys.exit(f"No server is listening at {ORIGIN}")


def crawl_site(stack, data_directory, url, settings, max_pages):
    """Return the collection, and the text of its indexed pages by URL."""
    data_directory.mkdir()
    (data_directory / "dewline.toml").write_text(settings)
    collection = stack.enter_context(dewline.open(data_directory))
    summary = collection.crawl(url, delay=0, max_pages=max_pages, workers=1)
    print(
        f"  {data_directory.name:10} {summary.requests:6,} requests {summary.indexed:6,} indexed, "
        f"withheld {summary.withheld}{f', stopped: {summary.stopped}' if summary.stopped else ''}"
    )
    return collection, {page.url: (page.title, page.text) for page in collection.export()}


def compare_crawls(name, directory, max_pages):
    print(name)
    directory.mkdir(parents=True)
    with ExitStack() as stack:
        url = ORIGIN + SERVERS[name](stack, directory)
        wait_for_server()
        collection, texts = crawl_site(stack, directory / "default", url, "", max_pages)
        _, all_texts = crawl_site(stack, directory / "overruled", url, OVERRULE, max_pages)
        known_texts = set(texts.values())
        missing = [
            collection.explain(url)
            for url, text in all_texts.items()
            if url not in texts and text not in known_texts
        ]
        states = dict(Counter(str(explanation.state) for explanation in missing))
        print(f"  {len(missing):,} pages with distinct text only when overruled {states or ''}")
        for explanation in missing[:MAX_LISTED_URLS]:
            print(f"    {explanation.url}\n      {explanation.state}: {explanation.reason}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=SERVERS, default=list(SERVERS))
    parser.add_argument("--max-pages", type=int, default=10_000)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the collections here")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.isolated:
        shell = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        os.execvp("unshare", ["unshare", "--net", *shell, sys.executable, *sys.argv, "--isolated"])
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name in options.only:
            directory = (options.keep or Path(temporary_directory)).absolute() / name
            compare_crawls(name, directory, options.max_pages)


if __name__ == "__main__":
    main()
