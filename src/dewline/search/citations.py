"""Finds the pages that link to a URL or a site, and when each link first appeared."""

from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from dewline.index.plan import Filters, QueryPlan
from dewline.model.sources import is_under_prefix
from dewline.model.units import to_datetime
from dewline.search.context import PageHit, SearchContext
from dewline.search.models import Citation, Citations
from dewline.urls.normalize import parse_user_url, strip_scheme_and_www

MAX_EXTERNAL_CITERS = 50_000  # the newest are examined
MAX_SITE_LENGTH = 200


def find_citations(context: SearchContext, target: str, limit: int) -> Citations:
    url = parse_user_url(target)
    stripped_url = strip_scheme_and_www(url).rstrip("/")
    owner, names = context.owners.get_owner(url), context.get_link_spellings(url)
    is_site = "/" not in stripped_url or stripped_url == owner
    whole_site = is_site and len(stripped_url) <= MAX_SITE_LENGTH
    if whole_site:
        former_hosts = (n for n in names if "/" not in n and len(n) <= MAX_SITE_LENGTH)
        sites = tuple({stripped_url, *former_hosts})
        filters = replace(context.build_filters(), links_under=sites)
    else:
        sites, filters = (), context.build_filters(required_tags=[("link", names)])

    def is_target(link: str) -> bool:
        return strip_scheme_and_www(link) in names or any(
            is_under_prefix(strip_scheme_and_www(link), site) for site in sites
        )

    total, hits = _find_citing_pages(context, filters, owner, limit)
    return Citations(
        target=url,
        whole_site=whole_site,
        total=total,
        sites=len({hit.owner for hit in hits} - {owner}),
        score=_get_authority(context, url, stripped_url, whole_site),
        items=[
            citation
            for hit in _interleave_owners(hits, owner)[:limit]
            if (citation := _build_citation(context, hit, is_target, owner))
        ],
    )


def _find_citing_pages(
    context: SearchContext, filters: Filters, owner: str, limit: int
) -> tuple[int, list[PageHit]]:
    """Return the total and the hits.

    Internal links may number millions, so fewer of them are read.
    """
    own_site = ("site", (owner,))
    total, hits = 0, []
    for part, max_hits in (
        (replace(filters, excluded_tags=(*filters.excluded_tags, own_site)), MAX_EXTERNAL_CITERS),
        (replace(filters, required_tags=(*filters.required_tags, own_site)), limit + 1000),
    ):
        matches = context.index.match_all(QueryPlan(filters=part), max_hits, "date")
        found = context.load_hits(matches.keys)
        total += matches.total - len(matches.top) + len(found)
        hits += found
    return total, hits


def _interleave_owners(hits: list[PageHit], owner: str) -> list[PageHit]:
    """Order `hits` round-robin by owner, with the pages of `owner` last."""
    seen: Counter[str] = Counter()
    sort_keys = {}
    for hit in hits:
        seen[hit.owner] += 1
        sort_keys[hit.key] = hit.owner == owner, seen[hit.owner]
    return sorted(hits, key=lambda hit: sort_keys[hit.key])


def _build_citation(
    context: SearchContext, hit: PageHit, is_target: Callable[[str], bool], owner: str
) -> Citation | None:
    version = context.crawl_db.get_version(hit.version)
    if version is None or context.load_document(hit) is None:
        return None
    document = version.get_document()
    dated = zip(version.get_link_times(document), document.links, strict=True)
    found = min(
        (pair for pair in dated if is_target(pair[1].url)), key=lambda p: p[0], default=None
    )
    if found is None:
        return None
    since, link = found
    return Citation(
        url=hit.url,
        title=document.title or hit.url,
        site=hit.owner,
        target=link.url,
        anchor=link.anchor,
        since=to_datetime(since),
        own=hit.owner == owner,
        nofollow=link.nofollow or document.directives.nofollow,
    )


def _get_authority(
    context: SearchContext, url: str, stripped_url: str, whole_site: bool
) -> float | None:
    if (graph := context.graph) is None:
        return None
    if whole_site:
        hits = context.find_newest_pages(stripped_url, 1)
    else:
        hits = context.load_hits(
            context.crawl_db.resolve_canonical(page).id for page in context.find_pages_at(url)
        )
    for node in graph.get_nodes([hit.key for hit in hits]).tolist():
        if node >= 0:
            score = graph.site_scores[graph.owners[node]] if whole_site else graph.importance[node]
            return round(float(score), 3)
    return None
