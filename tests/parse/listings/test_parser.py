import gzip

import pytest

from dewline.errors import UnreadableError
from dewline.model.document import Entry, Listing
from dewline.model.settings import Limits
from dewline.parse.listings.parser import parse_listing

SITE = "https://example.org"
MARCH = 1709251200.0
SITEMAP = b"""<?xml version="1.0"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" xmlns:i="urn:image">
  <url><i:image><i:loc>/a.png</i:loc></i:image><loc> https://example.org/a </loc>
       <lastmod>2024-03-01</lastmod></url>
  <url><loc>/b</loc></url><url><loc>None</loc></url><url><loc>https://example.org/a#x</loc></url>
</urlset>"""


def parse_body(body, **options):
    return parse_listing(body, f"{SITE}/sitemap.xml.gz", **options)


def build_feed(title, prolog=""):
    return f"{prolog}<rss><channel><title>{title}</title></channel></rss>"


@pytest.mark.parametrize(
    "body",
    [
        SITEMAP,
        b"\n\n  " + SITEMAP,
        b"<br />\n<b>Warning</b>: headers already sent<br />\n" + SITEMAP,
        gzip.compress(SITEMAP),
        gzip.compress(SITEMAP[:99]) + gzip.compress(SITEMAP[99:]),
        SITEMAP.decode().encode("utf-16"),
    ],
    ids=["plain", "spaces", "warning", "gzip", "members", "utf-16"],
)
def test_sitemap_is_detected_by_content(body):
    entries = [Entry(f"{SITE}/a", updated=MARCH), Entry(f"{SITE}/b")]
    assert parse_body(body) == Listing("sitemap", entries)


def test_long_sitemap_is_parsed_completely():
    pages = [f"{SITE}/{number}" for number in range(5000)]
    body = f"<urlset>{''.join(f'<url><loc>{page}</loc></url>' for page in pages)}</urlset>"
    assert [entry.url for entry in parse_body(body.encode()).entries] == pages


def test_sitemap_index_lists_sitemaps():
    body = b"<sitemapindex><sitemap><loc>/1.xml</loc></sitemap><sitemap>/2.xml</sitemap>"
    assert parse_body(body) == Listing(
        "sitemap-index", [Entry(f"{SITE}/1.xml"), Entry(f"{SITE}/2.xml")]
    )


def test_a_news_sitemap_gives_titles_and_dates():
    body = b"""<urlset xmlns:n="urn:news"><url><loc>/a</loc><n:news><n:title>Dew</n:title>
        <n:publication_date>2024-03-01T01:00+01:00</n:publication_date></n:news></url></urlset>"""
    assert parse_body(body).entries == [Entry(f"{SITE}/a", "Dew", MARCH)]


def test_plain_text_is_a_sitemap_only_when_one_is_expected():
    body = gzip.compress(f"\ufeff{SITE}/a\r\n\r\nnonsense\r\n{SITE}/b".encode())
    assert parse_body(body, text_urls=True).entries == [Entry(f"{SITE}/a"), Entry(f"{SITE}/b")]
    assert parse_body(body) is None


def test_changes_xml_dates_each_ping():
    body = b"""<weblogUpdates version="2" updated="Fri, 01 Mar 2024 00:01:00 GMT" count="9">
        <weblog name="A & B" url="https://example.org" when="60"/><weblog url="nowhere"/>
        </weblogUpdates>"""
    assert parse_body(body) == Listing("changes", [Entry(f"{SITE}/", "A & B", updated=MARCH)])


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"Not found",
        b'<?xml version="1.0"?><!DOCTYPE html><html><body><rss/></body></html>',
        b"<project><feed/></project>",
        b'<rdf:RDF xmlns:rdf="urn:rdf"><Person/></rdf:RDF>',
        b'{"items": [{"url": "https://example.org/"}]}',
        gzip.compress(bytes(range(256))),
    ],
)
def test_other_content_is_not_a_listing(body):
    assert parse_body(body, text_urls=True) is None


@pytest.mark.parametrize(
    ("encoding", "declared", "charset"),
    [
        ("koi8-r", "KOI8-R", None),
        ("shift_jis", "Shift_JIS", "nonsense"),
        ("cp1251", "utf-8", "windows-1251"),
        ("utf-8-sig", "koi8-r", "windows-1251"),
        ("utf-8", "utf-16", None),
    ],
)
def test_encoding_precedence_is_bom_then_header_then_declaration(encoding, declared, charset):
    body = build_feed("Роса", f'<?xml version="1.0" encoding="{declared}"?>').encode(encoding)
    assert parse_body(body, charset=charset).title == "Роса"


def test_internal_entity_is_expanded():
    assert (
        parse_body(build_feed("&me;", '<!DOCTYPE rss [<!ENTITY me "Dew">]>').encode()).title
        == "Dew"
    )


def test_external_entities_are_not_loaded(tmp_path):
    secret, types = tmp_path / "secret", tmp_path / "types.dtd"
    secret.write_text("hidden")
    types.write_text('<!ENTITY b "hidden">')
    prolog = f"""<!DOCTYPE rss SYSTEM "{types.as_uri()}" [<!ENTITY a SYSTEM "{secret.as_uri()}">
        <!ENTITY % more SYSTEM "{types.as_uri()}"> %more;]>"""
    assert parse_body(build_feed("&a; &b;", prolog).encode()).title == "&a; &b;"


NESTED_ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (build_feed("&e9;", f'<!DOCTYPE rss [<!ENTITY e0 "ha">{NESTED_ENTITIES}]>'), "entity bomb"),
        (
            build_feed("&a;" * 9000, f'<!DOCTYPE rss [<!ENTITY a "{"a" * 9000}">]>'),
            "entities add more",
        ),
        (build_feed("<a>" * 100_000), "nested too deeply"),
        ('{"version": "https://jsonfeed.org/version/1", "items": ' + "[" * 100_000, "malformed"),
    ],
    ids=["laughs", "quadratic", "deep", "deep-json"],
)
def test_resource_exhaustion_is_rejected(text, reason):
    with pytest.raises(UnreadableError, match=reason):
        parse_body(text.encode())


def test_malformed_root_element_is_rejected():
    with pytest.raises(UnreadableError, match="root element is malformed"):
        parse_body(b"<urlset:></urlset:>")


def test_size_limit_applies_after_decompression():
    body, limits = SITEMAP + b" " * 1_000_000, Limits(listing=10_000)
    for variant in (body, gzip.compress(body)):
        with pytest.raises(UnreadableError, match="10,000 bytes"):
            parse_body(variant, limits=limits)
    with pytest.raises(UnreadableError, match="corrupt"):
        parse_body(b"\x1f\x8b but no gzip")
