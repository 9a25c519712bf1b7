"""Recognises faceted navigation: list pages whose links add or change one filter at a time."""

import re
from collections import Counter
from math import prod

MIN_FACET_COUNT = 3


def has_facets(url: str, links: list[str]) -> bool:
    """Return whether the `links` of the page at `url` offer several filters on that page."""
    if "?" in url:
        return len(count_query_options(url, links)) >= MIN_FACET_COUNT
    return len(_get_path_extensions(url, links)) >= MIN_FACET_COUNT


def repeats_filters(url: str, links: list[str], referrer_links: list[str]) -> bool:
    """Return whether `links` extend `url` by filters that `referrer_links` offered as well.

    In a directory tree or a drill-down menu, each level offers different names.
    """
    if "?" in url:
        own_terms = _parse_query_terms(url)
        added_terms = {
            term
            for terms in _get_sibling_queries(url, links)
            if terms > own_terms
            for term in terms - own_terms
        }
        offered_terms = set[str]().union(*_get_sibling_queries(url, referrer_links))
    else:
        added_terms = set(map(_get_last_segment, _get_path_extensions(url, links)))
        offered_terms = set(map(_get_last_segment, referrer_links))
    return len(added_terms & offered_terms) >= MIN_FACET_COUNT


def count_query_options(url: str, links: list[str]) -> Counter[str]:
    """Count the values that `links` offer for each filter, each link changing one term of `url`."""
    own_terms = _parse_query_terms(url)
    own_names = {term.partition("=")[0] for term in own_terms}
    filter_names = {}
    for terms in _get_sibling_queries(url, links):
        if len(new_terms := terms - own_terms) == 1:
            term = new_terms.pop()
            name = term.partition("=")[0]
            # A second value for the same name is a multiple choice, so each value is a filter.
            filter_names[term] = term if name in own_names and terms > own_terms else name
    return Counter(filter_names.values())


def count_filter_combinations(url: str, links: list[str]) -> int:
    """Return how many queries the filters in `links` can form, or 0 if there are few filters."""
    option_counts = count_query_options(url, links).values()
    return prod(n + 1 for n in option_counts) if len(option_counts) >= MIN_FACET_COUNT else 0


def is_filter_link(url: str, link: str) -> bool:
    """Return whether `link` is the page at `url` with another query or a longer path."""
    path = url.partition("?")[0]
    return link.startswith(f"{path}?" if "?" in url else f"{path.rstrip('/')}/")


def is_query_refinement(url: str, link: str) -> bool:
    """Return whether `link` is `url` with further query terms, in any order."""
    return is_filter_link(url, link) and _parse_query_terms(link) > _parse_query_terms(url)


def _get_sibling_queries(url: str, links: list[str]) -> list[set[str]]:
    return [_parse_query_terms(link) for link in links if is_filter_link(url, link)]


def _get_path_extensions(url: str, links: list[str]) -> list[str]:
    prefix = f"{url.rstrip('/')}/"
    return [link for link in links if link.startswith(prefix)]


def _get_last_segment(url: str) -> str:
    return url.rstrip("/").rpartition("/")[2]


def _parse_query_terms(url: str) -> set[str]:
    return set(re.split("[&;,|]|%2C|%7C", url.partition("?")[2])) - {""}
