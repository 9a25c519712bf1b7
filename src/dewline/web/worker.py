"""The web process. It receives a listening socket and a `WebConfig`, and exits with its parent."""

import asyncio
import gc
import socket

import uvicorn
import uvloop

import dewline
from dewline.ipc.handshake import receive_config, send_ready
from dewline.ipc.process import get_parent_socket
from dewline.web.app import create_app
from dewline.web.process import WebConfig
from dewline.web.proxies import apply_proxy_headers


async def serve(parent: socket.socket, listener: socket.socket, config: WebConfig) -> None:
    server_config = uvicorn.Config(
        apply_proxy_headers(create_app(dewline.open(config.data), config)),
        proxy_headers=False,
        http="h11",  # h11 limits the size of the request headers.
        ws="none",
        log_level="error",
        access_log=False,  # It would tie queries to visitors' IP addresses.
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    server, loop = uvicorn.Server(server_config), asyncio.get_running_loop()

    def on_parent_exit() -> None:
        loop.remove_reader(parent)
        server.should_exit = True

    send_ready(parent)
    loop.add_reader(parent, on_parent_exit)
    gc.freeze()
    await server.serve([listener])


def main() -> None:
    parent = get_parent_socket()
    _, descriptors, *_ = socket.recv_fds(parent, 1, 1)
    if descriptors:
        config = receive_config(parent, WebConfig)
        uvloop.run(serve(parent, socket.socket(fileno=descriptors[0]), config))


if __name__ == "__main__":
    main()
