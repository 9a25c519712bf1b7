"""Chromium and its tabs: started on demand, and closed when idle."""

import asyncio
import os
import time
from contextlib import redirect_stderr, suppress

from playwright.async_api import Browser, Playwright, async_playwright
from playwright.async_api import Error as PlaywrightError

from dewline.errors import UnreadableError
from dewline.fetch.identity import build_user_agent
from dewline.model.rendering import Resource
from dewline.model.settings import Settings
from dewline.render.executable import BrowserUnavailableError, find_browser
from dewline.render.interception import LoadResource
from dewline.render.tab import CLOSE_TIMEOUT, Snapshot, Tab, TabError

IDLE_TIMEOUT = 15.0
OPEN_TIMEOUT = 60.0  # for the browser or a tab
MAX_TABS = 8
MAX_PAGES_PER_TAB = 200  # a new tab releases the memory that pages have leaked
MAX_HEAP_MEGABYTES = 512
_DISABLED_FEATURES = (
    # Each of these costs CPU time on every navigation.
    *("RenderDocument", "BackForwardCache", "PaintHolding", "SpareRendererForSitePerProcess"),
    *("InitialWebUI", "WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "LensOverlay", "Translate"),
    # These change URLs, or use the network for the browser's own purposes.
    *("HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "MediaRouter", "OptimizationHints"),
    *("AutofillServerCommunication", "WebRtcHideLocalIpsWithMdns", "Prerender2"),
)
_ARGUMENTS = (
    # What is not intercepted goes to a proxy whose name, like every name and address, is not found.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--proxy-server=http://closed.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--blink-settings=imagesEnabled=false",
    "--disable-remote-fonts",
    "--disable-gpu",
    "--window-size=1280,1024",
    f"--js-flags=--max-old-space-size={MAX_HEAP_MEGABYTES}",
    f"--disable-features={','.join(_DISABLED_FEATURES)}",
)


class BrowserPool:
    """Renders pages concurrently. Chromium exits by itself if this process is killed."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # A tab spends about half of its time waiting for responses and for the DOM to settle.
        self._tab_count = min(2 * (os.process_cpu_count() or 1), MAX_TABS)
        self._slots, self._lock = asyncio.Semaphore(self._tab_count), asyncio.Lock()
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._idle_tabs: list[Tab] = []
        self._active_count = 0
        self._idle_since = time.monotonic()

    async def render(
        self, key: str, url: str, document: Resource, load_resource: LoadResource
    ) -> Snapshot:
        """Render `document` in a tab that has only been used for pages with the same `key`.

        Raise UnreadableError if this page fails, or BrowserUnavailableError if every page would.
        """
        async with self._slots:
            self._active_count += 1
            try:
                with suppress(_RetryError):
                    return await self._render_once(
                        key, url, document, load_resource, may_retry=True
                    )
                return await self._render_once(key, url, document, load_resource, may_retry=False)
            finally:
                self._active_count -= 1
                if not self._active_count:
                    self._idle_since = time.monotonic()

    async def close(self) -> None:
        async with self._lock:
            playwright, self._playwright, self._browser = self._playwright, None, None
            self._idle_tabs.clear()
            if playwright:
                with suppress(PlaywrightError, TimeoutError):
                    await asyncio.wait_for(playwright.stop(), CLOSE_TIMEOUT)

    async def close_if_idle(self) -> None:
        if not self._active_count and time.monotonic() - self._idle_since > IDLE_TIMEOUT:
            await self.close()

    async def _render_once(
        self,
        key: str,
        url: str,
        document: Resource,
        load_resource: LoadResource,
        *,
        may_retry: bool,
    ) -> Snapshot:
        browser = await self._ensure_launched()
        tab = None
        try:
            tab = await self._take_tab(browser, key, may_reuse=may_retry)
            snapshot = await tab.render(url, document, load_resource, self._settings.limits)
        except TabError as error:
            # Another page may have left this tab hanging, or taken the whole browser down.
            is_page_at_fault = error.is_page_at_fault and browser.is_connected()
            if tab:
                await tab.close()
            if may_retry and not is_page_at_fault:
                raise _RetryError from None
            raise
        if tab.page_count < MAX_PAGES_PER_TAB:
            self._idle_tabs.append(tab)
        else:
            await tab.close()
        return snapshot

    async def _take_tab(self, browser: Browser, key: str, *, may_reuse: bool) -> Tab:
        for tab in reversed(self._idle_tabs):
            if may_reuse and tab.key == key:
                self._idle_tabs.remove(tab)
                return tab
        if self._idle_tabs and len(self._idle_tabs) + self._active_count > self._tab_count:
            await self._idle_tabs.pop(0).close()
        try:
            return await asyncio.wait_for(
                Tab.open(browser, key, build_user_agent(self._settings)), OPEN_TIMEOUT
            )
        except (PlaywrightError, TimeoutError) as error:
            message = f"the browser could not open a tab ({type(error).__name__})"
            raise TabError(message, is_page_at_fault=False) from None

    async def _ensure_launched(self) -> Browser:
        async with self._lock:
            if self._browser is None or not self._browser.is_connected():
                self._idle_tabs.clear()
                self._browser = await self._launch_browser(find_browser(self._settings.browser))
            return self._browser

    async def _launch_browser(self, executable: str) -> Browser:
        if self._playwright is None:
            # Playwright's driver inherits stderr, and prints a stack trace if we are killed.
            with open(os.devnull, "w") as null, redirect_stderr(null):  # noqa: PTH123
                self._playwright = await async_playwright().start()
        try:
            return await self._playwright.chromium.launch(
                executable_path=executable,
                args=_ARGUMENTS,
                chromium_sandbox=os.geteuid() != 0,  # Chromium's sandbox does not work as root
                timeout=OPEN_TIMEOUT * 1000,
            )
        except PlaywrightError as error:
            has_no_sandbox = "sandbox" in error.message.partition("Call log")[0].lower().replace(
                "--no-sandbox", ""
            )
            cause = (
                "its sandbox needs user namespaces"
                if has_no_sandbox
                else error.message.splitlines()[0]
            )
            raise BrowserUnavailableError(
                f"repair {executable}, which does not start: {cause}"
            ) from None


class _RetryError(UnreadableError):
    """The page failed through no fault of its own, and gets a second attempt in a new tab."""
