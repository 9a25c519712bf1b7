"""The result of a crawl run."""

from datetime import datetime

from msgspec import Struct

INTERRUPTED = "it was interrupted"
STOP_REQUESTED = "its caller asked it to"


class LeftAlone(Struct):
    """A host whose queued URLs were not fetched because it is backed off until `until`."""

    host: str
    until: datetime
    reason: str


class CrawlSummary(Struct):
    seconds: float
    requests: int
    pages: int  # fetched in this run
    new: int
    changed: int
    unchanged: int
    errors: int
    indexed: int  # in the whole collection
    queued: int
    stopped: str | None  # why the run ended early
    left: list[LeftAlone]
    problems: list[str] = []  # errors in the sources or the seed lists
    hints: list[str] = []  # start URLs whose scope leaves out most of their links
    withheld: dict[str, int] = {}  # URLs that this run kept out of the index, by state
    removed: dict[str, int] = {}  # pages that left the index in this run, by their new state
    rendered: int = 0  # pages whose scripts were run in a browser
