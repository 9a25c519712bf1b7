"""One browser tab, in a context of its own, that renders the pages of one site in turn."""

import asyncio
from contextlib import suppress
from importlib.resources import files
from typing import Any, NamedTuple, Self

from msgspec import ValidationError, convert
from playwright.async_api import Browser, BrowserContext, CDPSession, Page
from playwright.async_api import Error as PlaywrightError

from dewline.errors import UnreadableError
from dewline.model.rendering import Resource
from dewline.model.settings import Limits
from dewline.model.units import format_duration
from dewline.render.interception import LoadResource, RequestInterceptor

MAX_SCRIPT_WAITS = 5  # snapshots that are repeated because a served script has not run yet
CLOSE_TIMEOUT = 5.0
_PAGE_SCRIPT = files("dewline.render").joinpath("page_script.js").read_text()


class Snapshot(NamedTuple):
    html: str
    resource_urls: list[str]  # includes those that the tab had in its cache
    navigation_url: str | None


class TabError(UnreadableError):
    """The tab is unusable. `is_page_at_fault` is false if it failed before the page was loaded."""

    def __init__(self, message: str, *, is_page_at_fault: bool) -> None:
        super().__init__(message)
        self.is_page_at_fault = is_page_at_fault


class Tab:
    def __init__(self, key: str, context: BrowserContext, page: Page, session: CDPSession) -> None:
        self.key, self.page_count = key, 0
        self._context, self._page, self._session = context, page, session
        self._interceptor: RequestInterceptor | None = None
        self._crashed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @classmethod
    async def open(cls, browser: Browser, key: str, user_agent: str) -> Self:
        """Open a tab with no cookies, storage or cache, for the pages that share `key`."""
        context = await browser.new_context(
            user_agent=user_agent, no_viewport=True, accept_downloads=False, service_workers="block"
        )
        await context.add_init_script(_PAGE_SCRIPT)
        page = await context.new_page()
        # Playwright's own routing would disable the cache that keeps scripts compiled.
        tab = cls(key, context, page, await context.new_cdp_session(page))
        tab._session.on("Fetch.requestPaused", tab._on_request)
        page.once("crash", lambda _: tab._crashed.set_result(None))
        await tab._session.send("Fetch.enable")
        return tab

    async def render(
        self, url: str, document: Resource, load_resource: LoadResource, limits: Limits
    ) -> Snapshot:
        """Load `document` as `url`, and return its DOM once it has settled. Raises TabError."""
        self.page_count += 1
        timeout = asyncio.timeout(limits.render_time)
        self._interceptor = interceptor = RequestInterceptor(document, load_resource, timeout)
        task = asyncio.create_task(self._load_page(url, interceptor, limits.body))
        try:
            async with timeout:
                futures: list[asyncio.Future[Any]] = [task, self._crashed]
                await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
            if task.done() and not self._crashed.done():
                return task.result()
            message = "its scripts crashed the browser tab, or used all of its memory"
        except TimeoutError:
            limit = format_duration(limits.render_time)
            message = f"its scripts ran for longer than the limit of {limit} (limits.render_time)"
        except PlaywrightError as error:
            message = f"the browser failed: {error.message.splitlines()[0]}"
        finally:
            task.cancel()
            interceptor.is_closed, self._interceptor = True, None
        raise TabError(message, is_page_at_fault=interceptor.has_served_document)

    async def close(self) -> None:
        with suppress(PlaywrightError, TimeoutError):
            await asyncio.wait_for(self._context.close(), CLOSE_TIMEOUT)

    async def _load_page(
        self, url: str, interceptor: RequestInterceptor, max_length: int
    ) -> Snapshot:
        await self._page.goto(url, wait_until="commit", timeout=0)
        if not interceptor.has_served_document:  # only the fragment differed from the last URL
            await self._page.reload(wait_until="commit", timeout=0)
        arguments = {
            "expression": f"__dewlineSnapshot({max_length + 1})",
            "awaitPromise": True,
            "returnByValue": True,
        }
        script_wait_count = 0
        while True:
            await interceptor.idle.wait()
            value = (await self._session.send("Runtime.evaluate", arguments))["result"].get("value")
            try:
                html, resource_urls = convert(value, tuple[str, list[str]])
            except ValidationError:  # the page has replaced the functions that the snapshot uses
                raise PlaywrightError("the page's DOM could not be read") from None
            # The page script sees `fetch` calls, but not a script that is still being loaded.
            if not interceptor.idle.is_set():
                continue
            if (
                interceptor.script_urls <= set(resource_urls)
                or script_wait_count >= MAX_SCRIPT_WAITS
            ):
                return Snapshot(html, resource_urls, interceptor.navigation_url)
            script_wait_count += 1

    async def _on_request(self, event: dict[str, Any]) -> None:
        response = await self._interceptor.handle_request(event) if self._interceptor else None
        request = {"requestId": event["requestId"]}
        if response is None and event["resourceType"] == "Document":
            response = {"responseCode": 204}
        with suppress(PlaywrightError):  # the page has gone, or the response has an invalid header
            if response is not None:
                await self._session.send("Fetch.fulfillRequest", request | response)
                return
        with suppress(PlaywrightError):
            await self._session.send(
                "Fetch.failRequest", request | {"errorReason": "BlockedByClient"}
            )
