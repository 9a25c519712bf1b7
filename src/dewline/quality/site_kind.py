"""Classifies a site from the kinds of its pages."""

from collections.abc import Mapping

from dewline.model.states import Kind

MIN_CLASSIFIED_SHARE = 0.2
# Not blog or news: such a site's "about" page is no post, and must not count in charts.
_INHERITED_KINDS = (Kind.DOCS, Kind.FORUM, Kind.SHOP)


def classify_site(page_counts: Mapping[Kind, int]) -> Kind:
    """Return the commonest kind other than OTHER, unless too few pages have such a kind."""
    classified_counts = {
        kind: count for kind, count in page_counts.items() if kind is not Kind.OTHER
    }
    if not classified_counts or sum(classified_counts.values()) < MIN_CLASSIFIED_SHARE * sum(
        page_counts.values()
    ):
        return Kind.OTHER
    return max(classified_counts, key=classified_counts.__getitem__)


def elect_kind(page_counts: Mapping[Kind, int]) -> Kind:
    """Return the kind that a site's unclassified pages inherit, or OTHER without a clear winner."""
    kind = classify_site(page_counts)
    classified_count = sum(page_counts.values()) - page_counts.get(Kind.OTHER, 0)
    has_majority = 3 * page_counts.get(kind, 0) >= 2 * classified_count
    return kind if has_majority and kind in _INHERITED_KINDS else Kind.OTHER
