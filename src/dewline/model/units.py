"""Parses and formats human-readable times, durations and sizes."""

import re
import time
from datetime import UTC, datetime, timedelta

from dewline.errors import UsageError

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
MAX_DURATION = 36500 * DAY  # a longer duration would overflow a datetime

_SECONDS = {"": 1.0, "ms": 0.001, "s": 1.0, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_BYTES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_QUANTITY = re.compile(r"\s*(\d{1,15}(?:\.\d*)?|\.\d+)\s*([a-z]*)\s*", re.IGNORECASE)


def parse_duration(value: str | float | timedelta) -> float:
    """Return seconds, from `90s`, `15m`, `12h`, `7d` or a bare number."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    match = _QUANTITY.fullmatch(str(value))
    if not match or match[2].lower() not in _SECONDS:
        raise UsageError(f"{value!r} is not a duration; write it like 90s, 15m, 12h or 7d")
    if match[2] == "M":  # taken for minutes, six months of retention would drop all history
        raise UsageError(f"{value!r} may be minutes or months; write it like 15m or 180d")
    return float(match[1]) * _SECONDS[match[2].lower()]


def parse_size(value: str | int) -> int:
    """Return bytes, from `500MB`, `2G`, `1GiB` or a bare number."""
    match = _QUANTITY.fullmatch(str(value))
    unit = match[2].lower().removesuffix("b") if match else ""
    if not match or unit.removesuffix("i") not in _BYTES:
        raise UsageError(f"{value!r} is not a size; write it like 500MB or 20GB")
    factor = 1024 ** list(_BYTES).index(unit[:-1]) if unit.endswith("i") else _BYTES[unit]
    return int(float(match[1]) * factor)


def parse_time(value: str | datetime) -> float:
    """Return a timestamp, from ISO 8601 (UTC by default) or a duration before now."""
    try:
        parsed = value if isinstance(value, datetime) else datetime.fromisoformat(value.strip())
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).astimezone(UTC).timestamp()
    except ValueError, OverflowError:
        if isinstance(value, str) and _QUANTITY.fullmatch(value) and not value.strip().isdigit():
            return max(0.0, time.time() - parse_duration(value))
        raise UsageError(
            f"{value!r} is not a time; write it like 2026-03-01, 2026-03-01T08:00Z or 7d"
        ) from None


def to_datetime(timestamp: float) -> datetime:
    return datetime.fromtimestamp(int(timestamp), UTC)


def to_optional_datetime(timestamp: float | None) -> datetime | None:
    return None if timestamp is None else to_datetime(timestamp)


def format_duration(seconds: float) -> str:
    """Format `seconds` in its largest unit: `45s`, `15m`, `3.5h`, `7d`."""
    unit = next((unit for unit in "dhm" if seconds >= _SECONDS[unit]), "s")
    return f"{round(seconds / _SECONDS[unit], 1):g}{unit}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
