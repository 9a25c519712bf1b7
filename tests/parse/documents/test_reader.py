import sys
import zipfile
from datetime import UTC, datetime
from io import BytesIO

import docx
import odfdo
import pptx
import pytest
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn

from dewline.errors import UnreadableError
from dewline.history.capture_markdown import render_page
from dewline.model.document import Link
from dewline.model.settings import Limits
from dewline.parse import media
from dewline.parse.documents.reader import MAX_MARKDOWN_LENGTH, read_document

URL = "https://example.org/papers/dew"
LINK_URL = "https://example.org/more"
ODT = "application/vnd.oasis.opendocument.text"
MARCH = datetime(2024, 3, 1, tzinfo=UTC)


def build_pdf(title):
    page = "BT /F 12 Tf 50 700 Td (On Dew) Tj 0 -20 Td (It forms at) Tj 0 -20 Td (night.) Tj ET"
    link = "<</Subtype/Link/Rect[40 698 200 712]/A<</S/URI/URI(/more)>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Annots[{link}]"
        "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>",
        f"<</Length {len(page)}>>stream\n{page}\nendstream",
        f"<</Title({title})/CreationDate(D:20240301013000+01'30')>>",
    ]
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R/Info 5 0 R>>\n%%EOF".encode()


def save_to_bytes(document):
    file = BytesIO()
    document.save(file)
    return file.getvalue()


def build_zip(text):
    file = BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("content.xml", text)
    return file.getvalue()


def test_plain_text_has_a_title_a_language_and_links():
    body = f"=====\r\nРоса\r\n\r\nУтром на траве лежит холодная роса ({LINK_URL}).".encode("koi8-r")
    document = read_document(body, URL, "text/plain", charset="KOI8-R")
    assert (document.title, document.media_type) == ("Роса", "text/plain")
    assert document.text == f"=====\nРоса\nУтром на траве лежит холодная роса ({LINK_URL})."
    assert document.links == [Link(LINK_URL)]


def test_links_past_the_limit_are_dropped():
    body = " ".join(f"{LINK_URL}/{number}" for number in range(9)).encode()
    assert len(read_document(body, URL, "text/plain", limits=Limits(links=3)).links) == 3


def test_markdown_is_rendered_before_extraction():
    body = b"# On *Dew*\n\nIt forms\nat [night](../more).\n\n| a | b |\n|-|-|\n| wet | cold |\n"
    document = read_document(body, URL, media.MARKDOWN)
    assert (document.title, document.media_type) == ("On Dew", media.MARKDOWN)
    assert {"It forms at night.", "wet cold"} <= set(document.text.splitlines())
    assert document.links == [Link(LINK_URL, "night")]


def test_front_matter_sets_title_and_date():
    body = b'---\r\ntitle: "Dew: a study"\r\ndate: 2024-03-01\r\n---\r\nIt forms at night.'
    document = read_document(body, URL, media.MARKDOWN)
    assert (document.title, document.text) == ("Dew: a study", "It forms at night.")
    assert document.published == MARCH.timestamp()


def test_very_long_markdown_is_still_searchable():
    document = read_document(
        b"# Dew\n" + b"x" * MAX_MARKDOWN_LENGTH + b"\nfrost", URL, media.MARKDOWN
    )
    assert (document.title, document.text[-5:]) == ("Dew", "frost")


def test_a_pdf_gives_text_title_links_and_date():
    document = read_document(build_pdf("A study"), URL, media.PDF)
    assert (document.title, document.text) == ("A study", "On Dew\nIt forms at night.")
    assert (document.links, document.published) == ([Link(LINK_URL, "On Dew")], MARCH.timestamp())


@pytest.mark.parametrize("title", ["", "Microsoft Word - draft3.doc", "untitled"])
def test_pdf_with_placeholder_title_uses_first_line(title):
    assert read_document(build_pdf(title), URL, media.PDF).title == "On Dew"


