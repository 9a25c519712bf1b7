"""Makes the destinations of links and images absolute, and removes the useless ones."""

import re
from collections.abc import Iterator

from turbohtml import Element

from dewline.parse.dom import HEADINGS
from dewline.parse.structure.outline import PERMALINK_SYMBOLS
from dewline.urls.normalize import parse_url
from dewline.urls.resolver import HrefResolver

_LAZY_SOURCES = ("data-src", "data-lazy-src", "data-original", "data-lazy", "data-url")
_SOURCE_SETS = ("data-srcset", "data-lazy-srcset", "srcset")
_SOURCE_CANDIDATE = re.compile(r"[\s,]*(\S*[^\s,])(?:\s+([\d.]+)[wx])?")
_BACK_REFERENCES = frozenset({"↩", "↩\ufe0e", "↩\ufe0f", "↑", "^"})
_BLOCKS = f"{', '.join(HEADINGS)}, p, pre, ul, ol, table, dl, blockquote"


def resolve_image(image: Element, base_url: str) -> None:
    """Set the real source of a possibly lazy `image`, or remove the image if it has none."""
    sources = filter(str.strip, filter(None, _iter_image_sources(image)))
    target = next(filter(None, (parse_url(source, base_url) for source in sources)), None)
    if target is None or (image.attr("width") in ("0", "1") and not image.attr("alt")):
        image.extract()
    else:
        image.attrs["src"] = target.href


def resolve_links(main: Element, page_url: str, base_url: str) -> None:
    """Make the destination of each link in `main` absolute, or remove the link."""
    resolver = HrefResolver(base_url)
    for link in main.select("a[href]"):
        href = link.attr("href") or ""
        is_self_link = resolver.resolve_href(href.partition("#")[0]) == page_url
        _resolve_link(link, href, base_url, is_self_link=is_self_link)


def _resolve_link(link: Element, href: str, base_url: str, *, is_self_link: bool) -> None:
    """Keep `link` only if it has content and leads to another page or an email address.

    Other schemes are removed, since a `javascript:` link would run in a Markdown viewer.
    """
    text = link.text.strip()
    target = None if is_self_link else parse_url(href, base_url)
    if not text and link.select_one("img") is None:
        link.unwrap()
    elif is_self_link and text and (text in PERMALINK_SYMBOLS or text in _BACK_REFERENCES):
        link.extract()
    elif is_self_link or (target is None and not href.startswith("mailto:")):
        link.unwrap()
    else:
        link.attrs["href"] = target.href if target else href
        link.attrs.pop("title", None)
        if link.select_one(_BLOCKS):
            _move_link_into_block(link)


def _iter_image_sources(image: Element) -> Iterator[str | None]:
    """Yield the possible sources of `image`, in order of preference."""
    yield from map(image.attr, (*_LAZY_SOURCES, "src"))
    picture = image.closest("picture")
    for element in (image, *(picture.select("source") if picture else ())):
        yield from map(_get_largest_candidate, filter(None, map(element.attr, _SOURCE_SETS)))


def _move_link_into_block(link: Element) -> None:
    """A Markdown link cannot contain blocks, so link the card's heading or first paragraph."""
    label = link.select_one(", ".join(HEADINGS)) or link.select_one("p")
    if label is not None:
        label.wrap_children(Element("a", {"href": link.attr("href")}))
    link.tag = "div"


def _get_largest_candidate(source_set: str) -> str:
    candidates = _SOURCE_CANDIDATE.findall(source_set)
    url, _ = max(candidates, key=lambda it: (len(it[1]), it[1]), default=("", ""))
    return str(url)
