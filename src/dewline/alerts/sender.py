"""Turns incidents, saved searches and digests into messages in the outbox."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING

from dewline.alerts.channels import Message, sanitize_text
from dewline.alerts.incidents import Incidents
from dewline.alerts.outbox import Outbox
from dewline.alerts.rules import SavedAlert, compute_next_time, load_alerts
from dewline.errors import DewlineError
from dewline.frontier.frontier import Frontier
from dewline.jobs import RunState, Steps, run_in_thread
from dewline.model.settings import Settings
from dewline.model.units import DAY, HOUR, MINUTE
from dewline.reports.redaction import mask_private_urls
from dewline.store.data_directory import DataDirectory
from dewline.store.transaction import Transaction
from dewline.store.writer import CrawlDbWriter

if TYPE_CHECKING:
    from dewline.alerts.messages import MessageBuilder


MAX_MESSAGES_PER_HOUR = 10  # Per saved search; further matches accumulate for the next message.
MAX_DIGEST_WAIT = 10 * MINUTE
MAX_LISTED_INCIDENTS = 20
# Excludes a source's initial backlog, imported pages, and known pages that moved to a new URL.
_NEW_PAGES_QUERY = """SELECT id, content FROM pages WHERE seq > ?1 AND seq <= ?2 AND listed > ?3
    AND state = 'indexed' AND NOT backlog AND source NOT NULL AND private <= ?5
    AND NOT EXISTS (SELECT 1 FROM announced WHERE alert = ?4 AND page = pages.id)
    AND NOT EXISTS (SELECT 1 FROM announced WHERE alert = ?4 AND content = pages.content)
    AND NOT EXISTS (SELECT 1 FROM pages old WHERE indexed_as = pages.id AND listed <= ?3)"""


class AlertSender:
    def __init__(
        self,
        data_directory: DataDirectory,
        settings: Settings,
        database: CrawlDbWriter,
        frontier: Frontier,
        transaction: Transaction,
        run_state: RunState,
        outbox: Outbox,
    ) -> None:
        self._data_directory = data_directory
        self._settings = settings
        self._database = database
        self._frontier = frontier
        self._transaction = transaction
        self._run_state = run_state
        self._outbox = outbox
        self._started_at = time.time()
        self._send_times: dict[int, deque[float]] = {}

    def send_alerts(self) -> Steps[None]:
        errors = {}
        for alert in load_alerts(self._database):
            try:
                if alert.rule.kind == "search":
                    yield from self._check_saved_search(alert)
                elif alert.rule.kind == "digest":
                    yield from self._check_digest(alert)
            except DewlineError as error:
                errors[str(alert.id)] = f"Alert {alert.id} cannot be evaluated: {error}"
            yield None
        Incidents(self._database.db).report("alert", errors)
        self._enqueue_operator_alert()
        yield from self._outbox.deliver_messages()

    def _check_saved_search(self, alert: SavedAlert) -> Steps[None]:
        database = self._database
        sent = self._send_times.setdefault(alert.id, deque(maxlen=MAX_MESSAGES_PER_HOUR))
        is_rate_limited = len(sent) == MAX_MESSAGES_PER_HOUR and time.monotonic() - sent[0] < HOUR
        if alert.cursor == database.seq or (is_rate_limited and not self._run_state.is_final_pass):
            return
        cursor = database.seq
        if database.db.execute(
            _NEW_PAGES_QUERY, (alert.cursor, cursor, alert.start, alert.id, alert.rule.private)
        ).fetchone():
            matches = yield from self._build_in_thread(
                lambda builder: builder.find_matches(alert, _NEW_PAGES_QUERY)
            )
            cursor = matches.cursor
            if matches.message and self._alert_exists(alert):
                self._record_announced(alert, matches.pages)
                self._outbox.enqueue_message(
                    alert.id, alert.rule.get_recipients(self._settings), matches.message
                )
                sent.append(time.monotonic())
        database.db.execute("UPDATE alerts SET cursor = ? WHERE id = ?", (cursor, alert.id))

    def _check_digest(self, alert: SavedAlert) -> Steps[None]:
        rule, now = alert.rule, time.time()
        assert rule.at and alert.due
        if now < alert.due < now + 2 * DAY:  # any later, and the clock was set back
            return
        if alert.due <= now:
            if self._is_catching_up(now):
                return
            message, stories = yield from self._build_in_thread(lambda b: b.build_digest(alert))
            if self._alert_exists(alert):
                self._record_announced(alert, stories)
                self._outbox.enqueue_message(alert.id, rule.get_recipients(self._settings), message)
        due = compute_next_time(rule.at, rule.zone, now)
        self._database.db.execute("UPDATE alerts SET due = ? WHERE id = ?", (due, alert.id))

    def _record_announced(self, alert: SavedAlert, pages: list[tuple[int, int]]) -> None:
        rows = [(alert.id, *page) for page in pages]
        self._database.db.executemany("INSERT OR IGNORE INTO announced VALUES (?, ?, ?)", rows)

    def _is_catching_up(self, now: float) -> bool:
        """Whether the crawl has just started and has due pages that will change the charts."""
        if self._run_state.is_final_pass or now - self._started_at > MAX_DIGEST_WAIT:
            return False
        due_hosts = self._frontier.workbench.iter_hosts_with_work(now)
        return any(not (host.paused or host.delay_state.failure_count) for host in due_hosts)

    def _enqueue_operator_alert(self) -> None:
        """Enqueue all unreported incidents as one message.

        They stay unreported if no channel is set.
        """
        alerts: dict[str, SavedAlert | None] = dict.fromkeys(self._settings.notify)
        for saved in load_alerts(self._database):
            if saved.rule.kind == "operator":
                alerts |= dict.fromkeys(saved.rule.channels, saved)
        if not alerts or not (lines := Incidents(self._database.db).take_unreported()):
            return
        if len(lines) > MAX_LISTED_INCIDENTS:
            lines[MAX_LISTED_INCIDENTS:] = [
                f"… and {len(lines) - MAX_LISTED_INCIDENTS:,} more, which `dewline status` lists."
            ]
        title = f"Dewline needs attention in {self._data_directory.path.name}"
        public_lines = [mask_private_urls(self._database, self._settings, line) for line in lines]
        for channel, alert in alerts.items():
            shown_lines = lines if alert and alert.rule.private else public_lines
            body = "\n".join(sanitize_text(line, 500) for line in shown_lines)
            self._outbox.enqueue_message(
                alert.id if alert else None, [channel], Message(title, body)
            )

    def _build_in_thread[T](self, build: Callable[[MessageBuilder], T]) -> Steps[T]:
        def run_builder() -> T:
            from dewline.alerts.messages import MessageBuilder  # loads NumPy

            try:
                with closing(MessageBuilder(self._data_directory, self._settings)) as builder:
                    return build(builder)
            except Exception as error:  # An error in derived data must not stop the crawl.
                raise DewlineError(str(error) or repr(error)) from error

        self._transaction.commit()
        return (yield from run_in_thread(run_builder))

    def _alert_exists(self, alert: SavedAlert) -> bool:
        return bool(
            self._database.db.execute("SELECT 1 FROM alerts WHERE id = ?", [alert.id]).fetchone()
        )
