"""Results of the commands in this package."""

from msgspec import Struct


class RecrawlResult(Struct):
    pages: int  # made due
    delays: list[str]  # one sentence for each host that is paused or backed off
