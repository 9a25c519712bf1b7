"""How many URLs of a non-seed domain are crawled per day (after IRLbot's STAR algorithm)."""

NEW_HOST_COST = 5  # cost of each additional subdomain, in URLs

URLS_PER_REFERRER = 100
MAX_DAILY_URLS = 10_000


def compute_daily_budget(referrer_count: int) -> int:
    """Scale the budget with referring domains, which cost a spammer more than pages do."""
    return min(URLS_PER_REFERRER * max(referrer_count, 1), MAX_DAILY_URLS)
