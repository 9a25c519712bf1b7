"""A crawl on an injected clock: the real response parser and write path, without a network."""

import time
from contextlib import contextmanager
from random import Random

from multidict import CIMultiDict, CIMultiDictProxy
from support import Reply, build_html

from dewline.fetch.response import Response
from dewline.model.messages import FetchRequest
from dewline.model.settings import Settings
from dewline.model.sources import SourceRequest
from dewline.model.units import DAY
from dewline.spider.response_parser import parse_response
from dewline.store.data_directory import DataDirectory
from dewline.urls.normalize import get_path
from dewline.writer.client import open_session

ORIGIN = "https://dew.example"
MAX_REQUESTS = 5000


def generate_text(seed, word_count=120):
    """Return pseudo-words that are determined by `seed`."""
    random = Random(str(seed))
    return " ".join("".join(random.choices("bdfgklmnaeiou", k=6)) for _ in range(word_count))


def build_redirect(location, status=302, **headers):
    return Reply(status=status, headers={"Location": location, **headers})


class SimulatedCrawl:
    """`routes` maps a path to a Reply, or to a function from a FetchRequest to one."""

    def __init__(self, session):
        self.session, self.database = session, session.database
        self.routes, self.fallback, self.requests = {}, Reply("Not found", 404), []
        session.sources.add_sources([SourceRequest(url=f"{ORIGIN}/")])
        self.now = time.time()

    def add_page(self, path, title, text="", links=(), head="", **reply):
        self.routes[path] = Reply(build_html(title, text, links, head), **reply)

    def add_articles(self, count, word_count=120):
        """Add a home page that links to `count` articles. Return the text of each path."""
        paths = [f"/article-{index}" for index in range(count)]
        texts = {path: generate_text(path, word_count) for path in ["/", *paths]}
        for path, text in texts.items():
            self.add_page(path, text[:13], text, paths if path == "/" else ())
        return texts

    def get_page(self, path):
        return self.database.find_page(ORIGIN + path)

    def get_indexed_texts(self):
        pages = self.database.select_pages("state = 'indexed'")
        return {get_path(page.url): self.database.get_document(page).text for page in pages}

    def run(self, *, days=0.0, recheck=False):
        """Advance the clock by `days` and fetch what is due. Return the outcome of each path."""
        self.now += days * DAY
        if recheck:
            self.database.make_pages_due([""], [], self.now)
        outcomes = {}
        for _ in range(MAX_REQUESTS):
            due = self.database.select_pages(
                "due <= ? ORDER BY priority, due, id LIMIT 1", self.now
            )
            if not due:
                return outcomes
            self.now += 0.01
            result = self._fetch_page(due[0])
            outcome = self.session.ingest.process_fetch_result(due[0], result, self.now)
            outcomes[get_path(due[0].url)] = outcome
        raise AssertionError(f"pages are still due after {MAX_REQUESTS} requests")

    def _fetch_page(self, page):
        request = FetchRequest(page.id, page.url, page.role)
        self.session.ingest.prepare_request(page, request, self.now)
        return self.fetch(request)

    def fetch(self, request):
        self.requests.append(request)
        route = self.routes.get(get_path(request.url), self.fallback)
        reply = route(request) if callable(route) else route
        status, body = reply.status, reply.body.encode()
        if request.etag and request.etag == reply.headers.get("ETag"):
            status, body = 304, b""
        headers = CIMultiDictProxy(CIMultiDict({"Content-Type": reply.type or "", **reply.headers}))
        head = f"HTTP/1.1 {status} \r\n\r\n".encode()
        response = Response(request.url, self.now, status, headers, head, body)
        return parse_response(request, response, self.session.settings)


@contextmanager
def open_simulated_crawl(data_directory):
    with open_session(DataDirectory(data_directory), Settings()) as session:
        yield SimulatedCrawl(session)
