"""The spider's end of rendering: it runs the browser, and asks the URL server for each resource."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from dewline.errors import UnreadableError
from dewline.model.messages import (
    FetchResult,
    Message,
    RenderRequest,
    RenderResult,
    ResourceCall,
    ResourceReply,
)
from dewline.model.reasons import Reason, Verdict
from dewline.model.rendering import Resource, ResourceRequest
from dewline.model.settings import Settings
from dewline.render.executable import BrowserUnavailableError, find_browser
from dewline.render.snapshot import build_snapshot_response
from dewline.spider.response_parser import parse_response

if TYPE_CHECKING:
    from dewline.render.browser import BrowserPool

IDLE_CHECK_INTERVAL = 5.0


class RenderWorker:
    def __init__(self, settings: Settings, send: Callable[[Message], None]) -> None:
        self._settings, self._send = settings, send
        self._browser: BrowserPool | None = None
        self._call_ids = count(1)
        self._replies: dict[int, asyncio.Future[Resource | None]] = {}

    async def render_page(self, command: RenderRequest) -> None:
        """Render and parse the page of `command`, and send a `RenderResult`."""
        page = command.page
        try:
            load_resource = partial(self._load_resource, page.id)
            snapshot = await self._get_browser().render(
                command.tab_key, page.url, command.shell, load_resource
            )
        except (BrowserUnavailableError, UnreadableError) as error:
            failure = FetchResult(page.id, time.time(), verdict=Verdict(Reason.ERROR, str(error)))
            is_unavailable = isinstance(error, BrowserUnavailableError)
            self._send(RenderResult(failure, is_browser_unavailable=is_unavailable))
            return
        response = build_snapshot_response(page.url, time.time(), command.shell, snapshot.html)
        result = parse_response(page, response, self._settings)
        self._send(RenderResult(result, snapshot.resource_urls, snapshot.navigation_url))

    def on_resource_reply(self, reply: ResourceReply) -> None:
        if (future := self._replies.pop(reply.call_id, None)) and not future.done():
            future.set_result(reply.resource)

    async def close_idle_browser(self) -> None:
        """Run until cancelled, closing the browser whenever it has been idle."""
        while True:
            await asyncio.sleep(IDLE_CHECK_INTERVAL)
            if self._browser:
                await self._browser.close_if_idle()

    async def close(self) -> None:
        if self._browser:
            await self._browser.close()

    def _get_browser(self) -> BrowserPool:
        if self._browser is None:
            find_browser(self._settings.browser)  # raises if Playwright cannot be imported
            from dewline.render.browser import BrowserPool

            self._browser = BrowserPool(self._settings)
        return self._browser

    async def _load_resource(self, page_id: int, request: ResourceRequest) -> Resource | None:
        call_id = next(self._call_ids)
        self._replies[call_id] = asyncio.get_running_loop().create_future()
        self._send(ResourceCall(call_id, page_id, request))
        return await self._replies[call_id]
