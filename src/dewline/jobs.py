"""Long-running jobs on the event loop, written as generators of short steps."""

import threading
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Protocol

# A job yields None between steps, or a thread that it must wait for. The writer may commit, or be
# killed, at any yield.
type Steps[T] = Generator[threading.Thread | None, None, T]

TIME_SLICE = 0.025


@dataclass(slots=True)
class RunState:
    """The phase of the writer's process. It is never stored, so a kill cannot leave it stale."""

    is_crawling: bool = False  # the URL server's event loop is running

    @property
    def is_final_pass(self) -> bool:
        """Whether no event loop is running, so that a job may block."""
        return not self.is_crawling


class Job(Protocol):
    def run_slice(self) -> None:
        """Do a short piece of work, if any is due. Called on each tick of the event loop."""

    def finish(self) -> None:
        """Do the remaining work, after the event loop of an uninterrupted crawl has ended."""


class PeriodicTask:
    """Calls `function` with the current time every `interval` seconds while a crawl runs."""

    def __init__(self, function: Callable[[float], None], interval: float = 0.0) -> None:
        self._function, self._interval = function, interval
        self._start_at = time.monotonic() + interval

    def run_slice(self) -> None:
        if (now := time.monotonic()) >= self._start_at:
            self._start_at = now + self._interval
            self._function(time.time())

    def finish(self) -> None:
        pass


class BackgroundJob:
    """Runs the generator from `create_steps` in time slices, with `interval` seconds between runs.

    `finish` completes the current generator and then runs a new one, and a kill may come at any
    step. A job must therefore store its progress in the database.
    """

    def __init__(self, create_steps: Callable[[], Steps[None]], interval: float) -> None:
        self._create_steps, self._interval = create_steps, interval
        self._steps: Steps[None] | None = None
        self._pending_thread: threading.Thread | None = None
        self._start_at = time.monotonic() + interval

    def run_slice(self) -> None:
        now = time.monotonic()
        if now < self._start_at or (self._pending_thread and self._pending_thread.is_alive()):
            return
        self._steps = self._steps or self._create_steps()
        for self._pending_thread in self._steps:  # noqa: B020
            if self._pending_thread or time.monotonic() > now + TIME_SLICE:
                return
        self._steps, self._start_at = None, time.monotonic() + self._interval

    def finish(self) -> None:
        if self._steps:
            if self._pending_thread:
                self._pending_thread.join()
            run_to_completion(self._steps)
        run_to_completion(self._create_steps())


def run_to_completion(steps: Steps[None]) -> None:
    for thread in steps:
        if thread:
            thread.join()


def run_in_thread[T](function: Callable[[], T]) -> Steps[T]:
    """Run `function` in a daemon thread and return its result. It must not use the writer."""
    results: list[T] = []
    errors: list[Exception] = []

    def run() -> None:
        try:
            results.append(function())
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    yield thread
    if errors:
        raise errors[0]
    return results[0]
