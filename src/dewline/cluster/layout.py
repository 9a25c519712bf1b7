"""The location of a sharded index. The indexer writes it and searchers read it."""

import msgspec
from msgspec import Struct

from dewline.index.shard_protocol import SHARD_PROTOCOL_VERSION
from dewline.store.data_directory import DataDirectory, write_atomically


class Layout(Struct, frozen=True):
    address: str
    shards: int
    home: str  # identifies the collection and its path, so that a copy gets its own shards
    build: str  # changes whenever the shards are rebuilt

    @property
    def namespace(self) -> str:
        return f"dewline-{self.home}"

    def get_shard_name(self, shard_number: int) -> str:
        """Return the name of a shard's actor, which is also the name of its directory."""
        return f"{self.build}-v{SHARD_PROTOCOL_VERSION}-{shard_number}"


def read_layout(data_directory: DataDirectory) -> Layout | None:
    try:
        return msgspec.json.decode(data_directory.shards_file.read_bytes(), type=Layout)
    except FileNotFoundError, msgspec.DecodeError:
        return None


def write_layout(data_directory: DataDirectory, layout: Layout) -> None:
    write_atomically(
        data_directory.shards_file, msgspec.json.format(msgspec.json.encode(layout)) + b"\n"
    )
