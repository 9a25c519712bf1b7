"""A durable queue of messages, each deleted when its channel accepts it."""

import time
from collections.abc import Iterable
from functools import partial

from dewline.alerts.channels import Message, mask_channel, send_message
from dewline.alerts.incidents import Incidents
from dewline.errors import DewlineError
from dewline.jobs import RunState, Steps, run_in_thread
from dewline.model.units import DAY, HOUR
from dewline.store.transaction import Transaction
from dewline.store.writer import CrawlDbWriter

INITIAL_RETRY_DELAY, MAX_RETRY_DELAY, MAX_MESSAGE_AGE = 5.0, HOUR, 7 * DAY
MAX_FAILURE_SECONDS = 10.0  # spent on one channel's failures before the rest wait for a retry


class Outbox:
    def __init__(
        self, database: CrawlDbWriter, transaction: Transaction, run_state: RunState
    ) -> None:
        self._database = database
        self._transaction = transaction
        self._run_state = run_state

    def enqueue_message(self, alert: int | None, channels: Iterable[str], message: Message) -> None:
        self._database.db.executemany(
            "INSERT INTO outbox (alert, channel, title, body, written) VALUES (?, ?, ?, ?, ?)",
            [(alert, channel, *message, time.time()) for channel in channels],
        )

    def deliver_messages(self) -> Steps[None]:
        """Try the messages of each channel that is due. The final pass ignores the backoff."""
        db, now = self._database.db, time.time()
        db.execute("DELETE FROM outbox WHERE failures AND written < ?", [now - MAX_MESSAGE_AGE])
        # The message with the fewest failures sets the backoff, so a new one is tried at once.
        backoffs = "SELECT channel, tried, min(failures) FROM outbox GROUP BY channel"
        for channel, tried_at, failures in db.execute(backoffs).fetchall():
            if self._run_state.is_final_pass or _is_retry_due(tried_at, failures):
                yield from self._deliver_channel(channel)
        failing_channels = db.execute("SELECT DISTINCT channel FROM outbox WHERE failures")
        errors = {
            name: f"Messages to {name} cannot be delivered, and will be retried."
            for name in (mask_channel(channel) for (channel,) in failing_channels)
        }
        Incidents(db).report("channel", errors)

    def _deliver_channel(self, channel: str) -> Steps[None]:
        """Try each message in order. One that is rejected does not hold back the later ones."""
        db, failure_seconds = self._database.db, 0.0
        query = "SELECT id, title, body, delivered FROM outbox WHERE channel = ? ORDER BY id"
        self._transaction.commit()  # so that a kill cannot build the same message again
        for message_id, title, body, keys in db.execute(query, [channel]).fetchall():
            delivered, started_at = set(keys.split()), time.monotonic()
            send = partial(_try_send, channel, Message(title, body), delivered)
            if failure_seconds < MAX_FAILURE_SECONDS and (yield from run_in_thread(send)):
                db.execute("DELETE FROM outbox WHERE id = ?", [message_id])
            else:
                failure_seconds += time.monotonic() - started_at
                db.execute(
                    "UPDATE outbox SET tried = ?, failures = failures + 1, delivered = ? "
                    "WHERE id = ?",
                    (time.time(), " ".join(delivered), message_id),
                )
            self._transaction.commit()


def _try_send(channel: str, message: Message, delivered: set[str]) -> bool:
    try:
        return send_message(channel, message, delivered)
    except DewlineError:  # an environment variable is not set; `alerts test` names it
        return False


def _is_retry_due(tried_at: float | None, failures: int) -> bool:
    delay = min(INITIAL_RETRY_DELAY * 2.0 ** min(failures - 1, 30), MAX_RETRY_DELAY)
    return tried_at is None or abs(time.time() - tried_at) >= delay
