"""The `links`, `news`, `posts` and `wishlist` charts."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from dewline.analysis.stopwords import COMMON_WORDS
from dewline.model.pages import Page
from dewline.model.states import WITHDRAWN, Role
from dewline.model.units import to_datetime
from dewline.store.reader import CrawlDbReader
from dewline.trends.charts.link_scores import LinkScore, LinkScores
from dewline.trends.charts.visibility import ChartView
from dewline.trends.keys import canonicalize_target
from dewline.trends.models import MAX_CITERS, MAX_SOURCES, Citer, Item
from dewline.trends.targets import Genre, find_page

GENRES = {
    "links": (Genre.OTHER, Genre.NEWS, Genre.POST),
    "news": (Genre.NEWS,),
    "posts": (Genre.POST,),
    "wishlist": (Genre.WORK,),
}

_MAX_ATTEMPTS = 20
_MOVEMENT_VOTES = 5
_REPOST_MIN_SHARE = 0.8
_REPOST_MIN_LINKS = 5
_GENERIC_ANCHOR_WORDS = COMMON_WORDS | {"a", "link", "read", "click", "source", "post", "article"}
# Counts a page's citations at one time, and those that two other owners cited in the week before.
_REPOSTED_LINKS_QUERY = """SELECT count(*), sum((
        SELECT 1 FROM citations INDEXED BY votes_by_target
        WHERE target = own.target AND at < own.at AND at > own.at - 604800 AND until > own.at
        AND owner != own.owner AND (:public = 0 OR NOT private) LIMIT 1 OFFSET 1
    )) FROM citations AS own WHERE page = :page AND at = :when AND work = ''"""


class _Vote(NamedTuple):
    page: int
    owner: int
    at: float
    work: str
    url: str
    anchor: str
    quote: str


class LinkChart:
    def __init__(self, view: ChartView, name: str, window: float, *, is_current: bool) -> None:
        self._view = view
        self._scores = LinkScores(view, GENRES[name], window, is_current=is_current)
        self._checked_lists: set[tuple[int, float]] = set()

    def build_items(self, limit: int) -> list[Item]:
        items_by_target = self.build_items_by_target(limit)
        if not self._view.is_ranking_only:
            for target, item in items_by_target.items():
                item.series = self._compute_series(target)
        return list(items_by_target.values())

    def build_items_by_target(self, limit: int) -> dict[int, Item]:
        """Return the top `limit` items by target key, without their series."""
        for _ in range(_MAX_ATTEMPTS):
            before = len(self._view.hidden_page_ids), len(self._scores.excluded_targets)
            link_scores = self._scores.get_top(self._view.at, limit)
            items_by_target = {s.target: item for s in link_scores if (item := self._build_item(s))}
            if before == (len(self._view.hidden_page_ids), len(self._scores.excluded_targets)):
                break
        return items_by_target

    def _build_item(self, link_score: LinkScore) -> Item | None:
        view = self._view
        # For movement, a few votes show whether an item is made by reposts or hidden pages.
        vote_count = _MOVEMENT_VOTES if view.is_ranking_only else MAX_SOURCES
        voters = self._select_latest_votes(
            link_score, "page, at, listlike AND work = ''", vote_count
        )
        view.hidden_page_ids.update(
            page for page, at, is_list in voters if is_list and self._is_chart_repost(page, at)
        )
        urls = view.verify_pages(page for page, _, _ in voters)
        sources = [urls[page] for page, _, _ in voters if page not in view.hidden_page_ids]
        rows = self._select_latest_votes(
            link_score, ", ".join(_Vote._fields), min(vote_count, MAX_CITERS)
        )
        if not (votes := [_Vote(*row) for row in rows if row[0] in urls]):
            return None
        url = _get_most_common([vote.url for vote in votes])
        page = find_page(view.crawl_db, url)
        title = get_title_at(view.crawl_db, page, view.at)
        item = Item(
            score=float(f"{link_score.score:.4g}"),
            title=title or choose_anchor_text(v.anchor for v in votes) or canonicalize_target(url),
            url=page.url if page else url,
            id=votes[0].work or None,
            citations=link_score.votes,
            sources=sources,
        )
        if not view.is_target_visible(url, page) or view.mutes.is_muted(item):
            self._scores.excluded_targets.add(link_score.target)
            return None
        if not view.is_ranking_only:
            names = view.get_owner_names(vote.owner for vote in votes)
            item.citers = [
                Citer(urls[vote.page], names[vote.owner], to_datetime(vote.at), vote.quote)
                for vote in votes
            ]
        return item

    def _select_latest_votes(self, link_score: LinkScore, columns: str, limit: int) -> list[Any]:
        rest, at = f"target = :target ORDER BY at DESC LIMIT {limit}", self._view.at
        return list(
            self._scores.select_votes(
                columns, "votes_by_target", rest, at, target=link_score.target
            )
        )

    def _is_chart_repost(self, page: int, at: float) -> bool:
        """Return whether a link list only repeats targets that were already on the chart."""
        if (page, at) in self._checked_lists:
            return False
        self._checked_lists.add((page, at))
        values = {"page": page, "when": at, "public": not self._view.private}
        links, reposted_count = self._view.db.execute(_REPOSTED_LINKS_QUERY, values).fetchone()
        return bool(
            links >= _REPOST_MIN_LINKS and (reposted_count or 0) >= _REPOST_MIN_SHARE * links
        )

    def _compute_series(self, target: int) -> list[int]:
        view = self._view
        columns, rest = "CAST((:timestamp - at) / 86400 AS INTEGER)", "target = :target GROUP BY 1"
        values = {"target": target, "start": view.series_start}
        return view.build_series(
            self._scores.select_votes(
                f"{columns}, count(*)", "votes_by_target", rest, view.at, **values
            )
        )


def get_title_at(crawl_db: CrawlDbReader, page: Page | None, at: float) -> str:
    """Return the title of `page` at time `at`.

    Its first version applies from its publication date.
    """
    if (
        page is None
        or page.state in WITHDRAWN
        or not (version := crawl_db.get_version(page.version))
    ):
        return ""
    if version.at > at:
        query = "page = ? ORDER BY at > ?, iif(at > ?, at, -at) LIMIT 1"
        version = crawl_db.select_versions(query, version.page, at, at)[0]
        was_published = page.published is not None and page.published <= at
        if version.at > at and (not was_published or page.role is Role.TITLE):
            return ""
    return version.get_document().title


def choose_anchor_text(anchors: Iterable[str]) -> str:
    """Return the most common of the descriptive `anchors`, or "" if there is none."""
    descriptive = [
        anchor
        for anchor in anchors
        if set(anchor.lower().split()) - _GENERIC_ANCHOR_WORDS and "://" not in anchor
    ]
    return _get_most_common(descriptive or [""])


def _get_most_common(texts: list[str]) -> str:
    counts = Counter(texts)
    return max(counts, key=lambda text: (counts[text], "?" not in text, len(text), text))
