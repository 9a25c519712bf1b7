"""/widget.js in Chromium, on a site that MkDocs built and that another origin serves."""

import gzip
import mimetypes
import subprocess
import sys
from itertools import pairwise
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from support import Reply, Site, wait_until
from web.browsers import PHONE_VIEWPORT, find_layout_faults
from web.server import run_server

import dewline

pytestmark = pytest.mark.slow

PAGES = {
    "index.md": "# Orchard manual\n\nHow to run a small orchard.",
    "pruning.md": """# Pruning
Prune for light and air.
## Winter pruning
Apples and pears are pruned while dormant.
## Summer pruning
Plums are pruned in July, which avoids silver leaf.""",
    "markup.md": "# &lt;img src=x onerror=alert(1)&gt;\n\n🍎 Graft `<script>alert(1)</script>`",
}
HOSTILE_STYLES = "html { font-size: 40px } * { color: red !important } dialog, input { opacity: 0 }"


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    """The crawled manual, and a search-only server that allows the manual's origin."""
    root = tmp_path_factory.mktemp("manual")
    (root / "docs").mkdir()
    for name, text in PAGES.items():
        (root / "docs" / name).write_text(text)
    (root / "data").mkdir()
    (root / "data" / "dewline.toml").write_text("[search]\nlog_queries = true")
    with Site() as site, dewline.open(root / "data") as collection:
        options = "--no-crawl", "--search-only", "--cors", site.url
        with run_server(root / "data", *options) as server:
            (root / "mkdocs.yml").write_text(
                "site_name: Orchard\ntheme: {name: mkdocs, highlightjs: false}\n"
                f"extra_javascript: [{server.url}/widget.js]"
            )
            subprocess.run([sys.executable, "-m", "mkdocs", "-q", "build"], cwd=root, check=True)
            for file in (root / "site").rglob("*.*"):
                path = f"/{file.relative_to(root / 'site')}".removesuffix("index.html")
                site.routes[path] = Reply(
                    file.read_bytes(), type=mimetypes.guess_file_type(file)[0]
                )
            collection.crawl(site.url, delay=0, workers=1)
            yield SimpleNamespace(site=site, server=server, collection=collection)


def search_for(page, url, query):
    page.goto(url)
    page.keyboard.press("Control+k")
    page.keyboard.type(query)


def wait_for_results(page):
    """Wait until the list is that of the whole input, and not of a prefix."""
    expect(page.locator("[aria-busy]")).to_have_count(0)


def hold_search_requests(page):
    """Return a list that collects the routes of search requests, none of which is answered."""
    routes = []
    page.route("**/api/search*", lambda route: routes.append(route))
    return routes


def add_host_page(manual, body="", attributes="", **reply):
    script = f'<script src="{manual.server.url}/widget.js" {attributes} defer></script>'
    return manual.site.add_response("/host", f"<!doctype html>{script}<body>{body}", **reply)


def test_script_is_small(manual):
    assert len(gzip.compress(manual.server.visitor.get("/widget.js").content)) < 15_000


def test_enter_opens_the_best_section_of_an_incomplete_query(manual, page):
    # MkDocs binds n and p to the next and previous page.
    search_for(page, manual.site.url, "summer prun\n")
    expect(page).to_have_url(manual.site / "pruning/#summer-pruning")


def test_arrow_keys_move_the_active_option_within_a_page(manual, page):
    search_for(page, manual.site.url, "pruned")
    wait_for_results(page)
    options = page.get_by_role("group", name="Pruning").get_by_role("option")
    expect(options.nth(1)).to_contain_text("pruned")
    page.keyboard.press("ArrowDown")
    expect(options.nth(1)).to_have_attribute("aria-selected", "true")
    expect(page.get_by_role("combobox")).to_have_attribute("aria-activedescendant", "option-1")


def test_chosen_option_survives_a_late_response(manual, page):
    search_for(page, manual.site.url, "prune")
    wait_for_results(page)
    routes = hold_search_requests(page)
    with page.expect_request("**/api/search*"):
        page.keyboard.type("d")
    page.keyboard.press("ArrowDown")
    selected = page.get_by_role("option", selected=True)
    expected = selected.get_attribute("href")
    wait_until(lambda: page.title() and routes)[0].continue_()  # Any call delivers pending events.
    wait_for_results(page)
    assert expected != page.get_by_role("option").first.get_attribute("href")
    expect(selected).to_have_attribute("href", expected)


