"""Which URL of a redirect is indexed, and invalid redirect chains."""

from support import Reply, build_html, search_urls


def test_indexed_url_for_each_redirect_type(site, collection):
    def add_meta_refresh(path, delay, target):
        site.add_response(path, f"<META HTTP-EQUIV=Refresh CONTENT='{delay}; URL={target}'>")

    indexed_end = {
        "301": "target",
        "308": "target",
        "302": "source",
        "303": "source",
        "307": "source",
    }
    for status in indexed_end:
        site.add_redirect(f"/source{status}", f"/target{status}", int(status))
    add_meta_refresh("/sourcequick", 1, "/targetquick")
    add_meta_refresh("/sourceslow", 5, "/targetslow")
    indexed_end |= {"quick": "target", "slow": "source"}
    for name in indexed_end:
        site.add_page(f"/target{name}", f"word{name}")
    site.add_page("/", "Home", links=[f"/source{name}" for name in indexed_end])

    for recheck in (False, True):
        collection.crawl(site.url, recheck=recheck)

        for name, end in indexed_end.items():
            url = site / f"{end}{name}"
            assert search_urls(collection, f"word{name}") == [url]
            assert collection.explain(site / f"source{name}").indexed_as == url
            assert collection.explain(site / f"target{name}").indexed_as == url


def test_redirecting_home_page_keeps_url_and_tracks_target_edits(site, collection):
    site.add_redirect("/", "/en/start.html")
    site.add_page("/en/start.html", "Start", "The walnut season", links=["next.html"])
    next_url = site.add_page("/en/next.html", "Chestnut")

    collection.crawl(site.url)
    assert search_urls(collection, "walnut") == [site / ""]
    assert search_urls(collection, "chestnut") == [next_url]

    site.add_page("/en/start.html", "Start", "The almond season")
    collection.crawl(recheck=True)
    assert search_urls(collection, "almond") == [site / ""]

    site.add_response("/en/start.html", status=404)
    collection.crawl(recheck=True)
    assert search_urls(collection, "almond") == []


def test_cross_domain_redirect_cannot_hijack_page_and_each_hop_is_checked(create_site, collection):
    one, other, outside = create_site(), create_site(), create_site()
    one.add_page("/", "One", links=["/claim", "/away", "/secret"])
    one.add_redirect("/claim", other.add_page("/prize", "Pomegranate"), 302)
    one.add_redirect("/away", outside.add_page("/", "Outside"))
    one.add_redirect("/secret", other.add_page("/private", "Private"))
    other.set_robots_txt("User-agent: *\nDisallow: /private")

    collection.crawl([one.url, other.add_page("/", "Other")], allow_private=True)

    assert search_urls(collection, "pomegranate") == [other / "prize"]
    assert outside.paths == [] and "/private" not in other.paths
    assert collection.explain(one / "away").state == "redirect"
    assert collection.explain(outside.url).state == "out-of-scope"


def test_scope_follows_redirected_source(create_site, collection):
    old = create_site()
    new = create_site(old.address)
    old.add_redirect("/docs/", new.add_page("/manual/", "Manual", links=["two", "/elsewhere"]))
    two = new.add_page("/manual/two", "Persimmon")

    collection.crawl(old / "docs/")

    assert search_urls(collection, "persimmon") == [two]
    assert "/elsewhere" not in new.paths


def test_shared_target_is_fetched_once_and_keeps_its_url(site, collection):
    site.add_page("/", "Home", links=["/a", "/b", "/c"])
    for path in ("/a", "/b", "/c"):
        site.add_redirect(path, "/login", 302)
    login = site.add_page("/login", "Sign in")

    collection.crawl(site.url)

    assert site.paths.count("/login") == 1
    assert search_urls(collection, "sign in") == [login]


def test_loops_and_long_chains_fail_with_reason(site, collection):
    site.add_page("/", "Home", links=["/self", "/ping", "/pong", "/hop/0", "/script"])
    site.add_redirect("/self", "/self")
    site.add_redirect("/ping", "/pong", 302)
    site.add_redirect("/pong", "/ping", 302)
    site.add_redirect("/script", "javascript:alert(1)")
    for n in range(50):
        site.add_redirect(f"/hop/{n}", f"/hop/{n + 1}")

    collection.crawl(site.url)

    for path, reason in {"self": "loop", "hop/0": "limit of 10", "script": "no web"}.items():
        assert collection.explain(site / path).state == "failed"
        assert reason in collection.explain(site / path).reason
    assert "failed" in {collection.explain(site / path).state for path in ("ping", "pong")}
    assert len(site.page_paths) < 22


def test_reversed_redirect_is_not_a_loop(site, collection):
    site.add_page("/", "Home", links=["/a"])
    site.add_redirect("/a", site.add_page("/b", "Tamarind"))
    collection.crawl(site.url)
    site.add_redirect("/b", site.add_page("/a", "Tamarind"))

    collection.recrawl(site / "b")
    collection.crawl()

    assert search_urls(collection, "tamarind") == [site / "a"]


def test_cookies_are_scoped_to_one_chain(site, collection):
    def require_cookie(request):
        if request.headers["Cookie"] == "ok=1":
            return Reply(build_html("Kumquat", links=["/next"]))
        return Reply(status=302, headers={"Location": "/check"})

    site.add_page("/", "Home", links=["/door"])
    site.routes["/door"] = require_cookie
    site.add_response(
        "/check", status=302, headers={"Location": "/door", "Set-Cookie": "ok=1; Path=/"}
    )

    collection.crawl(site.url)

    assert search_urls(collection, "kumquat") == [site / "door"]
    assert next(r for r in site.requests if r.path == "/next").headers["Cookie"] is None


def test_non_normalized_location_headers(site, collection):
    site.add_page("/", "Home", links=["/raw", "/~tilde"])
    site.add_redirect("/raw", "/café".encode().decode("latin-1"))
    cafe = site.add_page("/caf%C3%A9", "Espresso")
    site.add_redirect("/~tilde", "/%7Etilde")
    site.add_page("/%7Etilde", "Insistent")

    collection.crawl(site.url)

    assert search_urls(collection, "espresso") == [cafe]
    assert search_urls(collection, "insistent") == [site / "~tilde"]


def test_rel_canonical_applies_only_to_equal_content(site, collection):
    def make_canonical_link(path):
        return f'<link rel="canonical" href="{path}">'

    site.add_page("/", "Home", links=["/p", "/careless"])
    site.add_page("/p", "Loquat", head=make_canonical_link("/fruit/loquat"))
    canonical_url = site.add_page("/fruit/loquat", "Loquat")
    mislabelled_url = site.add_page("/careless", "Guava", head=make_canonical_link("/"))

    collection.crawl(site.url)

    assert search_urls(collection, "loquat") == [canonical_url]
    assert search_urls(collection, "guava") == [mislabelled_url]


def test_temporary_source_redirect_does_not_widen_scope_permanently(site, collection):
    site.add_redirect("/docs/", site.add_page("/status/", "Outage"), 302)
    collection.crawl(site / "docs/")
    site.add_page("/docs/", "Docs")

    collection.crawl(recheck=True)

    assert collection.explain(site / "status/other").state == "out-of-scope"
