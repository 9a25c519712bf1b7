import itertools
import json
import random
import time
from datetime import UTC, datetime

import pytest

SYLLABLES = [consonant + vowel for consonant in "bdgklmnprst" for vowel in "aeiou"]


class PostFactory:
    """Buffers generated posts, and imports them when a chart is requested."""

    def __init__(self, collection, file):
        self.collection = collection
        self.now = time.time()
        self._file = file
        self._lines = []
        self._numbers = itertools.count(1)
        self._random = random.Random(1)
        self._vocabulary = [one + two for one in SYLLABLES[:8] for two in SYLLABLES[8:13]]

    def format_days_ago(self, days):
        return datetime.fromtimestamp(self.now - days * 86400, UTC).isoformat()

    def generate_text(self, words=12):
        return " ".join(self._random.choices(self._vocabulary, k=words))

    def add_post(self, blog, *links, days=0.01, text="", **fields):
        """`blog` is a host, perhaps with a path. A name without a dot gets `.example`."""
        url = f"https://{blog if '.' in blog else blog + '.example'}/entry-{next(self._numbers)}"
        line = {"url": url, "title": self.generate_text(3), "published": self.format_days_ago(days)}
        if "html" not in fields:
            line |= {
                "text": f"{self.generate_text(6)} {text} {self.generate_text(6)}",
                "links": links,
            }
        self._lines.append(line | fields)
        return self._lines[-1]["url"]

    def add_posts(self, blogs, *links, **options):
        return [self.add_post(blog, *links, **options) for blog in blogs]

    def import_posts(self):
        if self._lines:
            self._file.write_text("".join(f"{json.dumps(line)}\n" for line in self._lines))
            assert not self.collection.import_([self._file]).problems
            self._lines.clear()

    def get_chart(self, name="links", **options):
        self.import_posts()
        return self.collection.trends(name, **options)

    def get_items(self, name="links", **options):
        return self.get_chart(name, **options).items

    def get_votes(self, name="links", **options):
        return [(item.url, item.citations) for item in self.get_items(name, **options)]


@pytest.fixture
def corpus(collection, tmp_path):
    return PostFactory(collection, tmp_path / "posts.jsonl")
