from datetime import datetime

import pytest

from dewline.model.timestamps import parse_timestamp


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("2024", "2024-01-01T00:00"),
        ("2024-03", "2024-03-01T00:00"),
        ("2024/3/5", "2024-03-05T00:00"),
        (" 2024-03-05T10:00+02:00\n", "2024-03-05T08:00"),
        ("2024-03-05 8:00:00 UTC", "2024-03-05T08:00"),
        ("2024-03-05 10:00:00 +0200", "2024-03-05T08:00"),
        ("Tue, 05 Mar 2024 03:00:00 EST", "2024-03-05T08:00"),
        ("Tue, 5 March 24 13:30:00 +05:30", "2024-03-05T08:00"),
        ("Tue Mar 05 2024 09:00:00 GMT+0100 (CET)", "2024-03-05T08:00"),
        ("March 5, 2024 8:00 PM", "2024-03-05T20:00"),
        ("5 Mar 2024", "2024-03-05T00:00"),
    ],
)
def test_common_date_formats_are_parsed(text, utc):
    assert parse_timestamp(text) == datetime.fromisoformat(f"{utc}Z").timestamp()


@pytest.mark.parametrize(
    "text",
    ["", "soon", "01/02/2024", "01-02-03", "2024-02-30", "0001-01-01T00:00:00Z", "1710101200000"],
)
def test_invalid_or_ambiguous_dates_return_none(text):
    assert parse_timestamp(text) is None
