"""Which pages anonymous visitors can find."""

import pytest
from support import build_rss, search_urls

from dewline.urls.tokens import has_access_token

CACHE_PRIVATE = {"Cache-Control": "private, max-age=0"}


def search_anonymously(collection, query):
    return search_urls(collection, query, private=False)


def add_credentials(open_collection, site):
    return open_collection(f'[site."{site.host}"]\nusername = "crawler"\npassword = "secret"')


def publish_feed(site, path, entry_url, headers=CACHE_PRIVATE):
    entry = {"link": entry_url, "title": "Letter", "description": "The zanzibar memorandum"}
    body = build_rss([entry])
    return site.add_response(path, body, type="application/rss+xml", headers=headers)


@pytest.mark.parametrize(
    ("path", "is_cache_private", "expected"),
    [
        ("/feed.xml?token=abc", False, True),
        ("/issues.atom?state=open&feed_token=abc", False, True),
        ("/rss?key=abc", True, True),
        ("/rss?key=abc", False, False),
        ("/feed/podcast/7d1f09c2-ab41-4c1e-9d70-0f3e/private.rss", True, True),
        ("/feeds/videos.xml?channel_id=UC4a9Xp2Lr7", False, False),
        ("/feeds/8712770457197348465/posts/default?alt=rss", True, False),
        ("/feed?author=3", False, False),
    ],
)
def test_access_token_detection(path, is_cache_private, expected):
    url = f"https://example.org{path}"
    assert has_access_token(url, is_cache_private=is_cache_private) is expected


@pytest.mark.parametrize("route", ["redirect", "link"])
def test_signed_url_reached_from_credentialed_page_is_private(create_site, open_collection, route):
    intranet, storage = create_site(), create_site()
    storage.add_page("/", "Storage")
    signed_url = storage.add_page("/file?signature=abc", "Salaries", "zanzibar", links=["/annex"])
    storage.add_page("/annex", "Annex", "More zanzibar")
    intranet.add_page("/", "Intranet", links=[signed_url if route == "link" else "/salaries"])
    intranet.add_redirect("/salaries", signed_url, 302)
    collection = add_credentials(open_collection, intranet)

    collection.crawl([intranet.url, storage.url])

    assert len(search_urls(collection, "zanzibar")) == 2
    assert search_anonymously(collection, "zanzibar") == []


def test_page_becomes_public_when_public_page_links_to_it(create_site, open_collection):
    intranet, manual = create_site(), create_site()
    manual.add_page("/", "Manual")
    chapter = manual.add_page("/chapter", "Chapter", "Pruning quince", links=["/appendix"])
    appendix = manual.add_page("/appendix", "Appendix", "Grafting quince")
    intranet.add_page("/", "Intranet", "Our quince", links=[chapter])
    collection = add_credentials(open_collection, intranet)
    collection.crawl([intranet.url, manual.url])

    manual.add_page("/", "Manual", "Now with a chapter", links=[chapter, intranet.url])
    collection.crawl(recheck=True)

    assert set(search_anonymously(collection, "quince")) == {chapter, appendix}


def test_page_stays_private_after_credentials_are_removed(site, open_collection):
    add_credentials(open_collection, site).crawl(site.add_page("/", "Intranet", "zanzibar"))

    collection = open_collection()
    collection.add_sources(site.url, private=False)

    assert search_anonymously(collection, "zanzibar") == []


@pytest.mark.parametrize("entry_status", [200, 403])
def test_entries_of_token_feed_are_private(site, collection, entry_status):
    letter = site.add_page("/letter", "Letter", "The zanzibar memorandum", status=entry_status)

    collection.crawl(publish_feed(site, "/rss/7d1f09c2ab.xml", letter))

    assert search_urls(collection, "zanzibar") == [letter]
    assert search_anonymously(collection, "zanzibar") == []


def test_cache_private_feed_hides_its_own_text_but_not_public_posts(site, collection):
    letter = site.add_response("/letter", "Members only", 403)
    collection.crawl(publish_feed(site, "/feed.xml", letter))
    assert search_urls(collection, "zanzibar") == [letter]
    assert search_anonymously(collection, "zanzibar") == []

    site.add_page("/letter", "Letter", "A public teaser")
    collection.crawl(recheck=True)

    assert search_anonymously(collection, "teaser") == [letter]
    assert search_urls(collection, "zanzibar", archive=True, private=False) == []


def test_source_can_be_made_private_and_public_again(site, collection, run_cli):
    site.add_page("/", "Home", "Public quince", links=["/staff/"])
    site.add_page("/staff/", "Staff", "Staff quince", links=["/staff/rota"])
    site.add_page("/staff/rota", "Rota", "Rota quince")
    collection.crawl(site.url)

    run_cli("sources", "add", site / "staff/", "--private")
    assert search_anonymously(collection, "quince") == [site / ""]
    assert [source.private for source in collection.sources()] == [False, True]

    collection.add_sources(site / "staff/", private=False)
    assert len(search_anonymously(collection, "quince")) == 3


def test_private_feed_does_not_hide_public_source_on_same_site(site, collection):
    site.add_page("/", "Home", "Public quince", links=["/about"])
    site.add_page("/about", "About", "About quince")
    letter = site.add_page("/letter", "Letter", "Members' quince")
    collection.crawl(site.url)

    collection.add_sources(publish_feed(site, "/members.xml", letter, {}), private=True)
    collection.crawl()

    assert len(search_urls(collection, "quince")) == 3
    assert set(search_anonymously(collection, "quince")) == {site / "", site / "about"}


def test_public_duplicate_of_page_that_becomes_private_stays_visible(create_site, collection):
    first, second = create_site(), create_site()
    collection.crawl(first.add_page("/", "Notice", "Quince harvest"))
    collection.crawl(second.add_page("/", "Notice", "Quince harvest"))

    collection.add_sources(first.url, private=True)

    assert search_anonymously(collection, "quince") == [second / ""]
