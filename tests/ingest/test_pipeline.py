"""Ingestion of frames, feeds, sitemaps, interstitials and documents."""

from datetime import UTC, datetime

import pytest
from support import Reply, build_html, build_rss, search_urls

CHALLENGE = (
    "<html><head><title>Just a moment...</title></head><body><h1>Checking your browser</h1>"
    '<form id="challenge-form"></form><script src="/cdn-cgi/challenge-platform/x.js"></script>'
)
JAVASCRIPT_SHELL = (
    '<html><head><title>App</title><script src="/app.js"></script></head><body><div id="root">'
)


def make_frameset(*frames):
    inner = "".join(f'<frame src="{frame}">' for frame in frames)
    return f"<html><head><title>Framed</title></head><frameset>{inner}</frameset></html>"


def test_frames_are_merged_into_parent_unless_linked(site, collection):
    site.set_robots_txt("User-agent: *\nDisallow: /secret")
    site.add_response("/", make_frameset("menu", "inner", "secret", "missing"))
    site.add_response("/inner", make_frameset("moved", "/"))
    site.add_redirect("/moved", "/body")
    site.add_page("/menu", "Menu", "Choose a cherry", links=["/second"])
    site.add_page("/body", "Body", "All about apricots")
    site.add_response("/second", make_frameset("menu", "linked"))
    site.add_page("/linked", "Linked", "Nectarines", links=["/third"])
    site.add_page("/third", "Third", links=["/linked"])

    collection.crawl(site.url)

    assert search_urls(collection, "apricots") == [site / ""]
    assert set(search_urls(collection, "cherry")) == {site / "", site / "second"}
    assert set(search_urls(collection, "nectarines")) == {site / "second", site / "linked"}
    assert collection.explain(site / "body").state == "frame"
    assert site.paths.count("/menu") == 1 and "/secret" not in site.paths

    site.add_page("/body", "Body", "All about peaches")
    collection.crawl(recheck=True)
    assert search_urls(collection, "peaches") == [site / ""]
    assert search_urls(collection, "apricots") == []


def test_sitemaps_discover_unlinked_pages(create_site, collection):
    declaring_site, default_site = create_site(), create_site()
    declaring_site.set_robots_txt(f"Sitemap: {declaring_site / 'maps.php'}")
    index = (
        f"<sitemapindex><sitemap><loc>{declaring_site / 'list.txt'}</loc></sitemap></sitemapindex>"
    )
    declaring_site.add_response("/maps.php", index)
    declaring_site.add_response(
        "/list.txt", declaring_site.add_page("/orphan", "Bilberry"), type="text/plain"
    )
    unlinked_url = default_site.add_page("/docs/lonely", "Cloudberry")
    entries = "".join(
        f"<url><loc>{url}</loc></url>" for url in (unlinked_url, default_site / "outside")
    )
    default_site.add_response("/sitemap.xml", f"<urlset>{entries}</urlset>", type="application/xml")

    summary = collection.crawl(
        [declaring_site.add_page("/", "One"), default_site.add_page("/docs/", "Two")]
    )

    assert search_urls(collection, "bilberry") == [declaring_site / "orphan"]
    assert search_urls(collection, "cloudberry") == [unlinked_url]
    assert summary.indexed == 4 and "/outside" not in default_site.paths


def test_feed_adds_its_blog_and_supplies_text_of_unfetchable_posts(site, collection):
    published = "Tue, 03 Mar 2026 10:00:00 GMT"
    site.set_robots_txt("User-agent: *\nDisallow: /blog/banned")
    site.add_page("/blog/", "Blog", links=["archive"])
    site.add_page("/blog/archive", "Elderflower")
    site.add_page("/blog/open", "Open", "Rhubarb in full")
    site.add_response("/blog/shut", status=403)
    entries = [
        {
            "link": site / "blog/open",
            "title": "Open",
            "pubDate": published,
            "description": "Teaser",
        },
        {"link": site / "blog/shut", "title": "Shut", "description": "<p>Sorrel soup</p>"},
        {
            "link": site / "blog/banned",
            "title": "Ban",
            "pubDate": "1 Jan 2999 00:00:00 GMT",
            "description": "Lovage",
        },
    ]
    feed = site.add_response(
        "/feeds/all", build_rss(entries, home=site / "blog/"), type="application/rss+xml"
    )

    for recheck in (False, True):
        collection.crawl(feed, recheck=recheck)

        (post,) = collection.search("rhubarb").results
        assert (post.kind, post.published) == ("blog", datetime(2026, 3, 3, 10, tzinfo=UTC))
        assert search_urls(collection, "elderflower") == [site / "blog/archive"]
        assert search_urls(collection, "sorrel") == [site / "blog/shut"]
        assert collection.search("lovage").results[0].published <= datetime.now(UTC)
    assert "from its feed" in collection.explain(site / "blog/shut").reason
    assert collection.sources()[0].covers.endswith("/blog/")


