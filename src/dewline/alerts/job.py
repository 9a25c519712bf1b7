"""The background job that checks the crawl's health and sends alerts."""

import sqlite3
import time

from dewline.alerts.health_monitor import HealthMonitor
from dewline.alerts.sender import AlertSender
from dewline.jobs import RunState, Steps
from dewline.model.settings import Settings

HEALTH_CHECK_INTERVAL = 20.0
_PENDING_ALERTS_QUERY = """SELECT 1 FROM alerts UNION ALL SELECT 1 FROM outbox UNION ALL
    SELECT 1 FROM incidents WHERE ended IS NULL AND kind IN ('channel', 'alert')"""


class AlertJob:
    def __init__(
        self,
        settings: Settings,
        db: sqlite3.Connection,
        run_state: RunState,
        monitor: HealthMonitor,
        sender: AlertSender,
    ) -> None:
        self._settings, self._db, self._run_state = settings, db, run_state
        self._monitor, self._sender = monitor, sender
        self._next_check_at = 0.0

    def run_alerts(self) -> Steps[None]:
        if self._run_state.is_final_pass or time.monotonic() >= self._next_check_at:
            self._next_check_at = time.monotonic() + HEALTH_CHECK_INTERVAL
            yield from self._monitor.check_health(time.time())
        if self._settings.notify or self._db.execute(_PENDING_ALERTS_QUERY).fetchone():
            yield from self._sender.send_alerts()
