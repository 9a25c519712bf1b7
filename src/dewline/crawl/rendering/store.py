"""The dependencies of each rendered page, in the `renders` table."""

import sqlite3
from typing import Self

import msgspec
from msgspec import Struct

from dewline.model.messages import FetchResult
from dewline.model.pages import Page
from dewline.model.rendering import ResourceRequest


class Dependency(Struct, frozen=True, omit_defaults=True):
    """A request that a page made when it was rendered, and the version of its response."""

    request: ResourceRequest
    digest: int | None = None  # None if there was no content
    etag: str | None = None
    last_modified: str | None = None

    @classmethod
    def from_result(cls, request: ResourceRequest, result: FetchResult) -> Self:
        if result.status != 200:
            return cls(request, result.digest)
        return cls(request, result.digest, result.etag, result.last_modified)


class DependencyStore:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        # Most hosts have no rendered page, and then cost no query.
        self._host_ids = {host for (host,) in db.execute("SELECT DISTINCT host FROM renders")}

    def get_dependencies(self, page: Page) -> list[Dependency] | None:
        """Return the dependencies of `page`, or None if its stored copy was not rendered."""
        if page.host not in self._host_ids:
            return None
        query = "SELECT dependencies FROM renders WHERE host = ? AND page = ?"
        row = self._db.execute(query, (page.host, page.id)).fetchone()
        return msgspec.msgpack.decode(row[0], type=list[Dependency]) if row else None

    def save_dependencies(self, page: Page, dependencies: list[Dependency]) -> None:
        self._host_ids.add(page.host)
        row = page.host, page.id, msgspec.msgpack.encode(dependencies)
        self._db.execute("REPLACE INTO renders VALUES (?, ?, ?)", row)

    def delete_dependencies(self, page: Page) -> None:
        if page.host in self._host_ids:
            self._db.execute(
                "DELETE FROM renders WHERE host = ? AND page = ?", (page.host, page.id)
            )
