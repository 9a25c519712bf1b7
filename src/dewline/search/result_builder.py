"""Builds the results that a search returns, with their sections, snippets and alternates."""

from collections import Counter
from collections.abc import Iterator, Sequence

from dewline.index.plan import QueryPlan
from dewline.model.document import Document
from dewline.model.sections import Section
from dewline.model.units import to_optional_datetime
from dewline.search.collapse import Member, ResultGroup
from dewline.search.context import PageHit, SearchContext
from dewline.search.highlighter import Highlighter
from dewline.search.models import Alternate, Copy, Result, SectionResult
from dewline.search.ranker import RankedHit
from dewline.search.section_scores import SectionScores
from dewline.search.snippets import (
    SNIPPET_LENGTH,
    Snippet,
    build_snippet,
    remove_table_of_contents,
    remove_unquotable,
)
from dewline.urls.doc_paths import parse_doc_path, rank_version

MAX_SECTIONS = 3
MAX_ALTERNATES = 50
MAX_TITLE_LENGTH = 300

_LIFETIME_SQL = """SELECT
    (SELECT at FROM versions WHERE page = ?1 AND id <= ?2 AND significant ORDER BY id DESC),
    (SELECT at FROM versions WHERE page = ?1 AND id > ?2 AND significant ORDER BY id)"""


class ResultBuilder:
    def __init__(
        self,
        context: SearchContext,
        plan: QueryPlan,
        sections: SectionScores,
        pinned_keys: Sequence[int],
    ) -> None:
        self._context, self._sections, self._pinned_keys = context, sections, pinned_keys
        self._terms = [*(term for clause in plan.clauses for term in clause), *plan.content_terms]
        self._highlighters: dict[str, Highlighter] = {}

    def build_results(
        self, groups: Sequence[ResultGroup], later_hits: Sequence[RankedHit]
    ) -> list[Result]:
        """Build a result for each of `groups`. `later_hits` are those that follow them."""
        self._sections.fill_missing([group.leader.hit.key for group in groups])
        results = list(map(self._build_result, groups))
        later_counts = Counter(ranked.hit.owner for ranked in later_hits)
        if len({*later_counts, *(result.site for result in results)}) > 1:
            for result in reversed(results):
                result.more_from_site = later_counts.pop(result.site, 0)
        return results

    def get_highlighter(self, language: str) -> Highlighter:
        if language not in self._highlighters:
            self._highlighters[language] = Highlighter(self._terms, language)
        return self._highlighters[language]

    def _build_result(self, group: ResultGroup) -> Result:
        hit, document = group.leader.hit, group.leader.document
        sections = self._build_sections(group.leader)
        title = _get_title(document, hit)
        since, until = hit.changed, None
        if hit.archived:
            row = self._context.crawl_db.db.execute(_LIFETIME_SQL, [hit.page_id, hit.version])
            since, until = row.fetchone()
            until = until or hit.changed
        return Result(
            url=hit.url,
            title=title,
            snippet=sections[0].snippet,
            score=round(group.best.ranked.score, 4),
            published=to_optional_datetime(hit.published),
            highlights=sections[0].highlights,
            title_highlights=self.get_highlighter(document.language).find_highlights(title),
            site=hit.owner,
            kind=hit.kind,
            language=document.language,
            media_type=document.media_type,
            changed=to_optional_datetime(since),
            all_words=group.best.ranked.is_full_match,
            stored_copy=not document.directives.noarchive,
            version=hit.version,
            sections=sections,
            docs_version=group.leader.path.version,
            pinned=hit.key in self._pinned_keys,
            archived=hit.archived,
            until=to_optional_datetime(until),
            duplicates=[Copy(m.hit.url, _get_title(m.document, m.hit)) for m in group.duplicates],
            alternates=self._build_alternates(group),
        )

    def _build_sections(self, member: Member) -> list[SectionResult]:
        document, url = member.document, member.hit.url
        highlighter, length = self.get_highlighter(document.language), SNIPPET_LENGTH
        ranked = self._sections.select_sections(
            member.hit.key, member.loaded, highlighter, MAX_SECTIONS
        )
        if (limit := document.directives.max_snippet) is not None and limit >= 0:
            # The limit is for the whole page, and headings are quotations too.
            length = min(length, limit)
            ranked = ranked if limit >= MAX_SECTIONS * length * 2 and limit else ranked[:1]
        results: list[SectionResult] = []
        for section, _ in ranked:
            snippet, highlights = _build_section_snippet(member, section, highlighter, length)
            breadcrumbs = section.breadcrumbs if length > 1 else []
            if document.unquotable:
                unquotable = document.unquotable
                breadcrumbs = [remove_unquotable(text, unquotable).strip() for text in breadcrumbs]
            heading = breadcrumbs[-1] if breadcrumbs else ""
            heading_highlights = highlighter.find_highlights(heading)
            if not (results or highlights or heading_highlights):
                fallback = _build_page_snippet(document, section, highlighter, length)
                snippet, highlights = fallback or (snippet, highlights)
            results.append(
                SectionResult(
                    url=section.get_url(url),
                    heading=heading,
                    breadcrumbs=list(breadcrumbs),
                    snippet=snippet,
                    highlights=highlights,
                    heading_highlights=heading_highlights,
                )
            )
        return results

    def _build_alternates(self, group: ResultGroup) -> list[Alternate]:
        """List the other variants that match, and the translations that the leader declares."""
        leader = group.leader
        if len(group.variants) == 1 and not leader.document.alternates:
            return []
        alternates = {
            m.hit.url: Alternate(
                m.hit.url, _get_title(m.document, m.hit), m.document.language, m.path.version
            )
            for m in group.variants
        }
        alternates |= {a.url: a for a in self._iter_translations(leader, set(alternates))}
        del alternates[leader.hit.url]
        ordered = sorted(
            alternates.values(), key=lambda a: rank_version(a.docs_version), reverse=True
        )
        return ordered[:MAX_ALTERNATES]

    def _iter_translations(self, member: Member, known_urls: set[str]) -> Iterator[Alternate]:
        context = self._context
        urls = {url for _, url in member.document.alternates[:MAX_ALTERNATES]} - known_urls
        pages = filter(None, map(context.crawl_db.find_page, sorted(urls)))
        keys = [page.id for page in pages]
        visible = context.index.filter_matching(QueryPlan(filters=context.build_filters()), keys)
        for hit in context.load_hits(key for key in keys if key in visible):
            for document in context.load_documents([hit]):
                version = parse_doc_path(hit.url).version
                yield Alternate(hit.url, _get_title(document, hit), document.language, version)


