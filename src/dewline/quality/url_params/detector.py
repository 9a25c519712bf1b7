"""Tests URL parameters against fetched pages, strips session IDs and defers other variants.

Session IDs have unbounded values, so their URLs are replaced. A variant of any other parameter is
always fetched in the end, because a single page may be the one that differs.
"""

from collections import Counter
from functools import partial

from dewline.frontier.discovery import Discovery
from dewline.model.decisions import FETCH, Alias, Decision, Defer
from dewline.model.document import Document
from dewline.model.messages import FetchResult
from dewline.model.packing import hash_bytes, unpack_document
from dewline.model.pages import Page, Priority
from dewline.model.reasons import Reason, Verdict
from dewline.model.settings import Settings, Site
from dewline.model.states import Role, State
from dewline.model.units import DAY, MINUTE
from dewline.quality.actions import DetectorActions
from dewline.quality.host_rules import HostRuleStore
from dewline.quality.page_context import PageContext
from dewline.quality.url_params import evidence, model, syntax
from dewline.quality.url_params.model import ParameterRule, RewriteStrategy
from dewline.quality.url_params.syntax import UrlParameter
from dewline.store.reader import CrawlDbReader
from dewline.urls.normalize import get_host, get_origin
from dewline.urls.variants import get_prefix_range

MAX_RULES_PER_HOST = 64
MAX_CONCURRENT_PROBES = 2
MAX_COMPARABLE_AGE = 10 * MINUTE  # an older copy is fetched again before it refutes a rule
MAX_REVIEWED_PAGES = 5000
SIBLING_CACHE_SIZE = 30_000
_ALIAS_TARGET_STATES = (State.INDEXED, State.DUPLICATE, State.QUEUED, State.MIRROR)


