"""Finds crawler traps: probes URL spaces that keep growing, and withholds their filler pages."""

from collections import defaultdict

from dewline.frontier.discovery import DiscoveredLinks, Discovery
from dewline.frontier.suspect_urls import TrapKey
from dewline.model.decisions import FETCH, Decision, Defer, Reject
from dewline.model.pages import Page
from dewline.model.reasons import Reason, Verdict
from dewline.model.states import Role, State
from dewline.model.units import DAY
from dewline.quality import facets
from dewline.quality.actions import DetectorActions
from dewline.quality.host_rules import HostRuleStore
from dewline.quality.page_context import PageContext
from dewline.quality.traps import model
from dewline.quality.traps.model import SUBDOMAINS, Observation, TrapState
from dewline.quality.traps.novelty import NoveltyCache, is_novel
from dewline.quality.traps.probe_runner import ProbeEvidence, ProbeRunner
from dewline.quality.traps.template import find_unlinked_words
from dewline.store.reader import CrawlDbReader
from dewline.urls.normalize import get_host, get_hostname, get_registered_domain
from dewline.urls.patterns import get_section, get_url_signature, has_repeated_segment, is_dated

FILLER_RECHECK_INTERVAL = 14 * DAY
MAX_GROUPS_PER_HOST = 200
MAX_FILTER_PAGE_WORDS = 3  # new words outside links, as in "12 results found"


