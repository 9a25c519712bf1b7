"""The operator's tasks in Chromium. The tests share one crawler, and each adds its own sites."""

import json

import pytest
from playwright.sync_api import expect
from support import Reply, build_rss, wait_until
from web.browsers import (
    PHONE_VIEWPORT,
    click_button,
    click_link,
    expect_notice,
    find_layout_faults,
)
from web.server import run_server

import dewline
from dewline.parse.seed_lists.reader import parse_seed_list


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    path = tmp_path_factory.mktemp("dashboard")
    (path / "dewline.toml").write_text("delay = 0\nworkers = 1\n")
    with dewline.open(path) as opened:
        yield opened


@pytest.fixture(scope="module")
def server(collection):
    with run_server(collection.data_directory.path) as started:
        yield started


@pytest.fixture
def open_page(server, page):
    """Sign in, and return a function that navigates `page` to a path."""
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{server.url}/admin?token={server.token}")
    return lambda path: page.goto(f"{server.url}{path}")


def crawl_site(collection, site, **options):
    """Add `site` as a source, wait until its home page is indexed, and return the source."""
    (source,) = collection.add_sources(site.url, **options).sources
    wait_until(lambda: collection.explain(site.url).state == "indexed")
    return source


def add_sources(page, urls):
    page.locator(".collapsible-form").evaluate("details => details.open = true")
    page.get_by_label("Sites or feeds").fill(urls)
    click_button(page, "Add and crawl")


def test_operator_sets_up_an_empty_collection(open_collection, data_directory, create_site, page):
    open_collection()
    docs, blog = create_site(), create_site()
    docs.add_page("/", "Manual", "How to sharpen a scythe.")
    post = blog.add_page("/post", "Haymaking", "We mowed the meadow.")
    feed = blog.add_response("/feed", build_rss([{"link": post}]), type="application/rss+xml")
    opml = f'<opml><body><outline xmlUrl="{feed}"/></body></opml>'.encode()
    with run_server(data_directory) as server:
        page.goto(server.url)
        page.get_by_label("Operator’s token").fill(server.token)
        click_button(page, "Sign in")
        page.get_by_label("Sites or feeds").fill(docs.url)
        upload = {"name": "feeds.opml", "mimeType": "text/xml", "buffer": opml}
        page.get_by_label("Or a file").set_input_files(upload)
        click_button(page, "Add and crawl")
        expect_notice(page, "Added 2 sources")
        click_link(page, "Overview")
        expect(page.locator(".statistics")).to_contain_text("Pages indexed2")
    expect(page.get_by_role("alert")).to_contain_text("The server is not responding")
    expect(page.get_by_role("main")).not_to_contain_text("Running")


def test_sign_in_returns_to_the_requested_page_even_after_a_typo(server, page):
    page.goto(f"{server.url}/admin/hosts?containing=a")
    for token in ("mistyped", server.token):
        page.get_by_label("Operator’s token").fill(token)
        click_button(page, "Sign in")
    expect(page).to_have_url(f"{server.url}/admin/hosts?containing=a")
    expect(page.get_by_role("heading", name="Hosts")).to_be_visible()


def test_sign_out_revokes_the_cookie(server, page, open_page):
    (cookie,) = page.context.cookies()
    headers = {"Cookie": f"{cookie['name']}={cookie['value']}"}
    assert server.visitor.get("/api/sources", headers=headers).status_code == 200
    open_page("/admin/hosts")
    click_button(page, "Sign out")
    assert server.visitor.get("/api/sources", headers=headers).status_code == 401


def test_bad_line_keeps_the_input_and_the_good_lines(site, page, open_page):
    open_page("/admin/sources")
    add_sources(page, text := f"{site.url}\nhttp://ann:pw@{site.host}/members/")
    expect_notice(page, "Added 1 source")
    expect_notice(page, "Put the user name and password")
    expect(page.get_by_label("Sites or feeds")).to_have_value(text)


def test_adding_a_source_again_says_what_changed(collection, site, page, open_page):
    collection.add_sources(site.url, scope="site")
    open_page("/admin/sources")
    add_sources(page, site.url)
    expect_notice(page, "Added 0 sources; 1 already present")
    page.get_by_text("Add sources").click()
    page.get_by_label("Scope").select_option("path")
    add_sources(page, site.url)
    expect_notice(page, "1 updated")


