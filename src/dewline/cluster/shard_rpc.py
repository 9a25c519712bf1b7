"""RPC to the shard driver. A process has one driver per cluster, and one client per thread."""

import atexit
import socket
import threading
import time
from typing import Any, cast

from dewline.cluster.driver_process import DriverProcess
from dewline.cluster.shard_protocol import DRIVER_CODEC, DriverRequest
from dewline.errors import ClusterError
from dewline.ipc.channel import encode_frame, receive_frame

RECONNECT_DELAY = 10.0
TIMEOUT_MARGIN = 5.0  # seconds added to the driver's own timeout for shard calls

_drivers_lock = threading.Lock()
# By address. They last as long as this process, because connecting takes seconds.
_drivers: dict[str, DriverProcess] = {}
_connect_failures: dict[str, tuple[float, str]] = {}


class ShardRpcClient:
    """A connection to the shard driver. It connects on first use and again after a failure."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._socket: socket.socket | None = None

    def execute[Result](self, request: DriverRequest[Result]) -> Result:
        self.send_request(request)
        return self.receive_response(request)

    def send_request(self, request: DriverRequest[Any]) -> None:
        """Send `request` without waiting. Call `receive_response` before the next one."""
        try:
            self._socket = connection = self._socket or self._open_connection()
            connection.settimeout(request.timeout + TIMEOUT_MARGIN)
            connection.sendall(encode_frame(DRIVER_CODEC.encode_request(request)))
        except OSError:
            raise self._close_with_error() from None

    def receive_response[Result](self, request: DriverRequest[Result]) -> Result:
        # An interrupted read leaves the socket unusable, so it is put back only afterwards.
        connection, self._socket = self._socket, None
        assert connection
        try:
            response = receive_frame(connection)
        except OSError:
            response = None
        self._socket = connection
        if response is None:
            raise self._close_with_error()
        return cast(Result, DRIVER_CODEC.decode_response(request, response))

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None

    def _open_connection(self) -> socket.socket:
        with _drivers_lock:
            driver = _get_driver(self.address)
            client_socket, driver_socket = socket.socketpair()
            with driver_socket:
                socket.send_fds(driver.socket, [b"+"], [driver_socket.fileno()])
        return client_socket

    def _close_with_error(self) -> ClusterError:
        self.close()
        return ClusterError(f"The Ray cluster at {self.address} has stopped answering.")


def _get_driver(address: str) -> DriverProcess:
    if driver := _drivers.get(address):
        if driver.is_alive:
            return driver
        _drivers.pop(address).close()
    retry_at, reason = _connect_failures.get(address, (0.0, ""))
    if time.monotonic() < retry_at:  # otherwise every waiting thread would retry in turn
        raise ClusterError(reason)
    try:
        _drivers[address] = DriverProcess("shard_manager", address)
    except ClusterError as error:
        _connect_failures[address] = time.monotonic() + RECONNECT_DELAY, str(error)
        raise
    return _drivers[address]


@atexit.register
def _close_drivers() -> None:
    for driver in _drivers.values():
        driver.close()
