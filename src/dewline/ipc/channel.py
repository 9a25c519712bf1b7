"""Length-prefixed messages over a socket."""

import socket
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import asyncio


def encode_frame(message: bytes) -> bytes:
    return len(message).to_bytes(4) + message


def receive_frame(connection: socket.socket) -> bytes | None:
    """Block until one message arrives. Return None once the peer has closed `connection`."""
    size = _receive_exactly(connection, 4)
    return size and _receive_exactly(connection, int.from_bytes(size))


def _receive_exactly(connection: socket.socket, size: int) -> bytes | None:
    data = bytearray()
    while len(data) < size:
        try:
            chunk = connection.recv(size - len(data))
        except ConnectionError:
            return None
        if not chunk:
            return None
        data += chunk
    return bytes(data)


class Channel:
    """Length-prefixed messages over asyncio streams."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    @classmethod
    async def open(cls, connection: socket.socket) -> Channel:
        import asyncio  # slow to import, and several child processes have no event loop

        return cls(*await asyncio.open_unix_connection(sock=connection, limit=1 << 20))

    def send(self, message: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(encode_frame(message))

    async def receive(self) -> bytes | None:
        try:
            size = int.from_bytes(await self._reader.readexactly(4))
            return await self._reader.readexactly(size)
        except EOFError, ConnectionError:
            return None

    def close(self) -> None:
        self._writer.close()
