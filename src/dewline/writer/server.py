"""Executes the commands that other processes send to a running crawler."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from typing import Any

from dewline.errors import DewlineError
from dewline.ipc.channel import Channel
from dewline.ipc.protocol import encode_error, encode_result
from dewline.writer.command_socket import bind_command_socket
from dewline.writer.commands import CODEC, Command
from dewline.writer.handlers import execute_command
from dewline.writer.session import WriterSession


class CommandServer:
    """Calls `commit` after each command, and `abort` if one fails after a partial write."""

    def __init__(
        self,
        session: WriterSession,
        commit: Callable[[], None],
        abort: Callable[[BaseException], None],
    ) -> None:
        self._session, self._commit, self._abort = session, commit, abort

    @asynccontextmanager
    async def listen(self) -> AsyncIterator[None]:
        with (
            bind_command_socket(self._session.data_directory) as listener,
            closing(await asyncio.start_unix_server(self._serve_client, sock=listener.dup())),
        ):
            yield

    async def _serve_client(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        with closing(Channel(reader, writer)) as channel:
            # Without a response, the client retries and becomes the writer itself.
            if (request := await channel.receive()) and self._session.run_state.is_crawling:
                try:
                    channel.send(
                        encode_result(self._execute_command(CODEC.decode_request(request)))
                    )
                except DewlineError as error:
                    channel.send(encode_error(error))
                with suppress(ConnectionError):
                    await writer.drain()

    def _execute_command(self, command: Command[Any]) -> object:
        db = self._session.database.db
        change_count = db.total_changes
        try:
            result = execute_command(self._session, command)
            self._commit()
        except DewlineError:
            raise
        except Exception as error:
            if db.total_changes != change_count:
                self._abort(error)
            raise DewlineError(
                f"The running crawler failed to execute {type(command).__name__}: {error!r}"
            ) from error
        return result
