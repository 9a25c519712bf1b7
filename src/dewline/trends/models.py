"""The public result types of charts."""

from datetime import datetime
from typing import Literal, get_args

from msgspec import Struct

ChartName = Literal["stories", "links", "news", "posts", "words", "news-words", "wishlist", "blogs"]
CHARTS: tuple[ChartName, ...] = get_args(ChartName)
CHART_TITLES: dict[str, str] = {
    "stories": "Stories",
    "links": "Top 40",
    "news": "Top news",
    "posts": "Top posts",
    "words": "Word bursts",
    "news-words": "News bursts",
    "wishlist": "Wishlist",
    "blogs": "Blogs",
}
Order = Literal["score", "citations"]
MuteKind = Literal["word", "site", "story"]
Movement = Literal["24h", "midnight"]  # the earlier time that ranks are compared with

MAX_SOURCES = 100
MAX_CITERS = 20
SERIES_DAYS = 14


class Citer(Struct, gc=False):
    """A page that links to an entry, or a post that discusses a story."""

    url: str
    owner: str
    at: datetime
    quote: str  # the sentence around the link; empty if there is none, or its site forbids it


class Example(Struct, gc=False):
    """A page that uses a burst's words, or other coverage of a story."""

    url: str
    title: str
    at: datetime


class Item(Struct, kw_only=True):
    rank: int = 0
    score: float
    title: str
    url: str | None = None  # None for a burst
    words: list[str] = []  # of a burst or a story, in lower case, the strongest first
    id: str | None = None  # of a story, of a work (isbn:9780441013593), or a blog's owner name
    citations: int  # independent owners
    weight: float | None = None  # a blog's weighted score; the mean of all owners is 1
    sources: list[str]  # one page from each of them, up to MAX_SOURCES
    citers: list[Citer] = []
    examples: list[Example] = []
    pages: list[str] = []  # every page of a story, the lead first
    started: datetime | None = None  # the date of a story's first page
    previous_rank: int | None = None  # a day earlier; None if it was not on the chart
    movement: int | None = None  # ranks gained since then
    series: list[int] = []  # owners in each 24 hours up to the chart's time, oldest first


class Chart(Struct, kw_only=True):
    name: str
    at: datetime
    window: float | None  # seconds; None for all time
    items: list[Item]
    hint: str | None = None  # why the chart is empty or unreliable, and what to do


def set_previous_rank(item: Item, previous_rank: int | None) -> None:
    item.previous_rank = previous_rank
    item.movement = previous_rank - item.rank if previous_rank else None
