"""Spelling correction.

The term dictionary also has the words of private and withdrawn pages, so each correction is first
found in a page that the requester may see.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from dewline.analysis.analyzer import get_title_lead, is_unspaced, tokenize
from dewline.index.dictionary import SIMILAR_NAME_QUALITY
from dewline.index.plan import QueryPlan, Term
from dewline.search.context import PageHit, SearchContext
from dewline.search.highlighter import find_original_spelling
from dewline.search.names import NameMatches
from dewline.search.query_parser import WORD, Clause, ParsedQuery, Phrase, rewrite_terms
from dewline.search.query_planner import build_query_plan
from dewline.search.snippets import remove_unquotable

# The minimum word lengths for one edit and for two.
CORRECTED_LENGTHS, SUGGESTED_LENGTHS = (5, 9), (3, 6)
MAX_CORRECTED_WORDS = 3
MAX_CHECKED_CANDIDATES = 5
# A word in this few pages may be a typo of one that is this many times more frequent.
MAX_TYPO_FREQUENCY, MIN_FREQUENCY_RATIO = 10, 15
MAX_RARE_TYPO_CLAUSES = 6


class Spelling(NamedTuple):
    suggestion: str  # the query with every correction
    corrected: str | None  # the query with those that are certain enough to apply, if any


class _Correction(NamedTuple):
    """Sorts best last."""

    completes_name: bool
    fits_context: bool
    similarity: int  # the negated edit distance
    page_count: int
    word: str
    example: PageHit


def check_spelling(
    context: SearchContext, query: ParsedQuery, has_matches: bool
) -> Spelling | None:
    """Correct the unknown words of `query`, or else its rare words that look like typos."""
    phrases = {word: p for clause in query.clauses for p in clause.phrases for word in p.words}
    frequencies = {
        word: _count_pages(context, query, word)
        for word in phrases
        if len(word) >= SUGGESTED_LENGTHS[0] and not any(map(str.isdigit, word))
    }
    suspects = [] if has_matches else [word for word, count in frequencies.items() if not count]
    if not suspects and not query.is_prefix and len(query.clauses) <= MAX_RARE_TYPO_CLAUSES:
        suspects = [
            word
            for word, count in frequencies.items()
            if 0 < count <= MAX_TYPO_FREQUENCY and len(word) >= CORRECTED_LENGTHS[0]
        ]
    unknown_words = {word for word in suspects if not frequencies[word]}
    suggested, applied = {}, {}
    for word in suspects[:MAX_CORRECTED_WORDS]:
        if best := _choose_correction(context, query, word, frequencies[word], unknown_words):
            suggested[word] = _restore_accents(context, best)
            # In `Path.read_txet`, the whole identifier is long enough for one edit.
            is_long = len("".join(phrases[word].words)) >= CORRECTED_LENGTHS[0]
            max_distance = max(_count_edits(word, CORRECTED_LENGTHS), is_long)
            if not phrases[word].exact and -best.similarity <= max_distance:
                applied[word] = suggested[word]
    suggestion, corrected = (_replace_words(query.text, words) for words in (suggested, applied))
    if suggestion == query.text:
        return None
    return Spelling(suggestion, corrected if corrected != query.text else None)


def correct_to_name(context: SearchContext, query: ParsedQuery, names: NameMatches) -> str | None:
    """Correct a word that is indexed, but not in this phrase: `string handing`.

    The evidence is a title or heading that differs from the whole query by one edit.
    """
    words = tokenize(query.plain_text)
    matches = [match for match in names.matches[:1] if match[2] == SIMILAR_NAME_QUALITY]
    hits = context.load_hits(key for key, _, _ in matches)
    if len(words) < 2 or not hits or not (loaded := context.load_document(hits[0])):
        return None
    index = matches[0][1]
    is_section = 0 <= index < len(loaded.sections)
    name = loaded.sections[index].heading if is_section else get_title_lead(loaded.document.title)
    quotable_name = remove_unquotable(name, loaded.document.unquotable)
    name_words = [word for word in tokenize(name) if not word.isdigit()]
    changes = [(a, b) for a, b in zip(words, name_words, strict=False) if a != b]
    if len(words) != len(name_words) or len(changes) != 1 or name != quotable_name:
        return None
    ((word, correction),) = changes
    is_inflection = word.startswith(correction) or correction.startswith(word)
    if is_inflection or max(len(word), len(correction)) < CORRECTED_LENGTHS[0]:
        return None
    as_typed = QueryPlan(clauses=((Term(tuple(words)),),), filters=context.build_filters())
    if context.sample_matches(as_typed)[0]:
        return None
    return _replace_words(query.text, {word: _restore_spelling(correction, [name])})


def _count_edits(word: str, min_lengths: tuple[int, int]) -> int:
    return sum(len(word) >= length for length in min_lengths)


def _count_pages(context: SearchContext, query: ParsedQuery, word: str) -> int:
    """Return about how many visible pages have `word` in any form."""
    vocabulary = context.vocabulary
    hidden_count = 0 if context.private else vocabulary.private_page_count
    if (count := vocabulary.get_frequency(word)) > hidden_count + MAX_TYPO_FREQUENCY:
        return count
    is_prefix = query.is_prefix and word == query.words[-1]
    parts = (p.camel_case_parts for c in query.clauses for p in c.phrases if p.words == (word,))
    phrase = Phrase((word,), camel_case_parts=next(parts, ()), is_prefix=is_prefix)
    plan = build_query_plan(context, ParsedQuery(clauses=[Clause((phrase,))]))
    return context.sample_matches(plan)[0]


def _choose_correction(
    context: SearchContext,
    query: ParsedQuery,
    word: str,
    frequency: int,
    unknown_words: Collection[str],
) -> _Correction | None:
    """Prefer a word that fits the rest of the query, then the nearest, then the most frequent."""
    from rapidfuzz.distance import OSA

    if is_unspaced(word) or frequency * MIN_FREQUENCY_RATIO > context.vocabulary.page_count:
        return None
    max_distance = _count_edits(word, CORRECTED_LENGTHS if frequency else SUGGESTED_LENGTHS)
    is_prefix = query.is_prefix and word == query.words[-1]
    similar = context.index.find_similar_words(word, max_distance, is_prefix)
    candidates = sorted(
        (OSA.distance(word, other), -count, other)
        for other, count in similar.items()
        if count >= frequency * MIN_FREQUENCY_RATIO and not any(map(str.isdigit, other))
    )
    corrections = []
    for distance, _, candidate in candidates[:MAX_CHECKED_CANDIDATES]:
        in_context, alone = _build_test_plans(context, query, word, candidate, unknown_words)
        page_count, hits = context.sample_matches(in_context)
        fits_context = bool(hits)
        if not hits and not frequency and alone != in_context:
            page_count, hits = context.sample_matches(alone)
        if hits:
            name = _replace_words(query.plain_text, {word: candidate})
            is_name = len(candidates) > 1 and len(query.words) > 1 and _is_name(context, name)
            corrections.append(
                _Correction(is_name, fits_context, -distance, page_count, candidate, hits[0])
            )
    return max(corrections, default=None)


def _build_test_plans(
    context: SearchContext, query: ParsedQuery, word: str, candidate: str, unknown: Collection[str]
) -> tuple[QueryPlan, QueryPlan]:
    """Return plans with `candidate` in place of `word`: with the other clauses, and without."""
    others = set(unknown) - {word}
    own_clauses, other_clauses = [], []
    for clause in query.clauses:
        if phrase := next((p for p in clause.phrases if word in p.words), None):
            words = tuple(candidate if other == word else other for other in phrase.words)
            words = words if others.isdisjoint(words) else (candidate,)
            own_clauses.append(Clause((replace(phrase, words=words, camel_case_parts=()),)))
        elif all(others.isdisjoint(phrase.words) for phrase in clause.phrases):
            other_clauses.append(clause)
    plan = build_query_plan(context, replace(query, clauses=own_clauses + other_clauses))
    if not other_clauses:
        return plan, plan
    required_clauses = [clause for clause in other_clauses if clause.required]
    return plan, build_query_plan(context, replace(query, clauses=own_clauses + required_clauses))


def _is_name(context: SearchContext, text: str) -> bool:
    matches = context.index.match_names(text, False, False)
    return bool(context.load_hits({key for key, _, quality in matches if quality >= 1}))


def _restore_accents(context: SearchContext, correction: _Correction) -> str:
    """Return `größte` for `grosste`, if the example page writes it so."""
    documents = context.load_documents([correction.example])
    texts = (text for d in documents if d.language != "en" for text in (d.title, d.text))
    return _restore_spelling(correction.word, texts)


def _restore_spelling(word: str, texts: Iterable[str]) -> str:
    return (find_original_spelling((word,), texts) or word).lower()


def _replace_words(query_text: str, replacements: Mapping[str, str]) -> str:
    def replace_word(match: re.Match[str]) -> str:
        word = replacements.get("".join(tokenize(match[0])), match[0])
        is_upper_case = match[0].isupper() and word not in ("or", "and")  # those are operators
        return word.upper() if is_upper_case else word

    return rewrite_terms(query_text, lambda text: WORD.sub(replace_word, text))
