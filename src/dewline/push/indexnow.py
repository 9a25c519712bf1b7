"""IndexNow: a site owner submits changed URLs and proves ownership with a key file."""

import sqlite3
import time
from functools import partial

from dewline.frontier.frontier import Frontier
from dewline.frontier.hosts import AuxiliaryRequest
from dewline.jobs import RunState
from dewline.model.messages import FetchRequest, FetchResult
from dewline.model.pages import Priority
from dewline.model.states import Role
from dewline.model.units import DAY, HOUR, MINUTE
from dewline.push.handler import (
    EXCLUDED,
    MAX_URGENT_URLS,
    QUEUED,
    THROTTLED,
    VERIFIED_PING_LIMIT,
    PingHandler,
)
from dewline.push.models import Answer, Receipt
from dewline.push.submissions import SubmissionManager
from dewline.rate_limit import RateLimit
from dewline.store.transaction import Transaction
from dewline.store.writer import CrawlDbWriter
from dewline.urls.normalize import get_hostname, get_origin, get_registered_domain

CHECKING = Receipt(Answer.CHECKING, "Received. Key validation is pending.")
WRONG_KEY = Receipt(Answer.REFUSED, "The key file is missing, or does not contain this key.")

_KEY_CHECK_LIMIT = RateLimit("keys", burst=10, refill_seconds=MINUTE)
# By validity. A wrong key is often a key file that has not been uploaded yet.
_KEY_RESULT_TTL = {True: DAY, False: 10.0}
KEY_REQUEST_TIMEOUT = HOUR / 6
MIN_KEY_RETRY_DELAY = 5.0
BATCH_SIZE = 1000
MAX_PENDING_URLS = 100_000


