"""A site's pages vote on the kind of those that show none."""

import pytest

from dewline.model.states import Kind
from dewline.quality.site_kind import elect_kind


@pytest.mark.parametrize(
    ("page_counts", "expected"),
    [
        ({Kind.DOCS: 40, Kind.NEWS: 1, Kind.OTHER: 59}, Kind.DOCS),
        ({Kind.DOCS: 10, Kind.OTHER: 90}, Kind.OTHER),
        ({Kind.DOCS: 30, Kind.BLOG: 25, Kind.OTHER: 45}, Kind.OTHER),
        ({Kind.BLOG: 90, Kind.OTHER: 10}, Kind.OTHER),
        ({}, Kind.OTHER),
    ],
)
def test_only_a_clear_vote_for_a_non_editorial_kind_is_inherited(page_counts, expected):
    assert elect_kind(page_counts) is expected


def test_every_page_of_a_hand_written_manual_is_docs(site, collection):
    paths = [f"/{first}{second}.html" for first in "abcdef" for second in "uvwxyz"]
    site.add_page("/", "Manual", links=paths)
    for index, path in enumerate(paths):
        tag = "pre" if index % 2 else "p"
        site.add_response(path, f"<title>{path}</title><{tag}>How to call {path}</{tag}>")

    collection.crawl(site.url)

    assert [line.kind for line in collection.export()] == [Kind.DOCS] * (len(paths) + 1)
