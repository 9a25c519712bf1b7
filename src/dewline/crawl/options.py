"""The arguments of one crawl, other than its settings."""

from collections.abc import Callable
from dataclasses import dataclass

from dewline.errors import UsageError
from dewline.model.settings import Settings
from dewline.model.sources import SourceRequest
from dewline.store.crawl_status import CrawlStatus


@dataclass(frozen=True, kw_only=True)
class CrawlOptions:
    sources: list[SourceRequest]  # to add or update before the crawl
    source_defaults: SourceRequest  # applied to every source if `sources` is empty
    seed_problems: list[str]  # the seed list lines that could not be used
    recheck: bool = False
    forever: bool = False
    max_pages: int | None = None
    max_time: float | None = None
    progress: Callable[[CrawlStatus], None] | None = None
    stop_when: Callable[[], bool] | None = None


def require_contact(settings: Settings) -> None:
    """Raise UsageError unless `settings` has the contact URL that a web-wide scope needs."""
    if not settings.contact:
        raise UsageError(
            "--scope web visits other people's sites, so it needs --contact URL: "
            "a page that tells their owners who is crawling and how to reach you"
        )
