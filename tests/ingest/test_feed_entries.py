"""Feed entries as content: which text is indexed, and under which URL."""

from email.utils import formatdate
from html import escape

import pytest
from support import build_rss, search_urls

from dewline.ingest.feed_text import find_page_defect
from dewline.model.document import Document
from dewline.model.reasons import Reason

OPENING = "The orchard slopes toward a stream, and frost settles there first."
REST = "Medlars followed the pears through October. Quinces ripened last, scenting every room."
CONSENT = "Our partners store cookies on your device. Choose accept or manage your choices. " * 4
SHELL = '<title>Social</title><div id="app"></div><script src="/app.js"></script>'


@pytest.mark.parametrize(
    ("entry_text", "page_title", "page_text", "expected"),
    [
        (OPENING, "Orchard year", f"{OPENING} {REST}", None),
        (f"{OPENING} {REST}", "Orchard year", f"{OPENING} {REST}", None),
        ("Seasons pass among ancient fruit trees", "Orchard year | Blog", OPENING, None),
        (f"{OPENING} {REST}", "Orchard year", f"{OPENING} Subscribe.", Reason.PARTIAL_PAGE),
        (OPENING, "Orchard year", "About Press Terms", Reason.PARTIAL_PAGE),
        (OPENING, "Your privacy", CONSENT, Reason.UNRELATED_PAGE),
        ("果园的斜坡通向小溪，霜总是先落在那里", "Your privacy", CONSENT, Reason.UNRELATED_PAGE),
        ("", "Your privacy", CONSENT, None),
    ],
    ids=["excerpt", "equal", "summary", "teaser", "video", "consent", "Chinese", "no text"],
)
def test_feed_text_replaces_only_a_worse_page(entry_text, page_title, page_text, expected):
    entry, page = Document("Orchard year", entry_text), Document(page_title, page_text)

    assert find_page_defect(entry, page) is expected


def serve_feed(site, *entries, path="/feed", **options):
    return site.add_response(path, build_rss(entries, **options), type="application/rss+xml")


def build_entry(url):
    return {"title": "Orchard year", "link": url, "description": f"{OPENING} {REST}"}


def test_teaser_page_is_indexed_with_the_feed_text_under_its_own_terms(site, collection):
    head = '<meta name="robots" content="nosnippet">'
    post = site.add_page("/post", "Orchard year", OPENING, head=head)

    collection.crawl(serve_feed(site, build_entry(post)))

    [result] = collection.search("quinces").results
    assert (result.url, result.snippet) == (post, "")


def test_feed_of_another_site_cannot_replace_a_page(create_site, collection):
    post = create_site().add_page("/post", "Orchard year", OPENING)

    collection.crawl(serve_feed(create_site(), build_entry(post)), allow_private=True)

    assert search_urls(collection, "frost") == [post]
    assert search_urls(collection, "quinces") == []


def test_only_the_own_feed_supplies_text_for_a_disallowed_url(create_site, collection):
    blog, other_site = create_site(), create_site()
    for site in (blog, other_site):
        site.set_robots_txt("User-agent: *\nDisallow: /post")
    feed = serve_feed(blog, build_entry(blog / "post"), build_entry(other_site / "post"))

    collection.crawl(feed, allow_private=True)

    assert search_urls(collection, "quinces") == [blog / "post"]
    assert collection.explain(other_site / "post").state == "robots"


def test_redirect_to_a_consent_page_falls_back_to_the_feed_text(site, collection):
    post = site.add_redirect("/post", site.add_page("/consent?to=post", "Privacy", CONSENT), 302)

    collection.crawl(serve_feed(site, build_entry(post)))

    assert search_urls(collection, "quinces") == [post]


def test_episodes_without_a_page_follow_the_feed_and_are_never_requested(site, collection):
    def serve_episodes(*topics):
        entries = [{"guid": n, "title": "Episode", "description": t} for n, t in enumerate(topics)]
        return serve_feed(site, *entries)

    collection.crawl(serve_episodes("All about earthworms", "All about windbreaks"))
    [url] = search_urls(collection, "earthworms")
    serve_episodes("All about pollinators", "All about windbreaks")
    collection.crawl(recheck=True)

    assert search_urls(collection, "pollinators") == [url]
    assert not [path for path in site.paths if "?" in path]