def test_reload_after_removal_does_not_repeat_it(collection, site, page, open_page):
    source, _ = collection.add_sources([site / "a/", site / "b/"]).sources
    open_page(f"/admin/sources/{source.id}")
    click_button(page, "Remove")
    expect_notice(page, f"Removed {source.url}")
    page.reload()
    expect(page.get_by_role("status")).to_have_count(0)
    assert site / "b/" in [source.url for source in collection.sources()]


def test_long_tag_fits_a_phone(collection, site, page, open_page):
    collection.add_sources(site.url, tags="x" * 200)
    page.set_viewport_size(PHONE_VIEWPORT)
    open_page("/admin/sources")
    assert find_layout_faults(page) == []


def test_source_page_shows_problems_and_applies_an_edit(collection, server, site, page, open_page):
    site.add_page("/", "Orchard", links=["/missing", "/drafts/a"])
    site.add_page("/drafts/a", "Medlars")
    source = crawl_site(collection, site, tags=["old", "kept"])
    wait_until(lambda: server.search_urls("medlars"))
    open_page(f"/admin/sources/{source.id}")
    expect(page.locator(".problems")).to_contain_text("/missing")
    page.get_by_label("Tags").fill("kept")
    page.get_by_label("Exclude URLs").fill("/drafts/")
    click_button(page, "Save")
    expect_notice(page, "Saved")
    assert collection.get_source(source.id).tags == ["kept"]
    assert not server.search_urls("medlars")


def test_invalid_edit_keeps_the_input(collection, site, page, open_page):
    (source,) = collection.add_sources(site.url).sources
    open_page(f"/admin/sources/{source.id}")
    page.get_by_label("Tags").fill("typed")
    page.get_by_label("Crawl delay").fill("soon")
    click_button(page, "Save")
    expect_notice(page, "delay")
    expect(page.get_by_label("Tags")).to_have_value("typed")


def test_settings_reach_the_pages_and_the_running_crawler(collection, site, page, open_page):
    site.add_page("/", "Home")
    crawl_site(collection, site)
    open_page("/admin/settings")
    page.get_by_label("Name of this search engine").fill("Orchard Search")
    page.get_by_label("Contact URL").fill("ann@example.org")
    click_button(page, "Save")
    expect(page.get_by_role("banner")).to_contain_text("Orchard Search")

    def is_contact_sent():
        collection.recrawl(site.url)
        return "ann@example.org" in site.requests[-1].headers["User-Agent"]

    wait_until(is_contact_sent, timeout=60)


def test_paused_host_is_named_by_recrawl_and_the_report(collection, site, page, open_page):
    site.add_page("/", "Home")
    crawl_site(collection, site)
    open_page(f"/admin/hosts?containing={site.host}")
    click_button(page, "Pause")
    click_button(page, f"Recrawl {site.host}")
    expect_notice(page, f"{site.url} is paused")
    click_link(page, site.host)
    expect(page.get_by_role("main")).to_contain_text("Its host is paused")
    expect(page.get_by_role("main")).not_to_contain_text("No crawl problems")


def test_block_is_previewed_marked_and_undone(collection, site, page, open_page):
    home = site.add_page("/", "Beekeeping")
    crawl_site(collection, site)
    open_page(f"/admin/hosts?containing={site.host}")
    click_button(page, f"Block {site.host}")
    expect(page.get_by_role("main").get_by_role("listitem")).to_have_text([home])
    click_button(page, "Block")
    expect_notice(page, "1 page withdrawn")
    open_page(f"/admin/report?site={site.host}")
    click_button(page, "Unblock")
    expect_notice(page, "1 page restored")


def test_site_report_says_when_a_list_is_truncated(collection, site, page, open_page):
    site.add_page("/", "Home", links=["/a", "/b", "/c"])
    crawl_site(collection, site)
    wait_until(lambda: len(collection.report(site.host).broken_links) == 3)
    open_page(f"/admin/report?site={site.host}&limit=2")
    click_link(page, "Show more")
    expect(page.locator(".problems li")).to_have_count(3)


