"""How every child process starts: it receives its configuration, then says that it is ready."""

import os
import socket
import sys
from contextlib import suppress

import msgspec

from dewline.errors import DewlineError
from dewline.ipc.channel import encode_frame, receive_frame
from dewline.ipc.protocol import decode_result, encode_error, encode_result


def send_config(child: socket.socket, config: object) -> None:
    """Send `config`. If `child` has exited, the parent finds out at its next read."""
    with suppress(ConnectionError):
        child.sendall(encode_frame(msgspec.msgpack.encode(config)))


def receive_config[Config](parent: socket.socket, config_type: type[Config]) -> Config:
    """Wait for the configuration. Exit the process if `parent` closes the socket instead."""
    if (message := receive_frame(parent)) is None:
        sys.exit()
    return msgspec.msgpack.decode(message, type=config_type)


def send_ready(parent: socket.socket, error: DewlineError | None = None) -> None:
    """Tell `parent` that this process has started, or with `error`, why it cannot."""
    with suppress(ConnectionError):
        parent.sendall(encode_frame(encode_error(error) if error else encode_result(os.getpid())))


def decode_ready(message: bytes | None) -> int | None:
    """Return the process ID in a child's first `message`, or None if the child has exited.

    Raise the child's error if it reported one.
    """
    return None if message is None else int(decode_result(message, int))
