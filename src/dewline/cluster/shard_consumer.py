"""Applies the change log to index shards on a cluster.

A page belongs to shard `page.id % shard_count`. Each shard has its own change log cursor, so one
that is being rebuilt does not delay the others.
"""

import logging
import os
import time
from collections import defaultdict
from collections.abc import Mapping

from dewline.cluster.layout import Layout
from dewline.cluster.shard_migration import migrate_index
from dewline.cluster.shard_protocol import (
    WRITE_CODEC,
    ApplyUpdates,
    CallShards,
    CommitShard,
    OpenShard,
    ShardWrite,
    StartShards,
)
from dewline.cluster.shard_rpc import ShardRpcClient
from dewline.errors import ClusterError
from dewline.index.changes import read_current_changes
from dewline.index.schema import CHANGE_BATCH_SIZE, IndexUpdate
from dewline.model.settings import Settings
from dewline.store.data_directory import DataDirectory
from dewline.store.reader import CrawlDbReader

RPC_TIMEOUT = 30.0  # seconds, for one request
RETRY_INTERVAL = 3.0
FINAL_FLUSH_TIMEOUT = 90.0  # longer than Ray takes to declare a node dead
MAX_BATCH_SIZE = 8 * CHANGE_BATCH_SIZE

_log = logging.getLogger(__name__)


def open_shard_consumer(
    data_directory: DataDirectory, settings: Settings, reader: CrawlDbReader, *, rebuild: bool
) -> ShardConsumer | None:
    """Move the index to where `settings` puts it. Return None if that is the data directory."""
    layout = migrate_index(data_directory, settings, reader, rebuild=rebuild)
    return ShardConsumer(layout, reader) if layout else None


class ShardConsumer:
    def __init__(self, layout: Layout, reader: CrawlDbReader) -> None:
        self._layout, self._shard_count, self._reader = layout, layout.shards, reader
        self._client = ShardRpcClient(layout.address)
        self._session = os.urandom(8).hex()
        self._cursors: dict[int, int] = {}  # by open shard; includes batches still in flight
        self._pending_call: CallShards | None = None
        self._retry_at = 0.0
        self._error_message: str | None = None
        self._is_cluster_unreachable = False

    def step(self) -> bool:
        """Send each shard one batch of changes. Return True if more are pending."""
        if len(self._cursors) < self._shard_count and time.monotonic() >= self._retry_at:
            self._open_shards()
        shards_by_cursor = defaultdict(list)
        for shard_number, cursor in self._cursors.items():
            shards_by_cursor[cursor].append(shard_number)
        batches: dict[int, list[IndexUpdate]] = {}
        more = [
            self._read_batch(cursor, shard_numbers, batches)
            for cursor, shard_numbers in shards_by_cursor.items()
        ]
        if batches:
            self._start_call({n: ApplyUpdates(self._session, batches[n]) for n in batches})
        return any(more)

    def flush(self, final: bool) -> None:
        """Commit everything sent so far. With `final`, wait until every shard is up to date."""
        self._start_commit()
        deadline = time.monotonic() + FINAL_FLUSH_TIMEOUT
        while final:
            while self.step():
                pass
            self._start_commit()
            self._finish_call()
            if len(self._cursors) == self._shard_count:
                return
            if self._is_cluster_unreachable or time.monotonic() > deadline:
                raise ClusterError(
                    f"The pages are stored, but not all are indexed. {self._error_message} "
                    "The next `crawl` catches up; with `shards = 0` it moves the index back to "
                    "the data directory."
                )
            time.sleep(max(self._retry_at - time.monotonic(), 0))

    def close(self) -> None:
        self._client.close()

    def _read_batch(
        self, cursor: int, shard_numbers: list[int], batches: dict[int, list[IndexUpdate]]
    ) -> bool:
        size = min(CHANGE_BATCH_SIZE * self._shard_count, MAX_BATCH_SIZE)
        with self._reader.hold_snapshot():
            if not (pages := self._reader.get_changes(cursor, size)):
                return False
            shard_pages = [page for page in pages if page.id % self._shard_count in shard_numbers]
            for change in read_current_changes(self._reader, shard_pages):
                batches.setdefault(change.key % self._shard_count, []).append(change)
        self._cursors |= dict.fromkeys(shard_numbers, pages[-1].seq or cursor)
        return len(pages) == size

    def _open_shards(self) -> None:
        """Start the missing shards and read the change log cursor of each."""
        self._finish_call()
        missing = [number for number in range(self._shard_count) if number not in self._cursors]
        last_sequence_number = self._reader.get_last_sequence_number()
        write = OpenShard(self._session, self._reader.get_meta("collection"), last_sequence_number)
        try:
            self._client.execute(
                StartShards(self._layout, RPC_TIMEOUT, missing, last_sequence_number)
            )
            replies = self._client.execute(self._build_call(dict.fromkeys(missing, write)))
        except ClusterError as error:
            self._drop_all_shards(error)
        else:
            self._is_cluster_unreachable = False
            for number, response in replies.responses.items():
                self._cursors[number] = WRITE_CODEC.decode_response(write, response)
            self._drop_shards(replies.error_messages)
            if self._error_message and not replies.error_messages:
                self._error_message = None
                _log.warning("Every shard of the index is back.")
        self._retry_at = time.monotonic() + RETRY_INTERVAL

    def _start_commit(self) -> None:
        self._start_call(
            {n: CommitShard(self._session, cursor) for n, cursor in self._cursors.items()}
        )

    def _start_call(self, writes: Mapping[int, ShardWrite[None]]) -> None:
        """Send `writes` without waiting, so that the shards work while the next batch is read."""
        self._finish_call()
        if writes := {n: write for n, write in writes.items() if n in self._cursors}:
            call = self._build_call(writes)
            try:
                self._client.send_request(call)
                self._pending_call = call
            except ClusterError as error:
                self._drop_all_shards(error)

    def _finish_call(self) -> None:
        if call := self._pending_call:
            self._pending_call = None
            try:
                self._drop_shards(self._client.receive_response(call).error_messages)
            except ClusterError as error:
                self._drop_all_shards(error)

    def _build_call[Result](self, writes: Mapping[int, ShardWrite[Result]]) -> CallShards:
        messages = {number: WRITE_CODEC.encode_request(write) for number, write in writes.items()}
        return CallShards(self._layout, RPC_TIMEOUT, messages, is_write=True)

    def _drop_shards(self, error_messages: dict[int, str]) -> None:
        for shard_number, reason in error_messages.items():
            self._cursors.pop(shard_number, None)
            self._log_error(f"Shard {shard_number} is unavailable: {reason.rstrip('.')}.")

    def _drop_all_shards(self, error: ClusterError) -> None:
        self._cursors.clear()
        self._is_cluster_unreachable = True
        self._log_error(str(error))

    def _log_error(self, error_message: str) -> None:
        if not self._error_message:
            _log.warning("Part of the index is waiting. %s", error_message)
        self._error_message = error_message