class IndexNowService:
    def __init__(
        self,
        database: CrawlDbWriter,
        frontier: Frontier,
        transaction: Transaction,
        run_state: RunState,
        pings: PingHandler,
        submissions: SubmissionManager,
    ) -> None:
        self._database = database
        self._frontier = frontier
        self._transaction = transaction
        self._run_state = run_state
        self._pings = pings
        self._submissions = submissions

    def handle_notification(self, location: str, key: str, urls: list[str]) -> Receipt:
        """Accept `urls`, which are all under the directory of the key file at `location`."""
        db, pings, now = self._database.db, self._pings, time.time()
        domain = get_registered_domain(get_hostname(location))
        if not any(map(pings.find_source, urls[:MAX_URGENT_URLS])):
            site = location.rpartition("/")[0] + "/"
            if pings.find_source_below(location):
                return EXCLUDED
            receipt = self._submissions.apply_open_submission(
                site, pings.submissions.add(site, "", "indexnow", now)
            )
            if receipt.answer is not Answer.ADDED:
                return receipt
        query = "SELECT id, valid, at FROM indexnow_keys WHERE location = ? AND key = ?"
        key_id, valid, at = db.execute(query, (location, key)).fetchone() or (None, None, 0.0)
        if key_id is None or (valid is not None and now - at > _KEY_RESULT_TTL[valid]):
            if not (valid or _KEY_CHECK_LIMIT.try_acquire(db, domain, now)):
                return THROTTLED
            renew = "REPLACE INTO indexnow_keys (id, location, key, at) VALUES (?, ?, ?, ?)"
            key_id, valid = db.execute(renew, (key_id, location, key, now)).lastrowid, None
        if valid == 0:
            return WRONG_KEY
        pending_count = db.execute("SELECT count(*) FROM held_pings").fetchone()[0]
        if pending_count > MAX_PENDING_URLS and len(urls) > MAX_URGENT_URLS:
            return THROTTLED
        if not VERIFIED_PING_LIMIT.try_acquire(db, str(key_id), now, len(urls)):
            return THROTTLED
        db.executemany(
            "INSERT OR IGNORE INTO held_pings VALUES (?, ?)", [(key_id, u) for u in urls]
        )
        if self._run_state.is_crawling:
            self._check_keys(now)
        self._release_pending_urls(now)
        return QUEUED if valid else CHECKING

    def process_pending(self, now: float) -> None:
        """Continue with the URLs that a restart or the batch size left pending."""
        if self._database.db.execute("SELECT 1 FROM held_pings").fetchone():
            self._check_keys(now)
            self._release_pending_urls(now)

    def _check_keys(self, now: float) -> None:
        db = self._database.db
        db.execute("DELETE FROM rate_limits WHERE full_at < ?", [now])
        expired_keys = "SELECT id FROM indexnow_keys WHERE at < ?"
        db.execute(f"DELETE FROM held_pings WHERE key IN ({expired_keys})", [now - 7 * DAY])
        db.execute(f"DELETE FROM indexnow_keys WHERE id IN ({expired_keys})", [now - 7 * DAY])
        update = """UPDATE indexnow_keys SET asked = ? WHERE valid IS NULL AND asked < ?
            RETURNING id, location, key"""
        for key_id, location, key in db.execute(
            update, (now, now - KEY_REQUEST_TIMEOUT)
        ).fetchall():
            queued_requests = (
                self._frontier.hosts.get_or_create(get_origin(location)).auxiliary_requests or ()
            )
            if not any(
                queued_request.fetch_request.url == location for queued_request in queued_requests
            ):
                callback = partial(self._on_key_fetched, key_id, key)
                self._frontier.enqueue_request(
                    AuxiliaryRequest(FetchRequest(0, location, Role.FILE), callback)
                )

    def _on_key_fetched(self, key_id: int, key: str, result: FetchResult) -> None:
        db, now = self._database.db, time.time()
        if result.fault or result.status in (408, 429) or result.status >= 500:
            # A 5xx, 429 or network error says nothing about the key, so its URLs stay pending.
            # The retry delay is the time since the key was submitted, so it doubles.
            db.execute(
                "UPDATE indexnow_keys SET asked = ?1 - ?2 + min(max(?1 - at, ?3), ?4) "
                "WHERE id = ?5",
                (now, KEY_REQUEST_TIMEOUT, MIN_KEY_RETRY_DELAY, HOUR, key_id),
            )
            return
        valid = result.status == 200 and result.body.decode("utf-8-sig", "replace").strip() == key
        db.execute("UPDATE indexnow_keys SET valid = ?, at = ? WHERE id = ?", (valid, now, key_id))
        if not valid:
            db.execute("DELETE FROM held_pings WHERE key = ?", [key_id])
        self._release_pending_urls(now)
        self._transaction.request_commit()  # The sender is waiting for the result.

    def _release_pending_urls(self, now: float) -> None:
        db, pings = self._database.db, self._pings
        rows = db.execute(
            f"""SELECT held.key, url FROM indexnow_keys CROSS JOIN held_pings held ON held.key = id
                WHERE valid ORDER BY id DESC LIMIT {BATCH_SIZE}"""
        ).fetchall()
        db.executemany("DELETE FROM held_pings WHERE key = ? AND url = ?", rows)
        for index, (_, url) in enumerate(rows):
            is_urgent = index < MAX_URGENT_URLS
            if (
                not pings.expedite_page(url, now, Priority.URGENT if is_urgent else Priority.FRESH)
                and is_urgent
            ):
                pings.expedite_listings(url, now)


def wait_for_key_status(db: sqlite3.Connection, location: str, key: str, timeout: float) -> Receipt:
    """Poll for up to `timeout` seconds until a running crawler has checked `key`."""
    deadline = time.monotonic() + timeout
    while (
        receipt := _get_key_status(db, location, key)
    ) is CHECKING and time.monotonic() < deadline:
        time.sleep(0.02)
    return receipt


def _get_key_status(db: sqlite3.Connection, location: str, key: str) -> Receipt:
    query = "SELECT valid FROM indexnow_keys WHERE location = ? AND key = ?"
    (valid,) = db.execute(query, (location, key)).fetchone() or (None,)
    return CHECKING if valid is None else QUEUED if valid else WRONG_KEY
