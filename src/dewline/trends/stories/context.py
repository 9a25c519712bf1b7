"""Chooses the clustered pages that a batch is compared with, so that its cost is bounded.

Each clustered page has a few keys: its heaviest terms, its own URL and its links. Of a period with
too many pages, those are chosen that have the most keys in common with one page of the batch.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from dewline.trends.charts.corpus import Codes, Corpus, deduplicate_pairs, find_runs
from dewline.trends.charts.visibility import ChartView, build_in_clause
from dewline.trends.database import encode_json_array
from dewline.trends.stories.models import MAX_FOCUSED_LINKS, Batch

_MAX_CONTEXT_SIZE = 3000
_MAX_CANDIDATES = 50_000  # the nearest in time
_STORY_SAMPLE_SIZE = 10  # pages that accompany the best match of a story
_MAX_KEY_TERMS = 10
_URL_KEY_WEIGHT = 3  # relative to a term
_MAX_KEY_POSTINGS = 32  # the candidates with a frequent key are compared with this many new pages


class Links(NamedTuple):
    """The URLs that the texts of a corpus cite, and with a fanout of 0, their own."""

    texts: NDArray[np.intp]
    targets: NDArray[np.int64]
    fanouts: NDArray[np.int64]


def load_links(db: sqlite3.Connection, corpus: Corpus, end: float) -> Links:
    in_pages = build_in_clause("pages")
    rows = db.execute(
        f"""SELECT page, target, fanout FROM citations
        WHERE page {in_pages} AND at <= :end AND work = '' AND NOT (listlike AND fanout > :few)
        UNION ALL SELECT page, target, 0 FROM pages WHERE page {in_pages}""",
        {"pages": encode_json_array(corpus.pages.tolist()), "end": end, "few": MAX_FOCUSED_LINKS},
    )
    pages, targets, fanouts = np.fromiter(rows, np.dtype((np.int64, 3))).T
    order = corpus.pages.argsort()
    return Links(order[corpus.pages.searchsorted(pages, sorter=order)], targets, fanouts)


def select_context(view: ChartView, batch: Batch, corpus: Corpus) -> tuple[list[int], int]:
    """Return the pages to compare `corpus` with, and how many others its period has."""
    rows = view.db.execute(
        f"""SELECT page, keys, (
            SELECT story FROM story_pages WHERE page = story_texts.page AND is_public = NOT ?3)
        FROM story_texts WHERE at > ?1 AND at <= ?2 AND keys NOT NULL AND private <= ?3
        ORDER BY abs(at - ?4) LIMIT {_MAX_CANDIDATES}""",
        [batch.start, batch.end, view.private, corpus.at.mean()],
    ).fetchall()
    if len(rows) <= _MAX_CONTEXT_SIZE:
        return [row[0] for row in rows], 0
    pages, keys, story_ids = zip(*rows, strict=True)
    scores = _count_matches(keys, corpus, load_links(view.db, corpus, view.at)).astype(np.float32)
    # A post may cite only one page of a story, and that pair alone would fail the event test.
    members = defaultdict(list)
    for index, story_id in enumerate(story_ids):
        members[story_id].append(index)
    members.pop(None, None)
    for indexes in members.values():
        sample = indexes[:_STORY_SAMPLE_SIZE]
        scores[sample] = np.maximum(scores[sample], scores[indexes].max() - 0.5)
    best = np.argsort(-scores, kind="stable")[:_MAX_CONTEXT_SIZE]
    return [pages[index] for index in best], len(rows) - len(best)


def compute_keys(terms: csr_array, vocabulary: Codes, links: Links) -> list[bytes]:
    """Return the keys of each row of `terms`, 32 bits each."""
    keys = [
        vocabulary[terms.indices[start:end][terms.data[start:end].argsort()[-_MAX_KEY_TERMS:]]]
        .astype("<u4")
        .tobytes()
        for start, end in pairwise(terms.indptr.tolist())
    ]
    is_focused = links.fanouts <= MAX_FOCUSED_LINKS
    for text, target in zip(links.texts[is_focused], links.targets[is_focused], strict=True):
        keys[text] += (int(target) % 2**32).to_bytes(4, "little") * _URL_KEY_WEIGHT
    return keys


def _count_matches(keys: Sequence[bytes], corpus: Corpus, links: Links) -> NDArray[np.int8]:
    """Return for each of `keys` the greatest number of them that one text of `corpus` has."""
    uses = corpus.find_occurrences(word_pairs=False)
    codes, texts = deduplicate_pairs(
        np.append(uses.terms, links.targets.astype(np.uint32)),
        np.append(uses.texts, links.texts.astype(np.uint32)),
    )
    starts, lengths = find_runs(codes)
    is_kept = np.arange(len(codes)) - np.repeat(starts, lengths) < _MAX_KEY_POSTINGS
    offsets = np.append(0, np.minimum(lengths, _MAX_KEY_POSTINGS).cumsum())
    postings = csc_array(
        (np.ones(offsets[-1], np.int8), texts[is_kept], offsets), (len(corpus), len(starts))
    )
    vocabulary, key_codes = codes[starts], np.frombuffer(b"".join(keys), "<u4")
    columns = vocabulary.searchsorted(key_codes).clip(max=len(vocabulary) - 1)
    key_offsets = np.cumsum([0, *map(len, keys)]) // 4
    queries = csr_array(
        ((vocabulary[columns] == key_codes).astype(np.int8), columns, key_offsets),
        (len(keys), len(vocabulary)),
    )
    queries.eliminate_zeros()
    product = queries @ postings.T
    is_matched = np.diff(product.indptr) > 0
    counts = np.zeros(len(keys), np.int8)
    counts[is_matched] = np.maximum.reduceat(product.data, product.indptr[:-1][is_matched])
    return counts
