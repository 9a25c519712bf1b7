"""Unbounded URL spaces of each kind end within a bounded number of requests."""

import hashlib
import re
from datetime import date, timedelta
from random import Random
from urllib.parse import quote

import pytest
from quality.helpers import generate_text
from support import Reply, build_html

from dewline.urls.normalize import get_path

MONTHS = [f"{date(2026, month, 1):%B}".lower() for month in range(1, 13)]
LONG_TEMPLATE = generate_text("template", 400)


def hash_path(path):
    return hashlib.sha256(path.encode()).hexdigest()[:16]


def get_number(path):
    return int(re.findall(r"-?\d+", path)[-1])


def get_adjacent_days(path, steps=(-1, 1)):
    return [f"/x/{date.fromisoformat(path[3:]) + timedelta(step)}" for step in steps]


def get_past_days(path):
    if date.fromisoformat(path[3:]).year > 2026:
        raise ValueError(path)
    return get_adjacent_days(path, [-1])


def get_next_named_month(path):
    _, _, year, month = path.split("/")
    year, index = divmod(12 * int(year) + MONTHS.index(month) + 1, 12)
    return [f"/x/{year}/{MONTHS[index]}"]


def get_adjacent_month_offsets(path):
    date(2026 + get_number(path) // 12, 1, 1)  # raises ValueError after the year 9999
    return [f"/x?month={get_number(path) + step}" for step in (-1, 1)]


def get_filters(path):
    options = (f"{name}={value}" for name in "abcde" if f"{name}=" not in path for value in "xyz")
    return [f"{path}{'&' if '?' in path else '?'}{option}" for option in options]


ENDLESS_SPACES = {
    "days": ("/x/2026-06-15", get_adjacent_days),
    "past days": ("/x/2026-06-15", get_past_days),
    "named months": ("/x/2026/june", get_next_named_month),
    "month offsets": ("/x?month=0", get_adjacent_month_offsets),
    "years": ("/x?year=2026", lambda path: [f"/x?year={get_number(path) + 1}"]),
    "offsets": ("/x?q=a&start=0", lambda path: [f"/x?q=a&start={get_number(path) + 20}"]),
    "countdown": ("/x/3", lambda path: [f"/x/{get_number(path) - 1}"]),
    "binary tree": ("/x/1", lambda path: [f"/x/{2 * get_number(path) + n}" for n in (0, 1)]),
    "timestamps": ("/x?t=1700000000", lambda path: [f"/x?t={get_number(path) - 86400}"]),
    "growing path": ("/x/", lambda path: ["more/", "older/"]),
    "growing name": ("/x/a", lambda path: [f"{path}a", f"{path}b"]),
    "growing query": ("/x?a=1", lambda path: [f"{path}&a=1", f"{path}&b=1"]),
    "nested return URL": ("/x?next=/", lambda path: [f"/x?next={quote(path, safe='')}"]),
    "hash chain": ("/x/start", lambda path: [f"/x/{hash_path(path)}"]),
    "hash maze": ("/x/", lambda path: [f"/x/{hash_path(path + n)}.html" for n in "abcde"]),
    "filters": ("/x", get_filters),
}


@pytest.mark.parametrize("template", ["Nothing here", LONG_TEMPLATE], ids=["short", "long"])
@pytest.mark.parametrize("name", ENDLESS_SPACES)
def test_endless_space_ends(crawl, name, template):
    start_path, get_links = ENDLESS_SPACES[name]

    def respond(request):
        path = get_path(request.url)
        try:
            links = get_links(path) if path.startswith("/x") else None
        except ValueError, IndexError:
            links = None
        text = (
            f"{template}. Request {len(crawl.requests) * 7919} at 12:{len(crawl.requests) % 60:02}"
        )
        return Reply("", 404) if links is None else Reply(build_html(f"View {path}", text, links))

    crawl.fallback = respond
    crawl.add_page("/", "Home", generate_text("home"), [start_path])

    crawl.run()

    assert len(crawl.requests) <= 70
    assert len(crawl.get_indexed_texts()) <= 8


def render_calendar_view(path):
    """Return a day, week or month view. Each links to its neighbours and to the other views."""
    view, _, text = path.removeprefix("/cal?view=").partition("&date=")
    day, length = date.fromisoformat(text), {"day": 1, "week": 7, "month": 28}[view]
    days = [day + timedelta(offset) for offset in range(length)]
    links = [f"/cal?view={view}&date={day + timedelta(step)}" for step in (-length, length)]
    links += [f"/cal?view={other}&date={day}" for other in ("day", "week", "month")]
    links += [f"/cal?view=day&date={other}" for other in days]
    rows = "".join(f"<p>{other:%a %d %B}</p>" for other in days)
    return build_html(f"{day:%A %d %B %Y}, week {day:%V}", f"No events</p>{rows}<p>", links)


def render_day_with_tip(path):
    tip_index = Random(path).randrange(20)
    tip = generate_text(tip_index, 5 + tip_index)
    day = date.fromisoformat(path.rpartition("=")[2])
    links = [f"/cal?view=day&date={day + timedelta(step)}" for step in (-1, 1)]
    return build_html(f"{day:%A %d %B %Y}", f"No events</p><p>Tip: {tip}", links)


@pytest.mark.parametrize("render", [render_calendar_view, render_day_with_tip])
def test_calendar_with_varying_template_ends(crawl, render):
    def respond(request):
        return Reply(render(get_path(request.url))) if "/cal" in request.url else Reply("", 404)

    crawl.fallback = respond
    crawl.add_page("/", "Home", generate_text("home"), ["/cal?view=day&date=2026-06-15"])

    crawl.run()

    assert len(crawl.requests) <= 400