def test_all_results_link_follows_the_input_before_the_response(manual, page):
    search_for(page, manual.site.url, "plu")
    wait_for_results(page)
    hold_search_requests(page)
    page.keyboard.type("ms")
    page.get_by_role("option", name="See all results").click()
    expect(page).to_have_url(f"{manual.server.url}/search?q=plums")


def test_slash_opens_and_escape_returns_focus(manual, page):
    page.goto(manual.site.url)
    page.get_by_role("button", name="Search").focus()
    page.keyboard.press("/")
    expect(page.get_by_role("combobox")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Search")).to_be_focused()


def test_crawled_markup_stays_text_and_highlights_follow_emoji(manual, page):
    search_for(page, manual.site.url, "graft")
    wait_for_results(page)
    option = page.get_by_role("option").first
    expect(option).to_contain_text("<script>alert(1)</script>")
    expect(option.locator("mark")).to_have_text("Graft")
    expect(page.get_by_role("dialog").locator("img, script")).to_have_count(0)


@pytest.mark.parametrize(
    "options", [{"viewport": PHONE_VIEWPORT}, {"color_scheme": "dark"}], ids=str
)
def test_dialog_is_accessible(manual, browser, options):
    with browser.new_context(**options) as context:
        search_for(page := context.new_page(), manual.site.url, "pruned")
        wait_for_results(page)
        expect(page.get_by_role("option").first).to_contain_text("Pruning")
        assert find_layout_faults(page, "dewline-search") == []


def test_strict_content_security_policy_is_not_violated(manual, page):
    origin, errors = manual.server.url, []
    policy = f"default-src 'none'; script-src {origin}; connect-src {origin}; "
    policy += "require-trusted-types-for 'script'"
    page.on("console", lambda message: errors.append(message.text))
    search_for(page, add_host_page(manual, headers={"Content-Security-Policy": policy}), "plums")
    expect(page.get_by_role("option").first).to_have_css("display", "block")
    assert errors == []


def test_host_styles_are_ignored_but_theme_variables_apply(manual, page):
    body = f"<style>{HOSTILE_STYLES} :root {{ --dewline-text: rgb(1, 2, 3) }}</style>"
    search_for(page, add_host_page(manual, body), "")
    for name, expected in {"color": "rgb(1, 2, 3)", "font-size": "15px", "opacity": "1"}.items():
        expect(page.get_by_role("dialog")).to_have_css(name, expected)


def test_own_trigger_replaces_the_button_and_a_filter_applies(manual, page):
    attributes = f'data-trigger="#find" data-filter="site:{manual.site.host}/markup"'
    page.goto(add_host_page(manual, "<button id=find>Find</button>", attributes))
    page.get_by_role("button").click()
    page.keyboard.type("plums")
    expect(page.get_by_role("status")).to_have_text("No results for “plums”.")


def test_fast_typing_stays_within_the_default_rate_limit(manual, page):
    page.goto(manual.site.url)
    page.keyboard.press("/")
    page.keyboard.type("apples and pears are pruned while dormant", delay=20)
    expect(page.get_by_role("option").first.locator("mark").last).to_have_text("dormant")
    start_times = page.evaluate(
        "performance.getEntriesByType('resource')"
        ".filter(entry => entry.name.includes('/api/')).map(entry => entry.startTime)"
    )
    assert all(later - earlier >= 100 for earlier, later in pairwise(start_times))


def test_rate_limited_search_is_retried(manual, page):
    headers = {"Retry-After": "1", "Access-Control-Allow-Origin": "*"}
    page.route("**/api/search*", lambda route: route.fulfill(status=429, headers=headers), times=1)
    search_for(page, manual.site.url, "plums")
    expect(page.get_by_role("option").first).to_contain_text("Pruning")


def test_results_page_shows_the_correction_and_links_to_sections(manual, page):
    page.goto(f"{manual.server.url}/search?q=dormnat")
    expect(page.locator(".suggestion")).to_contain_text("Showing results for dormant")
    section = page.get_by_role("link", name="Winter pruning")
    expect(section).to_have_attribute("href", manual.site / "pruning/#winter-pruning")
    page.get_by_role("link", name="dormnat").click()
    expect(page.get_by_role("heading", name="No page matches")).to_be_visible()


def test_only_the_final_query_is_logged(manual, page):
    search_for(page, manual.site.url, "")
    page.keyboard.type("zzyzx", delay=170)
    expect(page.get_by_role("status")).to_contain_text("zzyzx")
    page.keyboard.press("Escape")

    def list_logged_prefixes():
        unanswered = manual.collection.report(queries=True).unanswered
        return [item.query for item in unanswered if item.query.startswith("z")]

    assert wait_until(list_logged_prefixes) == ["zzyzx"]
