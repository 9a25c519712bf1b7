"""Executes commands in the collection's single writer.

If no crawler is running, the client takes the writer lock and executes the command itself.
Otherwise it sends the command to the crawler, which responds after it has committed.
"""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import cast

from dewline.errors import BusyError
from dewline.indexer.pipeline import update_derived_data
from dewline.indexer.process import IndexerProcess
from dewline.ipc.channel import encode_frame, receive_frame
from dewline.model.settings import Settings
from dewline.store.data_directory import DataDirectory
from dewline.store.lock import acquire_lock
from dewline.writer.command_socket import connect_to_crawler
from dewline.writer.commands import CODEC, Command
from dewline.writer.handlers import execute_command
from dewline.writer.session import WriterSession

LOCK_TIMEOUT = 30.0
LOCK_POLL_INTERVAL = 0.05


class WriterClient:
    """If it has to take the writer lock, it holds the lock until it is closed."""

    def __init__(self, data_directory: DataDirectory, settings: Settings) -> None:
        self._data_directory, self._settings = data_directory, settings
        self.session: WriterSession | None = None  # set once this process is the writer
        self._indexer: IndexerProcess | None = None

    @property
    def needs_indexing(self) -> bool:
        """True if the collection has pages, and no crawler is running that would index them."""
        return self.session is not None and self.session.database.seq > 0

    def execute[Result](self, command: Command[Result]) -> Result:
        """Execute and commit `command`. Raise BusyError if the lock is not free in LOCK_TIMEOUT."""
        deadline = time.monotonic() + LOCK_TIMEOUT
        while self.session is None:
            if session := _try_open_session(self._data_directory, self._settings):
                self.session = session
            elif response := self._send_command(command):
                return cast(Result, CODEC.decode_response(command, response))
            elif time.monotonic() > deadline:
                raise BusyError(f"Another command is still writing to {self._data_directory.path}")
            else:
                time.sleep(LOCK_POLL_INTERVAL)
        result = execute_command(self.session, command)
        self.session.commit()
        return result

    def start_indexing(self) -> None:
        """Have a child process index the commits so far, unless a crawler does."""
        if self._indexer:
            self._indexer.notify_commit(is_urgent=False)
        elif self.session and self.needs_indexing:
            self._indexer = IndexerProcess(self._data_directory, self._settings)
            # A bulk write rereads few rows, so a memory map would only grow with the file.
            self.session.database.db.execute("PRAGMA mmap_size = 0")

    def finish_indexing(self) -> None:
        """Index all commits, unless a crawler does."""
        if self._indexer:
            self._indexer.close_channel()
            self._indexer.wait()
        elif self.needs_indexing:
            update_derived_data(self._data_directory, self._settings)

    def close(self) -> None:
        if self._indexer:
            self._indexer.close_channel()
            self._indexer.kill()
        if self.session:
            self.session.close()

    def _send_command[Result](self, command: Command[Result]) -> bytes | None:
        """Return the crawler's response, or None if no crawler took the command."""
        if connection := connect_to_crawler(self._data_directory):
            with connection, suppress(ConnectionError):
                connection.sendall(encode_frame(CODEC.encode_request(command)))
                return receive_frame(connection)
        return None


@contextmanager
def open_writer(
    data_directory: DataDirectory, settings: Settings, *, update_index: bool = False
) -> Iterator[WriterClient]:
    """Yield a client. With `update_index`, index its changes afterwards unless a crawler will."""
    with closing(WriterClient(data_directory, settings)) as client:
        yield client
        if update_index:
            client.finish_indexing()


def open_session(data_directory: DataDirectory, settings: Settings) -> WriterSession:
    """Become the writer. Wait for a short command to finish, but not for a crawler."""
    deadline = time.monotonic() + LOCK_TIMEOUT
    while (session := _try_open_session(data_directory, settings)) is None:
        advice = f"in {data_directory.path}. Stop it first, or wait for it to finish."
        if connection := connect_to_crawler(data_directory):
            connection.close()
            raise BusyError(f"A crawler is already running {advice}")
        if time.monotonic() > deadline:
            raise BusyError(f"Another command is still writing {advice}")
        time.sleep(LOCK_POLL_INTERVAL)
    return session


def _try_open_session(data_directory: DataDirectory, settings: Settings) -> WriterSession | None:
    data_directory.exists()  # raises for a newer format, before anything is written
    lock_file = acquire_lock(data_directory, "writer", wait=False)
    return WriterSession(data_directory, settings, lock_file) if lock_file else None
