"""Adds sources through the writer, and reports which were new, updated or refused."""

from collections.abc import Callable

from msgspec import Struct

from dewline.model.blocklist import Blocklist
from dewline.model.settings import Settings
from dewline.model.sources import SourceRequest
from dewline.model.units import format_count
from dewline.reports.sources import SourceStatus, get_source_statuses
from dewline.sources.seeds import split_refused_requests
from dewline.store.data_directory import DataDirectory
from dewline.store.reader import CrawlDbReader
from dewline.writer.client import open_writer
from dewline.writer.commands import AddSources


class Added(Struct):
    sources: list[SourceStatus]  # new, updated and unchanged
    problems: list[str]  # URLs and lines of a list that could not be used
    new: int = 0
    updated: int = 0

    def describe(self) -> str:
        """Return a sentence such as "Added 2 sources; 1 updated; 3 already present."."""
        parts = [f"Added {format_count(self.new, 'source')}"]
        if self.updated:
            parts.append(f"{self.updated:,} updated")
        if unchanged := len(self.sources) - self.new - self.updated:
            parts.append(f"{unchanged:,} already present")
        return f"{'; '.join(parts)}."


def add_sources(
    data_directory: DataDirectory,
    settings: Settings,
    get_reader: Callable[[], CrawlDbReader],
    requests: list[SourceRequest],
    problems: list[str],
) -> Added:
    """Add the `requests` that are not blocked or too long, and append the rest to `problems`.

    `get_reader` is called only if the collection exists, which it may not before the first source.
    """
    exists = data_directory.exists()
    blocklist = Blocklist(get_reader().get_blocks() if exists else ())
    requests, refusals = split_refused_requests(requests, blocklist, settings.limits.url_length)
    if not requests:
        return Added([], problems + refusals)
    previous = {source.url: source for source in get_reader().get_sources()} if exists else {}
    with open_writer(data_directory, settings, update_index=True) as client:
        sources = client.execute(AddSources(requests))
    return Added(
        get_source_statuses(get_reader(), settings, sources),
        problems + refusals,
        new=sum(source.url not in previous for source in sources),
        updated=sum(previous.get(source.url, source) != source for source in sources),
    )
