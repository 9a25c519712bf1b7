"""Search results in SearXNG's JSON and CSV formats, so that its clients work unchanged."""

import csv
import io
from datetime import datetime
from urllib.parse import urlparse

from msgspec import Struct, field

from dewline.search.models import Result, SearchResults
from dewline.web.views.templates import sanitize_value

ENGINE = "dewline"


class SearxResult(Struct, kw_only=True):
    url: str
    title: str
    content: str
    score: float
    positions: list[int]
    category: str
    published: datetime | None = field(name="publishedDate")
    parsed_url: list[str]
    engine: str = ENGINE
    engines: tuple[str, ...] = (ENGINE,)
    template: str = "default.html"
    thumbnail: str = ""
    img_src: str = ""


class SearxAnswer(Struct, kw_only=True):
    query: str
    number_of_results: int
    results: list[SearxResult]
    corrections: list[str]
    suggestions: list[str]
    unresponsive_engines: list[tuple[str, str]]
    answers: list[str] = []
    infoboxes: list[str] = []


def build_response(query: str, results: SearchResults) -> SearxAnswer:
    return SearxAnswer(
        query=query,
        number_of_results=results.total,
        results=[
            _convert_result(*numbered)
            for numbered in enumerate(results.results, results.offset + 1)
        ],
        corrections=[results.suggestion] if results.suggestion else [],
        suggestions=[refinement.query for refinement in results.refine],
        unresponsive_engines=[(ENGINE, "partial results")] if results.partial else [],
    )


def build_csv(results: SearchResults) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["title", "url", "content", "host", "engine", "score", "type"])
    for result in results.results:
        cells = result.title, result.url, result.snippet, urlparse(result.url).netloc
        writer.writerow([*map(_escape_formula, cells), ENGINE, result.score, "result"])
    return text.getvalue()


def _convert_result(position: int, result: Result) -> SearxResult:
    return SearxResult(
        url=result.url,
        title=result.title,
        content=result.snippet,
        score=result.score,
        positions=[position],
        category="news" if result.kind == "news" else "general",
        published=result.published,
        parsed_url=list(urlparse(result.url)),
    )


def _escape_formula(cell: str) -> str:
    """Prefix `cell` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    cell = str(sanitize_value(cell)).strip()
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell
