"""Keeps the pages of local directory sources in step with their files.

Files never pass through the frontier or a spider, so nothing from the web can cause one to be read.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import batched, chain
from typing import TYPE_CHECKING

from dewline.frontier.frontier import Frontier
from dewline.ingest.pipeline import IngestPipeline
from dewline.model.messages import FetchRequest, FetchResult
from dewline.model.pages import Page, Priority
from dewline.model.reasons import Reason, Verdict
from dewline.model.settings import Settings
from dewline.model.sources import Source
from dewline.model.states import Role, State
from dewline.spider.launcher import get_worker_count
from dewline.store.data_directory import DataDirectory
from dewline.store.writer import CrawlDbWriter
from dewline.urls.local import url_to_path

if TYPE_CHECKING:
    from dewline.importer.local_files import DirectoryListing
    from dewline.spider.sandbox import Sandbox

BATCH_SIZE = 16  # files for each parser process
POLL_SECONDS = 2.0
MIN_SCAN_INTERVAL = 10.0
SCAN_INTERVAL_FACTOR = 20  # times the duration of the last listing


class DirectorySync:
    def __init__(
        self,
        data_directory: DataDirectory,
        settings: Settings,
        database: CrawlDbWriter,
        frontier: Frontier,
        ingest: IngestPipeline,
    ) -> None:
        self._data_directory, self._settings = data_directory, settings
        self._database, self._frontier, self._ingest = database, frontier, ingest
        self._scan_times: dict[int, float] = {}  # by source ID: when it is next due

    @property
    def has_unscanned_source(self) -> bool:
        """Whether some directory has yet to be scanned completely in this crawl."""
        return not self._frontier.scopes.local_sources.keys() <= self._scan_times.keys()

    async def run(
        self,
        counts: Counter[str],
        get_page_budget: Callable[[], int | None],
        on_progress: Callable[[], None],
    ) -> None:
        """Scan each directory now and then periodically, until cancelled.

        The outcomes are added to `counts`. No file is read while `get_page_budget` gives no pages.
        """
        while True:
            for source in self._get_due_sources():
                started_at = time.monotonic()
                from dewline.spider.sandbox import Sandbox

                with ExitStack() as stack:
                    sandboxes = [
                        stack.enter_context(closing(Sandbox(self._settings)))
                        for _ in range(get_worker_count(self._settings))
                    ]
                    changed_files = await self._scan_source(source)
                    scan_seconds = time.monotonic() - started_at
                    interval = max(SCAN_INTERVAL_FACTOR * scan_seconds, MIN_SCAN_INTERVAL)
                    while changed_files and source.id in self._frontier.scopes.sources:
                        if size := min(get_page_budget() or 0, BATCH_SIZE * len(sandboxes)):
                            batch, changed_files = changed_files[:size], changed_files[size:]
                            await self._import_files(source, batch, sandboxes, counts)
                            on_progress()
                        else:
                            await asyncio.sleep(0.1)
                if not self._is_synced(source):
                    self._database.set_meta(f"synced {source.id}", 1)
                self._scan_times[source.id] = time.monotonic() + interval
                on_progress()
            await asyncio.sleep(POLL_SECONDS)

    def _get_due_sources(self) -> list[Source]:
        now = time.monotonic()
        return [
            source
            for source in self._frontier.scopes.local_sources.values()
            if self._scan_times.get(source.id, 0) <= now
        ]

    def _is_synced(self, source: Source) -> bool:
        """Whether its first scan has ended. Only files that appear later are news for alerts."""
        return bool(self._database.get_meta(f"synced {source.id}"))

    async def _scan_source(self, source: Source) -> list[tuple[str, str]]:
        """Withdraw the deleted files, and return the URL and tag of each new or changed one."""
        from dewline.importer.local_files import list_directory

        root, data_path = url_to_path(source.url), self._data_directory.path.resolve()
        listing = await asyncio.to_thread(list_directory, root, data_path)
        self._record_errors(source, listing)
        changed_tags, unlisted_prefixes = dict(listing.tags), tuple(listing.errors)
        for index, page in enumerate(self._database.scan_prefix(source.url)):
            if page.url in changed_tags:
                if page.etag == changed_tags[page.url] and page.state is not State.QUEUED:
                    del changed_tags[page.url]
            elif page.state is not State.GONE and not page.url.startswith(unlisted_prefixes):
                result = FetchResult(0, time.time(), verdict=Verdict(Reason.FILE_DELETED))
                self._store_result(page, result, None)
            if index % 500 == 499:
                await asyncio.sleep(0)
        scopes = self._frontier.scopes
        return sorted(
            item for item in changed_tags.items() if not scopes.check_url(item[0], source)
        )

    def _record_errors(self, source: Source, listing: DirectoryListing) -> None:
        """Store the problem that `sources list` shows, detecting an unmounted volume too."""
        device_key, problem_key = f"device {source.id}", f"directory problem {source.id}"
        known_device = self._database.get_meta(device_key)
        if listing.tags and known_device != str(listing.device):
            self._database.set_meta(device_key, str(listing.device))
        elif not listing.tags and known_device not in (None, str(listing.device)):
            listing.errors.setdefault(source.url, "it is empty, and seems to be unmounted")
        problems = (
            f"{url_to_path(url)} cannot be listed: {why}" for url, why in listing.errors.items()
        )
        problem = next(problems, "").encode(errors="replace").decode()
        if problem != self._database.get_meta(problem_key, ""):
            self._database.set_meta(problem_key, problem)

    async def _import_files(
        self,
        source: Source,
        files: list[tuple[str, str]],
        sandboxes: list[Sandbox],
        counts: Counter[str],
    ) -> None:
        from dewline.importer.local_files import parse_file

        pages = [self._get_or_create_page(source, url) for url, _ in files]
        requests = [FetchRequest(page.id, page.url, Role.PAGE) for page in pages]
        max_size = self._settings.limits.body

        def parse_files(batch: tuple[FetchRequest, ...], sandbox: Sandbox) -> list[FetchResult]:
            return [parse_file(request, sandbox, max_size) for request in batch]

        jobs = zip(batched(requests, BATCH_SIZE, strict=False), sandboxes, strict=False)
        batches = await asyncio.gather(*(asyncio.to_thread(parse_files, *job) for job in jobs))
        results = chain.from_iterable(batches)
        for page, (_, tag), result in zip(pages, files, results, strict=True):
            if page.state is not State.OUT_OF_SCOPE:  # its source was removed meanwhile
                # A file that could not be opened is tried again, since chmod leaves the tag alone.
                outcome = self._store_result(page, result, tag if result.status else "unread")
                counts.update(("pages", outcome))

    def _get_or_create_page(self, source: Source, url: str) -> Page:
        page_id = self._frontier.add_url(
            url,
            source=source,
            role=Role.PAGE,
            via=None,
            priority=Priority.BACKLOG,
            backlog=not self._is_synced(source),
            now=time.time(),
            due=None,
        )
        page = self._database.get_page(page_id) if page_id else self._database.find_page(url)
        assert page
        self._ingest.discovery.access.on_page_added(page.id)
        return page

    def _store_result(self, page: Page, result: FetchResult, tag: str | None) -> str:
        """Store `result` with the file's `tag`, and return the name of the outcome."""
        outcome = self._ingest.process_import(page, result, time.time())
        page.etag = tag
        self._database.save_page(page)
        return outcome.name.lower()
