"""Extracts a page's links, each with the page region that contains it."""

import re
from collections.abc import Iterable
from typing import cast

from turbohtml import Element

from dewline.errors import UnreadableError
from dewline.model.document import Link, Region
from dewline.parse.dom import HtmlTree, collapse_whitespace
from dewline.parse.extraction.boilerplate import PageSegments
from dewline.parse.metadata import Metadata
from dewline.urls.normalize import get_host, normalize_url
from dewline.urls.resolver import HrefResolver

_ALL_LINKS = "[href]:is(a, area)"
_NON_FRAGMENT_LINKS = '[href]:not([href^="#"]):is(a, area)'
_MAX_ANCHOR_LENGTH = 120
_MIN_DESCRIPTIVE_ANCHOR_LENGTH = 16  # a longer anchor replaces "here" or "Read more"
_NOFOLLOW = re.compile("nofollow|ugc|sponsored")
# A share button, which passes this page's URL to another site.
_SHARE_URL = re.compile(
    r"/(?:share\w*|intent/\w+|submit\w*|pin/create/\w+|send)(?:\.php|-offsite)?/?\?.*http"
)
_MAX_FRAME_HOST_TEXT_LENGTH = 300
_MAX_FRAMES = 20
_MAX_REPEATS_PER_LINK = 10


def extract_links(segments: PageSegments, metadata: Metadata, limit: int) -> list[Link]:
    collector = _LinkCollector(metadata, limit)
    has_base = metadata.base != metadata.url  # then "#top" is another page
    selector = _ALL_LINKS if has_base else _NON_FRAGMENT_LINKS
    for container, region in (
        (segments.main, Region.MAIN),
        (segments.comments, Region.COMMENTS),
        (segments.aside, Region.TEMPLATE),
        (segments.navigation, Region.TEMPLATE),
        (segments.excluded, Region.TEMPLATE),
    ):
        if len(container):
            collector.add_links(container.select(selector), region)
    for rel in ("next", "prev", "previous"):
        if rel in metadata.link_elements:
            collector.add_links(metadata.link_elements[rel], Region.TEMPLATE)
    return list(collector.by_url.values())


def check_link_count(tree: HtmlTree, limit: int) -> None:
    """Reject a huge page before extraction. An index may link to each URL several times."""
    if cast(float, tree.root.xpath("count(//a[@href])")) > _MAX_REPEATS_PER_LINK * limit:
        raise _build_link_limit_error(limit)


def extract_frames(tree: HtmlTree, metadata: Metadata, text: str) -> list[str]:
    """Return a frameset's frames, and the same-site iframes of a page with little `text`."""
    urls = _resolve_frame_sources(tree.by_tag["frame"], metadata)
    if len(text) < _MAX_FRAME_HOST_TEXT_LENGTH:
        site = get_host(metadata.url).removeprefix("www.")
        inline = _resolve_frame_sources(tree.by_tag["iframe"], metadata)
        urls += [url for url in inline if get_host(url).removeprefix("www.") == site]
    return list(dict.fromkeys(urls))[:_MAX_FRAMES]


class _LinkCollector:
    """Deduplicates links by URL. Regions are added in priority order, and the first one wins."""

    def __init__(self, metadata: Metadata, limit: int) -> None:
        self.by_url: dict[str, Link] = {}
        self._by_href: dict[str, Link | None] = {}
        self._url, self._limit = metadata.url, limit
        self._resolve_href = HrefResolver(metadata.base).resolve_href

    def add_links(self, elements: Iterable[Element], region: Region) -> None:
        by_url, by_href, resolve_href = self.by_url, self._by_href, self._resolve_href
        for element in elements:
            href, _, fragment = (element.attr("href") or "").partition("#")
            if href in by_href:
                if not fragment and (link := by_href[href]) and link.region is region:
                    _merge_duplicate_link(link, element)
                continue
            url = resolve_href(href)
            if url is None or url == self._url:
                link = None
            elif link := by_url.get(url):
                if link.region is region or not link.anchor:
                    _merge_duplicate_link(link, element)
            elif len(by_url) < self._limit:
                anchor = " ".join(element.text.split())[:_MAX_ANCHOR_LENGTH]
                link = by_url[url] = Link(url, anchor or _get_alternative_text(element), region)
                if rel := element.attr("rel"):
                    link.nofollow = _is_nofollow(rel)
                if "?" in url and _SHARE_URL.search(url):
                    link.region = Region.TEMPLATE
            else:
                raise _build_link_limit_error(self._limit)
            by_href[href] = link


def _build_link_limit_error(limit: int) -> UnreadableError:
    return UnreadableError(f"the page has more than {limit:,} links (limits.links)")


def _merge_duplicate_link(link: Link, element: Element) -> None:
    if link.nofollow:
        link.nofollow = _is_nofollow(element.attr("rel"))
    anchor_length = len(link.anchor)
    if anchor_length >= _MIN_DESCRIPTIVE_ANCHOR_LENGTH:
        return
    if len(text := element.text) > anchor_length or not anchor_length:
        anchor = collapse_whitespace(text, _MAX_ANCHOR_LENGTH) or _get_alternative_text(element)
        link.anchor = max(link.anchor, anchor, key=len)


def _get_alternative_text(element: Element) -> str:
    """Return the alt text, ARIA label or title of a link without text."""
    image = element.select_one("img[alt]") or element
    label = image.attr("alt") or element.attr("aria-label") or element.attr("title")
    return collapse_whitespace(label or "", _MAX_ANCHOR_LENGTH)


def _is_nofollow(rel: str | None) -> bool:
    return rel is not None and _NOFOLLOW.search(rel.lower()) is not None


def _resolve_frame_sources(frames: list[Element], metadata: Metadata) -> list[str]:
    hrefs = filter(None, (frame.attr("src") for frame in frames))
    return [
        url for href in hrefs if (url := normalize_url(href, metadata.base)) and url != metadata.url
    ]
