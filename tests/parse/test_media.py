import pytest

from dewline.parse import media

SITE = "https://example.org"


@pytest.mark.parametrize(
    ("content_type", "path", "expected"),
    [
        ("Text/HTML; charset=UTF-8", "/a.pdf", "text/html"),
        ("text/html, text/html", "/", "text/html"),
        ("", "/", "text/html"),
        ("", "/a.PDF?download=1", media.PDF),
        ("", "/a.png", media.UNKNOWN),
        ("application/octet-stream", "/a.docx", media.WORD),
        ("binary/octet-stream", "/sitemap.xml.gz", "application/gzip"),
        ("application/octet-stream", "/download", media.UNKNOWN),
        ("application/octet-stream", "/a.rst", "text/plain"),
        ("application/vnd.ms-excel", "/a.csv", "text/plain"),
        ("application/zip", "/a.pptx", media.POWERPOINT),
        ("text/plain", "/README.md", media.MARKDOWN),
        ("text/plain", "/a.html", "text/plain"),
        ("application/x-rss+xml", "/feed", "application/rss+xml"),
    ],
)
def test_extension_is_used_only_when_content_type_is_generic(content_type, path, expected):
    assert media.resolve_media_type(content_type, SITE + path) == expected


@pytest.mark.parametrize("path", ["/a.JPG?w=1", "/a.tar.gz", "/js/app.js", "/a.min.js", "/a.css"])
def test_asset_urls_are_recognized(path):
    assert media.is_media_url(SITE + path)


@pytest.mark.parametrize(
    "path",
    ["/", "/png", "/a.pdf", "/sitemap.xml.gz", "/?a=b.png", "/wiki/File:A.jpg", "/topics/node.js"],
)
def test_possible_page_urls_are_not_assets(path):
    assert not media.is_media_url(SITE + path)


def test_document_urls_are_recognized_by_extension():
    assert media.is_document_url(f"{SITE}/a.odt?v=2")
    assert not media.is_document_url("https://example.pdf/")
