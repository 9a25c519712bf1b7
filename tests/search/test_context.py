"""`context`, `read URL#fragment` and outlines."""

import pytest
from search.corpus import edit_crawl_db, import_pages, make_html_page

from dewline.errors import DewlineError, UsageError
from dewline.model.document import Directives

WORKER_URL = "https://jobs.org/worker.html"


def test_context_starts_with_whole_named_section(manual):
    passage = manual.context("Worker.drain").passages[0]
    assert (passage.url, passage.truncated) == (f"{WORKER_URL}#jobqueue.Worker.drain", False)
    assert passage.breadcrumbs[-1] == "drain()"
    assert "Finish the pending jobs and exit." in passage.markdown
    assert "Pause between jobs" not in passage.markdown


def test_context_of_bare_heading_includes_subsections(manual):
    assert "Pause between jobs" in manual.context("api").passages[0].markdown


@pytest.mark.parametrize("max_tokens", [1, 10, 60, 300, 2000])
@pytest.mark.parametrize("query", ["jobs", "history"])
def test_context_stays_within_budget(manual, query, max_tokens):
    passages = manual.context(query, max_tokens=max_tokens).passages
    assert 0 < sum(passage.tokens for passage in passages) <= max_tokens
    assert sum(len(passage.markdown) for passage in passages) <= 4 * max_tokens


def test_oversized_section_is_truncated_around_match(manual):
    (passage,) = manual.context("zeppelin", max_tokens=200).passages
    assert passage.truncated
    assert "The zeppelin landed." in passage.markdown


@pytest.mark.parametrize("query", ["", "qqqqqq"])
def test_context_without_matches_is_empty(manual, query):
    assert manual.context(query).passages == []


def test_context_rejects_invalid_budget(manual):
    with pytest.raises(UsageError, match="max_tokens"):
        manual.context("jobs", max_tokens=0)


def test_context_honours_access_and_usage_terms(collection):
    with edit_crawl_db(collection) as edit:
        edit.put("open.org", "Otters swim.")
        edit.put("private.org", "Otters dive.", private=True)
        edit.put("noarchive.org", "Otters float.", directives=Directives(noarchive=True))
        edit.put("noai.org", "Otters nap.", directives=Directives(usage=(("ai-input", False),)))

    def get_urls(**options):
        return {passage.url for passage in collection.context("otters", **options).passages}

    assert get_urls(private=False) == {"https://open.org/"}
    assert get_urls() == {"https://open.org/", "https://private.org/", "https://noarchive.org/"}


def test_read_fragment_returns_section_with_subsections(manual):
    section = manual.read(f"{WORKER_URL}#basic-usage")
    assert section.url == f"{WORKER_URL}#basic-usage"
    assert section.markdown.startswith("## 2.1. Basic usage")
    assert "Payloads" in section.markdown
    assert "drain" not in section.markdown + section.text


def test_read_element_id_returns_enclosing_section(manual):
    assert manual.read(f"{WORKER_URL}#max-retries").url == f"{WORKER_URL}#limits"


def test_read_unknown_fragment_is_an_error(manual):
    with pytest.raises(DewlineError, match="no section #missing"):
        manual.read(f"{WORKER_URL}#missing")


@pytest.mark.parametrize("url", [f"{WORKER_URL}#", f"{WORKER_URL}#:~:text=jobs", "jobs.org/#any"])
def test_read_fragment_without_section_returns_page(manual, url):
    assert manual.read(url) == manual.read(url.partition("#")[0])


def test_outline_sizes_are_those_of_read(manual):
    items = manual.outline(WORKER_URL).sections
    assert [(item.level, item.fragment) for item in items[:3]] == [
        (1, "worker"),
        (2, "basic-usage"),
        (3, "string-handling"),
    ]
    for item in items:
        assert item.tokens == pytest.approx(len(manual.read(item.url).markdown) / 4, abs=1)


def test_coverage_lists_visible_sites_as_site_filters(collection):
    with edit_crawl_db(collection) as edit:
        edit.put("open.org", "Otters swim.", title="Open")
        edit.put("private.org", "Otters dive.", private=True)
    (site,) = collection.coverage(private=False).sites
    assert (site.site, site.title, site.pages) == ("open.org", "Open", 1)


def test_cli_prints_sections_context_and_outline(collection, run_cli):
    body = "<h1 id=a>Animals</h1><p>Hello.</p><h2 id=otters>Otters</h2><p>They swim.</p>"
    import_pages(collection, make_html_page("a.org", "Animals", body))
    assert "https://a.org/#otters" in run_cli("search", "otte", "--prefix").stdout
    assert "## Otters\n\nThey swim." in run_cli("context", "otters").stdout
    assert "#otters" in run_cli("read", "a.org", "--outline").stdout
