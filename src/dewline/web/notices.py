"""Flash messages: the result of a form, carried across the redirect that follows its POST."""

import secrets
import threading
from typing import Literal

from msgspec import Struct

_MAX_PENDING_NOTICES = 200


class Notice(Struct):
    message: str
    level: Literal["success", "warning", "error"] = "success"
    details: list[str] = []
    form_values: dict[str, str] = {}  # Input to show again, so that it can be corrected.


class NoticeStore:
    """Holds each notice in memory under a random key, until one page has shown it."""

    def __init__(self) -> None:
        self._notices: dict[str, Notice] = {}
        self._lock = threading.Lock()

    def add_notice(self, notice: Notice) -> str:
        """Store `notice`, and return its key."""
        key = secrets.token_urlsafe(16)
        with self._lock:
            if len(self._notices) >= _MAX_PENDING_NOTICES:
                del self._notices[next(iter(self._notices))]
            self._notices[key] = notice
        return key

    def pop_notice(self, key: str) -> Notice | None:
        with self._lock:
            return self._notices.pop(key, None)