def test_discovered_feed_dates_pages_without_widening_scope(site, collection):
    head = '<link rel="alternate" type="application/rss+xml" href="/feed.xml">'
    site.add_page("/docs/", "Docs", links=["new"], head=head)
    new = site.add_page("/docs/new", "Samphire")
    entries = [{"link": new, "pubDate": "Mon, 02 Feb 2026 00:00:00 GMT"}, {"link": site / "blog/x"}]
    site.add_response("/feed.xml", build_rss(entries, home=site / "blog/"), type="text/xml")

    collection.crawl(site / "docs/")

    assert collection.explain(new).published == datetime(2026, 2, 2, tzinfo=UTC)
    assert "/blog/x" not in site.paths


@pytest.mark.parametrize("fate", ["gone before", "gone later", "leads home"])
def test_dead_feed_fails_over_to_announced_feed(site, collection, fate):
    head = '<link rel="alternate" type="application/atom+xml" href="/new.xml">'
    home = site.add_page("/blog/", "Blog", head=head)
    post = site.add_page("/2026/fennel", "Fennel")
    site.add_response("/new.xml", build_rss([{"link": post}], home=home), type="text/xml")
    opml = f'<opml><body><outline xmlUrl="{site / "old.xml"}" htmlUrl="{home}"/></body></opml>'
    if fate == "gone later":
        site.add_response("/old.xml", build_rss([], home=home), type="text/xml")
        collection.crawl(seeds=opml.encode())
        assert "/new.xml" not in site.paths
        del site.routes["/old.xml"]
    elif fate == "leads home":
        site.add_redirect("/old.xml", home)

    summary = collection.crawl(seeds=opml.encode(), recheck=True)

    assert search_urls(collection, "fennel") == [post]
    assert (summary.problems, collection.sources()[0].state) == ([], "listing")
    assert site / "new.xml" in collection.sources()[0].covers

    site.add_response("/old.xml", build_rss([], home=home), type="text/xml")
    collection.crawl(recheck=True)
    site.requests.clear()
    collection.crawl(recheck=True)

    assert "/old.xml" in site.paths and "/new.xml" not in site.paths


def test_dead_feed_without_successor_is_reported_and_site_is_not_crawled(site, collection):
    def serve_home_page(request):
        head = f'<link rel="alternate" type="application/rss+xml" href="/{len(site.requests)}.rss">'
        return Reply(build_html("A newspaper", links=["archive"], head=head))

    site.routes["/"] = serve_home_page
    opml = f'<opml><body><outline xmlUrl="{site / "rss"}" htmlUrl="{site.url}"/></body></opml>'

    assert "404" in collection.crawl(seeds=opml.encode()).problems[0]
    assert site.page_paths == ["/rss", "/", "/3.rss"]


def test_feed_disallowed_by_robots_is_reported(site, collection):
    site.set_robots_txt("User-agent: *\nDisallow: /feed")
    opml = f'<opml><body><outline xmlUrl="{site / "feed"}"/></body></opml>'

    assert "robots.txt refuses this feed" in collection.crawl(seeds=opml.encode()).problems[0]


def test_interstitials_set_state_and_keep_last_good_version(site, collection):
    site.add_page("/", "Home", links=["/wall", "/app", "/later"])
    site.add_response("/wall", CHALLENGE)
    site.add_response("/app", JAVASCRIPT_SHELL)
    later = site.add_page("/later", "Salsify")
    collection.crawl(site.url)
    site.add_response("/later", CHALLENGE)

    assert collection.crawl(recheck=True).changed == 0

    states = [collection.explain(site / path).state for path in ("wall", "app", "later")]
    assert states == ["challenge", "needs-javascript", "challenge"]
    assert search_urls(collection, "salsify") == [later] and not search_urls(
        collection, "checking browser"
    )

    site.add_page("/later", "Salsify")
    collection.crawl(recheck=True)
    assert collection.explain(later).state == "indexed"


