"""A WebSub subscriber. A delivery is only a hint: the feed is then fetched from its own site."""

import hmac
import sqlite3
import time
from functools import partial

from dewline.frontier.discovery import Discovery
from dewline.frontier.frontier import Frontier
from dewline.frontier.hosts import AuxiliaryRequest
from dewline.model.messages import FetchRequest, FetchResult
from dewline.model.pages import Page
from dewline.model.settings import Settings
from dewline.model.states import Role, State
from dewline.model.units import DAY, HOUR, MINUTE
from dewline.push.handler import PingHandler
from dewline.rate_limit import RateLimit
from dewline.store.transaction import Transaction
from dewline.store.writer import CrawlDbWriter
from dewline.urls.normalize import get_host, get_origin, normalize_url

LEASE_SECONDS = 10 * DAY
MIN_RENEWAL_DELAY = 5.0
BATCH_SIZE = 20
MAX_HUB_REDIRECTS = 3
_DIGESTS = ("sha1", "sha256", "sha384", "sha512")
_DELIVERY_LIMIT = RateLimit("deliveries", burst=60, refill_seconds=MINUTE)


class WebSubSubscriber:
    def __init__(
        self,
        settings: Settings,
        database: CrawlDbWriter,
        frontier: Frontier,
        transaction: Transaction,
        pings: PingHandler,
        discovery: Discovery,
    ) -> None:
        self._settings = settings
        self._database = database
        self._frontier = frontier
        self._transaction = transaction
        self._pings = pings
        self._discovery = discovery

    def subscribe_due(self, now: float) -> None:
        """Send the subscription requests that are due: new ones, renewals and retries."""
        db, public_url = self._database.db, (self._settings.web.public_url or "").rstrip("/")
        if not public_url:
            return
        if self._database.get_meta("callback") != public_url:
            self._database.set_meta("callback", public_url)
            db.execute("UPDATE subscriptions SET due = 0, attempts = 0")
        query = "SELECT page, hub, topic, token, secret, attempts FROM subscriptions WHERE due <= ?"
        for page_id, hub, topic, token, secret, attempts in db.execute(
            f"{query} LIMIT {BATCH_SIZE}", [now]
        ).fetchall():
            page = self._database.get_page(page_id)
            retry_at = now + min(5 * MINUTE * 4.0 ** min(attempts, 10), 7 * DAY)
            db.execute(
                "UPDATE subscriptions SET due = ?, asked = ?, attempts = attempts + 1 "
                "WHERE page = ?",
                (retry_at, now, page_id),
            )
            form = {
                "hub.mode": "subscribe",
                "hub.topic": topic,
                "hub.callback": f"{public_url}/websub/{token}",
                "hub.secret": secret,
                "hub.lease_seconds": str(int(LEASE_SECONDS)),
            }
            if _is_followed(page):
                self._send_subscription_request(page, hub, form, hops=0)
            self._transaction.request_commit()  # the hub may call back at once

    def confirm_subscription(self, token: str, mode: str, topic: str, lease: float | None) -> bool:
        """Handle a hub's verification of intent. False if this subscription was not requested."""
        db, now = self._database.db, time.time()
        query = "SELECT page FROM subscriptions WHERE token = ? AND topic = ? AND asked > ?"
        row = db.execute(query, (token, normalize_url(topic), now - 30 * DAY)).fetchone()
        if row is None or mode not in ("subscribe", "denied"):
            return False
        if not _is_followed(self._database.get_page(row[0])):
            return False
        lease = min(lease or LEASE_SECONDS, 3 * LEASE_SECONDS)
        renewal = max(lease - min(lease / 4, 24 * HOUR), MIN_RENEWAL_DELAY)
        due, expires = (
            (now + renewal, now + lease) if mode == "subscribe" else (now + 7 * DAY, None)
        )
        update = "UPDATE subscriptions SET due = ?, expires = ?, attempts = 0 WHERE page = ?"
        db.execute(update, (due, expires, row[0]))
        return True

    def handle_delivery(self, token: str) -> bool:
        """Make the feed of `token` due.

        False if it is no longer followed, which ends the subscription.
        """
        db, now = self._database.db, time.time()
        row = db.execute("SELECT page FROM subscriptions WHERE token = ?", [token]).fetchone()
        if row is None or not _is_followed(page := self._database.get_page(row[0])):
            return False
        if _DELIVERY_LIMIT.try_acquire(db, str(page.id), now):
            self._pings.expedite_page(page.url, now)
        return True

    def _send_subscription_request(
        self, feed: Page, hub: str, form: dict[str, str], hops: int
    ) -> None:
        # The feed chooses its hub, and must not direct a POST to a host where the crawler has
        # privileges.
        source, scopes = self._discovery.get_source(feed), self._frontier.scopes
        if get_host(hub) != get_host(feed.url):
            is_untrusted = (
                source is None
                or not source.trusted
                or not scopes.is_seed_host(get_origin(feed.url))
            )
            if is_untrusted and scopes.is_seed_host(get_origin(hub)):
                return
            if self._settings.get_site(get_host(hub)).has_credentials:
                return
        callback = partial(self._on_hub_response, feed, hub, form, hops)
        self._frontier.enqueue_request(
            AuxiliaryRequest(FetchRequest(0, hub, Role.FILE, form=form), callback)
        )

    def _on_hub_response(
        self,
        feed: Page,
        hub: str,
        form: dict[str, str],
        hops: int,
        result: FetchResult,
    ) -> None:
        """Follow a redirect. Otherwise the hub calls back, or the request is retried."""
        redirect_url = result.status in (301, 302, 307, 308) and normalize_url(
            result.location or "", hub
        )
        if redirect_url and hops < MAX_HUB_REDIRECTS:
            self._send_subscription_request(feed, redirect_url, form, hops + 1)


def get_secret(db: sqlite3.Connection, token: str) -> str | None:
    row = db.execute("SELECT secret FROM subscriptions WHERE token = ?", [token]).fetchone()
    return row[0] if row else None


def has_valid_signature(body: bytes, signature: str, secret: str) -> bool:
    method, _, received_digest = signature.strip().lower().partition("=")
    if method not in _DIGESTS:
        return False
    return hmac.compare_digest(
        hmac.digest(secret.encode(), body, method).hex().encode(), received_digest.encode()
    )


def _is_followed(page: Page) -> bool:
    return page.state is State.LISTING and page.due is not None
