"""A discrete-event simulation of docs/partitioning.md. It runs none of Dewline's code.

python bench/partitioning.py [--seeds 1 2 3] [--no-address-leases]

Four partitions crawl a generated web over a lossy network. One crashes and restarts, and then two
more are added. Politeness is judged by the web's request log. `--no-address-leases` is the control,
in which each partition applies the crawl delay by itself.
"""

import argparse
import heapq
import random
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from functools import cache
from hashlib import blake2b
from itertools import count, pairwise

HOST_COUNT, PAGES_PER_HOST, BUCKET_COUNT = 600, 100, 1024
SHARED_ADDRESS_COUNT, SHARED_HOST_FRACTION, DUPLICATE_FRACTION = 40, 0.3, 0.1
CRAWL_DELAY, REQUEST_TIMEOUT, LEASE_TERM, RETRY_INTERVAL = 1.0, 30.0, 10.0, 0.5
LEASE_EXPIRY = LEASE_TERM + REQUEST_TIMEOUT + CRAWL_DELAY
MESSAGE_LOSS, MEAN_LATENCY = 0.002, 0.005
CRASH_TIME, DOWNTIME, RESIZE_TIME, COPY_TIME = 30.0, 15.0, 70.0, 5.0
OLD_PARTITION_COUNT, NEW_PARTITION_COUNT = 4, 6


def hash_key(*key):
    return int.from_bytes(blake2b(repr(key).encode(), digest_size=8).digest())


def choose_partition(bucket_index, partition_count):
    """Rendezvous hashing: a new partition takes buckets, and no other bucket moves."""
    return max(range(partition_count), key=lambda index: hash_key(bucket_index, index))


@dataclass
class AddressLease:
    free_at: float
    token: int = 0
    waiters: dict = field(default_factory=dict)  # partition index -> time of its last request


@dataclass
class Bucket:
    """The unit that moves between partitions. All but `leases` survives a crash."""

    partition: int
    is_moving: bool = False
    known_pages: set = field(default_factory=set)
    queues: dict = field(default_factory=lambda: defaultdict(deque))  # by address
    outbox: list = field(default_factory=list)
    claims: dict = field(default_factory=dict)  # content hash -> canonical page
    canonical_pages: dict = field(default_factory=dict)  # fetched page -> canonical page
    leases: dict = field(default_factory=dict)
    grants_resume_at: float = 0.0
    request_count: int = 0  # in flight

    def acquire_address(self, now, address, partition):
        lease = self.leases.setdefault(address, AddressLease(self.grants_resume_at))
        lease.waiters[partition] = now
        lease.waiters = {p: at for p, at in lease.waiters.items() if at > now - 3 * RETRY_INTERVAL}
        if now < lease.free_at or next(iter(lease.waiters)) != partition:
            return None
        del lease.waiters[partition]
        lease.free_at, lease.token = now + LEASE_EXPIRY, hash_key(address, now)
        return lease.token

    def release_address(self, now, address, token):
        if (lease := self.leases.get(address)) and lease.token == token:
            lease.free_at = now + CRAWL_DELAY


