"""Seeded text, collection queries and a simulated crawl for the quality tests."""

from random import Random

from simulated_crawl import ORIGIN, SimulatedCrawl

from dewline.model.units import DAY
from dewline.urls.normalize import get_path

MAX_STEPS = 3000

_random = Random(0)
WORDS = ["".join(_random.choices("bdfgklmnprst", k=3)).replace("", "a")[1:] for _ in range(400)]


def generate_text(seed, word_count=45):
    return " ".join(Random(str(seed)).choices(WORDS, k=word_count))


def get_indexed_urls(collection):
    return {line.url for line in collection.export()}


def get_states(collection, site, *paths):
    return [collection.explain(site / path).state for path in paths]


class FilteredCrawl(SimulatedCrawl):
    """A simulated crawl that also runs the fetch filters and sends the detectors' probes."""

    @property
    def paths(self):
        return [get_path(request.url) for request in self.requests]

    def get_states(self, *paths):
        return [self.get_page(path).state for path in paths]

    def run(self, *, days=0.0, recheck=False):
        self.now += days * DAY
        if recheck:
            self.database.make_pages_due([""], [], self.now)
        host, ingest = self.session.frontier.hosts.find_host(ORIGIN), self.session.ingest
        for _ in range(MAX_STEPS):
            self.now += 0.01
            if host.auxiliary_requests:
                probe = host.auxiliary_requests.popleft()
                probe.on_result(self.fetch(probe.fetch_request))
                continue
            due = self.database.select_pages(
                "due <= ? ORDER BY priority, due, id LIMIT 1", self.now
            )
            if not due:
                return
            if ingest.apply_fetch_filters(due[0], self.now):
                ingest.process_fetch_result(due[0], self._fetch_page(due[0]), self.now)
        raise AssertionError(f"pages are still due after {MAX_STEPS} steps")
