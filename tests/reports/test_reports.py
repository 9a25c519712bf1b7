import json

from quality.helpers import generate_text


def test_census_reflects_imports_and_blocks(tmp_path, open_collection):
    lines = [
        {
            "url": f"https://{host}.example/{n}",
            "html": f"<html lang={language}><title>{host} {n}</title><p>{n}",
            "kind": kind,
            "published": f"2026-03-0{1 + n % 3}",
        }
        for host, language, kind, pages in [("a", "de", "news", 2100), ("b", "fr", "blog", 30)]
        for n in range(pages)
    ]
    (file := tmp_path / "pages.jsonl").write_text("\n".join(map(json.dumps, lines)))
    collection = open_collection()
    collection.import_(file)

    census = collection.report()
    assert (census.sites, census.documents, census.states) == (2, 2130, {"indexed": 2130})
    assert [(s.name, s.documents, s.sites) for s in census.kinds] == [
        ("news", 2100, 1),
        ("blog", 30, 1),
    ]
    assert [share.name for share in census.languages] == ["de", "fr"]
    assert [(day.at.day, day.documents) for day in census.growth] == [
        (1, 710),
        (2, 1420),
        (3, 2130),
    ]

    collection.block("a.example")
    census = open_collection('[site."b.example"]\nkind = "forum"').report()
    assert (census.sites, census.documents, census.largest[0].kind) == (1, 30, "forum")
    assert census.growth[-1].documents == 30


def test_site_report_lists_crawl_problems(site, create_site, open_collection, run_cli):
    secret = create_site()
    secret.add_page("/", "Intranet", generate_text("secret"))
    site.set_robots_txt("User-agent: *\nDisallow: /admin")
    site.add_page(
        "/", "Home", generate_text("home"), links=["/a", "/copy", "/gone", "/first", "/admin"]
    )
    for path in ("/a", "/copy"):
        site.add_page(path, "A", generate_text("a"), links=["/gone"])
    site.add_redirect("/first", "/second")
    site.add_redirect("/second", "/a")
    collection = open_collection(f'[site."{secret.host}"]\nusername = "me"')
    collection.crawl([site.url, secret.url])

    report = run_cli("report", site.host, "--json").json
    [broken] = report["broken_links"]
    assert (broken["url"], broken["found_on"]) == (site / "/gone", [site / "/", site / "/a"])
    assert report["redirect_chains"][0]["urls"] == [site / p for p in ("/first", "/second", "/a")]
    assert report["duplicates"][0]["indexed_as"] == site / "/a"
    assert report["robots_blocked"][0]["url"] == site / "/admin"
    assert f"linked from {site / '/a'}" in run_cli("report", site.url).stdout
    assert "3 documents, 2 sites" in run_cli("report").stdout
    assert "is not a site of this collection" in run_cli("report", "nowhere.example", code=1).stderr

    public = collection.report(private=False)
    assert (public.sites, public.documents, public.urls) == (1, 2, report["urls"])
