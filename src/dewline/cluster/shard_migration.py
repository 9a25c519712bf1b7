"""Moves the index between the data directory and clusters when the settings change."""

import logging
import os
from contextlib import closing

from msgspec.structs import replace
from xxhash import xxh64_hexdigest

from dewline.cluster.driver_process import LOCAL
from dewline.cluster.layout import Layout, read_layout, write_layout
from dewline.cluster.shard_protocol import DeleteShards, DriverRequest, GetClusterId
from dewline.cluster.shard_rpc import ShardRpcClient
from dewline.errors import ClusterError, DewlineError
from dewline.index.shard_files import get_current_index_path
from dewline.model.settings import Settings
from dewline.store.data_directory import DataDirectory, delete_directory
from dewline.store.reader import CrawlDbReader

RPC_TIMEOUT = 30.0

_log = logging.getLogger(__name__)


def migrate_index(
    data_directory: DataDirectory, settings: Settings, reader: CrawlDbReader, *, rebuild: bool
) -> Layout | None:
    """Delete the index that `settings` no longer selects, and return the new shard layout.

    None means that the index is in the data directory.
    """
    home = xxh64_hexdigest(
        bytes(data_directory.path.resolve()) + str(reader.get_meta("collection")).encode()
    )
    old_layout = read_layout(data_directory)
    # A copy of the data directory must not touch the original's shards.
    owned_layout = old_layout if old_layout and old_layout.home == home else None
    if not settings.shards:
        if owned_layout:
            _delete_shards(owned_layout)
        data_directory.shards_file.unlink(missing_ok=True)
        return None
    can_reuse = owned_layout and owned_layout.shards == settings.shards and not rebuild
    build = owned_layout.build if owned_layout and can_reuse else os.urandom(4).hex()
    new_layout = Layout(old_layout.address if old_layout else "", settings.shards, home, build)
    # A `local` cluster ends with the run, and the index must outlive that.
    if settings.ray and settings.ray not in (LOCAL, new_layout.address):
        new_layout = _move_to_cluster(new_layout, settings.ray, owned_layout)
    elif not old_layout:
        _log.warning(
            "The index stays in the data directory: `shards` needs a cluster's address in `ray`."
        )
    if not new_layout.address:
        return None
    if new_layout != old_layout:
        write_layout(data_directory, new_layout)
    if get_current_index_path(data_directory).exists():
        delete_directory(get_current_index_path(data_directory))
    return new_layout


def _move_to_cluster(layout: Layout, address: str, old_layout: Layout | None) -> Layout:
    """Return `layout` at `address`, or unchanged if no cluster answers: it may be mistyped."""
    moved = replace(layout, address=address)
    try:
        cluster_id = _execute_request(GetClusterId(moved, RPC_TIMEOUT))
    except DewlineError as error:
        _log.warning("The index stays where it is. %s", error)
        return layout
    if old_layout:
        _delete_shards(old_layout, except_cluster_id=cluster_id)
    return moved


def _delete_shards(layout: Layout, except_cluster_id: str | None = None) -> None:
    try:
        if _execute_request(GetClusterId(layout, RPC_TIMEOUT)) != except_cluster_id:
            _execute_request(DeleteShards(layout, RPC_TIMEOUT))
    except ClusterError as error:
        _log.warning("Shards may be left on nodes, in directories named %s. %s", layout.home, error)


def _execute_request[Result](request: DriverRequest[Result]) -> Result:
    with closing(ShardRpcClient(request.layout.address)) as client:
        return client.execute(request)