class TrapDetector:
    def __init__(
        self, crawl_db: CrawlDbReader, discovery: Discovery, actions: DetectorActions
    ) -> None:
        self._crawl_db, self._discovery, self._actions = crawl_db, discovery, actions
        self._suspect_urls = discovery.suspect_urls
        self._novelty_cache = NoveltyCache()
        self._probe_runner = ProbeRunner(actions, self._on_probes_finished)
        self.rules = HostRuleStore(crawl_db.db, "trap", TrapState)

    def filter_fetch(self, page: Page, key: TrapKey, now: float) -> Decision:
        """Decide about the due suspect `page` of the group `key`."""
        state = self._get_state(key)
        if state.is_trap and page.fetched is None:
            referrer = self._get_referrer(page)
            if self._awaits_month_template(page, referrer, now):
                return Defer()
            if referrer.state is State.TRAP or self._is_empty_month(page, referrer):
                return Reject(Verdict(Reason.TRAP_LINK, state.describe(key.name)))
        if until := state.get_postponement(now):
            return Defer(until, Verdict(Reason.TRAP_BUDGET, key.name))
        return FETCH

    def needs_throttling(self, key: TrapKey) -> bool:
        return self._probe_runner.is_pending(key) or self._get_state(key).needs_throttling

    def on_new_page(self, context: PageContext, links: DiscoveredLinks) -> None:
        """Judge a page that has no verdict yet, and set the priority of its `links`."""
        page, now = context.page, context.now
        key = self._suspect_urls.get_trap_key(page)
        if not (key or links.new or links.suspects):
            return
        new_clauses = self._novelty_cache.add_text(page.host, page.url, context.get_text())
        is_filter = page.depth > 1 and self._is_empty_filter(context, links, new_clauses)
        if is_filter and key is None:
            # Its link looked like any other, since filters in a path resemble subdirectories.
            key = TrapKey(page.host, get_url_signature(page.url))
            self._discovery.mark_suspect({page.id: page.url}, key)
        has_novelty = page.depth == 0 or (
            is_novel(new_clauses)
            and not (is_filter or context.duplicate or context.is_soft_404_suspect)
            # After a restart the cache is empty, and a long template looks novel.
            and not (
                key and self._get_state(key).template.matches_exactly(page.url, context.document)
            )
        )
        self._mark_suspects(page, key, links, has_novelty=has_novelty)
        if has_novelty:
            if key:
                self._record_novel_page(page, key)
            if links.suspects:
                self._promote_links(page, links, now)
            return
        observation = Observation(
            page.id,
            model.compute_weight(page.url, has_new_links=bool(links.new)),
            is_empty_filter=is_filter,
            has_new_text=bool(find_unlinked_words(page.url, context.document, new_clauses)),
        )
        if key:
            self._record_low_novelty_page(context, key, links, observation)
        if links.suspects and page.state is not State.TRAP and not context.is_soft_404_suspect:
            self._suspect_urls.replace_referrer(links.suspects, page, now)

    def on_revisited_page(self, context: PageContext, links: DiscoveredLinks) -> None:
        """Release the withheld URLs that a page has begun to link to."""
        if context.page.depth == 0:
            self._promote_links(context.page, links, context.now)
        else:  # it may be where a trap starts, so its filler pages stay out
            self._suspect_urls.replace_referrer(links.suspects, context.page, context.now)

    def _mark_suspects(
        self, page: Page, key: TrapKey | None, links: DiscoveredLinks, *, has_novelty: bool
    ) -> None:
        groups: defaultdict[TrapKey, dict[int, str]] = defaultdict(dict)
        if has_novelty:
            suspects = _select_sibling_links(page, links.new)
        else:
            suspects = {i: url for i, url in links.new.items() if _is_same_domain(page.url, url)}
        for page_id, url in suspects.items():
            groups[self._get_link_key(page, key, url)][page_id] = url
        for link_key, urls in groups.items():
            self._discovery.mark_suspect(urls, link_key)

    def _get_link_key(self, page: Page, key: TrapKey | None, url: str) -> TrapKey:
        name = model.get_group_name(url, page.url, key.name if key else None)
        if name is None:
            assert key
            return key
        groups = self.rules.get_rules(page.host)
        has_room = name in groups or len(groups) < MAX_GROUPS_PER_HOST
        return TrapKey(page.host, name if has_room else get_section(url))

    def _promote_links(self, page: Page, links: DiscoveredLinks, now: float) -> None:
        sibling_ids = _select_sibling_links(page, links.suspects).keys()
        for suspect in self._crawl_db.get_pages(links.suspects.keys() - sibling_ids).values():
            self._suspect_urls.promote(suspect, now)
        if sibling_ids:
            self._suspect_urls.replace_referrer(sibling_ids, page, now)

    def _is_empty_filter(
        self, context: PageContext, links: DiscoveredLinks, new_clauses: list[str]
    ) -> bool:
        """Return whether a page has facets, no link to a new item, and no text of its own."""
        page, urls = context.page, context.parsed.links
        if not facets.has_facets(page.url, urls):
            return False
        if not all(facets.is_filter_link(page.url, url) for url in links.new.values()):
            return False
        words = find_unlinked_words(page.url, context.document, new_clauses)
        # A sitemap or feed has no version, so a URL that it lists is never an empty filter.
        referrer = self._crawl_db.get_version(self._get_referrer(page).version)
        if len(words) > MAX_FILTER_PAGE_WORDS or referrer is None:
            return False
        referrer_urls = [link.url for link in referrer.get_document().links]
        return facets.repeats_filters(page.url, urls, referrer_urls) or (
            facets.count_filter_combinations(page.url, urls) >= model.MAX_FILTER_COMBINATIONS
        )

    def _record_novel_page(self, page: Page, key: TrapKey) -> None:
        self._suspect_urls.remove(page.id)
        state = self._get_state(key)
        if state.score or state.budget_spent or state.page_count < model.WARM_UP_PAGE_COUNT:
            state.page_count += 1
            state.record_novel_page()
            self._save_state(key, state)

    def _record_low_novelty_page(
        self, context: PageContext, key: TrapKey, links: DiscoveredLinks, observation: Observation
    ) -> None:
        page, now, state = context.page, context.now, self._get_state(key)
        state.page_count += 1
        if observation.is_empty_filter and not state.unbounded_evidence:
            combination_count = facets.count_filter_combinations(page.url, context.parsed.links)
            state.record_filter_count(combination_count)
        if not self._withhold_if_filler(page, key, state, observation, now):
            referrer = self._get_referrer(page)
            state.record_unmatched(observation)
            self._lower_score(context, referrer, state, observation)
            may_branch = links.new or (is_dated(page.url) and is_dated(referrer.url))
            if may_branch and key.name != SUBDOMAINS and state.record_branching():
                self._probe_runner.start_probes(key, page.url, referrer.url, now)
        self._save_state(key, state)
        if links.new:
            self._charge_budget(page, key, links, now)

    def _lower_score(
        self, context: PageContext, referrer: Page, state: TrapState, observation: Observation
    ) -> None:
        """Credit a page that is not filler, unless it is a side page such as a print view."""
        url = context.page.url
        if not state.score or context.duplicate:
            return
        if facets.has_facets(url, context.parsed.links):
            state.record_content()
        elif get_url_signature(url) == get_url_signature(referrer.url):
            if observation.has_new_text or state.template.has_extra_numbers(url, context.document):
                state.record_content()
            else:
                state.record_repetition(observation)

    def _charge_budget(self, page: Page, key: TrapKey, links: DiscoveredLinks, now: float) -> None:
        state, host = self._get_state(key), get_host(page.url)
        remote_ids = [page_id for page_id, url in links.new.items() if get_host(url) != host]
        is_host_farm = key.name == SUBDOMAINS and remote_ids
        state.charge_budget(model.SUBDOMAIN_COST if is_host_farm else 1, now)
        self._save_state(key, state)
        if state.get_postponement(now):
            # Postpone these at once, or each new host would cost a request for its robots.txt.
            for remote_page in self._crawl_db.get_pages(remote_ids).values():
                decision = self.filter_fetch(remote_page, key, now)
                self._actions.apply_decision(remote_page, decision, now)

    def _withhold_if_filler(
        self, page: Page, key: TrapKey, state: TrapState, observation: Observation, now: float
    ) -> bool:
        if not state.unbounded_evidence or page.role is not Role.PAGE:
            return False
        # A template with varying text, such as a weekly event, also fits short real pages.
        may_be_real = observation.has_new_text and state.template.has_varying_text
        is_cycle = state.has_path_cycle and has_repeated_segment(page.url)
        is_redundant = observation.is_empty_filter or is_cycle
        if not is_redundant and (may_be_real or not self._repeats_template(page, state)):
            return False
        state.record_filler(observation)
        verdict = Verdict(Reason.TRAP, f"it has no content, and {state.describe(key.name)}")
        self._actions.apply_decision(page, Defer(now + FILLER_RECHECK_INTERVAL, verdict), now)
        return True

    def _repeats_template(self, page: Page, state: TrapState) -> bool:
        """Return whether `page` matches the template, and is not the first on its path to do so.

        The first stays, because a site may answer any page number with its real last page.
        """
        referrer = self._get_referrer(page)
        return self._matches_template(page, state) and (
            referrer.state is State.TRAP
            or (is_dated(page.url) and is_dated(referrer.url))
            or self._matches_template(referrer, state)
        )

    def _matches_template(self, page: Page, state: TrapState) -> bool:
        document = self._crawl_db.get_document(page)
        return document is not None and state.template.matches(page.url, document)

    def _awaits_month_template(self, page: Page, referrer: Page, now: float) -> bool:
        """Probe the months of a calendar unless that is done. Return whether it is pending."""
        if (key := _get_month_key(page, referrer)) is None:
            return False
        if not self._get_state(key).has_been_probed:
            self._probe_runner.start_probes(key, referrer.url, referrer.url, now)
        return self._probe_runner.is_pending(key)

    def _is_empty_month(self, page: Page, referrer: Page) -> bool:
        """A month links to all its days. They count as real links if it has text of its own."""
        key = _get_month_key(page, referrer)
        document = self._crawl_db.get_document(referrer) if key else None
        if not (key and document):
            return False
        return self._get_state(key).template.explains_text(referrer.url, document)

    def _on_probes_finished(self, key: TrapKey, evidence: ProbeEvidence | None, now: float) -> None:
        state = self._get_state(key)
        if evidence:
            url = evidence.probe.url
            state.record_probe_outcome(f"the site also serves {url}, which links further")
            state.has_path_cycle |= evidence.probe.is_cycle
            state.template.add_response(url, evidence.document)
            self._review_unmatched_pages(key, state, now)
        else:
            state.record_probe_outcome("")
        self._save_state(key, state)

    def _review_unmatched_pages(self, key: TrapKey, state: TrapState, now: float) -> None:
        observations, state.unmatched = state.unmatched, []
        for observation in observations:
            page = self._crawl_db.get_page(observation.page_id)
            is_stored = page.state in (State.INDEXED, State.DUPLICATE)
            is_suspect = is_stored and self._suspect_urls.get_trap_key(page)
            if is_suspect and not self._withhold_if_filler(page, key, state, observation, now):
                state.record_unmatched(observation)

    def _get_referrer(self, page: Page) -> Page:
        return self._crawl_db.get_page(page.via) if page.via else page

    def _get_state(self, key: TrapKey) -> TrapState:
        return self.rules.get_rules(key.host_id).get(key.name) or TrapState()

    def _save_state(self, key: TrapKey, state: TrapState) -> None:
        self.rules.save(*key, state, state.unbounded_evidence if state.is_trap else "")


def _get_month_key(page: Page, referrer: Page) -> TrapKey | None:
    """Return the group of `referrer` if it is another calendar view than `page`."""
    name = get_url_signature(referrer.url)
    is_other_view = is_dated(referrer.url) and name != get_url_signature(page.url)
    return TrapKey(referrer.host, name) if is_other_view else None


def _select_sibling_links(page: Page, links: dict[int, str]) -> dict[int, str]:
    """Return the `links` to another date or query of `page`, which any such page links to."""
    if page.depth == 0 or not links:
        return {}
    query_prefix, is_page_dated = f"{page.url.partition('?')[0]}?", is_dated(page.url)

    def is_sibling(url: str) -> bool:
        if url.startswith(query_prefix):
            return url.count("=") > min(1, page.url.count("=")) or is_dated(url)
        return is_page_dated and is_dated(url)

    return {page_id: url for page_id, url in links.items() if is_sibling(url)}


def _is_same_domain(first_url: str, second_url: str) -> bool:
    first, second = get_hostname(first_url), get_hostname(second_url)
    return first == second or get_registered_domain(first) == get_registered_domain(second)
