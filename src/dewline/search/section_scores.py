"""Scores the sections of candidate pages, to rank the pages and to choose the sections to show."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import itemgetter

from dewline.index.plan import WHOLE_PAGE, FieldWeights, QueryPlan, SectionScore
from dewline.model.sections import DEFINITION_LEVEL, Section
from dewline.search.context import SearchContext
from dewline.search.documents import LoadedDocument
from dewline.search.highlighter import Highlighter

SECTION_FIELD_WEIGHTS: FieldWeights = {"body": 1.0, "heading": 0.5, "breadcrumbs": 0.25}
SECTIONS_PER_PAGE = 3  # retrieved on average
TITLE_MATCH_FACTOR = 0.5  # a match of the page's name counts this much for its first heading
MIN_RELATIVE_SCORE = 0.3  # of the page's best section; weaker ones are not shown
DEFINITION_FACTOR = 1.3  # an API definition answers a question more precisely than an overview
LONG_PAGE_SECTIONS = 6
MAX_SCANNED_SECTIONS = 300


class SectionScores:
    def __init__(self, context: SearchContext, plan: QueryPlan) -> None:
        self._context, self._plan = context, plan
        self._scores = defaultdict[int, dict[int, float]](dict)  # by page key and section index
        self._finished_keys: set[int] = set()  # pages for which a further query would add nothing
        self._text_scale = 0.0
        self.long_pages: set[int] = set()  # keys

    def score_text(
        self, keys: Sequence[int], per_page: int = SECTIONS_PER_PAGE
    ) -> dict[int, float]:
        """Score the sections of the pages `keys` by BM25, and return each page's best score.

        Pages without sections are omitted. Only the best sections overall are retrieved, so a
        page with none among them gets the lowest retrieved score.
        """
        if not self._plan.terms:
            return {}
        limit = per_page * len(keys)
        hits = self._context.index.match_sections(self._plan, keys, SECTION_FIELD_WEIGHTS, limit)
        self.long_pages.update(k for k, n in hits.section_counts.items() if n >= LONG_PAGE_SECTIONS)
        listings = (hit for hit in self._context.load_hits(keys) if hit.is_listing)
        self.long_pages.update(hit.key for hit in listings)  # whose sections are not indexed
        is_truncated = len(hits.top) == limit > 0
        best = dict.fromkeys(hits.section_counts, hits.top[-1][2] if is_truncated else 0.0)
        best |= {key: score for key, _, score in reversed(hits.top)}
        if hits.top:
            self._text_scale = self._text_scale or hits.top[0][2]
            self.add_signal(hits.top, 1 / self._text_scale)
        self._finished_keys.update(set(keys) - set(hits.section_counts) if is_truncated else keys)
        self._finished_keys.update(key for key, _, _ in hits.top)
        return best

    def add_signal(self, scores: Iterable[SectionScore], weight: float) -> None:
        for key, section_index, score in scores:
            sections = self._scores[key]
            sections[section_index] = sections.get(section_index, 0.0) + weight * score

    def fill_missing(self, keys: Sequence[int]) -> None:
        """Score the sections of those of `keys` that ranking did not reach."""
        if missing := [k for k in keys if k not in self._finished_keys and not self._scores.get(k)]:
            self.score_text(missing, per_page=4 * SECTIONS_PER_PAGE)

    def select_sections(
        self, key: int, loaded: LoadedDocument, highlighter: Highlighter, limit: int
    ) -> list[tuple[Section, float]]:
        """Return between one and `limit` sections of the page `key` with scores, best first."""
        sections, scores = loaded.sections, dict(self._scores.get(key, ()))
        if len(sections) == 1:
            return [(sections[0], 0.0)]
        first = sections[0] if sections[0].level else sections[1]
        if title_score := scores.pop(WHOLE_PAGE, 0):
            scores[first.index] = scores.get(first.index, 0) + TITLE_MATCH_FACTOR * title_score
        # The index may be a moment behind the document.
        ranked = [(sections[i], score) for i, score in sorted(scores.items()) if i < len(sections)]
        if not ranked:  # the match is part of an identifier, or outside the main text
            matching = (
                s for s in sections[:MAX_SCANNED_SECTIONS] if highlighter.find_matches(s.text)
            )
            return [(next(matching, first), 0.0)]
        if self._plan.is_question:
            ranked = [
                (section, score * (DEFINITION_FACTOR if section.level >= DEFINITION_LEVEL else 1))
                for section, score in ranked
            ]
        ranked.sort(key=itemgetter(1), reverse=True)
        return [item for item in ranked[:limit] if item[1] >= MIN_RELATIVE_SCORE * ranked[0][1]]
