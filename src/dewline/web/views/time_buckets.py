"""Aggregates per-minute crawl statistics into the time buckets of the dashboard plots."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from dewline.model.units import DAY, HOUR, MINUTE
from dewline.reports.status import Minute

Period = Literal["15m", "1h", "24h", "7d"]


class TimeRange(NamedTuple):
    """A plot's time range: `seconds` in total, in buckets of `step` seconds."""

    name: str
    seconds: float
    step: float
    step_name: str


TIME_RANGES: dict[Period, TimeRange] = {
    "15m": TimeRange("15 minutes", 15 * MINUTE, MINUTE, "minute"),
    "1h": TimeRange("1 hour", HOUR, MINUTE, "minute"),
    "24h": TimeRange("24 hours", DAY, 30 * MINUTE, "half hour"),
    "7d": TimeRange("7 days", 7 * DAY, 3 * HOUR, "three hours"),
}


class ActivitySeries(Struct):
    """One value per time bucket, oldest first. `queued` is a gauge; the others are sums."""

    requests: list[int]
    new: list[int]
    changed: list[int]
    unchanged: list[int]
    errors: list[int]
    refusals: list[int]
    queued: list[int]


def choose_period(seconds: float) -> Period:
    """Return the shortest period, up to 24 hours, that covers a crawl of `seconds`."""
    return next(
        (period for period in ("15m", "1h") if seconds <= TIME_RANGES[period].seconds), "24h"
    )


def aggregate_activity(
    minutes: Sequence[Minute], time_range: TimeRange, now: float, queued: int
) -> ActivitySeries:
    """Sum `minutes` into the buckets of `time_range` that end at `now`.

    `queued` is the current queue length.
    """
    bucket_count = int(time_range.seconds // time_range.step)
    first_bucket = int(now // time_range.step) - bucket_count + 1
    buckets: list[list[Minute]] = [[] for _ in range(bucket_count)]
    for minute in minutes:
        if (
            0
            <= (index := int(minute.at.timestamp() // time_range.step) - first_bucket)
            < bucket_count
        ):
            buckets[index].append(minute)
    sums = {
        name: [sum(getattr(minute, name) for minute in bucket) for bucket in buckets]
        for name in ActivitySeries.__struct_fields__[:-1]
    }
    # A minute without fetches has no row, so the previous queue length is carried forward.
    queue_length, queue_lengths = 0 if minutes else queued, []
    for bucket in buckets[:-1]:
        queue_length = bucket[-1].queued if bucket else queue_length
        queue_lengths.append(queue_length)
    return ActivitySeries(**sums, queued=[*queue_lengths, queued])
