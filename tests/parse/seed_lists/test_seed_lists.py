import pytest

from dewline.model.states import Kind, Tier
from dewline.parse.seed_lists.reader import SeedEntry, SeedList, parse_seed_list

A, B, C = "https://a.example/", "https://b.example/blog", "https://c.example/"


def parse_text(text):
    return parse_seed_list(text.encode())


def test_plain_list_keeps_valid_lines_and_reports_invalid_ones():
    seed_list = parse_text(
        f"# my blogs\n\n{A}  # daily\nTo read later\n- b.example/blog\nftp://x.example/\n"
        f"me@example.org\n<{C}> Sea, the blog\nlocalhost:8000\n{A}\n{B}/my file.pdf\n"
    )
    urls = [source.url for source in seed_list.sources]
    assert urls == [A, B, C, "http://localhost:8000/"]
    assert [line.partition(":")[0] for line in seed_list.problems] == [
        f"line {n}" for n in (4, 6, 7, 11)
    ]
    assert seed_list.problems[0] == "line 4: 'To read later' is not an http or https URL"


@pytest.mark.parametrize("url", [f"{A}7,114,29.html", f"{A}?ids=1,2;3", f"{A}?to={C},{C}"])
def test_commas_inside_a_url_do_not_make_a_table(url):
    assert parse_text(url) == SeedList([SeedEntry(url)])


@pytest.mark.parametrize("separator", [" ", ", ", ",", ";", "\t"])
def test_several_urls_on_one_line(separator):
    assert parse_text(separator.join([A, B, C])) == SeedList(
        [SeedEntry(A), SeedEntry(B), SeedEntry(C)]
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_spreadsheet_export_is_parsed(encoding, delimiter):
    rows = [
        ["Our sources", "", "", "", "", ""],
        ["#", "Name", " URL ", "Kind", "Tier", "Tags"],
        ["1", '"Café ""Crème"",\r\nà Paris"', A, "News", "major", '"food, town"'],
        ["", "", "", "", "", ""],
        ["2", "", "b.example/blog", "site", "N/A"],
    ]
    body = "\r\n".join(map(delimiter.join, rows)).encode(encoding)
    cafe = SeedEntry(A, 'Café "Crème", à Paris', ("food", "town"), kind=Kind.NEWS, tier=Tier.MAJOR)
    assert parse_seed_list(body) == SeedList([cafe, SeedEntry(B, kind=Kind.OTHER)])


def test_a_table_without_a_header():
    seed_list = parse_text(f"{A},Ay,blog,important,tech\nBee,{B}\n3,c.example,News\n")
    ay = SeedEntry(A, "Ay", ("tech",), kind=Kind.BLOG, tier=Tier.IMPORTANT)
    assert seed_list == SeedList([ay, SeedEntry(B, "Bee"), SeedEntry(C, "News")])


def test_feed_column_is_parsed():
    seed_list = parse_text(f"Website,Feed URL\n{A},{A}rss\n{B},\n")
    assert seed_list.sources == [SeedEntry(f"{A}rss", feed=True, home=A), SeedEntry(B)]


def test_invalid_row_does_not_affect_others():
    seed_list = parse_text(f'url,kind,title\n{A},blgo\n{B},blog,"Unclosed\n,news\n{C},news\n')
    assert [source.url for source in seed_list.sources] == [B, C]
    assert seed_list.problems[0].startswith("line 2: kind: 'blgo' is not one of site, blog, news")
    assert seed_list.problems[1:] == ["line 4: the row has no URL"]


def test_ill_formed_opml():
    seed_list = parse_text(f"""<?xml version="1.0"?><opml><head><title>Me & you</title></head><body>
        <outline text="R&D"><outline title='Deep'>
          <outline text="The "A" blog" description="See <a href="/x">us</a> > all"
                   xmlUrl="{A}?feed=1&copy=2&amp;x" htmlUrl="{A}"></outline>
        </outline>
          <outline text="No slash" xmlurl="feed:{B}" htmlUrl="">
          <outline text="Broken" xmlUrl="about:blank"/>
        </outline>
        <!-- <outline xmlUrl="https://dropped.example/"/> -->
        <outline text="Again"><outline xmlUrl="{B}"/></outline>
        <outline type="link" text="Caf&eacute;" url="{C}"/>""")
    assert seed_list.sources == [
        SeedEntry(f"{A}?feed=1&copy=2&x", 'The "A" blog', ("R&D", "Deep"), feed=True, home=A),
        SeedEntry(B, "No slash", ("R&D", "Again"), feed=True),
        SeedEntry(C, "Café"),
    ]
    assert seed_list.problems == ["line 7: 'about:blank' is not an http or https URL"]


def test_browser_bookmarks():
    seed_list = parse_text(f"""<!DOCTYPE NETSCAPE-Bookmark-file-1>
        <H1>Bookmarks</H1><DL><p>
          <DT><H3 PERSONAL_TOOLBAR_FOLDER="true">Bookmarks bar</H3><DL><p>
            <DT><H3>News</H3><DL><p><DT><A HREF="{A}" TAGS="daily,uk">A &amp; B</A></DL><p>
            <DT><A HREF="javascript:go()">Bookmarklet</A>
            <DT><A HREF="{B}">Bee</A><DT><A HREF="place:sort=8">Most visited</A>
        </DL></DL>""")
    assert seed_list.sources == [
        SeedEntry(A, "A & B", ("News", "daily", "uk")),
        SeedEntry(B, "Bee"),
    ]
    assert seed_list.problems == ["line 5: 'javascript:go()' is not an http or https URL"]


def test_changes_xml():
    seed_list = parse_text(f"""<weblogUpdates version="2"><weblog name="Ay" url="{A}" when="1"/>
        <weblog name="Bee" url="{B}" rssUrl="{B}/rss" when="2"/></weblogUpdates>""")
    assert seed_list == SeedList(
        [SeedEntry(A, "Ay"), SeedEntry(f"{B}/rss", "Bee", feed=True, home=B)]
    )


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"", "names no source"),
        (b"PK\x03\x04\x14\x00\x00\x00", "save it as CSV"),
        (b"<rss><channel/></rss>", "add it by its URL"),
        (b"<svg/>", "not OPML"),
    ],
)
def test_unsupported_file_error_names_the_cause(body, reason):
    seed_list = parse_seed_list(body)
    assert seed_list.sources == []
    assert reason in seed_list.problems[0]
