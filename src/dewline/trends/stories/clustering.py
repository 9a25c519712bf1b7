"""Agglomerative clustering of texts by the cosine similarity of their centroids.

A centroid averages out the words that are particular to each text, so one threshold serves both
for a pair of headlines and for two groups of a hundred articles.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

type Indexes = NDArray[np.intp]
type Floats = NDArray[np.floating]

# Closer pairs merge first. The last threshold applies until nothing more merges.
_MERGE_THRESHOLDS = (0.6, 0.45, 0.36, *[0.3] * 12)
_ATTACH_THRESHOLD = 0.15  # for a remaining text to join a cluster of at least _MIN_ATTACH_SIZE
_MIN_ATTACH_SIZE = 5
_MIN_RELATIVE_FIT = 0.4  # of its similarity to the small cluster that it leaves
_LINK_WEIGHT = 0.8  # of the link vectors' dot product, relative to the terms' cosine
# Enough for a merge, but only after those by text: the posts that cite an article dilute its words.
_MAX_LINK_SIMILARITY = 0.32
_HEADLINE_TERMS, _MAX_LENGTH = 8, 40
_LENGTH_EXPONENT = 0.4
_SIZE_EXPONENT = 0.15
_MIN_TERM_WEIGHT = 0.03  # in a unit vector; lighter terms cost most of the time and change little
_MAX_TERM_PAIRS = 15_000_000  # bounds the time of one matrix product, by raising that weight
_ATTACH_BUDGET_FACTOR = 2  # attaching needs only one product
_MAX_LINK_POSTINGS = 32  # the texts with a popular link are compared with this many of them
_BLOCK_ROWS = 1024  # bounds the memory of one matrix product


class Vectors(NamedTuple):
    """One row per text."""

    terms: csr_array  # TF-IDF, with unit length
    links: csr_array  # weights of the URLs that it links to, with length at most 1
    locations: csr_array  # 1 for its own URL, in the same columns
    owners: NDArray[np.int64]


class _Edges(NamedTuple):
    """Pairs of similar clusters, each in both directions."""

    sources: Indexes
    targets: Indexes
    similarities: Floats


def cluster_texts(vectors: Vectors) -> Indexes:
    """Return a label for each text. A cluster's label is the index of a text that it began with."""
    labels = np.arange(len(vectors.owners))
    min_weight = _choose_min_weight(vectors.terms)
    labels = _merge_clusters(vectors, labels, labels, min_weight)
    labels = _attach_texts(vectors, labels)
    # Attached texts make the centroids more accurate, so parts of one story may now merge.
    groups = np.flatnonzero(np.bincount(labels) > 1)
    labels = _merge_clusters(vectors, labels, groups, min_weight)
    return _attach_texts(vectors, labels)


def _choose_min_weight(terms: csr_array, partners: Floats | None = None) -> float:
    """Return the weight below which `terms` are ignored, so that few enough pairs share one.

    `partners` counts the texts that each term is compared with. By default, they are `terms`.
    """
    weight = _MIN_TERM_WEIGHT
    while True:
        counts = np.bincount(terms.indices[terms.data >= weight], minlength=terms.shape[1])
        if counts @ (counts if partners is None else partners) <= _MAX_TERM_PAIRS:
            return weight
        weight *= 1.15


def _merge_clusters(
    vectors: Vectors, labels: Indexes, changed: Indexes, min_weight: float
) -> Indexes:
    """Merge in rounds, starting from the neighbours of the `changed` clusters."""
    edges = _find_edges(vectors, labels, changed, min_weight)
    for threshold in _MERGE_THRESHOLDS:
        parents = _choose_merges(edges, np.bincount(labels, minlength=len(labels)), threshold)
        absorbed = np.flatnonzero(parents != np.arange(len(parents)))
        if len(absorbed):
            labels, grown = parents[labels], np.unique(parents[absorbed])
            is_changed = np.isin(parents, grown)
            is_valid = ~(is_changed[edges.sources] | is_changed[edges.targets])
            new = _find_edges(vectors, labels, grown, min_weight)
            edges = _Edges(
                np.append(edges.sources[is_valid], new.sources),
                np.append(edges.targets[is_valid], new.targets),
                np.append(edges.similarities[is_valid], new.similarities),
            )
    return labels


