"""A story as the detector finds it, before it is filtered and ranked for a reader."""

from collections.abc import Collection
from typing import NamedTuple

from msgspec import Struct

from dewline.model.units import DAY

MAX_FOCUSED_LINKS = 5  # a post with more links than this is not about any one of them
STORY_ID_LENGTH = 12  # hexadecimal digits
STORY_WINDOW = 3 * DAY


class Member(Struct, gc=False):
    """One page of a story."""

    page: int
    owner: int
    at: float
    is_copy: bool  # it mostly repeats an earlier page
    is_central: bool  # it resembles the other members about as much as they resemble each other


class Story(Struct, gc=False):
    id: str
    members: list[Member]  # oldest first
    terms: list[int]  # codes of the terms that distinguish it, the strongest first


class Batch(NamedTuple):
    """Unclustered pages, and the period whose clustered pages they are compared with."""

    pages: list[int]
    start: float
    end: float


class Detection(NamedTuple):
    stories: list[Story]
    keys: dict[int, bytes]  # by page; see `context.compute_keys`
    rejected_ids: Collection[str] = ()  # of stored stories whose pages here are no story
    merges: Collection[tuple[str, str]] = ()  # the ID of a stored story, and of the one it joins
