"""Finds Chromium and Playwright, without importing Playwright."""

import shutil
from importlib.util import find_spec

from dewline.errors import DewlineError

# The headless shell comes first, because it needs about half the CPU time for each page.
EXECUTABLE_NAMES = (
    "chromium-headless-shell",
    "chrome-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


class BrowserUnavailableError(DewlineError):
    """No page can be rendered on this machine. The message says what to install or fix."""


def find_browser(configured_path: str | None) -> str:
    """Return the Chromium executable: `configured_path` (the `browser` setting), or one on PATH."""
    names = [configured_path] if configured_path else EXECUTABLE_NAMES
    path = next(filter(None, map(shutil.which, names)), None)
    steps = []
    if find_spec("playwright") is None:
        steps.append("install the extra with `pip install 'dewline[render]'`")
    if path is None and configured_path:
        steps.append(f"correct the setting `browser`: {configured_path} is not an executable file")
    elif path is None:
        steps.append(
            "install Chromium (`apt install chromium-headless-shell`) or set `browser` to its path"
        )
    if steps or path is None:
        raise BrowserUnavailableError(" and ".join(steps))
    return path
