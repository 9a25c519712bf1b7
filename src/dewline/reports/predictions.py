"""Applies a host's learned rules to a URL that is not in the crawl database."""

from dewline.model.pages import Page
from dewline.model.reasons import Reason, Verdict
from dewline.model.settings import Site
from dewline.quality.host_rules import HostRuleStore
from dewline.quality.mirrors.model import MirrorEvidence
from dewline.quality.traps.model import TrapState
from dewline.quality.url_params.model import ParameterRule, canonicalize_url, describe_variant
from dewline.store.reader import CrawlDbReader
from dewline.urls.patterns import check_path_limits, get_url_pattern, get_url_signature


def predict_verdict(
    crawl_db: CrawlDbReader, site: Site, host_id: int, url: str
) -> tuple[Verdict, Page | None] | None:
    """Return the verdict on `url` and its canonical page, or None if no rule applies."""
    rules = HostRuleStore(crawl_db.db, "parameters", ParameterRule).get_rules(host_id)
    canonical_url, rule_names = canonicalize_url(url, rules, site)
    if canonical_url != url and (page := crawl_db.find_page(canonical_url)):
        detail = f"it is taken to be {describe_variant(canonical_url, rules, rule_names)}"
        return Verdict(Reason.URL_VARIANT, detail), page
    mirrors = HostRuleStore(crawl_db.db, "mirror", MirrorEvidence).get_rules(host_id)
    for prefix, mirror in mirrors.items():
        is_covered = mirror.is_confirmed and url.startswith(prefix)
        if is_covered and (page := crawl_db.find_page(mirror.original + url[len(prefix) :])):
            reason = Reason.HOST_MOVED if mirror.has_moved else Reason.MIRROR
            detail = f"it is taken to be {page.url}: {prefix} {mirror.description}"
            return Verdict(reason, detail), page
    if "trap" not in site.overrule and (limit_error := check_path_limits(url)):
        return Verdict(Reason.PATH_TOO_DEEP, limit_error), None
    traps = HostRuleStore(crawl_db.db, "trap", TrapState).get_rules(host_id)
    for name in (get_url_signature(url), get_url_pattern(url)):
        if name in traps and traps[name].is_trap:
            return Verdict(Reason.TRAP_LINK, traps[name].describe(name)), None
    return None
