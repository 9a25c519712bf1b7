import re
import subprocess
import time
from pathlib import Path
from random import Random

import pytest
from quality.helpers import FilteredCrawl, generate_text, get_indexed_urls, get_states
from simulated_crawl import ORIGIN
from support import Reply, build_html, rerun_in_namespace, wait_until

from dewline.model.settings import Settings
from dewline.model.units import DAY
from dewline.quality.traps import model
from dewline.store.data_directory import DataDirectory
from dewline.urls.normalize import get_path
from dewline.writer.client import open_session

MONTHS = [
    "Januar",
    "Februar",
    "März",
    "April",
    "Mai",
    "Juni",
    "Juli",
    "August",
    "September",
    "Oktober",
    "November",
    "Dezember",
]


def serve_calendar(request):
    if not (date := re.fullmatch(r"/termine/(\d+)/(\d+)", request.path)):
        return Reply("", 404)
    year, month = map(int, date.groups())
    adjacent_months = (divmod(12 * year + month - 1 + step, 12) for step in (-1, 1))
    links = [f"/termine/{y}/{m + 1}" for y, m in adjacent_months]
    if (year, month) == (2026, 9):
        return Reply(build_html("September 2026", "Konzert im alten Hafen", [*links, "/konzert"]))
    return Reply(build_html(f"{MONTHS[month - 1]} {year}", "Keine Termine in diesem Monat", links))


def serve_counter(request):
    if not (match := re.search(r"/n/(\d+)$", request.url)):
        return Reply("", 404)
    number = int(match[1])
    return Reply(build_html(f"Count {number}", f"The count is {number}", [f"/n/{number + 1}"]))


@pytest.fixture
def calendar_site(site):
    site.fallback = serve_calendar
    site.add_page("/", "Verein", generate_text("home"), links=["/termine/2026/5"])
    site.add_page("/konzert", "Konzert", generate_text("concert"))
    return site


@pytest.fixture
def counter_crawl(crawl):
    crawl.fallback = serve_counter
    crawl.add_page("/", "Home", generate_text("home"), links=["/n/1"])
    crawl.run()
    return crawl


def get_withheld_path(crawl):
    [page] = crawl.database.select_pages("reason = 'trap-link'")
    return get_path(page.url)


def test_calendar_keeps_only_its_real_pages(calendar_site, collection):
    collection.crawl(calendar_site.url)

    paths = ["/", "/konzert", "/termine/2026/5", "/termine/2026/9"]
    assert get_indexed_urls(collection) == {calendar_site / path for path in paths}
    assert len(calendar_site.page_paths) < 45
    for path in ("/termine/2026/2", "/termine/7749/1"):
        explanation = collection.explain(calendar_site / path)
        assert (explanation.state, "/termine/#/#" in explanation.reason) == ("trap", True)
    assert [rule.topic for rule in collection.report(calendar_site.url).findings] == ["trap"]


def test_overrule_releases_trap(calendar_site, open_collection):
    open_collection().crawl(calendar_site.url)
    collection = open_collection(f'[site."{calendar_site.host}"]\noverrule = ["trap"]')

    assert collection.crawl(max_pages=70).stopped
    assert get_states(collection, calendar_site, "/termine/2026/2") == ["indexed"]


@pytest.mark.parametrize("days", [1, 15, 400])
def test_later_crawl_does_not_extend_trap(counter_crawl, days):
    withheld_path = get_withheld_path(counter_crawl)

    counter_crawl.run(days=days, recheck=True)

    assert withheld_path not in counter_crawl.paths
    assert counter_crawl.get_indexed_texts().keys() == {"/", "/n/1"}


def test_filler_page_that_gains_content_is_indexed(counter_crawl):
    counter_crawl.add_page("/n/9", "Count 9", "The harvest is in", ["/n/10"])

    counter_crawl.run(days=15)

    assert counter_crawl.get_indexed_texts()["/n/9"] == "The harvest is in"


def test_withheld_url_is_fetched_once_real_page_links_to_it(counter_crawl):
    path = get_withheld_path(counter_crawl)
    counter_crawl.add_page("/", "Home", generate_text("home"), links=["/n/1", path])

    counter_crawl.run(days=1, recheck=True)

    assert counter_crawl.get_states(path) == ["indexed"]


def test_sitemap_restores_filler_page(counter_crawl):
    body = f"<urlset><url><loc>{ORIGIN}/n/9</loc></url></urlset>"
    counter_crawl.routes["/sitemap.xml"] = Reply(body, type="application/xml")

    counter_crawl.run(days=1, recheck=True)

    assert counter_crawl.get_states("/n/8", "/n/9") == ["trap", "indexed"]


