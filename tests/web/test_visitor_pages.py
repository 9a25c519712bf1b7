"""The public pages in Chromium, on the demo collection."""

import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect
from support import wait_until
from web.browsers import PHONE_VIEWPORT, click_button, click_link, find_layout_faults
from web.server import run_server

ATOM = "{http://www.w3.org/2005/Atom}"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with run_server(tmp_path_factory.mktemp("demo"), command="demo") as server:

        def get_json(path):
            return server.operator.get(f"/api/{path}").json()

        def is_complete():
            return (
                len(get_json("changes")) == 6
                and {"trap", "mirror", "soft-404"} <= get_json("status")["states"].keys()
                and get_json("search?q=jaguar")["refine"]
                and all(get_json(f"trends/{name}")["items"] for name in ("links", "news", "words"))
            )

        wait_until(is_complete, timeout=180)
        yield server


def find_host(demo, query):
    return demo.search_urls(query)[0].split("/")[2]


def read_feed(demo, page):
    link = page.get_by_role("link", name="Feed of this page").get_attribute("href")
    return ElementTree.fromstring(demo.visitor.get(link).content)


def test_search_works_without_javascript_or_mouse(demo, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(demo.url)
        expect(page.get_by_role("searchbox")).to_be_focused()
        page.keyboard.type("jagaur\n")
        page.locator(".suggestion a").first.press("Enter")
        expect(page.locator(".snippet mark").first).to_have_text(re.compile("[Jj]aguar"))
        page.get_by_role("link", name="Next").press("Enter")
        expect(page.get_by_role("status")).to_contain_text("page 2")
        page.get_by_label("Kind of page").select_option("shop")
        page.get_by_role("button", name="Apply").press("Enter")
        expect(page.get_by_role("heading", name="No page matches")).to_be_visible()


def test_search_box_shows_instant_results_and_enter_opens_the_results_page(demo, page):
    page.goto(demo.url)
    page.keyboard.type("hundredfold")
    expect(page.get_by_role("dialog").get_by_role("option").first).to_contain_text("Comet Halloway")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{demo.url}/search?q=hundredfold")


def test_back_resets_the_filters(demo, page):
    page.goto(f"{demo.url}/search?q=walrus")
    page.get_by_label("Kind of page").select_option("news")
    page.wait_for_url("**/*categories=news")
    page.go_back()
    expect(page.get_by_label("Kind of page")).to_have_value("")


def test_arrow_key_on_a_filter_does_not_submit(demo, page):
    page.goto(f"{demo.url}/search?q=walrus")
    page.get_by_label("Kind of page").press("ArrowDown")
    page.keyboard.press("ArrowDown")
    click_button(page, "Apply")
    page.wait_for_url("**/*categories=news")
    page.go_back()
    expect(page).to_have_url(f"{demo.url}/search?q=walrus")


def test_personal_ranking_changes_the_results(demo, page):
    page.goto(f"{demo.url}/search?q=jaguar")
    page.get_by_label("Rank for my blog").fill(find_host(demo, "Fretwork"))
    click_button(page, "Rank")
    expect(page.locator(".snippet").first).to_contain_text("guitars")
    click_link(page, "Why here?")
    expect(page.locator(".score-table").first).to_contain_text("Interests")
    click_link(page, "Remove ranked for")
    expect(page.locator(".score-table").first).not_to_contain_text("Interests")


@pytest.mark.parametrize(
    "parameters",
    ["for=unknown.example", "for={blog}&sort=date", "for={blog}&q=jaguar+camera+traps"],
)
def test_ranked_for_is_shown_only_when_applied(demo, page, parameters):
    page.goto(f"{demo.url}/search?q=jaguar&{parameters.format(blog=find_host(demo, 'Fretwork'))}")
    expect(page.locator(".results > li").first).to_be_visible()
    expect(page.get_by_role("link", name="Remove ranked for")).to_have_count(0)


def test_feed_of_a_results_page_starts_with_its_results(demo, page):
    page.goto(f"{demo.url}/search?q=jaguar")
    urls = page.locator(".results h2 a").evaluate_all("links => links.map(link => link.href)")
    assert [entry.text for entry in read_feed(demo, page).iter(f"{ATOM}id")][1:11] == urls


def test_result_leads_to_its_copy_diff_and_citations(demo, page):
    page.goto(f"{demo.url}/search?q=hundredfold")
    click_link(page, "Stored copy")
    expect(page.locator("article")).to_contain_text("6,500 years")
    click_link(page, "Versions")
    click_link(page, "What changed")
    expect(page.locator(".diff del")).to_contain_text(["4,000"])
    click_link(page, "Citations")
    expect(page.locator(".item-list .meta").first).to_contain_text("link first seen")


def test_site_page_finds_citations_without_the_port(demo, page):
    page.goto(f"{demo.url}/site?name=pawprint.localhost")
    expect(page.get_by_role("link", name="All citations")).to_be_visible()


def test_chart_filters_carry_over_to_tabs_and_feeds(demo, page):
    page.goto(f"{demo.url}/trends/links")
    page.get_by_label("Looking back").select_option("30d")
    page.get_by_label("Only sources tagged").select_option("wildlife")
    click_button(page, "Show")
    click_link(page, "Top posts")
    expect(page).to_have_url(f"{demo.url}/trends/posts?window=30d&tag=wildlife")
    assert "tagged wildlife" in read_feed(demo, page).findtext(f"{ATOM}title")


def test_past_chart_links_to_the_current_feed_and_names_no_command(demo, page):
    page.goto(f"{demo.url}/trends/links")
    page.get_by_label("As it stood on").fill("2001-09-01")
    click_button(page, "Show")
    expect(page.get_by_role("heading", name="Nothing is on this chart")).to_be_visible()
    assert not re.search(r"--|dewline ", page.inner_text("main"))
    assert read_feed(demo, page).find(f"{ATOM}entry") is not None


@pytest.mark.parametrize(
    ("site", "expected"),
    [("net lane books", "now costs two pounds"), ("No Such Gazette", "No site is called")],
)
def test_changes_filter_accepts_a_site_name(demo, page, site, expected):
    assert page.goto(f"{demo.url}/changes?site={site}").ok
    expect(page.get_by_role("main")).to_contain_text(expected)


def test_phone_shows_refine_heading_and_chart_filters_near_the_top(demo, page):
    page.set_viewport_size(PHONE_VIEWPORT)
    page.goto(f"{demo.url}/search?q=jaguar")
    expect(page.get_by_role("heading", name="Refine by topic")).to_be_in_viewport()
    page.goto(f"{demo.url}/trends/links")
    expect(page.get_by_role("button", name="Show")).to_be_in_viewport()


def test_bot_page_names_an_operator_in_separate_sentences(demo, page):
    page.goto(f"{demo.url}/bot")
    expect(page.get_by_role("main")).to_contain_text("started this demo. The software is")


PUBLIC_PATHS = ["", "search?q=jaguar+kind:blog&explain=1", "search?q=stilling", "search?q=zzyzx"]
PUBLIC_PATHS += ["changes", "help", "trends/news", "trends/words", "site?name={host}", "bot"]
PUBLIC_PATHS += ["submit", "nothing", "copy?url={url}", "versions?url={url}", "citations?url={url}"]
ADMIN_PATHS = ["", "?token={token}", "/sources", "/sources/1", "/submissions", "/hosts", "/census"]
ADMIN_PATHS += ["/hosts/block?target={host}", "/withheld?state=trap", "/alerts", "/backup"]
ADMIN_PATHS += ["/report?site={host}", "/explain?url={url}", "/settings"]
# Together these use every colour.
DARK_PATHS = ["", "search?q=jaguar", "changes", "admin?token={token}", "admin/sources"]


@pytest.mark.parametrize(
    ("options", "paths"),
    [
        ({"viewport": PHONE_VIEWPORT}, PUBLIC_PATHS + [f"admin{path}" for path in ADMIN_PATHS]),
        ({"color_scheme": "dark"}, DARK_PATHS),
    ],
    ids=["phone", "dark"],
)
def test_pages_are_accessible_responsive_and_same_origin(demo, browser, options, paths):
    values = {"url": demo.search_urls("hundredfold")[0], "host": find_host(demo, "Pawprint")}
    with browser.new_context(**options) as context:
        page, requested_urls, faults = context.new_page(), [], []
        page.on("request", lambda request: requested_urls.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        for path in paths:
            assert page.goto(f"{demo.url}/{path.format(token=demo.token, **values)}").status < 500
            faults += find_layout_faults(page)
    assert faults == []
    assert all(url.startswith(demo.url) for url in requested_urls)


def test_demo_refuses_an_existing_collection(sample_collection, run_cli, data_directory):
    data_directory.symlink_to(sample_collection.data)
    assert "holds a real collection" in run_cli("demo", "--port", 0, code=1).stderr
