"""Peak throughput of the URL server and database, with stub spiders that respond at once.

python bench/ceiling.py DIRECTORY [--known 10000000] [--hosts 5000] [--pages 200000] [--batch]

DIRECTORY is filled with that many queued URLs, and is reused. Each result is decoded as from the
wire, carries a 10 KB WARC record and a 4 KB document, and has 20 links, of which one is new. A
lease is for one page, as with a crawl delay, or with --batch for many, as with --delay 0. Only the
time inside the URL server counts: leasing, ingest, archive and commits.
"""

import argparse
import os
import random
import time

import msgspec
from generated_web import get_host_url, get_ip_address, make_slug

import dewline
from dewline.crawl.dispatcher import Dispatcher
from dewline.crawl.lease_manager import MAX_LEASE_SIZE, LeaseManager
from dewline.crawl.rendering.client import RenderClient
from dewline.crawl.rendering.stage import RenderStage
from dewline.crawl.request_gate import RequestGate
from dewline.model.document import Document, Link
from dewline.model.messages import FetchResult, Heartbeat, LeaseResult, Message, build_parsed_page
from dewline.model.pages import Priority
from dewline.model.states import Role
from dewline.writer.client import open_session

COMMIT_INTERVAL = 0.8


class StubPool:
    def __init__(self, per_host):
        self.leases, self.per_host, self.rng = [], per_host, random.Random(os.urandom(8))
        self.warc, self.packed = os.urandom(10_000), os.urandom(4_000)

    def send(self, spider, lease):
        msgspec.msgpack.encode(lease)
        self.leases.append(lease)

    def encode_messages(self):
        messages = []
        for lease in self.leases:
            messages.append(LeaseResult(lease.id, len(lease.requests), 0.001))
            messages += map(self.build_result, lease.requests)
        self.leases.clear()
        return msgspec.msgpack.encode(messages)

    def build_result(self, request):
        home, pick = request.url[: request.url.index("/", 8) + 1], self.rng.randrange
        # Most of a page's links are its site's menu; a few go anywhere in the site.
        numbers = [*range(15), *(pick(self.per_host) for _ in range(4)), pick(10**9, 10**10)]
        links = [Link(f"{home}{make_slug(number)}.html") for number in numbers]
        text = " ".join(make_slug(pick(10**5)) for _ in range(80))
        parsed_page = build_parsed_page(
            Document(title=text[:40], text=text, links=links), request.url
        )
        parsed_page.packed += self.packed[len(parsed_page.packed) :]
        return FetchResult(
            request.id,
            time.time(),
            200,
            digest=pick(2**62),
            warc_record=self.warc,
            parsed_page=parsed_page,
        )


def fill_frontier(writer, per_host):
    now = time.time()
    for source in writer.database.get_sources():
        for number in range(per_host):
            writer.frontier.add_url(
                f"{source.url}{make_slug(number)}.html",
                source=source,
                role=Role.PAGE,
                via=None,
                priority=Priority.BACKLOG,
                backlog=True,
                now=now,
                due=now,
            )
        if source.id % 100 == 0:
            writer.commit()
    writer.commit()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory")
    parser.add_argument("--known", type=int, default=10_000_000)
    parser.add_argument("--hosts", type=int, default=5000)
    parser.add_argument("--pages", type=int, default=200_000)
    parser.add_argument("--batch", action="store_true")
    args = parser.parse_args()
    collection, per_host = dewline.open(args.directory), args.known // args.hosts
    empty = not collection.data_directory.exists()
    if empty:
        collection.add_sources(map(get_host_url, range(args.hosts)))
    settings = collection.settings.with_overrides(delay=0)
    with open_session(collection.data_directory, settings) as writer:
        if empty:
            fill_frontier(writer, per_host)
        for number in range(args.hosts):  # no request is made, not even for robots.txt
            host = writer.frontier.hosts.find_host(get_host_url(number)[:-1])
            host.ip_addresses, host.resolved_until = [get_ip_address(number)], float("inf")
            host.robots_at = time.time()
        writer.frontier.load_hosts()
        frontier, ingest, pool = writer.frontier, writer.ingest, StubPool(per_host)
        gate = RequestGate(settings, frontier, writer.restrictions, ingest, lambda: None)
        stage = RenderStage(
            settings,
            writer.database,
            writer.warc_writer,
            frontier,
            RenderClient(pool),
            lambda: None,
            print,
        )
        dispatcher = Dispatcher(writer.database, writer.transaction, frontier, ingest, gate, stage)
        lease_manager, decode = (
            LeaseManager(pool, dispatcher, settings),
            msgspec.msgpack.Decoder(list[Message]).decode,
        )
        messages = msgspec.msgpack.encode([Heartbeat(time.monotonic())])
        wall = cpu = committed = 0.0
        while dispatcher.counts["pages"] < args.pages:
            started = time.perf_counter(), time.process_time()
            lease_manager.on_messages("stock", decode(messages))
            while lease_manager.has_capacity() and (
                lease := dispatcher.take_next_lease(
                    MAX_LEASE_SIZE if args.batch else 1, time.time()
                )
            ):
                if lease[2]:
                    lease_manager.grant_lease(*lease)
            if wall > committed + COMMIT_INTERVAL:
                writer.commit()
                committed = wall + time.perf_counter() - started[0]
            wall += time.perf_counter() - started[0]
            cpu += time.process_time() - started[1]
            messages = pool.encode_messages()
        pages, known = dispatcher.counts["pages"], sum(writer.database.get_state_counts().values())
    print(
        f"{pages / wall:,.0f} pages/s, {cpu / pages * 1e6:.0f} µs of CPU each, {known:,} URLs known"
    )


if __name__ == "__main__":
    main()
