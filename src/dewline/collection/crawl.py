"""Facade methods for crawling, importing and crawl control."""

import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from dewline.collection.arguments import (
    Duration,
    File,
    Locations,
    Seeds,
    Strings,
    to_locations,
    to_patterns,
    to_seed_lists,
)
from dewline.collection.base import CollectionBase
from dewline.model.blocklist import parse_block_target
from dewline.model.settings import Scope, Settings
from dewline.model.units import parse_duration
from dewline.urls.normalize import parse_user_url

if TYPE_CHECKING:
    from dewline.crawl.summary import CrawlSummary
    from dewline.importer.models import Imported, ImportItem
    from dewline.reports.explain import Explanation
    from dewline.reports.status import Freshness, HostStatus, Minute, Status
    from dewline.sources.models import RecrawlResult
    from dewline.store.crawl_status import CrawlStatus


class Blocked(Struct):
    target: str
    pages: int  # withdrawn, or restored


class CrawlMethods(CollectionBase):
    def crawl(
        self,
        urls: Locations = (),
        *,
        seeds: Seeds = (),
        scope: Scope | None = None,
        include: Strings | None = None,
        exclude: Strings | None = None,
        recheck: bool = False,
        max_pages: int | None = None,
        max_time: Duration | None = None,
        forever: bool = False,
        progress: Callable[["CrawlStatus"], None] | None = None,
        stop_when: Callable[[], bool] | None = None,
        **options: object,
    ) -> "CrawlSummary":
        """Add sources, fetch all that is due, and index it. Call again to resume.

        `options` are settings for this crawl alone, such as `delay=0` or `workers=4`. `scope`,
        `include` and `exclude` stay with the sources named, or with all if none is. `stop_when`
        is polled about twice a second, and ends the crawl when it returns true.
        """
        from dewline.crawl.launcher import launch_crawl
        from dewline.crawl.options import CrawlOptions
        from dewline.sources.seeds import build_source_defaults, build_source_requests

        settings = self.settings.with_overrides(**options)
        defaults = build_source_defaults(
            scope=scope, include=to_patterns(include), exclude=to_patterns(exclude)
        )
        requests, problems = build_source_requests(
            to_locations(urls), to_seed_lists(seeds), defaults
        )
        crawl_options = CrawlOptions(
            sources=requests,
            source_defaults=defaults,
            seed_problems=problems,
            recheck=recheck,
            forever=forever,
            max_pages=max_pages,
            max_time=None if max_time is None else parse_duration(max_time),
            progress=progress,
            stop_when=stop_when,
        )
        return launch_crawl(self.data_directory, settings, crawl_options)

    def validate_settings(self, settings: Settings) -> None:
        """Raise DewlineError if a crawl of this collection could not start with `settings`."""
        from dewline.crawl.options import require_contact
        from dewline.fetch.validation import validate_settings
        from dewline.frontier.scope import ScopeIndex

        validate_settings(settings)
        if ScopeIndex(self._reader.get_sources(), settings).has_web_scope:
            require_contact(settings)

    def import_(self, files: File | Iterable[File]) -> "Imported":
        """Import WARC and JSON Lines `files`, plain or gzipped. Invalid lines are reported."""
        from dewline.importer.files import import_files
        from dewline.writer.commands import ImportBatch, ImportTerms

        paths = [
            Path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)
        ]
        with self._open_writer(update_index=True) as client:

            def submit_batch(items: "list[ImportItem]") -> "Imported":
                client.start_indexing()  # of the earlier batches, so not in a small import
                return client.execute(ImportBatch(items))

            return import_files(
                paths, self.settings, lambda terms: client.execute(ImportTerms(terms)), submit_batch
            )

    def block(self, target: str) -> Blocked:
        """Stop crawling a host or a URL prefix now, and withdraw its pages."""
        from dewline.writer.commands import BlockTarget

        target = parse_block_target(target)
        with self._open_writer() as client:
            return Blocked(target, client.execute(BlockTarget(target)))

    def unblock(self, target: str) -> Blocked:
        from dewline.writer.commands import UnblockTarget

        target = parse_block_target(target)
        self.data_directory.require_collection()
        with self._open_writer(update_index=True) as client:
            return Blocked(target, client.execute(UnblockTarget(target)))

    def pause(self, host: str, *, paused: bool = True) -> None:
        """Stop or resume requests to `host`. Its pages stay in the index."""
        from dewline.writer.commands import PauseHost

        self._execute_command(PauseHost(parse_user_url(host), paused=paused))

    def recrawl(self, prefix: str) -> int:
        """Make the pages under `prefix`, or of the source `prefix`, due now, and count them."""
        return self.schedule_recrawl(prefix).pages

    def schedule_recrawl(self, prefix: str) -> "RecrawlResult":
        """Like `recrawl`, but also report the hosts on which the pages will have to wait."""
        from dewline.writer.commands import RecrawlPrefix

        return self._execute_command(RecrawlPrefix(parse_user_url(prefix)))

    def explain(self, url: str, *, private: bool = True) -> "Explanation":
        """Why a URL is or is not in the index, and when it is next due."""
        from dewline.reports.explain import explain_url
        from dewline.reports.redaction import redact_private_urls

        found = explain_url(self._reader, self.settings, self._reader.resolve_user_url(url))
        return found if private else redact_private_urls(self._reader, self.settings, found)

    def status(self) -> "Status":
        from dewline.reports.status import get_status

        return get_status(self.data_directory, self._reader)

    def hosts(
        self, *, limit: int = 100, offset: int = 0, containing: str = ""
    ) -> list["HostStatus"]:
        """List each host's crawl delay and back-off, failing hosts first."""
        from dewline.reports.status import list_hosts

        return list_hosts(self._reader, limit, offset, containing)

    def activity(self, window: Duration = "24h") -> list["Minute"]:
        """Return the crawl's counters for each minute of `window`."""
        from dewline.reports.status import get_activity

        return get_activity(self._reader, time.time() - parse_duration(window))

    def freshness(self) -> "Freshness":
        """How long ago the indexed pages were last checked."""
        from dewline.reports.status import estimate_freshness

        return estimate_freshness(self._reader)

    def rebuild(self) -> int:
        """Rebuild the index, link graph and charts, and return the number of indexed pages."""
        from dewline.writer.operations import rebuild_derived_data

        self.close()
        rebuild_derived_data(self.data_directory, self.settings)
        return self.status().indexed
