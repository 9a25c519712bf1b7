"""Verification, repair and backup."""

import os
import random
import shutil
import sqlite3
from contextlib import closing

import pytest
from support import Reply, build_html, search_urls, start_dewline, wait_until

import dewline
from dewline.store.data_directory import DataDirectory
from dewline.store.warc.reader import lock_warc_files


@pytest.fixture
def crawled_site(site, collection):
    site.add_page("/", "Home", links=["/pears"])
    site.add_page("/pears", "Pears", "Conference pears ripen late", headers={"ETag": '"1"'})
    collection.crawl(site.url)
    return site


def serve_infinite_pages(site):
    def generate_page(request):
        if not (name := request.path.strip("/") or "0").isdigit():
            return Reply("Not found", 404)
        number = int(name)
        words = ("".join(random.choices("abcdefghijklmnop", k=6)) for _ in range(100))
        text = f"An orchard of {' '.join(words)}"
        return Reply(
            build_html(f"Row {number}", text, [f"/{2 * number + 1}", f"/{2 * number + 2}"]),
            wait=0.02,
        )

    site.fallback = generate_page
    site.set_robots_txt("")


def execute_sql(data, statement):
    with closing(sqlite3.connect(data / "record.db")) as db, db:
        db.execute(statement)


def test_truncated_warc_is_reported_and_repaired(crawled_site, collection, run_cli, data_directory):
    [file] = (data_directory / "warc").iterdir()
    with closing(sqlite3.connect(data_directory / "record.db")) as db:
        query = "SELECT offset FROM captures JOIN pages ON pages.id = page WHERE url LIKE '%pears'"
        os.truncate(file, db.execute(query).fetchone()[0] + 20)

    output = run_cli("verify", code=1).stdout
    assert all(
        words in output for words in (file.name, "truncated", crawled_site / "pears", "--repair")
    )
    with pytest.raises(dewline.DewlineError, match="verify"):
        collection.stored_copy(crawled_site / "pears")
    with pytest.raises(dewline.DewlineError, match="verify"):
        collection.backup(data_directory.parent / "backup")

    assert "Repaired" in run_cli("verify", "--repair").stdout
    assert not file.exists()
    assert search_urls(collection, "conference") == [crawled_site / "pears"]
    assert b"Home" in collection.stored_copy(crawled_site.url).body

    assert collection.crawl().changed == 0
    assert b"Conference" in collection.stored_copy(crawled_site / "pears").body
    assert collection.verify().ok


def test_corruption_is_reported_and_repaired(crawled_site, collection, data_directory):
    [file] = (data_directory / "warc").iterdir()
    content = bytearray(file.read_bytes())
    content[-30] ^= 1
    file.write_bytes(content)
    execute_sql(data_directory, "UPDATE versions SET packed = x'00' WHERE id = 2")
    execute_sql(data_directory, "UPDATE state_counts SET pages = 99")
    next((data_directory / "derived" / "index" / "current").glob("*.term")).write_bytes(b"junk")

    output = " ".join(f"{p.part}: {p.damage}" for p in collection.verify().problems)
    for words in ("it is corrupt", "cannot be decoded", "counts", "index/current"):
        assert words in output

    assert collection.verify(repair=True).ok
    assert collection.status().indexed == 1
    collection.crawl()
    assert search_urls(collection, "conference") == [crawled_site / "pears"]

    next((data_directory / "warc").iterdir()).unlink()
    assert "missing" in collection.verify().problems[0].damage
    assert collection.verify(repair=True).ok

    shutil.rmtree(data_directory / "derived")
    assert "rebuild" in collection.verify().notes[0]


def test_refetched_page_is_exported_again(crawled_site, collection, data_directory):
    for file in (data_directory / "warc").iterdir():
        file.unlink()
    collection.verify(repair=True)
    cursor = list(collection.export())[-1].cursor

    collection.crawl()

    assert crawled_site / "pears" in [line.url for line in collection.export(since=cursor)]


def test_corrupt_database_cannot_be_repaired(crawled_site, collection, run_cli, data_directory):
    collection.close()
    with (data_directory / "record.db").open("r+b") as file:
        file.seek(8192 * 2)
        file.write(b"\xff" * 8192 * 4)

    [problem] = run_cli("verify", "--repair", "--json", code=1).json["problems"]

    assert problem["part"] == "record.db" and "backup" in problem["remedy"]


def test_verify_and_backup_work_during_crawl(site, collection, data_directory, tmp_path):
    serve_infinite_pages(site)
    with start_dewline("crawl", site.url, "--max-time", "60", "--data", data_directory):
        wait_until(lambda: len(site.requests) > 30 and collection.status().indexed > 5)
        assert collection.verify().ok
        result = collection.backup(tmp_path / "copy")
    assert collection.verify().ok  # after a kill

    with dewline.open(tmp_path / "copy") as copy:
        assert copy.verify().ok
        assert copy.search("orchard").total == copy.status().indexed == result.pages > 5
        assert copy.settings.delay == 0
    with pytest.raises(dewline.DewlineError, match="not empty"):
        collection.backup(tmp_path / "copy")
    with pytest.raises(dewline.UsageError, match="inside"):
        collection.backup(data_directory / "copy")


def test_interrupted_backup_is_invalid_and_can_be_repeated(
    crawled_site, run_cli, data_directory, tmp_path
):
    copy = tmp_path / "copy"
    with (
        lock_warc_files(DataDirectory(data_directory)),
        start_dewline("backup", copy, "--data", data_directory),
    ):
        wait_until(lambda: any(copy.glob(".*/derived")))

    with pytest.raises(dewline.DewlineError, match="no collection"):
        dewline.open(copy).status()
    assert "Copied 2 pages" in run_cli("backup", copy).stdout
    with dewline.open(copy) as restored:
        assert search_urls(restored, "conference") == [crawled_site / "pears"]
