"""Ranks the stories of a time window, with only the pages that a reader may see."""

import heapq
import math
from collections.abc import Iterator

import msgspec

from dewline.trends.charts.visibility import ChartView, build_in_clause
from dewline.trends.database import encode_json_array
from dewline.trends.stories.membership import detect_unstored_stories
from dewline.trends.stories.models import Member, Story
from dewline.trends.targets import get_half_life

_COPY_WEIGHT = 0.25  # a syndicated copy is a publisher's choice, but no independent report
_IN_WINDOW = "is_public = :is_public AND at > :start AND at <= :at"


class StoryRanking:
    def __init__(self, view: ChartView, window: float) -> None:
        self._view = view
        self._half_life = get_half_life(window)
        self._parameters = {"is_public": not view.private, "start": view.at - window}
        self._unstored = {story.id: story for story in detect_unstored_stories(view, window)}
        self._unstored_members = {m.page: m for s in self._unstored.values() for m in s.members}

    def __iter__(self) -> Iterator[tuple[float, Story]]:
        """Yield each story with its score, the highest first.

        A story is loaded and scored only once an upper bound of its score leads all others.
        """
        heap = [(-bound, story_id) for story_id, bound in self._compute_upper_bounds().items()]
        heapq.heapify(heap)
        loaded: dict[str, Story] = {}
        while heap:
            negative_score, story_id = heapq.heappop(heap)
            if story_id in loaded:
                yield -negative_score, loaded.pop(story_id)
                continue
            story = self._load_story(story_id)
            votes = {member.owner: member for member in reversed(story.members)}.values()
            if len(votes) > 1:
                loaded[story_id] = story
                heapq.heappush(heap, (-sum(map(self._compute_weight, votes)), story_id))

    def _compute_weight(self, vote: Member) -> float:
        decay = math.exp2((vote.at - self._view.at) / self._half_life)
        return decay * (_COPY_WEIGHT if vote.is_copy else 1)

    def _compute_upper_bounds(self) -> dict[str, float]:
        """Return a bound for each story that matches the query: every page counts as an owner."""
        matching = self._view.matching_page_ids
        rows = self._view.execute(
            f"""SELECT story, sum(pow(2, (at - :at) / :half_life))
            FROM story_pages INDEXED BY story_pages_by_time WHERE {_IN_WINDOW} AND {{visible}}
            GROUP BY story HAVING count(*) > 1""",
            matching=f"""story IN (SELECT story FROM story_pages NOT INDEXED
                WHERE page {build_in_clause("matching_pages")} AND {_IN_WINDOW})""",
            half_life=self._half_life,
            **self._parameters,
        )
        matching_unstored = self._unstored_members.keys() & (matching or ())
        return dict(rows) | {
            story.id: math.inf
            for story in self._unstored.values()
            if matching is None or any(m.page in matching_unstored for m in story.members)
        }

    def _load_story(self, story_id: str) -> Story:
        view = self._view
        rows = view.db.execute(
            f"""SELECT page, owner, at, is_copy, is_central
            FROM story_pages INDEXED BY pages_of_story WHERE story = :story AND {_IN_WINDOW}""",
            {"story": story_id, "at": view.at, **self._parameters},
        )
        members = [Member(*row) for row in rows if row[0] not in self._unstored_members]
        if unstored := self._unstored.get(story_id):
            members, terms = members + unstored.members, unstored.terms
        else:
            query = "SELECT terms, cutoff FROM stories WHERE story = ? AND is_public = ?"
            encoded_terms, cutoff = view.db.execute(query, [story_id, not view.private]).fetchone()
            terms = msgspec.json.decode(encoded_terms)
            if cutoff is not None and all(member.at > cutoff for member in members):
                members = []
        selected = view.execute(
            f"SELECT page FROM pages WHERE page {build_in_clause('pages')} AND {{visible}}",
            matching="1",
            pages=encode_json_array(member.page for member in members),
        )
        visible = view.get_visible_urls(page for (page,) in selected)
        members = [member for member in members if member.page in visible]
        return Story(story_id, sorted(members, key=lambda m: (m.at, m.page)), terms)