def test_paged_feed_is_followed_on_the_first_crawl_only(site, collection):
    for number in (1, 2, 3):
        head = f'<atom:link rel="next" href="/feed?page={number % 3 + 1}"/>'
        entry = {"link": site.add_page(f"/post-{number}", f"Story {number}")}
        serve_feed(site, entry, path=f"/feed?page={number}", head=head)

    collection.crawl(site / "feed?page=1")
    collection.crawl(recheck=True)

    assert len(search_urls(collection, "story")) == 3
    assert [site.paths.count(f"/feed?page={number}") for number in (1, 2, 3)] == [2, 1, 1]


@pytest.mark.parametrize(
    ("profile", "feed", "html"),
    [
        ("/@{}", "/@{}.rss", '<p>{} saw <a href="{}" rel="nofollow noopener">this</a></p>'),
        ("/profile/{}.example.social", "/profile/{}.example.social/rss", "{} saw {}"),
    ],
    ids=["Mastodon", "Bluesky"],
)
def test_each_microblog_profile_is_a_voter(create_site, collection, profile, feed, html):
    service, article = create_site(), create_site().add_page("/owls", "Owls return")
    profiles = [service.add_response(profile.format(name), SHELL) for name in ("ann", "bob")]
    for name, home in zip(("ann", "bob"), profiles, strict=True):
        post = service.add_response(f"{profile.format(name)}/post/1", SHELL)
        entry = {"link": post, "description": html.format(name, escape(article))}
        serve_feed(service, entry | {"pubDate": formatdate()}, path=feed.format(name), home=home)

    collection.crawl(profiles, allow_private=True)

    assert [(i.url, i.citations) for i in collection.trends("links").items] == [(article, 2)]
    assert collection.search("ann saw").results[0].title.startswith("ann saw")


def test_link_blog_commentary_votes_for_its_target(create_site, collection):
    article, feeds = create_site().add_page("/owls", "Owls return"), []
    for comment in ("A persuasive essay on owls.", "Too hopeful, in my view."):
        blog = create_site()
        entry = {"title": "Owls", "link": article, "description": comment, "pubDate": formatdate()}
        feeds.append(serve_feed(blog, entry, home=blog.url))

    collection.crawl(feeds, allow_private=True)

    assert [(i.url, i.citations) for i in collection.trends("links").items] == [(article, 2)]
    assert search_urls(collection, "hopeful")[0].startswith(blog.url)


def test_updated_dates_a_post_that_has_no_other_date(site, collection):
    head = '<meta property="article:published_time" content="2024-01-01T00:00:00Z">'
    posts = [site.add_page("/a", "Undated"), site.add_page("/b", "Dated", head=head)]

    collection.crawl(serve_feed(site, *({"link": p, "atom:updated": "2025-03-14"} for p in posts)))

    years = {page.url: page.published.year for page in collection.export() if page.published}
    assert years == {posts[0]: 2025, posts[1]: 2024}


def test_each_video_channel_is_a_voter(create_site, collection):
    service, article, feeds = create_site(), create_site().add_page("/owls", "Owls return"), []
    for name in ("ann", "bob"):
        video = service.add_response(f"/watch?v={name}", SHELL)
        entry = {"title": name, "link": video, "description": f"See {article}"}
        options = {"path": f"/feeds?channel={name}", "home": service / f"channel/{name}"}
        feeds.append(serve_feed(service, entry | {"pubDate": formatdate()}, **options))

    collection.crawl(feeds, allow_private=True)

    assert [item.citations for item in collection.trends("links").items] == [2]


def test_episodes_of_a_private_feed_are_private(site, collection):
    feed = serve_feed(site, {"title": "Episode", "description": "All about earthworms"})
    collection.add_sources(feed, private=True)

    collection.crawl()

    assert len(search_urls(collection, "earthworms")) == 1
    assert search_urls(collection, "earthworms", private=False) == []
