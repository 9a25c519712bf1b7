"""End-to-end tests of crawling and searching a site."""

import gzip
import signal
import subprocess
import sys
import zlib
from compression import zstd

import brotli
import pytest
from support import Reply, build_html, search_urls, start_dewline, wait_until
from warcio.archiveiterator import ArchiveIterator

import dewline


def iter_warc_records(data):
    for path in sorted((data / "warc").iterdir()):
        with path.open("rb") as file:
            for record in ArchiveIterator(file, check_digests="raise"):
                yield record, record.raw_stream.read()


def test_site_is_crawled_and_searchable(site, run_cli):
    site.add_page(
        "/", "Home", "Welcome to the orchard", links=["/pears", "plums#top", "mailto:a@b"]
    )
    pears = site.add_page("/pears", "Pears", "Conference pears ripen in October")
    site.add_page("/plums", "Plums", "Damsons make good jam")

    assert "3 pages in the index" in run_cli("crawl", site.host, "--delay", 0).stdout

    assert [hit["url"] for hit in run_cli("search", "ripening pear", "--json").json["results"]] == [
        pears
    ]
    assert run_cli("explain", pears, "--json").json["indexed_as"] == pears
    assert run_cli("status", "--json").json["indexed"] == 3
    assert sorted(site.page_paths) == ["/", "/pears", "/plums"]


def test_second_crawl_fetches_nothing(site, run_cli):
    run_cli("crawl", site.add_page("/", "Home"), "--delay", 0)
    site.requests.clear()

    assert "Nothing was due" in run_cli("crawl").stdout
    assert site.paths == []


def test_empty_crawl_exits_with_reason(site, run_cli):
    site.set_robots_txt("User-agent: *\nDisallow: /")

    assert "robots.txt refuses" in run_cli("crawl", site.url, code=1).stderr


def test_usage_errors_have_own_exit_code(run_cli, data_directory):
    assert "not an http or https URL" in run_cli("crawl", "ftp://localhost/", code=2).stderr
    assert "not a duration" in run_cli("crawl", "localhost:1", "--delay", "soon", code=2).stderr
    assert "--contact" in run_cli("crawl", "localhost:1", "--scope", "web", code=2).stderr
    assert "no collection" in run_cli("status", code=1).stderr
    assert not data_directory.exists()


def test_recheck_sends_conditional_request_and_archives_revisit(site, collection, data_directory):
    site.add_page("/", "Home", "Steady text", headers={"ETag": '"v1"'})
    collection.crawl(site.url)

    summary = collection.crawl(recheck=True)

    assert [r.headers["If-None-Match"] for r in site.requests if r.path == "/"] == [None, '"v1"']
    assert (summary.unchanged, summary.changed) == (1, 0)
    revisit = next(
        record for record, _ in iter_warc_records(data_directory) if record.rec_type == "revisit"
    )
    assert revisit.rec_headers["WARC-Profile"].endswith("1.1/revisit/server-not-modified")


def test_body_overrides_validators_and_new_validators_are_stored(site, collection):
    site.add_page("/", "Home", "The lamp is red", headers={"ETag": '"a"'})
    collection.crawl(site.url)
    site.add_page("/", "Home", "The lamp is red", headers={"ETag": '"b"'})
    assert collection.crawl(recheck=True).unchanged == 1
    response_head = b'HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nETag: "b"\r\n\r\n'
    site.routes["/"] = lambda _: iter(
        [response_head, build_html("Home", "The lamp is green").encode()]
    )

    assert collection.crawl(recheck=True).changed == 1

    assert [r for r in site.requests if r.path == "/"][-1].headers["If-None-Match"] == '"b"'
    assert search_urls(collection, "green") and not search_urls(collection, "red")


@pytest.mark.parametrize("status", [404, 410])
def test_gone_page_is_removed_from_index(site, collection, status):
    site.add_page("/", "Home", links=["/old"])
    old = site.add_page("/old", "Quince")
    collection.crawl(site.url)
    site.add_response("/old", status=status)

    collection.crawl(recheck=True)

    assert search_urls(collection, "quince") == []
    assert collection.explain(old).state == "gone"


def test_links_keep_first_seen_time(site, collection):
    site.add_page("/", "Home", "First words", links=["/a"])
    collection.crawl(site.url)
    site.add_page("/", "Home", "Second thoughts", links=["/a", "/b"])
    collection.crawl(recheck=True)

    crawl_db = collection._reader
    first, second = crawl_db.get_history(crawl_db.find_page(site / ""))

    assert [link.anchor for link in second.get_document().links] == ["see 0", "see 1"]
    assert list(second.get_link_times(second.get_document())) == [first.at, second.at]


