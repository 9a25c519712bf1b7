"""Read access to index shards on a cluster."""

from collections.abc import Iterable

from dewline.cluster.layout import Layout
from dewline.cluster.shard_protocol import CallShards
from dewline.cluster.shard_rpc import ShardRpcClient
from dewline.errors import ClusterError
from dewline.index.shard_files import IndexCheckpoint
from dewline.index.shard_protocol import QUERY_CODEC, Refresh, ShardQuery

QUERY_TIMEOUT = 5.0  # a slower shard is skipped until its pending call returns


class RayShardGroup:
    """The `ShardGroup` of the shards in `layout`. Not thread-safe."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._client = ShardRpcClient(layout.address)
        self._available_shards: list[int] = []
        self.has_failed_shard = False

    def refresh(self) -> list[IndexCheckpoint | None]:
        shard_numbers, self._available_shards = range(self.layout.shards), []
        checkpoints = self._query_shards(shard_numbers, Refresh())
        self._available_shards = [number for number in checkpoints if checkpoints[number]]
        self.has_failed_shard = len(self._available_shards) < self.layout.shards
        if not self._available_shards:
            raise ClusterError(
                f"No shard of the index answers on the Ray cluster at {self.layout.address}. "
                "A `crawl` or `serve` restarts them."
            )
        return [checkpoints.get(number) for number in shard_numbers]

    def execute[T](self, query: ShardQuery[T]) -> list[T]:
        if not self._available_shards:
            return []
        results = self._query_shards(self._available_shards, query)
        self.has_failed_shard |= len(results) < len(self._available_shards)
        self._available_shards = list(results)
        return list(results.values())

    def close(self) -> None:
        self._client.close()

    def _query_shards[T](self, shard_numbers: Iterable[int], query: ShardQuery[T]) -> dict[int, T]:
        messages = dict.fromkeys(shard_numbers, QUERY_CODEC.encode_request(query))
        try:
            replies = self._client.execute(
                CallShards(self.layout, QUERY_TIMEOUT, messages, is_write=False)
            )
        except ClusterError as error:
            raise ClusterError(f"The search index is on a cluster. {error}") from None
        return {
            number: QUERY_CODEC.decode_response(query, response)
            for number, response in replies.responses.items()
        }
