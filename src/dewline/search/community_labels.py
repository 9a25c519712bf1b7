"""Names link communities by the noun phrases that distinguish each from the others."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice, pairwise

from dewline.analysis.analyzer import fold_text, is_unspaced
from dewline.analysis.stopwords import COMMON_WORDS, is_stopword
from dewline.index.plan import Words
from dewline.model.document import Document

MAX_PROPOSALS = 6  # for each community
LEAD_LENGTH = 400  # characters of main text that represent a page
MIN_LINE_LENGTH = 30
TITLE_WEIGHT = 2.0  # the bonus for a label that is in every title
BIGRAM_WEIGHT = 1.3
NON_NOUN_WEIGHT = 0.3

_CLAUSE_BREAK = re.compile(r"[.,;:!?|()—–\n]| - ")
_BREAK = "0"  # stands for a clause break: no label has a number, so none spans it
_ENGLISH_MODIFIER = re.compile(r"\w{2,}[^e]ed|\w{4,}(?:ly|ous|ful|less)|\w{3,}[ai]ble")


def propose_labels(
    communities: Sequence[Sequence[Document]], query_words: Collection[str]
) -> list[list[tuple[Words, float]]]:
    """Return a few (label, score) pairs for each community. No label has one of `query_words`."""
    frequencies = list(map(_compute_label_frequencies, communities))
    totals: dict[Words, float] = {}
    for community_frequencies in frequencies:
        for label, frequency in community_frequencies.items():
            totals[label] = totals.get(label, 0) + frequency
    proposals = []
    for documents, own in zip(communities, frequencies, strict=True):
        scores = {
            label: margin * (BIGRAM_WEIGHT if len(label) > 1 else 1)
            for label, frequency in own.items()
            if (margin := 2 * frequency - totals[label]) > 0
        }
        languages = {document.language for document in documents}
        labels = sorted(sorted(scores), key=scores.__getitem__, reverse=True)
        topics = (label for label in labels if _can_name_topic(label, query_words, languages))
        proposals.append([(label, scores[label]) for label in islice(topics, MAX_PROPOSALS)])
    return proposals


def _compute_label_frequencies(documents: Sequence[Document]) -> dict[Words, float]:
    """Return the fraction of `documents` that have each word and bigram, if more than one does."""
    titles = [_tokenize_clauses(document.title) for document in documents]
    leads = [document.text[:LEAD_LENGTH].split("\n") for document in documents]
    # A short line is a subheading or a tagline, such as "Description", unless it is the title.
    texts = [
        title + _tokenize_clauses("\n".join(line for line in lines if len(line) >= MIN_LINE_LENGTH))
        for title, lines in zip(titles, leads, strict=True)
    ]
    seen: set[str] = set()
    repeated: set[str] = set()
    for words in texts:
        repeated |= seen.intersection(words)
        seen.update(words)
    repeated -= COMMON_WORDS
    repeated.discard(_BREAK)
    # A title or a clause mostly ends in a noun.
    nouns = {word for words in texts for word, following in pairwise(words) if following == _BREAK}
    in_titles = _count_labels(titles, repeated)
    frequencies = {}
    for label, count in _count_labels(texts, repeated).items():
        if count > 1:
            weight = 1 if label[-1] in nouns else NON_NOUN_WEIGHT
            weight *= 1 + TITLE_WEIGHT * in_titles[label] / len(documents)
            frequencies[label] = weight * count / len(documents)
    return frequencies


def _tokenize_clauses(text: str) -> list[str]:
    return [*fold_text(_CLAUSE_BREAK.sub(f" {_BREAK} ", text)).split(), _BREAK]


def _count_labels(texts: list[list[str]], vocabulary: set[str]) -> Counter[Words]:
    labels: list[Words] = []
    for words in texts:
        labels += zip(vocabulary.intersection(words), strict=True)
        labels += set(filter(vocabulary.issuperset, pairwise(words)))
    return Counter(labels)


def _can_name_topic(label: Words, query_words: Collection[str], languages: Collection[str]) -> bool:
    if any(word in query_words for word in label):
        return False
    if is_unspaced(label[0]):
        return len(label) > 1 and is_unspaced(label[1])
    return not any(map(_ENGLISH_MODIFIER.fullmatch, label)) and not any(
        len(word) < 3 or word.isdigit() or is_stopword(word, language)
        for word in label
        for language in languages
    )
