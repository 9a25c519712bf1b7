"""Incidents open and end with their causes. The clock is passed in."""

import time

import pytest

from dewline.writer.client import open_session

DAY = 86400


@pytest.fixture
def session(site, collection):
    collection.crawl([site.add_page("/", "Home"), site / "missing/"])
    with open_session(collection.data_directory, collection.settings) as session:
        session.frontier.load_hosts()
        session.started_at = time.time()
        yield session


def get_incidents(session, days=0.0):
    """Check the health `days` from now, and return the kinds of the open incidents."""
    list(session.health_monitor.check_health(session.started_at + days * DAY))
    query = "SELECT kind FROM incidents WHERE ended IS NULL"
    return {kind for (kind,) in session.database.db.execute(query)}


def insert_activity(session, days, requests, errors):
    row = (session.started_at + days * DAY) // 60, requests, errors
    session.database.db.execute("REPLACE INTO activity VALUES (?, ?, 0, 0, 0, ?, 0, 0)", row)


def test_failing_source_is_an_incident_after_three_days(session, site):
    assert get_incidents(session) == get_incidents(session, days=2) == set()
    assert get_incidents(session, days=4) == {"source"}

    session.sources.remove_sources([site / "missing/"])

    assert get_incidents(session, days=4) == set()


def test_error_surge_lasts_until_requests_succeed(session):
    timeline = [(0.5, 15, set()), (1, 60, {"errors"}), (1.5, None, {"errors"}), (2, 2, set())]
    for days, error_count, expected in timeline:
        if error_count:
            insert_activity(session, days, 100, error_count)
        assert get_incidents(session, days) == expected


def test_failing_hosts_are_classified_by_status(session):
    for status, expected in [(429, {"refusals"}), (503, {"errors"})]:
        session.database.db.execute("UPDATE hosts SET failures = 4, error_status = ?", [status])
        assert get_incidents(session) == expected


def test_stall_ends_with_next_request(session, site):
    session.sources.remove_sources([site / "missing/"])
    session.health_monitor._started_at -= 3600
    assert get_incidents(session, days=400) == {"stalled"}

    insert_activity(session, 400, 1, 0)

    assert get_incidents(session, days=400) == set()


def test_nearly_full_quota_is_an_incident(open_collection):
    collection = open_collection("max_disk = 1000")
    with open_session(collection.data_directory, collection.settings) as session:
        session.started_at = time.time()
        assert get_incidents(session) == {"disk"}
