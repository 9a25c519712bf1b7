"""DNS resolution that does not block the event loop."""

import asyncio
import socket
import threading
from contextlib import suppress

from dewline.urls.normalize import is_ip_address

MAX_CONCURRENT_LOOKUPS = 64


class Resolver:
    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(MAX_CONCURRENT_LOOKUPS)

    async def resolve(self, hostname: str) -> list[str]:
        """Return the IP addresses of `hostname`, sorted so that hosts that share them pick the
        same.
        """
        if is_ip_address(hostname):
            return [hostname]
        if hostname.endswith(".localhost"):  # RFC 6761: never ask a name server
            return ["127.0.0.1"]
        loop = asyncio.get_running_loop()
        results: asyncio.Queue[list[str]] = asyncio.Queue()

        def run_lookup() -> None:
            address_infos = []
            with suppress(OSError, UnicodeError):
                address_infos = socket.getaddrinfo(hostname, None, type=socket.SOCK_STREAM)
            with suppress(RuntimeError):  # the crawl ended first
                loop.call_soon_threadsafe(
                    results.put_nowait, sorted({str(f[4][0]) for f in address_infos})
                )

        async with self._slots:
            # An executor would make Ctrl-C wait for an unresponsive name server.
            threading.Thread(target=run_lookup, daemon=True).start()
            return await results.get()
