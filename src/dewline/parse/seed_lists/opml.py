"""Parses OPML, browser bookmarks and changes.xml as seed lists.

Most real OPML is ill-formed, even with raw HTML in attributes, so an element is taken to be the
text from its tag to the next relevant tag.
"""

import re
from collections.abc import Iterable
from contextlib import suppress

import turbohtml
from turbohtml import TokenType

from dewline.errors import UsageError
from dewline.parse.plain_text import clean_title, unescape_entities
from dewline.parse.seed_lists.entries import ParsedLines, SeedEntry, parse_seed_url, parse_tags

_MAX_CATEGORY_DEPTH = 20  # nested categories that become tags
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_TAG = re.compile(r"<(/?)(?:outline|weblog|body|opml)\b", re.IGNORECASE)
# A value ends at the quote before the next attribute or the tag's end; it may hold other quotes.
_ATTRIBUTE = re.compile(
    r"""\s (text|title|name|url|xmlUrl|htmlUrl|rssUrl) \s*+=\s*+
    (?: (["']) (.{0,2500}?) \2 (?= \s*+ (?: [\w:.-]++\s*+= | /?> | \Z ) ) | ([^\s"'<>]++) )""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_BUILTIN_CATEGORY_ATTRIBUTES = ("personal_toolbar_folder", "unfiled_bookmarks_folder")


def parse_opml(text: str) -> ParsedLines:
    """Yield the entries of an OPML or changes.xml file."""
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    tags = list(_TAG.finditer(text))
    categories: list[str] = []
    line, offset = 1, 0
    for tag, next_tag in zip(tags, [*tags[1:], None], strict=False):
        line, offset = line + text.count("\n", offset, tag.start()), tag.start()
        if tag[1]:
            del categories[-1:]
            continue
        element = text[tag.end() : next_tag.start() if next_tag else None]
        attributes = _parse_attributes(element)
        title = clean_title(
            attributes.get("title") or attributes.get("text") or attributes.get("name", "")
        )
        feed = attributes.get("xmlurl") or attributes.get("rssurl")
        home = attributes.get("htmlurl") or attributes.get("url")
        if feed or home:
            yield line, _build_entry(feed, home, title, categories[:_MAX_CATEGORY_DEPTH])
        # Exporters omit the self-closing slash, so an entry is open only if an end tag follows.
        is_open = not element.rstrip().endswith("/>")
        if is_open and not (feed or home):
            categories.append(title)
        elif is_open and next_tag and next_tag[1]:
            categories.append("")


def parse_bookmarks(text: str) -> ParsedLines:
    """Yield the entries of a Netscape bookmarks file, or of any HTML page of links."""
    categories: list[str] = []
    heading, words = "", []
    open_tag = None  # the <a> or <h3> whose text is being read
    for token in turbohtml.tokenize(text):
        if token.type == TokenType.TEXT:
            words.append(token.data or "")
            continue
        if open_tag and token.tag in ("a", "h3", "dt", "dl"):
            name = clean_title("".join(words))
            if open_tag.tag == "h3":
                is_builtin = any(
                    open_tag.attr(attribute) for attribute in _BUILTIN_CATEGORY_ATTRIBUTES
                )
                heading = "" if is_builtin else name
            elif (href := open_tag.attr("href")) and not href.startswith(("place:", "#")):
                tags = [*categories[:_MAX_CATEGORY_DEPTH], *parse_tags(open_tag.attr("tags") or "")]
                yield open_tag.line, _build_entry(open_tag.attr("feedurl"), href, name, tags)
            open_tag = None
        if token.type == TokenType.END_TAG and token.tag == "dl":
            del categories[-1:]
        elif token.type == TokenType.START_TAG and token.tag == "dl":
            categories.append(heading)
            heading = ""
        elif token.type == TokenType.START_TAG and token.tag in ("a", "h3"):
            open_tag, words = token, []


def _parse_attributes(element: str) -> dict[str, str]:
    attributes: dict[str, str] = {}
    for name, _, quoted, unquoted in _ATTRIBUTE.findall(element):
        attributes.setdefault(name.lower(), unescape_entities(quoted or unquoted).strip())
    return attributes


def _build_entry(
    feed: str | None, home: str | None, title: str, categories: Iterable[str]
) -> SeedEntry | UsageError:
    try:
        url = parse_seed_url(feed or home or "")
    except UsageError as error:
        return error
    site = None
    if feed and home:
        with suppress(UsageError):  # the feed names its home anyway
            site = parse_seed_url(home)
    return SeedEntry(url, title, tuple(filter(None, categories)), feed=bool(feed), home=site)
