"""Reads PDF through PDFium. Each outline entry, or else each page, is a section."""

import ctypes
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

import pypdfium2 as pdfium
from pypdfium2 import raw

from dewline.errors import UnreadableError
from dewline.model.document import Document, OutlineEntry
from dewline.model.settings import Limits
from dewline.model.timestamps import parse_timestamp
from dewline.parse.documents.typesetting import reflow_pages
from dewline.parse.plain_text import build_plain_document, clean_text, clean_title

_DATE = re.compile(r"(?:D:)?(\d{4})(\d\d)?(\d\d)?(\d{6}|\d{4})?(?:([+-]\d\d)'?(\d\d)?)?")
_COMBINING_MARKS = dict(
    zip(
        "`´ˆ˜¯˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)
_ACCENT = re.compile(f"[{''.join(_COMBINING_MARKS)}]")
_MAX_OUTLINE_ENTRIES = 5000

type _Bookmarks = dict[int, list[tuple[int, str]]]  # by page index: each entry's level and title


def read_pdf(body: bytes, url: str, limits: Limits) -> Document:
    """Parse `body`. Raises `UnreadableError` if it is corrupt, encrypted or only scanned images."""
    links: list[tuple[str, str]] = []
    texts: dict[int, str] = {}
    length, has_images = 0, False
    try:
        with closing(pdfium.PdfDocument(body)) as pdf:
            title, created = _get_metadata(pdf, "Title"), _get_metadata(pdf, "CreationDate")
            bookmarks = _read_bookmarks(pdf)
            for index, page in _iter_pages(pdf):
                with closing(page.get_textpage()) as text_page:
                    texts[index] = _read_text(text_page)
                    if len(links) < limits.links:
                        links += _iter_links(pdf, page, text_page, limits)
                length += len(texts[index].strip())
                if length > limits.body:
                    raise UnreadableError(f"the PDF holds more than {limits.body:,} characters")
                if not length and not has_images:
                    has_images = any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    except pdfium.PdfiumError as error:
        locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise UnreadableError(f"the PDF {'needs a password' if locked else 'is damaged'}") from None
    if has_images and not length:
        raise UnreadableError("the PDF is a scan: it has images but no text layer, and needs OCR")
    texts = dict(zip(texts, map(clean_text, reflow_pages(list(texts.values()))), strict=True))
    text = "\n".join(filter(None, texts.values()))
    document = build_plain_document(text, url, limits, title=title, links=links)
    document.published = _parse_date(created)
    if bookmarks or len(texts) > 1:
        document.outline = _build_outline(texts, bookmarks)
        document.headings = [
            entry.heading for entry in document.outline if bookmarks and entry.level
        ]
    return document


def _iter_pages(pdf: pdfium.PdfDocument) -> Iterator[tuple[int, pdfium.PdfPage]]:
    """Yield each readable page with its index. Raises only if every page is corrupt."""
    failure_count = 0
    for index in range(len(pdf)):
        try:
            page = pdf[index]
        except pdfium.PdfiumError:
            failure_count += 1
            if failure_count == len(pdf):
                raise
            continue
        with closing(page):
            yield index, page


def _get_metadata(pdf: pdfium.PdfDocument, key: str) -> str:
    try:
        return str(pdf.get_metadata_value(key))
    except UnicodeDecodeError:
        return ""


def _read_bookmarks(pdf: pdfium.PdfDocument) -> _Bookmarks:
    bookmarks: _Bookmarks = defaultdict(list)
    for bookmark in islice(pdf.get_toc(), _MAX_OUTLINE_ENTRIES):
        destination = bookmark.get_dest()
        try:
            title = clean_title(bookmark.get_title())
        except UnicodeDecodeError:
            continue
        if title and destination and (page_index := destination.get_index()) is not None:
            bookmarks[page_index].append((min(bookmark.level + 1, 6), title))
    return bookmarks


def _build_outline(texts: dict[int, str], bookmarks: _Bookmarks) -> list[OutlineEntry]:
    """Start a section at the line that has each bookmark's title, or at the top of its page."""
    outline: list[OutlineEntry] = []
    page_start = 0
    for index, text in texts.items():
        if not text:
            continue
        fragment = f"page={index + 1}"
        start = search_start = 0
        for level, title in bookmarks.get(index, ()) if bookmarks else [(1, f"Page {index + 1}")]:
            words = r"\s+".join(map(re.escape, title.split()))
            heading = re.compile(rf"^.{{0,12}}?{words}", re.IGNORECASE | re.MULTILINE)
            if bookmarks and (match := heading.search(text, search_start)):
                start, search_start = match.span()
            outline.append(OutlineEntry(page_start + start, title, level, fragment))
        if not outline or outline[0].start:
            outline.insert(0, OutlineEntry())
        if outline[-1].fragment != fragment:
            outline[-1].ids.append(fragment)
        page_start += len(text) + 1
    return outline


def _read_text(text_page: pdfium.PdfTextPage) -> str:
    """Return the page's text, with each accent that is drawn over a letter composed with it."""
    text: str = text_page.get_text_range()
    if not _ACCENT.search(text):
        return text
    characters = list(text)
    for accent in _ACCENT.finditer(text):
        index = accent.start()
        for letter_index in (index + 1, index - 1, index + 2, index - 2):
            if not 0 <= letter_index < len(text) or not text[letter_index].isalpha():
                continue
            if _is_overprinted(text_page, index, letter_index):
                letter = characters[letter_index].replace("ı", "i") + _COMBINING_MARKS[accent[0]]
                characters[letter_index] = unicodedata.normalize("NFC", letter)
                characters[index] = ""
                if text[between := (index + letter_index) // 2] == " ":
                    characters[between] = ""
                break
    return "".join(characters)


def _is_overprinted(text_page: pdfium.PdfTextPage, accent_index: int, letter_index: int) -> bool:
    indexes = [
        raw.FPDFText_GetCharIndexFromTextIndex(text_page, it) for it in (accent_index, letter_index)
    ]
    if min(indexes) < 0:
        return False
    accent, letter = (text_page.get_charbox(index, loose=True) for index in indexes)
    return bool(letter[0] < (accent[0] + accent[2]) / 2 < letter[2])


def _iter_links(
    pdf: pdfium.PdfDocument, page: pdfium.PdfPage, text_page: pdfium.PdfTextPage, limits: Limits
) -> Iterator[tuple[str, str]]:
    """Yield each link annotation's URL and the text under it."""
    position, link, box = ctypes.c_int(0), raw.FPDF_LINK(), raw.FS_RECTF()
    uri_buffer = ctypes.create_string_buffer(limits.url_length + 1)
    while raw.FPDFLink_Enumerate(page, position, link):
        action = raw.FPDFLink_GetAction(link)
        size = raw.FPDFAction_GetURIPath(pdf, action, uri_buffer, len(uri_buffer)) if action else 0
        if 1 < size <= len(uri_buffer):
            raw.FPDFLink_GetAnnotRect(link, box)
            low, high = sorted((box.bottom, box.top))
            anchor = text_page.get_text_bounded(box.left, low, box.right, high)
            yield uri_buffer.value.decode(errors="replace"), reflow_pages([anchor])[0]


def _parse_date(text: str) -> float | None:
    """Parse `D:20240301083000+01'00'`, in which any suffix may be missing."""
    if not (match := _DATE.match(text)):
        return None
    year, month, day, clock, hours, minutes = match.groups()
    offset = f"{hours}{minutes or ''}" if hours else ""
    return parse_timestamp(f"{year}{month or '01'}{day or '01'}T{clock or '00'}{offset}")
