"""The facade's shared state: the data directory, its settings, readers and the writer client."""

import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING, Protocol, Self, cast

from dewline.errors import ClusterError
from dewline.model.settings import Settings
from dewline.store.data_directory import DataDirectory
from dewline.store.database import open_database
from dewline.store.reader import CrawlDbReader

if TYPE_CHECKING:
    from dewline.history.cached_pages import CachedPages
    from dewline.writer.client import WriterClient
    from dewline.writer.commands import Command


class _Closable(Protocol):
    def close(self) -> None: ...


class CollectionBase:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.data_directory = DataDirectory(path)
        needs_migration = (
            self.data_directory.needs_migration()
        )  # raises if the stored format is newer
        self.settings = self.data_directory.load_settings()
        if needs_migration:
            from dewline.store.migration import migrate_collection

            migrate_collection(self.data_directory, self._rebuild_after_migration)

    @property
    def settings(self) -> Settings:
        return self._settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        self._settings = settings
        # Readers hold the settings. They are dropped unclosed, as other threads may be using them.
        self._readers: dict[tuple[int, str], _Closable] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._readers:
            self._readers.popitem()[1].close()

    def create(self) -> None:
        """Create an empty collection, unless one exists."""
        if not self.data_directory.exists():
            from dewline.writer.commands import AddSources

            with self._open_writer() as client:
                client.execute(AddSources([]))

    def _rebuild_after_migration(self) -> None:
        from dewline.indexer.pipeline import update_derived_data

        with suppress(ClusterError):  # the next crawl on the cluster builds it instead
            update_derived_data(self.data_directory, self.settings, rebuild=True)

    @property
    def _reader(self) -> CrawlDbReader:
        return self._get_reader(
            "database", lambda: CrawlDbReader(open_database(self.data_directory))
        )

    @property
    def _cached_pages(self) -> "CachedPages":
        from dewline.history.cached_pages import CachedPages

        reader = self._reader
        return self._get_reader(
            "cached pages", lambda: CachedPages(self.data_directory, self.settings, reader)
        )

    def _get_reader[Reader: _Closable](self, name: str, factory: Callable[[], Reader]) -> Reader:
        """Return this thread's reader called `name`, creating it with `factory` on first use."""
        key = threading.get_ident(), name
        if key not in self._readers:
            self._readers[key] = factory()
        return cast(Reader, self._readers[key])

    def _open_writer(self, *, update_index: bool = False) -> AbstractContextManager[WriterClient]:
        from dewline.writer.client import open_writer

        return open_writer(self.data_directory, self.settings, update_index=update_index)

    def _execute_command[Result](self, command: Command[Result]) -> Result:
        """Execute `command` on a collection that must already exist."""
        self.data_directory.require_collection()
        with self._open_writer() as client:
            return client.execute(command)
