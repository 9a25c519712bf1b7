"""Chooses the interval policy of a page, and computes its revisit interval."""

from dewline.freshness.revisit import estimator
from dewline.freshness.revisit.estimator import IntervalPolicy
from dewline.freshness.revisit.statistics import HostChangeStats, RevisitHistory
from dewline.model.pages import Page
from dewline.model.sources import Source
from dewline.model.states import Kind, Role, State, Tier
from dewline.model.units import DAY, HOUR

ENTRY_POINT_ROLES = (Role.FRONT, Role.FEED)
MIN_IMPORTANCE, MAX_IMPORTANCE = 0.25, 25.0
JITTER = 0.3  # relative spread, so that pages first crawled together do not stay synchronized
LASTMOD_INTERVAL_FACTOR = 4.0  # for a page whose listing announces every change
MAX_CACHE_INTERVAL_FACTOR = 3.0  # for a page with a long Cache-Control lifetime
_REMOVED_STATES = frozenset(
    {State.GONE, State.SOFT_404, State.REDIRECT, State.UNSUPPORTED, State.NOINDEX}
)


def select_policy(page: Page, source: Source | None, site_tier: Tier | None) -> IntervalPolicy:
    """Return the interval bounds for `page`. `site_tier` overrides the tier of its `source`."""
    if page.role is Role.SITEMAP:
        return estimator.SITEMAP_POLICY
    if page.role not in ENTRY_POINT_ROLES:
        is_dated_article = page.published and page.kind in (Kind.BLOG, Kind.NEWS)
        is_article = page.role is Role.POST or is_dated_article
        return estimator.ARTICLE_POLICY if is_article else estimator.PAGE_POLICY
    if source and source.format == "changes" and not page.depth:
        return estimator.CHANGES_FILE_POLICY
    tier = site_tier or (source.tier if source else Tier.SITE)
    is_site_feed = tier is Tier.SITE and page.role is Role.FEED
    return estimator.POLICY_BY_TIER[Tier.BLOG if is_site_feed else tier]


def compute_page_interval(
    page: Page,
    history: RevisitHistory,
    host_stats: HostChangeStats,
    policy: IntervalPolicy,
    importance: float,
) -> float:
    """Return the interval of an indexed `page`, before budget scaling and clamping."""
    rate = estimator.estimate_change_rate(history, host_stats, policy)
    if page.role in ENTRY_POINT_ROLES:  # its tier already reflects its importance
        interval = estimator.compute_base_interval(rate, policy, 1.0)
    else:
        importance = min(max(importance, MIN_IMPORTANCE), MAX_IMPORTANCE)
        interval = estimator.compute_base_interval(rate, policy, importance) * _compute_jitter(page)
    if policy is estimator.ARTICLE_POLICY:
        edited_at = page.changed if history.changes else None
        age = history.fetched_at - (edited_at or page.published or page.first_seen)
        interval *= estimator.compute_age_factor(age)
    if history.has_lastmod and host_stats.has_complete_lastmod:
        return interval * LASTMOD_INTERVAL_FACTOR
    if history.cache_lifetime > interval and host_stats.has_accurate_lifetimes:
        return min(history.cache_lifetime, interval * MAX_CACHE_INTERVAL_FACTOR)
    return interval


def compute_unindexed_interval(page: Page, unindexed_count: int) -> float:
    """Return the interval after `unindexed_count` consecutive fetches with nothing to index."""
    growth = 3.0 ** min(unindexed_count - 1, 10)
    if page.role in ENTRY_POINT_ROLES and (page.changed or not page.depth):
        return min(HOUR * growth, 7 * DAY if page.state is State.REDIRECT else DAY)
    # A page that was just removed often returns soon.
    had_content = page.version or (page.role is Role.SITEMAP and page.changed)
    was_removed = had_content and page.state in _REMOVED_STATES
    return min((DAY if was_removed else 30 * DAY) * growth, 180 * DAY) * _compute_jitter(page)


def _compute_jitter(page: Page) -> float:
    return 1 + JITTER * (page.id * 0.618034 % 1 - 0.5)
