"""Typesetting, sections and scans in PDF files."""

import pytest

from dewline.errors import UnreadableError
from dewline.model.sections import find_section, get_sections
from dewline.parse import media
from dewline.parse.documents.reader import read_document
from dewline.parse.documents.typesetting import reflow_pages

FONT = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"


def parse_pdf(*streams, bookmarks=()):
    """Parse a PDF with a page per content stream. `bookmarks` are (title, page index) pairs."""
    first_bookmark = 4 + 2 * len(streams)
    page_references = [f"{4 + 2 * index} 0 R" for index in range(len(streams))]
    objects = [
        "<</Type/Catalog/Pages 2 0 R/Outlines 3 0 R>>",
        f"<</Type/Pages/Kids[{' '.join(page_references)}]/Count {len(streams)}>>",
        f"<</First {first_bookmark} 0 R>>" if bookmarks else "<<>>",
    ]
    for stream in streams:
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {len(objects) + 2} 0 R"
            f"/Resources<</Font<</F{FONT}>>>>>>",
            f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
        ]
    for title, index in bookmarks:
        objects.append(
            f"<</Title({title})/Dest[{page_references[index]}/Fit]/Next {len(objects) + 2} 0 R>>"
        )
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    pdf = f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode("cp1252")
    return read_document(pdf, "https://example.org/a.pdf", media.PDF)


def typeset_lines(*lines):
    return f"BT /F 11 Tf 14 TL 72 760 Td {' T* '.join(f'[{line}] TJ' for line in lines)} ET"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("irri\x02gation", "irrigation"),
        ("frost-free or frost\x02free", "frost-free or frost-free"),
        ("sun light sunlight sun\x02light", "sun light sunlight sunlight"),
        ("long term long\x02term", "long term long-term"),
        ("state-of-the\x02art", "state-of-the-art"),
        ("Anglo\x02Saxon", "Anglo-Saxon"),
    ],
)
def test_line_end_hyphen_stays_only_in_a_compound(text, expected):
    assert reflow_pages([text]) == [expected]


@pytest.mark.parametrize(
    ("line", "expected"),
    [("(in Z) -111 (¨) 444 (urich)", "in Zürich"), ("(it´s here)", "it´s here")],
)
def test_accent_is_composed_only_if_drawn_over_a_letter(line, expected):
    assert parse_pdf(typeset_lines(line)).text == expected


def test_each_page_is_a_section_without_an_outline():
    sections = get_sections(parse_pdf(typeset_lines("(One.)"), typeset_lines("(Two.)")))
    assert [(it.heading, it.fragment, it.text) for it in sections] == [
        ("Page 1", "page=1", "One."),
        ("Page 2", "page=2", "Two."),
    ]


def test_each_outline_entry_is_a_section():
    pages = (typeset_lines("(Cover.)", "(1 Dew)", "(Wet.)", "(2 Frost)"), typeset_lines("(Cold.)"))
    sections = get_sections(parse_pdf(*pages, bookmarks=[("Dew", 0), ("Frost", 0)]))
    assert [it.text for it in sections] == ["Cover.", "1 Dew\nWet.", "2 Frost\nCold."]
    assert find_section(sections, "page=2").heading == "Frost"


def test_scan_is_refused_with_the_reason():
    with pytest.raises(UnreadableError, match="is a scan"):
        parse_pdf("q 595 0 0 842 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID x EI Q")
