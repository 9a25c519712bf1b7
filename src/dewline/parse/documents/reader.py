"""Documents other than HTML: plain text, Markdown, PDF and office files."""

import re
from functools import cache
from typing import TYPE_CHECKING

from dewline.errors import UnreadableError
from dewline.model.document import Document
from dewline.model.settings import Limits
from dewline.model.timestamps import parse_timestamp
from dewline.parse import media
from dewline.parse.charsets import decode_text
from dewline.parse.html import read_html
from dewline.parse.plain_text import build_plain_document, clean_title

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# Rendering takes seconds a megabyte, and Markdown is still readable as plain text.
MAX_MARKDOWN_LENGTH = 300_000

_DEFAULT_LIMITS = Limits()
_FRONT_MATTER = re.compile(r"(---|\+\+\+)\r?\n(?=[\w-]+ *[:=])(.*?)\n\1\r?(?:\n|\Z)", re.DOTALL)
_PROPERTY = re.compile(r"^(title|date|description) *[:=](.*)", re.MULTILINE)


def read_document(
    body: bytes,
    url: str,
    media_type: str,
    *,
    charset: str | None = None,
    limits: Limits = _DEFAULT_LIMITS,
) -> Document:
    """Parse a `body` whose `media_type` is in `media.TEXT` or `media.BINARY`.

    A binary document can crash or hang its parser, so call this in the sandbox process.
    """
    if len(body) > limits.body:
        raise UnreadableError(f"the document is larger than {limits.body:,} bytes")
    if media_type in media.TEXT:
        text = decode_text(body, charset)
        if "\0" in text[:1024]:
            raise UnreadableError(f"the body is binary, though served as {media_type}")
        read = _read_markdown if media_type == media.MARKDOWN else build_plain_document
        document = read(text, url, limits)
    elif media_type == media.PDF:
        from dewline.parse.documents.pdf import read_pdf

        document = read_pdf(body, url, limits)
    elif media_type in media.BINARY:
        from dewline.parse.documents.office import read_office

        document = read_office(body, url, media_type, limits)
    else:
        raise UnreadableError(f"{media_type} is not a type of document that can be read")
    document.media_type = media_type
    return document


def _read_markdown(text: str, url: str, limits: Limits) -> Document:
    properties = {}
    if front_matter := _FRONT_MATTER.match(text):
        properties = {
            name: value.strip(" \r\"'") for name, value in _PROPERTY.findall(front_matter[2])
        }
        text = text[front_matter.end() :]
    if len(text) > MAX_MARKDOWN_LENGTH:
        document = build_plain_document(text, url, limits)
    else:
        document = read_html(_get_markdown_parser().render(text), url, limits=limits, fragment=True)
    first_line = document.headings[0] if document.headings else document.text.partition("\n")[0]
    document.title = clean_title(properties.get("title") or document.title or first_line)
    document.description = clean_title(properties.get("description", ""))
    document.published = parse_timestamp(properties.get("date", ""))
    return document


def convert_markdown_to_html(text: str) -> str:
    """Return the HTML for the Markdown `text` without its front matter, or "" if it is too long."""
    if front_matter := _FRONT_MATTER.match(text):
        text = text[front_matter.end() :]
    return _get_markdown_parser().render(text) if len(text) <= MAX_MARKDOWN_LENGTH else ""


@cache
def _get_markdown_parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable(["table", "strikethrough"])
