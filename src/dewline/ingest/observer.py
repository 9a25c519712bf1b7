"""The events that ingestion reports to a higher layer. The `push` package implements them."""

from typing import Protocol

from dewline.model.document import Entry
from dewline.model.pages import Page


class ListingObserver(Protocol):
    def on_hub_declared(self, feed: Page, hub: str | None, topic: str) -> None:
        """`feed` was parsed. It names the WebSub `hub`, or none, for the URL `topic`."""

    def handle_changes_file(self, listing: Page, entries: list[Entry], now: float) -> None:
        """`listing` is a changes.xml that the operator added as a source."""

    def expedite_new_pages(self, listing: Page, last_page_id: int, now: float) -> None:
        """`listing` was fetched after a ping, and added the pages with IDs above `last_page_id`."""