def test_last_page_stays_when_site_serves_it_for_any_number(crawl):
    def respond(request):
        if not (match := re.search(r"page=(\d+)", request.url)):
            return Reply("", 404)
        number = int(match[1])
        text = generate_text(min(number, 5), 6)
        return Reply(build_html(f"Page {number}", text, [f"/list?page={number + 1}"]))

    crawl.fallback = respond
    crawl.add_page("/", "Home", generate_text("home"), ["/list?page=1"])

    crawl.run()

    assert crawl.get_indexed_texts().keys() == {"/", *(f"/list?page={n}" for n in range(1, 6))}


def test_repeated_directory_name_does_not_make_short_pages_filler(crawl):
    def respond(request):
        if not (match := re.search(r"/log/log/(\d+)", request.url)):
            return Reply("", 404)
        number = int(match[1])
        text = generate_text(number, 4) if number <= 30 else "No entries"
        return Reply(build_html("Log", f"{number}: {text}", [f"/log/log/{number + 1}"]))

    crawl.fallback = respond
    crawl.add_page("/", "Home", generate_text("home"), ["/log/log/1"])

    crawl.run()

    assert crawl.get_indexed_texts().keys() >= {f"/log/log/{n}" for n in range(1, 31)}


def test_trap_does_not_grow_over_restarts(data_directory):
    def respond(request):
        reply = serve_counter(request)
        reply.body = reply.body.replace("</main>", f"<p>{generate_text(0, 200)} {now}</p></main>")
        return reply

    now, indexed_counts = time.time(), []
    for _ in range(3):
        with open_session(DataDirectory(data_directory), Settings()) as session:
            crawl = FilteredCrawl(session)
            crawl.fallback, crawl.now = respond, max(now, crawl.now)
            crawl.add_page("/", "Home", generate_text("home"), ["/n/1"])
            crawl.run(recheck=True)
            session.commit()
            indexed_counts.append(len(crawl.get_indexed_texts()))
        now += 15 * DAY

    assert indexed_counts == [3, 3, 3]


def test_budget_postpones_space_that_no_probe_can_reach(crawl, monkeypatch):
    monkeypatch.setattr(model, "DAILY_BUDGET", 20)
    paths = [f"/step/{Random(index).getrandbits(48):012x}" for index in range(30)]
    for path, next_path in zip(["/", *paths], [*paths, "/"], strict=True):
        crawl.add_page(path, path, links=[next_path])

    crawl.run()
    [postponed] = crawl.database.select_pages("state = 'queued'")
    assert "daily budget" in postponed.message

    crawl.run(days=1)
    assert crawl.get_indexed_texts().keys() == {"/", *paths}


def test_domain_budget_grows_with_referring_domains(create_site, open_collection):
    first, second, farm = create_site(), create_site(), create_site()
    first.add_page("/", "One", generate_text(1), links=[farm.url])
    second.add_page("/", "Other", generate_text(2), links=[farm / "/p/3"])
    farm.add_page("/", "Farm", generate_text(3), links=[f"/p/{n}" for n in range(250)])
    for n in range(250):
        farm.add_page(f"/p/{n}", f"Page {n}", generate_text(f"farm {n}"))
    collection = open_collection('contact = "http://127.0.0.1/bot"\nallow_private = true')

    assert collection.crawl(first.url, scope="web").indexed == 1 + 100
    explanation = collection.explain(farm / "/p/249")
    assert explanation.state == "queued"
    assert "budget of 100" in explanation.reason

    assert collection.crawl(second.url, scope="web").indexed == 2 + 200


def test_unbounded_subdomains_are_postponed(request, tmp_path, create_site, collection):
    if not rerun_in_namespace(request, "dnsmasq"):
        return
    site = create_site("127.0.0.1")

    def serve_parked_page(request):
        name = request.headers["Host"].partition(".")[0]
        if request.path != "/":
            return Reply("", 404)
        links = [f"http://{name}{n}.farm.test:{site.port}/" for n in "abc"]
        return Reply(build_html(f"Welcome to {name}", f"{name} is parked here for now", links))

    site.fallback = serve_parked_page
    resolver = tmp_path / "resolv.conf"
    resolver.write_text("nameserver 127.0.0.1\n")
    subprocess.run(["mount", "--bind", resolver, "/etc/resolv.conf"], check=True)
    pid_file = tmp_path / "pid"
    options = ["--no-resolv", "--conf-file=/dev/null", "--address=/farm.test/127.0.0.1"]
    options += ["--local=/farm.test/", "--user=", "--group=", f"--pid-file={pid_file}"]
    with subprocess.Popen(["dnsmasq", "--no-daemon", *options], stderr=subprocess.PIPE) as dns:
        try:
            wait_until(lambda: ":0035" in Path("/proc/net/udp").read_text())
            start = f"http://x.farm.test:{site.port}/"
            summary = collection.crawl(start, scope="site", allow_private=True, max_pages=200)
        finally:
            dns.terminate()

    assert summary.stopped is None
    assert 10 < len(site.requests) <= 60
    assert summary.withheld["postponed"] > 0
