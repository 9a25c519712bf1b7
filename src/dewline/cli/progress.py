"""Crawl progress on standard error: one updating line on a terminal, periodic lines otherwise."""

import shutil
import sys
from typing import TYPE_CHECKING, Self

from dewline.model.units import format_count, format_duration

if TYPE_CHECKING:
    from dewline.store.crawl_status import CrawlStatus

_SPINNER_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_CLEAR_LINE = "\r\x1b[2K"


class ProgressPrinter:
    def __init__(self, interval: float = 5.0) -> None:
        self._interval = interval
        self._is_terminal = sys.stderr.isatty()
        self._update_count = 0
        self._printed_at = 0.0
        self._printed_state: tuple[int, str | None] = 0, None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_terminal and self._update_count:
            sys.stderr.write(_CLEAR_LINE)

    def __call__(self, crawl_status: CrawlStatus) -> None:
        self._update_count += 1
        line = (
            f"paused: {crawl_status.paused}"
            if crawl_status.paused
            else _format_progress(crawl_status)
        )
        state = crawl_status.requests, crawl_status.paused
        if self._is_terminal:
            line = f"{_SPINNER_FRAMES[self._update_count % len(_SPINNER_FRAMES)]} {line}"
            sys.stderr.write(_CLEAR_LINE + line[: shutil.get_terminal_size().columns - 1])
            sys.stderr.flush()
        elif (
            crawl_status.seconds >= self._printed_at + self._interval
            and state != self._printed_state
        ):
            print(line, file=sys.stderr, flush=True)
            self._printed_at, self._printed_state = crawl_status.seconds, state


def _format_progress(crawl_status: CrawlStatus) -> str:
    return (
        f"{format_count(crawl_status.pages, 'page')}, {crawl_status.rate:,.1f} pages/s, "
        f"{crawl_status.queued:,} queued, {format_count(crawl_status.hosts, 'host')}, "
        f"{format_count(crawl_status.errors, 'error')}, "
        f"{format_duration(round(crawl_status.seconds))}"
    )