class Simulation:
    """Each process is a generator that yields the seconds for which it sleeps."""

    def __init__(self, seed, uses_leases):
        self.random, self.uses_leases = random.Random(seed), uses_leases
        self.now, self.events, self.event_ids = 0.0, [], count()
        self.buckets = [
            Bucket(choose_partition(index, OLD_PARTITION_COUNT)) for index in range(BUCKET_COUNT)
        ]
        self.get_bucket = cache(lambda *key: self.buckets[hash_key(*key) % BUCKET_COUNT])
        self.addresses = [
            -1 - self.random.randrange(SHARED_ADDRESS_COUNT)
            if self.random.random() < SHARED_HOST_FRACTION
            else host
            for host in range(HOST_COUNT)
        ]
        self.crash_counts, self.down_partitions = Counter(), set()
        self.request_log, self.contents, self.counts = defaultdict(list), {}, Counter()

    def run_events(self):
        buckets_by_address = defaultdict(list)
        for host, address in enumerate(self.addresses):
            buckets_by_address[address].append(self.get_bucket("host", host))
            self.enqueue_page((host, 0))
        for partition in range(NEW_PARTITION_COUNT):
            self.start_process(self.deliver_outboxes(partition))
            for address, buckets in buckets_by_address.items():
                self.start_process(self.crawl_address(partition, address, buckets))
        self.start_process(self.crash_partition(0))
        self.start_process(self.add_partitions())
        while any(b.outbox or b.request_count or any(b.queues.values()) for b in self.buckets):
            for _ in range(10_000):
                self.now, _, process = heapq.heappop(self.events)
                if (seconds := next(process, None)) is not None:
                    self.start_process(process, seconds)

    def start_process(self, process, seconds=0.0):
        heapq.heappush(self.events, (self.now + seconds, next(self.event_ids), process))

    def is_available(self, bucket):
        return not bucket.is_moving and bucket.partition not in self.down_partitions

    def call_remote(self, function):
        """Return the result of `function`, or None if the request or the response is lost."""
        self.counts["calls"] += 1
        yield self.random.expovariate(1 / MEAN_LATENCY)
        result = function() if self.random.random() > MESSAGE_LOSS else None
        yield self.random.expovariate(1 / MEAN_LATENCY)
        return result if self.random.random() > MESSAGE_LOSS else None

    def call_bucket(self, bucket, method, *arguments):
        return self.call_remote(
            lambda: method(bucket, self.now, *arguments) if self.is_available(bucket) else None
        )

    def crawl_address(self, partition, address, buckets):
        def find_work():
            owned = (b for b in buckets if b.partition == partition and self.is_available(b))
            return next((bucket for bucket in owned if bucket.queues[address]), None)

        owner = self.get_bucket("address", address)
        while True:
            yield RETRY_INTERVAL
            # The term starts before the call, so it ends here before it does at the owner.
            deadline, crash_count = self.now + LEASE_TERM, self.crash_counts[partition]
            if not find_work():
                continue
            acquire = self.call_bucket(owner, Bucket.acquire_address, address, partition)
            if not (token := (yield from acquire) if self.uses_leases else True):
                continue
            while self.now < deadline and (bucket := find_work()):
                yield from self.fetch_page(bucket, address)
                if self.crash_counts[partition] != crash_count:
                    break
                if self.uses_leases and self.now + CRAWL_DELAY >= deadline:
                    break
                yield CRAWL_DELAY
            if self.uses_leases and self.crash_counts[partition] == crash_count:
                yield from self.call_bucket(owner, Bucket.release_address, address, token)

    def fetch_page(self, bucket, address):
        page, crash_count = bucket.queues[address].popleft(), self.crash_counts[bucket.partition]
        seconds = min(self.random.lognormvariate(-1.8, 1), REQUEST_TIMEOUT)
        self.request_log[address].append((self.now, self.now + seconds))
        bucket.request_count += 1
        yield seconds
        bucket.request_count -= 1
        if self.crash_counts[bucket.partition] != crash_count:
            bucket.queues[address].append(page)
            return
        host, number = page
        for child in range(8 * number + 1, min(8 * number + 9, PAGES_PER_HOST)):
            self.enqueue_page((host, child))
        is_duplicate = self.random.random() < DUPLICATE_FRACTION
        self.contents[page] = self.random.randrange(2000) if is_duplicate else page
        bucket.canonical_pages[page] = page  # indexed until the content's owner says otherwise
        link = self.random.randrange(HOST_COUNT), self.random.randrange(PAGES_PER_HOST)
        bucket.outbox.append((self.get_bucket("host", link[0]), link, None))
        content = self.contents[page]
        bucket.outbox.append((self.get_bucket("content", content), page, content))

    def enqueue_page(self, page):
        bucket = self.get_bucket("host", page[0])
        if page not in bucket.known_pages:
            bucket.known_pages.add(page)
            bucket.queues[self.addresses[page[0]]].append(page)

    def deliver_outboxes(self, partition):
        """Send links and content claims, one batch to each partition, until acknowledged."""
        while True:
            yield RETRY_INTERVAL
            batches = defaultdict(list)
            for bucket in self.buckets:
                if bucket.partition == partition and self.is_available(bucket):
                    for entry in bucket.outbox:
                        batches[entry[0].partition].append((bucket, entry))
            for batch in batches.values():
                replies = yield from self.call_remote(lambda batch=batch: self.apply_batch(batch))
                for bucket, entry, canonical_page in replies or ():
                    if bucket.partition == partition and self.is_available(bucket):
                        bucket.outbox = [other for other in bucket.outbox if other is not entry]
                        if canonical_page:
                            bucket.canonical_pages[entry[1]] = canonical_page

    def apply_batch(self, batch):
        replies = []
        for source, entry in batch:
            target, page, content = entry
            if self.is_available(target):
                if content is None:
                    self.enqueue_page(page)
                claim = None if content is None else target.claims.setdefault(content, page)
                replies.append((source, entry, claim))
        return replies

    def crash_partition(self, partition):
        yield CRASH_TIME
        self.crash_counts[partition] += 1
        self.down_partitions.add(partition)
        for bucket in self.buckets:
            if bucket.partition == partition:
                self.counts["in flight at the crash"] += bucket.request_count
                bucket.leases, bucket.grants_resume_at = {}, self.now + DOWNTIME + LEASE_EXPIRY
        yield DOWNTIME
        self.down_partitions.remove(partition)

    def add_partitions(self):
        yield RESIZE_TIME
        for index, bucket in enumerate(self.buckets):
            if (partition := choose_partition(index, NEW_PARTITION_COUNT)) != bucket.partition:
                self.start_process(self.move_bucket(bucket, partition))

    def move_bucket(self, bucket, partition):
        bucket.is_moving = True
        while bucket.request_count:
            yield RETRY_INTERVAL
        yield COPY_TIME
        bucket.partition, bucket.is_moving = partition, False
        self.counts["moved buckets"] += 1

    def summarize_results(self):
        logs = self.request_log.values()
        page_count, request_count = len(self.contents), sum(map(len, logs))
        indexed_contents = Counter(
            self.contents[page]
            for bucket in self.buckets
            for page, canonical_page in bucket.canonical_pages.items()
            if page == canonical_page
        )
        # The busiest address bounds the duration of any polite crawl.
        polite_seconds = max(sum(end - start + CRAWL_DELAY for start, end in log) for log in logs)
        return {
            "pages missed": HOST_COUNT * PAGES_PER_HOST - page_count,
            "requests too soon": sum(
                later[0] < earlier[1] + CRAWL_DELAY - 1e-9
                for log in logs
                for earlier, later in pairwise(log)
            ),
            "requests repeated": request_count - page_count,
            "in flight at the crash": self.counts["in flight at the crash"],
            "contents not indexed once": sum(
                indexed_contents[content] != 1 for content in set(self.contents.values())
            ),
            "buckets moved": f"{self.counts['moved buckets'] / BUCKET_COUNT:.0%}",
            "calls a page": round(self.counts["calls"] / page_count, 2),
            "share of the polite limit": f"{polite_seconds / self.now:.0%}",
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--no-address-leases", action="store_true")
    args = parser.parse_args()
    for seed in args.seeds:
        simulation = Simulation(seed, uses_leases=not args.no_address_leases)
        simulation.run_events()
        print(seed, simulation.summarize_results())


if __name__ == "__main__":
    main()
