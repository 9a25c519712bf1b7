"""What each response to a robots.txt request does to the known rules."""

import pytest

from dewline.crawl import robots_fetcher
from dewline.crawl.robots_fetcher import RobotsFetcher
from dewline.model.messages import FetchResult
from dewline.model.settings import Settings
from dewline.model.units import DAY
from dewline.store.data_directory import DataDirectory
from dewline.writer.client import open_session

ORIGIN = "https://example.org"
RULES = 200, b"User-agent: *\nDisallow: /a"
LOGIN_PAGE = 200, b"<!doctype html><title>Sign in</title>"
FORBIDDEN = 403, b""


@pytest.mark.parametrize(
    ("responses_by_day", "is_allowed"),
    [
        ({0: FORBIDDEN}, True),
        ({0: LOGIN_PAGE}, True),
        ({0: RULES, 2: (401, b"")}, False),
        ({0: RULES, 2: FORBIDDEN}, False),
        ({0: RULES, 2: LOGIN_PAGE}, False),
        ({0: RULES, 2: (503, b"")}, False),
        ({0: RULES, 2: (404, b"")}, True),
        ({0: RULES, 2: (200, b"")}, True),
        ({0: RULES, 20: FORBIDDEN, 26: FORBIDDEN}, False),
        ({0: RULES, 20: FORBIDDEN, 28: FORBIDDEN}, True),
        ({0: RULES, 2: FORBIDDEN, 4: RULES, 28: FORBIDDEN}, False),
    ],
)
def test_known_rules_survive_a_temporary_denial(
    tmp_path, monkeypatch, responses_by_day, is_allowed
):
    with open_session(DataDirectory(tmp_path), Settings()) as session:
        fetcher = RobotsFetcher(session.frontier, session.restrictions, session.ingest)
        host = session.frontier.hosts.get_or_create(ORIGIN)
        for day, (status, body) in responses_by_day.items():
            now = 2e9 + day * DAY
            monkeypatch.setattr(robots_fetcher.time, "time", lambda now=now: now)
            fetcher.ensure_requested(host, now)
            host.auxiliary_requests.pop().on_result(FetchResult(0, now, status, body=body))

        assert session.frontier.hosts.get_robots(host).allows(f"{ORIGIN}/a") is is_allowed
