"""Real Ray clusters on simulated machines. Start-up is slow, so each test covers a scenario."""

import asyncio
import json
import os
import signal
import ssl
import subprocess
import sys
import time
from contextlib import closing
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import pytest
import trustme
from cluster.ray_lab import ADDRESS, Lab, count_spiders_by_node, read_status_dict
from render.apps import SHOW_DATA, add_app, add_json, require_browser
from search.corpus import import_pages, make_filler, make_page
from support import (
    Reply,
    build_html,
    rerun_in_namespace,
    search_urls,
    skip_unless,
    start_dewline,
    wait_until,
)

from dewline.cluster.pool import RayPool

SEARCH_SCRIPT = """
import sys, dewline, msgspec
with dewline.open(sys.argv[1]) as collection:
    for query in sys.stdin:
        print(msgspec.json.encode(collection.search(query)).decode())
"""


@pytest.fixture
def isolated(request):
    """True in the re-executed test that runs in its own network namespace."""
    skip_unless(find_spec("ray"), "Ray is not installed")
    return rerun_in_namespace(request, "nft", "nsenter", "ss")


def serve_endless_chain(site, wait=0.0):
    """Make `site` serve an infinite chain of pages."""

    def answer(request):
        if request.path in ("/robots.txt", "/sitemap.xml", "/llms.txt"):
            return Reply(status=404)
        number = len(request.path)
        text = f"Otters {make_filler(site.url + request.path)}"
        return Reply(build_html(f"{site.host} {number}", text, [f"/{'x' * number}"]), wait=wait)

    site.fallback = answer
    return site


def list_ray_processes():
    """Return the command lines of the Ray processes in this network namespace."""
    own_namespace = Path("/proc/self/ns/net").readlink()
    commands = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "ns/net").readlink() == own_namespace:
                commands.append((process / "cmdline").read_text())
        except OSError:
            continue
    return [command for command in commands if "/ray/" in command or command.startswith("ray::")]


class RecordingListener:
    def __init__(self):
        self.spiders, self.errors = set(), []

    def on_messages(self, spider, messages):
        self.spiders.add(spider)

    def on_spider_lost(self, spider, *, is_dead):
        self.errors.append(spider)

    def abort(self, error):
        self.errors.append(error)


def test_local_cluster_stops_with_the_crawl(isolated, site, collection, data_directory):
    if not isolated:
        return
    serve_endless_chain(site)
    arguments = ("crawl", site.url, "--delay", 0.1, "--ray", "local", "--data", data_directory)
    with start_dewline(*arguments, stderr=subprocess.PIPE) as crawler:
        wait_until(lambda: len(site.page_paths) > 5 or crawler.poll() is not None, 120)
        assert [node.spiders for node in collection.status().crawl.nodes] == [1]
        assert list_ray_processes()
        listening = subprocess.check_output(["ss", "-Hltn"], text=True)
        assert all("127." in line.split()[3] for line in listening.splitlines()), listening
        os.killpg(crawler.pid, signal.SIGINT)
        errors = crawler.communicate(timeout=60)[1]
    assert crawler.returncode == 0
    assert errors.splitlines()[-1].startswith("Stopped because it was interrupted")
    assert not list_ray_processes()
    assert len(search_urls(collection, "otters")) > 1

    async def rest_and_return(pool):
        listener = RecordingListener()
        for generation in (1, 2):
            pool.ensure_started(listener)
            await asyncio.to_thread(
                wait_until, lambda n=generation: len(listener.spiders) == n or listener.errors
            )
            pool.close()
            pool.close()
            await asyncio.to_thread(
                wait_until, lambda: "ray::Spider" not in str(list_ray_processes())
            )
        assert not listener.errors

    with closing(RayPool(collection.settings.with_overrides(ray="local"))) as pool:
        asyncio.run(rest_and_return(pool))
    assert not list_ray_processes()


def test_page_is_rendered_on_a_node(isolated, site, collection):
    require_browser()
    if not isolated:
        return
    url = add_app(site, "/", SHOW_DATA)
    add_json(site, "/index.json", "Angelica")

    assert collection.crawl(url, ray="local").rendered == 1
    assert search_urls(collection, "angelica") == [url]


