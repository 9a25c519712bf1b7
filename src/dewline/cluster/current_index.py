"""The index of current pages, wherever it is: in the data directory or on a cluster."""

from typing import TYPE_CHECKING

from dewline.cluster.layout import read_layout
from dewline.index.multi_shard import LocalShardGroup, ShardGroup
from dewline.index.shard_files import IndexCheckpoint, get_current_index_path
from dewline.index.shard_protocol import ShardQuery
from dewline.store.data_directory import DataDirectory

if TYPE_CHECKING:
    from dewline.cluster.shards import RayShardGroup


class CurrentIndexShards:
    """A `ShardGroup` that follows the index when it moves, at the next `refresh`."""

    def __init__(self, data_directory: DataDirectory) -> None:
        self._data_directory = data_directory
        self._local = LocalShardGroup(get_current_index_path(data_directory))
        self._remote: RayShardGroup | None = None

    @property
    def has_failed_shard(self) -> bool:
        return self._group.has_failed_shard

    def refresh(self) -> list[IndexCheckpoint | None]:
        layout = read_layout(self._data_directory)
        if layout != (self._remote.layout if self._remote else None):
            self.close()
            if layout:
                from dewline.cluster.shards import RayShardGroup

                self._remote = RayShardGroup(layout)
        return self._group.refresh()

    def execute[T](self, query: ShardQuery[T]) -> list[T]:
        return self._group.execute(query)

    def close(self) -> None:
        """Release the connection and the mapped files. They are reopened on `refresh`."""
        if self._remote:
            self._remote.close()
        self._local, self._remote = (
            LocalShardGroup(get_current_index_path(self._data_directory)),
            None,
        )

    @property
    def _group(self) -> ShardGroup:
        return self._remote or self._local
