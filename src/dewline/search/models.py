"""Search result types. All strings are plain text, and must be escaped in HTML."""

from datetime import datetime

from msgspec import Struct


class Copy(Struct):
    url: str
    title: str


class Alternate(Struct):
    """Another version or translation of a result."""

    url: str
    title: str
    language: str
    docs_version: str


class SectionResult(Struct, kw_only=True):
    """A section of a result that matches the query."""

    url: str  # the page's URL, with the section's fragment if it has one
    heading: str  # empty for text before the first heading
    breadcrumbs: list[str]  # the enclosing headings, outermost first, ending with `heading`
    snippet: str
    highlights: list[tuple[int, int]]  # [start, end) character offsets in `snippet`
    heading_highlights: list[tuple[int, int]]


class Result(Struct, kw_only=True):
    url: str
    title: str  # the URL, if the page has none
    snippet: str
    score: float
    published: datetime | None
    highlights: list[tuple[int, int]]  # [start, end) in characters of `snippet`
    title_highlights: list[tuple[int, int]]
    site: str  # the page's owner, as `site:` takes it
    kind: str
    language: str
    media_type: str
    changed: datetime | None  # when this text was first seen
    all_words: bool  # False if the page has only some of the query's words
    stored_copy: bool  # whether the site allows a cached copy to be shown
    version: int  # the ID of the stored version that matched
    sections: list[SectionResult] = []  # up to three, best first
    docs_version: str = ""  # the version in the URL's path, such as `stable` or `3.12`
    pinned: bool = False
    archived: bool = False  # this text has since been edited out, or the page is gone
    until: datetime | None = None  # when an archived text was found to be removed
    more_from_site: int = 0  # a lower bound, set on each site's last result in this response
    duplicates: list[Copy] = []  # near-duplicates collapsed into this result
    alternates: list[Alternate] = []  # other versions and translations
    explanation: dict[str, float] | None = None  # score components, which sum to `score`


class Refinement(Struct):
    """A community within the topic."""

    label: str
    query: str
    size: int  # the `total` of a search for `query`


class Resource(Struct):
    """An expert's collection of links on the topic."""

    url: str
    title: str


class SearchResults(Struct, kw_only=True):
    query: str
    total: int = 0
    results: list[Result] = []
    refine: list[Refinement] = []
    resources: list[Resource] = []
    offset: int = 0
    suggestion: str | None = None  # the query with its spelling corrected
    corrected: str | None = None  # the query that ran, if a typo was corrected
    facets: dict[str, dict[str, int]] = {}  # page counts by site, kind, language and version
    personalized: bool = False  # whether `for_site` affected the scores
    partial: bool = False  # part of the index is missing; `notes` says why
    notes: list[str] = []  # warnings to show to the user


class Passage(Struct, kw_only=True):
    url: str  # with the section's fragment
    title: str
    breadcrumbs: list[str]
    markdown: str
    tokens: int  # a token is four characters
    truncated: bool = False  # the section alone exceeds the budget; `read` returns all of it


class Context(Struct, kw_only=True):
    """The best sections for a query, within a token budget."""

    query: str
    passages: list[Passage]
    corrected: str | None = None
    notes: list[str] = []


class CoveredSite(Struct):
    site: str  # as `site:` takes it
    title: str
    pages: int
    tags: list[str]


class Coverage(Struct):
    """What the collection covers. The last three fields are page counts."""

    pages: int
    sites: list[CoveredSite]
    kinds: dict[str, int]
    languages: dict[str, int]
    versions: dict[str, int]


class Citation(Struct, kw_only=True):
    url: str
    title: str
    site: str
    target: str  # the URL as the link spells it
    anchor: str
    since: datetime
    own: bool  # from the target's own site
    nofollow: bool


class Citations(Struct, kw_only=True):
    target: str
    whole_site: bool
    total: int  # citing pages
    sites: int  # other owners among them
    score: float | None  # authority, where 1 is average; None if the target is not indexed
    items: list[Citation]


class SimilarSite(Struct):
    site: str
    url: str  # the site's most similar page
    title: str
    score: float
