"""Reads an EPUB book: the chapters of its spine, in order."""

import posixpath
import re
from io import BytesIO
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree

from dewline.errors import UnreadableError
from dewline.model.sections import DEFINITION_LEVEL, get_sections
from dewline.model.settings import Limits
from dewline.parse.documents.content import OfficeContent
from dewline.parse.html import read_html

# An HTML parser would take XHTML's `<title/>` or `<script/>` for an element that never ends.
_SELF_CLOSING_TAG = re.compile(rb"<(?!br\b)([a-z][a-z\d]*+)(\s[^<>]*)?/>")
_BASE_URL = "https://epub.invalid/"  # links between chapters resolve here, and are dropped


def read_epub(file: BytesIO, limits: Limits) -> OfficeContent:
    with ZipFile(file) as archive:
        container = etree.fromstring(archive.read("META-INF/container.xml"))
        package_path = next(container.iter("{*}rootfile")).get("full-path", "")
        package = etree.fromstring(archive.read(package_path))
        hrefs = {item.get("id"): item.get("href", "") for item in package.iter("{*}item")}
        content = OfficeContent(package.findtext(".//{*}title"))
        for item_id in dict.fromkeys(it.get("idref") for it in package.iter("{*}itemref")):
            path = posixpath.join(posixpath.dirname(package_path), unquote(hrefs[item_id]))
            body = archive.read(posixpath.normpath(path))
            if body and not body.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<"):
                raise UnreadableError("the book is encrypted")
            _add_chapter(content, _SELF_CLOSING_TAG.sub(rb"<\1\2></\1>", body), limits)
    return content


def _add_chapter(content: OfficeContent, body: bytes, limits: Limits) -> None:
    chapter = read_html(body, _BASE_URL, charset="utf-8", limits=limits, fragment=True)
    for entry in chapter.outline:
        entry.shares_body = False
    for section in get_sections(chapter):
        first_line, _, rest = section.text.partition("\n")
        level = section.level if section.level < DEFINITION_LEVEL else 0
        content.blocks += [(level, first_line), (0, rest)]
    links = (link for link in chapter.links if not link.url.startswith(_BASE_URL))
    content.links += [(link.url, link.anchor) for link in links]
