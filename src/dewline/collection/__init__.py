"""The public facade. The CLI, the HTTP API and MCP delegate to it.

Each module holds the methods of one topic and imports its implementation on first call, to keep
start-up fast.
"""

from dewline.collection.alerts import AlertMethods
from dewline.collection.crawl import CrawlMethods
from dewline.collection.history import HistoryMethods
from dewline.collection.push import PushMethods
from dewline.collection.reports import ReportMethods
from dewline.collection.search import SearchMethods
from dewline.collection.sources import SourceMethods


class Collection(
    CrawlMethods,
    SourceMethods,
    SearchMethods,
    HistoryMethods,
    PushMethods,
    AlertMethods,
    ReportMethods,
):
    """A data directory of crawled pages. Its methods mirror the commands and are thread-safe."""
