"""Learns, for each host and first path segment, whether scripts add content to its pages."""

import sqlite3
from dataclasses import astuple, dataclass

from dewline.model.pages import Page
from dewline.model.rendering import RenderHint
from dewline.model.settings import Settings
from dewline.model.states import Role
from dewline.model.units import DAY
from dewline.urls.normalize import get_host, get_path
from dewline.urls.profiles import is_profile_post_url

MAX_USELESS_SAMPLES, MAX_USELESS_SAMPLES_PER_HOST = 3, 10
MAX_LONG_PAGE_SAMPLES = 2  # per host
MAX_USELESS_RENDERS = 20  # in a row, after which a pattern is static again
MAX_TRACKED_PATTERNS = 50_000
SAMPLE_TTL = 30 * DAY
_RENDERED_ROLES = frozenset({Role.PAGE, Role.FRONT, Role.POST, Role.FRAME})


@dataclass(slots=True)
class _PatternState:
    is_dynamic: bool = False
    useless_count: int = 0  # consecutive renders that added nothing
    updated_at: float = 0.0


class RenderPolicy:
    def __init__(self, settings: Settings, db: sqlite3.Connection) -> None:
        self._settings, self._db = settings, db
        self._patterns: dict[int, dict[str, _PatternState]] = {}  # by host ID
        for host, pattern, *fields in db.execute("SELECT * FROM render_patterns"):
            self._patterns.setdefault(host, {})[pattern] = _PatternState(*fields)
        self._first_page_ids: dict[tuple[int, str], set[int]] = {}  # by host ID and pattern

    def get_hint(self, page: Page, now: float) -> RenderHint:
        """Return which responses for `page` are to be rendered."""
        mode = self._settings.get_site(get_host(page.url)).render or self._settings.render
        if mode == "never" or page.role not in _RENDERED_ROLES:
            return RenderHint.NEVER
        if mode == "always":
            return RenderHint.ALWAYS
        if page.role is Role.POST and is_profile_post_url(page.url):  # its feed has its text
            return RenderHint.NEVER
        host_count = pattern_count = 0
        own_pattern = get_url_pattern(page.url)
        if patterns := self._patterns.get(page.host):
            for pattern, state in patterns.items():
                if state.is_dynamic and pattern == own_pattern:
                    return RenderHint.ALWAYS
                if not state.is_dynamic and now - state.updated_at < SAMPLE_TTL:
                    host_count += state.useless_count
                    pattern_count += state.useless_count * (pattern == own_pattern)
        if pattern_count >= MAX_USELESS_SAMPLES or host_count >= MAX_USELESS_SAMPLES_PER_HOST:
            return RenderHint.SHELL
        if host_count < MAX_LONG_PAGE_SAMPLES and self._is_among_first_pages(page, own_pattern):
            return RenderHint.ANY_PAGE
        return RenderHint.SHORT_PAGE

    def record_comparison(self, page: Page, now: float, *, has_added_content: bool) -> None:
        """Record whether rendering `page`, which is not an empty shell, added content."""
        pattern = get_url_pattern(page.url)
        state = self._patterns.setdefault(page.host, {}).setdefault(pattern, _PatternState())
        if has_added_content:
            state.is_dynamic, state.useless_count = True, 0
        else:
            is_expired = not state.is_dynamic and now - state.updated_at >= SAMPLE_TTL
            state.useless_count = 1 if is_expired else state.useless_count + 1
            state.is_dynamic = state.is_dynamic and state.useless_count < MAX_USELESS_RENDERS
        state.updated_at = now
        row = page.host, pattern, *astuple(state)
        self._db.execute("REPLACE INTO render_patterns VALUES (?, ?, ?, ?, ?)", row)

    def _is_among_first_pages(self, page: Page, pattern: str) -> bool:
        """Scanning every long page for a mount point would slow down the crawl of a static site."""
        if len(self._first_page_ids) > MAX_TRACKED_PATTERNS:
            self._first_page_ids.clear()
        page_ids = self._first_page_ids.setdefault((page.host, pattern), set())
        if len(page_ids) < MAX_USELESS_SAMPLES and page.role is not Role.POST:
            page_ids.add(page.id)
        return page.id in page_ids


def get_url_pattern(url: str) -> str:
    """Return the first directory of `url`, such as `/docs/`, or `/` if it is in none."""
    directory, slash, _ = get_path(url).partition("#")[0].partition("?")[0][1:].partition("/")
    return f"/{directory}/" if slash else "/"
