"""Politeness, as seen in the web server's request log."""

import subprocess
import time
from datetime import UTC, datetime
from itertools import pairwise

import pytest
from support import Reply, build_html, search_urls, start_dewline, wait_until

import dewline


def compute_gaps(requests):
    ordered = sorted(requests, key=lambda request: request.start)
    return [later.start - earlier.answered for earlier, later in pairwise(ordered)]


def add_pages(site, count=3, **reply):
    site.add_page("/", "Home", links=[f"/{n}" for n in range(count)], **reply)
    for n in range(count):
        site.add_page(f"/{n}", f"Page {n}", **reply)
    return site.url


def test_delay_is_maximum_of_setting_crawl_delay_and_adaptive_delay(create_site, open_collection):
    plain, delayed, slow = create_site(), create_site(), create_site()
    delayed.set_robots_txt("User-agent: *\nCrawl-delay: 0.5")

    open_collection(delay=0.25).crawl(
        [add_pages(plain), add_pages(delayed), add_pages(slow, 1, wait=0.15)]
    )

    assert min(compute_gaps(plain.requests)) >= 0.25
    assert min(compute_gaps(delayed.requests)) >= 0.5
    assert compute_gaps(slow.requests)[1] >= 0.75


def test_hosts_on_one_ip_address_share_its_delay(create_site, open_collection):
    first = create_site()
    sites = [first, create_site(first.address), create_site(first.address)]

    open_collection(delay=0.01).crawl([add_pages(site, 2) for site in sites], workers=2)

    assert min(compute_gaps([request for site in sites for request in site.requests])) >= 0.1


@pytest.mark.parametrize(("connections", "overlap"), [(1, False), (4, True)])
def test_requests_overlap_only_with_multiple_connections(site, collection, connections, overlap):
    collection.crawl(add_pages(site, 40, wait=0.03), workers=2, connections=connections)

    assert (min(compute_gaps(site.requests)) < 0) is overlap
    assert len(site.page_paths) == 41


def test_retry_after_is_honoured_across_restarts(site, collection):
    replies = iter([Reply(status=429, headers={"Retry-After": "2"}), Reply(build_html("Fennel"))])
    site.add_page("/", "Home", links=["/busy"])
    site.routes["/busy"] = lambda _: next(replies)

    collection.crawl(site.url)
    assert search_urls(collection, "fennel") and max(compute_gaps(site.requests)) >= 2

    site.add_response("/robots.txt", status=503, headers={"Retry-After": "7200"})
    (left,) = collection.crawl(recheck=True).left
    site.requests.clear()
    collection.crawl(recheck=True)

    assert site.paths == []
    assert (left.until - datetime.now(UTC)).total_seconds() > 7100


def test_failing_page_is_retried_with_backoff(site, collection):
    # It is the last URL to be found, so that no successful request resets the host's back-off.
    site.add_page("/", "Home", links=["/next"])
    site.add_page("/next", "Next", links=["/bad"])
    site.add_response("/bad", status=500)

    collection.crawl(site.url)

    first, second = compute_gaps([request for request in site.requests if request.path == "/bad"])
    assert first >= 1 and second >= 2
    assert "500" in collection.explain(site / "bad").reason


def test_robots_txt_status_determines_access(create_site, collection):
    sites = {status: create_site() for status in (401, 404, 202, 429, 500, 301)}
    for status, site in sites.items():
        site.add_response("/robots.txt", "<html>Hello</html>", status)
        add_pages(site, 1)
    sites[301].add_redirect("/robots.txt", sites[404] / "rules")
    sites[404].add_response("/rules", "User-agent: dewline\nDisallow: /0", type="text/plain")

    collection.crawl([site.url for site in sites.values()], max_pages=5)

    fetched = {status: site.page_paths for status, site in sites.items() if status != 404}
    assert fetched == {401: ["/", "/0"], 202: [], 429: [], 500: [], 301: ["/"]}
    assert "/0" in sites[404].paths
    assert collection.explain(sites[500].url).state == "robots"


def test_robots_txt_change_withdraws_and_restores_pages(site, collection):
    collection.crawl(add_pages(site))
    site.set_robots_txt("User-agent: *\nDisallow: /1")
    collection.crawl(recheck=True)
    assert site / "1" not in search_urls(collection, "page") and site.paths.count("/1") == 1

    site.set_robots_txt("User-agent: *\nContent-Signal: search=no")
    assert collection.crawl(recheck=True).indexed == 0

    site.set_robots_txt("")
    assert collection.crawl(recheck=True).indexed == 4


def test_custom_agent_is_sent_and_matched_in_robots_txt(site, collection):
    site.set_robots_txt("User-agent: orchard\nDisallow: /0")

    collection.crawl(add_pages(site, 1), agent="orchard", contact="https://example.org/bot")

    version = dewline.__version__
    agents = {request.headers["User-Agent"] for request in site.requests}
    assert agents == {f"orchard/{version} (dewline/{version}; +https://example.org/bot)"}
    assert site.page_paths == ["/"]


def test_block_stops_running_crawl_and_survives_rebuild(site, collection, run_cli, data_directory):
    add_pages(site, 600, wait=0.02)
    with start_dewline(
        "crawl", site.url, "--data", data_directory, stderr=subprocess.DEVNULL
    ) as crawler:
        wait_until(lambda: len(site.requests) > 5 and search_urls(collection, "page"))

        assert collection.block(site.host).pages
        blocked_at = time.time()

        assert search_urls(collection, "page") == []
        crawler.wait()
    assert site.requests[-1].start < blocked_at + 1
    run_cli("rebuild")
    assert search_urls(collection, "page") == []
    assert collection.explain(site / "0").state == "blocked"

    assert run_cli("unblock", site.host, "--json").json["pages"]
    assert search_urls(collection, "page")


def test_blocked_prefix_is_never_requested(site, collection):
    collection.block(site / "1")

    collection.crawl(add_pages(site))

    assert sorted(site.page_paths) == ["/", "/0", "/2"]


def test_blocked_prefix_does_not_block_robots_txt(site, collection):
    site.set_robots_txt("User-agent: *\nDisallow: /0")
    collection.block(site / "r")

    collection.crawl(add_pages(site, 1))

    assert site.page_paths == ["/"]


def test_huge_crawl_delay_and_truncated_429_are_honoured(create_site, collection):
    huge_delay_site, truncating_site = create_site(), create_site()
    huge_delay_site.set_robots_txt("User-agent: *\nCrawl-delay: 999999999999")
    refusal = b"HTTP/1.1 429 No\r\nRetry-After: 3600\r\nContent-Length: 99\r\n\r\ncut"
    truncating_site.routes["/robots.txt"] = lambda _: iter([refusal])

    left = collection.crawl([huge_delay_site.url, truncating_site.url]).left

    assert huge_delay_site.paths == truncating_site.paths == ["/robots.txt"]
    assert [(host.until - datetime.now(UTC)).total_seconds() > 3500 for host in left] == [True] * 2
