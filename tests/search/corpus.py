"""Helpers that populate a collection for search tests."""

import json
import random
from contextlib import closing, contextmanager

from dewline.indexer.pipeline import update_derived_data
from dewline.model.document import Document
from dewline.model.packing import compute_content_hash, pack_document
from dewline.model.pages import Priority
from dewline.model.reasons import INDEXED, Reason, Verdict
from dewline.model.states import Role
from dewline.store.database import open_database
from dewline.store.writer import CrawlDbWriter

NOW = 1_750_000_000.0


def make_page(url, text="", title="", links=(), **fields):
    """Return a JSON Lines import record. `https://` may be omitted from `url` and `links`."""
    return {
        "url": to_absolute_url(url),
        "title": title,
        "text": text,
        "links": [*map(to_absolute_url, links)],
        **fields,
    }


def make_html_page(url, title, body, head="", language="en"):
    """Return a JSON Lines import record for an HTML page whose main content is `body`."""
    html = f"<html lang={language}><head><title>{title}</title>{head}<body><main>{body}</main>"
    return {"url": to_absolute_url(url), "html": html}


def to_absolute_url(url):
    return url if "://" in url else f"https://{url}" + "/" * ("/" not in url)


def make_filler(seed, words=40):
    """Return random words that are unique to `seed`."""
    rng = random.Random(seed)
    return " ".join("".join(rng.choices("bcdfghjklmnpqrvwxz", k=7)) for _ in range(words))


def import_pages(collection, *pages):
    file = collection.data_directory.path.parent / "pages.jsonl"
    file.write_text("".join(json.dumps(line) + "\n" for line in pages))
    assert not collection.import_([file]).failed


def search_urls(collection, query, **options):
    """Return the result URLs, without `https://` and the trailing slash."""
    results = collection.search(query, **options).results
    return [result.url.removeprefix("https://").removesuffix("/") for result in results]


class CrawlDbEditor:
    """Writes page states, private pages and dated versions directly, which `import` cannot."""

    def __init__(self, db_writer):
        self.db_writer = db_writer

    def put(self, url, text="", *, at=NOW, private=False, **fields):
        document, known = Document(text=text, **fields), self._get_or_add_page(url)
        known.private, known.kind, known.fetched = private, document.kind, at
        self.db_writer.add_version(
            known, pack_document(document), compute_content_hash(document), at=at, capture=None
        )
        self.db_writer.set_state(known, INDEXED)
        self.db_writer.save_page(known)
        return known.id

    def mark(self, url, state, indexed_as=None):
        canonical_id = indexed_as and self._get_or_add_page(indexed_as).id
        known = self._get_or_add_page(url)
        reason = next(reason for reason in Reason if reason.state is state)
        self.db_writer.set_state(known, Verdict(reason), canonical_id)
        self.db_writer.save_page(known)

    def _get_or_add_page(self, url):
        details = {"source": None, "role": Role.PAGE, "via": None, "backlog": True, "due": None}
        self.db_writer.add_page(
            to_absolute_url(url), 1, now=NOW, priority=Priority.BACKLOG, **details
        )
        return self.db_writer.find_page(to_absolute_url(url))


@contextmanager
def edit_crawl_db(collection, *, update_index=True):
    collection.create()
    with closing(CrawlDbWriter(open_database(collection.data_directory))) as db_writer:
        yield CrawlDbEditor(db_writer)
        db_writer.commit()
    if update_index:
        update_derived_data(collection.data_directory, collection.settings)