def test_overruling_a_verdict_indexes_the_withheld_page(collection, site, page, open_page):
    site.add_page("/", "Home", links=["/a", "/b"])
    urls = [site.add_page(path, "Quinces", "The same text on both pages.") for path in ("/a", "/b")]
    crawl_site(collection, site)
    wait_until(lambda: "duplicate" in [collection.explain(url).state for url in urls])
    open_page("/admin/withheld")
    click_link(page, "duplicate")
    click_button(page, f"Overrule duplicate on {site.host}")
    wait_until(lambda: all(collection.explain(url).state == "indexed" for url in urls), timeout=60)


def test_rejected_submission_can_be_accepted_later(collection, server, site, page, open_page):
    site.add_page("/", "Bees", "The hives are humming.")
    for expected in ("waits for the operator", "already submitted"):
        open_page("/submit")
        page.get_by_label("The address of the site").fill(site.url)
        click_button(page, "Submit")
        expect_notice(page, expected)
    open_page("/admin")
    click_link(page, "1 submission waiting")
    click_button(page, "Reject")
    click_link(page, "Rejected")
    assert not site.requests
    click_button(page, "Accept")
    wait_until(lambda: server.search_urls("hives"))
    assert "already crawled" in collection.submit(site.url).message


@pytest.mark.parametrize("text", ["hello", "http//a.localhost", "ann@a.localhost"])
def test_submission_form_rejects_what_is_not_a_site(page, open_page, text):
    open_page("/submit")
    page.get_by_label("The address of the site").fill(text)
    click_button(page, "Submit")
    expect(page.locator(".notice.error")).to_be_visible()
    expect(page.get_by_label("The address of the site")).to_have_value(text)


def test_alert_from_a_results_page_can_be_tested(site, page, open_page):
    site.fallback = Reply()
    open_page("/search?q=walrus&categories=news")
    click_link(page, "Create an alert")
    form = page.get_by_role("form", name="Keyword alert")
    form.get_by_label("Send to").fill(f"json://{site.host}/hook")
    click_button(form, "Add alert")
    click_button(page, "Test kind:news walrus")
    expect_notice(page, "Sent a test message")
    assert "test" in json.loads(site.requests[0].body)["title"]


def test_failed_test_of_a_digest_is_reported(site, page, open_page):
    open_page("/admin/alerts")
    form = page.get_by_role("form", name="Daily digest")
    form.get_by_label("Send to").fill(f"json://{site.host}/missing")
    click_button(form, "Add digest")
    click_button(page, "Test digest at 08:00")
    expect_notice(page, "could not be sent")
    click_button(page, "Remove digest at 08:00")
    expect_notice(page, "Removed")


@pytest.mark.parametrize(
    ("task", "expected_file"), [("backup", "record.db"), ("export", "**/*.md")]
)
def test_task_reports_that_it_finished(
    collection, site, page, open_page, tmp_path, task, expected_file
):
    site.add_page("/", "Home")
    crawl_site(collection, site)
    open_page("/admin/backup")
    page.get_by_role("form", name=task).get_by_role("textbox").fill(str(tmp_path))
    click_button(page, f"Start {task}")
    expect(page.get_by_role("listitem").filter(has_text=str(tmp_path))).to_contain_text("finished")
    assert any(tmp_path.glob(expected_file))


def test_opml_export_can_be_imported_again(collection, server, site):
    collection.add_sources(site / "?a=1&b=2", tags=["R&D", "<b>"])
    entries = parse_seed_list(server.operator.get("/admin/sources.opml").content).sources
    assert {e.url: list(e.tags) for e in entries} == {s.url: s.tags for s in collection.sources()}


def test_versions_of_a_page_that_is_gone_say_so(collection, site, page, open_page):
    home = site.add_page("/", "Home")
    crawl_site(collection, site)
    site.add_response("/", status=410)
    collection.recrawl(home)
    wait_until(lambda: collection.explain(home).state == "gone")
    open_page(f"/versions?url={home}")
    expect(page.get_by_role("main")).to_contain_text("no longer in the index")
    expect(page.get_by_role("main")).not_to_contain_text("has not changed")


def test_site_owner_has_robots_txt_applied_at_once(collection, site, page, open_page):
    home = site.add_page("/", "Home")
    crawl_site(collection, site)
    site.set_robots_txt("User-agent: dewline\nDisallow: /")
    open_page("/bot")
    page.get_by_label("Changed your robots.txt?").fill(site.url)
    click_button(page, "Re-read it now")
    wait_until(lambda: collection.explain(home).state == "robots")
