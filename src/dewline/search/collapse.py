"""Collapses a page's stored versions, near-duplicates, site versions and translations."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import filterfalse

from dewline.analysis.analyzer import get_title_lead, tokenize
from dewline.dedup.near import NearDuplicateSignature
from dewline.index.plan import QueryPlan
from dewline.model.document import Document
from dewline.search.context import SearchContext
from dewline.search.documents import LoadedDocument
from dewline.search.ranker import RankedHit
from dewline.urls.doc_paths import parse_doc_path, rank_version
from dewline.urls.normalize import get_host

MAX_COMPARED_DUPLICATES = 8  # earlier results with the same title
COMPARED_TEXT_LENGTH = 3000  # characters
MIN_VERSION_OVERLAP = 0.6  # the fraction of the smaller vocabulary that two versions share
MIN_LEADER_SCORE = 0.7  # relative to the best; a translation below it is in another language


class Member:
    """A ranked page with its document."""

    def __init__(self, ranked: RankedHit, loaded: LoadedDocument) -> None:
        self.ranked, self.hit = ranked, ranked.hit
        self.loaded, self.document = loaded, loaded.document
        self.path = parse_doc_path(ranked.hit.url)

    @cached_property
    def signature(self) -> NearDuplicateSignature:
        return NearDuplicateSignature(self.document)


class ResultGroup:
    """One result. It has the rank of its best member, and shows its leader."""

    def __init__(self, best: Member) -> None:
        self.best = self.leader = best
        self.variants = [best]  # versions and translations
        self.duplicates: list[Member] = []


def select_one_version_per_page(ranking: Sequence[RankedHit]) -> list[RankedHit]:
    """For an archive search. The current version is shown if it matches as fully as any."""
    best: dict[int, RankedHit] = {}
    for ranked in ranking:
        first = best.setdefault(ranked.hit.page_id, ranked)
        is_equal_match = ranked.is_full_match == first.is_full_match
        if first.hit.archived and not ranked.hit.archived and is_equal_match:
            first.hit = ranked.hit
    return list(best.values())


class Collapser:
    def __init__(
        self,
        context: SearchContext,
        plan: QueryPlan,
        *,
        collapse_duplicates: bool,
        pinned_keys: Sequence[int],
    ) -> None:
        self._context, self._plan, self._pinned_keys = context, plan, pinned_keys
        self._collapse_duplicates = collapse_duplicates
        self._pending: dict[str, RankedHit] = {}  # by URL, in rank order
        self._urls_by_path = defaultdict[str, list[str]](list)
        self._groups_by_url: dict[str, ResultGroup] = {}  # by members' URLs and those they declare
        self._groups_by_title = defaultdict[tuple[str, ...], list[ResultGroup]](list)

    def collapse_hits(
        self, ranking: Sequence[RankedHit], count: int
    ) -> tuple[list[ResultGroup], list[RankedHit]]:
        """Return the first `count` groups, and the hits in none of them."""
        pending = self._pending = {ranked.hit.url: ranked for ranked in ranking}
        for url in pending:
            self._urls_by_path[parse_doc_path(url).page_key].append(url)
        groups: list[ResultGroup] = []
        while pending and len(groups) < count:
            member = self._load_member(pending.pop(next(iter(pending))))
            if member is None:
                continue
            if not self._is_collapsible(member):
                groups.append(ResultGroup(member))
            elif not self._join_group(member):
                groups.append(group := self._start_group(member))
                self._gather_variants(group)
        for group in groups:
            if len(group.variants) > 1:
                group.leader = self._choose_leader(group)
        return groups, list(pending.values())

    def _gather_variants(self, group: ResultGroup) -> None:
        """Move the variants of `group` into it from the pending hits, however low they rank."""
        for member in group.variants:  # which grows
            related_urls = self._urls_by_path[member.path.page_key]
            for url in filter(
                self._pending.__contains__, related_urls + _get_declared_urls(member.document)
            ):
                other = self._load_member(self._pending[url])
                if other and self._is_collapsible(other) and _are_variants(member, other):
                    self._add_variant(group, other)
                    del self._pending[url]

    def _load_member(self, ranked: RankedHit) -> Member | None:
        loaded = self._context.load_document(ranked.hit)
        return Member(ranked, loaded) if loaded else None

    def _is_collapsible(self, member: Member) -> bool:
        settings = self._context.settings
        if settings.site and "duplicate" in settings.get_site(get_host(member.hit.url)).overrule:
            return False
        return member.hit.key not in self._pinned_keys

    def _start_group(self, member: Member) -> ResultGroup:
        group = self._groups_by_url[member.hit.url] = ResultGroup(member)
        if canonical := member.document.canonical:
            self._groups_by_url.setdefault(canonical, group)
        if self._collapse_duplicates:
            self._groups_by_title[member.loaded.duplicate_key].append(group)
        return group

    def _add_variant(self, group: ResultGroup, member: Member) -> None:
        group.variants.append(member)
        self._groups_by_url[member.hit.url] = group

    def _join_group(self, member: Member) -> bool:
        """Add `member` to an earlier group that it belongs to, and return whether there is one."""
        for url in _get_declared_urls(member.document):
            if (group := self._groups_by_url.get(url)) and _are_variants(group.best, member):
                self._add_variant(group, member)
                return True
        if self._collapse_duplicates:
            for group in self._groups_by_title[member.loaded.duplicate_key][
                :MAX_COMPARED_DUPLICATES
            ]:
                if self._is_duplicate(group.best, member):
                    group.duplicates.append(member)
                    return True
        return False

    def _is_duplicate(self, first: Member, later: Member) -> bool:
        """A near-duplicate stays separate if it has a query word that `first` lacks."""
        same_owner = first.hit.owner == later.hit.owner
        return first.signature.is_duplicate_of(later.signature, same_owner=same_owner) and not any(
            any(map(later.signature.contains_phrase, term.get_spellings()))
            and not any(map(first.signature.contains_phrase, term.get_spellings()))
            for term in self._plan.terms
        )

    def _choose_leader(self, group: ResultGroup) -> Member:
        """Prefer the query's language, a version it names, the canonical URL, then stability."""
        best = group.best.ranked
        members = [m for m in group.variants if m.ranked.is_full_match == best.is_full_match]
        # Pages of one site are penalised for crowding, so their text scores are compared.
        top_score = max(member.ranked.text_score for member in members)
        languages = {
            member.document.language
            for member in members
            if member.ranked.text_score >= MIN_LEADER_SCORE * top_score
        }
        canonical_urls = {
            m.document.canonical for m in members if m.document.canonical != m.hit.url
        }
        default_urls = {
            url for m in members for code, url in m.document.alternates if code == "x-default"
        }
        phrases = {term.words for clause in self._plan.clauses for term in clause}

        def get_preference(member: Member) -> tuple[object, ...]:
            return (
                member.document.language in languages,
                tuple(tokenize(member.path.version.removeprefix("v"))) in phrases,
                member.hit.url in canonical_urls,
                rank_version(member.path.version),
                member.hit.url in default_urls,
                member.document.language == self._context.vocabulary.languages[0],
            )

        return max(members, key=get_preference)


