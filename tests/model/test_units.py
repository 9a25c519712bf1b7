import time
from datetime import UTC, datetime

import pytest

from dewline.errors import UsageError
from dewline.model.units import (
    DAY,
    format_duration,
    parse_duration,
    parse_size,
    parse_time,
    to_datetime,
)


def test_parse_duration():
    inputs = ["90s", "15m", " 1.5 H", "7d", "250ms", "3", 0.5]
    assert list(map(parse_duration, inputs)) == [90, 900, 5400, 7 * DAY, 0.25, 3, 0.5]


def test_parse_size():
    inputs = ["500MB", "2g", "1GiB", "1.5 kB", 12]
    assert list(map(parse_size, inputs)) == [500_000_000, 2 * 10**9, 2**30, 1500, 12]


@pytest.mark.parametrize("parse", [parse_duration, parse_size, parse_time])
@pytest.mark.parametrize("value", ["", "-1", "nan", "1,5", "5 parsecs", "01/02/2026"])
def test_invalid_value_error_shows_example(parse, value):
    with pytest.raises(UsageError, match=f"{value!r} is not a .* write it like"):
        parse(value)


def test_times_default_to_utc():
    expected = datetime(2026, 3, 1, 8, tzinfo=UTC)
    for value in ("2026-03-01T08:00", "2026-03-01T10:00+02:00", expected):
        assert to_datetime(parse_time(value)) == expected


def test_duration_as_time_is_relative_to_now():
    before = time.time()
    assert before <= parse_time("7d") + 7 * DAY <= time.time()


def test_format_duration_uses_largest_unit():
    assert list(map(format_duration, [0, 45, 900, 12_600, 7 * DAY])) == [
        "0s",
        "45s",
        "15m",
        "3.5h",
        "7d",
    ]
