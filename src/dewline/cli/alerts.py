"""`dewline alerts`, `doctor` and `verify-bot`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import argument, option

import dewline
from dewline.cli import options
from dewline.cli.app import CommandGroup
from dewline.cli.options import flag_option
from dewline.cli.output import print_line, print_result, print_table, sanitize_text

if TYPE_CHECKING:
    from dewline.alerts.channel_check import Delivery
    from dewline.alerts.rules import Alert
    from dewline.diagnostics.doctor import Checkup

alerts = CommandGroup("alerts", help="Get notified of new pages, daily charts and crawl incidents.")


@alerts.command("add")
@argument("query", required=False, help="A search to save, or a digest's subject.")
@option(
    "--to",
    "--notify",
    "notify",
    metavar="URL",
    multiple=True,
    help="An Apprise URL (default: `notify`).",
)
@option("--digest", metavar="HH:MM", help="Send the charts each day at this time.")
@option("--zone", metavar="NAME", help="Such as Europe/Lisbon (default: this machine's).")
@option(
    "--chart",
    "charts",
    metavar="NAME",
    multiple=True,
    help="For a digest (default: stories, links, words).",
)
@option("--tag", metavar="NAME", help="A digest of these sources only.")
@flag_option("--private", help="Include private pages in the messages.")
@options.data_and_json
def add_alert(query: str | None, data: Path, as_json: bool, **arguments: Any) -> None:
    """Add a saved search, a digest, or with neither a channel for operator alerts.

    \b
      dewline alerts add '"heat pump" -advert' --to ntfys://ntfy.example.org/news
      dewline alerts add --digest 08:00 --chart links --to mailto://me:secret@example.org
      dewline alerts add --to ntfys://ntfy.example.org/crawler
    """
    with dewline.open(data) as collection:
        alert = collection.add_alert(query, **arguments)
    print_result(
        alert,
        as_json,
        lambda _: print_line(sanitize_text(f"Added alert {alert.id}: {_describe_alert(alert)}.")),
    )


@alerts.command("list")
@options.data_and_json
def list_alerts(data: Path, as_json: bool) -> None:
    """List the alerts. Their channels are masked."""
    with dewline.open(data) as collection:
        print_result(collection.alerts(), as_json, _print_alerts)


@alerts.command("remove")
@argument("alert", metavar="ID", type=int)
@options.data_and_json
def remove_alert(alert: int, data: Path, as_json: bool) -> None:
    """Remove an alert."""
    with dewline.open(data) as collection:
        collection.remove_alert(alert)
    print_result({"removed": alert}, as_json, lambda _: print_line(f"Removed alert {alert}."))


@alerts.command("test")
@argument("alert", metavar="[ID]", type=int, required=False)
@options.data_and_json
def send_test_message(alert: int | None, data: Path, as_json: bool) -> None:
    """Send a test message to one alert's channels, or to all."""
    with dewline.open(data) as collection:
        deliveries = collection.test_alerts(alert)
    print_result(deliveries, as_json, _print_deliveries)
    if not all(delivery.sent for delivery in deliveries):
        sys.exit(1)


@click.command("doctor")
@options.contact
@option("--address", metavar="IP", help="The address that sites see, if behind NAT.")
@option("--domain", metavar="NAME", help="The domain that its name must be in.")
@options.data_and_json
def run_doctor(
    contact: str | None, address: str | None, domain: str | None, data: Path, as_json: bool
) -> None:
    """Check the crawler's contact page, reverse DNS and settings."""
    with dewline.open(data) as collection:
        checkup = collection.doctor(address=address, domain=domain, contact=contact)
    print_result(checkup, as_json, _print_checkup)
    if not checkup.ok:
        sys.exit(1)


@click.command("verify-bot")
@argument("address", metavar="IP")
@argument("domain")
@options.data_and_json
def verify_bot(address: str, domain: str, data: Path, as_json: bool) -> None:
    """Check by reverse and forward DNS that an address belongs to a crawler's domain."""
    with dewline.open(data) as collection:
        result = collection.verify_bot(address, domain)
    line = f"{'Verified' if result.verified else 'Not verified'}: {result.reason}."
    print_result(result, as_json, lambda _: print_line(sanitize_text(line)))
    if not result.verified:
        sys.exit(1)


def _describe_alert(alert: Alert) -> str:
    if alert.kind == "operator":
        return "crawl incidents"
    if alert.kind == "search":
        return f"new pages that match {alert.query}"
    about = "".join(f" for {subject}" for subject in (alert.query, alert.tag) if subject)
    return f"{', '.join(alert.charts)}{about} at {alert.at} {alert.zone or 'local time'}"


def _print_alerts(saved_alerts: list[Alert]) -> None:
    rows = [
        (
            a.id or "notify",
            f"{a.kind}, private" if a.private else a.kind,
            _describe_alert(a),
            ", ".join(a.channels),
            a.next,
            a.unsent or None,
        )
        for a in saved_alerts
    ]
    if rows:
        print_table(rows, ("id", "kind", "about", "to", "next", "unsent"))
    else:
        print_line("No alerts. Add one with `dewline alerts add QUERY --to URL`.")


def _print_deliveries(deliveries: list[Delivery]) -> None:
    print_table((d.channel, "sent" if d.sent else "failed") for d in deliveries)


def _print_checkup(checkup: Checkup) -> None:
    rows = [(check.result, check.name, check.detail) for check in checkup.checks]
    print_table([("", "user-agent", checkup.user_agent), *rows])
