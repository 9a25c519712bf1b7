"""Facade methods for alerts and for checking the crawler's public identity."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from dewline.collection.base import CollectionBase

if TYPE_CHECKING:
    from dewline.alerts.channel_check import Delivery
    from dewline.alerts.rules import Alert
    from dewline.diagnostics.doctor import Checkup
    from dewline.diagnostics.reverse_dns import BotCheck


class AlertMethods(CollectionBase):
    def add_alert(
        self,
        query: str | None = None,
        *,
        notify: str | Iterable[str] = (),
        digest: str | None = None,
        zone: str | None = None,
        charts: str | Iterable[str] = (),
        tag: str | None = None,
        private: bool = False,
    ) -> "Alert":
        """Add a saved search for `query`, a daily `digest` ("08:00"), or else incident alerts.

        `notify` takes Apprise URLs and defaults to the `notify` setting. Messages leave out
        private pages unless `private` is true.
        """
        from dewline.alerts import rules
        from dewline.writer.commands import AddAlert

        rule = rules.make_rule(
            self.settings,
            query,
            _to_unique_tuple(notify),
            digest,
            zone,
            _to_unique_tuple(charts),
            tag,
            private=private,
        )
        with self._open_writer() as client:
            alert_id = client.execute(AddAlert(rule))
        return next(alert for alert in self.alerts() if alert.id == alert_id)

    def alerts(self) -> list["Alert"]:
        """List every alert, with secrets in its channel URLs masked."""
        from dewline.alerts.rules import list_alerts

        return list_alerts(self._reader, self.settings)

    def remove_alert(self, alert: int) -> None:
        from dewline.writer.commands import RemoveAlert

        self._execute_command(RemoveAlert(alert))

    def test_alerts(self, alert: int | None = None) -> list["Delivery"]:
        """Send a test message to the channels of `alert`, or to all channels."""
        from dewline.alerts.channel_check import send_test_message
        from dewline.alerts.rules import get_channels

        channels = list(self.settings.notify)
        if alert is not None or self.data_directory.exists():
            channels = get_channels(self._reader, self.settings, alert)
        return send_test_message(channels, self.data_directory.path.name)

    def doctor(
        self, *, address: str | None = None, domain: str | None = None, **options: object
    ) -> "Checkup":
        """Check the contact page, the settings, and the DNS of the public IP `address`."""
        from dewline.diagnostics.doctor import run_checks

        return run_checks(
            self.data_directory, self.settings.with_overrides(**options), address, domain
        )

    @staticmethod
    def verify_bot(address: str, domain: str) -> "BotCheck":
        """Check by forward-confirmed reverse DNS that the IP `address` belongs to `domain`."""
        from dewline.diagnostics.reverse_dns import verify_bot

        return verify_bot(address, domain)


def _to_unique_tuple(values: str | Iterable[str]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(dict.fromkeys(values))
