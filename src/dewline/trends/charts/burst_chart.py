"""The `words` and `news-words` charts."""

import unicodedata
from itertools import islice

from dewline.model.units import to_datetime
from dewline.trends import tokens
from dewline.trends.charts.burst_detection import BurstDetector
from dewline.trends.charts.corpus import Corpus
from dewline.trends.charts.hints import explain_short_history
from dewline.trends.charts.term_groups import TermGroup, group_terms
from dewline.trends.charts.visibility import ChartView
from dewline.trends.models import MAX_SOURCES, SERIES_DAYS, Example, Item

_MAX_TOKENS = 2_200_000  # for the window, and again for the baseline
_MAX_ATTEMPTS = 4
_MAX_EXAMPLES = 5
_MAX_WORDS = 10
_MAX_TITLE_PHRASES = 4


def build_burst_items(
    view: ChartView, name: str, window: float, limit: int
) -> tuple[list[Item], str | None]:
    """Return the items, and a warning if the baseline is too short to trust them."""
    kinds = _select_kinds(view, name)
    for _ in range(_MAX_ATTEMPTS):
        hidden_count = len(view.hidden_page_ids)
        bursts = BurstDetector(view, kinds, view.at, window, _MAX_TOKENS)
        candidates = (
            (group.lead.code, item)
            for group in group_terms(bursts)
            if (item := _build_item(view, bursts.recent, group)) and not view.mutes.is_muted(item)
        )
        items = dict(islice(candidates, limit))
        if hidden_count == len(view.hidden_page_ids):
            break
    if items and not view.is_ranking_only:
        series = bursts.count_owners_by_day(list(items), SERIES_DAYS)
        for item, counts in zip(items.values(), series, strict=True):
            item.series = counts[::-1]
    warning = None
    if len(bursts.recent) and bursts.has_short_history:
        warning = explain_short_history(bursts.history_seconds, window)
    return list(items.values()), warning


def _select_kinds(view: ChartView, name: str) -> list[str]:
    """Return the page kinds of chart `name`. `other` counts as news only if no page is news."""
    if name == "words":
        return ["blog", "other"]
    query = "SELECT 1 FROM texts WHERE kind = 'news' AND at <= :at AND {visible} LIMIT 1"
    has_news = view.execute(query).fetchone()
    return ["news"] if has_news else ["other"]


def _build_item(view: ChartView, corpus: Corpus, group: TermGroup) -> Item | None:
    by_owner: dict[int, list[int]] = {}
    for text in group.rank_texts():
        by_owner.setdefault(int(corpus.owners[text]), []).append(text)
    texts = [
        _prefer_permalink(view, corpus, owner_texts)
        for owner_texts in islice(by_owner.values(), MAX_SOURCES)
    ]
    urls = view.verify_pages(corpus.pages[texts].tolist())
    shown = {text: urls[page] for text in texts if (page := int(corpus.pages[text])) in urls}
    examples = list(shown)[:_MAX_EXAMPLES]
    loaded = {text: _load_text(view, int(corpus.ids[text])) for text in examples}
    phrases = []
    for start, end in group.find_phrase_spans(examples):
        text = int(corpus.text_indexes[start])
        offset = int(corpus.starts[text])
        if phrase := tokens.get_token_text(loaded[text][1], start - offset, end - offset):
            phrases.append(phrase)
    if not phrases:
        return None
    words = [unicodedata.normalize("NFKC", phrase).lower() for phrase in phrases]
    words = list(dict.fromkeys([*words[:_MAX_WORDS], *words[0].split()]))
    return Item(
        score=round(group.score, 2),
        title=_build_title(phrases),
        words=words,
        citations=round(len(by_owner) / corpus.sample_rate),
        sources=list(shown.values()),
        examples=[
            Example(shown[text], loaded[text][0], to_datetime(corpus.at[text])) for text in examples
        ],
    )


def _prefer_permalink(view: ChartView, corpus: Corpus, texts: list[int]) -> int:
    """Return the first of `texts` that is a whole page, since index pages change quickly."""
    query = "SELECT 1 FROM texts WHERE rowid = ? AND passage IS NULL"
    pages = (text for text in texts if view.db.execute(query, [int(corpus.ids[text])]).fetchone())
    return next(pages, texts[0]) if len(texts) > 1 else texts[0]


def _load_text(view: ChartView, row: int) -> tuple[str, str]:
    """Return the title and the passage of a `texts` row."""
    query = "SELECT title, passage, version, kind FROM texts WHERE rowid = ?"
    title, passage, version_id, kind = view.db.execute(query, [row]).fetchone()
    if passage is None:
        version = view.crawl_db.get_version(version_id)
        passage = tokens.get_excerpt(version.get_document(), kind) if version else title
    return title, passage


def _build_title(phrases: list[str]) -> str:
    """Join the phrases, replacing each by the first longer phrase that contains it."""
    parts: list[str] = []
    for phrase in phrases:
        part = next((other for other in phrases if _contains_phrase(other, phrase)), phrase)
        title = " ".join(parts).casefold()
        if not any(_contains_phrase(part, old) for old in parts) and not _is_redundant(part, title):
            parts.append(part)
    return ", ".join(parts[:_MAX_TITLE_PHRASES])


def _is_redundant(phrase: str, title: str) -> bool:
    words = phrase.casefold().split()
    return 2 * sum(word in title.split() for word in words) >= len(words)


def _contains_phrase(longer: str, phrase: str) -> bool:
    return len(longer) > len(phrase) and phrase.casefold() in longer.casefold()
