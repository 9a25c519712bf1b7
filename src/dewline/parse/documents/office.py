"""Reads office documents and e-books, through the libraries of the `office` extra."""

import re
import zipfile
from collections.abc import Iterator
from io import BytesIO
from typing import Any

from dewline.errors import UnreadableError
from dewline.model.document import Document
from dewline.model.settings import Limits
from dewline.parse import media
from dewline.parse.documents.content import OfficeContent
from dewline.parse.documents.epub import read_epub
from dewline.parse.documents.spreadsheets import read_spreadsheet
from dewline.parse.plain_text import clean_title
from dewline.parse.xml import Element, get_local_name

MAX_MEMBERS = 10_000

_TEXT_MEMBER_SUFFIXES = (".xml", ".rels", "mimetype", ".opf", ".xhtml", ".html", ".htm")
_SPACES = frozenset({"s", "tab", "line-break"})  # OpenDocument writes these as elements
_HEADING_STYLE = re.compile(r"Title|Heading ([1-9])")
_OUTLINE_LEVEL = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}outline-level"
_XLINK = "{http://www.w3.org/1999/xlink}href"
_RELATION = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


def read_office(body: bytes, url: str, media_type: str, limits: Limits) -> Document:
    """Parse a `body` of any `media_type` in `media.BINARY` other than PDF."""
    try:
        content = _read_content(body, media_type, limits)
    except ImportError:
        raise UnreadableError(
            "office documents need an extra: pip install 'dewline[office]'"
        ) from None
    except UnreadableError:
        raise
    except Exception as error:  # these libraries raise arbitrary exception types for corrupt files
        raise UnreadableError(
            f"the document is damaged or needs a password: {clean_title(str(error))}"
        ) from None
    return content.build_document(url, limits)


def _read_content(body: bytes, media_type: str, limits: Limits) -> OfficeContent:
    if media_type == media.RTF:
        return _read_rtf(body)
    is_zip = media_type != media.LEGACY_EXCEL or body.startswith(b"PK")
    file = _copy_text_members(body, limits.body) if is_zip else BytesIO(body)
    if media_type in media.SPREADSHEETS:
        return read_spreadsheet(file, limits.body)
    if media_type == media.EPUB:
        return read_epub(file, limits)
    readers = {media.WORD: _read_word, media.POWERPOINT: _read_powerpoint}
    return readers.get(media_type, _read_open_document)(file)


def _read_rtf(body: bytes) -> OfficeContent:
    from striprtf.striprtf import rtf_to_text

    if not body.lstrip().startswith(b"{\\rtf"):
        raise UnreadableError("the document is served as RTF, but does not start with {\\rtf")
    text = rtf_to_text(body.decode("latin-1"), errors="replace")
    # RTF writes a character outside the Basic Multilingual Plane as two surrogates.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return OfficeContent(blocks=[(0, text)])


def _copy_text_members(body: bytes, limit: int) -> BytesIO:
    """Copy the ZIP without its images and within `limit` bytes: the libraries have no limits."""
    copy, remaining_bytes = BytesIO(), limit
    with zipfile.ZipFile(BytesIO(body)) as source, zipfile.ZipFile(copy, "w") as target:
        members = {member.filename: member for member in source.infolist()}
        if len(members) > MAX_MEMBERS:
            raise UnreadableError(f"the document has more than {MAX_MEMBERS:,} parts")
        for name, member in members.items():
            data = b""
            if name.endswith(_TEXT_MEMBER_SUFFIXES):
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise UnreadableError("the document is compressed as no office program does")
                with source.open(member) as part:
                    data = part.read(remaining_bytes + 1)
            remaining_bytes -= len(data)
            if remaining_bytes < 0:
                raise UnreadableError(f"the document unpacks to more than {limit:,} bytes")
            if b"<!ENTITY" in data:
                raise UnreadableError("the document defines XML entities")
            target.writestr(name, data)
    copy.seek(0)
    return copy


def _read_word(file: BytesIO) -> OfficeContent:
    import docx

    word = docx.Document(file)
    content = OfficeContent(word.core_properties.title, word.core_properties.created)
    heading_levels = {
        style.style_id: int(heading[1] or 1)
        for style in word.styles
        if (heading := _HEADING_STYLE.fullmatch(style.name or ""))
    }
    # `word.paragraphs` would leave out tables, text boxes and content controls.
    for paragraph in word.element.xpath("//w:p[not(ancestor::*[local-name()='Fallback'])]"):
        runs = paragraph.xpath(
            "./w:r | ./*[not(self::w:r or self::w:del or self::w:moveFrom)]//w:r"
        )
        level = heading_levels.get(paragraph.style, 0)
        content.blocks.append((level, "".join(run.text for run in runs)))
    for link in word.element.xpath("//w:hyperlink"):
        if relation := word.part.rels.get(link.get(_RELATION)):
            content.links.append((relation.target_ref, link.text))
    return content


def _read_powerpoint(file: BytesIO) -> OfficeContent:
    import pptx

    deck = pptx.Presentation(file)
    content = OfficeContent(deck.core_properties.title, deck.core_properties.created)
    for slide in deck.slides:
        title = slide.shapes.title
        if title is not None:
            content.blocks.append((1, title.text))
        frames = list(_iter_text_frames(shape for shape in slide.shapes if shape != title))
        if slide.has_notes_slide and slide.notes_slide.notes_text_frame is not None:
            frames.append(slide.notes_slide.notes_text_frame)
        for paragraph in (paragraph for frame in frames for paragraph in frame.paragraphs):
            content.blocks.append((0, paragraph.text))
            content.links += [
                (run.hyperlink.address, run.text) for run in paragraph.runs if run.hyperlink.address
            ]
    return content


def _iter_text_frames(shapes: Any) -> Iterator[Any]:
    for shape in shapes:
        if shape.has_text_frame:
            yield shape.text_frame
        elif getattr(shape, "has_table", False):
            yield from (cell.text_frame for cell in shape.table.iter_cells())
        else:
            yield from _iter_text_frames(getattr(shape, "shapes", ()))  # a group


def _read_open_document(file: BytesIO) -> OfficeContent:
    import odfdo
    from lxml import etree

    document = odfdo.Document(file)
    content = OfficeContent(document.meta.title, document.meta.creation_date)
    # odfdo's own text mixes in Markdown for links and notes.
    body = etree.fromstring(document.body.serialize(with_ns=True))
    etree.strip_elements(body, "{*}tracked-changes", "{*}annotation", with_tail=False)
    for element in body.iter("{*}p", "{*}h", "{*}a"):
        name, text = get_local_name(element), "".join(_iter_own_text(element))
        if name == "a":
            content.links.append((element.get(_XLINK, ""), text))
        else:
            level = element.get(_OUTLINE_LEVEL, "1") if name == "h" else "0"
            content.blocks.append((int(level) if level.isdecimal() else 1, text))
    return content


def _iter_own_text(element: Element) -> Iterator[str]:
    """Yield the text of `element`, except nested paragraphs, which are visited separately."""
    yield element.text or ""
    for child in element:
        if (name := get_local_name(child)) in _SPACES:
            yield " "
        elif name not in ("p", "h", "note-citation", "binary-data"):
            yield from _iter_own_text(child)
        yield child.tail or ""
