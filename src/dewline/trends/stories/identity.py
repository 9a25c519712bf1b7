"""Gives each cluster a story ID that stays the same while pages join it and leave the window."""

from collections import Counter

from xxhash import xxh64_hexdigest

from dewline.trends.charts.visibility import ChartView
from dewline.trends.database import IN_JSON_ARRAY, encode_json_array
from dewline.trends.stories.models import STORY_ID_LENGTH

_MIN_PART_SHARE = 0.25  # of a cluster, for it to be part of a stored story
_MIN_MERGE_PAGES = 10  # of a stored story, for its pages outside the context to follow them


class StoryIds:
    """The stored story IDs of `pages`. Unless `is_complete`, they are a sample of their period."""

    def __init__(self, view: ChartView, pages: list[int], *, is_complete: bool) -> None:
        query = f"SELECT page, story FROM story_pages WHERE page {IN_JSON_ARRAY} AND +is_public = ?"
        self._ids = dict(view.db.execute(query, [encode_json_array(pages), not view.private]))
        self._is_complete = is_complete
        self.sizes: Counter[str] = Counter(self._ids.values())

    def choose_id(self, cluster: list[int]) -> str:
        """Return the ID of the largest stored story that is mostly in `cluster`, or a new one.

        A sample is no evidence for splitting a story, so then several clusters may get its ID,
        but a story that only overlaps `cluster` must not absorb one that `cluster` contains.
        """
        absorbed_ids = self.list_absorbed_ids(cluster)
        for story_id, count in self._count_pages(cluster).most_common():
            is_part = count >= _MIN_PART_SHARE * len(cluster) and not absorbed_ids
            if (is_part and not self._is_complete) or 2 * count > self.sizes[story_id]:
                return story_id
        # Page IDs follow the order of arrival, so a rebuild chooses the same page.
        story_id = str(min(cluster))
        while (story_id := xxh64_hexdigest(story_id.encode())[:STORY_ID_LENGTH]) in self.sizes:
            pass  # that page started a story that it now leaves
        return story_id

    def list_absorbed_ids(self, cluster: list[int]) -> list[str]:
        """Return the IDs of the stored stories that are part of `cluster` as a whole."""
        return [
            story_id
            for story_id, count in self._count_pages(cluster).items()
            if count >= _MIN_MERGE_PAGES and 2 * count > self.sizes[story_id]
        ]

    def _count_pages(self, cluster: list[int]) -> Counter[str]:
        return Counter(self._ids[page] for page in cluster if page in self._ids)
