"""Builds a `Document` from plain text."""

import re
from collections.abc import Iterable, Iterator
from html import unescape
from itertools import chain, islice

from dewline.analysis.language import detect_text_language
from dewline.model.document import Document, Link
from dewline.model.settings import Limits
from dewline.parse.dom import collapse_whitespace
from dewline.urls.normalize import normalize_url

MAX_TITLE_LENGTH = 300
_MAX_ANCHOR_LENGTH = 120
_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f]+")
_URL_IN_TEXT = re.compile(r"https?://[^\s<>\"“”‘’，。、）]+")
_REFERENCE = re.compile(r"&#?\w{1,32};")
_FIRST_TEXT_LINE = re.compile(r"^.*?[^\W\d_]{2}.*", re.MULTILINE)
# Default titles that word processors write.
_PLACEHOLDER_TITLE = re.compile(
    r"untitled.{0,12}|(?:word )?document ?\d*|(?:powerpoint )?presentation ?\d*|slide \d+"
    r"|microsoft \w+ - .*|.*\.(?:docx?|pptx?|od[tps]|pdf|rtf|dvi|tex|indd|qxd)",
    re.IGNORECASE,
)


def clean_title(text: str) -> str:
    """Return `text` on one line, without control characters, truncated to the title limit."""
    return collapse_whitespace(
        text if text.isprintable() else _CONTROL.sub("", text), MAX_TITLE_LENGTH
    )


def unescape_entities(text: str) -> str:
    """Resolve character references that end in a semicolon, so a URL's `&copy=1` is kept."""
    return _REFERENCE.sub(lambda reference: unescape(reference[0]), text)


def clean_text(text: str) -> str:
    """Remove blank lines and control characters from `text`, keeping indentation."""
    lines = text.splitlines()
    if not all(map(str.isprintable, lines)):
        lines = [_CONTROL.sub("", line).replace("\xa0", " ") for line in lines]
    return "\n".join(filter(None, map(str.rstrip, lines)))


def build_links(candidates: Iterable[tuple[str, str]], url: str, limits: Limits) -> list[Link]:
    """Resolve (href, anchor) pairs against `url`, dropping duplicates and self links."""
    links: dict[str, Link] = {}
    for href, anchor in islice(
        candidates, 10 * limits.links
    ):  # duplicates and invalid URLs take time too
        target = normalize_url(href, url)
        if target and target != url and target not in links and len(target) <= limits.url_length:
            links[target] = Link(target, clean_title(anchor)[:_MAX_ANCHOR_LENGTH] if anchor else "")
            if len(links) == limits.links:
                break
    return list(links.values())


def build_plain_document(
    text: str,
    url: str,
    limits: Limits,
    *,
    title: str = "",
    links: Iterable[tuple[str, str]] = (),
) -> Document:
    """Build a document whose links include the URLs in `text`.

    `title` defaults to its first line.
    """
    text = clean_text(text)
    title = clean_title(title)
    if not title or _PLACEHOLDER_TITLE.fullmatch(title):
        first = _FIRST_TEXT_LINE.search(text, 0, 2000)
        title = clean_title(first[0].strip("#=*-_ ")) if first else ""
    return Document(
        title=title,
        text=text,
        language=detect_text_language(text),
        links=build_links(chain(links, _iter_urls_in_text(text)), url, limits),
    )


def _iter_urls_in_text(text: str) -> Iterator[tuple[str, str]]:
    for match in _URL_IN_TEXT.finditer(text):
        url = match[0].rstrip(".,;:!?'*]}")
        yield (url if "(" in url else url.rstrip(").,")), ""
