"""Sends messages through Apprise. A channel is an Apprise URL, and is treated as a secret."""

import re
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple

from dewline.errors import UsageError
from dewline.model.secrets import expand_secret

if TYPE_CHECKING:
    from apprise import Apprise

EXAMPLE_CHANNEL = "ntfys://ntfy.example.org/alerts"
_TIMEOUT = 30
_SCHEME = re.compile(r"[a-z][a-z0-9]{0,30}(?=://)", re.IGNORECASE)
# In other schemes the host part may be a token or a publicly readable topic name.
_NON_SECRET_HOST = re.compile(r"(?:json|xml|form|mailto)s?://(?:[^/?#]*@)?([\w.:\[\]-]+)(?![^@]*@)")
_CONTROL = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_MENTION = re.compile(r"(?<!\w)@(?=[\w&!])|\](?=\()|<(?=[!@#])")


class Message(NamedTuple):
    title: str
    body: str


def sanitize_text(text: str, max_length: int = 200) -> str:
    """Reduce untrusted `text` to one line of `max_length`, disabling chat mentions and links."""
    line = _CONTROL.sub(" ", text).strip()
    line = line if len(line) <= max_length else f"{line[:max_length]}…"
    return _MENTION.sub("\\g<0>\u200b", line)


def mask_channel(channel: str) -> str:
    """Return a non-secret label for `channel`.

    Apprise's own masking leaves paths and topics visible.
    """
    scheme, host = _SCHEME.match(channel), _NON_SECRET_HOST.match(channel)
    fingerprint = sha256(channel.encode(errors="replace")).hexdigest()[:4]
    return f"{scheme[0] if scheme else '?'}://{f'{host[1]}/' if host else ''}****#{fingerprint}"


def validate_channel(channel: str) -> None:
    if not _create_sender(channel):
        raise UsageError(
            f"{mask_channel(channel)} is not a valid Apprise URL; write it like "
            f"{EXAMPLE_CHANNEL} or mailto://user:password@example.org"
        )


def send_message(channel: str, message: Message, delivered: set[str] | None = None) -> bool:
    """Send `message`, blocking, and return whether every target of `channel` accepted all of it.

    `delivered` identifies the parts and targets that were accepted. They are skipped, and new
    ones are added, so that a retry with the same set sends no duplicates.
    """
    sender = _create_sender(channel)
    for index, service in enumerate(sender):
        _track_deliveries(service, index, set() if delivered is None else delivered)
    # The text format makes Apprise escape the message for services that take markup.
    return bool(sender.notify(message.body, message.title, body_format="text", timeout=_TIMEOUT))


def _create_sender(channel: str) -> Apprise:
    from apprise import Apprise, AppriseAsset, OverflowMode

    sender = Apprise(asset=AppriseAsset(app_id="Dewline", app_desc="Dewline", async_mode=False))
    if _SCHEME.match(url := expand_secret(channel)):
        sender.add(url)
    for service in sender:
        # By default Apprise sends a long message whole or as a file, which a service may reject.
        if "overflow=" not in url and service.overflow_mode != OverflowMode.TRUNCATE:
            service.overflow_mode = OverflowMode.SPLIT
    return sender


def _track_deliveries(service: Any, service_index: int, delivered: set[str]) -> None:
    """Back the per-target hooks of an Apprise `service` with `delivered`.

    Apprise's own record of accepted targets lasts only for one `notify` call.
    """
    send_part, current_part = service.send, ""

    def get_key(target: object) -> str:
        # Hashed, because a target may be a secret.
        return sha256(repr((service_index, current_part, target)).encode()).hexdigest()[:16]

    def send(body: str, title: str = "", **options: Any) -> bool:
        nonlocal current_part
        current_part = f"{title}\n{body}"
        if get_key(None) not in delivered and send_part(body=body, title=title, **options):
            delivered.add(get_key(None))
        return get_key(None) in delivered

    def mark_delivered(target: object, per_message: bool = False) -> None:
        if type(target) is not object:  # Apprise's marker for a whole part, which `send` tracks
            delivered.add(get_key(target))

    service.send, service.mark_delivered = send, mark_delivered
    service.is_delivered = lambda target, per_message=False: get_key(target) in delivered
