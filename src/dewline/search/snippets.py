"""Selects the passage of a text that best matches the query."""

import re
from collections.abc import Sequence
from itertools import filterfalse

from dewline.search.highlighter import Highlighter, Match, Span

SNIPPET_LENGTH = 240  # characters
SEARCHED_LENGTHS = (3000, 300_000)  # characters: the opening is enough if it has every term
MAX_LEADING_CONTEXT = 70
MAX_CLUSTER_SIZE = 12  # matches

_SENTENCE_END = re.compile(r"[.!?]\s+|[。！？\n]")
_DOT_LEADER = re.compile(r"\. ?\. ?\. ?\. ?\. ?\.")  # the dots before a page number

Snippet = tuple[str, list[Span]]  # plain text, and the offsets of its matches


def build_snippet(
    text: str, highlighter: Highlighter, length: int = SNIPPET_LENGTH, title: str = ""
) -> Snippet:
    """Return up to `length` characters around the best matches, or else the start of `text`.

    If `text` starts with `title`, matches there count half, since the title is shown anyway.
    """
    if length < 2:
        return "", []
    if len(text) <= length:
        passage = " ".join(text.split())
        return passage, highlighter.find_highlights(passage)
    for searched_length in SEARCHED_LENGTHS:
        matches = highlighter.find_matches(text[:searched_length])
        has_all_terms = len({number for _, _, number in matches}) == len(highlighter.weights)
        if has_all_terms or len(text) <= searched_length:
            break
    if not matches:
        return _truncate_text(text, 0, length), []
    title_length = len(title) if text.startswith(title) else 0
    passage = _extract_passage(text, find_best_offset(matches, highlighter, title_length), length)
    return passage, highlighter.find_highlights(passage)


def find_best_offset(
    matches: Sequence[Match], highlighter: Highlighter, title_length: int = 0
) -> int:
    """Return the offset at which the cluster of `matches` with the highest weight starts."""
    best_offset, best_score, weights = 0, 0.0, highlighter.weights
    max_score = sum(weights[number] for number in {number for _, _, number in matches})
    for index, (offset, _, _) in enumerate(matches):
        end = offset + SNIPPET_LENGTH - MAX_LEADING_CONTEXT
        numbers = {n for start, _, n in matches[index : index + MAX_CLUSTER_SIZE] if start < end}
        score = sum(map(weights.__getitem__, numbers)) / (2 if offset < title_length else 1)
        if score > best_score:
            best_offset, best_score = offset, score
            if score >= max_score:
                break
    return best_offset


def remove_unquotable(text: str, unquotable: Sequence[str]) -> str:
    """Remove the passages that the page marks `data-nosnippet`."""
    for passage in filter(str.split, unquotable):
        if passage in text:
            text = text.replace(passage, " ")
        else:  # its whitespace was normalised differently
            text = re.sub(r"\s*".join(map(re.escape, passage.split())), " ", text)
    return text


def remove_table_of_contents(text: str) -> str:
    """Remove lines with dot leaders: a table of contents matches densely but explains nothing."""
    return "\n".join(filterfalse(_DOT_LEADER.search, text.split("\n")))


def _extract_passage(text: str, offset: int, length: int) -> str:
    """Return up to `length` characters around `offset`, from a nearby sentence start if any."""
    earliest = max(0, offset - min(MAX_LEADING_CONTEXT, length // 3))
    ends = list(_SENTENCE_END.finditer(text, earliest, offset + 1))
    if ends or not earliest:
        return _truncate_text(text, ends[-1].end() if ends else 0, length)
    space = text.find(" ", earliest, offset)
    return "…" + _truncate_text(text, space + 1 if space >= 0 else earliest, length - 1)


def _truncate_text(text: str, start: int, length: int) -> str:
    end = start + length * 3 // 2  # extra, since whitespace is collapsed
    passage = " ".join(text[start:end].split())
    if len(passage) <= length and end >= len(text):
        return passage
    space = passage.rfind(" ", length * 2 // 3, length)
    return passage[: space if space > 0 else length - 1].rstrip() + "…"