def test_robots_directives_in_meta_tags_and_headers(site, collection):
    def make_meta_tag(name, content):
        return f'<meta name="{name}" content="{content}">'

    site.add_page(
        "/", "Home", links=["/hidden", "/header", "/closed", "/signal", "/others", "/turns"]
    )
    site.add_page(
        "/hidden", "Kale hidden", links=["/behind"], head=make_meta_tag("robots", "noindex,follow")
    )
    site.add_page("/behind", "Kale behind")
    site.add_page("/header", "Kale header", headers={"X-Robots-Tag": "dewline: noindex"})
    site.add_page(
        "/closed", "Kale closed", links=["/never"], head=make_meta_tag("dewline", "nofollow")
    )
    site.add_page("/signal", "Kale signal", headers={"Content-Signal": "search=no"})
    site.add_page("/others", "Kale others", headers={"X-Robots-Tag": "otherbot: noindex"})
    site.add_page("/turns", "Kale turns")
    collection.crawl(site.url)
    site.add_page("/turns", "Kale turns", headers={"X-Robots-Tag": "noindex"})

    collection.crawl(recheck=True)

    assert set(search_urls(collection, "kale")) == {
        site / "behind",
        site / "closed",
        site / "others",
    }
    assert "/never" not in site.paths
    assert collection.explain(site / "turns").state == "noindex"


def test_text_is_decoded_by_charset_and_unsupported_types_are_not_downloaded(site, collection):
    sent = []

    def stream_video(_):
        yield b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\n\r\n"
        for _ in range(1000):
            sent.append(1)
            yield bytes(100_000)

    site.add_page("/", "Home", links=["/notes.txt", "/film", "/broken.pdf"])
    site.add_response(
        "/notes.txt", "Крыжовник".encode("cp1251"), type="text/plain; charset=windows-1251"
    )
    site.routes["/film"] = stream_video
    site.add_response("/broken.pdf", "%PDF-1.7 and no more", type="application/pdf")

    collection.crawl(site.url)

    assert search_urls(collection, "крыжовник") == [site / "notes.txt"]
    assert collection.explain(site / "film").state == "unsupported" and len(sent) < 500
    assert collection.explain(site / "broken.pdf").state == "failed"


def test_malformed_sitemap_lines_and_slow_refresh_lose_no_pages(create_site, collection):
    site, inner = create_site(), create_site()
    userinfo_url = f"http://{site.address}:x@{inner.host}/map"
    site.set_robots_txt(
        f"Sitemap: /map.txt\nSitemap: {userinfo_url}\nSitemap: ::\nSitemap: /moved.xml"
    )
    site.add_response("/map.txt", site.add_page("/listed", "Burdock"), type="text/plain")
    site.add_redirect("/moved.xml", site.add_page("/overview", "Teasel"))
    site.add_page("/", "Yarrow", head='<meta http-equiv="refresh" content="1800;url=/timeout">')

    collection.crawl(site.url)

    assert all(search_urls(collection, word) for word in ("burdock", "teasel", "yarrow"))
    assert inner.paths == [] and collection.sources()[0].title == "Yarrow"


@pytest.mark.parametrize("status", [404, 301, 302])
def test_error_or_redirect_does_not_clear_noindex(site, collection, status):
    site.add_page("/", "Home", links=["/shy"])
    moved = site.add_page("/moved", "Borage")
    noindex_url = site.add_page("/shy", "Vervain")
    collection.crawl(site.url)
    site.add_page("/shy", "Vervain", headers={"X-Robots-Tag": "noindex"})
    collection.crawl(recheck=True)
    site.add_response("/shy", status=status, headers={"Location": moved})

    collection.crawl(recheck=True)

    assert collection.explain(noindex_url).state == "noindex"
    assert search_urls(collection, "vervain", archive=True) == []
    assert search_urls(collection, "borage") == ([] if status == 404 else [moved])
