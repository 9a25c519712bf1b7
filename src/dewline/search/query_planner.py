"""Builds a query plan from a parsed query: each word's spellings and weight, and the filters."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from msgspec.structs import replace

from dewline.analysis.analyzer import is_ideograph, is_unspaced
from dewline.analysis.stopwords import is_stopword
from dewline.index.plan import Disjunction, Filters, QueryPlan, TagFilter, Term, Words, compute_idf
from dewline.search.context import SearchContext
from dewline.search.query_language import QueryLanguage
from dewline.search.query_parser import Clause, ParsedQuery, Phrase
from dewline.search.vocabulary import MAX_FORMS

MAX_SHORT_QUERY_CLAUSES = 4  # in a short query even a stopword may matter: `git am`, `the who`
FORM_INDEPENDENCE = 0.7  # the fraction of a rarer form's pages that lack the commonest form
MAX_SCORED_COMPLETIONS, MAX_PREFIX_INFLECTIONS = 4, 2
MIN_OPEN_PREFIX_LENGTH = 2  # one letter matches only its most frequent completions
MAX_SPLIT_PART_FREQUENCY = 5000  # a phrase of two more frequent words is slow to match
MIN_JOINED_LENGTH = 4

_CONTRACTIONS = frozenset({"d", "ll", "m", "re", "s", "t", "ve"})


def build_query_plan(
    context: SearchContext, query: ParsedQuery, hidden_sites: Sequence[str] = ()
) -> QueryPlan:
    return _Planner(context, query).build_plan(_build_filters(context, query, hidden_sites))


class _Planner:
    def __init__(self, context: SearchContext, query: ParsedQuery) -> None:
        self._query, self._vocabulary = query, context.vocabulary
        self._language = QueryLanguage(context, query)
        self._is_short = len(query.clauses) <= MAX_SHORT_QUERY_CLAUSES
        self._terms: dict[Phrase, Term] = {}
        languages = self._language.candidates
        phrases = (phrase for clause in query.clauses for phrase in clause.phrases)
        inexact = (word for phrase in phrases if not phrase.exact for word in phrase.words)
        inflected = [w for w in inexact if self._is_short or not is_stopword(w, languages[0])]
        self._vocabulary.prefetch(query.words)
        self._vocabulary.prefetch_forms(inflected[:-1] if query.is_prefix else inflected, languages)
        self._shared_variants: dict[Words, list[Words]] = {}
        for span, variant in (*self._find_joined_words(), *context.curation.find_synonyms(query)):
            for words in span:
                self._shared_variants.setdefault(words, []).append(variant)

    def build_plan(self, filters: Filters) -> QueryPlan:
        clauses = self._query.clauses
        content_clauses = [clause for clause in clauses if not self._is_stopword(clause)] or clauses

        def build_disjunction(clause: Clause) -> Disjunction:
            return tuple(map(self._get_term, clause.phrases))

        return QueryPlan(
            clauses=tuple(map(build_disjunction, dict.fromkeys(content_clauses))),
            terms=tuple(
                self._iter_scoring_terms(keep_stopwords=len(content_clauses) == len(clauses))
            ),
            filters=replace(
                filters,
                required=tuple(build_disjunction(c) for c in content_clauses if c.required),
                excluded=tuple(map(self._find_inflections, self._query.excluded)),
            ),
        )

    def _is_stopword(self, clause: Clause) -> bool:
        phrase = clause.phrases[0]
        if len(clause.phrases) > 1 or clause.required or phrase.is_prefix:
            return False
        first, *rest = phrase.words
        return self._language.is_stopword(first) and _CONTRACTIONS.issuperset(rest)

    def _iter_scoring_terms(self, keep_stopwords: bool) -> Iterator[Term]:
        is_only_clause, position = len(self._query.clauses) == 1, 0
        for clause in self._query.clauses:
            is_stop_clause = not keep_stopwords and self._is_stopword(clause)
            for phrase in clause.phrases:
                parts = _split_phrase(phrase, is_only_clause)
                for part in parts:
                    position += 1
                    is_ignored = is_stop_clause or (
                        len(parts) > 1
                        and not (clause.required or part.is_prefix)
                        and self._language.is_stopword(part.words[0])
                    )
                    if self._is_short or not is_ignored:
                        term = self._get_term(part)
                        yield replace(term, is_stopword=is_ignored, position=position)
                position += len(clause.phrases) > 1  # alternatives are not adjacent

    def _get_term(self, phrase: Phrase) -> Term:
        if phrase not in self._terms:
            term = self._find_inflections(phrase)
            if not phrase.exact:
                variants = tuple(dict.fromkeys(self._iter_variants(phrase)))
                term = replace(term, variants=variants)
            if phrase.is_prefix:
                term = self._add_completions(term)
            self._terms[phrase] = replace(term, weight=self._compute_weight(term))
        return self._terms[phrase]

    def _find_inflections(self, phrase: Phrase) -> Term:
        is_incomplete = phrase.is_prefix and not self._vocabulary.get_frequency(phrase.words[-1])
        if len(phrase.words) > 1 or phrase.exact or is_incomplete:
            return Term(phrase.words, in_title=phrase.in_title)
        (word,), vocabulary = phrase.words, self._vocabulary
        main_language, *other_languages = self._language.candidates
        forms = vocabulary.get_forms(word, main_language)
        languages_by_form: dict[str, tuple[str, ...]] = {}
        for language in other_languages:
            for form in vocabulary.get_forms(word, language):
                languages_by_form[form] = (*languages_by_form.get(form, ()), language)
        foreign_forms = [item for item in languages_by_form.items() if item[0] not in forms]
        if not (forms or vocabulary.get_frequency(word)):
            # A typo such as `postgress` must be corrected, not stemmed as if it were French.
            foreign_forms = [f for f in foreign_forms if not self._language.is_mostly_outside(*f)]
        return Term(
            phrase.words, 1.0, forms, tuple(foreign_forms[:MAX_FORMS]), in_title=phrase.in_title
        )

    def _iter_variants(self, phrase: Phrase) -> Iterator[Words]:
        """Yield the indexed spellings of `phrase` that have other word boundaries, and synonyms."""
        words, get_frequency = phrase.words, self._vocabulary.get_frequency
        yield from self._shared_variants.get(words, ())
        if phrase.camel_case_parts:
            yield phrase.camel_case_parts
        if len(words) > 1:
            first, *rest = words
            if rest[0].isdigit() and first.removeprefix("v").isdigit():  # a version number
                yield (first[1:] if first[0] == "v" else f"v{first}", *rest)
            elif not is_unspaced(first) and get_frequency(joined := "".join(words)):
                yield (joined,)
        elif self._is_short or not get_frequency(words[0]):
            parts = self._vocabulary.split_word(words[0])
            if parts and min(map(get_frequency, parts)) <= MAX_SPLIT_PART_FREQUENCY:
                yield parts
            yield from zip(self._vocabulary.find_compounds(words[0]), strict=True)

    def _find_joined_words(self) -> Iterator[tuple[Sequence[Words], Words]]:
        """Yield each two adjacent query words that the index has as one: `seed swap`."""
        pairs = [
            (first.words, second.words)
            for first, second in pairwise(clause.phrases[0] for clause in self._query.clauses)
            if len(first.words) == len(second.words) == 1 and not is_stopword(first.words[0], "en")
        ]
        joined_words = [first[0] + second[0] for first, second in pairs]
        self._vocabulary.prefetch(joined_words)
        for pair, word in zip(pairs, joined_words, strict=True):
            is_word = len(word) >= MIN_JOINED_LENGTH and not word.isdigit()
            if is_word and self._vocabulary.get_frequency(word):
                yield pair, (word,)

    def _add_completions(self, term: Term) -> Term:
        *head, prefix = term.words
        completions = [word for word in self._vocabulary.get_completions(prefix) if word != prefix]
        if head:
            return replace(term, is_prefix=bool(completions))
        inflections = [form for form in term.forms if not form.startswith(prefix)]
        forms = (*inflections[:MAX_PREFIX_INFLECTIONS], *completions[:MAX_SCORED_COMPLETIONS])
        has_others = len(prefix) >= MIN_OPEN_PREFIX_LENGTH and not set(completions) <= set(forms)
        return replace(term, forms=forms, is_prefix=has_others)

    def _compute_weight(self, term: Term) -> float:
        """Return the IDF of `term`, counting all its one-word spellings as one word."""
        vocabulary = self._vocabulary
        get_frequency, page_count = vocabulary.get_frequency, vocabulary.page_count
        if len(term.words) > 1:
            return sum(compute_idf(get_frequency(word), page_count) for word in term.words)
        counts = list(map(get_frequency, (*term.words, *term.forms)))
        # A foreign form may also be a common word of the main language.
        counts += [
            min(get_frequency(f), self._language.count_pages(c)) for f, c in term.foreign_forms
        ]
        counts += [get_frequency(words[0]) for words in term.variants if len(words) == 1]
        frequency = max(counts) + FORM_INDEPENDENCE * (sum(counts) - max(counts))
        return compute_idf(min(round(frequency), page_count), page_count)


def _split_phrase(phrase: Phrase, is_only_clause: bool) -> list[Phrase]:
    """Return the parts of `phrase` that score separately. `POL-358` on its own is not split.

    Text without spaces is split into overlapping n-grams of about a word's length.
    """
    words = phrase.words
    if len(words) == 1 or phrase.exact or (is_only_clause and not any(map(is_unspaced, words))):
        return [phrase]
    parts = []
    for is_unspaced_run, group in groupby(words, is_unspaced):
        run = tuple(group)
        size = 1 if not is_unspaced_run else 2 if is_ideograph(run[0]) else 4
        parts += [run[start : start + size] for start in range(max(len(run) - size, 0) + 1)]
    phrases = [Phrase(part, in_title=phrase.in_title) for part in parts]
    return [*phrases[:-1], replace(phrases[-1], is_prefix=phrase.is_prefix)]


def _build_filters(
    context: SearchContext, query: ParsedQuery, hidden_sites: Sequence[str]
) -> Filters:
    def build_tags(filters: dict[str, list[str]]) -> Iterable[TagFilter]:
        for operator, values in filters.items():
            if operator == "link":
                yield "link", tuple(s for url in values for s in context.get_link_spellings(url))
            elif operator == "site":
                yield "site", tuple(values)
            else:
                yield "tag", tuple(f"{operator}:{value}" for value in values)

    filters = context.build_filters(
        required_tags=list(build_tags(query.required_filters)),
        excluded_tags=[("site", tuple(hidden_sites)), *build_tags(query.excluded_filters)],
    )
    return replace(filters, after=query.after, before=query.before)
