"""A Ray actor that serves one index shard from a directory on its node's disk."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import msgspec
import ray

from dewline.cluster.layout import Layout
from dewline.cluster.shard_protocol import WRITE_CODEC, ApplyUpdates, CommitShard, OpenShard
from dewline.errors import ClusterError
from dewline.index.shard_files import IndexCheckpoint, read_index_checkpoint
from dewline.index.shard_protocol import QUERY_CODEC
from dewline.index.shard_reader import ShardReader
from dewline.index.shard_writer import ShardWriter
from dewline.ipc.protocol import encode_result

WRITER_CONCURRENCY_GROUP = "writing"  # a separate thread, so that no search waits for a commit


def get_shards_directory(layout: Layout) -> Path:
    """Return this node's directory for the shards of `layout`."""
    default_directory = Path(
        os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "dewline/shards"
    )
    return Path(os.environ.get("DEWLINE_SHARDS") or default_directory, layout.home)


def scan_shard_cursors(layout: Layout) -> dict[int, int]:
    """Return the change log cursor of each shard on this node, and delete stale builds."""
    numbers = {layout.get_shard_name(number): number for number in range(layout.shards)}
    cursors = {}
    for path in list(get_shards_directory(layout).glob("*")):
        if path.name not in numbers:
            shutil.rmtree(path, ignore_errors=True)
        elif checkpoint := read_index_checkpoint(path):
            cursors[numbers[path.name]] = checkpoint.cursor
    return cursors


def delete_shards(layout: Layout) -> None:
    shutil.rmtree(get_shards_directory(layout), ignore_errors=True)


class ShardActor:
    """One shard. After a restart by Ray it serves reads at once, and writes after `OpenShard`."""

    def __init__(self, layout: Layout, number: int, target_cursor: int) -> None:
        self._path = get_shards_directory(layout) / layout.get_shard_name(number)
        self._reader = ShardReader(self._path)
        self._target_cursor = target_cursor  # an older copy on this disk is incomplete below it
        self._writer: ShardWriter | None = None
        self._session: str | None = None

    def execute_query(self, message: bytes) -> bytes:
        result = QUERY_CODEC.decode_request(message).execute(self._reader)
        if isinstance(result, IndexCheckpoint):
            result = msgspec.structs.replace(result, goal=max(result.goal, self._target_cursor))
        return encode_result(result)

    @ray.method(concurrency_group=WRITER_CONCURRENCY_GROUP)
    def execute_write(self, message: bytes) -> bytes:
        match WRITE_CODEC.decode_request(message):
            case OpenShard(session, collection, last_sequence_number):
                return encode_result(self._open_writer(session, collection, last_sequence_number))
            case ApplyUpdates(session, updates):
                self._get_writer(session).apply(updates)
            case CommitShard(session, cursor):
                self._get_writer(session).commit(cursor)
        return encode_result(None)

    def _open_writer(self, session: str, collection: str, last_sequence_number: int) -> int:
        if self._writer:
            with suppress(ValueError):  # its directory may have been deleted
                self._writer.close()
        self._writer = self._session = None
        self._writer = ShardWriter(self._path, collection, last_sequence_number)
        self._session, self._target_cursor = session, min(self._target_cursor, last_sequence_number)
        return self._writer.checkpoint.cursor

    def _get_writer(self, session: str) -> ShardWriter:
        if not self._writer or session != self._session:
            raise ClusterError("it has been restarted")
        if not self._writer.is_intact():
            raise ClusterError(f"{self._path} has been deleted")
        return self._writer
