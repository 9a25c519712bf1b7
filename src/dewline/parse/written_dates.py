"""Finds dates in text: ISO 8601, numeric, or with a month name."""

import re
from datetime import UTC, datetime, time

from dewline.model.timestamps import MAX_LENGTH, parse_timestamp

# Prefixes of each month's name in the most common languages on the web.
_MONTH_STEMS = (
    "jan jän ene gen sty led oca ian tamm янв січ ιαν",
    "feb fév fev lut úno şub helm фев лют φεβ",
    "mar mär már mrz maa mrt bře мар бер μαρ μάρ",
    "apr ápr avr abr kwi dub nis huh апр кві απρ",
    "may mai mag mei maj máj kvě touk мая май тра μαΐ μαϊ μάι μαι",
    "jun jún juin giu cze haz iun kesä čer čvn июн чер ιουν ιούν",
    "jul júl juil lug lip tem iul hein červenc červenec čvc июл лип ιουλ ιούλ",
    "aug aoû aou ago sie srp ağu agu agt elok авг сер αυγ αύγ",
    "sep set wrz zář eyl sze syy сен вер σεπ",
    "oct okt ott out paź říj eki loka окт жов οκτ",
    "nov lis kas noi marr ноя лис νοε νοέ",
    "dec dez déc dic des gru pro ara joul дек гру δεκ",
)
_MONTHS = {stem: month for month, stems in enumerate(_MONTH_STEMS, 1) for stem in stems.split()}

_YEAR = r"(?P<year>199\d|20[0-4]\d)"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th|er)?"
_NAME = r"(?P<name>[^\W\d]{3,14})\.?"
_DATE_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?<!\d){_YEAR}\s?[-/.年년]\s?(?P<month>[01]?\d)\s?[-/.月월]\s?(?P<day>[0-3]?\d)(?!\d)",
        rf"(?<!\d){_DAY}[.-]?\s*(?:de |of )?{_NAME}[,-]?\s*(?:de )?{_YEAR}(?!\d)",
        rf"(?<!\d){_YEAR}\.\s*{_NAME}\s+{_DAY}\.",
        rf"\b{_NAME}\s+{_DAY}\s*,?\s+{_YEAR}(?!\d)",
        rf"(?<![\d.])(?P<day>[0-3]?\d)(?P<mark>[./-]) ?(?P<month>[0-3]?\d)(?P=mark) ?{_YEAR}(?!\d)",
        r"(?<![\d.])(?P<day>[0-3]\d)(?P<mark>[./])(?P<month>[0-3]\d)(?P=mark)(?P<year>[0-3]\d)(?![\d.])",
        rf"^{_YEAR}(?P<month>[01]\d)(?P<day>[0-3]\d)(?:\d{{4,6}})?$",
    )
]
_DIGITS = re.compile(r"\d\d")
_ISO_TIMESTAMP = re.compile(
    r"(?:199\d|20[0-4]\d)-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?"
)
_AMBIGUOUS_DATE = re.compile(r"\b(0?[1-9]|1[0-2])[/-](?!\1[/-])(0?[1-9]|1[0-2])[/-]\d{2,4}\b")
_TIME_OF_DAY = re.compile(r"(?<![\d+-])(\d\d?)[:h](\d\d(?::\d\d)?)(?: Uhr)?(.*)")


def parse_feed_date(text: str) -> float | None:
    """Parse a timestamp in a standard format or, as some feeds write it, in the site's language."""
    if (timestamp := parse_timestamp(text)) is not None:
        return timestamp
    if len(text) > MAX_LENGTH or _AMBIGUOUS_DATE.search(text) or not (day := find_date(text)):
        return None
    clock = _TIME_OF_DAY.search(text)
    time_of_day = f"{clock[1]}:{clock[2]}{clock[3]}" if clock else ""
    return parse_timestamp(f"{day.ctime()[4:10]} {day.year} {time_of_day}") or day.timestamp()


def find_date(text: str, language: str = "") -> datetime | None:
    """Return the first date in `text`, in UTC unless it has an offset.

    `language` decides whether 01/02/2024 has the month first.
    """
    text = text[:300]
    if not _DIGITS.search(text):
        return None
    if iso := _ISO_TIMESTAMP.search(text):
        try:
            timestamp = datetime.fromisoformat(iso[0])
            # Midnight means a date without a time; converting it to UTC could change the day.
            has_time = timestamp.tzinfo and timestamp.time() != time()
            return timestamp if has_time else timestamp.replace(tzinfo=UTC)
        except ValueError:
            pass  # the date part may still be valid
    matches = [match for pattern in _DATE_PATTERNS if (match := pattern.search(text))]
    matches.sort(key=re.Match.start)
    return next(filter(None, (_build_date(match.groupdict(), language) for match in matches)), None)


def _build_date(parts: dict[str, str], language: str) -> datetime | None:
    year, day = int(parts["year"]), int(parts["day"])
    if name := parts.get("name", "").lower():
        month = next(filter(None, (_MONTHS.get(name[:length]) for length in (8, 7, 4, 3))), 0)
    else:
        month = int(parts["month"])
    is_american = parts.get("mark") == "/" and language.lower() in ("", "en", "en-us", "en_us")
    if "mark" in parts and (month > 12 or (is_american and day <= 12)):
        day, month = month, day
    try:
        return datetime(year if year > 99 else 2000 + year, month, day, tzinfo=UTC)
    except ValueError:
        return None
