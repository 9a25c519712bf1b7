"""Decides which URL each item of a feed is stored under, whatever the feed's format."""

import re
from collections import Counter, defaultdict
from html import escape

from msgspec import Struct

from dewline.model.document import Entry
from dewline.urls.inline_entries import build_inline_entry_url
from dewline.urls.normalize import get_hostname, get_origin, get_registered_domain, is_ip_address

_MIN_COMMENT_LENGTH = 12  # characters outside links; "Comments" and "via" are no commentary
_MIN_AGGREGATOR_AUTHORS = 4
_MIN_HOSTED_ITEMS = 5
_LINK_OR_TAG = re.compile(r"<a\s[^<]*</a>|<[^<>]*>", re.IGNORECASE)
_ANCHOR_TAG = re.compile(r"<a\s[^<>]*>", re.IGNORECASE)
_REL_ATTRIBUTE = re.compile(r"""\srel=("[^"]*"|'[^']*'|[^\s>]+)""", re.IGNORECASE)
_MENTION_CLASS = re.compile(r"""\sclass=["'][^"']*\b(?:mention|hashtag)\b""", re.IGNORECASE)
# A URL that ends in an ellipsis was shortened for display.
_PLAIN_URL = re.compile(r"""(https?://[^\s<>"…]{4,2000}+)(?<!\.\.\.)(?!…)""")


class FeedItem(Struct, kw_only=True):
    """An item as its feed gives it."""

    id: str = ""  # opaque
    link: str | None = None
    permalink: str | None = None  # its own page, if `link` is to the page that it discusses
    subject: str | None = None  # the page that it discusses, if `link` is its own page
    enclosure: str | None = None
    title: str = ""
    author: str = ""
    published: float | None = None
    updated: float | None = None
    html: str = ""
    is_syndicated: bool = False  # it names another feed as its source

    def get_identity(self) -> str:
        """Return a string that is the same in each fetch of the feed, even after an edit."""
        dated_title = f"{self.title} {self.published}" if self.title or self.published else ""
        return self.id or self.enclosure or dated_title or self.html


def build_entries(items: list[FeedItem], feed_url: str, home: str | None) -> list[Entry]:
    """Return the entries for `items`. An item with no page of its own gets an inline entry URL."""
    base_url = home if home and home != feed_url else f"{get_origin(feed_url)}/"
    shared_links = {feed_url, base_url, *_find_shared_links(items)}
    external_links = _find_external_links(items, feed_url, base_url) if home else set()
    entries = []
    for item in items:
        html = item.html if item.title else _endorse_links(item.html)
        url = item.link
        if item.subject and url not in external_links and escape(item.subject) not in html:
            html += _render_link(item.subject, item.title)
        if url in external_links and _has_commentary(item):
            entries.append(Entry(url, item.title, item.published))
            html += _render_link(url, item.title)
            is_own = item.permalink and _get_site(item.permalink) != _get_site(url)
            url = item.permalink if is_own else build_inline_entry_url(base_url, item.id or url)
        elif (url is None or url in shared_links) and (item.title or html):
            if url and url not in (feed_url, base_url):
                entries.append(Entry(url))
            if item.enclosure:
                html += _render_link(item.enclosure, item.title, ' rel="nofollow"')
            page_url = base_url if url in (None, feed_url) else url
            url = build_inline_entry_url(page_url or base_url, item.get_identity())
        if url:
            entries.append(Entry(url, item.title, item.published, item.updated, html))
    return entries


def convert_text_to_html(text: str) -> str:
    """Return a paragraph for each line of `text`, with its URLs as links."""
    paragraphs = []
    for line in filter(str.strip, text.splitlines()):
        parts = _PLAIN_URL.split(line)
        parts[::2] = map(escape, parts[::2])
        parts[1::2] = map(_render_plain_url, parts[1::2])
        paragraphs.append(f"<p>{''.join(parts)}</p>")
    return "".join(paragraphs)


def _render_plain_url(text: str) -> str:
    url = text.rstrip(".,;:!?'" if "(" in text else ".,;:!?')")
    return f'<a href="{escape(url)}">{escape(url)}</a>{escape(text[len(url) :])}'


def _render_link(url: str, anchor: str, attributes: str = "") -> str:
    return f'<p><a href="{escape(url)}"{attributes}>{escape(anchor or url)}</a></p>'


def _endorse_links(html: str) -> str:
    """Let the links of a microblog post vote: its platform, not its author, adds `nofollow`."""

    def rewrite_tag(tag: re.Match[str]) -> str:
        relation = ' rel="nofollow"' if _MENTION_CLASS.search(tag[0]) else ""
        return f"<a{relation}{_REL_ATTRIBUTE.sub('', tag[0])[2:]}"

    return _ANCHOR_TAG.sub(rewrite_tag, html)


def _find_shared_links(items: list[FeedItem]) -> set[str]:
    """Return the links of several different items, as opposed to one item that is listed twice."""
    groups = defaultdict(list)
    for item in items:
        if item.link and (item.html or item.enclosure):
            groups[item.link].append(item)
    return {
        link
        for link, group in groups.items()
        if len({item.get_identity() for item in group}) > 1
        and len({(item.html, item.enclosure) for item in group}) > 1
    }


def _find_external_links(items: list[FeedItem], feed_url: str, home: str) -> set[str]:
    """Return the links of a link blog to other sites.

    Aggregators and feeds whose posts are all hosted elsewhere have none: their text is the page's.
    """
    own_sites = {_get_site(feed_url), _get_site(home)}
    linked = [(item, _get_site(item.link)) for item in items if item.link]
    for site, count in Counter(site for _, site in linked).most_common(1):
        if count >= max(_MIN_HOSTED_ITEMS, 0.9 * len(linked)):
            own_sites.add(site)
    external = [item for item, site in linked if site not in own_sites]
    if len({item.author for item in external}) >= _MIN_AGGREGATOR_AUTHORS:
        external = [item for item in external if item.permalink]
    return {i.link for i in external if i.link and not (i.enclosure or i.is_syndicated)}


def _has_commentary(item: FeedItem) -> bool:
    return len(_LINK_OR_TAG.sub("", item.html).strip()) >= _MIN_COMMENT_LENGTH


def _get_site(url: str) -> str:
    hostname = get_hostname(url)
    return hostname if is_ip_address(hostname) else get_registered_domain(hostname)
