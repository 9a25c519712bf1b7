"""Marks each owner's first citation of a target as its vote, unless the link is a blogroll link."""

import math
import sqlite3
import time
from collections import Counter
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple, replace

from dewline.model.units import DAY, HOUR
from dewline.trends.database import IN_JSON_ARRAY, encode_json_array, query_column
from dewline.trends.targets import Genre, get_half_life

# A link is a blogroll link once it is on this many pages, or this many with identical text.
BLOGROLL_PAGES = 10
BLOGROLL_REPEATS = 4
_MAX_CITATIONS_CONSIDERED = 24  # the earliest, per owner and target
_WINDOWS = [genre.window for genre in Genre]


class Citation(Struct, gc=False):
    """One row of the `citations` table."""

    page: int
    owner: int
    source: int
    private: int
    at: float
    is_index_page: int
    until: float | None
    genre: int
    target: int = 0
    fingerprint: int = 0
    work: str = ""
    fanout: int = 0
    listlike: int = 0
    url: str = ""
    anchor: str = ""
    quote: str = ""


class _StoredCitation(NamedTuple):
    page: int
    at: float
    until: float | None
    is_index_page: int
    wording: str


_INSERT = "INSERT OR IGNORE INTO citations ({}) VALUES ({})".format(
    ", ".join(Citation.__struct_fields__), ", ".join("?" * len(Citation.__struct_fields__))
)
_EARLIEST_QUERY = f"""SELECT page, at, until, is_index_page, anchor || quote FROM citations
    WHERE target = ? AND owner = ? ORDER BY at, page LIMIT {_MAX_CITATIONS_CONSIDERED + 1}"""
_INSERT_DECAYED_SCORES = f"""INSERT INTO decayed_scores
    SELECT target, max(genre), log2(sum(pow(2, min((at - :now) / :half_life, 500))))
        + :now / :half_life
    FROM citations INDEXED BY votes_by_target
    WHERE target IN (SELECT value FROM json_each(:targets)) AND at > :start AND until > :now - {DAY}
    GROUP BY target HAVING count(*) > 1"""


class VoteWriter:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        # By window: the changed targets that have recent citations.
        self._dirty_targets: dict[float, set[int]] = {window: set() for window in _WINDOWS}

    def add_citations(self, citations: list[Citation]) -> None:
        """Store `citations`, which are of one owner and time, and whose `until` is infinity."""
        if not citations:
            return
        owner, targets = citations[0].owner, encode_json_array(c.target for c in citations)
        query = """SELECT value FROM json_each(?)
            WHERE EXISTS (SELECT 1 FROM citations WHERE target = value AND owner = ?)"""
        cited_before = set(query_column(self._db, query, targets, owner))
        self._db.executemany(
            _INSERT,
            (astuple(replace(c, until=None) if c.target in cited_before else c) for c in citations),
        )
        for citation in citations:
            if citation.target in cited_before:
                self._reassign_vote(citation.target, owner, citation.genre)
            else:
                self._mark_dirty(citation.target, citation.genre, citation.at)

    def set_genre(self, target: int, genre: Genre) -> None:
        for table in ("citations", "decayed_scores"):
            self._db.execute(f"UPDATE {table} SET genre = ? WHERE target = ?", (+genre, target))

    def delete_page(self, page: int) -> None:
        query = "DELETE FROM citations WHERE page = ? RETURNING target, owner, genre, at"
        for target, owner, genre, at in self._db.execute(query, [page]).fetchall():
            self._mark_dirty(target, genre, at)
            self._reassign_vote(target, owner, genre)

    def update_decayed_scores(self, now: float) -> None:
        """Recompute the changed targets' scores, covering yesterday's chart too.

        Call before a commit.
        """
        for window, dirty_targets in self._dirty_targets.items():
            targets = encode_json_array(dirty_targets)
            self._db.execute(f"DELETE FROM decayed_scores WHERE target {IN_JSON_ARRAY}", [targets])
            period = {"now": now, "start": now - window - DAY, "half_life": get_half_life(window)}
            self._db.execute(_INSERT_DECAYED_SCORES, {"targets": targets, **period})
            dirty_targets.clear()

    def _reassign_vote(self, target: int, owner: int, genre: int) -> None:
        citations = [
            _StoredCitation(*row) for row in self._db.execute(_EARLIEST_QUERY, [target, owner])
        ]
        if not citations:
            return
        considered = citations[:_MAX_CITATIONS_CONSIDERED]
        vote, until = _choose_vote(considered), _get_blogroll_time(considered)
        for citation in citations:
            expected_until = until if citation is vote else None
            if citation.until != expected_until:
                self._db.execute(
                    "UPDATE citations SET until = ? WHERE page = ? AND target = ?",
                    [expected_until, citation.page, target],
                )
                self._mark_dirty(target, genre, citation.at)

    def _mark_dirty(self, target: int, genre: int, at: float) -> None:
        window = _WINDOWS[genre]
        if at > time.time() - window - DAY:
            self._dirty_targets[window].add(target)


def _choose_vote(citations: list[_StoredCitation]) -> _StoredCitation:
    """Return the first citation, preferring a post to an index page up to an hour earlier."""
    first = citations[0]
    return next((c for c in citations if not c.is_index_page and c.at <= first.at + HOUR), first)


def _get_blogroll_time(citations: list[_StoredCitation]) -> float:
    repeats: Counter[str] = Counter()
    for pages, citation in enumerate((c for c in citations if not c.is_index_page), 1):
        repeats[citation.wording] += bool(citation.wording)
        if pages >= BLOGROLL_PAGES or repeats[citation.wording] >= BLOGROLL_REPEATS:
            return citation.at
    return math.inf
