"""Sends the message of `dewline alerts test`."""

from msgspec import Struct

from dewline.alerts.channels import Message, mask_channel, send_message
from dewline.errors import DewlineError


class Delivery(Struct):
    channel: str  # the Apprise URL, with secrets masked
    sent: bool


def send_test_message(channels: list[str], collection_name: str) -> list[Delivery]:
    if not channels:
        raise DewlineError("There is no channel; add one with `dewline alerts add --to URL`")
    message = Message("Dewline test", f"Alerts from {collection_name} will arrive here.")
    return [Delivery(mask_channel(channel), send_message(channel, message)) for channel in channels]