def test_word_document_is_parsed():
    word = docx.Document()
    word.core_properties.created = MARCH
    word.add_heading("On Dew")
    paragraph = word.add_paragraph("It forms at ")
    link = OxmlElement("w:hyperlink")
    link.set(
        qn("r:id"), word.part.relate_to(LINK_URL, RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
    )
    link.append(paragraph.add_run("night").element)
    paragraph._p.append(link)
    word.add_table(1, 1).cell(0, 0).text = "Wet grass"
    document = read_document(save_to_bytes(word), URL, media.WORD)
    assert document.text == "On Dew\nIt forms at night\nWet grass"
    assert (document.title, document.headings) == ("On Dew", ["On Dew"])
    assert (document.links, document.published) == ([Link(LINK_URL, "night")], MARCH.timestamp())


def test_powerpoint_document_is_parsed():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "On Dew"
    box = slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9)
    run = box.text_frame.paragraphs[0].add_run()
    run.text, run.hyperlink.address = "At night", LINK_URL
    slide.shapes.add_table(1, 1, 0, 0, 9, 9).table.cell(0, 0).text = "Wet grass"
    slide.notes_slide.notes_text_frame.text = "Pause here"
    document = read_document(save_to_bytes(deck), URL, media.POWERPOINT)
    assert document.text == "On Dew\nAt night\nWet grass\nPause here"
    assert (document.title, document.links) == ("On Dew", [Link(LINK_URL, "At night")])


def test_open_document_is_parsed():
    text = odfdo.Document("text")
    text.meta.title = "A study"
    paragraph = odfdo.Paragraph("It forms\tat ")
    paragraph.append(odfdo.Link(LINK_URL, text="night"))
    text.body.extend([odfdo.Header(1, "On Dew"), paragraph])
    document = read_document(save_to_bytes(text), URL, ODT)
    assert (document.title, document.text) == ("A study", "On Dew\nIt forms at night")
    assert (document.headings, document.links) == (["On Dew"], [Link(LINK_URL, "night")])


def test_spreadsheet_has_a_section_per_sheet_and_a_line_per_row():
    workbook, sheet = odfdo.Document("spreadsheet"), odfdo.Table("Rainfall")
    sheet.set_values([["Month", None, "mm"], ["May", "wet", 12]])
    workbook.body.clear()
    workbook.body.append(sheet)
    document = read_document(save_to_bytes(workbook), URL, media.OPEN_SPREADSHEET)
    assert document.text == "Rainfall\nMonth\t\tmm\nMay\twet\t12"
    assert render_page(None, document, links=True) == (
        "# Rainfall\n\n| Month |  | mm |\n| --- | --- | --- |\n| May | wet | 12 |"
    )


def test_rtf_is_parsed():
    body = rb"{\rtf1\ansi{\fonttbl{\f0 Arial;}}Caf\'e9 {\b cr\u232?me}\par \u-10179?\u-8704?}"
    assert read_document(body, URL, media.RTF).text == "Café crème\n😀"


def test_epub_chapters_are_read_in_spine_order():
    file = BytesIO()
    with zipfile.ZipFile(file, "w") as book:
        book.writestr("META-INF/container.xml", '<c><rootfile full-path="a/book.opf"/></c>')
        book.writestr(
            "a/book.opf",
            '<p><title>Dew</title><item id="x" href="x.xhtml"/><item id="y" href="y%20y.xhtml"/>'
            '<itemref idref="y"/><itemref idref="x"/></p>',
        )
        book.writestr("a/x.xhtml", "<html><title/><h1>Two</h1><p>Frost.</p></html>")
        book.writestr("a/y y.xhtml", '<html><h1>One</h1><a href="x.xhtml">Next.</a></html>')
    document = read_document(file.getvalue(), URL, media.EPUB)
    assert (document.title, document.text) == ("Dew", "One\nNext.\nTwo\nFrost.")
    assert (document.headings, document.links) == (["One", "Two"], [])


def test_missing_office_extra_error_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "docx", None)
    with pytest.raises(UnreadableError, match=r"pip install 'dewline\[office\]'"):
        read_document(build_zip(""), URL, media.WORD)


@pytest.mark.parametrize(
    ("body", "media_type", "reason"),
    [
        (b"<html>Not found", media.PDF, "damaged"),
        (b"<html>Not found", media.WORD, "damaged"),
        (build_zip("<a/>"), media.POWERPOINT, "damaged"),
        (build_zip(" " * 5_000_000), ODT, "unpacks to more than 100,000 bytes"),
        (build_zip('<!DOCTYPE a [<!ENTITY b "c">]><a/>'), ODT, "entities"),
        (b"\x89PNG\0\0\0", "text/plain", "binary"),
        (b"x" * 100_001, "text/plain", "larger than"),
        (b"GIF89a", "image/gif", "image/gif is not"),
    ],
    ids=range(8),
)
def test_unreadable_document_error_names_the_cause(body, media_type, reason):
    with pytest.raises(UnreadableError, match=reason):
        read_document(body, URL, media_type, limits=Limits(body=100_000))
