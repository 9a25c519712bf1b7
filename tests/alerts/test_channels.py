"""Delivery through Apprise to a server that behaves like ntfy."""

import json

import pytest
from support import Reply

from dewline.alerts.channels import Message, send_message
from dewline.errors import DewlineError

LONG_MESSAGE = Message("Digest", "\n".join(f"Line {n} of a long digest" for n in range(900)))


@pytest.fixture
def ntfy(site):
    """Rejects a body over ntfy's size limit, and any message for which `is_rejected` is true."""
    site.accepted, site.is_rejected = [], lambda message: False

    def publish(request):
        message = json.loads(request.body)
        if len(message["message"]) > 8000 or site.is_rejected(message):
            return Reply("{}", 400)
        site.accepted.append(message)
        return Reply("{}")

    site.fallback = publish
    return site


def get_lines(messages):
    return " ".join(message["message"] for message in messages).split()


def test_long_message_is_split(ntfy):
    assert send_message(f"ntfy://{ntfy.host}/news", LONG_MESSAGE)

    assert get_lines(ntfy.accepted) == LONG_MESSAGE.body.split()


def test_retry_skips_targets_that_accepted(ntfy):
    channel, delivered = f"ntfy://{ntfy.host}/first/second", set()
    ntfy.is_rejected = lambda message: message["topic"] == "second"
    assert not send_message(channel, Message("Title", "Body"), delivered)

    ntfy.is_rejected = lambda message: False
    assert send_message(channel, Message("Title", "Body"), delivered)

    assert [message["topic"] for message in ntfy.accepted] == ["first", "second"]


def test_retry_skips_parts_that_were_accepted(ntfy):
    channel, delivered = f"ntfy://{ntfy.host}/news", set()
    ntfy.is_rejected = lambda message: bool(ntfy.accepted)
    assert not send_message(channel, LONG_MESSAGE, delivered)

    ntfy.is_rejected = lambda message: False
    assert send_message(channel, LONG_MESSAGE, delivered)

    assert get_lines(ntfy.accepted) == LONG_MESSAGE.body.split()


def test_channel_takes_secret_from_environment(ntfy, monkeypatch):
    channel = f"ntfy://{ntfy.host}/${{NTFY_TOPIC}}"
    with pytest.raises(DewlineError, match="NTFY_TOPIC is not set"):
        send_message(channel, Message("Title", "Body"))

    monkeypatch.setenv("NTFY_TOPIC", "unlisted")
    assert send_message(channel, Message("Title", "Body"))
    assert ntfy.accepted[0]["topic"] == "unlisted"
