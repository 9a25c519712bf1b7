"""The stage between the spiders and ingest, where a page waits while it is rendered."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from math import inf
from typing import NamedTuple

from dewline.crawl.rendering.client import RenderClient
from dewline.crawl.rendering.loader import ResourceLoader
from dewline.crawl.rendering.policy import RenderPolicy
from dewline.crawl.rendering.renderer import PageRenderer
from dewline.crawl.rendering.store import DependencyStore
from dewline.freshness.changes.detector import Outcome
from dewline.frontier.frontier import Frontier
from dewline.frontier.hosts import Host
from dewline.model.messages import FetchRequest, FetchResult
from dewline.model.pages import Page, Priority
from dewline.model.rendering import RenderHint
from dewline.model.settings import Settings
from dewline.model.states import State
from dewline.render.executable import BrowserUnavailableError, find_browser
from dewline.render.resources import format_head
from dewline.store.warc.records import build_render_source
from dewline.store.warc.writer import WarcWriter
from dewline.store.writer import CrawlDbWriter
from dewline.urls.normalize import normalize_url

MAX_PENDING_PER_HOST = 16  # without a crawl delay; with one, a page at a time
MAX_TRACKED_SOURCES = 50_000
# In `meta`, 1 if pages were left unrendered because rendering was off or there was no browser.
UNRENDERED_KEY = "has_unrendered_pages"


class Continuation(NamedTuple):
    """What the dispatcher does with a page that leaves the stage."""

    ingest: Callable[[FetchResult], Outcome]
    requeue: Callable[[bool], None]  # the argument tells whether a spider crashed


class RenderStage:
    """Calls `on_progress` when the event loop has new work, and `on_error` for a bug."""

    def __init__(
        self,
        settings: Settings,
        database: CrawlDbWriter,
        warc_writer: WarcWriter,
        frontier: Frontier,
        client: RenderClient,
        on_progress: Callable[[], None],
        on_error: Callable[[BaseException], None],
    ) -> None:
        self._database, self._warc_writer, self._frontier = database, warc_writer, frontier
        self._on_progress, self._on_error = on_progress, on_error
        self._policy, self._store = (
            RenderPolicy(settings, database.db),
            DependencyStore(database.db),
        )
        self.loader = ResourceLoader(settings, frontier, on_progress)
        self.renderer = PageRenderer(settings.limits, client, self.loader, self._policy)
        self._tasks: set[asyncio.Task[None]] = set()
        self._pending_counts: Counter[Host] = Counter()
        self._held_hosts: set[Host] = set()
        self._archived_sources: set[tuple[str, int]] = set()  # URL and digest
        self._settings = settings
        self.rendered_count = 0

    @property
    def pending_count(self) -> int:
        return len(self._tasks)

    def limit_page_count(self, host: Host, max_count: int) -> int:
        """Return how many more pages of `host` to fetch, at most `max_count`.

        If that is 0, `host` makes only auxiliary requests until a page leaves the stage.
        """
        if pending_count := self._pending_counts[host]:
            max_count = min(
                max_count, (1 if host.delay_state.delay else MAX_PENDING_PER_HOST) - pending_count
            )
        if max_count <= 0:
            host.due, host.urgent = inf, False
            self._held_hosts.add(host)
        return max(max_count, 0)

    def prepare_request(self, page: Page, request: FetchRequest, now: float) -> None:
        """Set the render hint of `request`."""
        request.render = self._policy.get_hint(page, now)
        if request.render is RenderHint.NEVER or page.version is None:
            return
        if (dependencies := self._store.get_dependencies(page)) is not None:
            request.render = RenderHint.ALWAYS if dependencies else request.render
        elif request.render is RenderHint.ALWAYS:  # its copy was stored without rendering
            request.digest = request.etag = request.last_modified = None

    def needs_page(self, page: Page, request: FetchRequest, result: FetchResult) -> bool:
        """Return whether `result` must pass through `submit` before it is ingested."""
        if result.is_unchanged:
            return request.render is RenderHint.ALWAYS and bool(self._store.get_dependencies(page))
        return result.resource is not None

    def on_static_result(self, page: Page, request: FetchRequest, result: FetchResult) -> None:
        """Record that `result` is ingested without rendering."""
        if result.parsed_page and not result.parsed_page.interstitial:
            if request.render is RenderHint.ALWAYS:
                self._store.save_dependencies(
                    page, []
                )  # so that its next request is conditional again
            else:
                self._store.delete_dependencies(page)

    def submit(
        self, host: Host, page: Page, request: FetchRequest, result: FetchResult, then: Continuation
    ) -> None:
        if result.is_unchanged:
            coroutine = self._revalidate_page(host, page, result, then)
        else:
            coroutine = self._render_page(host, page, request, result, then)
        self._pending_counts[host] += 1
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(partial(self._on_task_done, host))

    def retry_unrendered_pages(self, now: float) -> None:
        """Make the pages that need scripts due, if an earlier crawl could not render them."""
        database, is_enabled = self._database, self._settings.render != "never"
        has_unrendered_pages = database.get_meta(UNRENDERED_KEY, 1)
        if (
            is_enabled
            and has_unrendered_pages
            and database.get_state_counts().get(State.NEEDS_JAVASCRIPT)
        ):
            try:
                find_browser(self._settings.browser)
            except BrowserUnavailableError:
                return
            for page in database.scan_pages("state = 'needs-javascript' AND due NOT NULL"):
                self._frontier.make_due(page, now, Priority.BACKLOG)
        database.set_meta(UNRENDERED_KEY, int(not is_enabled))

    def list_problems(self) -> list[str]:
        """Return what the crawl's summary says about rendering."""
        if not (count := self.renderer.unrendered_count):
            return []
        pages = "1 page needs" if count == 1 else f"{count:,} pages need"
        return [f"{pages} a browser to run scripts: {self.renderer.install_advice}"]

    def close(self) -> None:
        """Abandon the pending pages, which stay due."""
        for task in self._tasks:
            task.cancel()

    async def _revalidate_page(
        self, host: Host, page: Page, result: FetchResult, then: Continuation
    ) -> None:
        if await self.renderer.has_changed_dependency(
            host, page, self._store.get_dependencies(page) or []
        ):
            page.invalidate_digest()  # the shell is fetched again, this time with its body
            self._database.save_page(page)
            then.requeue(False)
        else:
            result.fetched_at, result.max_age = time.time(), None
            then.ingest(result)

    async def _render_page(
        self, host: Host, page: Page, request: FetchRequest, result: FetchResult, then: Continuation
    ) -> None:
        previous = self._store.get_dependencies(page)
        rendering = await self.renderer.render_page(host, page, request, result, previous)
        if rendering is None:
            then.requeue(True)
            return
        outcome = then.ingest(rendering.result)
        if self.renderer.unrendered_count:
            self._database.set_meta(UNRENDERED_KEY, 1)
        if rendering.dependencies is None:
            return
        self.rendered_count += 1
        if not page.failures:  # otherwise the stored copy is still the previous one
            self._store.save_dependencies(page, rendering.dependencies)
        if outcome in (Outcome.NEW, Outcome.CHANGED):
            self._archive_sources(page, rendering.sources)

    def _archive_sources(self, page: Page, sources: Iterable[tuple[str, FetchResult]]) -> None:
        """Archive the responses behind `page`. One that many pages share is archived once."""
        if len(self._archived_sources) > MAX_TRACKED_SOURCES:
            self._archived_sources.clear()
        for source_url, source in sources:
            url, resource = normalize_url(source_url), source.resource
            if (
                url
                and resource
                and source.digest
                and (url, source.digest) not in self._archived_sources
            ):
                self._archived_sources.add((url, source.digest))
                head = format_head(resource.status, resource.headers)
                record = build_render_source(url, source.fetched_at, head, resource.body, page.url)
                self._warc_writer.append(
                    record, page=page.id, at=source.fetched_at, status=source.status
                )

    def _on_task_done(self, host: Host, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._pending_counts[host] -= 1
        if not task.cancelled() and (error := task.exception()):
            self._on_error(error)
        while self._held_hosts:
            self._frontier.wake_host(self._held_hosts.pop(), time.time())
        self._on_progress()
