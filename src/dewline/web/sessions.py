"""Sign-in sessions. A cookie holds a random session ID, never the token, so it can be revoked."""

import hmac
import secrets
import time
from contextlib import suppress
from pathlib import Path

from dewline.model.units import DAY

SESSION_SECONDS = int(90 * DAY)


class SessionStore:
    """One empty file per session, which survives a restart and is shared between web processes.

    The file name is an HMAC of the session ID keyed by the token that opened it. The directory
    therefore reveals no cookie, and replacing a token revokes all of its sessions.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def create_session(self, token: str) -> str:
        """Return the ID of a new session for `token`, and delete expired sessions."""
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path in self._directory.iterdir():
            if not _is_unexpired(path):
                path.unlink(missing_ok=True)
        session_id = secrets.token_urlsafe(32)
        self._get_path(session_id, token).touch()
        return session_id

    def is_valid(self, session_id: str, token: str) -> bool:
        return _is_unexpired(self._get_path(session_id, token))

    def revoke_session(self, session_id: str, token: str) -> None:
        self._get_path(session_id, token).unlink(missing_ok=True)

    def _get_path(self, session_id: str, token: str) -> Path:
        message = session_id.encode(errors="replace")
        return self._directory / hmac.digest(token.encode(), message, "sha256").hex()


def _is_unexpired(path: Path) -> bool:
    with suppress(FileNotFoundError):
        return time.time() - path.stat().st_mtime < SESSION_SECONDS
    return False
