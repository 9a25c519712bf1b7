import json

import pytest

from dewline.errors import UnreadableError
from dewline.importer.jsonl import parse_jsonl_line
from dewline.model.document import Document, Link
from dewline.model.settings import Limits
from dewline.model.states import Kind

URL = "https://example.org/post"
MARCH = 1709251200.0


def parse_fields(**fields):
    return parse_jsonl_line(json.dumps({"url": URL} | fields))[1]


def test_text_record_is_parsed():
    line = {
        "url": "HTTPS://Example.org/post#top",
        "title": " Dew\npoint ",
        "text": "The dew and the frost.\r\n\r\nWhat to make of that?",
        "kind": "Blog",
        "links": ["/a", "/a#again", URL, "mailto:me@example.org"],
        "votes": {"up": 3},
    }
    assert parse_jsonl_line(f"\ufeff{json.dumps(line)}\r\n") == (
        URL,
        Document(
            title="Dew point",
            text="The dew and the frost.\nWhat to make of that?",
            language="en",
            kind=Kind.BLOG,
            media_type="text/plain",
            links=[Link("https://example.org/a")],
        ),
    )


def test_fields_override_html():
    html = """<html><title>Old</title><meta property="article:published_time" content="2020-01-01">
        <body><p>Read <a href="/a">this</a> and <a href="/b">that</a>.</p>"""
    html_only = parse_fields(html=html)
    assert (html_only.title, html_only.text, len(html_only.links)) == (
        "Old",
        "Read this and that.",
        2,
    )
    overridden = parse_fields(
        html=html, title="New", published="2024-03", links=["/a"], kind="site"
    )
    assert (overridden.title, overridden.published, overridden.kind) == ("New", MARCH, Kind.OTHER)
    assert [(link.url, link.anchor) for link in overridden.links] == [
        ("https://example.org/a", "this")
    ]


def test_exported_line_round_trips():
    text = "def dew():\n    return 1"
    page = parse_fields(title="", text=text, language="cy", kind="docs", published=None, cursor=7)
    assert (page.text, page.language, page.kind, page.published) == (text, "cy", Kind.DOCS, None)


@pytest.mark.parametrize(
    "published",
    [
        "2024-03",
        "2024-03-01T01:00:00+01:00",
        "Fri, 01 Mar 2024 00:00:00 GMT",
        1709251200,
        1709251200.0,
        "1709251200",
        1709251200000,
    ],
)
def test_date_formats_are_parsed(published):
    assert parse_fields(text="x", published=published).published == MARCH


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"text": "x", "published": "01/02/2024"}, "'01/02/2024' is in an ambiguous form"),
        ({"text": "x", "published": 20240301}, "'20240301' is in an ambiguous form"),
        ({"text": "x", "published": "yesterday"}, "'yesterday' is not a date"),
        ({"text": "x", "kind": "diary"}, "'diary' is not one of"),
        ({"text": "x", "links": "/a"}, "`links`"),
        ({"text": "x", "url": "1234"}, "not an http or https URL"),
        ({"text": "x", "url": URL + "a" * 3000}, "longer than 2,048"),
        ({"body": "x"}, "neither `text` nor `html`"),
        ({"deleted": True}, "was deleted"),
    ],
)
def test_invalid_field_error_names_the_field(fields, cause):
    with pytest.raises(UnreadableError, match=cause):
        parse_fields(**fields)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"url": ', "not one JSON object"),
        ('{"text": "x"}', "`url`"),
        ("[]", "one object a line"),
        ('{"url": "\udcff"}', "UTF-8"),
        (" " * 101, "longer than 100"),
    ],
    ids=range(5),
)
def test_invalid_line_error_names_the_cause(line, cause):
    with pytest.raises(UnreadableError, match=cause):
        parse_jsonl_line(line, limits=Limits(body=100))
