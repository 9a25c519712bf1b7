"""A bounded cache of the links that need not be looked up again."""

from collections.abc import Iterable

GENERATION_SIZE = 200_000


class SeenUrls:
    """Holds URL hashes in two generations, and drops the older one when the newer is full.

    The links of a site's template recur in every generation, so one-off links never evict them.
    """

    def __init__(self, generation_size: int = GENERATION_SIZE) -> None:
        self._generation_size = generation_size
        self._current: set[int] = set()
        self._previous: set[int] = set()

    def filter_unseen(self, urls: list[str]) -> list[str]:
        current, previous = self._current, self._previous
        return [url for url in urls if (key := hash(url)) not in current and key not in previous]

    def add_urls(self, urls: Iterable[str]) -> None:
        if len(self._current) >= self._generation_size:
            self._current, self._previous = set(), self._current
        self._current.update(map(hash, urls))

    def remove_urls(self, urls: Iterable[str]) -> None:
        for key in map(hash, urls):
            self._current.discard(key)
            self._previous.discard(key)

    def clear(self) -> None:
        self._current, self._previous = set(), set()
