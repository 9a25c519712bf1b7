"""Access levels, and the view of the collection that each level gets."""

from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import Any, cast

from msgspec.structs import replace

from dewline.collection import Collection
from dewline.history.cached_pages import NoCopyError, PageText
from dewline.model.states import State
from dewline.reports.status import Status
from dewline.search.models import SearchResults
from dewline.web.search_pool import SearchPool


class AccessLevel(IntEnum):
    ANONYMOUS = 0
    READER = 1  # Also sees private pages.
    OPERATOR = 2  # Also uses the dashboard and the operator API.


class CollectionReader:
    """The read methods of `Collection`, with `private` fixed by the access level.

    Public routes receive only this object, so they cannot leak a page by omitting an argument.
    Passing `private` to one of its methods raises TypeError.
    """

    def __init__(
        self, collection: Collection, search_pool: SearchPool, access: AccessLevel
    ) -> None:
        self._collection, self._search_pool, self._access = collection, search_pool, access
        self._private = access >= AccessLevel.READER
        self.blog = self._bind_access(collection.blog)
        self.changes = self._bind_access(collection.changes)
        self.citations = self._bind_access(collection.citations)
        self.diff = self._bind_access(collection.diff)
        self.explain = self._bind_access(collection.explain)
        self.list_source_labels = self._bind_access(collection.list_source_labels)
        self.outline = self._bind_access(collection.outline)
        self.read = self._bind_access(collection.read)
        self.report = self._bind_access(collection.report)
        self.search_on_thread = self._bind_access(collection.search)
        self.similar = self._bind_access(collection.similar)
        self.stored_copy = self._bind_access(collection.stored_copy)
        self.trends = self._bind_access(collection.trends)
        self.versions = self._bind_access(collection.versions)

    async def search(self, query: str, **options: Any) -> SearchResults:
        """Run `Collection.search` in the search pool."""
        return await self.submit(Collection.search, query=query, **options)

    async def submit[T](self, method: Callable[..., T], /, **options: Any) -> T:
        """Run the unbound `Collection` method `method` in the search pool."""
        return await self._search_pool.submit(partial(method, private=self._private, **options))

    def read_cached_page(self, url: str, version: int | None = None) -> PageText:
        """Read `url` for display. A public page's `noarchive` applies at every access level."""
        try:
            return self._collection.read(url, version=version, private=False)
        except NoCopyError:
            is_public = self._collection.explain(url, private=False).state is not State.UNKNOWN
            if is_public or not self._private:
                raise
        return self.read(url, version=version)

    def get_status(self) -> Status:
        """Return the status. Only the operator's names hosts, nodes and incidents."""
        status = self._collection.status()
        if self._access is AccessLevel.OPERATOR:
            return status
        crawl = status.crawl and replace(status.crawl, pid=0, nodes=[])
        return replace(status, crawl=crawl, blocks=[], waiting=[], alerts=[])

    def _bind_access[Method: Callable[..., Any]](self, method: Method) -> Method:
        return cast(Method, lambda *args, **kwargs: method(*args, **kwargs, private=self._private))
