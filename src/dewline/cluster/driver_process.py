"""Starts and stops a child process that is connected to a Ray cluster.

Ray takes over the process that connects to it: it installs signal handlers, blocks for minutes on a
bad address, and exits when the head node stops. Only these child processes connect.
"""

import os
import signal
import socket
import subprocess
from contextlib import suppress
from importlib.util import find_spec
from typing import Literal
from urllib.parse import urlsplit

from dewline.errors import ClusterError, UsageError
from dewline.ipc.channel import receive_frame
from dewline.ipc.handshake import decode_ready, send_config
from dewline.ipc.process import spawn_module

LOCAL, AUTO = "local", "auto"

DEFAULT_PORT = 6379
PROBE_TIMEOUT = 4.0
EXIT_TIMEOUT = 15.0


class DriverProcess:
    """A driver process. The constructor waits until it is connected; closing `socket` stops it."""

    def __init__(
        self, service_name: Literal["spider_supervisor", "shard_manager"], address: str
    ) -> None:
        if find_spec("ray") is None:
            raise ClusterError(
                "A cluster needs Python 3.14 and Ray, an extra: pip install 'dewline[cluster]'"
            )
        self.address = address if address in (LOCAL, AUTO) else _probe_head_node(address)
        self._process, self.socket = spawn_module("dewline.cluster.driver", service_name)
        try:
            send_config(self.socket, self.address)
            if not decode_ready(receive_frame(self.socket)):
                raise ClusterError(_format_start_error(address))
        except BaseException:
            self.close()
            raise

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        self.socket.close()
        try:
            self._process.wait(EXIT_TIMEOUT)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)  # it leads its own process group
            self._process.wait()


def _parse_head_address(address: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.netloc == address and parts.username is None:
            parts.hostname.encode("idna")
            return parts.hostname, parts.port or DEFAULT_PORT
    raise UsageError(
        f"ray must be the head node's HOST:PORT, `{AUTO}` or `{LOCAL}`, not {address[:100]!r}"
    )


def _probe_head_node(address: str) -> str:
    """Check that `address` accepts a TCP connection, and return it as HOST:PORT."""
    host, port = _parse_head_address(address)
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    try:
        socket.create_connection((host, port), PROBE_TIMEOUT).close()
    except OSError as error:
        raise ClusterError(
            f"No Ray cluster answers at {address} ({error.strerror or error}). "
            "Start one there with `ray start --head`, or check the address and the firewall."
        ) from None
    return address


def _format_start_error(address: str) -> str:
    if address == LOCAL:
        return "Ray could not start a cluster on this machine."
    return (
        f"Could not join a Ray cluster at {address}. Check that this is the address that "
        f"`ray start --head` printed, and that this machine is one of its nodes: "
        f"`ray start --address={address} --num-cpus=0` makes it one."
    )
