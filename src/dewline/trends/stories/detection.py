"""Adds a batch of pages to stories: vectorizes and clusters them, and tests each cluster."""

import math

import numpy as np
from scipy.sparse import csc_array, csr_array

from dewline.model.units import DAY
from dewline.trends.charts.corpus import (
    Codes,
    Corpus,
    Indexes,
    count_pairs,
    find_runs,
    load_pages,
    load_period,
)
from dewline.trends.charts.visibility import ChartView
from dewline.trends.database import encode_json_array
from dewline.trends.stories.clustering import Vectors, cluster_texts, normalize_rows
from dewline.trends.stories.context import Links, compute_keys, load_links, select_context
from dewline.trends.stories.identity import StoryIds
from dewline.trends.stories.models import (
    MAX_FOCUSED_LINKS,
    STORY_WINDOW,
    Batch,
    Detection,
    Member,
    Story,
)
from dewline.trends.stories.significance import EventTest

_KINDS = ["blog", "news", "other"]
_TEXT_TOKENS = 160  # a page's subject is in its title and first paragraphs
_MAX_BASELINE_TOKENS = 600_000
_HEADLINE_TOKENS = 12
_BASELINE_SECONDS, _MIN_BASELINE_SECONDS = 90 * DAY, 14 * DAY
_IDF_PRIOR_TEXTS = 200  # keeps the words of a story that fills a small collection from weighing 0
_EVERGREEN_LINK_AGE = 14 * DAY  # a link that was cited this long before the window is not news
_MIN_CENTRALITY = 0.8  # relative to the mean of the story's members
_MAX_STORY_TERMS = 8
_MIN_STORY_TERM_WEIGHT = 0.35  # relative to the story's heaviest term


def detect_stories(view: ChartView, batch: Batch) -> Detection:
    """Return the stories that the pages of `batch` start or join.

    The batch is clustered afresh with its context, since a stored merge that more texts would
    undo must not grow. A story has only those of its stored members that are in the context.
    """
    corpus = load_pages(view, batch.pages, _TEXT_TOKENS)
    if not len(corpus):
        return Detection([], {})
    context, omitted_count = select_context(view, batch, corpus)
    if context:
        corpus = load_pages(view, batch.pages + context, _TEXT_TOKENS)
    window = max(corpus.at[-1] - corpus.at[0], STORY_WINDOW)
    start = max(batch.start, corpus.at[-1] - window - 1)
    baseline = load_period(
        view, _KINDS, start - _BASELINE_SECONDS, start, _MAX_BASELINE_TOKENS, _TEXT_TOKENS
    )
    vocabulary, terms, baseline_terms = _vectorize_terms(corpus, baseline)
    citations = load_links(view.db, corpus, batch.end)
    links, locations = _vectorize_links(view, citations, len(corpus), start)
    labels = cluster_texts(Vectors(terms, links, locations, corpus.owners))

    baseline_seconds = max(_MIN_BASELINE_SECONDS, start - baseline.at.min(initial=start))
    baseline_ratio = window / baseline_seconds / baseline.sample_rate
    event_test = EventTest(terms, links + locations, baseline_terms, baseline_ratio, omitted_count)
    is_copy = np.isin(np.arange(len(corpus)), corpus.find_near_duplicates()[0])
    # A partial context is only complete around the new pages, so other clusters are ignored.
    is_tested = np.isin(corpus.pages, batch.pages) | (omitted_count == 0)
    story_ids = StoryIds(view, corpus.pages.tolist(), is_complete=omitted_count == 0)
    stories = []
    new_ids: dict[str, str] = {}
    for story_id, texts in _group_texts(corpus, labels, story_ids).items():
        if not is_tested[texts].any() or not np.ptp(corpus.owners[texts]):
            continue
        centralities, strongest_terms = _describe_cluster(terms, texts)
        by_centrality = texts[np.argsort(-centralities, kind="stable")]
        _, owner_indexes = np.unique(corpus.owners[by_centrality], return_index=True)
        sequence = _get_columns(corpus, int(by_centrality[0]), vocabulary)
        # A stored story has passed the test, and a sample of its pages cannot overturn that.
        is_stored = omitted_count > 0 and story_id in story_ids.sizes
        if is_stored or event_test.is_event(texts, by_centrality[owner_indexes], sequence):
            is_central = centralities >= _MIN_CENTRALITY * centralities.mean()
            columns = (corpus.pages, corpus.owners, corpus.at, is_copy)
            values = (*(column[texts].tolist() for column in columns), is_central.tolist())
            members = list(map(Member, *values, strict=True))
            stories.append(Story(story_id, members, vocabulary[strongest_terms].tolist()))
            new_ids |= dict.fromkeys(story_ids.list_absorbed_ids(values[0]), story_id)
    missing_ids = story_ids.sizes.keys() - {story.id for story in stories}
    return Detection(
        stories,
        dict(zip(corpus.pages.tolist(), compute_keys(terms, vocabulary, citations), strict=True)),
        rejected_ids=() if omitted_count else missing_ids,
        merges=[(old, new) for old, new in new_ids.items() if old in missing_ids],
    )


