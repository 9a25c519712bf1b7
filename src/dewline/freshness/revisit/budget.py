"""Fits revisit intervals to the daily budget, using random samples of the pages."""

from collections import defaultdict
from math import log2

from dewline.freshness.revisit.estimator import IntervalPolicy, solve_scale
from dewline.model.units import DAY
from dewline.store.writer import CrawlDbWriter

DEFAULT_BUDGET_FACTOR = 2.0  # multiple of the cost of the initial intervals
BUCKETS_PER_DOUBLING = 16  # resolution of the interval histogram
MIN_SAMPLE_WEIGHT = 0.05  # applies when a sample covers little of the collection


class RevisitBudget:
    def __init__(self, crawl_db: CrawlDbWriter, daily_budget: int | None) -> None:
        self._crawl_db, self._daily_budget = crawl_db, daily_budget
        self.scale: float = crawl_db.get_meta("stretch", 1.0)
        self._page_counts: defaultdict[tuple[float, IntervalPolicy], float] = defaultdict(float)
        self._fixed_cost = 0.0
        self._sample_count = 0

    def fit_sample(
        self, sample: list[tuple[float, IntervalPolicy]], fixed_cost: float, coverage: float
    ) -> None:
        """Update `scale` from the base intervals of a `sample`, a fraction `coverage` of pages.

        `fixed_cost` is the fetches per day of the sampled pages whose intervals do not scale.
        """
        self._sample_count += 1
        weight = max(coverage, MIN_SAMPLE_WEIGHT, 1 / self._sample_count)
        decayed = {key: count * (1 - weight) for key, count in self._page_counts.items()}
        self._page_counts = defaultdict(
            float, {key: count for key, count in decayed.items() if count > 0.01}
        )
        for base_interval, policy in sample:
            rounded = 2 ** (
                round(log2(base_interval) * BUCKETS_PER_DOUBLING) / BUCKETS_PER_DOUBLING
            )
            self._page_counts[rounded, policy] += weight / coverage
        self._fixed_cost += weight * (fixed_cost / coverage - self._fixed_cost)
        if self._daily_budget:
            scale = solve_scale(
                self._page_counts,
                max(self._daily_budget - self._fixed_cost, self._daily_budget / 2),
            )
        else:  # the default budget is an upper bound, so intervals are never shortened to spend it
            initial_cost = sum(
                count * DAY / key[1].initial for key, count in self._page_counts.items()
            )
            scale = max(solve_scale(self._page_counts, DEFAULT_BUDGET_FACTOR * initial_cost), 1.0)
        if self._page_counts and abs(scale / self.scale - 1) > 0.02:
            self.scale = scale
            self._crawl_db.set_meta("stretch", scale)
