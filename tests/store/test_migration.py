"""The migration from format 1."""

import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

import dewline
from dewline.freshness.revisit.statistics import RevisitHistory
from dewline.model.reasons import Reason
from dewline.model.states import State
from dewline.store import migration
from dewline.store.data_directory import DataDirectory
from dewline.store.database import open_database
from dewline.store.lock import acquire_lock
from dewline.store.reader import CrawlDbReader

FIXTURE = Path(__file__).parent.parent / "formats" / "format-1.tar.xz"


class CrashError(Exception):
    pass


def raise_crash(*_):
    raise CrashError


@pytest.fixture
def old_directory(tmp_path):
    shutil.unpack_archive(FIXTURE, tmp_path, filter="data")
    return DataDirectory(tmp_path / "data")


def execute_sql(directory, statement, *values):
    with closing(sqlite3.connect(directory.database, isolation_level=None)) as db:
        return db.execute(statement, values).fetchall()


def migrate_and_read_pages(directory):
    migration.migrate_collection(directory, rebuild=lambda: None)
    with closing(CrawlDbReader(open_database(directory))) as reader:
        return reader.get_pages(range(1, reader.get_last_page_id() + 1))


def test_every_stored_reason_keeps_its_message(old_directory):
    sentences = dict(execute_sql(old_directory, "SELECT id, reason FROM pages"))

    pages = migrate_and_read_pages(old_directory)

    assert {page_id: page.message for page_id, page in pages.items()} == sentences


@pytest.mark.parametrize(
    ("state", "setback", "sentence", "expected_reason"),
    [
        (
            "indexed",
            None,
            "the last good copy is kept, since it answered 403",
            Reason.ACCESS_DENIED,
        ),
        ("indexed", "challenge", "the last good copy is kept, since a wall", Reason.CHALLENGE),
        ("indexed", None, "its text is taken from its feed, since it timed out", Reason.ERROR),
        ("noindex", None, "its robots.txt refuses use in search", Reason.ROBOTS_NO_SEARCH),
        ("failed", None, "it answered 500", Reason.HTTP_ERROR),
        ("redirect", None, "it redirects to https://a.example/{x}", Reason.REDIRECT),
    ],
)
def test_sentence_becomes_reason_code(old_directory, state, setback, sentence, expected_reason):
    statement = "UPDATE pages SET state = ?, setback = ?, reason = ? WHERE id = 1"
    execute_sql(old_directory, statement, state, setback, sentence)

    page = migrate_and_read_pages(old_directory)[1]

    assert (page.reason, page.message) == (expected_reason, sentence)


def test_revisit_history_keeps_its_fields(old_directory):
    pages = migrate_and_read_pages(old_directory).values()

    histories = [RevisitHistory.decode(page.history) for page in pages if page.state is State.GONE]
    assert {history.consecutive_unindexed_count > 0 for history in histories} == {True}


def test_withheld_pages_become_due(old_directory):
    execute_sql(old_directory, "UPDATE pages SET due = 9e9 WHERE due NOT NULL")

    pages = migrate_and_read_pages(old_directory).values()

    withheld = [page for page in pages if page.state in (State.TRAP, State.MIRROR, State.SOFT_404)]
    assert withheld
    assert all(page.due <= time.time() for page in withheld)
    assert any(page.due == 9e9 for page in pages if page.state is State.INDEXED)


def test_pages_that_changed_to_one_text_become_due(old_directory):
    rows = execute_sql(old_directory, "SELECT id, version FROM pages WHERE state = 'indexed'")[:2]
    for page_id, version_id in rows:
        execute_sql(old_directory, "UPDATE pages SET content = 7, due = 9e9 WHERE id = ?", page_id)
        statement = "UPDATE versions SET content = 7, link_times = x'' WHERE id = ?"
        execute_sql(old_directory, statement, version_id)

    pages = migrate_and_read_pages(old_directory)

    assert all(pages[page_id].due <= time.time() for page_id, _ in rows)


@pytest.mark.parametrize("crash_point", ["step", "rebuild"])
def test_interrupted_migration_resumes(old_directory, monkeypatch, crash_point):
    indexed_urls = execute_sql(old_directory, "SELECT url FROM pages WHERE state = 'indexed'")
    with monkeypatch.context() as patch, pytest.raises(CrashError):
        if crash_point == "step":
            patch.setattr(migration, "STEPS", [*migration.STEPS, raise_crash])
        migration.migrate_collection(old_directory, rebuild=raise_crash)
    assert old_directory.format_file.read_text() == "1-to-2\n"  # which the old release refuses

    with dewline.open(old_directory.path) as collection:
        assert collection.status().indexed == len(indexed_urls)
        assert collection.search("medlars").results
    assert old_directory.format_file.read_text() == "2\n"


def test_migration_waits_for_an_older_crawler_to_stop(old_directory):
    with (
        acquire_lock(old_directory, "writer", wait=False),
        pytest.raises(dewline.BusyError, match="older Dewline"),
    ):
        dewline.open(old_directory.path)

    assert old_directory.format_file.read_text() == "1\n"
