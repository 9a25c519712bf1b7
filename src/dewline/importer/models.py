"""What the file readers pass to the writer, and the result of an import."""

from typing import NamedTuple

from msgspec import Struct

from dewline.model.document import Directives
from dewline.model.messages import FetchResult

MAX_REPORTED_PROBLEMS = 100


class Imported(Struct):
    pages: int = 0
    unchanged: int = 0
    skipped: int = 0  # valid but not indexable: blocked, noindex, or an unsupported media type
    failed: int = 0
    problems: list[str] = []  # the first 100 failures, each with its file and position
    blocks: list[str] = []  # the hosts and URL prefixes that the WARC files recorded as blocked

    def add_counts(self, batch: Imported) -> None:
        self.pages += batch.pages
        self.unchanged += batch.unchanged
        self.skipped += batch.skipped

    def add_problem(self, message: str) -> None:
        self.failed += 1
        if len(self.problems) < MAX_REPORTED_PROBLEMS:
            self.problems.append(message)


class ImportItem(NamedTuple):
    url: str
    result: FetchResult
    is_json_line: bool = False
    is_private: bool = False
    is_truncated: bool = False


class Skipped(NamedTuple):
    """A valid record that must not be imported."""

    url: str


class Problem(NamedTuple):
    message: str


class JsonLine(NamedTuple):
    """An unparsed line, from a JSON Lines file or a WARC resource record."""

    location: str  # for error messages
    data: bytes
    is_private: bool = False


class Capture(NamedTuple):
    """An unparsed HTTP response from a WARC file."""

    url: str
    data: bytes
    fetched_at: float
    directives: Directives | None
    has_body: bool  # False if its headers show that the body is not needed
    is_complete: bool
    is_marked_truncated: bool
    is_private: bool


type RawEntry = JsonLine | Capture | Skipped | Problem
