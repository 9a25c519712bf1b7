"""Finds the text of a page that no earlier page of its host had.

Novelty only sets priorities and triggers probes, so clearing the cache costs a few requests.
"""

import re

from dewline.quality.tokens import remove_quoted_url

MIN_NOVEL_LENGTH = 200  # characters of new text that make a page novel
MAX_SCANNED_LENGTH = 2000  # characters of new lines that are split into clauses
MAX_LINE_LENGTH = 20_000
CACHE_SIZE = 250_000  # hashes

# Splitting at numbers makes "Events on 3 May" and "Events on 4 May" the same clauses.
_CLAUSE = re.compile(r"[^\d\n.,:;/|。、]+")


class NoveltyCache:
    def __init__(self) -> None:
        self._hashes_by_host: dict[int, set[int]] = {}
        self._size = 0

    def add_text(self, host_id: int, url: str, text: str) -> list[str]:
        """Remember `text`, that of the page at `url`, and return the clauses new to its host."""
        if self._size > CACHE_SIZE:
            self._hashes_by_host.clear()
            self._size = 0
        hashes = self._hashes_by_host.setdefault(host_id, set())
        new_lines = [line for line in text.split("\n") if hash(line) not in hashes]
        scanned_lines, scanned_length = [], 0
        for line in new_lines:
            scanned_lines.append(line[:MAX_LINE_LENGTH])
            if (scanned_length := scanned_length + len(line)) > MAX_SCANNED_LENGTH:
                break
        clauses = _CLAUSE.findall(remove_quoted_url("\n".join(scanned_lines), url))
        new_clauses = [clause for clause in dict.fromkeys(clauses) if hash(clause) not in hashes]
        hashes.update(map(hash, new_lines), map(hash, new_clauses))
        self._size += len(new_lines) + len(new_clauses)
        return new_clauses


def is_novel(new_clauses: list[str]) -> bool:
    return sum(map(len, new_clauses)) >= MIN_NOVEL_LENGTH
