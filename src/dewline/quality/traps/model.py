"""Decides when a group of URLs is a crawler trap.

A trap needs two kinds of evidence: the URL space is unbounded, and many consecutive pages were
filler, that is, generated without content. Without the first, a daily budget only postpones URLs.
"""

from msgspec import Struct, field

from dewline.model.units import DAY
from dewline.quality.traps.probes import is_daily
from dewline.quality.traps.template import PageTemplate
from dewline.urls.normalize import get_host, get_path
from dewline.urls.patterns import get_section, get_url_pattern, get_url_signature, is_dated

SUBDOMAINS = "*."  # the name of the group of links to other hosts of the same domain

TRAP_SCORE = 20.0  # consecutive filler pages
DAILY_PAGE_WEIGHT = 0.5  # real days are further apart than real months
LEAF_WEIGHT = 3.0  # a page without new links cannot lead across a gap, so a sample is enough
REPETITION_CREDIT = 4  # filler pages that one page of known text offsets
FIRST_PROBE_COUNT = 3
MIN_TEMPLATE_RESPONSES = 4
MAX_UNMATCHED_PAGES = 50
MAX_FILTER_COMBINATIONS = 2000
DAILY_BUDGET = 10_000  # low-novelty pages that link to new URLs
SUBDOMAIN_COST = 3400  # of such a page, if the new URLs are on other hosts
WARM_UP_PAGE_COUNT = 4


class Observation(Struct, array_like=True):
    """What is known about a fetched low-novelty page before it is compared with the template."""

    page_id: int
    weight: float  # its contribution to the score, if it is filler
    is_empty_filter: bool = False  # it is a filtered list with no link to a new item
    has_new_text: bool = False  # outside links, it has a clause that is new to its host


class TrapState(Struct):
    """The evidence about one group of URLs."""

    unbounded_evidence: str = ""  # a message; empty unless the space has been shown to be unbounded
    template: PageTemplate = field(default_factory=PageTemplate)
    score: float = 0.0
    page_count: int = 0
    unmatched: list[Observation] = []  # compared again after each successful probe
    branching_count: int = 0  # unmatched pages that may be part of an unbounded space
    next_probe_count: int = FIRST_PROBE_COUNT
    has_been_probed: bool = False
    has_path_cycle: bool = False  # the site serves a path whose segments repeat without end
    budget_day: int = 0
    budget_spent: int = 0

    @property
    def is_trap(self) -> bool:
        return bool(self.unbounded_evidence) and self.score >= TRAP_SCORE

    @property
    def needs_throttling(self) -> bool:
        """Whether the next few responses may show that the remaining URLs are filler."""
        return bool(self.unbounded_evidence) or self.page_count < WARM_UP_PAGE_COUNT

    def describe(self, name: str) -> str:
        """Return why the group called `name` is unbounded, for display."""
        return f"the URL pattern {name} is unbounded: {self.unbounded_evidence}"

    def record_filler(self, observation: Observation) -> None:
        self.score += observation.weight

    def record_content(self) -> None:
        """Record a page with content of its own, which ends a run of filler."""
        self.score = 0.0

    def record_repetition(self, observation: Observation) -> None:
        """Record a page that is not filler but has only known text, like a recurring event."""
        self.score = max(self.score - REPETITION_CREDIT * observation.weight, 0.0)

    def record_novel_page(self) -> None:
        self.record_content()
        self.budget_spent = 0

    def record_unmatched(self, observation: Observation) -> None:
        self.unmatched = [*self.unmatched[1 - MAX_UNMATCHED_PAGES :], observation]

    def record_branching(self) -> bool:
        """Count a page that may be part of an unbounded space, and return whether to probe."""
        self.branching_count += 1
        # The first responses show which words of the template are weekday or month names.
        is_template_incomplete = 0 < self.template.response_count < MIN_TEMPLATE_RESPONSES
        is_early = self.branching_count <= MAX_UNMATCHED_PAGES // 2
        return (
            is_template_incomplete and is_early
        ) or self.branching_count >= self.next_probe_count

    def record_probe_outcome(self, evidence: str) -> None:
        """Back off exponentially. `evidence` is empty if no probe was continued."""
        self.unbounded_evidence = self.unbounded_evidence or evidence
        self.has_been_probed = True
        self.next_probe_count = self.branching_count * (2 if evidence else 4)

    def record_filter_count(self, combination_count: int) -> None:
        """Filters that multiply are unbounded in effect, even if a probe for any value fails."""
        if combination_count >= MAX_FILTER_COMBINATIONS:
            self.unbounded_evidence = f"its filters form {combination_count:,} combinations or more"

    def charge_budget(self, cost: int, now: float) -> None:
        today = int(now // DAY)
        self.budget_spent = cost + (self.budget_spent if today == self.budget_day else 0)
        self.budget_day = today

    def get_postponement(self, now: float) -> float | None:
        """Return when the daily budget is renewed if it has been spent, or else None."""
        is_spent = self.budget_day == int(now // DAY) and self.budget_spent >= DAILY_BUDGET
        return (self.budget_day + 1) * DAY if is_spent else None


def compute_weight(url: str, *, has_new_links: bool) -> float:
    """Return how much the page at `url` adds to the score if it is filler."""
    if not has_new_links:
        return LEAF_WEIGHT
    return DAILY_PAGE_WEIGHT if is_daily(url) else 1.0


def get_group_name(url: str, referrer_url: str, referrer_group: str | None) -> str | None:
    """Return the name of the group that `url` starts, or None if it joins `referrer_group`.

    Pages of one group share a template. Days and months have different ones, while a path or query
    that keeps growing has one template and ever new patterns.
    """
    if referrer_group == SUBDOMAINS and get_host(url) != get_host(referrer_url):
        return None
    if get_host(url) != get_host(referrer_url):
        return SUBDOMAINS
    signature = get_url_signature(url)
    if is_dated(url):
        return signature
    if "?" in url and url.partition("?")[0] == referrer_url.partition("?")[0]:
        return get_url_pattern(url)
    is_numbered = "#" in signature or "?" in signature
    is_related = signature == get_url_signature(referrer_url) or (
        get_section(url) == get_section(referrer_url)
        and (not is_numbered or get_path(url).startswith(get_path(referrer_url)))
    )
    return None if is_related and referrer_group not in (None, SUBDOMAINS) else signature
