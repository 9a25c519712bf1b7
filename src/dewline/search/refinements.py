"""The Refine and Resources panels: a topic's link communities, and its experts' link lists."""

from collections.abc import Callable, Sequence
from math import log1p, sqrt

import numpy as np

from dewline.index.plan import QueryPlan, Words
from dewline.index.schema import PRIVATE
from dewline.linkgraph.communities import compute_affinity, detect_communities
from dewline.linkgraph.expertrank import TopicScores
from dewline.model.document import Document
from dewline.search.candidates import CandidateSet
from dewline.search.community_labels import LEAD_LENGTH, propose_labels
from dewline.search.context import PageHit, SearchContext
from dewline.search.highlighter import find_original_spelling
from dewline.search.models import Refinement, Resource
from dewline.search.query_parser import append_condition

MAX_COMMUNITIES = 4
LABEL_PAGE_COUNT = 4  # the most central pages of a community supply its label
MAX_RESOURCES = 5
MAX_RESOURCES_PER_SITE = 2
COMMON_LABEL_FRACTION = 0.3  # of all pages; labels more frequent than this are penalised most


def find_communities(
    topic: TopicScores, hits: Sequence[PageHit], candidates: CandidateSet
) -> list[list[PageHit]]:
    """Split `hits`, the topic's matches, into communities. Return each one's central pages."""
    affinity = compute_affinity(topic.link_sources, topic.link_targets, len(hits))
    groups = detect_communities(affinity, max_count=MAX_COMMUNITIES)
    if candidates.full_matches and candidates.includes_partial:
        # A refinement must not lead away from the full matches.
        is_full = np.array([hit.key in candidates.full_matches for hit in hits])
        groups = [group[is_full[group]] for group in groups if is_full[group].sum() > 1]
    if len(groups) < 2:
        return []
    orders = (group[np.argsort(-affinity[group][:, group].sum(axis=1))] for group in groups)
    return [[hits[index] for index in order[:LABEL_PAGE_COUNT]] for order in orders]


def build_refinements(
    context: SearchContext,
    query_text: str,
    plan: QueryPlan,
    communities: Sequence[Sequence[PageHit]],
    count_results: Callable[[str], int],
) -> list[Refinement]:
    """Name each community, and count the results of the query that narrows the search to it."""
    documents = list(map(context.load_documents, communities))
    query_words = {word for term in plan.terms for words in term.get_spellings() for word in words}
    labels = _choose_labels(context, propose_labels(documents, query_words))
    refinements = []
    for label, members, hits in zip(labels, documents, communities, strict=True):
        if label:
            name = _restore_spelling(label, members)
            condition = f'"{name}"' if " " in name else f"+{name}"
        elif members:  # pages with no common words are named after the central one
            name, condition = members[0].title[:60] or hits[0].owner, f"link:{hits[0].url}"
        else:
            continue
        query = append_condition(query_text, condition)
        refinements.append(Refinement(name, query, count_results(query)))
    return refinements


def _choose_labels(
    context: SearchContext, proposals: list[list[tuple[Words, float]]]
) -> list[Words | None]:
    """Choose distinct labels for the communities, preferring words that are rare elsewhere."""
    vocabulary = context.vocabulary
    vocabulary.prefetch(word for options in proposals for label, _ in options for word in label)

    def score_proposal(proposal: tuple[Words, float]) -> float:
        frequency = min(map(vocabulary.get_frequency, proposal[0]))
        return proposal[1] * sqrt(
            log1p(COMMON_LABEL_FRACTION * vocabulary.page_count / (frequency + 1))
        )

    labels: list[Words | None] = []
    used_words: set[str] = set()
    for options in proposals:
        unused = (option for option in options if used_words.isdisjoint(option[0]))
        best = max(unused, key=score_proposal, default=None)
        labels.append(best[0] if best else None)
        used_words.update(best[0] if best else ())
    return labels


def _restore_spelling(label: Words, documents: Sequence[Document]) -> str:
    texts = (f"{document.text[:LEAD_LENGTH]}\n{document.title}" for document in documents)
    return (find_original_spelling(label, texts) or " ".join(label)).replace('"', " ")


def build_resources(context: SearchContext, plan: QueryPlan, topic: TopicScores) -> list[Resource]:
    keys = context.graph.ids[topic.resources].tolist() if context.graph else []
    # A link list need not have the query's words, but the query's filters apply to it.
    required, excluded = plan.filters.required_tags, plan.filters.excluded_tags
    if required or any(values and values != (PRIVATE,) for _, values in excluded):
        filters = context.build_filters(required_tags=required, excluded_tags=excluded)
        allowed = context.index.filter_matching(QueryPlan(filters=filters), keys)
        keys = [key for key in keys if key in allowed]
    hits = context.load_hits(keys)  # which omits private pages
    owners = [hit.owner for hit in hits]
    max_per_site = MAX_RESOURCES_PER_SITE if len(set(owners)) > 1 else MAX_RESOURCES
    resources: list[Resource] = []
    for index, hit in enumerate(hits):
        if len(resources) < MAX_RESOURCES and owners[:index].count(hit.owner) < max_per_site:
            documents = context.load_documents([hit])
            resources += (Resource(hit.url, document.title or hit.url) for document in documents)
    return resources