class UrlParameterDetector:
    def __init__(
        self,
        crawl_db: CrawlDbReader,
        settings: Settings,
        discovery: Discovery,
        actions: DetectorActions,
    ) -> None:
        self._crawl_db, self._settings = crawl_db, settings
        self._discovery, self._actions = discovery, actions
        self._sibling_ids: dict[int, int] = {}  # by the hash of a URL without one parameter
        self._pending_probe_counts: Counter[int] = Counter()  # by host ID
        self.rules = HostRuleStore(crawl_db.db, "parameters", ParameterRule)

    def filter_fetch(self, page: Page, now: float) -> Decision:
        """Alias `page` if it has a session ID or a dropped parameter, or defer it if a variant."""
        rules = self.rules.get_rules(page.host)
        if any(page.id in rule.sample_page_ids for rule in rules.values()):
            return FETCH
        if alias := self._find_alias(page, now, may_sample=page.version is None):
            return alias
        if page.reason is not Reason.QUEUED:  # it has been fetched or postponed before
            return FETCH
        url, names = model.canonicalize_url(page.url, rules, self._get_site(page))
        if not names or any(rules[name].is_session_id for name in names):
            return FETCH
        if self._is_tracking_variant(page, url, names) and not self._sample_parameter(
            page, names, now
        ):
            detail = model.describe_variant(url, rules, names)
            return Defer(now + DAY, Verdict(Reason.PROBABLE_DUPLICATE, detail), Priority.BACKLOG)
        return Defer(now) if page.priority is Priority.BACKLOG else FETCH

    def needs_throttling(self, page: Page, parameters: list[UrlParameter]) -> bool:
        """Return whether the next few responses may make many requests unnecessary."""
        rules = self.rules.get_rules(page.host)
        for parameter in parameters if len(rules) < MAX_RULES_PER_HOST else ():
            if (rule := rules.get(parameter.name) or ParameterRule()).is_learning():
                return not rule.covers(page.url, parameter)
        return False

    def strip_session_ids(self, page: Page, links: list[str], now: float) -> list[str]:
        """Return the `links` of `page` without session IDs, whose URLs are too many to store."""
        rules = model.select_session_rules(self.rules.get_rules(page.host))
        for name in [name for name in rules if evidence.has_alternative_values(name, links)]:
            self._release_variants(page, name, rules.pop(name), now)
            self._save_rule(page.host, name, ParameterRule(is_selector=True))
        if not rules:
            return links
        site, prefix, stripped_links = self._get_site(page), f"{get_origin(page.url)}/", []
        for link in links:
            is_own = link.startswith(prefix)
            url, names = model.canonicalize_url(link, rules, site) if is_own else (link, [])
            if names and not self._discovery.is_in_scope(url, page):
                url = link
            elif names and self._should_sample(page.host, names, now):
                self._enqueue_sample(page, link, names, now)
            stripped_links.append(url)
        return stripped_links

    def on_page_parsed(self, context: PageContext, parameters: list[UrlParameter]) -> None:
        """Update the rules for the `parameters` of a page that has just been stored."""
        page, duplicate, document = context.page, context.duplicate, context.document
        if duplicate and not parameters:  # the variant may have been fetched first
            parameters = syntax.find_differing_parameters(duplicate.url, page.url)
            page, duplicate = duplicate, page
            document = (parameters and self._crawl_db.get_document(page)) or document
        site = self._get_site(page)
        ineffective = syntax.find_differing_parameters(page.url, duplicate.url) if duplicate else []
        for parameter in parameters:
            rules = self.rules.get_rules(page.host)
            rule = rules.get(parameter.name) or ParameterRule()
            is_full = parameter.name not in rules and len(rules) >= MAX_RULES_PER_HOST
            if rule.is_refuted or is_full or parameter.label in site.keep_parameters:
                continue
            rule.fetch_count += 1
            if not (rule.is_session_id or rule.is_selector or rule.is_confirmed(parameter.name)):
                self._classify_parameter(page, parameter, rule, context.parsed.links)
            self._save_rule(page.host, parameter.name, rule)
            known_equal = duplicate if parameter in ineffective else None
            self._test_parameter(page, document, parameter, known_equal, context.now)
            if rule.is_session_id and page.state is State.INDEXED:
                self.alias_page(page, context.now)

    def alias_page(self, page: Page, now: float) -> None:
        """Replace a stored `page` by its URL without session IDs and dropped parameters."""
        if page.source and (alias := self._find_alias(page, now, may_sample=False)):
            self._actions.apply_decision(page, alias, now)

    def _find_alias(self, page: Page, now: float, *, may_sample: bool) -> Alias | None:
        rules = model.select_session_rules(self.rules.get_rules(page.host))
        url, names = model.canonicalize_url(page.url, rules, self._get_site(page))
        if url == page.url or not self._discovery.is_in_scope(url, page):
            return None
        target = self._crawl_db.find_page(url) or self._discovery.enqueue_replacement(
            page, url, now
        )
        if not (target and self._can_stand_for(target, page)):
            return None
        if may_sample and self._sample_parameter(page, names, now):
            return None
        is_sample = any(page.id in rules[name].sample_page_ids for name in names)
        detail = f"it is taken to be {model.describe_variant(url, rules, names)}"
        return Alias(
            target,
            Verdict(Reason.URL_VARIANT, detail),
            page.due if is_sample else None,
            page.priority,
        )

    def _can_stand_for(self, target: Page, variant: Page) -> bool:
        is_viable = target.state in _ALIAS_TARGET_STATES and not target.shows
        return is_viable and self._crawl_db.resolve_canonical(target) is not variant

    def _is_tracking_variant(self, page: Page, canonical_url: str, names: list[str]) -> bool:
        """Return whether the site itself uses `page` as another URL of `canonical_url`."""
        rules, target = self.rules.get_rules(page.host), self._crawl_db.find_page(canonical_url)
        is_listed = page.via and self._crawl_db.get_page(page.via).state is State.LISTING
        if is_listed or any(map(evidence.has_content_name, names)):
            return False
        if not (target and self._can_stand_for(target, page)):
            return False
        if all(rules[name].has_many_values for name in names):
            return True
        referrer = self._get_referrer_document(page)
        return referrer is not None and evidence.has_same_anchor(referrer, page.url, canonical_url)

    def _classify_parameter(
        self, page: Page, parameter: UrlParameter, rule: ParameterRule, links: list[str]
    ) -> None:
        if evidence.is_propagated_in_links(parameter, links):
            referrer = self._get_referrer_document(page) or Document()
            rule.is_selector = any(
                evidence.has_alternative_values(parameter.name, urls)
                for urls in (links, [link.url for link in referrer.links])
            )
            rule.is_session_id = not rule.is_selector

    def _test_parameter(
        self,
        page: Page,
        document: Document,
        parameter: UrlParameter,
        known_equal: Page | None,
        now: float,
    ) -> None:
        """Compare `page` with a stored page that lacks `parameter`, or else send a probe."""
        rule = self.rules.get_rules(page.host)[parameter.name]
        if (url := rule.rewrite_url(page.url, parameter)) == page.url:
            return
        other = self._crawl_db.find_page(url)
        if other is None or other.content is None or other.shows:
            # Only a request without the session ID shows that the site accepts one.
            other = (
                None if rule.is_session_id else known_equal or self._find_sibling(page, parameter)
            )
        if other and (other_document := self._crawl_db.get_document(other)):
            is_recent = abs(now - (other.fetched or 0)) <= MAX_COMPARABLE_AGE
            if _supports_rule(rule, page.url, parameter, document, other_document):
                self._record_match(page, parameter, rule, document, now)
            elif is_recent and not (rule.is_session_id or rule.is_confirmed(parameter.name)):
                self._refute_rule(page, parameter, rule, other.url, now)
            else:
                self._send_probe(page, parameter, document)
        elif page.id in rule.sample_page_ids or (
            rule.is_session_id and not rule.covers(page.url, parameter)
        ):
            self._send_probe(page, parameter, document)

    def _find_sibling(self, page: Page, parameter: UrlParameter) -> Page | None:
        """Return a fetched page whose URL differs from that of `page` only in this value."""
        if len(self._sibling_ids) > SIBLING_CACHE_SIZE:
            self._sibling_ids.clear()
        key = hash((parameter.name, parameter.remove_from(page.url)))
        sibling = self._crawl_db.get_page(self._sibling_ids.setdefault(key, page.id))
        return sibling if sibling.content is not None and sibling is not page else None

    def _send_probe(self, page: Page, parameter: UrlParameter, document: Document) -> None:
        rule = self.rules.get_rules(page.host)[parameter.name]
        url = rule.rewrite_url(page.url, parameter)
        has_room = self._pending_probe_counts[page.host] < MAX_CONCURRENT_PROBES
        if url != page.url and (has_room or page.id in rule.sample_page_ids):
            self._pending_probe_counts[page.host] += 1
            on_result = partial(self._on_probe_result, page, parameter, document, url)
            self._actions.send_probe(url, on_result)

    def _on_probe_result(
        self, page: Page, parameter: UrlParameter, document: Document, url: str, result: FetchResult
    ) -> None:
        self._pending_probe_counts -= Counter([page.host])
        rule = self.rules.get_rules(page.host).get(parameter.name)
        if result.fault or not rule or rule.is_refuted:
            return
        if rule.rewrite_url(page.url, parameter) != url:  # the strategy has changed meanwhile
            return
        response = unpack_document(result.parsed_page.packed) if result.parsed_page else Document()
        may_pin = bool(result.location or response.refresh) or (
            evidence.issues_new_value(document, parameter)
        )
        if _supports_rule(rule, page.url, parameter, document, response):
            self._record_match(page, parameter, rule, document, result.fetched_at)
        elif rule.is_session_id and rule.try_next_strategy(parameter, may_pin=may_pin):
            self._save_rule(page.host, parameter.name, rule)
            self._send_probe(page, parameter, document)
        else:
            self._refute_rule(page, parameter, rule, url, result.fetched_at)

    def _record_match(
        self,
        page: Page,
        parameter: UrlParameter,
        rule: ParameterRule,
        document: Document,
        now: float,
    ) -> None:
        was_covered = rule.covers(page.url, parameter)
        rule.record_match(page.url, parameter, hash_bytes(document.text[:1000].encode()))
        rule.tested_at = now
        if not was_covered:
            rule.add_sample_page(page.id)
        self._save_rule(page.host, parameter.name, rule)
        if rule.is_session_id and not was_covered and rule.covers(page.url, parameter):
            for indexed_page in self._crawl_db.select_pages(
                "url >= ? AND url < ? AND +state = 'indexed' AND role = 'page' LIMIT ?",
                *get_prefix_range(f"{get_origin(page.url)}/"),
                MAX_REVIEWED_PAGES,
            ):
                self.alias_page(indexed_page, now)

    def _refute_rule(
        self, page: Page, parameter: UrlParameter, rule: ParameterRule, other_url: str, now: float
    ) -> None:
        message = ""
        if rule.is_confirmed(parameter.name):
            self._release_variants(page, parameter.name, rule, now)
            message = f"it had no effect on earlier pages, but {page.url} differs from {other_url}"
        rule.is_refuted = True
        self.rules.save(page.host, parameter.name, rule, message)

    def _release_variants(self, page: Page, name: str, rule: ParameterRule, now: float) -> None:
        """Queue the URLs on the host of `page` that the rule for `name` kept from being fetched."""
        for other in self._crawl_db.scan_prefix(f"{get_origin(page.url)}/"):
            is_skipped = other.reason in (Reason.URL_VARIANT, Reason.PROBABLE_DUPLICATE)
            if is_skipped and syntax.find_parameter(other.url, name):
                self._actions.requeue_page(other, now)
            elif rule.is_session_id and other.content is not None:
                self._discovery.enqueue_stored_links(other, now)

    def _sample_parameter(self, page: Page, names: list[str], now: float) -> bool:
        """Return whether to fetch the variant `page` as a test, and if so keep it scheduled."""
        if is_sampled := self._should_sample(page.host, names, now):
            self._add_sample_page(page.host, page.id, names)
        return is_sampled

    def _should_sample(self, host_id: int, names: list[str], now: float) -> bool:
        rules = self.rules.get_rules(host_id)
        due_names = [name for name in names if rules[name].should_sample(now)]
        for name in due_names:
            self._save_rule(host_id, name, rules[name])
        return bool(due_names)

    def _enqueue_sample(self, page: Page, url: str, names: list[str], now: float) -> None:
        source = self._discovery.get_source(page)
        if page_id := self._discovery.enqueue_url(
            url, source, Role.PAGE, page, Priority.DEFERRED, True, now
        ):
            self._add_sample_page(page.host, page_id, names)

    def _add_sample_page(self, host_id: int, page_id: int, names: list[str]) -> None:
        for name in names:
            rule = self.rules.get_rules(host_id)[name]
            rule.add_sample_page(page_id)
            self._save_rule(host_id, name, rule)

    def _get_referrer_document(self, page: Page) -> Document | None:
        return self._crawl_db.get_document(self._crawl_db.get_page(page.via)) if page.via else None

    def _get_site(self, page: Page) -> Site:
        return self._settings.get_site(get_host(page.url))

    def _save_rule(self, host_id: int, name: str, rule: ParameterRule) -> None:
        self.rules.save(host_id, name, rule, f"it {rule.description}" * rule.is_confirmed(name))


def _supports_rule(
    rule: ParameterRule, url: str, parameter: UrlParameter, document: Document, other: Document
) -> bool:
    """Return whether `other`, fetched without `parameter`, is the `document` at `url`."""
    if not rule.is_session_id:
        return evidence.have_identical_content(document, other, url, parameter)
    is_issued = rule.strategy is RewriteStrategy.PIN or evidence.issues_new_value(other, parameter)
    return is_issued and evidence.differ_only_in_session(document, other, parameter)
