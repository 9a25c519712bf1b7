"""Turns the fetch result of a page that needs a browser into the result that is ingested."""

import asyncio
import time
from collections import defaultdict
from typing import NamedTuple

from msgspec.structs import replace

from dewline.crawl.rendering.client import RenderClient
from dewline.crawl.rendering.loader import ResourceLoader, is_transient_failure
from dewline.crawl.rendering.page_load import PageLoad
from dewline.crawl.rendering.policy import RenderPolicy
from dewline.crawl.rendering.store import Dependency
from dewline.frontier.hosts import Host
from dewline.model.messages import (
    SHORT_TEXT_LENGTH,
    Fault,
    FetchRequest,
    FetchResult,
    ParsedPage,
    RenderRequest,
)
from dewline.model.pages import Page
from dewline.model.reasons import Reason, Verdict
from dewline.model.rendering import RenderHint
from dewline.model.settings import Limits
from dewline.render.detection import has_added_content, is_shell

MAX_REDIRECT_PAGE_LENGTH = 200  # characters; a page with more is kept, though a script leaves it
TEMPORARY_REFRESH_DELAY = 2.0  # a script's navigation is ingested as a temporary meta refresh


class RenderOutcome(NamedTuple):
    result: FetchResult
    dependencies: list[Dependency] | None = None  # None unless `result` is a rendered page
    sources: tuple[tuple[str, FetchResult], ...] = ()  # the URLs and responses behind it


class PageRenderer:
    def __init__(
        self, limits: Limits, client: RenderClient, loader: ResourceLoader, policy: RenderPolicy
    ) -> None:
        self._limits, self._client, self._loader, self._policy = limits, client, loader, policy
        self._sample_locks: defaultdict[Host, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.install_advice: str | None = None  # set once a node reports that it has no browser
        self.unrendered_count = 0  # pages that needed the missing browser

    async def has_changed_dependency(
        self, host: Host, page: Page, dependencies: list[Dependency]
    ) -> bool:
        """Return whether any response behind the stored copy of `page` is different now."""
        for dependency in dependencies:
            loaded: asyncio.Queue[FetchResult] = asyncio.Queue()
            self._loader.load(
                host,
                dependency.request,
                loaded.put_nowait,
                fetched_after=page.fetched or 0.0,
                known=dependency,
            )
            result = await loaded.get()
            if result.digest != dependency.digest and not is_transient_failure(result):
                return True
        return False

    async def render_page(
        self,
        host: Host,
        page: Page,
        request: FetchRequest,
        fetched: FetchResult,
        previous: list[Dependency] | None,
    ) -> RenderOutcome | None:
        """Render the response in `fetched`. Return None if the spider with the browser was lost.

        `previous` holds the dependencies of the stored copy, if that was rendered.
        """
        assert fetched.parsed_page
        if is_shell(fetched.parsed_page) or request.render is RenderHint.ALWAYS:
            return await self._render_response(host, page, request, fetched, previous)
        # Samples run one at a time, because each may make the next one unnecessary.
        async with self._sample_locks[host]:
            hint = self._policy.get_hint(page, time.time())
            is_short = fetched.parsed_page.text_length < SHORT_TEXT_LENGTH
            if hint < (RenderHint.SHORT_PAGE if is_short else RenderHint.ANY_PAGE):
                return RenderOutcome(fetched)
            if hint is not RenderHint.ALWAYS:
                return await self._render_response(
                    host, page, request, fetched, previous, is_sample=True
                )
        return await self._render_response(host, page, request, fetched, previous)

    async def _render_response(
        self,
        host: Host,
        page: Page,
        request: FetchRequest,
        fetched: FetchResult,
        previous: list[Dependency] | None,
        *,
        is_sample: bool = False,
    ) -> RenderOutcome | None:
        static, shell = fetched.parsed_page, fetched.resource
        assert static and shell
        if self.install_advice:
            return self._handle_missing_browser(
                fetched, static, is_sample=is_sample, has_rendered_copy=bool(previous)
            )
        load = PageLoad(self._loader, self._limits, host, page)
        page_request = FetchRequest(page.id, page.url, page.role, directives=request.directives)
        command = RenderRequest(page_request, shell, self._loader.get_tab_key(host))
        if (reply := await self._client.render_page(command, load.serve_resource)) is None:
            return None
        result, rendered = reply.result, reply.result.parsed_page
        if reply.is_browser_unavailable and result.verdict:
            self.install_advice = result.verdict.detail
            return self._handle_missing_browser(
                fetched, static, is_sample=is_sample, has_rendered_copy=bool(previous)
            )
        if not is_shell(static):
            has_added = bool(
                rendered
                and not rendered.interstitial
                and has_added_content(page.url, static, rendered)
            )
            self._policy.record_comparison(page, time.time(), has_added_content=has_added)
            # Scripts that fail must not cost a page the content that it has without them.
            is_broken = rendered is None or rendered.interstitial is not None
            if (is_sample and not has_added) or (is_broken and not previous):
                return RenderOutcome(fetched)
        if rendered is None:
            return RenderOutcome(result)
        if outage := load.find_outage(previous or []):
            verdict = Verdict(Reason.ERROR, outage)
            return RenderOutcome(FetchResult(page.id, time.time(), 0, Fault.OVERLOADED, verdict))
        if (
            reply.navigation_url not in (None, page.url)
            and rendered.text_length < MAX_REDIRECT_PAGE_LENGTH
        ):
            rendered.refresh = TEMPORARY_REFRESH_DELAY, str(reply.navigation_url)
        elif is_shell(rendered):
            rendered.interstitial = Verdict(Reason.NEEDS_JAVASCRIPT, load.explain_empty_page())
        # The validators stay those of the shell, but its cache lifetime says nothing of its data.
        merged = replace(
            fetched,
            fetched_at=time.time(),
            max_age=None,
            parsed_page=rendered,
            warc_record=result.warc_record,
        )
        sources = [(request.url, source) for request, source in load.results.items()]
        dependencies = load.get_dependencies(reply.resource_urls)
        return RenderOutcome(merged, dependencies, ((page.url, fetched), *sources))

    def _handle_missing_browser(
        self, fetched: FetchResult, static: ParsedPage, *, is_sample: bool, has_rendered_copy: bool
    ) -> RenderOutcome:
        self.unrendered_count += not is_sample
        if is_shell(static) or has_rendered_copy:
            message = f"the page needs its scripts to be run: {self.install_advice}"
            static.interstitial = Verdict(Reason.NEEDS_JAVASCRIPT, message)
        return RenderOutcome(fetched)
