"""Facade methods for pings, IndexNow, WebSub and site submissions."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from dewline.collection.base import CollectionBase
from dewline.push.models import Answer, Receipt, Submission
from dewline.push.validation import (
    parse_indexnow_request,
    parse_ping_url,
    parse_submitted_url,
    sanitize_title,
)
from dewline.urls.normalize import parse_user_url

if TYPE_CHECKING:
    from dewline.reports.sources import SourceStatus


class PushMethods(CollectionBase):
    def ping(self, url: str, *, title: str = "", also: Iterable[str] = ()) -> Receipt:
        """Report that `url` has changed. `also` may name its feed or the changed page."""
        from dewline.writer.commands import HandlePing

        other_urls = [self._parse_url(other) for other in also if other.strip()]
        return self._execute_command(
            HandlePing(self._parse_url(url), sanitize_title(title), other_urls, "ping")
        )

    def ping_sitemap(self, url: str) -> Receipt:
        from dewline.writer.commands import HandleSitemapPing

        return self._execute_command(HandleSitemapPing(self._parse_url(url)))

    def index_now(
        self,
        urls: Iterable[str],
        key: str,
        *,
        host: str | None = None,
        key_location: str | None = None,
        wait: float = 0.0,
    ) -> Receipt:
        """Handle an IndexNow request. Wait up to `wait` seconds for a new `key` to be checked."""
        from dewline.push.indexnow import wait_for_key_status
        from dewline.store.crawl_status import read_crawl_status
        from dewline.writer.commands import HandleIndexNow

        location, urls = parse_indexnow_request(urls, key, host, key_location, self.settings.limits)
        receipt = self._execute_command(HandleIndexNow(location, key, urls))
        if receipt.answer is Answer.CHECKING and read_crawl_status(self.data_directory):
            return wait_for_key_status(self._reader.db, location, key, wait)
        return receipt

    def websub_confirm(self, token: str, mode: str, topic: str, lease: float | None = None) -> bool:
        """Handle a hub's verification request.

        Return True if this crawler made the subscription.
        """
        from dewline.writer.commands import ConfirmSubscription

        command = ConfirmSubscription(token, mode, topic, lease)
        return self.has_websub_token(token) and self._execute_command(command)

    def has_websub_token(self, token: str) -> bool:
        from dewline.push import websub

        return websub.get_secret(self._reader.db, token) is not None

    def websub_deliver(self, token: str, body: bytes, signature: str) -> bool:
        """Handle a hub's delivery, ignoring a bad `signature`.

        Return False for an unknown `token`.
        """
        from dewline.push import websub
        from dewline.writer.commands import HandleDelivery

        if (secret := websub.get_secret(self._reader.db, token)) is None:
            return False
        return not websub.has_valid_signature(body, signature, secret) or self._execute_command(
            HandleDelivery(token)
        )

    def reread_robots(self, url: str) -> Receipt:
        """Fetch and apply the robots.txt of a known site now. Rate-limited per host."""
        from dewline.writer.commands import RereadRobots

        return self._execute_command(RereadRobots(self._parse_url(url)))

    def submit(self, url: str, *, title: str = "") -> Receipt:
        """Submit a site for review. If it is already a source, this counts as a ping."""
        from dewline.writer.commands import HandlePing

        return self._execute_command(
            HandlePing(
                parse_submitted_url(url, self.settings.limits), sanitize_title(title), [], "form"
            )
        )

    def submissions(self, *, rejected: bool = False) -> list[Submission]:
        """List the pending submissions, oldest first, or the `rejected` ones."""
        from dewline.push.submissions import list_submissions

        return list_submissions(self._reader, rejected=rejected)

    def accept(self, url: str) -> "SourceStatus":
        """Make a submitted site a source."""
        from dewline.reports.sources import get_source_statuses
        from dewline.writer.commands import AcceptSubmission

        source = self._execute_command(AcceptSubmission(parse_user_url(url)))
        return get_source_statuses(self._reader, self.settings, [source])[0]

    def reject(self, url: str) -> str:
        """Reject a submitted site, now and on resubmission, and return its URL."""
        from dewline.writer.commands import RejectSubmission

        return self._execute_command(RejectSubmission(parse_user_url(url)))

    def _parse_url(self, text: str) -> str:
        return parse_ping_url(text, self.settings.limits)
