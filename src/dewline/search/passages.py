"""Packs the best sections of a search into a token budget, for a language model's context."""

from functools import cache
from operator import itemgetter

from dewline.history.cached_pages import CachedPages
from dewline.history.outline import join_markdown
from dewline.model.sections import CHARACTERS_PER_TOKEN, Section, estimate_tokens, get_subtree
from dewline.search.collapse import Member
from dewline.search.context import SearchContext
from dewline.search.executor import SearchExecutor
from dewline.search.highlighter import Highlighter
from dewline.search.models import Passage
from dewline.search.snippets import find_best_offset

MAX_SECTIONS_PER_PAGE = 6
MIN_RELATIVE_SCORE = 0.4  # of the best section's; weaker ones would only fill the budget
_CODE_FENCE = "```"


def select_passages(
    context: SearchContext, search: SearchExecutor, cached_pages: CachedPages, max_tokens: int
) -> list[Passage]:
    """Return whole sections, best first. Only the best is truncated, if it alone is too long."""

    @cache
    def render_sections(member: Member) -> list[str]:
        version = context.crawl_db.get_version(member.hit.version)
        capture_id = version.capture if version else None
        return cached_pages.get_section_markdown(capture_id, member.document, links=False)

    passages: list[Passage] = []
    included: set[tuple[int, int]] = set()
    remaining = max_tokens
    for member, section in _rank_sections(context, search):
        sections = [section]
        if section.text == section.heading:  # its content is in its subsections
            sections = get_subtree(member.loaded.sections, section)
        keys = {(member.hit.key, part.index) for part in sections}
        url, title = section.get_url(member.hit.url), member.document.title
        overhead = estimate_tokens(f"{url} {title} {' '.join(section.breadcrumbs)}")
        # The text is a lower bound on the Markdown, which is slow to render.
        if passages and (keys & included or overhead + estimate_tokens(section.text) > remaining):
            continue
        markdown = join_markdown(sections, render_sections(member)).strip()
        is_truncated = estimate_tokens(markdown) > (remaining - overhead if passages else remaining)
        if not markdown or (is_truncated and passages):
            continue
        if is_truncated:
            highlighter = search.result_builder.get_highlighter(member.document.language)
            markdown = _truncate_markdown(markdown, remaining * CHARACTERS_PER_TOKEN, highlighter)
        passage = Passage(
            url=url,
            title=title,
            breadcrumbs=list(section.breadcrumbs),
            markdown=markdown,
            tokens=estimate_tokens(markdown),
            truncated=is_truncated,
        )
        passages.append(passage)
        included |= keys
        remaining -= passage.tokens + overhead
    return passages


def _rank_sections(context: SearchContext, search: SearchExecutor) -> list[tuple[Member, Section]]:
    groups = [group for group in search.groups if _may_quote(context, group.leader)]
    if not groups:
        return []
    search.sections.fill_missing([group.leader.hit.key for group in groups])
    scored = []
    for group in groups:
        member = group.leader
        highlighter = search.result_builder.get_highlighter(member.document.language)
        ranked = search.sections.select_sections(
            member.hit.key, member.loaded, highlighter, MAX_SECTIONS_PER_PAGE
        )
        best_score = ranked[0][1] or 1
        page_score = group.best.ranked.score
        scored += [(page_score * (score or 1) / best_score, member, part) for part, score in ranked]
    scored.sort(key=itemgetter(0), reverse=True)
    threshold = MIN_RELATIVE_SCORE * scored[0][0]
    return [(member, section) for score, member, section in scored if score >= threshold]


def _may_quote(context: SearchContext, member: Member) -> bool:
    directives = member.document.directives
    return ("ai-input", False) not in directives.usage and (
        context.private or not directives.noarchive
    )


def _truncate_markdown(markdown: str, length: int, highlighter: Highlighter) -> str:
    """Return up to `length` characters of whole lines: the opening, or else the best match."""
    matches, start = highlighter.find_matches(markdown), 0
    opening_terms = {number for offset, _, number in matches if offset < length // 2}
    if any(number not in opening_terms for _, _, number in matches):
        offset = find_best_offset(matches, highlighter)
        start = markdown.rfind("\n", max(offset - length // 4, 0), offset) + 1 or offset
    opening = f"{_CODE_FENCE}\n" * (markdown.count(_CODE_FENCE, 0, start) % 2)
    end = start + max(length - len(opening) - len(_CODE_FENCE) - 1, 1)
    line_end = markdown.rfind("\n", (start + end) // 2, end)
    text = opening + markdown[start : line_end if line_end > 0 else end].rstrip()
    return (text + f"\n{_CODE_FENCE}" * (text.count(_CODE_FENCE) % 2))[:length]
