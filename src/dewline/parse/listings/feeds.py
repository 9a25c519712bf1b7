"""Parsers for RSS, RDF and Atom."""

import base64
import re
from contextlib import suppress
from functools import lru_cache
from html import escape
from itertools import islice

import turbohtml
from lxml import etree

from dewline.model.document import Listing
from dewline.parse.listings.feed_items import FeedItem, build_entries, convert_text_to_html
from dewline.parse.plain_text import clean_title, unescape_entities
from dewline.parse.written_dates import parse_feed_date
from dewline.parse.xml import MAX_ENTRIES, Element, get_local_name, parse_tree
from dewline.urls.normalize import normalize_url, parse_url

_Fields = dict[str, list[Element]]

# Names are the feed's own or Atom's, unless they have one of these prefixes. Best first.
_TITLE_FIELDS = ("title", "dc:title", "media:title", "itunes:title")
_PUBLISHED_FIELDS = (
    "published",
    "pubdate",
    "issued",
    "dc:issued",
    "dc:date",
    "created",
    "dc:created",
)
_UPDATED_FIELDS = ("updated", "modified", "dc:modified")
_BODY_FIELDS = (
    "content:encoded",
    "content",
    "xhtml:body",
    "description",
    "summary",
    "dc:description",
)
_MEDIA_BODY_FIELDS = ("itunes:summary", "media:description", "itunes:subtitle")
_NAMESPACE_PREFIXES = {
    "itunes.com/dtds/podcast": "itunes:",
    "w3.org/2005/atom": "",
    "purl.org/atom": "",
    "purl.org/rss/1.0/modules/content": "content:",
    "purl.org/dc/": "dc:",
    "search.yahoo.com/mrss": "media:",
    "feedburner": "feedburner:",
    "w3.org/1999/xhtml": "xhtml:",
}
_PLAIN_TEXT_NAMESPACES = ("w3.org/2005/atom", "search.yahoo.com/mrss")
_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"
_RDF_ABOUT = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}about"
# A title may be about `<blink>` or `Vec<T>`, so only a closed tag or a break shows that it is HTML.
_MARKUP = re.compile(r"</[a-z][a-z0-9]*>|<br\s*/?>|<img\s", re.IGNORECASE)
_HTML_TAG = re.compile(r"[a-z][a-z0-9]*")
_MAX_BASE_URL_LENGTH = 2048
_MAX_TITLE_LENGTH = 10_000  # with its markup


def parse_xml_feed(text: str, url: str) -> Listing | None:
    """Parse the feed at `url`. Return None for RDF that is no feed."""
    root = parse_tree(text)
    is_atom = get_local_name(root) == "feed"
    channel = root if is_atom else next(root.iter("{*}channel"), None)
    if channel is None:
        return None
    fields = _group_fields(channel)
    home = _get_link(fields, "alternate", url)
    elements = islice(root.iter("{*}entry" if is_atom else "{*}item"), MAX_ENTRIES)
    return Listing(
        "feed",
        build_entries([_parse_item(element, url) for element in elements], url, home),
        title=_get_title(fields),
        home=home,
        hub=_get_link(fields, "hub", url),
        topic=_get_link(fields, "self", url),
        next_url=_get_link(fields, "next", url) or _get_link(fields, "prev-archive", url),
    )


def _parse_item(item: Element, url: str) -> FeedItem:
    fields = _group_fields(item)
    for group in fields.get("media:group", []) + fields.get("media:content", []):
        fields = _group_fields(group, item) | fields
    permalink = _get_permalink(fields, url)
    link = (
        normalize_url(_get_text(fields, "feedburner:origlink"))  # `link` is a click counter
        or _get_link(fields, "alternate", url)
        or permalink
        or normalize_url(item.get(_RDF_ABOUT, ""))
    )
    related = _get_link(fields, "related", url)
    enclosures = (_resolve_url(element.get("url"), url) for element in fields.get("enclosure", ()))
    authors = fields.get("dc:creator") or fields.get("author") or ()
    return FeedItem(
        id=_get_text(fields, "guid") or _get_text(fields, "id"),
        link=link,
        permalink=next((own for own in (related, permalink) if own and own != link), None),
        subject=related,
        enclosure=next(enclosures, None) or _get_link(fields, "enclosure", url),
        title=_get_title(fields),
        author="".join(text for author in authors for text in author.itertext()).strip(),
        published=_get_date(fields, _PUBLISHED_FIELDS),
        updated=_get_date(fields, _UPDATED_FIELDS),
        html=_get_body(fields, _BODY_FIELDS, url) or _get_body(fields, _MEDIA_BODY_FIELDS, url),
        is_syndicated="source" in fields,
    )