def _group_texts(corpus: Corpus, labels: Indexes, story_ids: StoryIds) -> dict[str, Indexes]:
    """Return the sorted texts of the clusters of two or more, by story ID."""
    groups: dict[str, Indexes] = {}
    order = labels.argsort(kind="stable")
    for first, size in zip(*find_runs(labels[order].astype(np.uint32)), strict=True):
        if size > 1:
            texts = order[first : first + size]
            story_id = story_ids.choose_id(corpus.pages[texts].tolist())
            groups[story_id] = np.union1d(texts, groups.get(story_id, texts))
    return groups


def _vectorize_terms(corpus: Corpus, baseline: Corpus) -> tuple[Codes, csr_array, csr_array]:
    """Return each column's term code, TF-IDF vectors of `corpus` and 0/1 ones of `baseline`."""
    recent, earlier = (texts.find_occurrences(word_pairs=False) for texts in (corpus, baseline))
    # The headline names the event, so its terms are counted again.
    headline = np.flatnonzero(recent.starts - corpus.starts[recent.texts] < _HEADLINE_TOKENS)
    codes, texts, counts = count_pairs(
        np.concatenate([recent.terms, recent.terms[headline], earlier.terms]),
        np.concatenate([recent.texts, recent.texts[headline], earlier.texts + len(corpus)]),
    )
    starts, frequencies = find_runs(codes)
    text_count = len(corpus) + len(baseline)
    idf = np.log((text_count + _IDF_PRIOR_TEXTS) / (frequencies + 0.5), dtype=np.float32)
    weights = (1 + np.log(counts, dtype=np.float32)) * np.repeat(idf, frequencies)
    columns = (weights, texts.astype(np.int32), np.append(starts, len(codes)).astype(np.int32))
    matrix = csc_array(columns, (text_count, len(starts))).tocsr()
    return codes[starts], normalize_rows(matrix[: len(corpus)]), matrix[len(corpus) :].sign()


def _vectorize_links(
    view: ChartView, citations: Links, text_count: int, start: float
) -> tuple[csr_array, csr_array]:
    """Return `Vectors.links` and `Vectors.locations`, for the URLs that several texts share."""
    texts, targets, fanouts = citations
    keys, columns, counts = np.unique(targets, return_inverse=True, return_counts=True)
    evergreen = view.execute(
        """SELECT value FROM json_each(:targets) WHERE EXISTS (
            SELECT 1 FROM citations INDEXED BY votes_by_target
            WHERE target = value AND at < :before AND until IS NOT NULL AND {visible})""",
        targets=encode_json_array(keys[counts > 1].tolist()),
        before=start - _EVERGREEN_LINK_AGE,
    )
    keep = ((counts > 1) & ~np.isin(keys, [key for (key,) in evergreen]))[columns]
    # Each link of a long list says less about the page than its share of a unit vector.
    link_counts = np.maximum(fanouts, 1).astype(np.float32)
    weights = np.minimum(link_counts**-0.5, math.sqrt(MAX_FOCUSED_LINKS) / link_counts)
    links, locations = (
        csr_array((weights[mask], (texts[mask], columns[mask])), (text_count, len(keys)))
        for mask in (keep & (fanouts > 0), keep & (fanouts == 0))
    )
    return normalize_rows(links, 1.0), locations


def _get_columns(corpus: Corpus, text: int, vocabulary: Codes) -> Indexes:
    """Return the column of each token of `text`, or -1 for a token that is no term by itself."""
    codes = corpus.codes[corpus.starts[text] :][: corpus.sizes[text]]
    columns = vocabulary.searchsorted(codes)
    return np.where(np.isin(codes, vocabulary[columns[columns < len(vocabulary)]]), columns, -1)


def _describe_cluster(terms: csr_array, texts: Indexes) -> tuple[np.ndarray, Indexes]:
    """Return each text's similarity to the rest of its cluster, and the heaviest shared terms."""
    rows = terms[texts]
    columns, indexes, counts = np.unique(rows.indices, return_inverse=True, return_counts=True)
    totals = np.bincount(indexes, rows.data)
    row_numbers = np.repeat(np.arange(len(texts)), np.diff(rows.indptr))
    centralities = np.bincount(row_numbers, rows.data * (totals[indexes] - rows.data), len(texts))
    shared = np.flatnonzero(counts >= max(2, len(texts) / 4))
    shared = shared[totals[shared] >= _MIN_STORY_TERM_WEIGHT * totals[shared].max(initial=0)]
    strongest = shared[np.argsort(-totals[shared], kind="stable")[:_MAX_STORY_TERMS]]
    return centralities, columns[strongest].astype(np.intp)
