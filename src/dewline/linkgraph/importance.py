"""Reads page importance scores without importing NumPy, for the crawler."""

import time
from bisect import bisect_left

from dewline.linkgraph.mapped_arrays import MappedArrays, get_scores_path
from dewline.store.data_directory import DataDirectory

REFRESH_INTERVAL = 1.0  # seconds


class PageImportance:
    def __init__(self, data_directory: DataDirectory) -> None:
        self._scores = MappedArrays(get_scores_path(data_directory))
        self._refresh_at = 0.0

    def get_score(self, page_id: int) -> float:
        """Return the importance of `page_id`: 1.0 for an average page, or one not yet scored."""
        if (now := time.monotonic()) >= self._refresh_at:
            self._scores.refresh()
            self._refresh_at = now + REFRESH_INTERVAL
        ids = self._scores.arrays.get("ids", ())
        node = bisect_left(ids, page_id)
        if node == len(ids) or ids[node] != page_id:
            return 1.0
        return float(self._scores.arrays["importance"][node])
