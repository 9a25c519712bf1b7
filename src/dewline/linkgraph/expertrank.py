"""ExpertRank: query-dependent authority from the links of a topic's experts.

The best text matches define the topic. An expert is a match, or a page that links to several. A
page's topical popularity rises with its citations by experts, and falls with its total citations.
"""

import numpy as np
from msgspec import Struct

from dewline.arrays import (
    Ids,
    Scores,
    find_positions,
    group_by_key,
    pack_pairs,
    select_top,
    sum_by_group,
)
from dewline.linkgraph.graph import LinkGraph

MAX_UNMATCHED_EXPERTS = 100
MIN_RESOURCE_LINKS = 3  # matches that a page must link to before it is a resource
MAX_RESOURCES = 12
GLOBAL_POPULARITY_EXPONENT = 0.75  # votes are divided by the total citation count to this power
INTERNAL_LINK_WEIGHT = 0.2  # relative to an external link, when selecting resources


class NodeScores(Struct):
    """Two scores for each of `nodes`: from external links, and from links within one owner."""

    nodes: Ids  # ascending
    external: Scores
    internal: Scores

    def get_scores(self, nodes: Ids) -> tuple[Scores, Scores]:
        indexes = find_positions(self.nodes, nodes)
        return np.append(self.external, 0)[indexes], np.append(self.internal, 0)[indexes]


class TopicScores(Struct):
    popularity: NodeScores  # of every page that the experts cite
    expertise: NodeScores  # of the experts: how many of their links are on the topic
    resources: Ids  # the best link collections, best first
    # Edges to the matches. A match is numbered by its index, and other experts follow the matches.
    link_sources: Ids
    link_targets: Ids


def compute_expertrank(graph: LinkGraph, matches: Ids, relevance: Scores) -> TopicScores:
    """Score the topic defined by the nodes `matches`, each with a `relevance` from 0 to 1."""
    experts = np.concatenate([matches, _find_unmatched_experts(graph, matches, relevance)])
    size, owners = len(experts), graph.owners[experts]
    sources, targets = graph.get_outgoing_links(experts)
    by_node = np.argsort(matches)
    indexes = np.append(by_node, -1)[find_positions(matches[by_node], targets)]
    to_match, on_topic = indexes >= 0, np.append(relevance, 0)[indexes]
    is_external = owners[sources] != graph.owners[targets]
    trust = np.minimum(graph.trust[owners], 1)

    breadth = np.sqrt(np.bincount(sources, minlength=size) + 1)
    count = np.bincount(sources[to_match], minlength=size)
    focus = sum_by_group(sources, on_topic, size) / breadth
    external_focus = sum_by_group(sources, on_topic * is_external, size) / breadth
    order = np.argsort(experts)
    expertise = NodeScores(
        experts[order], (external_focus * trust)[order], (focus - external_focus)[order]
    )
    vote_weights = np.minimum(focus, 1) * (count > 1)
    vote_weights[: len(matches)] += relevance

    representatives, cited = group_by_key(targets)
    nodes = targets[representatives]
    # However many of its pages cite a page, another owner has one vote.
    _, vote_groups = group_by_key(pack_pairs(cited, owners[sources]))
    vote = vote_weights[sources] * np.where(
        is_external, trust[sources] / np.bincount(vote_groups)[vote_groups], 1
    )
    # Discount pages that are cited everywhere, since any topic's experts cite them.
    global_popularity = (graph.cited[nodes] + 3) ** GLOBAL_POPULARITY_EXPONENT
    popularity = NodeScores(
        nodes,
        sum_by_group(cited, vote * is_external) / global_popularity,
        sum_by_group(cited, vote * ~is_external) / global_popularity,
    )

    target_popularity = np.where(
        is_external, popularity.external[cited], INTERNAL_LINK_WEIGHT * popularity.internal[cited]
    )
    link_value = sum_by_group(sources, np.sqrt(target_popularity) * on_topic, size)
    quality = link_value * np.sqrt(focus * vote_weights) * trust * (count >= MIN_RESOURCE_LINKS)
    resources = experts[select_top(quality, MAX_RESOURCES)]
    return TopicScores(popularity, expertise, resources, sources[to_match], indexes[to_match])


def _find_unmatched_experts(graph: LinkGraph, matches: Ids, relevance: Scores) -> Ids:
    """Return the pages that link to several of `matches` but are not matches themselves."""
    indexes, citers = graph.get_incoming_links(matches)
    is_unmatched = find_positions(np.sort(matches), citers) < 0
    indexes, citers = indexes[is_unmatched], citers[is_unmatched]
    representatives, groups = group_by_key(citers)
    linked_relevance = sum_by_group(groups, relevance[indexes]) * (np.bincount(groups) > 1)
    return citers[representatives[select_top(linked_relevance, MAX_UNMATCHED_EXPERTS)]]
