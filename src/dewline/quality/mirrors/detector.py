"""Finds mirrors by comparing fetched pages, and gives a mirror and its original one owner.

Every page of a mirror is still fetched, at the lowest priority: any one of them may differ.
"""

from collections import defaultdict
from functools import cached_property

import msgspec

from dewline.model.decisions import FETCH, Decision, Defer
from dewline.model.packing import hash_bytes
from dewline.model.pages import Page, Priority
from dewline.model.reasons import Reason, Verdict
from dewline.model.settings import Settings
from dewline.model.states import State
from dewline.model.units import DAY, HOUR
from dewline.quality.actions import DetectorActions
from dewline.quality.host_rules import HostRuleStore
from dewline.quality.mirrors import model
from dewline.quality.mirrors.model import MirrorEvidence
from dewline.quality.page_context import PageContext
from dewline.quality.url_params.syntax import find_differing_parameters, parse_parameters
from dewline.store.writer import CrawlDbWriter
from dewline.urls.normalize import get_host, get_origin, get_path, strip_scheme_and_www
from dewline.urls.variants import get_prefix_range, is_same_site

MAX_PREFIXES_PER_HOST = 12
MAX_COMPARED_PAGES = 300  # of those that were fetched before their prefix became a candidate
TITLE_CACHE_SIZE = 20_000


class MirrorDetector:
    def __init__(
        self, crawl_db: CrawlDbWriter, settings: Settings, actions: DetectorActions
    ) -> None:
        self._crawl_db, self._settings, self._actions = crawl_db, settings, actions
        self._home_pages_by_title: dict[int, int] = {}
        self.rules = HostRuleStore(crawl_db.db, "mirror", MirrorEvidence)

    def filter_fetch(self, page: Page, now: float) -> Decision:
        """Move a newly queued `page` of a confirmed mirror behind its host's other URLs."""
        for prefix, mirror in self._find_covering_rules(page):
            original = self._find_counterpart(page, prefix, mirror.original)
            if not (mirror.is_confirmed and original):
                continue
            is_alias = strip_scheme_and_www(prefix) == strip_scheme_and_www(mirror.original)
            if is_alias and not mirror.differing_paths and original.state is State.INDEXED:
                # The same server under another scheme or `www.` has no editions to find.
                detail = f"{original.url}: {prefix} {mirror.description}"
                return Defer(
                    now + DAY, Verdict(Reason.PROBABLE_DUPLICATE, detail), Priority.BACKLOG
                )
            if page.priority is Priority.BACKLOG:
                return Defer(now)
        return FETCH

    def on_page_parsed(self, context: PageContext) -> None:
        """Compare an indexed or duplicate page with its counterparts under other prefixes."""
        page, now = context.page, context.now
        other = context.duplicate or self._find_home_page_with_same_title(context)
        if other and not find_differing_parameters(page.url, other.url):
            self._add_candidate(page, other, now)
        for prefix, mirror in self._find_covering_rules(page):
            if mirror.has_moved:  # it serves pages again
                self._remove_rule(page.host, prefix)
            elif original := self._find_counterpart(page, prefix, mirror.original):
                self._compare_pages(page, original, prefix, mirror, now)
        for host_id, prefix in self._candidates_by_origin.get(get_origin(page.url), ()):
            rule = self.rules.get_rules(host_id).get(prefix)
            is_original = rule and not rule.has_moved and page.url.startswith(rule.original)
            if (
                rule
                and is_original
                and (copy := self._find_counterpart(page, rule.original, prefix))
            ):
                self._compare_pages(copy, page, prefix, rule, now)

    def on_permanent_redirect(self, page: Page, target: Page) -> None:
        """Record a permanent redirect from `page` to the same path on another site."""
        prefixes = model.find_mirror_prefixes(page.url, target.url)
        if not prefixes or is_same_site(page.url, target.url) or self._is_overruled(page.url):
            return
        (prefix, original), rules = prefixes, self.rules.get_rules(page.host)
        mirror = rules.get(prefix) or MirrorEvidence(original)
        if mirror.original != original or len(rules) >= MAX_PREFIXES_PER_HOST:
            return
        mirror.record_match(page.url[len(prefix) :], hash_bytes(page.url.encode()))
        mirror.has_moved = True
        is_whole_site = get_path(page.url) == "/" or mirror.has_enough_matches
        is_confirmed = is_whole_site and not self._get_fetched_pages(prefix, limit=1)
        self._save_rule(page.host, prefix, mirror, is_confirmed=is_confirmed)

    def reset_host(self, host_id: int) -> None:
        for prefix in list(self.rules.get_rules(host_id)):
            self._remove_rule(host_id, prefix)

    @cached_property
    def _candidates_by_origin(self) -> defaultdict[str, list[tuple[int, str]]]:
        """The host ID and prefix of each possible mirror, by the origin of its original."""
        candidates = defaultdict(list)
        for host_id, prefix in self.rules.list_keys():
            original = self.rules.get_rules(host_id)[prefix].original
            candidates[get_origin(original)].append((host_id, prefix))
        return candidates

    def _find_covering_rules(self, page: Page) -> list[tuple[str, MirrorEvidence]]:
        rules = self.rules.get_rules(page.host)
        return [(prefix, rule) for prefix, rule in rules.items() if page.url.startswith(prefix)]

    def _find_counterpart(self, page: Page, prefix: str, other_prefix: str) -> Page | None:
        return self._crawl_db.find_page(other_prefix + page.url[len(prefix) :])

    def _find_home_page_with_same_title(self, context: PageContext) -> Page | None:
        """A mirror that adds links to every page has no exact duplicates to reveal it."""
        page, title = context.page, context.parsed.title
        if not (title and page.depth <= 1 and page.url.endswith("/")):
            return None
        if len(self._home_pages_by_title) > TITLE_CACHE_SIZE:
            self._home_pages_by_title.clear()
        other_id = self._home_pages_by_title.setdefault(hash(title), page.id)
        return None if other_id == page.id else self._crawl_db.get_page(other_id)

    def _add_candidate(self, first: Page, second: Page, now: float) -> None:
        if first.private or second.private or not model.find_mirror_prefixes(first.url, second.url):
            return
        documents = map(self._crawl_db.get_document, (first, second))
        canonical_urls = {document.canonical for document in documents if document}
        original, copy = model.order_original_first(first, second, canonical_urls)
        prefixes = model.find_mirror_prefixes(copy.url, original.url)
        # A prefix with a parameter holds a session ID.
        if not prefixes or any(self._is_overruled(p) or parse_parameters(p) for p in prefixes):
            return
        (prefix, original_prefix), rules = prefixes, self.rules.get_rules(copy.host)
        reverse_rule = self.rules.get_rules(original.host).get(original_prefix)
        is_known = prefix in rules or (reverse_rule and reverse_rule.original == prefix)
        if not is_known and len(rules) < MAX_PREFIXES_PER_HOST:
            mirror = MirrorEvidence(original_prefix)
            self._candidates_by_origin[get_origin(original_prefix)].append((copy.host, prefix))
            self._save_rule(copy.host, prefix, mirror, is_confirmed=False)
            self._compare_fetched_pages(prefix, mirror, now)

    def _compare_fetched_pages(self, prefix: str, mirror: MirrorEvidence, now: float) -> None:
        for copy in self._get_fetched_pages(prefix):
            if original := self._find_counterpart(copy, prefix, mirror.original):
                self._compare_pages(copy, original, prefix, mirror, now)

    def _compare_pages(
        self, copy: Page, original: Page, prefix: str, mirror: MirrorEvidence, now: float
    ) -> None:
        if copy.content is None or original.content is None or copy.shows:
            return
        document, original_document = map(self._crawl_db.get_document, (copy, original))
        if not (document and original_document):
            return
        path = copy.url[len(prefix) :]
        is_equal = document.title == original_document.title and (
            document.text or document.rest
        ) == (original_document.text or original_document.rest)
        if is_equal or model.differ_only_in_links(document, original_document):
            mirror.record_match(path, hash_bytes(original_document.text.encode()))
        elif path:  # the home page of a mirror often says that it is one
            mirror.record_mismatch(path)
            older, newer = sorted((copy, original), key=lambda page: page.fetched or 0)
            if (older.fetched or 0) < (newer.fetched or 0) - HOUR:
                self._actions.revisit_page(older, now)  # it may have had the same edit
        was_confirmed = mirror.is_confirmed
        is_confirmed = mirror.has_enough_matches and (
            was_confirmed or self._has_mostly_counterparts(prefix, mirror)
        )
        self._save_rule(copy.host, prefix, mirror, is_confirmed=is_confirmed)
        if is_confirmed and is_equal and copy.source and not (copy.private or original.private):
            detail = f"it is the same as {original.url}: {prefix} {mirror.description}"
            self._actions.mark_mirror(copy, original, Verdict(Reason.MIRROR, detail))
        if is_confirmed and not was_confirmed:
            self._compare_fetched_pages(prefix, mirror, now)

    def _has_mostly_counterparts(self, prefix: str, mirror: MirrorEvidence) -> bool:
        counterparts = [
            self._find_counterpart(page, prefix, mirror.original)
            for page in self._get_fetched_pages(prefix)
        ]
        return counterparts.count(None) <= mirror.match_count

    def _get_fetched_pages(self, prefix: str, limit: int = MAX_COMPARED_PAGES) -> list[Page]:
        condition = "url >= ? AND url < ? AND +content IS NOT NULL LIMIT ?"
        return self._crawl_db.select_pages(condition, *get_prefix_range(prefix), limit)

    def _is_overruled(self, url: str) -> bool:
        overruled = self._settings.get_site(get_host(url)).overrule
        return "mirror" in overruled or "duplicate" in overruled

    def _remove_rule(self, host_id: int, prefix: str) -> None:
        self._save_rule(host_id, prefix, self.rules.get_rules(host_id)[prefix], is_confirmed=False)
        self.rules.remove(host_id, prefix)

    def _save_rule(
        self, host_id: int, prefix: str, mirror: MirrorEvidence, *, is_confirmed: bool
    ) -> None:
        """Save `mirror`, and keep the table of owners in step with `is_confirmed`."""
        has_changed, mirror.is_confirmed = is_confirmed != mirror.is_confirmed, is_confirmed
        self.rules.save(host_id, prefix, mirror, f"it {mirror.description}" * is_confirmed)
        if has_changed and not is_same_site(prefix, mirror.original):
            copy, original = strip_scheme_and_www(prefix), strip_scheme_and_www(mirror.original)
            originals = msgspec.json.decode(self._crawl_db.get_meta("mirrors", "{}"))
            originals.pop(copy, None)
            if is_confirmed and originals.get(original) != copy:
                originals[copy] = original
            self._crawl_db.set_meta("mirrors", msgspec.json.encode(originals).decode())
