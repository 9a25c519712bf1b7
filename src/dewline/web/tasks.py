"""Backups and exports that the operator starts in the browser. Each runs on its own thread."""

import sqlite3
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from dewline.errors import BusyError, DewlineError

_MAX_TASKS_LISTED = 10


@dataclass
class BackgroundTask:
    title: str
    get_progress: Callable[[], float]  # An estimate from 0 to 1.
    result: str = ""
    error: str = ""


class TaskRunner:
    def __init__(self) -> None:
        self.tasks: deque[BackgroundTask] = deque(maxlen=_MAX_TASKS_LISTED)  # Newest first.
        self._running = threading.Lock()

    def start_task(self, task: BackgroundTask, function: Callable[[], str]) -> None:
        """Run `function`, and store the summary that it returns, or its error, in `task`."""
        if not self._running.acquire(blocking=False):
            raise BusyError("Another backup or export is still running. Wait until it finishes.")
        self.tasks.appendleft(task)
        threading.Thread(target=self._run_task, args=[task, function], daemon=True).start()

    def _run_task(self, task: BackgroundTask, function: Callable[[], str]) -> None:
        try:
            task.result = function()
        except (DewlineError, OSError, sqlite3.Error) as error:
            task.error = str(error)
        finally:
            if not (task.result or task.error):
                task.error = "It failed unexpectedly. The server's log has the traceback."
            self._running.release()
