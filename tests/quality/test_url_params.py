import re
from random import Random

import pytest
from quality.helpers import generate_text, get_indexed_urls, get_states
from support import Reply, build_html, search_urls


def build_session_id_handler(form, *, required=False):
    pattern = re.escape(form.format(path="PATH", id="ID"))
    pattern = pattern.replace("PATH", r"(/(?:p\d+)?)").replace("ID", r"\w+")
    random = Random(form)

    def respond(request):
        session_id, known = random.randbytes(8).hex(), re.fullmatch(pattern, request.path)
        path = known[1] if known else request.path
        if not re.fullmatch(r"/(p\d+)?", path):
            return Reply("", 404)
        if required and not known:
            return Reply(status=302, headers={"Location": form.format(path=path, id=session_id)})
        n = int(path[2:] or 0)
        links = [form.format(path=f"/p{k % 30}", id=session_id) for k in (n + 1, n + 2, 3 * n, 7)]
        return Reply(
            build_html(f"Page {path}", f"{generate_text(path)} visitor {session_id}", links)
        )

    return respond


def test_session_ids_are_learned_in_query_matrix_and_path(create_site, collection):
    forms = ["{path}?besucher={id}", "{path};sitzung={id}", "/s/{id}{path}"]
    sites = [create_site() for _ in range(4)]
    for site, form in zip(sites, forms, strict=False):
        site.fallback = build_session_id_handler(form)
    session_required_site = sites[3]
    session_required_site.fallback = build_session_id_handler(forms[0], required=True)

    for site in sites:  # one after another, or they would be mirrors
        collection.crawl(site.url, max_pages=300)
        exported = [line for line in collection.export() if line.url.startswith(site.url)]
        assert len(site.page_paths) <= 31 + 40
        if site is not session_required_site:
            assert {line.url for line in exported} == {
                site / "/",
                *(site / f"/p{n}" for n in range(30)),
            }
        assert len({line.title for line in exported}) == len(exported) == 31
        collection.block(site.host)


@pytest.fixture
def tracking_parameter_site(site):
    """Forty pages, each also linked with a parameter that does not affect its content."""
    site.add_page("/", "Home", generate_text("home"), links=[f"/p{n}" for n in range(40)])
    for n in range(40):
        site.add_page(
            f"/p{n}", f"Page {n}", generate_text(n), links=[f"/p{n}?von=liste", f"/p{n}?lang=de"]
        )
        site.routes[f"/p{n}?von=liste"] = site.routes[f"/p{n}?lang=de"] = site.routes[f"/p{n}"]
        if n >= 15:
            site.add_page(f"/p{n}?lang=de", f"Seite {n}", generate_text(f"de {n}"))
    return site


@pytest.fixture
def tracked_crawl(crawl):
    """A home page links to 40 pages twice with the same anchor, once with a tracking parameter."""
    paths = [f"/p{n}" for n in range(40)]
    anchors = [
        f'<a href="{path}{query}">On {path}</a>' for query in ("", "?von=a") for path in paths
    ]
    crawl.routes["/"] = Reply(f"<title>Home</title>{' '.join(anchors)}")
    for path in paths:
        crawl.add_page(path, path, generate_text(path))
        crawl.routes[f"{path}?von=a"] = crawl.routes[path]
    return crawl


def test_tracking_variant_is_postponed_and_then_fetched(tracked_crawl):
    tracked_crawl.add_page("/p39?von=a", "Another page", generate_text("other"))

    tracked_crawl.run()
    assert "?von made no difference" in tracked_crawl.get_page("/p39?von=a").message
    assert sum("?von" in path for path in tracked_crawl.paths) < 20

    tracked_crawl.run(days=1.1)
    assert tracked_crawl.get_states("/p38?von=a", "/p39?von=a") == ["duplicate", "indexed"]


def test_differing_sample_releases_postponed_variants(tracked_crawl):
    for n in range(15, 40):
        tracked_crawl.add_page(f"/p{n}?von=a", f"List {n}", generate_text(f"list {n}"))

    tracked_crawl.run()

    assert len(tracked_crawl.get_indexed_texts()) == 1 + 40 + 25


@pytest.mark.parametrize("edition", ["/{}?edition=enterprise", "/3fa9c41be07d22e8/{}"])
def test_constant_value_in_all_links_is_not_session_id(crawl, edition):
    names = [f"topic-{index}" for index in range(30)]
    crawl.add_page("/", "Home", generate_text("home"), [f"/{names[0]}", edition.format(names[0])])
    for path_format in ("/{}", edition):
        for index, name in enumerate(names):
            links = map(path_format.format, names[index + 1 : index + 3])
            crawl.add_page(path_format.format(name), name, generate_text(name), links)
    crawl.add_page(edition.format(names[-1]), "Licensing", generate_text("licensing"))

    crawl.run()

    assert crawl.get_states(edition.format(names[-1])) == ["indexed"]


def test_parameter_settings_override_learned_rules(tracking_parameter_site, open_collection):
    site = tracking_parameter_site
    collection = open_collection(f'[site."{site.host}"]\ndrop_parameters = ["lang", "von"]')
    assert collection.crawl(site.url).indexed == 41
    assert not any("?" in path for path in site.paths)

    collection = open_collection(f'[site."{site.host}"]\nkeep_parameters = ["von"]')
    assert collection.crawl().indexed == 41 + 25
    assert sum("?von" in path for path in site.paths) == 40


def test_near_duplicates_are_collapsed_only_in_results(site, collection):
    text = generate_text("manual", 300)
    site.add_page("/", "Home", generate_text("home"), links=["/v1/guide", "/v2/guide"])
    site.add_page("/v1/guide", "Guide", f"walrus {text}")
    site.add_page("/v2/guide", "Guide", f"walrus {text} narwhal")

    collection.crawl(site.url)
    assert get_states(collection, site, "/v1/guide", "/v2/guide") == ["indexed"] * 2
    assert len(get_indexed_urls(collection)) == 3
    assert len(search_urls(collection, "walrus")) == 1
    assert search_urls(collection, "narwhal") == [site / "/v2/guide"]
    assert search_urls(collection, f"walrus site:{site.host}/v2/") == [site / "/v2/guide"]
