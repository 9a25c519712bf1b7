"""A collection stored by any earlier release opens without data loss."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

import dewline
from dewline.store.data_directory import FORMAT

FIXTURE_DIRECTORY = Path(__file__).parent
PATHS = ("", "moved", "pears", "copy", "gone", "secret", "private/a", "frames", "inner", "post")


def snapshot_collection(collection, site):
    """Return the user-visible contents of `collection` as JSON-compatible values."""
    pages = list(collection.export())
    return msgspec.to_builtins(
        {
            "site": site,
            "pages": {p.url: [p.title, p.text, p.kind, p.published, p.aliases] for p in pages},
            "cursor": pages[-1].cursor,
            "states": {path: collection.explain(f"{site}/{path}").state for path in PATHS},
            "sources": [[source.url, source.kind, source.tags] for source in collection.sources()],
            "changes": [[c.url, c.at, c.added, c.removed] for c in collection.changes()],
            "copy": collection.stored_copy(f"{site}/pears").body.decode(),
            "archive": [r.url for r in collection.search("quince", archive=True).results],
            "chart": [item.url for item in collection.trends("links", at="2026-03-02").items],
            "blocks": collection.status().blocks,
            "alerts": [alert.query for alert in collection.alerts()],
            "mutes": [[mute.kind, mute.value] for mute in collection.mutes()],
        }
    )


def read_schema(data):
    with closing(sqlite3.connect(data / "record.db")) as db:
        query = "SELECT m.name, c.name FROM sqlite_schema m LEFT JOIN pragma_table_info(m.name) c"
        return set(db.execute(query))


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_stored_format_opens_without_data_loss(version, tmp_path):
    shutil.unpack_archive(FIXTURE_DIRECTORY / f"format-{version}.tar.xz", tmp_path, filter="data")
    expected = json.loads((tmp_path / "answers.json").read_text())

    with dewline.open(tmp_path / "data") as old, dewline.open(tmp_path / "new") as new:
        new.create()
        if version == FORMAT:  # no fixture has derived data, and only a migration rebuilds it
            old.rebuild()

        assert snapshot_collection(old, expected["site"]) == {"mutes": []} | expected
        assert old.verify().ok
        assert list(old.export(since=expected["cursor"])) == []
    assert read_schema(tmp_path / "data") == read_schema(tmp_path / "new"), (
        "a new schema needs a migration"
    )
