"""Updates the derived data (link graph, index, charts) from the change log.

During a crawl it runs in its own process, so that no commit or matrix operation delays scheduling.
"""

import gc
import os
import select
import socket
import time
from contextlib import ExitStack, closing, suppress
from typing import Protocol

import msgspec

from dewline.errors import ClusterError
from dewline.ipc.channel import encode_frame, receive_frame
from dewline.ipc.handshake import receive_config
from dewline.ipc.process import get_parent_socket
from dewline.model.settings import Settings
from dewline.store.data_directory import DataDirectory
from dewline.store.database import open_database
from dewline.store.lock import acquire_lock
from dewline.store.reader import CrawlDbReader

COMMITTED, COMMITTED_URGENT, GET_CITED_URLS = b"committed", b"urgent", b"cited"
FLUSH_INTERVAL = 3.0  # seconds; each flush adds index segments that must be merged later
BACKLOG_FLUSH_INTERVAL = 10.0  # seconds, while more changes are waiting


class ChangeLogConsumer(Protocol):
    def step(self) -> bool:
        """Apply one bounded batch of changes. Return True if more are pending."""

    def flush(self, final: bool) -> None:
        """Make applied changes visible. Expensive work may be deferred unless `final` is true."""

    def close(self) -> None: ...


class IndexingPipeline:
    def __init__(
        self, data_directory: DataDirectory, settings: Settings, *, rebuild: bool = False
    ) -> None:
        from dewline.index.consumer import IndexConsumer
        from dewline.linkgraph.consumer import LinkGraphConsumer
        from dewline.trends.update.consumer import TrendsConsumer

        with ExitStack() as stack:
            lock_file = acquire_lock(data_directory, "derived", wait=True)
            assert lock_file
            stack.enter_context(lock_file)
            if rebuild:
                data_directory.delete_derived_data()
            data_directory.derived.mkdir(mode=0o700, exist_ok=True)
            reader = stack.enter_context(closing(_open_reader(data_directory)))
            # The graph has its own connection, because `finish` flushes it in another thread.
            graph_reader = stack.enter_context(closing(_open_reader(data_directory)))
            shards = None
            if settings.shards or data_directory.shards_file.exists():
                from dewline.cluster.shard_consumer import open_shard_consumer

                shards = open_shard_consumer(data_directory, settings, reader, rebuild=rebuild)

            def register[C: ChangeLogConsumer](consumer: C) -> C:
                stack.callback(consumer.close)
                return consumer

            # The shards flush last, because they raise if their cluster is unreachable.
            last = [register(shards)] if shards else []
            self._graph = register(LinkGraphConsumer(data_directory, settings, graph_reader))
            index = register(IndexConsumer(data_directory, settings, reader, sharded=bool(shards)))
            self.trends = register(TrendsConsumer(data_directory, settings, reader))
            self._consumers: list[ChangeLogConsumer] = [self._graph, index, self.trends, *last]
            self._indexes: list[ChangeLogConsumer] = [index, *last]
            self._stack = stack.pop_all()
        self._flushed_at = time.monotonic() - FLUSH_INTERVAL

    @property
    def seconds_until_flush(self) -> float:
        return max(self._flushed_at + FLUSH_INTERVAL - time.monotonic(), 0.0)

    def step(self) -> bool:
        """Apply one batch of changes to each consumer. Return True if more are pending."""
        has_more = sum(consumer.step() for consumer in self._consumers) > 0
        interval = BACKLOG_FLUSH_INTERVAL if has_more else FLUSH_INTERVAL
        if time.monotonic() - self._flushed_at >= interval:
            for consumer in self._consumers:
                consumer.flush(final=False)
            self._flushed_at = time.monotonic()
        return has_more

    def finish(self) -> None:
        """Apply and flush all changes. The graph is scored in a thread while tantivy commits."""
        from concurrent.futures import ThreadPoolExecutor

        self.drain()
        with ThreadPoolExecutor(1) as thread:
            scoring = thread.submit(self._graph.flush, final=True)
            for consumer in self._consumers[1:]:
                consumer.flush(final=True)
            scoring.result()

    def flush_indexes(self) -> None:
        """Update and flush the indexes ahead of the graph and the charts, for an urgent page."""
        for index in self._indexes:
            while index.step():
                pass
            index.flush(final=False)

    def drain(self) -> None:
        while self.step():
            pass

    def close(self) -> None:
        self._stack.close()


def _open_reader(data_directory: DataDirectory) -> CrawlDbReader:
    db = open_database(data_directory)
    db.execute("PRAGMA mmap_size = 0")  # each row is read once, so a map would only inflate RSS
    return CrawlDbReader(db)


def update_derived_data(
    data_directory: DataDirectory, settings: Settings, *, rebuild: bool = False
) -> None:
    """Apply the change log to the derived data in this process. `rebuild` deletes it first."""
    with closing(IndexingPipeline(data_directory, settings, rebuild=rebuild)) as pipeline:
        pipeline.finish()


def main() -> None:
    server = get_parent_socket()
    path, settings = receive_config(server, tuple[str, Settings])
    with closing(IndexingPipeline(DataDirectory(path), settings)) as pipeline:
        gc.freeze()
        gc.set_threshold(20_000)
        while True:
            messages = _receive_pending_messages(
                server, 0.0 if pipeline.step() else pipeline.seconds_until_flush
            )
            if None in messages:
                pipeline.finish()
                return
            if COMMITTED_URGENT in messages:
                pipeline.flush_indexes()
            if GET_CITED_URLS in messages:
                pipeline.drain()
                urls = pipeline.trends.list_urls_to_fetch(time.time())
                with suppress(ConnectionError):
                    server.sendall(encode_frame(msgspec.msgpack.encode(urls)))


def _receive_pending_messages(server: socket.socket, timeout: float) -> set[bytes | None]:
    """Wait up to `timeout` and return the queued messages. None among them means end of file."""
    messages: set[bytes | None] = set()
    while None not in messages and select.select([server], [], [], 0.0 if messages else timeout)[0]:
        messages.add(receive_frame(server))
    return messages


if __name__ == "__main__":
    try:
        main()
    except ClusterError:
        os._exit(1)  # the crawl then retries in its own process and reports the error
    os._exit(0)  # everything is on disk, and the crawl is waiting for this process to exit
