"""Launches Debian's Chromium, and holds helpers that the browser tests share."""

import shutil
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright
from support import skip_unless

PHONE_VIEWPORT = {"width": 360, "height": 740}
expect.set_options(timeout=30_000)


@contextmanager
def launch_chromium(**options):
    skip_unless(path := shutil.which("chromium"), "chromium is not installed")
    # Playwright already disables background networking, updates and sync.
    only_loopback = "--host-resolver-rules=MAP *.localhost 127.0.0.1,MAP * ~NOTFOUND,EXCLUDE 127.*"
    flags = ["--disable-gpu", "--disable-quic", "--no-proxy-server", only_loopback]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=flags, **options) as chromium,
    ):
        yield chromium


def click_link(scope, name):
    scope.get_by_role("link", name=name).first.click()


def click_button(scope, name):
    scope.get_by_role("button", name=name).first.click()


def expect_notice(page, text):
    expect(page.locator("main .notice[role=status]")).to_contain_text(text)


def find_layout_faults(page, selector=None):
    """Return the axe violations in `selector` or the whole page, and any horizontal overflow."""
    violations = Axe().run(page, context=selector).response["violations"]
    faults = [(page.url, rule["id"], rule["nodes"][0]["html"]) for rule in violations]
    if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
        faults.append((page.url, "horizontal overflow"))
    return faults
