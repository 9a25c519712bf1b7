"""Decides whether derived data (index, link graph, trends) belongs to the crawl database."""

from typing import NamedTuple

from dewline.store.reader import CrawlDbReader


class LogPosition(NamedTuple):
    """The end of one collection's change log."""

    collection: str
    cursor: int

    def includes(self, collection: object, cursor: int) -> bool:
        """Return whether data derived from the log of `collection`, up to `cursor`, is valid.

        It is not if it came from another collection, or if it is ahead of this log, as after a
        backup was restored. Invalid data must be rebuilt.
        """
        return collection == self.collection and cursor <= self.cursor


def get_log_position(crawl_db: CrawlDbReader) -> LogPosition:
    return LogPosition(crawl_db.get_meta("collection"), crawl_db.get_last_sequence_number())
