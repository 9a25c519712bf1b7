"""Charts of small sites that are really crawled."""

import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

from support import build_html, build_rss

from dewline.store.database import open_database
from dewline.store.reader import CrawlDbReader
from dewline.trends.update.consumer import TrendsConsumer

DUNE = '{"@type": "Book", "name": "Dune", "isbn": "9780441013593"}'


def serve_blog(site, posts, sidebar=()):
    """Serve a blog. Each of `posts` is (age in days, linked URL)."""
    for number, (days, link) in enumerate(posts):
        date = (datetime.now(UTC) - timedelta(days=days)).isoformat()
        head = f'<meta property="article:published_time" content="{date}">'
        text = f'Entry {number} of {site.host} is about <a href="{link}">a secret</a> I found.'
        site.add_page(f"/entry-{number}", f"Entry {number}", text, head=head)
    entries = [f"/entry-{number}" for number in range(len(posts))]
    return site.add_page("/", f"Blog at {site.host}", links=[*entries, *sidebar])


def test_first_crawl_charts_recent_posts_and_fetches_target_once(create_site, collection):
    paper, shortener = create_site(), create_site()
    story = paper.add_page("/story", "Owls return", links=["/more"])
    paper.set_robots_txt("User-agent: *\nDisallow: /closed")
    links = [story, story, shortener.add_redirect("/x7", story)]
    old, closed, ring = (90, paper / "old"), (1, paper / "closed"), [paper / "ring"]
    blogs = [serve_blog(create_site(), [(0.1, link), closed, old], ring) for link in links]

    collection.crawl(blogs, allow_private=True)
    collection.crawl(allow_private=True)

    items = collection.trends("links").items
    assert [(item.url, item.title, item.citations) for item in items] == [
        (story, "Owls return", 3),
        (paper / "closed", "a secret", 3),
    ]
    assert paper.page_paths == ["/story"]


def test_undated_page_votes_only_with_links_added_later(create_site, collection):
    paper, blogs = create_site(), [create_site() for _ in range(2)]

    def serve_links(*links):
        for blog in blogs:
            lines = (
                f'<p>{blog.host} says: do read <a href="{paper / n}">{n}</a>, {n * 9}.</p>'
                for n in links
            )
            blog.add_response("/", f"<title>{blog.host}</title><main>{''.join(lines)}</main>")

    serve_links("old")
    collection.crawl([blog.url for blog in blogs])
    assert collection.trends("links").items == []

    serve_links("new", "old")
    collection.crawl(recheck=True)

    assert [(i.url, i.citations) for i in collection.trends("links").items] == [(paper / "new", 2)]


def test_new_headlines_on_front_pages_burst(create_site, collection):
    papers = [create_site() for _ in range(3)]
    news = ["Zorblax erupts at dawn", "Villages flee from Zorblax", "Why Zorblax woke up"]
    for paper in papers:
        paper.add_response(
            "/", f"<title>{paper.host}</title><h2>Council meets in {paper.host}</h2>"
        )
    collection.add_sources([paper.url for paper in papers], kind="news")
    collection.crawl()
    for paper, headline in zip(papers, news, strict=True):
        paper.routes["/"].body += f"<h2>{headline}</h2>"

    collection.crawl(recheck=True)

    [item] = collection.trends("news-words").items
    assert item.words == ["zorblax"]
    assert {example.title for example in item.examples} == set(news)


def test_burst_examples_prefer_posts_to_home_pages(create_site, collection):
    blogs = [create_site() for _ in range(3)]
    news = ["Zorblax erupts at dawn", "Villages flee from Zorblax", "Why Zorblax woke up"]
    for blog in blogs:
        blog.add_response("/", f"<title>{blog.host}</title><p>Welcome to {blog.host}</p>")
    collection.crawl([blog.url for blog in blogs])
    head = f'<meta property="article:published_time" content="{datetime.now(UTC).isoformat()}">'
    for blog, title in zip(blogs, news, strict=True):
        blog.add_response("/post", f"<head><title>{title}</title>{head}</head><p>{title}.</p>")
        blog.routes["/"].body += '<nav><a href="/post">Latest</a></nav>'
    collection.crawl(recheck=True)
    teasers = [
        "Smoke rose over Zorblax this morning, and we could smell it from our kitchen.",
        "My cousin says that Zorblax has emptied every farm along her valley road.",
        "Geologists still argue about what stirs beneath Zorblax after so many years.",
    ]
    for blog, teaser in zip(blogs, teasers, strict=True):
        blog.routes["/"].body += f"<p>{teaser}</p>"

    collection.crawl(recheck=True)

    [item] = collection.trends("words").items
    assert {example.url for example in item.examples} == {blog / "/post" for blog in blogs}


def test_wishlists_are_attributed_to_linking_blogs(create_site, collection):
    shop, blogs = create_site(), [create_site() for _ in range(4)]
    shop.set_robots_txt("User-agent: *\nDisallow: /wishlist/closed")
    product = shop.add_page(
        "/product/1", "Dune", head=f'<script type="application/ld+json">{DUNE}</script>'
    )
    lists = [
        shop.add_page("/wishlist/a", "A's list", f'<a href="{shop / "dp/0441013597"}">Dune</a>'),
        shop.add_page("/wishlist/b", "B's list", f'<a href="{product}">That desert book</a>'),
        blogs[2].add_page(
            "/reading-list", "To read", f'<a href="{shop / "isbn/9780441013593"}">Dune</a>'
        ),
        shop.add_page("/wishlist/closed", "D's list", f'<a href="{product}">Dune</a>'),
    ]
    for blog, wishlist in zip(blogs, lists, strict=True):
        blog.add_response("/", build_html(f"Blog at {blog.host}", links=[wishlist]))

    collection.crawl([blog.url for blog in blogs], allow_private=True)

    [item] = collection.trends("wishlist").items
    assert (item.id, item.title) == ("isbn:9780441013593", "Dune")
    assert sorted(item.sources) == sorted(lists[:3])
    assert {citer.owner for citer in item.citers} == {blog.host for blog in blogs[:3]}
    assert "/wishlist/closed" not in shop.paths


def test_wishlist_feed_is_refetched_daily(create_site, collection):
    shelves, blog = create_site(), create_site()
    books = build_rss([{"title": "Dune", "link": shelves / "isbn/9780441013593"}])
    feed = shelves.add_response("/ann.rss", books, type="application/rss+xml")
    blog.add_page("/", "Ann's blog", f'Here is <a href="{feed}">my reading list</a>.')

    collection.crawl(blog.url, allow_private=True)

    assert [item.title for item in collection.trends("wishlist").items] == ["Dune"]
    with (
        closing(CrawlDbReader(open_database(collection.data_directory))) as crawl_db,
        closing(
            TrendsConsumer(collection.data_directory, collection.settings, crawl_db)
        ) as consumer,
    ):
        assert consumer.list_urls_to_fetch(time.time()) == []
        assert consumer.list_urls_to_fetch(time.time() + 90_000) == [feed]
