"""Section results: matching by heading, identifier and element ID."""

import pytest
from search.corpus import import_pages, make_html_page, make_page, search_urls


def get_first_section(collection, query, **options):
    return collection.search(query, **options).results[0].sections[0]


@pytest.mark.parametrize(
    ("query", "fragment"),
    [
        ("basic usage", "basic-usage"),
        ("2.1. Basic usage", "basic-usage"),
        ("jobqueue.Worker.drain", "jobqueue.Worker.drain"),
        ("Worker.drain", "jobqueue.Worker.drain"),
        ("Worker.drain()", "jobqueue.Worker.drain"),
        ("Worker.drain_slowly()", "jobqueue.Worker.drain_slowly"),
        ("worker_drain", "jobqueue.worker_drain"),
        ("drain_slowly", "jobqueue.Worker.drain_slowly"),
        ("max-retries", "limits"),
        ("pending jobs", "jobqueue.Worker.drain"),
        ("worker reference", "worker"),
        ("basic usgae", "basic-usage"),
        ("Worker.drain_slwoly", "jobqueue.Worker.drain_slowly"),
        ("general string handing", "string-handling"),
    ],
)
def test_best_section_is_first(manual, query, fragment):
    assert get_first_section(manual, query).url == f"https://jobs.org/worker.html#{fragment}"


@pytest.mark.parametrize(
    ("query", "fragment"),
    [
        ("basic us", "basic-usage"),
        ("Worker.drain_sl", "jobqueue.Worker.drain_slowly"),
        ("Worker.dra", "jobqueue.Worker.drain"),
        ("why are finished jobs never retr", "why"),
        ("payloa", "string-handling"),
        ("paylao", "string-handling"),
    ],
)
def test_prefix_finds_section(manual, query, fragment):
    section = get_first_section(manual, query, prefix=True)
    assert section.url == f"https://jobs.org/worker.html#{fragment}"


def test_prefix_applies_only_to_last_word_when_requested(manual):
    assert search_urls(manual, "zepp", prefix=True) == ["jobs.org/log.html"]
    assert search_urls(manual, "zepp") == search_urls(manual, "zepp ", prefix=True) == []


def test_section_has_breadcrumbs_snippet_and_highlights(manual):
    (result,) = manual.search("payloads").results
    (section,) = result.sections
    assert result.url == "https://jobs.org/worker.html"
    assert section.breadcrumbs == ["Worker reference", "2.1. Basic usage", section.heading]
    assert (section.snippet, section.highlights) == ("Payloads are UTF-8.", [(0, 8)])
    assert result.snippet == section.snippet


def test_result_has_at_most_three_sections(manual):
    assert len(manual.search("jobs site:jobs.org/worker.html").results[0].sections) == 3


def test_results_sorted_by_date_have_sections(manual):
    assert get_first_section(manual, "payloads", sort="date").url.endswith("#string-handling")


def test_nosnippet_passage_is_not_quoted_from_section(manual):
    sections = manual.search("unlisted quota").results[0].sections
    assert "nine" not in " ".join(section.snippet for section in sections)


def test_nosnippet_page_shows_no_heading(collection):
    head = '<meta name="robots" content="nosnippet">'
    body = "<h1 id=a>Secret</h1><p>Otters swim.</p><h2 id=b>Plans</h2><p>Otters dive.</p>"
    import_pages(collection, make_html_page("a.org", "Title", body, head))
    (section,) = collection.search("otters").results[0].sections
    assert (section.heading, section.breadcrumbs, section.snippet) == ("", [], "")


def test_page_without_headings_is_one_section(collection):
    import_pages(collection, make_page("a.org", "Otters swim."))
    section = get_first_section(collection, "otters")
    assert (section.url, section.heading, section.snippet) == ("https://a.org/", "", "Otters swim.")


def test_changed_page_loses_old_sections(collection):
    for heading in ("Otters", "Badgers"):
        body = f"<h1 id=a>Animals</h1><p>Hello.</p><h2 id=b>{heading}</h2><p>They dig.</p>"
        import_pages(collection, make_html_page("a.org", "Animals", body))
    assert search_urls(collection, "otters") == []
    assert get_first_section(collection, "badgers").url == "https://a.org/#b"


@pytest.mark.parametrize("query", ["jobqueue purge", "purge JobQueueDB"])
def test_naming_the_product_keeps_exact_title_match(manual, query):
    first = manual.search(query).results[0]
    assert (first.url, first.all_words) == ("https://jobs.org/purge.html", True)


def test_source_listing_ranks_below_reference(manual):
    assert search_urls(manual, "scheduler")[0] == "jobs.org/cron.html"


def test_explanation_sums_to_score_with_sections(manual):
    for result in manual.search("basic usage", explain=True).results:
        assert sum(result.explanation.values()) == pytest.approx(result.score, abs=0.001)


def test_listing_has_no_section_entries_but_links_to_matching_section(collection):
    body = "<h2 id=a>A</h2><p>abacus anvil</p><h2 id=w>W</h2><p>walrus wombat</p>"
    import_pages(collection, make_html_page("docs.org/genindex.html", "Index", body))
    assert get_first_section(collection, "wombat").url == "https://docs.org/genindex.html#w"
    assert "section" not in collection.search("wombat", explain=True).results[0].explanation
