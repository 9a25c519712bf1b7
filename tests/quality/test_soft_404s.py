import pytest
from quality.helpers import generate_text, get_indexed_urls, get_states
from support import Reply, build_html

from dewline.model.error_phrases import has_error_phrase


def get_probe_paths(site):
    return [path for path in site.page_paths if len(path.rpartition("/")[2]) >= 20]


def test_soft_404_in_any_language_is_excluded_with_its_links(site, open_collection):
    error_text = "Ukurasa {} haupatikani, tafadhali rudi mwanzo"
    site.fallback = lambda r: Reply(build_html("Samahani", error_text.format(r.path), ["/bait"]))
    site.add_response("/robots.txt", status=404)
    site.add_response("/sitemap.xml", status=404)
    site.add_page(
        "/", "Nyumbani", generate_text("home"), links=["/a", "/zamani", "/errors", "/short"]
    )
    site.add_page("/a", "A", generate_text("a"), links=["/pia-zamani"])
    site.add_page("/short", "Saa", "Tunafungua saa mbili")
    site.add_page("/errors", "404 Not Found", f"{error_text.format('')} {generate_text('errors')}")
    site.add_page("/bait", "Bait", generate_text("bait"))
    collection = open_collection()

    collection.crawl(site.url)
    assert get_indexed_urls(collection) == {
        site / path for path in ("/", "/a", "/errors", "/short")
    }
    assert get_states(collection, site, "/zamani", "/pia-zamani") == ["soft-404"] * 2
    assert "/bait" not in site.paths
    [probe] = get_probe_paths(site)
    assert probe in collection.explain(site / "/zamani").reason
    assert collection.report(site.url).soft_404s[0].found_on == [site / "/a"]

    site.add_page("/zamani", "Imerudi", generate_text("back"), links=["/bait"])
    collection.crawl(recheck=True)
    assert get_states(collection, site, "/zamani", "/bait") == ["indexed"] * 2
    assert len(get_probe_paths(site)) == 1

    overruled = open_collection(f'[site."{site.host}"]\noverrule = ["soft-404"]')
    overruled.crawl()
    assert get_states(overruled, site, "/pia-zamani") == ["indexed"]


@pytest.mark.parametrize(
    ("title", "text", "expected_state"),
    [
        ("Seite nicht gefunden", "Bitte nutzen Sie die Suche", "soft-404"),
        ("Opening hours", "<h1>This story is no longer here</h1>", "soft-404"),
        ("Opening hours", "We no longer open on Sundays", "indexed"),
        ("Why my keys were not found", generate_text("hours"), "indexed"),
    ],
)
def test_persistent_removal_notice_is_soft_404(crawl, title, text, expected_state):
    crawl.add_page("/", "Home", generate_text("home"), ["/hours"])
    crawl.add_page("/hours", "Opening hours", generate_text("hours"))
    crawl.run()
    crawl.add_page("/hours", title, text)

    crawl.run(days=1, recheck=True)
    crawl.run(days=2, recheck=True)
    assert crawl.get_states("/hours") == [expected_state]

    crawl.add_page("/hours", "Opening hours", generate_text("hours"))
    crawl.run(days=1, recheck=True)
    assert crawl.get_states("/hours") == ["indexed"]


def test_redirects_to_home_or_error_page_are_soft_404s(create_site, collection):
    home_redirecting, error_redirecting, well_behaved = create_site(), create_site(), create_site()
    home_redirecting.fallback = Reply(status=302, headers={"Location": "/"})
    error_redirecting.fallback = lambda r: Reply(
        status=302, headers={"Location": f"/oj?od={r.path}"}
    )
    for site in (home_redirecting, error_redirecting, well_behaved):
        site.add_response("/robots.txt", status=404)
        site.add_page("/", "Home", generate_text(site.url), links=["/old/one", "/old/two"])
    for name in ("one", "two"):
        error_redirecting.add_page(f"/oj?od=/old/{name}", "Oj", "Tej strony tu niestety nie ma")
    error_redirecting.routes = QueryIgnoringRoutes(error_redirecting.routes)
    well_behaved.add_redirect("/old/one", "/")

    collection.crawl([home_redirecting.url, error_redirecting.url, well_behaved.url])
    assert get_indexed_urls(collection) == {
        home_redirecting / "/",
        error_redirecting / "/",
        well_behaved / "/",
    }
    assert get_states(collection, home_redirecting, "/old/one", "/old/two") == ["soft-404"] * 2
    assert get_states(collection, well_behaved, "/old/one", "/old/two") == ["redirect", "gone"]
    assert collection.explain(home_redirecting / "/").aliases == []


class QueryIgnoringRoutes(dict):
    """Routes that serve the same response for /oj with any query."""

    def get(self, path, default):
        return super().get("/oj?od=/old/one" if path.startswith("/oj?") else path, default)


def test_fallback_page_stays_indexed_and_probes_obey_robots(create_site, collection):
    lenient, strict = create_site(), create_site()
    lenient.add_page(
        "/", "Home", generate_text("home"), links=["/docs/", "/docs/gone", "/docs/lost"]
    )
    lenient.add_page("/docs/", "Manual", generate_text("manual"))
    missing = Reply("", 404)
    lenient.fallback = lambda r: lenient.routes["/docs/"] if "/docs/" in r.path else missing
    strict.set_robots_txt("User-agent: *\nAllow: /$\nAllow: /a$\nDisallow: /")
    strict.add_page("/", "Strict", generate_text("strict"), links=["/a"])
    strict.add_page("/a", "Page not found")

    collection.crawl([lenient.url, strict.url])
    assert get_states(collection, lenient, "/docs/", "/docs/gone") == ["indexed", "soft-404"]
    assert strict.page_paths == ["/", "/a"]


def test_404_inside_longer_number_is_not_an_error_phrase():
    assert has_error_phrase("Error 404", "") and has_error_phrase("", "HTTP404.")
    assert not has_error_phrase("Order 218959404", "Part 4041 has shipped")


@pytest.mark.parametrize("link", ["/welcome/", "/old"])
def test_redirect_target_of_a_guessed_sitemap_is_indexed_once_linked(site, open_collection, link):
    site.add_redirect("/sitemap.xml", "/welcome")
    site.add_redirect("/welcome", "/welcome/")
    site.add_redirect("/old", "/welcome")
    site.add_page("/welcome/", "Welcome", generate_text("welcome"))
    site.add_page("/", "Home", generate_text("home"))
    collection = open_collection()

    collection.crawl(site.url)
    assert get_indexed_urls(collection) == {site / "/"}

    site.add_page("/", "Home", generate_text("home"), links=[link])
    collection.recrawl(site.url)
    collection.crawl()
    assert get_indexed_urls(collection) == {site / "/", site / "/welcome/"}
