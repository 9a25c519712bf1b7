"""Parses the date formats of feeds, sitemaps and HTTP headers."""

import re
from datetime import UTC, datetime, timedelta, timezone

# Outside these years a date is a placeholder (0001-01-01) or a typo, and may overflow a datetime.
MIN_TIMESTAMP, MAX_TIMESTAMP = (
    datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (1000, 9999)
)
MAX_LENGTH = 80
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?)?(?:[T ]\s*(\d.*))?", re.ASCII)
_UTC_NAME = re.compile(r"\s*(?:UTC|GMT|Z)\Z")
# UTC offsets of the abbreviations that RFC 822 lacks. Ambiguous ones have their most common use.
_ZONE_NAMES = {
    "-1000": "HST", "-0900": "AKST", "-0800": "AKDT", "-0500": "COT PET", "-0400": "CLT VET",
    "-0330": "NST", "-0300": "ART BRT CLST UYT", "-0230": "NDT", "-0200": "BRST", "+0000": "WET",
    "+0100": "BST CET MET MEZ WAT WEST", "+0200": "CAT CEST CEDT EET MEST MESZ SAST",
    "+0300": "EAT EEST IDT MSK TRT", "+0330": "IRST", "+0400": "GST MSD", "+0500": "PKT",
    "+0530": "IST", "+0545": "NPT", "+0700": "ICT WIB", "+0800": "AWST HKT MYT PHT SGT WITA",
    "+0900": "JST KST WIT", "+0930": "ACST", "+1000": "AEST", "+1030": "ACDT", "+1100": "AEDT",
    "+1200": "NZST", "+1300": "NZDT",
}  # fmt: skip
_ZONE_OFFSETS = {name: offset for offset, names in _ZONE_NAMES.items() for name in names.split()}
_ZONE_NAME = re.compile(rf"(?<![+-]\d{{4}})\s({'|'.join(_ZONE_OFFSETS)})\Z")
_SHORT_OFFSET = re.compile(r"\s*(?:GMT|UTC)([+-])(\d\d?)(?::(\d\d))?\Z")
_CLOCK = re.compile(r"\d:\d\d")
_MERIDIEM = re.compile(r"(?<=\d)\s*([AP])M\b")
_OFFSET_COLON = re.compile(r"\s(?:GMT|UTC)?([+-]\d\d):?(\d\d)\b")


def parse_timestamp(text: str) -> float | None:
    """Parse ISO 8601 (down to a bare year) or an RFC 822 variant. The default time zone is UTC.

    Return None for any other format, including the ambiguous `01/02/2024`.
    """
    text = text.strip()
    # Python would read the Unix time 1710101200000 as a day in 1710.
    if not text or len(text) > MAX_LENGTH or (len(text) > 8 and text.isdigit()):
        return None
    text = _ZONE_NAME.sub(lambda zone: f" {_ZONE_OFFSETS[zone[1]]}", text)
    text = _SHORT_OFFSET.sub(lambda zone: f" {zone[1]}{zone[2]:0>2}{zone[3] or '00'}", text)
    try:
        parsed = _parse_iso(text) if text[:4].isdigit() else _parse_rfc822(text.upper())
        timestamp = (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()
    except ValueError, OverflowError:
        return None
    return timestamp if MIN_TIMESTAMP <= timestamp < MAX_TIMESTAMP else None


def _parse_iso(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        if not (match := _YEAR_FIRST.fullmatch(text.upper())):
            raise
    year, month, day, time_text = match.groups()
    time_text = _UTC_NAME.sub("", time_text or "00:00")
    if time_text[1:2] == ":":
        time_text = f"0{time_text}"
    return datetime.fromisoformat(f"{year}-{month or 1:0>2}-{day or 1:0>2}T{time_text}")


def _parse_rfc822(text: str) -> datetime:
    from email.utils import parsedate_tz  # 10 ms, which most commands never need

    meridiem = _MERIDIEM.search(text)
    text = _OFFSET_COLON.sub(r" \1\2", _MERIDIEM.sub("", text))
    parts = parsedate_tz(text if _CLOCK.search(text) else f"{text} 00:00")
    if parts is None:
        raise ValueError(text)
    year, month, day, hour, minute, second = parts[:6]
    if meridiem:
        hour = hour % 12 + (12 if meridiem[1] == "P" else 0)
    zone = timezone(timedelta(seconds=parts[9] or 0))
    return datetime(year, month, day, hour, minute, min(second, 59), tzinfo=zone)
