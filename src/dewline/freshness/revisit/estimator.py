"""Estimates change rates and revisit intervals. No I/O.

A change is detected after half an interval on average. For a given number of fetches, the total
delay is minimal when each page is fetched in proportion to the square root of its change rate times
its importance. Unlike maximizing the fraction of fresh pages, this starves no page. One factor,
`scale`, multiplies all intervals to fit the daily budget.
"""

from collections.abc import Mapping
from math import sqrt
from typing import NamedTuple

from dewline.freshness.revisit.statistics import HostChangeStats, RevisitHistory
from dewline.model.states import Tier
from dewline.model.units import DAY, HOUR, MINUTE


class IntervalPolicy(NamedTuple):
    """Revisit interval bounds for one class of page, in seconds."""

    initial: float
    minimum: float
    maximum: float
    typical_change_interval: float  # the time between changes for which `initial` is optimal


POLICY_BY_TIER = {
    Tier.MAJOR: IntervalPolicy(15 * MINUTE, 5 * MINUTE, HOUR, 30 * MINUTE),
    Tier.IMPORTANT: IntervalPolicy(HOUR, 15 * MINUTE, 6 * HOUR, 2 * HOUR),
    Tier.NEWS: IntervalPolicy(DAY, HOUR, 2 * DAY, 2 * DAY),
    Tier.BLOG: IntervalPolicy(12 * HOUR, HOUR, 7 * DAY, 4 * DAY),
    Tier.SITE: IntervalPolicy(DAY, HOUR, 7 * DAY, 14 * DAY),
}
CHANGES_FILE_POLICY = IntervalPolicy(
    15 * MINUTE, 5 * MINUTE, 30 * MINUTE, 15 * MINUTE
)  # a changes.xml file covers one hour
SITEMAP_POLICY = IntervalPolicy(DAY, HOUR, 7 * DAY, 7 * DAY)
PAGE_POLICY = IntervalPolicy(7 * DAY, 3 * HOUR, 45 * DAY, 120 * DAY)
ARTICLE_POLICY = IntervalPolicy(7 * DAY, 3 * HOUR, 180 * DAY, 120 * DAY)

# Both in units of `IntervalPolicy.typical_change_interval`.
_HALF_LIFE, _RECENT_HALF_LIFE = 1.0, 0.06
# Prior weights, in changes. Edits come in bursts, so the recent rate has a weak prior.
_PRIOR, _RECENT_PRIOR = 1.0, 0.15
_RECENT_WEIGHT = 0.5
_HOST_PRIOR = 2.0
_MIN_HOST_FACTOR = 0.1

_ARTICLE_AGE_OFFSET, _ARTICLE_REFERENCE_AGE = 6 * HOUR, 7 * DAY
_MAX_BOUNDED_SCALE = 8.0  # above this scale, the maximum intervals grow too
_SCALE_RANGE = 1 / 64, 1e6


def record_observation(
    history: RevisitHistory,
    host_stats: HostChangeStats,
    policy: IntervalPolicy,
    elapsed: float,
    *,
    changed: bool,
) -> None:
    """Update `history` and `host_stats` with a fetch `elapsed` seconds after the last."""
    # On average a change occurs mid-interval and hides later ones, so count half the interval.
    observed_seconds = elapsed / 2 if changed else elapsed
    decay = 0.5 ** (elapsed / (_HALF_LIFE * policy.typical_change_interval + 4 * policy.initial))
    history.changes = history.changes * decay + changed
    history.observed_seconds = history.observed_seconds * decay + observed_seconds
    decay = 0.5 ** (
        elapsed / (_RECENT_HALF_LIFE * policy.typical_change_interval + policy.initial / 4)
    )
    history.recent_changes = history.recent_changes * decay + changed
    history.recent_observed_seconds = history.recent_observed_seconds * decay + observed_seconds
    # A page that changes constantly is weak evidence about other pages on its host.
    host_stats.changes += changed / (1 + history.changes / 4)
    host_stats.expected_changes += elapsed / policy.typical_change_interval


def estimate_change_rate(
    history: RevisitHistory, host_stats: HostChangeStats, policy: IntervalPolicy
) -> float:
    """Return changes per second.

    The host rate is the prior for the page rate, and that for the recent rate.
    """
    factor = (host_stats.changes + _HOST_PRIOR) / (host_stats.expected_changes + _HOST_PRIOR)
    prior = max(factor, _MIN_HOST_FACTOR) / policy.typical_change_interval
    long_term_rate = (history.changes + _PRIOR) / (history.observed_seconds + _PRIOR / prior)
    span = _RECENT_PRIOR * min(1 / long_term_rate, policy.typical_change_interval)
    recent_rate = (history.recent_changes + long_term_rate * span) / (
        history.recent_observed_seconds + span
    )
    return _RECENT_WEIGHT * recent_rate + (1 - _RECENT_WEIGHT) * long_term_rate


def compute_base_interval(rate: float, policy: IntervalPolicy, importance: float) -> float:
    """Return the revisit interval before budget scaling and clamping."""
    return policy.initial / sqrt(rate * policy.typical_change_interval * importance)


def compute_age_factor(age: float) -> float:
    """Return the interval multiplier for an article that is `age` seconds old.

    Most edits come early.
    """
    return float(((max(age, 0.0) + _ARTICLE_AGE_OFFSET) / _ARTICLE_REFERENCE_AGE) ** 0.7)


def scale_interval(base_interval: float, policy: IntervalPolicy, scale: float) -> float:
    maximum = policy.maximum * max(1.0, scale / _MAX_BOUNDED_SCALE)
    return min(max(base_interval * scale, policy.minimum), maximum)


def solve_scale(page_counts: Mapping[tuple[float, IntervalPolicy], float], budget: float) -> float:
    """Return the scale that costs `budget` fetches a day.

    `page_counts` is keyed by base interval and policy.
    """
    low, high = _SCALE_RANGE
    while high > 1.01 * low:
        middle = sqrt(low * high)
        daily_fetches = sum(
            count * DAY / scale_interval(*key, middle) for key, count in page_counts.items()
        )
        low, high = (middle, high) if daily_fetches > budget else (low, middle)
    return high
