"""Measures how long a response waited in its socket before it was read. Only Linux tells.

A busy spider reads late, and the crawl delay would multiply that lag if it counted as the server's
response time.
"""

import socket
import struct
import sys
import time
from contextlib import suppress

_LAST_DATA_RECEIVED = struct.Struct("52xI")  # tcpi_last_data_recv in tcp_info, in milliseconds
_CLOCK_MONOTONIC_COARSE = 6  # its resolution is that of tcp_info


def measure_read_lag(descriptor: int, peer_ip: str, local_port: int, max_lag: float) -> float:
    """Return a lower bound of the seconds since the socket `descriptor` last received data.

    Return 0 if that exceeds `max_lag`, or if `descriptor` is no longer the connection from
    `local_port` to `peer_ip`.
    """
    lag = 0.0
    if sys.platform == "linux" and max_lag > (tick := time.clock_getres(_CLOCK_MONOTONIC_COARSE)):
        family = socket.AF_INET6 if ":" in peer_ip else socket.AF_INET
        with suppress(OSError), socket.fromfd(descriptor, family, socket.SOCK_STREAM) as tcp:
            info = tcp.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _LAST_DATA_RECEIVED.size)
            if (tcp.getpeername()[0], tcp.getsockname()[1]) == (peer_ip, local_port):
                lag = _LAST_DATA_RECEIVED.unpack(info)[0] / 1000 - tick
    return lag if 0 < lag < max_lag else 0.0
