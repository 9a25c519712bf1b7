"""Requests to the shard driver, and the writes that it forwards to shard actors as bytes."""

from typing import Any

from msgspec import Struct

from dewline.cluster.layout import Layout
from dewline.index.schema import IndexUpdate
from dewline.index.shard_protocol import SHARD_PROTOCOL_VERSION
from dewline.ipc.protocol import RequestCodec

_MISMATCH_MESSAGE = "The cluster's shards run another version of Dewline"


class ShardWrite[Result](Struct, tag=True, tag_field="write"):
    session: str  # identifies the indexer; a shard accepts writes from the last one that opened it


class OpenShard(ShardWrite[int]):
    """Returns the change log cursor to resume from."""

    collection: str
    last_sequence_number: int


class ApplyUpdates(ShardWrite[None]):
    updates: list[IndexUpdate]


class CommitShard(ShardWrite[None]):
    cursor: int


class ShardReplies(Struct):
    """The encoded responses and the error messages of several shards, by shard number."""

    responses: dict[int, bytes]
    error_messages: dict[int, str]


class DriverRequest[Result](Struct, tag=True, tag_field="request"):
    layout: Layout
    timeout: float


class CallShards(DriverRequest[ShardReplies]):
    messages: dict[int, bytes]  # by shard number: an encoded `ShardQuery` or `ShardWrite`
    is_write: bool


class StartShards(DriverRequest[None]):
    shard_numbers: list[int]
    target_cursor: int  # a shard reports itself incomplete below this change log position


class GetClusterId(DriverRequest[str]):
    """Returns a value that is equal for all addresses of one cluster."""


class DeleteShards(DriverRequest[None]):
    pass


WRITE_CODEC = RequestCodec[ShardWrite[Any]](ShardWrite, SHARD_PROTOCOL_VERSION, _MISMATCH_MESSAGE)
DRIVER_CODEC = RequestCodec[DriverRequest[Any]](
    DriverRequest, SHARD_PROTOCOL_VERSION, _MISMATCH_MESSAGE
)
