"""Alert rules: saved searches, digests and operator alerts."""

import re
import time
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from msgspec import Struct

from dewline.alerts.channels import EXAMPLE_CHANNEL, mask_channel, validate_channel
from dewline.errors import DewlineError, UsageError
from dewline.model.settings import Settings
from dewline.model.units import to_optional_datetime
from dewline.store.reader import CrawlDbReader
from dewline.store.writer import CrawlDbWriter

AlertKind = Literal["search", "digest", "operator"]

DEFAULT_CHARTS = ("stories", "links", "words")
MAX_QUERY_LENGTH = 500
_TIME_OF_DAY = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])")


class AlertRule(Struct, frozen=True, omit_defaults=True):
    kind: AlertKind
    channels: tuple[str, ...] = ()  # Empty means the `notify` setting.
    query: str | None = None
    at: str | None = None  # a digest's time of day
    zone: str | None = None  # None means the system time zone.
    charts: tuple[str, ...] = ()
    tag: str | None = None
    private: bool = False  # messages may name and quote private pages

    def get_recipients(self, settings: Settings) -> tuple[str, ...]:
        return self.channels or settings.notify


class SavedAlert(NamedTuple):
    """One row of the `alerts` table."""

    id: int
    rule: AlertRule
    added: float
    start: int
    cursor: int
    due: float | None


class Alert(Struct):
    id: int | None  # None for the channels in the settings
    kind: AlertKind
    channels: list[str]  # masked
    query: str | None = None
    at: str | None = None
    zone: str | None = None
    charts: list[str] = []
    tag: str | None = None
    next: datetime | None = None
    unsent: int = 0  # messages in the outbox
    private: bool = False


def make_rule(
    settings: Settings,
    query: str | None,
    channels: tuple[str, ...],
    at: str | None,
    zone: str | None,
    charts: tuple[str, ...],
    tag: str | None,
    *,
    private: bool,
) -> AlertRule:
    """Validate the arguments now, because a later failure would happen unattended."""
    from dewline.search.query_parser import parse_query
    from dewline.trends.models import CHARTS

    kind: AlertKind = "digest" if at is not None else "operator" if query is None else "search"
    if query is not None and (
        len(query) > MAX_QUERY_LENGTH or parse_query(query, now=0.0).is_empty
    ):
        raise UsageError(
            f"query must have a search term, and at most {MAX_QUERY_LENGTH} characters"
        )
    if at is not None:
        compute_next_time(at, zone, time.time())
        charts = charts or DEFAULT_CHARTS
    elif zone or charts or tag:
        raise UsageError("A zone, chart or tag belongs to a digest; add --digest HH:MM")
    if unknown := [name for name in charts if name not in CHARTS]:
        raise UsageError(f"{unknown[0]!r} is not a chart; choose from {', '.join(CHARTS)}")
    if not channels and (kind == "operator" or not settings.notify):
        raise UsageError(f"Name a channel with --to and an Apprise URL, such as {EXAMPLE_CHANNEL}")
    for channel in channels:
        validate_channel(channel)
    return AlertRule(kind, channels, query, at, zone, charts, tag, private)


def get_channels(crawl_db: CrawlDbReader, settings: Settings, alert: int | None) -> list[str]:
    """Return the channels of `alert`, or of all alerts if it is None."""
    if alert is not None:
        return list(_get_alert(crawl_db, alert).rule.get_recipients(settings))
    rule_channels = (channel for saved in load_alerts(crawl_db) for channel in saved.rule.channels)
    return list(dict.fromkeys([*settings.notify, *rule_channels]))


def load_alerts(crawl_db: CrawlDbReader) -> list[SavedAlert]:
    rows = crawl_db.db.execute("SELECT * FROM alerts")
    return [
        SavedAlert(key, msgspec.json.decode(rule, type=AlertRule), *rest)
        for key, rule, *rest in rows
    ]


def list_alerts(crawl_db: CrawlDbReader, settings: Settings) -> list[Alert]:
    unsent = dict(crawl_db.db.execute("SELECT alert, count(*) FROM outbox GROUP BY 1"))
    alerts = [
        Alert(
            id=saved.id,
            kind=saved.rule.kind,
            channels=[mask_channel(channel) for channel in saved.rule.get_recipients(settings)],
            query=saved.rule.query,
            at=saved.rule.at,
            zone=saved.rule.zone,
            charts=list(saved.rule.charts),
            tag=saved.rule.tag,
            private=saved.rule.private,
            next=to_optional_datetime(saved.due),
            unsent=unsent.get(saved.id, 0),
        )
        for saved in load_alerts(crawl_db)
    ]
    if settings.notify:
        channels = [mask_channel(channel) for channel in settings.notify]
        alerts.insert(0, Alert(None, "operator", channels, unsent=unsent.get(None, 0)))
    return alerts


def add_alert(database: CrawlDbWriter, rule: AlertRule) -> int:
    """Save `rule` and return its id. An identical rule is not added twice."""
    now = time.time()
    if duplicates := [saved.id for saved in load_alerts(database) if saved.rule == rule]:
        return duplicates[0]
    due = compute_next_time(rule.at, rule.zone, now) if rule.at else None
    row = msgspec.json.encode(rule), now, database.seq, database.seq, due
    return (
        database.db.execute("INSERT INTO alerts VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid or 0
    )


def remove_alert(database: CrawlDbWriter, alert: int) -> None:
    _get_alert(database, alert)
    for table, column in (("alerts", "id"), ("announced", "alert"), ("outbox", "alert")):
        database.db.execute(f"DELETE FROM {table} WHERE {column} = ?", [alert])


def _get_alert(crawl_db: CrawlDbReader, alert: int) -> SavedAlert:
    for saved in load_alerts(crawl_db):
        if saved.id == alert:
            return saved
    raise DewlineError(f"There is no alert {alert}; `dewline alerts list` shows them")


def compute_next_time(at: str, zone: str | None, after: float) -> float:
    """Return the first timestamp after `after` when the time of day in `zone` is `at`.

    A time skipped by daylight saving falls an hour later, and a repeated one counts once.
    """
    if (match := _TIME_OF_DAY.fullmatch(at)) is None:
        raise UsageError(f"{at[:40]!r} is not a time of day; write it like 08:00 or 17:30")
    try:
        timezone = None if zone is None else ZoneInfo(zone)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise UsageError(f"{zone!r} is not a time zone; write it like Europe/Lisbon") from None
    hour, minute = int(match[1]), int(match[2])

    def get_timestamp(day: date) -> float:
        return datetime(day.year, day.month, day.day, hour, minute, tzinfo=timezone).timestamp()

    today = datetime.fromtimestamp(after, timezone).date()
    return min(
        when for days in range(3) if (when := get_timestamp(today + timedelta(days))) > after
    )
