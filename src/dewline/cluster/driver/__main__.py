"""Entry point of a Ray driver process: connect to the cluster and serve the parent process."""

import logging
import os
import re
import secrets
import select
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
import traceback
from contextlib import ExitStack, suppress
from importlib import import_module

from dewline.cluster.driver_process import AUTO, LOCAL
from dewline.errors import ClusterError
from dewline.ipc.handshake import receive_config, send_ready
from dewline.ipc.process import get_parent_socket

CONNECT_TIMEOUT = 15.0
OBJECT_STORE_BYTES = 200_000_000  # only large batches of fetch results use the object store


def main(service_name: str) -> None:
    """Run the driver module `service_name` against the cluster that the parent names.

    Ray reads its environment variables at import time, so it is imported only after they are set.
    """
    os.setsid()  # the parent handles Ctrl-C and then closes the socket
    signal.pthread_sigmask(signal.SIG_SETMASK, ())  # Ray's processes would inherit the mask
    os.chdir("/")  # Ray puts this directory on every worker's import path
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    parent, exit_code = get_parent_socket(), 0
    address = receive_config(parent, str)
    with ExitStack() as stack, suppress(ConnectionError):
        try:
            if address == LOCAL:
                _start_local_cluster(stack)
            else:
                _join_cluster(address, parent)
            serve = import_module(f"dewline.cluster.driver.{service_name}").serve
            send_ready(parent)
            serve(parent)
        except ClusterError as error:
            send_ready(parent, error)
        except ConnectionError:
            raise
        except Exception:
            traceback.print_exc()
            exit_code = 1
    os._exit(exit_code)  # Ray's exit handlers would wait for a head node that may be gone


def _start_local_cluster(stack: ExitStack) -> None:
    """Start a cluster that listens only on loopback and requires a random token."""
    os.environ |= {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_worker_niceness": "0",  # same priority as local spiders; Ray's default is 15
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    import ray

    temp_directory = tempfile.mkdtemp(prefix="dewline-", dir="/tmp")  # sockets need a short path
    stack.callback(shutil.rmtree, temp_directory, ignore_errors=True)
    stack.callback(ray.shutdown, wait_for_processes=True)
    try:
        ray.init(
            LOCAL,
            include_dashboard=False,
            object_store_memory=OBJECT_STORE_BYTES,
            logging_level=logging.CRITICAL,
            log_to_driver=False,
            _temp_dir=temp_directory,
            _node_name=socket.gethostname(),
        )
    except Exception as error:
        raise ClusterError(f"Ray could not start a cluster on this machine: {error}") from None


def _join_cluster(address: str, parent: socket.socket) -> None:
    import ray

    connect_finished = threading.Event()
    threading.Thread(
        target=_exit_on_connect_timeout, args=[parent, connect_finished], daemon=True
    ).start()
    try:
        ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False)
    except Exception as error:
        raise ClusterError(_format_connect_error(error, address)) from None
    finally:
        connect_finished.set()


def _exit_on_connect_timeout(parent: socket.socket, connect_finished: threading.Event) -> None:
    """Exit after CONNECT_TIMEOUT, or when `parent` closes; `ray.init` would retry for minutes."""
    deadline = time.monotonic() + CONNECT_TIMEOUT
    while not connect_finished.wait(0.1):
        parent_closed = select.select([parent], [], [], 0)[0]
        if (parent_closed or time.monotonic() > deadline) and not connect_finished.is_set():
            os._exit(1)


def _format_connect_error(error: Exception, address: str) -> str:
    from ray.exceptions import AuthenticationError

    versions = re.findall(r"Ray: (\S+)\s+Python: (\S+)", str(error))
    if len(versions) == 2:
        cluster_version, local_version = (
            f"Ray {ray} on Python {python}" for ray, python in versions
        )
        return (
            f"The cluster at {address} runs {cluster_version}, but this is {local_version}. "
            "They must be the same."
        )
    if isinstance(error, AuthenticationError):
        return (
            f"The Ray cluster at {address} requires a token. Set RAY_AUTH_MODE=token, and put the "
            "token in ~/.ray/auth_token or RAY_AUTH_TOKEN."
        )
    if address == AUTO:
        return "No Ray node runs on this machine. Start one with `ray start`, or give an address."
    return (
        f"Could not join the Ray cluster at {address} ({error.__cause__ or error}). This machine "
        f"must be one of its nodes: `ray start --address={address} --num-cpus=0` makes it one."
    )


if __name__ == "__main__":
    main(sys.argv[1])