def test_content_encodings_are_decoded_and_archived_as_received(site, collection, data_directory):
    def compress_raw_deflate(body):
        return zlib.compress(body, wbits=-15)

    codings = {
        "aspen": ("gzip", gzip.compress),
        "birch": ("deflate", zlib.compress),
        "cedar": ("deflate", compress_raw_deflate),
        "larch": ("br", brotli.compress),
        "maple": ("zstd", zstd.compress),
        "rowan": ("none", bytes),
        "hazel": ("gzip", lambda body: gzip.compress(body[:30]) + gzip.compress(body[30:])),
    }
    site.add_page("/", "Home", links=codings)
    for word, (name, compress) in codings.items():
        site.add_response(
            f"/{word}", compress(build_html(word).encode()), headers={"Content-Encoding": name}
        )

    collection.crawl(site.url)

    archived = {
        record.rec_headers["WARC-Target-URI"]: body
        for record, body in iter_warc_records(data_directory)
    }
    for word in codings:
        assert search_urls(collection, word)[0] == site / word
        assert archived[site / word] == site.routes[f"/{word}"].body


def test_default_scope_is_start_directory_and_linked_documents(site, collection):
    links = ["guide", "/blog/", "/docs-old/", "logo.png"]
    site.add_page("/docs/index.html", "Docs", links=[*links, "/files/manual.pdf"])
    site.add_page("/docs/guide", "Guide")

    collection.crawl(site / "docs/index.html")

    assert sorted(site.page_paths) == ["/docs/guide", "/docs/index.html", "/files/manual.pdf"]
    assert collection.explain(site / "blog/").state == "out-of-scope"
    assert collection.explain(site / "docs/logo.png").state == "unsupported"
    assert collection.explain(site / "docs/never-linked").state == "unknown"


def test_wider_scope_enqueues_skipped_links(site, collection):
    site.add_page("/docs/", "Docs", links=["/blog/"])
    blog = site.add_page("/blog/", "Mulberries")
    collection.crawl(site / "docs/")

    collection.crawl(scope="site")

    assert search_urls(collection, "mulberries") == [blog]
    assert site.paths.count("/docs/") == 1


def test_exclusion_withdraws_pages_and_removal_restores_them(site, collection):
    site.add_page("/", "Home", links=["/drafts/a"])
    draft = site.add_page("/drafts/a", "Medlar")
    collection.crawl(site.url)

    collection.add_sources(site.url, exclude="/drafts/")
    assert search_urls(collection, "medlar") == []
    assert "/drafts/" in collection.explain(draft).reason

    collection.add_sources(site.url, exclude="")
    assert search_urls(collection, "medlar") == [draft]


def test_removing_source_withdraws_only_its_pages(create_site, collection):
    one, other = create_site(), create_site()
    collection.crawl([one.add_page("/", "Fig one"), other.add_page("/", "Fig other")])

    assert collection.remove_sources(one.url) == 1
    assert search_urls(collection, "fig") == [other / ""]


def test_crawl_stops_at_max_pages_and_resumes(site, collection):
    site.fallback = lambda request: Reply(
        build_html(f"Leaf {request.path}"), 200 if "leaf" in request.path else 404
    )
    site.add_page("/", "Home", links=[f"/leaf{n}" for n in range(12)])

    summary = collection.crawl(site.url, max_pages=5)
    assert (len(site.page_paths), summary.indexed, summary.queued) == (5, 5, 8)

    assert collection.crawl().indexed == 13
    assert len(site.page_paths) == 13


def test_disk_limit_stops_crawl(site, collection):
    summary = collection.crawl(site.add_page("/", "Home"), max_disk="1kB")

    assert "limit of 1,000 bytes" in summary.stopped
    assert site.paths == []


def test_running_crawler_blocks_second_crawler_but_not_readers(
    site, run_cli, collection, data_directory
):
    site.add_page("/", "Home", "Gooseberry", links=["/slow"])
    site.add_page("/slow", "Slow", wait=25)
    with start_dewline(
        "crawl", site.url, "--data", data_directory, stderr=subprocess.PIPE
    ) as crawler:
        wait_until(lambda: "/slow" in site.paths)

        assert "already running" in run_cli("crawl", code=1).stderr
        assert run_cli("status", "--json").json["running"]
        assert wait_until(lambda: search_urls(collection, "gooseberry"))

        crawler.send_signal(signal.SIGINT)
        assert crawler.wait() == 0
        assert "interrupted" in crawler.stderr.read()
    assert not collection.status().running


def test_newer_format_is_refused_without_changes(data_directory, run_cli):
    data_directory.mkdir()
    (data_directory / "FORMAT").write_text("99\n")

    assert "format '99'" in run_cli("crawl", "localhost:1", code=1).stderr
    with pytest.raises(dewline.DewlineError, match="Upgrade"):
        dewline.open(data_directory)
    assert [path.name for path in data_directory.iterdir()] == ["FORMAT"]


def test_network_guard_detects_external_connection_in_child_process(network_violation_log):
    raise_event = "import sys; sys.audit('socket.connect', None, ('192.0.2.1', 80))"

    assert subprocess.run([sys.executable, "-c", raise_event], capture_output=True).returncode
    assert "192.0.2.1" in network_violation_log.read_text()
    network_violation_log.write_text("")


def test_sources_list_matches_tag_case_insensitively_and_shows_errors(site, collection, run_cli):
    collection.add_sources(
        site.add_response("/feed", "", type="application/atom+xml"), tags="Friends"
    )
    collection.crawl()

    [source] = collection.sources(tag="friends")
    assert "no feed" in source.problem
    assert "No source has the tag 'foes'" in run_cli("sources", "list", "--tag", "foes").stdout
