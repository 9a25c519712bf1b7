"""A local directory as a source."""

import os
import shutil

import pytest
from support import build_html, search_urls, start_dewline, wait_until
from web.server import run_server

from dewline.errors import UsageError


@pytest.fixture
def directory(tmp_path):
    path = tmp_path.resolve() / "hand book"
    (path / "recipes").mkdir(parents=True)
    (path / "index.html").write_text(build_html("Orchard", "Quince trees", links=["notes.txt"]))
    (path / "notes.txt").write_text("Quince notes")
    (path / "recipes" / "gelée #1?.md").write_text("# Jelly\n\n## Method\n\nBoil the *quince*.")
    return path


def get_uris(directory, *names):
    return {(directory / name).as_uri() for name in names}


def test_files_are_indexed_privately_and_can_be_read(directory, collection, run_cli):
    summary = run_cli("crawl", directory, "--json").json

    assert (summary["new"], summary["requests"], summary["problems"]) == (3, 0, [])
    names = "index.html", "notes.txt", "recipes/gelée #1?.md"
    assert set(search_urls(collection, "quince")) == get_uris(directory, *names)
    assert search_urls(collection, "quince", private=False) == []
    assert "## Method" in collection.read((directory / names[2]).as_uri()).markdown
    assert collection.explain(f"file://{directory}/notes.txt").state == "indexed"
    assert collection.search(f"quince site:{directory.as_uri()}/recipes").total == 1
    assert (
        collection.search(f"quince site:{collection.search('quince').results[0].site}").total == 3
    )
    assert collection.verify().ok


def test_edits_and_deletions_are_followed(directory, collection):
    collection.crawl(directory.as_uri())
    assert collection.crawl().pages == 0
    (directory / "notes.txt").write_text("Medlar notes")
    (directory / "index.html").rename(directory / "home.html")
    shutil.rmtree(directory / "recipes")

    assert collection.crawl().pages == 2

    assert set(search_urls(collection, "quince")) == get_uris(directory, "home.html")
    assert [change.added for change in collection.changes()] == ["Medlar"]
    assert collection.crawl(recheck=True).unchanged == 2


def test_missing_directory_keeps_its_pages(directory, collection):
    collection.crawl(directory)
    shutil.rmtree(directory)

    summary = collection.crawl()

    assert summary.indexed == 3 and "cannot be listed" in summary.problems[0]
    assert collection.remove_sources(directory) == 3


def test_hidden_files_links_and_pipes_are_skipped(directory, collection, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (directory / ".git").mkdir()
    for path in (outside / "secret.txt", directory / ".env.txt", directory / ".git" / "log.txt"):
        path.write_text("Zanzibar")
    (directory / "file-link.txt").symlink_to(outside / "secret.txt")
    (directory / "directory-link").symlink_to(outside)
    (directory / "loop").symlink_to(directory)
    os.mkfifo(directory / "pipe.txt")

    assert collection.crawl(directory).indexed == 3


def test_links_in_files_are_not_fetched(directory, collection, site):
    links = [site.add_page("/", "Home"), site / "report.pdf", "/etc/hostname"]
    (directory / "index.html").write_text(build_html("Links", links=links))

    assert collection.crawl(directory, allow_private=True, scope="site").indexed == 3
    assert not site.requests


def test_nothing_from_the_web_reaches_a_file(directory, collection, site, data_directory):
    file_url = (directory / "notes.txt").as_uri()
    site.add_page("/", "Home", links=[file_url, site.add_redirect("/moved", file_url)])
    collection.crawl(site.url)
    with pytest.raises(UsageError):
        collection.ping(directory.as_uri())
    assert collection.add_sources(seeds=f"{directory.as_uri()}\n{directory}".encode()).sources == []
    with run_server(data_directory, "--no-crawl") as server:
        for location in (directory.as_uri(), directory.parent):
            server.operator.post("/admin/sources", data={"urls": str(location)})

    collection.crawl()

    assert len(collection.sources()) == 1 and search_urls(collection, "quince") == []


def test_directory_can_be_public(directory, collection):
    collection.crawl(directory)

    collection.add_sources(directory, private=False)

    assert len(search_urls(collection, "quince", private=False)) == 3


def test_running_crawler_reads_added_directory(directory, collection, data_directory):
    collection.create()
    with start_dewline("serve", "--port", 0, "--data", data_directory):
        wait_until(lambda: collection.status().running)

        collection.add_sources(directory)

        wait_until(lambda: len(search_urls(collection, "quince")) == 3)
