"""The `stories` chart: chooses each story's lead and evidence."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from dewline.model.units import DAY, to_datetime
from dewline.trends.charts.corpus import find_term_texts
from dewline.trends.charts.link_chart import choose_anchor_text, get_title_at
from dewline.trends.charts.visibility import ChartView, build_in_clause
from dewline.trends.database import IN_JSON_ARRAY, encode_json_array
from dewline.trends.models import MAX_CITERS, MAX_SOURCES, Citer, Example, Item
from dewline.trends.quotes import apply_snippet_limits, extract_sentence
from dewline.trends.stories.models import MAX_FOCUSED_LINKS, Member, Story
from dewline.trends.stories.ranking import StoryRanking
from dewline.trends.targets import find_page
from dewline.trends.tokens import get_excerpt

_MAX_COVERAGE = 10
_MAX_WORD_SOURCES = 4


class _Text(NamedTuple):
    title: str
    kind: str
    version: int
    target: int  # the key of its page's URL


class _Link(NamedTuple):
    page: int
    owner: int
    at: float
    target: int
    url: str
    anchor: str
    quote: str
    fanout: int


def build_story_items(view: ChartView, window: float, limit: int) -> list[Item]:
    """Return the `limit` best stories, with only the pages that `view` may show."""
    items: list[Item] = []
    for score, story in StoryRanking(view, window):
        item = _StoryEntry(view, story).build_item(score)
        if item and not view.mutes.is_muted(item):
            items.append(item)
        if len(items) == limit:
            break
    return items


class _StoryEntry:
    def __init__(self, view: ChartView, story: Story) -> None:
        self._view, self._story = view, story
        self._urls = view.get_visible_urls(member.page for member in story.members)
        rows = view.db.execute(
            "SELECT page, title, kind, version, target FROM texts JOIN pages USING (page) "
            f"WHERE page {IN_JSON_ARRAY} AND passage IS NULL",
            [encode_json_array(member.page for member in story.members)],
        )
        self._texts = {page: _Text(*fields) for page, *fields in rows}
        self._members = [m for m in story.members if m.page in self._urls and m.page in self._texts]

    def build_item(self, score: float) -> Item | None:
        view, members, urls = self._view, self._members, self._urls
        if not members:  # withdrawn since the story was ranked
            return None
        links = self._select_links("target", [text.target for text in self._texts.values()])
        lead = self._choose_lead(links)
        title, lead_url = self._texts[lead.page].title, urls[lead.page]
        if cited := self._find_cited_original(links):
            title, lead_url, links = cited[0], cited[1], cited[2] + links
        copies = self._list_exact_copies()
        earlier = (url for url, page, at in copies if page == lead.page and at < lead.at)
        lead_url = lead_url if cited else next(earlier, lead_url)
        # Independent reports come before copies, and each owner is listed once.
        by_owner: dict[int, Member] = {}
        for member in sorted(members, key=lambda m: (m is not lead, m.is_copy, not m.is_central)):
            by_owner.setdefault(member.owner, member)
        item = Item(
            id=self._story.id,
            score=float(f"{score:.4g}"),
            title=title or lead_url,
            url=lead_url,
            words=self._find_words(list(by_owner.values())),
            citations=len(by_owner),
            sources=[urls[member.page] for member in by_owner.values()][:MAX_SOURCES],
            pages=list(
                dict.fromkeys([lead_url, *(urls[m.page] for m in members), *(c[0] for c in copies)])
            ),
        )
        if not view.is_ranking_only:
            others = [member for member in by_owner.values() if cited or member is not lead]
            item.citers = self._build_discussion(others, links, item.words)
            quoted = {citer.url for citer in item.citers}
            item.examples = [
                Example(urls[member.page], self._texts[member.page].title, to_datetime(member.at))
                for member in others
                if urls[member.page] not in quoted
            ][:_MAX_COVERAGE]
            item.series, item.started = self._compute_history()
        return item

    def _select_links(self, column: str, values: list[int]) -> list[_Link]:
        """Return the citations whose `column` is one of `values`, the newest first."""
        query = f"""SELECT {", ".join(_Link._fields)} FROM citations
            WHERE {column} {build_in_clause("keys")} AND at <= :at AND work = ''
            AND NOT is_index_page AND {{visible}} ORDER BY at DESC, page"""
        rows = self._view.execute(query, matching="1", keys=encode_json_array(values))
        links = [_Link(*row) for row in rows]
        self._urls |= self._view.get_visible_urls({link.page for link in links} - self._urls.keys())
        return [link for link in links if link.page in self._urls]

    def _choose_lead(self, links: list[_Link]) -> Member:
        """Return the most cited page that is no copy, or else the earliest typical article."""
        citations = _count_citing_owners(links)

        def get_precedence(member: Member) -> tuple[bool, int, bool, bool]:
            text = self._texts[member.page]
            is_news = text.kind == "news"
            return not member.is_copy, citations[text.target], member.is_central, is_news

        return max(self._members, key=get_precedence)

    def _find_cited_original(
        self, internal_links: list[_Link]
    ) -> tuple[str, str, list[_Link]] | None:
        """Return the title, URL and citations of an outside page that the posts discuss."""
        view, members = self._view, self._members
        if any(text.kind == "news" for text in self._texts.values()):
            return None
        links = self._select_links("page", [member.page for member in members])
        links = [link for link in links if link.fanout <= MAX_FOCUSED_LINKS]
        owner_count = len({member.owner for member in members})
        best_member = max(_count_citing_owners(internal_links).values(), default=0)
        for target, count in _count_citing_owners(links).most_common(1):
            if count > max(1, best_member, owner_count / 2):
                citations = [link for link in links if link.target == target]
                page = find_page(view.crawl_db, citations[-1].url)
                url = page.url if page else citations[-1].url
                if view.is_target_visible(url, page):
                    title = get_title_at(view.crawl_db, page, view.at)
                    return title or choose_anchor_text(c.anchor for c in citations), url, citations
        return None

    def _list_exact_copies(self) -> list[tuple[str, int, float]]:
        """Return (URL, member page, date) for other owners' duplicates of members, oldest first."""
        view = self._view
        rows = view.crawl_db.db.execute(
            f"""SELECT id, indexed_as, coalesce(published, first_seen) AS at FROM pages
            WHERE indexed_as {IN_JSON_ARRAY} AND state = 'duplicate' AND at <= ? ORDER BY at""",
            [encode_json_array(member.page for member in self._members), view.at],
        ).fetchall()
        urls = view.get_visible_urls(row[0] for row in rows) if view.tag is None else {}
        return [
            (urls[copy], page, at)
            for copy, page, at in rows
            if copy in urls
            and view.get_owner(urls[copy])
            not in {view.get_owner(self._urls[page]), *view.mutes.sites}
        ]

    def _find_words(self, members: list[Member]) -> list[str]:
        def iter_excerpts() -> Iterator[str]:
            for member in members[:_MAX_WORD_SOURCES]:
                text = self._texts[member.page]
                if version := self._view.crawl_db.get_version(text.version):
                    yield get_excerpt(version.get_document(), text.kind)

        return find_term_texts(self._story.terms, iter_excerpts())

    def _build_discussion(
        self, members: list[Member], links: list[_Link], words: list[str]
    ) -> list[Citer]:
        """Quote one post of each owner: at its link to the story, or else at the story's words."""
        quotes: dict[int, tuple[int, float, str]] = {}
        for link in links:
            if link.page not in self._texts or self._texts[link.page].kind != "news":
                quotes.setdefault(link.owner, (link.page, link.at, link.quote))
        for member in members:
            is_post = self._texts[member.page].kind == "blog"
            if is_post and member.owner not in quotes and len(quotes) < MAX_CITERS:
                quotes[member.owner] = (member.page, member.at, self._quote_page(member, words))
        names = self._view.get_owner_names(quotes)
        citers = [
            Citer(self._urls[page], names[owner], to_datetime(at), quote)
            for owner, (page, at, quote) in quotes.items()
        ]
        return sorted(citers, key=lambda citer: citer.at, reverse=True)[:MAX_CITERS]

    def _quote_page(self, member: Member, words: list[str]) -> str:
        crawl_db = self._view.crawl_db
        version = crawl_db.get_version(self._texts[member.page].version)
        current = crawl_db.get_document(crawl_db.get_page(member.page))
        if not (version and current and words):
            return ""
        document = version.get_document()
        text = document.text.removeprefix(f"{document.title}\n")
        if not (match := re.search("|".join(map(re.escape, words)), text, re.IGNORECASE)):
            return ""
        sentence = extract_sentence(text, match.start(), len(match[0]))
        return apply_snippet_limits(apply_snippet_limits(sentence, document), current)

    def _compute_history(self) -> tuple[list[int], datetime]:
        """Return owners by day and the first date, including pages that have left the window."""
        view = self._view
        rows = view.execute(
            f"""SELECT CAST((:at - at) / {DAY} AS INTEGER), count(DISTINCT owner), min(at)
            FROM pages WHERE page IN (
                SELECT page FROM story_pages WHERE story = :story AND is_public = :is_public
                UNION SELECT value FROM json_each(:members))
            AND at <= :at AND {{visible}} GROUP BY 1""",
            matching="1",
            story=self._story.id,
            is_public=not view.private,
            members=encode_json_array(member.page for member in self._members),
        ).fetchall()
        started = min((at for _, _, at in rows), default=self._members[0].at)
        return view.build_series(row[:2] for row in rows), to_datetime(started)


def _count_citing_owners(links: list[_Link]) -> Counter[int]:
    return Counter(
        target for target, _ in dict.fromkeys((link.target, link.owner) for link in links)
    )
