"""Starts child processes, each connected to its parent by a socket."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
CHILD_ENVIRONMENT = {
    # glibc would return each page's DOM memory to the kernel and fault it in again for the next.
    "MALLOC_MMAP_THRESHOLD_": "8000000",
    "MALLOC_TRIM_THRESHOLD_": "16000000",
    "OPENBLAS_NUM_THREADS": "1",  # its idle threads busy-wait
}


def spawn_module(
    module: str, *arguments: str, inherit: Sequence[int] = ()
) -> tuple[subprocess.Popen[bytes], socket.socket]:
    """Run `module` with a socket as its stdin. The child exits when the socket is closed."""
    parent_end, child_end = create_socket_pair()
    # Ctrl-C reaches the whole process group. The child inherits this mask, so only we handle it.
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        with child_end:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", module, *arguments],
                stdin=child_end.fileno(),
                stdout=subprocess.DEVNULL,
                pass_fds=inherit,
                env=CHILD_ENVIRONMENT | dict(os.environ),
            ), parent_end
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def create_socket_pair() -> tuple[socket.socket, socket.socket]:
    parent_end, child_end = socket.socketpair()
    child_end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 22)
    return parent_end, child_end


def get_parent_socket() -> socket.socket:
    return socket.socket(fileno=0)
