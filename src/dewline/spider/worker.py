"""A local spider process: it reads leases from its socket and writes results to it.

Its arguments are the socket descriptors of further spiders. It forks those after its imports, which
take as long as crawling 300 pages.
"""

import gc

gc.disable()  # imports create no cyclic garbage, so collecting is wasted work

# ruff: noqa: E402
import os
import socket
import sys

import msgspec
import uvloop

from dewline.ipc.channel import Channel
from dewline.ipc.handshake import receive_config, send_ready
from dewline.ipc.process import get_parent_socket
from dewline.model.messages import SpiderCommand
from dewline.model.settings import Settings
from dewline.spider.spider import Spider


async def serve(connection: socket.socket, settings: Settings) -> None:
    channel = await Channel.open(connection)
    encode, decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(SpiderCommand).decode
    spider = Spider(settings, lambda messages: channel.send(encode(messages)))
    while command := await channel.receive():
        spider.handle_command(decode(command))
    await spider.close()


def fork_workers() -> socket.socket:
    """Fork one process per extra socket, and return the calling process's own socket."""
    sockets = [
        get_parent_socket(),
        *(socket.socket(fileno=int(descriptor)) for descriptor in sys.argv[1:]),
    ]
    own_socket = next((other for other in sockets[1:] if os.fork() == 0), sockets[0])
    duplicate = own_socket.dup()
    for connection in sockets:
        connection.close()
    os.open(os.devnull, os.O_RDONLY)  # occupies file descriptor 0
    return duplicate


if __name__ == "__main__":
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    parent = fork_workers()
    config = receive_config(parent, Settings)
    send_ready(parent)
    uvloop.run(serve(parent, config))
    os._exit(0)