def _build_section_snippet(
    member: Member, section: Section, highlighter: Highlighter, length: int
) -> Snippet:
    document, sections = member.document, member.loaded.sections
    text = section.text.removeprefix(section.heading)
    if not text and section.index + 1 < len(sections):  # a heading directly above a subsection
        text = sections[section.index + 1].text
    if document.unquotable:
        text = _remove_unquotable_lines(text, document.unquotable)
    if document.media_type == "application/pdf":
        snippet = build_snippet(remove_table_of_contents(text), highlighter, length)
        if snippet[1]:
            return snippet
    return build_snippet(text, highlighter, length, document.title)


def _remove_unquotable_lines(text: str, unquotable: Sequence[str]) -> str:
    """Also remove the lines of a passage that spans several sections."""
    passages = ["".join(passage.split()) for passage in unquotable]
    lines = remove_unquotable(text, unquotable).split("\n")
    return "\n".join(
        line for line in lines if not any("".join(line.split()) in passage for passage in passages)
    )


def _build_page_snippet(
    document: Document, section: Section, highlighter: Highlighter, length: int
) -> Snippet | None:
    """For a page whose main text has no match: quote the description or the boilerplate."""
    snippets = [
        build_snippet(remove_unquotable(text, document.unquotable), highlighter, length)
        for text in (document.description, document.rest)
    ]
    description = snippets[0] if document.description and not section.index else None
    return next((snippet for snippet in snippets if snippet[1]), description)


def _get_title(document: Document, hit: PageHit) -> str:
    return " ".join(document.title[:MAX_TITLE_LENGTH].split()) or hit.url
