"""Scores link targets: one vote per owner, with exponential decay."""

import heapq
import math
import sqlite3
from functools import cached_property
from typing import NamedTuple

from dewline.trends.charts.visibility import ChartView, build_in_clause
from dewline.trends.database import IN_JSON_ARRAY, encode_json_array, query_column
from dewline.trends.keys import compute_target_key
from dewline.trends.targets import Genre, get_half_life

# Less than the weight of any vote in the window, so that targets with one vote only fill a short
# chart and never outrank a target with two.
_SINGLE_VOTE_WEIGHT = 2.0**-7
_MAX_SINGLE_VOTES = 1000  # only this many of the latest votes are considered
_DECAY_EXPRESSION = "pow(2, (at - :timestamp) / :half_life)"


class LinkScore(NamedTuple):
    score: float
    target: int
    votes: int


class LinkScores:
    def __init__(
        self, view: ChartView, genres: tuple[Genre, ...], window: float, *, is_current: bool
    ) -> None:
        self._view = view
        self._genres = ", ".join(str(genre.value) for genre in genres)
        self._window = window
        self._can_use_decayed_scores = (
            is_current and window == genres[0].window and not view.is_filtered
        )
        self.excluded_targets: set[int] = set()

    def get_top(self, timestamp: float, limit: int) -> list[LinkScore]:
        if self._can_use_decayed_scores:
            best = self._get_top_by_decayed_score(timestamp, limit)
        else:
            best = heapq.nlargest(limit, self._sum_votes(timestamp, "votes_by_time", "1"))
        if len(best) < limit:
            best += self._list_single_votes(timestamp, {link_score.target for link_score in best})[
                : limit - len(best)
            ]
        return best

    def select_votes(
        self, columns: str, index: str, clauses: str, timestamp: float, **values: object
    ) -> sqlite3.Cursor:
        """Select `columns` from the votes that count at `timestamp`."""
        query = f"""SELECT {columns} FROM citations INDEXED BY {index}
            WHERE at > :start AND at <= :timestamp AND until > :timestamp
            AND genre IN ({self._genres}) AND {{visible}} AND {clauses}"""
        values = {
            "start": timestamp - self._window,
            "half_life": get_half_life(self._window),
            **values,
        }
        return self._view.execute(
            query,
            matching=f"+target {build_in_clause('matches')}",
            **{"timestamp": timestamp, "matches": self._matching_targets, **values},
        )

    def _sum_votes(
        self, timestamp: float, index: str, condition: str, **values: object
    ) -> list[LinkScore]:
        columns = f"round(sum({_DECAY_EXPRESSION}), 9), target, count(*)"
        clauses = f"{condition} GROUP BY target HAVING count(*) > 1"
        rows = self.select_votes(columns, index, clauses, timestamp, **values)
        return [LinkScore(*row) for row in rows if row[1] not in self.excluded_targets]

    def _get_top_by_decayed_score(self, timestamp: float, limit: int) -> list[LinkScore]:
        """Scan stored decayed scores, which are upper bounds, until no lower one can chart."""
        best: list[LinkScore] = []
        candidates = heapq.merge(
            *(
                self._view.db.execute(
                    "SELECT score, target FROM decayed_scores WHERE genre = ? ORDER BY score DESC",
                    [int(genre)],
                )
                for genre in self._genres.split(",")
            ),
            reverse=True,
        )
        while batch := [row for _, row in zip(range(limit + 1), candidates, strict=False)]:
            targets = encode_json_array(target for _, target in batch)
            condition = f"target {build_in_clause('targets')}"
            best += self._sum_votes(timestamp, "votes_by_target", condition, targets=targets)
            best = heapq.nlargest(limit, best)
            bound = batch[-1][0] - timestamp / get_half_life(self._window)
            if len(best) == limit and math.log2(best[-1].score) > bound + 1e-6:
                break
        return best

    def _list_single_votes(self, timestamp: float, ranked_targets: set[int]) -> list[LinkScore]:
        """Score targets with one vote, discounted by the number of links in the citing post."""
        columns = f"{_DECAY_EXPRESSION} * {_SINGLE_VOTE_WEIGHT} / sqrt(max(fanout, 1)), target, 1"
        rows = self.select_votes(
            columns, "votes_by_time", f"1 ORDER BY at DESC LIMIT {_MAX_SINGLE_VOTES}", timestamp
        )
        excluded = ranked_targets | self.excluded_targets
        return sorted((LinkScore(*row) for row in rows if row[1] not in excluded), reverse=True)

    @cached_property
    def _matching_targets(self) -> str:
        """Target keys of the pages that match the query; links to them count from any page."""
        if self._view.matching_page_ids is None:
            return "[]"
        query = f"SELECT url FROM pages WHERE id {IN_JSON_ARRAY}"
        urls = query_column(
            self._view.crawl_db.db, query, encode_json_array(self._view.matching_page_ids)
        )
        return encode_json_array(map(compute_target_key, urls))