def _get_declared_urls(document: Document) -> list[str]:
    urls = [url for _, url in document.alternates]
    return [*urls, document.canonical] if document.canonical else urls


def _are_variants(first: Member, second: Member) -> bool:
    """Return whether two pages are translations or versions of one page.

    Sites often misconfigure `rel=canonical`, and paths can be alike by chance, so versions must
    also have the same title and similar text.
    """
    if first.hit.owner != second.hit.owner and not _declare_each_other(first, second):
        return False
    has_same_path = first.path.page_key == second.path.page_key
    if first.document.language != second.document.language:
        return any(
            (has_same_path and one.path.language == one.document.language != "")
            or any(url == other.hit.url for _, url in one.document.alternates)
            for one, other in ((first, second), (second, first))
        )
    if _declare_each_other(first, second):  # regional variants, such as en-GB and en-US
        return True
    urls = [(member.document.canonical or member.hit.url) for member in (first, second)]
    has_other_version = has_same_path and first.path.version != second.path.version
    return (has_other_version or urls[0] == urls[1]) and _are_similar(
        first.document, second.document
    )


def _declare_each_other(first: Member, second: Member) -> bool:
    return all(
        any(url == other.hit.url for _, url in one.document.alternates)
        for one, other in ((first, second), (second, first))
    )


def _are_similar(first: Document, second: Document) -> bool:
    titles = [
        list(filterfalse(_has_digit, tokenize(get_title_lead(d.title)))) for d in (first, second)
    ]
    if titles[0] != titles[1]:
        return False
    words = [set((d.text or d.rest)[:COMPARED_TEXT_LENGTH].split()) for d in (first, second)]
    return len(words[0] & words[1]) >= MIN_VERSION_OVERLAP * min(map(len, words))


def _has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))