def normalize_rows(matrix: csr_array, min_norms: Floats | float = 1e-9) -> csr_array:
    """Divide each row of `matrix` by its Euclidean norm, or by `min_norms` if that is greater."""
    return _scale_rows(matrix, 1 / np.maximum(_compute_norms(matrix), min_norms))


def _compute_norms(matrix: csr_array) -> Floats:
    norms: Floats = np.sqrt(
        csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape).sum(axis=1)
    )
    return norms


def _scale_rows(matrix: csr_array, factors: Floats) -> csr_array:
    data = matrix.data * np.repeat(factors, np.diff(matrix.indptr)).astype(np.float32)
    return csr_array((data, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)


def _sum_by_label(matrix: csr_array, labels: Indexes) -> csr_array:
    count = len(labels)
    membership = csr_array((np.ones(count, np.float32), (labels, np.arange(count))), (count, count))
    return csr_array(membership @ matrix)


def _drop_small_values(matrix: csr_array, min_weights: Floats | float) -> csr_array:
    """Remove in place the values below `min_weights`, which is one number or one for each row."""
    if isinstance(min_weights, np.ndarray):
        min_weights = np.repeat(min_weights, np.diff(matrix.indptr))
    matrix.data[matrix.data < min_weights] = 0
    matrix.eliminate_zeros()
    return matrix


def _build_link_postings(matrix: csr_array, sizes: Indexes) -> csr_array:
    """Transpose `matrix`, keeping only the largest clusters in each column."""
    order = np.argsort(-sizes, kind="stable")
    postings = matrix[order].T.tocsr()
    postings.sort_indices()
    ranks = np.arange(postings.nnz) - np.repeat(postings.indptr[:-1], np.diff(postings.indptr))
    postings.data[ranks >= _MAX_LINK_POSTINGS] = 0
    postings.eliminate_zeros()
    return csr_array((postings.data, order[postings.indices], postings.indptr), postings.shape)


def _compute_length_factors(vectors: Vectors) -> Floats:
    """Long texts about one event have a lower cosine than its headlines do; these offset that."""
    lengths = np.clip(np.diff(vectors.terms.indptr), _HEADLINE_TERMS, _MAX_LENGTH)
    factors: Floats = (lengths / _HEADLINE_TERMS) ** _LENGTH_EXPONENT
    return factors


def _find_edges(vectors: Vectors, labels: Indexes, clusters: Indexes, min_weight: float) -> _Edges:
    """Return the edges between each of `clusters` and every cluster that it may merge with."""
    sizes = np.maximum(np.bincount(labels, minlength=len(labels)), 1)
    min_weights = np.maximum(min_weight / sizes**0.25, _MIN_TERM_WEIGHT)  # large clusters are few
    terms = _drop_small_values(normalize_rows(_sum_by_label(vectors.terms, labels)), min_weights)
    terms = _scale_rows(terms, _compute_length_factors(vectors) ** (0.5 / np.sqrt(sizes)))
    transposed = terms.T.tocsr()
    links = _scale_rows(_sum_by_label(vectors.links, labels), 1 / sizes)
    locations = _sum_by_label(vectors.locations, labels)
    link_postings = _build_link_postings(links, sizes)
    target_postings = link_postings + locations.T
    # A small cluster's centroid is noisier, which lowers its similarity to a large one.
    reliability = _SIZE_EXPONENT * np.log(np.minimum(sizes, 20))
    min_similarity = _MERGE_THRESHOLDS[-1]
    blocks = []
    for rows in np.array_split(clusters, len(clusters) // _BLOCK_ROWS + 1):
        # Shared links count, and so do links from either cluster to the other.
        link_product = links[rows] @ target_postings + locations[rows] @ link_postings
        link_product.data = np.minimum(_LINK_WEIGHT * link_product.data, _MAX_LINK_SIMILARITY)
        product = terms[rows] @ transposed + link_product
        close = np.flatnonzero(product.data >= min_similarity / np.exp(reliability.max(initial=0)))
        sources = rows[product.indptr.searchsorted(close, "right") - 1]
        targets = product.indices[close]
        similarities = product.data[close] * np.exp(
            abs(reliability[sources] - reliability[targets])
        )
        # Two texts of one owner share its boilerplate and habits, which is no sign of an event.
        is_independent = (vectors.owners[sources] != vectors.owners[targets]) | (
            sizes[sources] + sizes[targets] > 2
        )
        keep = (similarities >= min_similarity) & (sources != targets) & is_independent
        blocks.append((sources[keep], targets[keep], similarities[keep]))
    sources, targets, similarities = map(np.concatenate, zip(*blocks, strict=True))
    return _Edges(
        np.append(sources, targets), np.append(targets, sources), np.tile(similarities, 2)
    )


def _find_nearest(edges: _Edges, count: int, threshold: float) -> Indexes:
    """Return each source's most similar target, the lowest of equals, or `count` if it has none."""
    best = np.full(count, threshold, edges.similarities.dtype)
    np.maximum.at(best, edges.sources, edges.similarities)
    is_best = edges.similarities >= best[edges.sources] - 1e-5
    nearest = np.full(count, count)
    np.minimum.at(nearest, edges.sources[is_best], edges.targets[is_best])
    return nearest


def _choose_merges(edges: _Edges, sizes: Indexes, threshold: float) -> Indexes:
    """Return each cluster's new label.

    The larger of two mutual nearest neighbours absorbs every cluster whose nearest neighbour is
    one of the two.
    """
    count = len(sizes)
    indexes = np.arange(count)
    nearest = _find_nearest(edges, count, threshold)
    nearest = np.where(nearest < count, nearest, indexes)
    is_mutual = (nearest[nearest] == indexes) & (nearest != indexes)
    precedence = sizes * count - indexes
    roots = np.where(precedence > precedence[nearest], indexes, nearest)
    return np.where(is_mutual[nearest], roots[nearest], indexes)


def _attach_texts(vectors: Vectors, labels: Indexes) -> Indexes:
    """Move each text to the nearest large cluster, unless it fits its own small one better."""
    count = len(labels)
    sizes = np.bincount(labels, minlength=count)
    sums = _sum_by_label(vectors.terms, labels)
    norms = _compute_norms(sums)
    large = np.flatnonzero(sizes >= _MIN_ATTACH_SIZE)
    terms = normalize_rows(sums[large])
    text_counts = np.bincount(vectors.terms.indices, minlength=terms.shape[1])
    terms = _drop_small_values(
        terms, _choose_min_weight(terms, text_counts / _ATTACH_BUDGET_FACTOR)
    )
    links = _scale_rows(_sum_by_label(vectors.links, labels)[large], 1 / sizes[large])
    targets_of_large = links + _sum_by_label(vectors.locations, labels)[large]
    link_product = vectors.links @ targets_of_large.T + vectors.locations @ links.T
    term_product = _drop_small_values(vectors.terms @ terms.T, _ATTACH_THRESHOLD / 4)
    product = (term_product + _LINK_WEIGHT * link_product).tocoo()
    # A text's similarity to its own cluster is measured without its contribution to the centroid.
    entries = vectors.terms.tocoo()
    sums.sort_indices()
    dots = np.bincount(entries.row, entries.data * sums[labels[entries.row], entries.col], count)
    own = (dots - 1) / np.sqrt(np.maximum(norms[labels] ** 2 - 2 * dots + 1, 1e-3))
    bias = dots / np.maximum(norms[labels], 1e-9) - own
    sources, targets = product.row, large[product.col]
    similarities = product.data - bias[sources] * (targets == labels[sources])
    is_better = (sizes[labels[sources]] >= _MIN_ATTACH_SIZE) | (
        similarities > own[sources] * _MIN_RELATIVE_FIT
    )
    similarities = similarities * _compute_length_factors(vectors)[sources]
    edges = _Edges(sources[is_better], targets[is_better], similarities[is_better])
    nearest = _find_nearest(edges, count, _ATTACH_THRESHOLD)
    return np.where(nearest < count, nearest, labels)