def _get_body(fields: _Fields, names: tuple[str, ...], url: str) -> str:
    """Return the HTML of the longest of the fields with these `names`."""
    bodies = ((_get_html(element), element) for name in names for element in fields.get(name, ()))
    html, element = max(bodies, key=lambda body: len(body[0]), default=("", None))
    if "<" not in html and ("\n" in html or "://" in html):  # plain text in a field for HTML
        return convert_text_to_html(unescape_entities(html))
    if html and element is not None and (base_url := _get_base_url(element, url)) != url:
        return f'<base href="{escape(base_url)}">{html}'
    return html


def _group_fields(parent: Element, item: Element | None = None) -> _Fields:
    """Group the children by name. Names in the namespace of `item` or `parent` get no prefix."""
    own = str((parent if item is None else item).tag).rpartition("}")[0]
    fields: _Fields = {}
    for child in parent:
        fields.setdefault(_get_field_name(str(child.tag), own), []).append(child)
    return fields


@lru_cache(maxsize=512)
def _get_field_name(tag: str, own_namespace: str) -> str:
    namespace, _, name = tag.lower().rpartition("}")
    if namespace in ("", own_namespace.lower()):
        return name.removeprefix("atom:")  # a prefix that was never declared stays in the name
    return (
        next((prefix for uri, prefix in _NAMESPACE_PREFIXES.items() if uri in namespace), "?")
        + name
    )


def _get_text(fields: _Fields, name: str) -> str:
    return (fields[name][0].text or "").strip() if name in fields else ""


def _get_date(fields: _Fields, names: tuple[str, ...]) -> float | None:
    dates = (parse_feed_date(_get_text(fields, name)) for name in names if name in fields)
    return next(filter(None, dates), None)


def _get_link(fields: _Fields, relation: str, url: str) -> str | None:
    links = [
        link
        for link in fields.get("link", ())
        if relation in (link.get("rel") or "alternate").lower().split()
    ]
    # RSS's own link comes before an Atom one beside it, and a page before other types.
    links.sort(
        key=lambda link: (link.get("href") is not None, "html" not in link.get("type", "html"))
    )
    urls = (_resolve_url(link.get("href") or link.text, _get_base_url(link, url)) for link in links)
    return next(filter(None, urls), None)


def _get_permalink(fields: _Fields, url: str) -> str | None:
    """Return the item's identifier, if it is also a URL of the item."""
    for guid in fields.get("guid", ()):
        attributes = {name.lower(): value.lower() for name, value in guid.items()}
        if attributes.get("ispermalink") != "false":
            text = (guid.text or "").strip()
            return normalize_url(text, url if text.startswith("/") else None)
    return normalize_url(_get_text(fields, "id"))


def _get_base_url(element: Element, url: str) -> str:
    """Apply each `xml:base` to `url`, from the root down to `element`."""
    for node in reversed([element, *islice(element.iterancestors(), 3)]):
        if (base := node.get(_XML_BASE)) and (
            resolved := parse_url(base[:_MAX_BASE_URL_LENGTH], url)
        ):
            url = resolved.href
    return url


def _resolve_url(href: str | None, base: str) -> str | None:
    return normalize_url(href, base) if href and href.strip() else None


def _get_title(fields: _Fields) -> str:
    element = next((fields[name][0] for name in _TITLE_FIELDS if name in fields), None)
    if element is None:
        return ""
    is_untyped = not (element.get("type") or element.get("mode") or len(element))
    html = ((element.text or "") if is_untyped else _get_html(element))[:_MAX_TITLE_LENGTH]
    if "<" not in html and "&" not in html:
        return clean_title(html)
    if element.get("type") or len(element) or _MARKUP.search(html):
        return clean_title(turbohtml.parse_fragment(html).remove("script, style").to_text())
    # RSS does not specify whether a title is text or HTML.
    return clean_title(unescape_entities(html))


def _get_default_type(element: Element) -> str:
    """Atom and Media RSS default to plain text, but some feeds put HTML there all the same."""
    is_text = any(uri in str(element.tag).lower() for uri in _PLAIN_TEXT_NAMESPACES)
    return "text" if is_text and not _MARKUP.search(element.text or "") else "html"


def _get_html(element: Element) -> str:
    """Return the content as HTML, whether it is escaped, inline, base64 or plain text."""
    if len(element):
        for node in element.iter():
            name = get_local_name(node)
            node.tag = name if _HTML_TAG.fullmatch(name) else "span"
        inner = (etree.tostring(child, method="html", encoding="unicode") for child in element)
        return (escape(element.text or "") + "".join(inner)).strip()
    text, kind = (
        (element.text or "").strip(),
        element.get("type", _get_default_type(element)).lower(),
    )
    if element.get("mode") == "base64" or kind == "application/octet-stream":
        with suppress(ValueError):
            return base64.b64decode(text).decode()
        return ""
    if "html" in kind and (kind != "xhtml" or _MARKUP.search(text)):
        return text
    return convert_text_to_html(text) if kind.startswith(("text", "plain", "xhtml")) else ""
