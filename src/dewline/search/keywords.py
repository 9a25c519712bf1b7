"""Keyword extraction by TF-IDF."""

from collections import Counter
from collections.abc import Sequence
from math import log1p

from dewline.analysis.analyzer import is_unspaced, tokenize
from dewline.analysis.stopwords import ENGLISH_STOPWORDS
from dewline.index.plan import Term, compute_idf
from dewline.model.document import Document
from dewline.search.context import SearchContext

LEAD_LENGTH = 3000  # characters of each page
CANDIDATES_PER_KEYWORD = 4


def extract_keywords(
    context: SearchContext,
    documents: Sequence[Document],
    limit: int,
    *,
    weights: Sequence[float] | None = None,
) -> list[Term]:
    """Return the `limit` words of `documents` with the highest TF-IDF.

    `weights` has one for each document.
    """
    term_frequencies: dict[str, float] = {}
    for document, weight in zip(documents, weights or [1.0] * len(documents), strict=False):
        words = tokenize(f"{document.title} {document.title} {document.text[:LEAD_LENGTH]}")
        scale = weight / (len(words) + 50) ** 0.5
        for word, count in Counter(words).most_common(60):
            term_frequencies[word] = term_frequencies.get(word, 0.0) + scale * log1p(count)
    common = sorted(term_frequencies, key=term_frequencies.__getitem__, reverse=True)
    content_words = list(filter(_is_content_word, common))
    statistics = context.index.get_statistics(content_words[: CANDIDATES_PER_KEYWORD * limit])
    terms = [
        Term((word,), term_frequencies[word] * compute_idf(frequency, statistics.page_count))
        for word, frequency in statistics.frequencies.items()
        if frequency > 1
    ]
    return sorted(terms, key=lambda term: -term.weight)[:limit]


def _is_content_word(word: str) -> bool:
    is_plain_word = len(word) > 2 and not word.isdigit() and word not in ENGLISH_STOPWORDS
    return is_plain_word or is_unspaced(word)
