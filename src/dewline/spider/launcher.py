"""Starts local spider processes. It has few imports, so that the CLI can call it first."""

import os
import socket
import subprocess
import sys
from typing import TYPE_CHECKING, NamedTuple

from dewline.ipc.process import create_socket_pair, spawn_module

if TYPE_CHECKING:
    from dewline.model.settings import Settings

MAX_DEFAULT_PROCESSES = 8


class SpiderProcessGroup(NamedTuple):
    parent: subprocess.Popen[bytes]
    sockets: list[socket.socket]


_prespawned: list[SpiderProcessGroup] = []


def prespawn_spiders() -> None:
    """Start the default number of spiders, so that they load before the settings are read."""
    _prespawned.append(spawn_spiders(get_default_process_count()))


def spawn_spiders(max_count: int) -> SpiderProcessGroup:
    """Start 1 to `max_count` spiders. Only Linux forks safely; elsewhere one is started."""
    if _prespawned:
        parent, sockets = _prespawned.pop()
        for surplus_socket in sockets[max_count:]:
            surplus_socket.close()
        return SpiderProcessGroup(parent, sockets[:max_count])
    pairs = [create_socket_pair() for _ in range(max_count - 1 if sys.platform == "linux" else 0)]
    descriptors = [child_socket.fileno() for _, child_socket in pairs]
    parent, first_socket = spawn_module(
        "dewline.spider.worker", *map(str, descriptors), inherit=descriptors
    )
    for _, child_socket in pairs:
        child_socket.close()
    return SpiderProcessGroup(
        parent, [first_socket, *(parent_socket for parent_socket, _ in pairs)]
    )


def get_worker_count(settings: Settings) -> int:
    """Return the number of processes that fetch, parse an import or convert an export."""
    return settings.workers or get_default_process_count()


def get_default_process_count() -> int:
    """Return the number of worker processes to use when `workers` is not set."""
    return min(os.process_cpu_count() or 1, MAX_DEFAULT_PROCESSES)
