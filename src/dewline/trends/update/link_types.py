"""Classifies links by URL and anchor text."""

import re
from urllib.parse import unquote

from dewline.model.document import Document, Link
from dewline.trends.update.eligibility import looks_like_wishlist
from dewline.urls.normalize import strip_scheme_and_www

_SHARE_URL = re.compile(
    r"/(?:intent/|sharer?(?:\.php)?[/?]|shareArticle|sharing/share|submit(?:link)?/?\?|pin/create)"
    r"|^(?:api\.whatsapp\.com|wa\.me|(?:www\.)?add(?:toany|this)\.com|getpocket\.com/(?:save|edit))"
)
_SHORT_URL = re.compile(
    r"(?:bit\.ly|t\.co|tinyurl\.com|goo\.gl|ow\.ly|is\.gd|buff\.ly|amzn\.(?:to|eu)|a\.co|lnkd\.in"
    r"|dlvr\.it|trib\.al|wp\.me|redd\.it|rb\.gy|cutt\.ly|t\.ly|feedproxy\.google\.com)/."
    r"|[\w-]{1,7}\.[a-z]{2}/(?=[a-z]*[A-Z0-9])[A-Za-z0-9]{4,10}$"
)
_PRODUCT_PATH = re.compile(r"/(?:products?|items?|books?|albums?|films?|movies?|titles?|p)/.")
_WISHLIST_NAME = re.compile(
    r"\b(?:wish ?list|reading list|watch ?list|want ?list|to-read|want to read|books i want"
    r"|wunsch(?:liste|zettel)|liste d.envies|lista de deseos)\b|ほしい物リスト|心愿单",
    re.IGNORECASE,
)
_CHART_NAME = re.compile(r"\b(?:dewline|top 40)\b", re.IGNORECASE)
_MIN_LIST_LINKS = 3
_MIN_PROSE_PER_LINK = 120  # characters, excluding anchor text


def is_share_button(url: str, page_url: str) -> bool:
    schemeless_url = strip_scheme_and_www(url)
    query = schemeless_url.partition("?")[2]
    return bool(
        _SHARE_URL.search(schemeless_url)
        or (query and strip_scheme_and_www(page_url) in unquote(query))
    )


def is_short_link(url: str) -> bool:
    return bool(_SHORT_URL.match(strip_scheme_and_www(url)))


def may_be_product(url: str) -> bool:
    return bool(_PRODUCT_PATH.search(url))


def is_wishlist_link(link: Link) -> bool:
    anchor = link.anchor if len(link.anchor) <= 60 else ""
    return looks_like_wishlist(link.url) or bool(_WISHLIST_NAME.search(anchor))


def is_link_list(links: list[Link], text_length: int) -> bool:
    """Return whether a text of `text_length` characters consists mostly of `links`."""
    prose_length = text_length - sum(len(link.anchor) for link in links)
    return len(links) >= _MIN_LIST_LINKS and prose_length < _MIN_PROSE_PER_LINK * len(links)


def has_chart_title(document: Document) -> bool:
    return any(map(_CHART_NAME.search, [document.title, *document.headings[:3]]))
