import json
from xml.etree import ElementTree

import pytest
from prometheus_client.parser import text_string_to_metric_families
from search.corpus import import_pages, make_filler
from searxng_search.searxng_search import SearXNGSearch
from support import wait_until
from web.server import BROWSER_HEADERS, run_server

import dewline


@pytest.fixture
def data_directory(sample_collection):
    return sample_collection.data


@pytest.fixture(scope="module")
def bilingual_server(tmp_path_factory):
    """Serves English pages, a German one and a manual in two versions, and logs queries."""

    def build_page(url, language, text):
        return {"url": f"https://{url}", "html": f"<html lang={language}><main>{text}</main>"}

    path = tmp_path_factory.mktemp("bilingual") / "data"
    path.mkdir()
    (path / "dewline.toml").write_text("[search]\nlog_queries = true")
    pages = [build_page(f"en.org/{n}", "en", f"China tariffs {make_filler(n)}") for n in range(15)]
    pages += [
        build_page(f"manual.org/{version}/grafting", "en", f"Grafting in {version}")
        for version in ("1.0", "stable")
    ]
    with dewline.open(path) as collection:
        import_pages(collection, *pages, build_page("de.org/", "de", "Reisen in China"))
    with run_server(path, "--no-crawl") as server:
        yield server


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("search?q=ramble&limit=3", "search ramble --limit 3"),
        ("search?q=ramb&prefix=true", "search ramb --prefix"),
        ("context?q=ramble&max_tokens=100", "context ramble --max-tokens 100"),
        ("read?url={url}&outline=true", "read {url} --outline"),
        ("trends/links?at=2999-01-01", "trends links --at 2999-01-01"),
        ("trends?chart=blogs&at=2999-01-01", "trends blogs --at 2999-01-01"),
        ("citations?url={url}", "citations {url}"),
        ("changes?since=1d", "changes --since 1d"),
        ("explain?url={url}", "explain {url}"),
        ("report", "report"),
        ("report?site={host}", "report {host}"),
        ("report?queries=true", "report --queries"),
        ("sources", "sources list"),
    ],
)
def test_route_matches_the_json_of_its_command(server, sample_collection, run_cli, path, command):
    values = {"url": sample_collection.town / "ferry", "host": sample_collection.town.host}
    expected = run_cli(*command.format(**values).split(), "--json").json
    assert server.operator.get(f"/api/{path.format(**values)}").json() == expected


def test_export_matches_its_command_and_resumes_at_a_cursor(server, run_cli):
    exported = server.operator.get("/api/export").text
    assert exported == run_cli("export").stdout
    cursor = json.loads(exported.splitlines()[-1])["cursor"]
    assert server.operator.get("/api/export", params={"since": cursor}).text == ""
    assert server.operator.get("/api/export?since=0-0-1").status_code == 410


def test_searxng_client_gets_pages_of_results(server, sample_collection):
    with SearXNGSearch(server.url, retries=0) as client:
        first, *_ = client.text("ferry winter")
        pages = [client.text("ramble", pageno=number) for number in (1, 2)]
    assert first["href"] == sample_collection.town / "ferry"
    assert "leaves at noon" in first["body"]
    assert len({result["href"] for page in pages for result in page}) == 14


def test_searxng_json_is_served_at_the_root_and_by_post(server):
    at_root = server.visitor.get("/?q=ferry&format=json", follow_redirects=True).json()
    posted = server.visitor.post("/search", data={"q": "ferry", "format": "json"}).json()
    assert at_root == posted
    assert posted["results"][0]["engine"] == "dewline"


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ("q=", "What are you looking for?"),
        ("q=zzyzx", "No page matches"),
        ("q=ferry+kind:shop", "Leave out kind:shop"),
        ("q=ferry&page=9", "There are no more results"),
        ("q=ferry+after:teatime", "is not a valid filter"),
        ("q=ferry&for=my+blog", "these are the usual results"),
        ("q=ferry&for=unknown.example", "these are the usual results"),
        ("q=ferry+zzyzx", "No page has all of the words"),
        ("q=rambel&time_range=day", '<a href="/search?q=ramble&amp;time_range=day">ramble</a>'),
    ],
)
def test_results_page_explains_missing_results(server, parameters, expected):
    assert expected in server.visitor.get(f"/search?{parameters}", headers=BROWSER_HEADERS).text


def test_api_rejects_ranking_for_an_unknown_site(server):
    assert server.visitor.get("/api/search?q=ferry&for=unknown.example").status_code == 400


@pytest.mark.parametrize(
    ("media_type", "query", "expected"),
    [("text/html", "ferry", "/ferry"), ("application/x-suggestions+json", "ramb", '["ramble"]')],
)
def test_opensearch_template_leads_to_results(server, media_type, query, expected):
    description = ElementTree.fromstring(server.visitor.get("/opensearch.xml").content)
    templates = {url.get("type"): url.get("template") for url in description}
    assert (
        expected in server.visitor.get(templates[media_type].replace("{searchTerms}", query)).text
    )


def test_metrics_count_urls_and_requests(server):
    assert server.visitor.head("/healthz").status_code == 200
    families = text_string_to_metric_families(server.visitor.get("/metrics").text)
    samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert samples["dewline_urls", "indexed"] == server.visitor.get("/api/status").json()["indexed"]
    assert samples["dewline_http_request_seconds_count", "/healthz", "200"] >= 1


@pytest.mark.parametrize(
    ("query", "page_number", "expected"),
    [
        ("china", 1, {"de.org"}),
        ("china", 2, set()),
        ("china tariffs", 1, {"en.org"}),
        ("china lang:en", 1, {"en.org"}),
    ],
)
def test_language_parameter_is_a_preference(bilingual_server, query, page_number, expected):
    parameters = {"q": query, "format": "json", "language": "de", "pageno": page_number}
    results = bilingual_server.visitor.get("/search", params=parameters).json()["results"]
    assert {result["parsed_url"][1] for result in results} == expected


def test_more_from_a_site_replaces_the_site_filters(bilingual_server):
    query = 'site:de.org OR site:en.org "china'
    page = bilingual_server.visitor.get("/search", params={"q": query})
    assert 'href="/search?q=%22china%22+site%3Aen.org"' in page.text


def test_facet_link_filters_the_results(bilingual_server):
    page = bilingual_server.visitor.get("/search?q=china").text
    assert '<a href="/search?q=china+lang%3Ade"><span>de</span> <small>1</small>' in page


def test_result_links_to_its_other_versions(bilingual_server):
    page = bilingual_server.visitor.get("/search?q=grafting").text
    assert "Other versions and languages (1)" in page
    assert '<a href="https://manual.org/1.0/grafting">' in page


def test_query_log_counts_first_pages_but_not_feeds(bilingual_server):
    for path in ("search?", "search?page=2&", "search?format=atom&", "api/search?"):
        bilingual_server.visitor.get(f"/{path}q=Zzyzx")

    def get_unanswered():
        return bilingual_server.operator.get("/api/report?queries=true").json()["unanswered"]

    wait_until(lambda: {"query": "zzyzx", "count": 2} in get_unanswered())


def test_queries_are_not_logged_by_default(server, sample_collection):
    server.visitor.get("/search?q=ferry")
    assert server.operator.get("/api/report?queries=true").json()["popular"] == []
    assert not (sample_collection.data / "queries.db").exists()
