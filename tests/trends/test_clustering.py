"""Clustering of vectors, without a collection."""

import numpy as np
from scipy.sparse import csr_array

from dewline.trends.stories import clustering
from dewline.trends.stories.clustering import Vectors, cluster_texts, normalize_rows


def count_clusters(terms, links):
    vectors = Vectors(
        normalize_rows(csr_array(terms, dtype=np.float32)),
        csr_array(links, dtype=np.float32),
        csr_array(links.shape, dtype=np.float32),
        np.arange(len(terms)),
    )
    return len(set(cluster_texts(vectors).tolist()))


def test_all_citers_of_a_popular_link_form_one_cluster():
    assert count_clusters(np.eye(300), np.ones((300, 1))) == 1


def test_heavy_terms_still_cluster_when_light_ones_exceed_the_budget(monkeypatch):
    monkeypatch.setattr(clustering, "_MAX_TERM_PAIRS", 2000)
    topics, common_words = np.eye(10).repeat(10, axis=0), np.full((100, 20), 0.1)

    assert count_clusters(np.hstack([topics, common_words]), np.zeros((100, 1))) == 10
