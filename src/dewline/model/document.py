"""Parser output.

The crawl database stores a `Document` for each page version, so field names are part of the storage
format.
"""

from enum import IntEnum

from msgspec import Struct, field

from dewline.model.reasons import Verdict
from dewline.model.states import Kind


class Region(IntEnum):
    """The page region that contains a link."""

    MAIN = 0
    TEMPLATE = 1  # navigation, sidebar, blogroll, footer, share buttons
    COMMENTS = 2


class Link(Struct, array_like=True, gc=False):
    url: str
    anchor: str = ""
    region: Region = Region.MAIN
    nofollow: bool = False  # rel=nofollow, ugc or sponsored


class Directives(Struct, frozen=True, omit_defaults=True, gc=False):
    """A page's indexing directives, from robots meta tags, headers and robots.txt."""

    noindex: bool = False
    nofollow: bool = False
    noarchive: bool = False
    max_snippet: int | None = None  # characters; 0 is `nosnippet`
    unavailable_after: float | None = None
    usage: tuple[tuple[str, bool | str], ...] = ()  # such as ("ai-train", False), sorted by key


class OutlineEntry(Struct, array_like=True, gc=False):
    """The start of a section. `dewline.model.sections.get_sections` gives the sections."""

    start: int = 0  # an offset in `Document.text`
    heading: str = ""
    level: int = 0
    fragment: str = ""
    ids: list[str] = []
    shares_body: bool = False  # a term whose description follows the next term


class Selectors(Struct, frozen=True, omit_defaults=True, gc=False):
    """CSS selectors that override main-content extraction for one site."""

    content: str = ""  # the main content; ignored on a page where nothing matches
    exclude: str = ""  # removed from all text, though its links are still followed


NO_SELECTORS = Selectors()


class Document(Struct, omit_defaults=True):
    title: str = ""
    text: str = ""  # the main text, one block (paragraph, heading, row, line of code) a line
    rest: str = ""  # visible text that is probably not main text; searchable at a low weight
    headings: list[str] = []
    outline: list[OutlineEntry] = []  # must be cleared if `text` is replaced
    description: str = ""
    unquotable: list[str] = []  # passages marked data-nosnippet
    language: str = ""  # ISO 639-1 where there is such a code
    published: float | None = None
    kind: Kind = Kind.OTHER
    media_type: str = "text/html"
    links: list[Link] = []  # absolute, normalised, each URL once, never the page itself
    feeds: list[str] = []
    alternates: list[tuple[str, str]] = []  # translations: hreflang and URL
    frames: list[str] = []
    canonical: str | None = None
    refresh: tuple[float, str] | None = None  # a meta refresh to another URL: delay, target
    directives: Directives = Directives()
    items: list[tuple[str, str]] = []  # schema.org works: ("isbn:978…" or a sameAs URL, name)
    # A bot challenge or an empty JavaScript shell. The stored name is that of format 1.
    interstitial: Verdict | None = field(default=None, name="obstacle")
    extractor: int = 0  # from `compute_extractor_id`, if the document is that of a response


class Entry(Struct, omit_defaults=True):
    """One item of a feed, sitemap or changes.xml."""

    url: str
    title: str = ""
    published: float | None = None
    updated: float | None = None
    html: str = ""
    alternates: list[str] = []  # the URLs of its translations, in a sitemap


class Listing(Struct, omit_defaults=True):
    """A feed, sitemap or changes.xml: a response that is parsed for the URLs it lists."""

    format: str  # "feed", "sitemap", "sitemap-index" or "changes"
    entries: list[Entry] = []
    title: str = ""
    home: str | None = None
    hub: str | None = None  # WebSub
    topic: str | None = None  # rel=self
    next_url: str | None = None  # the page of a paged feed that has older entries
