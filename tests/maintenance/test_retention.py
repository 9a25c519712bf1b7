"""Retention limits and cold storage."""

import itertools
import json
import random
import shutil
import socket
import sqlite3
import subprocess
import sys
import urllib.request
from contextlib import closing, suppress
from importlib.util import find_spec

import pytest
from support import rerun_in_namespace, search_urls, skip_unless, wait_until
from warcio.archiveiterator import ArchiveIterator

import dewline
from dewline.store.warc.reader import lock_warc_files
from dewline.writer.client import open_session

ENDPOINT = "http://127.0.0.1:8333"
NO_HISTORY = '[retention]\nmax_age = "1ms"'


def generate_text(seed, size=20_000):
    """Return about `size` characters of incompressible words."""
    rng = random.Random(seed)
    return " ".join("".join(rng.choices("abcdefghijklmnop", k=9)) for _ in range(size // 10))


def import_edition(collection, edition, pages=10, size=20_000):
    path = collection.data_directory.path.parent / "pages.jsonl"
    lines = (
        json.dumps({"url": f"http://localhost/{n}", "text": generate_text(f"{edition} {n}", size)})
        for n in range(pages)
    )
    path.write_text("\n".join(lines))
    collection.import_(path)


def read_warc_records(data):
    contents = []
    for path in sorted((data / "warc").iterdir()):
        with path.open("rb") as file:
            records = ArchiveIterator(file, check_digests="raise")
            contents += [(record.rec_type, record.raw_stream.read()) for record in records]
    return contents


def get_stored_size(data):
    return sum(path.stat().st_size for path in [*data.glob("record.db*"), *data.glob("warc/*")])


def test_max_age_drops_history_and_keeps_current_versions(site, open_collection, data_directory):
    collection = open_collection()
    site.add_page("/", "Home", links=["/news", "/gone", "/latest", "/frames", "/steady"])
    news = site.add_page("/news", "News", f"yesterday {generate_text(1, 400_000)}")
    gone = site.add_page("/gone", "Gone", "ephemeral words")
    steady = site.add_page("/steady", "Steady", "steady words", headers={"ETag": '"1"'})
    latest = site.add_redirect("/latest", "/releases/2027/one", 302)
    site.add_page("/releases/2027/one", "Release", "borrowed words")
    frames = site.add_response(
        "/frames", '<title>Frames</title><frameset><frame src="/f"></frameset>'
    )
    site.add_page("/f", "Frame", "framed words")
    collection.crawl(site.url)
    site.add_page("/news", "News", "today something else has happened")
    site.add_response("/gone", status=410)
    collection.crawl(recheck=True)
    cursor = list(collection.export())[-1].cursor

    open_collection('[retention]\nmax_age = "1h"').crawl()
    assert len(collection.versions(news)) == 2
    assert search_urls(collection, "ephemeral", archive=True) == [gone]
    assert "revisit" in dict(read_warc_records(data_directory))
    before = get_stored_size(data_directory)

    open_collection(NO_HISTORY).crawl()

    assert len(collection.versions(news)) == 1 and collection.versions(gone) == []
    assert search_urls(collection, "yesterday OR ephemeral", archive=True) == []
    assert not any(
        kind == "revisit" or b"yesterday" in block
        for kind, block in read_warc_records(data_directory)
    )
    assert get_stored_size(data_directory) < before - 300_000
    for url, words in {news: b"today", steady: b"steady", latest: b"borrowed"}.items():
        assert words in collection.stored_copy(url).body
    assert b"frameset" in collection.stored_copy(frames).body
    assert list(collection.export(since=cursor)) == []
    assert collection.verify().ok

    site.add_page("/gone", "Gone", "back again")
    collection.crawl(recheck=True)
    assert search_urls(collection, "back again") == [gone]


def test_max_size_drops_oldest_first_and_reports_when_exceeded(open_collection, data_directory):
    collection = open_collection()
    for edition in range(6):
        import_edition(collection, edition)
    ids = [version.id for version in collection.versions("localhost/0")]
    collection.close()
    limit = collection.data_directory.compute_size() - 300_000

    open_collection(f"[retention]\nmax_size = {limit}").crawl()

    kept = [version.id for version in collection.versions("localhost/0")]
    assert collection.data_directory.compute_size() <= limit
    assert 1 < len(kept) < 6 and kept == ids[-len(kept) :]
    assert collection.status().alerts == []

    open_collection("[retention]\nmax_size = 1000").crawl()

    assert [version.id for version in collection.versions("localhost/0")] == ids[-1:]
    assert [alert.kind for alert in collection.status().alerts] == ["retention"]


def test_retention_is_safe_to_interrupt_after_any_step(open_collection, data_directory, tmp_path):
    for edition in range(2):
        import_edition(open_collection(), edition, pages=3, size=2000)
    current = {line.url: line.text.encode() for line in open_collection(NO_HISTORY).export()}

    def run_steps(collection, steps, *, commit):
        with open_session(collection.data_directory, collection.settings) as writer:
            writer.run_state.is_crawling = True
            step_count = len(list(itertools.islice(writer.maintenance.run_maintenance(), steps)))
            if commit:
                writer.commit()
        assert collection.verify().ok
        assert {url: collection.stored_copy(url).body for url in current} == current
        return step_count

    all_steps = run_steps(
        dewline.open(shutil.copytree(data_directory, tmp_path / "whole")), None, commit=True
    )
    for steps, commit in itertools.product(range(all_steps), (False, True)):
        with dewline.open(shutil.copytree(data_directory, tmp_path / f"{steps}-{commit}")) as copy:
            run_steps(copy, steps + 1, commit=commit)
            run_steps(copy, None, commit=True)
        assert [kind for kind, _ in read_warc_records(copy.data_directory.path)].count(
            "resource"
        ) == 3
    assert all_steps > 5


def test_files_are_not_deleted_while_backup_holds_lock(open_collection, data_directory):
    collection = open_collection(NO_HISTORY)
    for edition in range(2):
        import_edition(collection, edition)
    [first] = (data_directory / "warc").iterdir()
    script = "import dewline, sys; dewline.open(sys.argv[1]).crawl(forever=True)"

    with subprocess.Popen([sys.executable, "-c", script, data_directory]) as crawler:
        try:
            with lock_warc_files(collection.data_directory):
                wait_until(lambda: len(list((data_directory / "warc").iterdir())) == 2)
                wait_until(lambda: len(collection.versions("localhost/0")) == 1)
                assert first.exists()
            wait_until(lambda: not first.exists())
            assert collection.verify().ok
        finally:
            crawler.terminate()


@pytest.fixture
def s3(tmp_path, monkeypatch):
    """Yields a function that starts SeaweedFS and returns its bucket.

    Call it only in a namespace.
    """
    skip_unless(find_spec("obstore"), "the extra `cold` is not installed")
    from obstore.store import S3Store

    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dewline")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "only-for-this-test")
    servers = []

    def create_bucket():
        with suppress(OSError):  # A bucket is a directory in the SeaweedFS filer.
            request = urllib.request.Request("http://127.0.0.1:8888/buckets/pages/", method="POST")
            return urllib.request.urlopen(request, timeout=5)

    def is_listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", 8333)):
            return True

    def start():
        (tmp_path / "weed").mkdir()
        options = "-ip=127.0.0.1 -s3 -master.volumeSizeLimitMB=32 -master.telemetry=false"
        command = ["weed", "server", f"-dir={tmp_path / 'weed'}", *options.split()]
        servers.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
        wait_until(create_bucket, timeout=60)
        wait_until(is_listening, timeout=60)
        return S3Store("pages", endpoint=ENDPOINT, client_options={"allow_http": True})

    yield start
    for server in servers:
        server.kill()
        server.wait()


def test_closed_files_move_to_cold_storage_and_stay_readable(
    request, open_collection, data_directory, tmp_path, s3
):
    if not rerun_in_namespace(request, "weed"):
        return
    cold = f'[cold_storage]\nurl = "s3://pages/dew"\nendpoint = "{ENDPOINT}"\n'
    collection = open_collection(cold)
    for edition in range(3):
        import_edition(collection, edition)
    copy = collection.stored_copy("localhost/3")

    collection.crawl()  # while the storage is down
    assert [alert.kind for alert in collection.status().alerts] == ["cold-storage"]
    assert len(list((data_directory / "warc").iterdir())) == 1

    bucket = s3()
    collection.crawl()
    [moved] = bucket.list().collect()
    assert list((data_directory / "warc").iterdir()) == []
    assert collection.status().alerts[0].ended
    assert "settings" not in {c.name for c in collection.doctor().checks if c.result == "failed"}
    assert collection.stored_copy("localhost/3") == copy
    assert collection.rebuild() == len(list(collection.export(format="markdown"))) == 10
    assert collection.verify().captures == 30 and collection.verify().ok
    collection.backup(tmp_path / "backup")

    open_collection(cold + NO_HISTORY).crawl()
    [smaller] = bucket.list().collect()
    assert smaller["size"] < moved["size"] / 2
    assert collection.stored_copy("localhost/3") == copy

    bucket.delete(smaller["path"])
    [problem] = collection.verify().problems
    assert problem.part.startswith("s3://pages/dew/") and "missing" in problem.damage
    with closing(sqlite3.connect(data_directory / "record.db")) as db, db:
        db.execute("UPDATE warc_files SET remote = replace(remote, '/pages/', '/absent/')")
    with pytest.raises(dewline.DewlineError, match="absent"):
        collection.verify(repair=True)
    with closing(sqlite3.connect(data_directory / "record.db")) as db, db:
        db.execute("UPDATE warc_files SET remote = replace(remote, '/absent/', '/pages/')")
    assert collection.verify().captures == 10
    assert collection.verify(repair=True).ok
    with dewline.open(tmp_path / "backup") as backup:
        assert backup.verify().ok and backup.stored_copy("localhost/3") == copy
