"""Writes `llms.txt`, an index of pages, and `llms-full.txt`, their Markdown (llmstxt.org)."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from dewline.export.directory import Exported
from dewline.export.lines import ExportedPage, ExportLine
from dewline.urls.normalize import get_host

_SPECIAL_CHARACTER = re.compile(r"[\\\[\]<>*`]")
_URL_DELIMITERS = str.maketrans({"(": "%28", ")": "%29", " ": "%20"})
_MAX_SUMMARY_LENGTH = 160
_MIN_SUMMARY_WORDS = 8


def iter_index(lines: Iterable[ExportLine], name: str) -> Iterator[str]:
    """Yield `llms.txt` in pieces: the pages of the text export `lines`, grouped by site."""
    items_by_host: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for line in lines:
        items_by_host[get_host(line.url)].pop(line.url, None)  # a page may change meanwhile
        if page := _get_usable_page(line):
            items_by_host[get_host(page.url)][page.url] = _format_item(page)
    hosts = sorted(host for host, items in items_by_host.items() if items)
    page_count = sum(map(len, items_by_host.values()))
    yield f"# {_escape_text(hosts[0] if len(hosts) == 1 and hosts[0] else name)}\n\n"
    yield f"> An index of {page_count:,} pages. llms-full.txt has their text.\n"
    for host in hosts:
        yield f"\n## {_escape_text(host) or 'Files'}\n\n"
        yield from (item for _, item in sorted(items_by_host[host].items()))


def iter_full_text(lines: Iterable[ExportLine]) -> Iterator[str]:
    """Yield `llms-full.txt` in pieces: each page of the Markdown export `lines` with its URL."""
    for page in filter(None, map(_get_usable_page, lines)):
        heading, _, body = page.text.partition("\n")
        if not heading.startswith("# "):
            heading, body = f"# {_escape_text(page.title or page.url)}", page.text
        yield f"{heading}\n\nSource: {page.url}\n\n{body.strip()}\n\n---\n\n"


def write_files(directory: Path, export: Callable[[bool], Iterator[str]]) -> Exported:
    """Write both files to `directory`. `export(is_full)` yields the pieces of one of them."""
    pieces_by_name = {"llms.txt": export(False), "llms-full.txt": export(True)}
    directory.mkdir(parents=True, exist_ok=True)
    for name, pieces in pieces_by_name.items():
        temporary_path = directory / f".{name}.new"
        with temporary_path.open("w", encoding="utf-8") as file:
            file.writelines(pieces)
        temporary_path.replace(directory / name)
    return Exported(str(directory), written=len(pieces_by_name), files=len(pieces_by_name))


def _get_usable_page(line: ExportLine) -> ExportedPage | None:
    """These files are input for a model and cannot carry terms, so `ai-input=no` omits a page."""
    if isinstance(line, ExportedPage) and line.usage.get("ai-input") is not False:
        return line
    return None


def _format_item(page: ExportedPage) -> str:
    link = f"- [{_escape_text(page.title or page.url)}]({page.url.translate(_URL_DELIMITERS)})"
    lines = page.text[:5000].split("\n")
    summary = next((it.strip() for it in lines if len(it.split()) >= _MIN_SUMMARY_WORDS), "")
    if len(summary) > _MAX_SUMMARY_LENGTH:
        summary = summary[:_MAX_SUMMARY_LENGTH].rpartition(" ")[0] + "…"
    return f"{link}: {_escape_text(summary)}\n" if summary else f"{link}\n"


def _escape_text(text: str) -> str:
    return _SPECIAL_CHARACTER.sub(r"\\\g<0>", text)
