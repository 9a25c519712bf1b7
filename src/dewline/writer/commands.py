"""The commands that change a collection. `handlers` maps each one to the service that executes it.

The class names and fields are the wire format between a client and a running crawler: increment
the version in `CODEC` when one changes incompatibly.
"""

from typing import Any

from msgspec import Struct

from dewline.alerts.rules import AlertRule
from dewline.importer.models import Imported, ImportItem
from dewline.ipc.protocol import RequestCodec
from dewline.maintenance.losses import Losses
from dewline.model.sources import Source, SourceRequest
from dewline.push.models import Receipt
from dewline.sources.models import RecrawlResult
from dewline.store.warc.terms import Terms
from dewline.trends.mutes import Mute


class Command[Result](Struct, tag=True, tag_field="command"):
    """A request to the writer. `Result` is the type that its handler returns."""


CODEC = RequestCodec[Command[Any]](
    Command, version=1, mismatch_message="The running crawler is of another version; restart it"
)


class AddSources(Command[list[Source]]):
    requests: list[SourceRequest]


class RemoveSources(Command[int]):
    urls: list[str]


class BlockTarget(Command[int]):
    target: str


class UnblockTarget(Command[int]):
    target: str


class AddMute(Command[None]):
    mute: Mute


class RemoveMute(Command[None]):
    mute: Mute


class PauseHost(Command[None]):
    url: str
    paused: bool


class RecrawlPrefix(Command[RecrawlResult]):
    prefix: str


class ImportTerms(Command[list[str]]):
    terms: list[Terms]


class ImportBatch(Command[Imported]):
    items: list[ImportItem]


class ApplyRepair(Command[None]):
    losses: Losses


class AddAlert(Command[int]):
    rule: AlertRule


class RemoveAlert(Command[None]):
    alert_id: int


class HandlePing(Command[Receipt]):
    url: str
    title: str
    related_urls: list[str]
    via: str


class HandleSitemapPing(Command[Receipt]):
    url: str


class RereadRobots(Command[Receipt]):
    url: str


class HandleIndexNow(Command[Receipt]):
    key_location: str
    key: str
    urls: list[str]


class ConfirmSubscription(Command[bool]):
    token: str
    mode: str
    topic: str
    lease_seconds: float | None


class HandleDelivery(Command[bool]):
    token: str


class AcceptSubmission(Command[Source]):
    url: str


class RejectSubmission(Command[str]):
    url: str
