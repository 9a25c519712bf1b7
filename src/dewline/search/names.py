"""Finds the pages and sections that a query names: by title, heading or identifier."""

from collections.abc import Sequence
from operator import itemgetter

from msgspec import Struct

from dewline.analysis.analyzer import get_title_lead, get_title_suffix, tokenize
from dewline.index.plan import SectionScore
from dewline.search.candidates import EXTRA_CANDIDATE_COUNT
from dewline.search.context import PageHit, SearchContext
from dewline.search.query_parser import ParsedQuery
from dewline.urls.normalize import get_hostname, get_origin

MAX_NAME_CLAUSES = 14
MAX_CHECKED_SITES = 5
SITE_NAME_QUALITY = 0.85
MIN_ABBREVIATION_LENGTH = 4  # `postgres` names PostgreSQL, but `po` does not


class NameMatches(Struct):
    matches: list[SectionScore] = []  # scored by quality
    exact_keys: set[int] = set()  # pages that count as having all the words

    def get_best_keys(self) -> list[int]:
        matches = sorted(self.matches, key=itemgetter(2), reverse=True)
        return list(dict.fromkeys(key for key, _, _ in matches))[:EXTRA_CANDIDATE_COUNT]


def find_name_matches(context: SearchContext, query: ParsedQuery) -> NameMatches:
    if not 0 < len(query.clauses) <= MAX_NAME_CLAUSES:
        return NameMatches()
    allow_typo = not any(phrase.exact for clause in query.clauses for phrase in clause.phrases)
    matches = context.index.match_names(query.plain_text, query.is_typing, allow_typo)
    return NameMatches(matches, _get_exact_keys(matches))


def add_site_name_matches(
    context: SearchContext, query: ParsedQuery, hits: Sequence[PageHit], names: NameMatches
) -> None:
    """Add to `names` the matches of a query that also names their site: `postgres vacuum`."""
    if not 1 < len(query.clauses) <= MAX_NAME_CLAUSES:
        return
    first_hits: dict[str, PageHit] = {}
    for hit in hits:
        first_hits.setdefault(hit.owner, hit)
        if len(first_hits) == MAX_CHECKED_SITES:
            break
    if len(tokens := query.plain_text.split()) < 2:
        return
    for site_token, other_tokens, is_prefix in (
        (tokens[0], tokens[1:], query.is_typing),
        (tokens[-1], tokens[:-1], False),
    ):
        word = "".join(tokenize(site_token))
        owners = {owner for owner, hit in first_hits.items() if _is_site_name(context, word, hit)}
        if owners:
            matches = context.index.match_names(" ".join(other_tokens), is_prefix, False)
            found = context.load_hits({key for key, _, _ in matches})
            keys = {hit.key for hit in found if hit.owner in owners}
            matches = [match for match in matches if match[0] in keys]
            names.exact_keys |= _get_exact_keys(matches)
            # A name that includes the site's, such as `git-commit`, still comes first.
            names.matches += [(key, index, SITE_NAME_QUALITY * q) for key, index, q in matches]


def _get_exact_keys(matches: Sequence[SectionScore]) -> set[int]:
    return {key for key, _, quality in matches if quality >= 1}


def _is_site_name(context: SearchContext, word: str, hit: PageHit) -> bool:
    if (words := context.site_words_cache.get(hit.owner)) is None:
        words = context.site_words_cache[hit.owner] = _find_site_words(context, hit)
    if len(word) < MIN_ABBREVIATION_LENGTH:
        return word in words
    return any(site_word.startswith(word) for site_word in words)


def _find_site_words(context: SearchContext, hit: PageHit) -> list[str]:
    """Return the words of the host name and the home page's title, and the suffix of the title."""
    names = [get_hostname(hit.url).rpartition(".")[0]]
    home = context.crawl_db.find_page(f"{get_origin(hit.url)}/")
    home_hits = context.load_hits([context.crawl_db.resolve_canonical(home).id]) if home else []
    names += (get_title_lead(document.title) for document in context.load_documents(home_hits))
    names += (get_title_suffix(document.title) for document in context.load_documents([hit]))
    return [word for word in tokenize(" ".join(names)) if not word.isdigit()]
