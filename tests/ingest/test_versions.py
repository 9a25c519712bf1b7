"""The stored text is what the site last served; noise only decides what counts as a change."""

import pytest
from simulated_crawl import generate_text

from dewline.freshness.changes.detector import Outcome
from dewline.history.change_feed import iter_changes

BODY = generate_text("body")
VALUE_EDITS = [
    ("IBAN: DE89370400440532013000", "IBAN: DE02120300000000202051"),
    ("Phone: 2025550143", "Phone: 2025550178"),
    ("9f86d081884c7d659a2feaa0c55ad015", "60303ae22b998861bce3b28f33eec1be"),
    ("Shared memory: 64 MB", "Shared memory: 256 MB"),
    ("Visitors: 2 per patient", "Visitors: 1 per patient"),
    ("Backups run daily at 02:00:00", "Backups run daily at 04:30:00"),
]


def serve_lines(crawl, *lines, **reply):
    """Serve the home page with `lines`, fetch it a day later, and return the outcome."""
    crawl.add_page("/", "Details", "</p><p>".join([BODY, *lines, BODY[::-1]]), **reply)
    return crawl.run(days=1, recheck=True)["/"]


def get_changes(crawl):
    return list(iter_changes(crawl.database, 0, None, True))


@pytest.mark.parametrize(("old_line", "new_line"), VALUE_EDITS)
def test_value_is_stored_at_once_and_reported_when_it_stays(crawl, old_line, new_line):
    serve_lines(crawl, old_line)

    assert serve_lines(crawl, new_line) is Outcome.NOISE
    assert new_line in crawl.get_indexed_texts()["/"]
    assert serve_lines(crawl, new_line) is Outcome.CHANGED
    assert serve_lines(crawl, new_line) is Outcome.SAME
    (change,) = get_changes(crawl)
    assert change.added and change.added in new_line


def test_value_is_confirmed_by_a_304(crawl):
    serve_lines(crawl, "Phone: 2025550143", headers={"ETag": '"1"'})
    serve_lines(crawl, "Phone: 2025550178", headers={"ETag": '"2"'})

    assert serve_lines(crawl, "Phone: 2025550178", headers={"ETag": '"2"'}) is Outcome.CHANGED
    assert serve_lines(crawl, "Phone: 2025550178", headers={"ETag": '"2"'}) is Outcome.NOT_MODIFIED


def test_value_is_confirmed_beside_a_running_counter(crawl):
    phones = ["2025550143"] * 4 + ["2025550178"] * 4
    outcomes = [
        serve_lines(crawl, f"Phone: {phone}", f"This page has {101 + index} views")
        for index, phone in enumerate(phones)
    ]

    assert [index for index, outcome in enumerate(outcomes) if outcome is Outcome.CHANGED] == [5]


@pytest.mark.parametrize(
    "lines",
    [
        ["11 views", "12 views", "13 views", "13 views", "14 views", "14 views"],
        ["1 comment", "2 comments", "3 comments", "4 comments"],
        ["Last updated: 2024-03-01", "Last updated: 2024-03-02", "Last updated: 2024-03-02"],
        ["Posted 2 days ago", "Posted 3 days ago", "Posted 3 days ago"],
        ["© 2025 Dew Ltd", "© 2026 Dew Ltd", "© 2026 Dew Ltd"],
    ],
)
def test_counters_and_timestamps_are_stored_but_never_reported(crawl, lines):
    for line in lines:
        serve_lines(crawl, line)
        assert line in crawl.get_indexed_texts()["/"]

    assert get_changes(crawl) == []


def test_revert_that_stays_is_reported(crawl):
    outcomes = [
        serve_lines(crawl, f"The shop is {word}.") for word in ("open", "shut", "open", "open")
    ]

    assert outcomes == [Outcome.NEW, Outcome.CHANGED, Outcome.NOISE, Outcome.CHANGED]


def test_noise_keeps_one_version_and_releases_the_other_captures(crawl):
    for index in range(30):
        serve_lines(crawl, f"{101 + index // 2 + index} views")

    page, db = crawl.get_page("/"), crawl.database.db
    versions = crawl.database.get_history(page)
    assert [version.significant for version in versions] == [True, False]
    captures = db.execute("SELECT id FROM captures WHERE page = ?", [page.id]).fetchall()
    assert captures == [(version.capture,) for version in versions]
    assert db.execute("SELECT sum(bytes) FROM waste").fetchone()[0] > 28 * len(BODY)
