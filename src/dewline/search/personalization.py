"""Personalised ranking: a site's profile of keywords and nearby pages in the link graph."""

from collections import Counter

import numpy as np
from msgspec import Struct

from dewline.analysis.analyzer import is_unspaced
from dewline.arrays import Scores, select_top
from dewline.errors import DewlineError
from dewline.index.plan import QueryPlan, Term
from dewline.linkgraph.personalized_pagerank import SparseScores, compute_personalized_pagerank
from dewline.search.context import PageHit, SearchContext
from dewline.search.keywords import extract_keywords
from dewline.search.models import SimilarSite
from dewline.search.query_parser import normalize_site

MAX_KEYWORD_PAGES = 40
MAX_SEED_PAGES = 300
MAX_INTERESTS = 40
CHARACTERS_PER_WORD = 3  # in scripts without spaces
MAX_COMPARED_PAGES = 400
LINK_SIMILARITY_WEIGHT = 0.4


class SiteProfile(Struct):
    site: str
    interests: list[Term]
    page_scores: SparseScores | None = None  # by node
    owner_scores: SparseScores | None = None

    def compute_link_affinity(self, context: SearchContext, hits: list[PageHit]) -> Scores:
        """Return each hit's personalised PageRank, scaled from 0 to 1."""
        if not (context.graph and self.page_scores and self.owner_scores):
            return np.zeros(len(hits))
        nodes = context.graph.get_nodes([hit.page_id for hit in hits])
        by_owner = self.owner_scores.get_scores(context.graph.owners[nodes]) * (nodes >= 0)
        near = np.sqrt(self.page_scores.get_scores(nodes) + 0.25 * by_owner)
        return near / (near.max(initial=0) or 1)


def compute_ambiguity(plan: QueryPlan) -> float:
    """Return the weight of personalisation: 1 for a one-word query, 0 from three words."""
    phrases = (choice[0].words for choice in plan.clauses)
    length = sum(len(p) / CHARACTERS_PER_WORD if is_unspaced(p[0]) else len(p) for p in phrases)
    return min(max((3 - length) / 2, 0), 1)


def build_site_profile(context: SearchContext, site: str) -> SiteProfile:
    normalized_site = normalize_site(site)
    hits = context.find_newest_pages(normalized_site, MAX_SEED_PAGES) or _find_pages_of_feed(
        context, normalized_site
    )
    if not hits:
        raise DewlineError(
            f"No page of {normalized_site} is indexed. Run `dewline crawl {normalized_site}` first."
        )
    profile = SiteProfile(
        normalized_site,
        extract_keywords(context, context.load_documents(hits[:MAX_KEYWORD_PAGES]), MAX_INTERESTS),
    )
    if context.graph:
        nodes = context.graph.get_nodes([hit.page_id for hit in hits])
        profile.page_scores, profile.owner_scores = compute_personalized_pagerank(
            context.graph, nodes[nodes >= 0]
        )
    return profile


def _find_pages_of_feed(context: SearchContext, feed_site: str) -> list[PageHit]:
    homes = (
        s.home
        for s in context.crawl_db.get_sources()
        if s.home and normalize_site(s.url) == feed_site
    )
    return [
        hit
        for home in homes
        for hit in context.find_newest_pages(normalize_site(home), MAX_SEED_PAGES)
    ]


def find_similar_sites(context: SearchContext, site: str, limit: int) -> list[SimilarSite]:
    """Return up to `limit` sites that share keywords and link neighbours with `site`."""
    profile = build_site_profile(context, site)
    filters = context.build_filters(excluded_tags=[("site", (profile.site,))])
    plan = QueryPlan(terms=tuple(profile.interests), filters=filters)
    text_scores = dict(context.index.match_any(plan, MAX_COMPARED_PAGES).top)
    keys = list(text_scores)
    if context.graph and profile.page_scores:
        nearest = profile.page_scores.ids[
            select_top(profile.page_scores.values, MAX_COMPARED_PAGES // 4)
        ]
        keys += context.graph.ids[nearest].tolist()
    allowed = sorted(context.index.filter_matching(QueryPlan(filters=filters), keys))
    own_owners = {hit.owner for hit in context.find_newest_pages(profile.site, 1)}
    hits = [hit for hit in context.load_hits(allowed) if hit.owner not in own_owners]
    similarity = np.array([text_scores.get(hit.key, 0.0) for hit in hits], float)
    similarity /= similarity.max(initial=0) or 1
    similarity += LINK_SIMILARITY_WEIGHT * profile.compute_link_affinity(context, hits)
    found: dict[str, SimilarSite] = {}
    seen: Counter[str] = Counter()
    for index in select_top(similarity, len(hits)).tolist():
        hit = hits[index]
        found.setdefault(hit.owner, SimilarSite(hit.owner, hit.url, "", 0.0))
        # Each further page counts half, so that size alone makes no site similar.
        seen[hit.owner] += 1
        found[hit.owner].score += float(similarity[index]) / 2 ** seen[hit.owner]
    best = sorted(found.values(), key=lambda similar: -similar.score)[:limit]
    by_url = {hit.url: hit for hit in hits}
    for similar in best:
        documents = context.load_documents([by_url[similar.url]])
        similar.title = documents[0].title if documents else ""
        similar.score = round(similar.score, 4)
    return best
