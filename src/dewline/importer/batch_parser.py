"""Parses the entries of imported files. For all but a small import, it runs in worker processes."""

from pathlib import Path
from typing import NamedTuple

from dewline.errors import UnreadableError
from dewline.importer.jsonl import build_line_item
from dewline.importer.models import Capture, ImportItem, JsonLine, Problem, RawEntry, Skipped
from dewline.importer.warc import build_capture_item
from dewline.model.settings import Settings
from dewline.spider.sandbox import Sandbox

type RawBatch = list[tuple[Path, RawEntry]]  # each entry with its file


class ParsedBatch(NamedTuple):
    items: list[ImportItem]
    problems: list[str]
    skipped_count: int


class BatchParser:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sandbox = Sandbox(settings)

    def __call__(self, batch: RawBatch) -> ParsedBatch:
        items, problems = [], []
        for path, raw_entry in batch:
            entry = self._parse_entry(raw_entry)
            if isinstance(entry, ImportItem):
                items.append(entry)
            elif isinstance(entry, Problem):
                problems.append(f"{path}: {entry.message}")
        return ParsedBatch(items, problems, len(batch) - len(items) - len(problems))

    def close(self) -> None:
        self._sandbox.close()

    def _parse_entry(self, entry: RawEntry) -> ImportItem | Skipped | Problem:
        if isinstance(entry, JsonLine):
            try:
                return build_line_item(entry, self._settings)
            except UnreadableError as error:
                return Problem(f"{entry.location}: {error}")
        if isinstance(entry, Capture):
            try:
                return build_capture_item(entry, self._settings, self._sandbox)
            except UnreadableError as error:
                if entry.is_marked_truncated:
                    return Skipped(entry.url)
                return Problem(f"{entry.url}: {error}")
        return entry
