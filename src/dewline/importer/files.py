"""Reads WARC and JSON Lines files, plain or gzipped, and passes their pages to the writer."""

import gzip
import io
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import batched, chain, repeat
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import cast

from dewline.errors import DewlineError
from dewline.importer.batch_parser import BatchParser, RawBatch
from dewline.importer.jsonl import read_json_lines
from dewline.importer.models import Capture, Imported, ImportItem, JsonLine, Problem, RawEntry
from dewline.importer.warc import WarcContext, read_warc_entries
from dewline.ipc.worker_pool import map_in_workers
from dewline.model.settings import Settings
from dewline.spider.launcher import get_worker_count
from dewline.store.warc.terms import Terms

BATCH_SIZE, MAX_BATCH_BYTES = 500, 4_000_000
_READ_ERRORS = (EOFError, OSError, UnicodeError, zlib.error)


def import_files(
    paths: list[Path],
    settings: Settings,
    submit_terms: Callable[[list[Terms]], list[str]],
    submit_batch: Callable[[list[ImportItem]], Imported],
) -> Imported:
    """Import the files at `paths`.

    `submit_terms` applies recorded access terms and returns the blocks that it added.
    `submit_batch` stores parsed pages.
    """
    for path in paths:
        if not path.exists() or path.is_dir():
            raise DewlineError(f"{path}: there is no such file")
    total = Imported()
    with ExitStack() as stack:
        files = [(path, _make_seekable(path, stack)) for path in paths]
        # A page's terms may be in a later record or file, so all of them are read first.
        context = WarcContext()
        for _, file in files:
            with suppress(*_READ_ERRORS), _open_file(file) as stream:  # reported below
                if _is_warc(stream):
                    context.scan_file(file, stream)
        for terms in batched(context.terms.values(), BATCH_SIZE, strict=False):
            total.blocks += submit_terms(list(terms))
        # A truncated capture is used only if no file has a complete one, so those come last.
        passes = [(name, file, False) for name, file in files]
        passes += [(name, file, True) for name, file in files if file in context.truncated_files]
        entries = chain.from_iterable(
            zip(repeat(name), _read_entries(file, settings, context, truncated=truncated))
            for name, file, truncated in passes
        )
        parser = stack.enter_context(closing(BatchParser(settings)))
        batches = map_in_workers(parser, _group_entries(entries), get_worker_count(settings))
        for batch in stack.enter_context(closing(batches)):
            total.skipped += batch.skipped_count
            for problem in batch.problems:
                total.add_problem(problem)
            total.add_counts(submit_batch(batch.items))
    return total


def _make_seekable(path: Path, stack: ExitStack) -> Path:
    """Return `path`, or a temporary copy if it is a pipe, which can be read only once."""
    if path.is_file():
        return path
    copy = stack.enter_context(NamedTemporaryFile(prefix="dewline-import-"))  # noqa: SIM115
    with path.open("rb") as pipe:
        shutil.copyfileobj(pipe, copy)
    copy.flush()
    return Path(copy.name)


@contextmanager
def _open_file(path: Path) -> Iterator[io.BufferedReader]:
    with path.open("rb") as file:
        if file.peek(2).startswith(b"\x1f\x8b"):
            with gzip.open(file) as stream:
                yield cast(io.BufferedReader, stream)
        else:
            yield file


def _is_warc(stream: io.BufferedReader) -> bool:
    return stream.peek(5).startswith(b"WARC/")


def _read_entries(
    path: Path, settings: Settings, context: WarcContext, *, truncated: bool
) -> Iterator[RawEntry]:
    try:
        with _open_file(path) as stream:
            if _is_warc(stream):
                yield from read_warc_entries(stream, settings, context, truncated=truncated)
            else:
                yield from read_json_lines(stream, settings)
    except _READ_ERRORS as error:
        if not truncated:  # the first pass over the file has reported it
            yield Problem(f"the rest cannot be read: {error}")


def _group_entries(entries: Iterable[tuple[Path, RawEntry]]) -> Iterator[RawBatch]:
    batch: RawBatch = []
    size = 0
    for path, entry in entries:
        batch.append((path, entry))
        size += len(entry.data) if isinstance(entry, JsonLine | Capture) else 0
        if len(batch) >= BATCH_SIZE or size > MAX_BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch
