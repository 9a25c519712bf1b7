"""Probes suspicious URL patterns with random URLs, and withdraws pages that equal the response."""

from functools import partial
from random import Random
from typing import NamedTuple

from dewline.model.document import Document
from dewline.model.messages import Fault, FetchResult
from dewline.model.packing import unpack_document
from dewline.model.pages import Page, Priority
from dewline.model.reasons import Reason, Verdict
from dewline.model.states import Role, State
from dewline.model.units import DAY
from dewline.quality.actions import DetectorActions
from dewline.quality.facets import has_facets
from dewline.quality.host_rules import HostRuleStore
from dewline.quality.page_context import PageContext
from dewline.quality.soft404 import model
from dewline.quality.soft404.model import SHORT_TEXT_LENGTH, ErrorPageFingerprint, is_home_page
from dewline.quality.soft404.prefilter import Soft404Prefilter, Suspicion
from dewline.quality.url_params.syntax import parse_parameters
from dewline.store.reader import CrawlDbReader
from dewline.urls.normalize import get_origin, normalize_url
from dewline.urls.patterns import is_dated, looks_random
from dewline.urls.variants import get_prefix_range

FINGERPRINT_TTL = 14 * DAY
MAX_PATTERNS_PER_HOST = 16
MAX_QUERY_PATTERNS_PER_HOST = 4
MAX_HARD_ERROR_PROBES = {Suspicion.STRONG: 6, Suspicion.WEAK: 2}  # then a host is not probed again
MAX_SOFT_ERROR_PROBES = 8  # to learn which words of a host's error pages vary
MAX_PROBE_REDIRECTS = 3
MAX_REVIEWED_PAGES = 2000
MAX_COMPARED_PAGES = 50
_REMOVAL_NOTICE = Verdict(Reason.SOFT_404, "its text has been replaced by a not-found notice")


class _Probe(NamedTuple):
    suspect: Page
    url_pattern: str
    url: str  # before any redirect


class Soft404Detector:
    def __init__(self, crawl_db: CrawlDbReader, actions: DetectorActions) -> None:
        self._crawl_db, self._actions = crawl_db, actions
        self._prefilter, self._random = Soft404Prefilter(crawl_db), Random()
        self._pending_patterns: dict[int, set[str]] = {}  # by host ID
        self.rules = HostRuleStore(crawl_db.db, "soft-404", ErrorPageFingerprint)

    def is_probing(self, host_id: int) -> bool:
        return host_id in self._pending_patterns

    def classify_page(self, context: PageContext) -> Verdict | None:
        """Classify a page before it is indexed. If that takes a probe, it is reviewed later."""
        page, now = context.page, context.now
        if self._is_removal_notice(context):
            return _REMOVAL_NOTICE
        if self._is_in_hard_error_directory(page, now):
            return None
        suspicion, fingerprints = self._prefilter.rate_page(context), self._get_fingerprints(page)
        if not (suspicion or fingerprints) or _is_exempt(page) or _is_filtered_list(context):
            return None
        for url_pattern, fingerprint in fingerprints:
            is_comparable = fingerprint.has_similar_length(context.parsed.text_length)
            document = context.document if is_comparable else None
            if verdict := self._match_page(page, fingerprint, document):
                self._renew_if_expired(page, url_pattern, fingerprint, now)
                return verdict
            if document and self._is_near_match(page, fingerprint, document):
                self._start_probe(page, url_pattern)
                suspicion = Suspicion.STRONG
        if suspicion and not is_dated(page.url):
            url = (self._get_redirect_source(page) or page).url
            # A site that ignores a token serves the same real page for any other token.
            if not ("?" in url and looks_random(url.rpartition("=")[2])):
                self._probe_if_unknown(page, model.get_probe_pattern(url), suspicion, now)
                context.is_soft_404_suspect = self.is_probing(page.host)
        return None

    def on_redirect(self, page: Page, target: Page, now: float) -> None:
        if page.role is Role.SITEMAP and is_home_page(target.url):
            self.on_catch_all_response(page, now)
        if _is_exempt(page):
            return
        for url_pattern, fingerprint in self._get_fingerprints(page):
            if verdict := _match_redirect(page, target, fingerprint):
                self._actions.withdraw_page(page, verdict)
                self._renew_if_expired(page, url_pattern, fingerprint, now)
                return
        if self._prefilter.is_suspicious_redirect(page, target):
            self._probe_if_unknown(page, model.get_probe_pattern(page.url), Suspicion.STRONG, now)

    def on_catch_all_response(self, page: Page, now: float) -> None:
        """Probe the host of `page`, a guessed sitemap URL that returned an HTML page."""
        self._probe_if_unknown(page, f"{get_origin(page.url)}/*", Suspicion.STRONG, now)

    def _is_removal_notice(self, context: PageContext) -> bool:
        """No probe shows this: some sites return 404 except for pages that they once had."""
        page, parsed_page = context.page, context.parsed
        is_unchanged = parsed_page.content_hash == page.content
        if parsed_page.text_length > SHORT_TEXT_LENGTH or is_unchanged or _is_exempt(page):
            return False
        former = self._crawl_db.get_version(page.version)
        return former is not None and model.is_removal_notice(
            former.get_document(), context.document
        )

    def _is_in_hard_error_directory(self, page: Page, now: float) -> bool:
        """The fast path for most pages: a probe of the same directory has returned 404."""
        directory, _, name = page.url.rpartition("/")
        fingerprint = self.rules.get_rules(page.host).get(f"{directory}/*.{name.partition('.')[2]}")
        if fingerprint is None or name[:1].isdigit():
            return False
        return fingerprint.is_hard_error and not _is_expired(fingerprint, now)

    def _get_fingerprints(self, page: Page) -> list[tuple[str, ErrorPageFingerprint]]:
        """Return the soft error pages known on the host of `page`, with their URL patterns."""
        rules = self.rules.get_rules(page.host)
        return [(pattern, rule) for pattern, rule in rules.items() if not rule.is_hard_error]

    def _match_page(
        self, page: Page, fingerprint: ErrorPageFingerprint, document: Document | None
    ) -> Verdict | None:
        if fingerprint.is_exempt(page.url):
            return None
        probe = f"the random URL {fingerprint.url}"
        if fingerprint.redirects_to(page.url) and self._get_redirect_source(page):
            return Verdict(Reason.SOFT_404, f"{probe} redirects to it")
        if not (document and fingerprint.matches(page.url, document)):
            return None
        # A site may serve a real page in place of missing ones. Its link text identifies it.
        if not fingerprint.has_error_phrase and self._is_named_by_referrer(page, document):
            return None
        return Verdict(Reason.SOFT_404, f"it has the same text as {probe}")

    def _is_named_by_referrer(self, page: Page, document: Document) -> bool:
        referrer = self._crawl_db.get_page(page.via) if page.via else page
        if referrer.state is State.LISTING:
            return True
        links = (self._crawl_db.get_document(referrer) or Document()).links
        return any(link.url == page.url and model.is_title(link.anchor, document) for link in links)

    def _get_redirect_source(self, page: Page) -> Page | None:
        """Return the page that redirects to `page`, if that is how `page` was discovered."""
        source = self._crawl_db.get_page(page.via) if page.via else page
        is_redirect = source is not page and (source.host, source.depth) == (page.host, page.depth)
        return source if is_redirect and not _is_exempt(source) else None

    def _is_near_match(
        self, page: Page, fingerprint: ErrorPageFingerprint, document: Document
    ) -> bool:
        probe_count = sum(other.probe_count for _, other in self._get_fingerprints(page))
        may_vary = fingerprint.noise > 0 or fingerprint.probe_count < MAX_SOFT_ERROR_PROBES // 2
        has_budget = probe_count < MAX_SOFT_ERROR_PROBES
        return may_vary and has_budget and fingerprint.resembles(page.url, document)

    def _probe_if_unknown(
        self, page: Page, url_pattern: str, suspicion: Suspicion, now: float
    ) -> None:
        rules = self.rules.get_rules(page.host)
        for pattern, rule in list(rules.items()):
            if rule.is_hard_error and _is_expired(rule, now):
                self.rules.remove(page.host, pattern)
        probe_count = sum(rule.is_hard_error for rule in rules.values())
        probe_count += len(self._pending_patterns.get(page.host, ()))
        limit = MAX_QUERY_PATTERNS_PER_HOST if "?" in url_pattern else MAX_PATTERNS_PER_HOST
        has_budget = len(rules) < limit and probe_count < MAX_HARD_ERROR_PROBES[suspicion]
        if has_budget and url_pattern not in rules:
            self._start_probe(page, url_pattern)

    def _renew_if_expired(
        self, page: Page, url_pattern: str, fingerprint: ErrorPageFingerprint, now: float
    ) -> None:
        if _is_expired(fingerprint, now):
            self._start_probe(page, url_pattern)

    def _start_probe(self, suspect: Page, url_pattern: str) -> None:
        pending_patterns = self._pending_patterns.setdefault(suspect.host, set())
        if url_pattern not in pending_patterns:
            pending_patterns.add(url_pattern)
            url = model.generate_probe_url(url_pattern, self._random)
            self._send_probe(_Probe(suspect, url_pattern, url), url, redirect_count=0)

    def _send_probe(self, probe: _Probe, url: str, redirect_count: int) -> None:
        self._actions.send_probe(url, partial(self._on_probe_result, probe, url, redirect_count))

    def _on_probe_result(
        self, probe: _Probe, url: str, redirect_count: int, result: FetchResult
    ) -> None:
        parsed_page, host_id = result.parsed_page, probe.suspect.host
        location = (
            parsed_page.refresh[1] if parsed_page and parsed_page.refresh else result.location
        )
        target = normalize_url(location, url) if location and result.status < 400 else None
        if target and model.is_probe_rewrite(probe.url, target):
            if redirect_count < MAX_PROBE_REDIRECTS and get_origin(target) == get_origin(url):
                self._send_probe(probe, target, redirect_count + 1)
                return
            target = None
        self._pending_patterns[host_id].discard(probe.url_pattern)
        if not self._pending_patterns[host_id]:
            del self._pending_patterns[host_id]
        self._actions.wake_host(host_id, result.fetched_at)
        if result.fault is not Fault.UNREACHABLE:
            self._update_fingerprint(probe, target, result)

    def _update_fingerprint(self, probe: _Probe, target: str | None, result: FetchResult) -> None:
        parsed_page, host_id = result.parsed_page, probe.suspect.host
        fingerprint = self.rules.get_rules(host_id).get(probe.url_pattern)
        if (
            not fingerprint
            or fingerprint.is_hard_error
            or _is_expired(fingerprint, result.fetched_at)
        ):
            fingerprint = ErrorPageFingerprint(probe.url, result.fetched_at)
        if target:
            fingerprint.add_redirect(probe.url, target)
        elif parsed_page and not (
            parsed_page.refresh or parsed_page.interstitial or parsed_page.frames
        ):
            document = unpack_document(parsed_page.packed)
            fingerprint.add_response(probe.url, document)
            fingerprint.is_hard_error = not self._is_error_page(probe, fingerprint, document)
        else:
            fingerprint.is_hard_error = True
        if fingerprint.is_hard_error:
            self.rules.save(host_id, probe.url_pattern, fingerprint)
            return
        outcome = f"redirects to {fingerprint.target}" if fingerprint.target else "returns 200"
        self.rules.save(
            host_id, probe.url_pattern, fingerprint, f"the random URL {probe.url} {outcome}"
        )
        self._review_stored_pages(probe, fingerprint)

    def _is_error_page(
        self, probe: _Probe, fingerprint: ErrorPageFingerprint, response: Document
    ) -> bool:
        """A site may ignore the randomized part of a URL, or generate a page for any value."""
        suspect, url_pattern, _ = probe
        if model.is_generated_page(probe.url, response):
            return False
        if fingerprint.has_error_phrase:
            return True
        if model.is_page_of_url(suspect.url, response):
            return False
        if "?" not in url_pattern and "#" not in url_pattern:
            return True
        if any(looks_random(parameter.value) for parameter in parse_parameters(suspect.url)):
            return False
        if "?" in url_pattern and fingerprint.text_length >= SHORT_TEXT_LENGTH:
            return False
        # The value matters only if some page of the pattern differs from the response.
        return any(
            not (
                fingerprint.matches(page.url, document) or fingerprint.resembles(page.url, document)
            )
            for page in self._get_stored_pages(url_pattern, MAX_COMPARED_PAGES)
            if model.get_probe_pattern(page.url) == url_pattern
            and (document := self._crawl_db.get_document(page))
        )

    def _review_stored_pages(self, probe: _Probe, fingerprint: ErrorPageFingerprint) -> None:
        """Apply a new `fingerprint` to the pages that were fetched before it was known."""
        pages = {
            probe.suspect,
            *self._get_stored_pages(probe.url_pattern, MAX_REVIEWED_PAGES),
            *self._get_stored_pages(f"{get_origin(probe.url)}/", MAX_REVIEWED_PAGES),
        }
        # Aliases go first, so that none replaces its canonical page.
        for page in sorted(pages, key=lambda page: (page.state is State.INDEXED, page.id)):
            if _is_exempt(page) or page.state not in (
                State.INDEXED,
                State.DUPLICATE,
                State.REDIRECT,
            ):
                continue
            target_id = page.shows or (page.indexed_as if page.state is State.REDIRECT else None)
            target = self._crawl_db.get_page(target_id) if target_id else None
            if target and fingerprint.redirects_to(target.url):
                verdict = _match_redirect(page, target, fingerprint)
            else:
                document = self._crawl_db.get_document(page) if page.content is not None else None
                if document and not fingerprint.has_similar_length(len(document.text)):
                    document = None
                verdict = self._match_page(page, fingerprint, document)
                if not verdict and document and self._is_near_match(page, fingerprint, document):
                    self._start_probe(page, probe.url_pattern)
            if verdict:
                self._actions.withdraw_page(page, verdict)

    def _get_stored_pages(self, url_pattern: str, limit: int) -> list[Page]:
        return self._crawl_db.select_pages(
            "url >= ? AND url < ? AND +state IN ('indexed', 'duplicate', 'redirect') LIMIT ?",
            *get_prefix_range(url_pattern.partition("#")[0].partition("*")[0]),
            limit,
        )


def _is_expired(fingerprint: ErrorPageFingerprint, now: float) -> bool:
    return now - fingerprint.created_at > FINGERPRINT_TTL


def _is_exempt(page: Page) -> bool:
    is_home = is_home_page(page.url) and "?" not in page.url
    return page.role not in (Role.PAGE, Role.POST) or is_home or page.source is None


def _is_filtered_list(context: PageContext) -> bool:
    """Filtered lists resemble each other and accept any value, but are not error pages."""
    page = context.page
    may_be_filter = "?" in page.url or page.priority is Priority.DEFERRED
    return may_be_filter and has_facets(page.url, context.parsed.links)


def _match_redirect(page: Page, target: Page, fingerprint: ErrorPageFingerprint) -> Verdict | None:
    if not fingerprint.redirects_to(target.url) or fingerprint.is_exempt(page.url):
        return None
    detail = f"it redirects to {target.url}, as does the random URL {fingerprint.url}"
    return Verdict(Reason.SOFT_404, detail)