def test_crawl_delay_holds_while_nodes_join_and_fail(
    isolated, create_site, open_collection, data_directory, tmp_path
):
    if not isolated:
        return
    with Lab() as lab:
        authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        addresses = [f"10.{n}.0.1" for n in range(1, 9)]
        authority.issue_cert(*addresses).configure_cert(tls)
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        sites = [serve_endless_chain(create_site(address, tls), wait=0.1) for address in addresses]
        toml = f'ca_bundle = "{tmp_path}/ca.pem"\n[limits]\ntimeout = 8\nparse_time = 8'
        collection = open_collection(toml, delay=0.5)
        crawl = ("crawl", *(site.url for site in sites), "--data", data_directory)
        crawl += ("--ray", ADDRESS)

        head = lab.add_machine().start_ray(cpus=0)
        stderr = head.run_dewline(*crawl, code=1, env={"RAY_AUTH_TOKEN": "wrong"}).stderr
        assert "requires a token" in stderr
        (lab.directory / "sitecustomize.py").write_text("import ray; ray.__version__ = '2.0.0'")
        stderr = head.run_dewline(*crawl, code=1, env={"PYTHONPATH": str(lab.directory)}).stderr
        assert "but this is Ray 2.0.0 on Python 3." in stderr

        (lab.directory / "old").mkdir()
        (lab.directory / "old" / "dewline.py").write_text("__version__ = '0.0.1'")
        lab.add_machine(PYTHONPATH=str(lab.directory / "old")).start_ray(cpus=1)
        assert "node node-2 has Dewline 0.0.1" in head.run_dewline(*crawl, code=1).stderr

        first = lab.add_machine(hidden_paths=[tmp_path]).start_ray(cpus=1)
        crawler = head.start(sys.executable, "-m", "dewline", *crawl, stderr=subprocess.PIPE)
        wait_until(lambda: count_spiders_by_node(data_directory) == {first.name: 1}, 60)
        second = lab.add_machine(hidden_paths=[tmp_path]).start_ray(cpus=1)
        wait_until(lambda: len(count_spiders_by_node(data_directory)) == 2, 60)

        def every_site_is_visited_again():
            before = [len(site.requests) for site in sites]
            wait_until(
                lambda: all(len(s.requests) > n + 1 for s, n in zip(sites, before, strict=True)), 60
            )

        (spider,) = second.find_processes("ray::SpiderActor")
        second.run_shell(f"kill -9 {spider}")
        every_site_is_visited_again()
        wait_until(lambda: len(count_spiders_by_node(data_directory)) == 2, 60)
        with first.partition_network():
            wait_until(lambda: first.name not in count_spiders_by_node(data_directory), 60)
        every_site_is_visited_again()  # the delayed leases arrive now, after their deadline

        collection.block(sites[0].url)
        blocked_at = time.time()
        time.sleep(2)
        head.run_shell(f"kill -INT {read_status_dict(data_directory)['pid']}")
        errors = crawler.communicate(timeout=60)[1]
    assert crawler.returncode == 0, errors
    assert "node node-2 has Dewline 0.0.1" in errors
    assert f"A spider on node {second.name} has died" in errors
    assert f"A spider on node {first.name} is out of reach" in errors
    assert sites[0].requests[-1].start < blocked_at + 1
    for site in sites:
        assert min(b.start - a.answered for a, b in pairwise(site.requests)) >= 0.5
    for site in sites[1:]:  # each site is a chain, so this shows that no page was lost
        assert collection.explain(site / site.page_paths[-2]).state == "indexed"


def test_shards_survive_node_loss_resharding_and_return_to_local(
    isolated, open_collection, data_directory, tmp_path
):
    if not isolated:
        return
    animals = ["otter", "otter badger", "badger badger stoat", "otter", "otter stoat", "stoats"]
    texts = [f"{animals[n % 6]} {make_filler(n, 5 + n // 2)}" for n in range(60)]
    import_pages(
        single := open_collection(),
        *(make_page(f"s{n}.example", text) for n, text in enumerate(texts)),
    )
    expected = single.search("stoat otter")
    (tmp_path / "more.jsonl").write_text(json.dumps(make_page("new.example", "A weasel.")))
    with Lab() as lab:
        head = lab.add_machine().start_ray(cpus=1)
        other = lab.add_machine(hidden_paths=[tmp_path]).start_ray(cpus=1)
        open_collection(f'ray = "{ADDRESS}"\nshards = 2')
        head.run_dewline("import", tmp_path / "more.jsonl", "--data", data_directory)
        assert len(head.list_shard_directories()) == len(other.list_shard_directories()) == 1
        assert not (data_directory / "derived/index/current").exists()

        # A long-lived reader, like a web server, whose settings do not name the cluster.
        open_collection("shards = 2")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        reader = head.start(sys.executable, "-uc", SEARCH_SCRIPT, data_directory, **pipes)

        def search(query="stoat otter"):
            print(query, file=reader.stdin, flush=True)
            return json.loads(reader.stdout.readline())

        def is_whole():
            answer = search()
            return not answer["partial"] and answer["total"] == expected.total

        def catch_up():
            head.run_dewline("crawl", "--data", data_directory)

        assert is_whole()
        assert search()["results"][0]["url"] == expected.results[0].url
        assert search("weasel")["total"] == 1

        (actor,) = other.find_processes("ray::ShardActor")
        other.run_shell(f"kill -9 {actor}")
        wait_until(is_whole)  # Ray restarts it, and its files are there

        other.kill()
        answer = search()
        assert answer["partial"]
        assert 0 < answer["total"] < expected.total
        catch_up()
        assert len(head.list_shard_directories()) == 2
        wait_until(is_whole)

        open_collection("shards = 1")
        catch_up()
        assert (
            len(head.list_shard_directories()) == len(head.find_processes("ray::ShardActor")) == 1
        )
        assert is_whole()

        open_collection()
        catch_up()
        assert not head.list_shard_directories()
        assert not head.find_processes("ray::ShardActor")
        assert is_whole()
        reader.communicate(timeout=60)
