"""Summarises what the collection covers, in the values that search filters take."""

from collections import defaultdict

from dewline.index.plan import QueryPlan
from dewline.model.sources import Source
from dewline.search.context import SearchContext
from dewline.search.models import Coverage, CoveredSite


def describe_coverage(context: SearchContext, limit: int) -> Coverage:
    """List up to `limit` sites, largest first. A source below a host's root is its own site."""
    facets = context.index.count_facets(QueryPlan(filters=context.build_filters()), max(limit, 1))
    sources_by_host = defaultdict[str, dict[str, Source]](dict)
    for source in context.crawl_db.get_sources():
        seed = context.crawl_db.find_page(source.url)  # private if its URL has an access token
        if context.private or not (source.private or (seed and seed.private)):
            for prefix in source.prefixes:
                sources_by_host[prefix.partition("/")[0] or "/"].setdefault(
                    prefix.rstrip("/"), source
                )
    sites: list[CoveredSite] = []
    for host, _ in facets["site"].most_common(limit) if facets else ():
        for site in list(sources_by_host.get(host) or [host])[:limit]:
            filters = context.build_filters(required_tags=[("site", (site,))])
            if page_count := context.sample_matches(QueryPlan(filters=filters))[0]:
                listed = sources_by_host[host].get(site)
                title = (listed and listed.title) or _get_home_title(context, site)
                sites.append(
                    CoveredSite(site, title, page_count, list(listed.tags if listed else ()))
                )
    sites.sort(key=lambda site: site.pages, reverse=True)
    kinds, languages, versions = (
        dict(facets[name].most_common(limit)) if facets else {}
        for name in ("kind", "language", "version")
    )
    return Coverage(sum(kinds.values()), sites[:limit], kinds, languages, versions)


def _get_home_title(context: SearchContext, site: str) -> str:
    hit = None if site[0] == "/" else context.find_hit_at(f"https://{site}/")
    documents = context.load_documents([hit] if hit else [])
    allowed = (d for d in documents if ("ai-input", False) not in d.directives.usage)
    return next((document.title for document in allowed), "")
