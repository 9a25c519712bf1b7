"""Property tests of the pure algorithms."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dewline.analysis.analyzer import tokenize
from dewline.index.plan import Term
from dewline.linkgraph.communities import compute_affinity, detect_communities
from dewline.linkgraph.pagerank import compute_pagerank
from dewline.model.document import Document
from dewline.search.community_labels import propose_labels
from dewline.search.highlighter import Highlighter
from dewline.search.query_parser import MAX_QUERY_WORDS, parse_query
from dewline.search.snippets import build_snippet

TEXT = st.text(st.sampled_from("ab C+#.\né\u0301ßй京ｶไ—İ\xad") | st.characters(), max_size=60)


def test_pagerank_matches_linear_solution():
    sources, targets = np.array([0, 0, 1, 2, 3]), np.array([1, 2, 2, 0, 2])
    steps = np.zeros((5, 5))
    steps[targets, sources] = 1 / np.bincount(sources)[sources]
    steps[:, 4] = 1 / 5  # a dangling node
    exact = np.linalg.solve(np.eye(5) - 0.85 * steps, np.full(5, 0.15))
    assert compute_pagerank(sources, targets, 5) == pytest.approx(exact, abs=0.01)
    assert compute_pagerank(sources[:0], targets[:0], 2).tolist() == [1, 1]


@pytest.mark.parametrize("count", [1, 2, 4])
def test_planted_communities_are_recovered(count):
    rng, size = random.Random(count), 20 * count
    pairs = ((a, b) for a in range(size) for b in range(size) if a != b)
    links = np.array(
        [(a, b) for a, b in pairs if rng.random() < (0.5 if a // 20 == b // 20 else 0.01)]
    )
    found = detect_communities(compute_affinity(links[:, 0], links[:, 1], size), max_count=5)
    assert sorted(group.tolist() for group in found) == np.arange(size).reshape(-1, 20).tolist()


@given(TEXT)
def test_folding_is_independent_of_surrounding_text(text):
    """Texts with few unusual characters take a faster path than those with many."""
    many = "абвгдежзиклмнопрстуфхцчшщъыьэюя"
    assert tokenize(f"{text} {many}") == [*tokenize(text), many]


@given(TEXT, TEXT, st.integers(0, 300))
def test_snippet_and_highlights_stay_within_bounds(text, query, limit):
    highlighter = Highlighter(Term((word,)) for word in tokenize(query))
    snippet, marks = build_snippet(f"{text} " * 9 + query, highlighter, limit)
    assert len(snippet) <= limit
    edges = [0, *(edge for mark in marks for edge in mark), len(snippet)]
    assert edges == sorted(edges)


@given(st.text())
def test_any_text_parses_to_a_bounded_query(text):
    query = parse_query(text * 30, now=0)
    assert len(query.words) <= MAX_QUERY_WORDS
    assert all(word and " " not in word for word in query.words)


def test_community_label_is_shared_noun_phrase_not_modifier_or_subheading():
    lines = "Description\nReliable and widely based, these are the big cats. They like to {}."
    documents = [
        Document(title=f"Why they {verb}", text=lines.format(verb))
        for verb in ("swim", "swim", "nap", "run")
    ]
    (proposals,) = propose_labels([documents], query_words=())
    assert proposals[0][0] == ("big", "cats")
    assert {"description", "reliable", "based"}.isdisjoint(label[-1] for label, _ in proposals)
