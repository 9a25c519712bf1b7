"""Completes the last word of a query. Each completion has a result that the requester may see."""

from msgspec.structs import replace

from dewline.analysis.analyzer import is_unspaced, tokenize
from dewline.index.plan import QueryPlan, Term
from dewline.search.context import SearchContext
from dewline.search.highlighter import find_original_spelling
from dewline.search.query_parser import WORD, parse_query
from dewline.search.query_planner import build_query_plan

MAX_INPUT_LENGTH = 200
MIN_BODY_PREFIX_LENGTH = 3  # without other words, a shorter prefix is completed from titles only
CANDIDATES_PER_COMPLETION = 3
TITLE_WEIGHT = 3
PHRASE_WEIGHT = 10  # for a page in which the completion directly follows the previous word


def complete_query(context: SearchContext, text: str, limit: int) -> list[str]:
    """Return up to `limit` queries that start with `text`, those with the most results first."""
    # The parser decides what the last word is part of: a phrase, `os.path.jo`, or a filter.
    query = parse_query(text[: MAX_INPUT_LENGTH + 1], now=context.now, prefix=True)
    if len(text) > MAX_INPUT_LENGTH or not query.is_prefix or query.notes:
        return []
    typed = WORD.findall(text)[-1]
    head, phrase = text.removesuffix(typed), query.clauses.pop().phrases[-1]
    *leading_words, prefix = phrase.words
    # `Ann's` is not the start of `Ann said`.
    is_contraction = leading_words and head.endswith(("'", "’"))
    if tokenize(typed) != [prefix] or is_unspaced(prefix) or is_contraction:
        return []
    plan = build_query_plan(context, query)
    if leading_words:
        plan = _add_clause(plan, Term(tuple(leading_words)))
    has_context = bool(plan.clauses or query.required_filters)

    def list_words(field: str) -> dict[str, int]:
        count, context_plan = CANDIDATES_PER_COMPLETION * limit, plan if has_context else None
        return context.index.get_words_with_prefix(field, prefix, count, context_plan)

    in_titles = list_words("title")
    in_body = list_words("body") if has_context or len(prefix) >= MIN_BODY_PREFIX_LENGTH else {}
    scores, examples = {}, {}
    for word in in_titles | in_body:
        term = Term((*leading_words, word), in_title=phrase.in_title)
        page_count, examples[word] = context.sample_matches(_add_clause(plan, term))
        if page_count:
            scores[word] = page_count * (TITLE_WEIGHT if word in in_titles else 1)
            if query.clauses and not leading_words:
                bigram = Term((query.words[-1], word))
                scores[word] += PHRASE_WEIGHT * context.sample_matches(_add_clause(plan, bigram))[0]

    def restore_accents(word: str) -> str:
        documents = [] if typed.isascii() else context.load_documents(examples[word][:1])
        texts = (text for document in documents for text in (document.title, document.text))
        return (find_original_spelling((word,), texts) or word).lower()

    best_words = sorted(scores, key=scores.__getitem__, reverse=True)[:limit]
    return [head + restore_accents(word) for word in best_words]


def _add_clause(plan: QueryPlan, term: Term) -> QueryPlan:
    return replace(plan, clauses=(*plan.clauses, (term,)), terms=())
