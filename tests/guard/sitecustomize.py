"""Blocks and logs every connection and DNS lookup that is not for loopback.

conftest.py puts this directory on PYTHONPATH, so every process that a test starts loads it too.
"""

import ipaddress
import os
import sys


def is_loopback(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        return host in (None, "", "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def audit_socket_event(event, args):
    if not event.startswith("socket."):
        return
    if event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = args[0]
    else:
        return
    if not is_loopback(host) and (log := os.environ.get("DEWLINE_TEST_VIOLATIONS")):
        with open(log, "a") as file:  # noqa: PTH123
            print(event, host, file=file)
        raise PermissionError(f"tests may not reach {host}")


sys.addaudithook(audit_socket_event)
