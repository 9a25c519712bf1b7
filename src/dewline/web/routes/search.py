"""The search page, its JSON, CSV and Atom formats, and the OpenSearch description."""

import re
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field, ValidationError
from starlette.background import BackgroundTask

from dewline.errors import DewlineError
from dewline.model.states import Kind
from dewline.reports.queries import log_query
from dewline.search.engine import MAX_RESULT_DEPTH
from dewline.search.models import SearchResults
from dewline.search.query_parser import append_condition
from dewline.web.context import RequestContext, VisitorContext
from dewline.web.limits import MAX_URL_LENGTH
from dewline.web.openapi import describe_responses
from dewline.web.views import atom, searxng
from dewline.web.views.templates import (
    build_json_response,
    render_page,
    render_template,
)

router = APIRouter(tags=["search"])

PAGE_SIZE = 10
_LAST_PAGE = MAX_RESULT_DEPTH // PAGE_SIZE
_TIME_RANGE_DURATIONS = {"day": "1d", "week": "7d", "month": "31d", "year": "365d"}
_FILTER_OPERATOR = re.compile(
    r"(?<!\S)-?(?:site|link|kind|filetype|lang|version|after|before|since):[^\s\"]+", re.IGNORECASE
)
_SITE_OPERATOR = re.compile(r"(?<!\S)site:[^\s\"]+\s*(?:OR\s+(?=site:))?", re.IGNORECASE)
_LANGUAGE_CODE = re.compile(r"[a-z]{2}(?![a-z])")


class SearchForm(BaseModel):
    """The search parameters. Fields use SearXNG's names where it has one."""

    q: str = ""
    format: Literal["html", "json", "atom", "csv"] = "html"
    page: int = Field(1, ge=1, le=_LAST_PAGE)
    pageno: int = Field(1, ge=1, le=_LAST_PAGE, description="SearXNG's name for `page`")
    time_range: Literal["", "day", "week", "month", "year"] = ""
    categories: str = Field("", description="A kind of page, such as `news`")
    language: str = Field("", description="Preferred: other languages if it has no results")
    sort: Literal["", "relevance", "date"] = ""
    for_site: str = Field(
        "", alias="for", max_length=500, description="Rank for this blog's interests"
    )
    hide: list[str] = Field([], max_length=50, description="Sites to leave out")
    archive: bool = False
    explain: bool = False

    @property
    def page_number(self) -> int:
        return max(self.page, self.pageno)

    @property
    def alert_query(self) -> str:
        """The query with its kind filter. An alert reports only new pages, so it needs no date."""
        return f"kind:{self.categories} {self.q}" if self.categories in tuple(Kind) else self.q

    @property
    def filters(self) -> list[str]:
        kinds = [f"kind:{self.categories}"] if self.categories in tuple(Kind) else []
        return kinds + (
            [f"since:{_TIME_RANGE_DURATIONS[self.time_range]}"] if self.time_range else []
        )


@router.get(
    "/search",
    responses=describe_responses(
        searxng.SearxAnswer, other_media_types=["text/html", atom.ATOM_MEDIA_TYPE, "text/csv"]
    ),
)
async def search_page(context: VisitorContext, form: Annotated[SearchForm, Query()]) -> Response:
    """Results as a page, as SearXNG's JSON or CSV, or as an Atom feed of the newest."""
    try:
        response = await _run_search(context, form)
    except DewlineError as error:
        if not form.for_site:
            raise
        # An unknown `for` site falls back to unpersonalized results.
        response = await _run_search(context, form.model_copy(update={"for_site": ""}))
        if form.format != "html":
            raise HTTPException(400, str(error)) from None
        response.notes.append(
            f"“{form.for_site}” is not a site in this collection, so these are the usual results."
        )
    if form.format == "atom":  # A feed reader's polls are not counted as searches.
        return atom.render_feed(context, f"Search for {form.q}", _build_feed_entries(response))
    if form.format == "json":
        http_response = build_json_response(searxng.build_response(form.q, response))
    elif form.format == "csv":
        http_response = Response(searxng.build_csv(response), media_type="text/csv")
    else:
        is_empty = not (
            response.total or (await run_in_threadpool(context.reader.get_status)).indexed
        )
        http_response = _render_results(context, form, response, is_empty=is_empty)
    http_response.background = build_logging_task(context, form.q, response)
    return http_response


@router.post("/search", include_in_schema=False)
async def search_by_post(context: VisitorContext) -> Response:
    """Accept the search parameters as a form body, as SearXNG does."""
    async with context.request.form(
        max_files=0, max_fields=100, max_part_size=MAX_URL_LENGTH
    ) as body:
        fields = {
            name: value for name, value in {**context.request.query_params, **body}.items() if value
        }
    if fields.get("format", "html") == "html":  # The page's links are built from its query string.
        return RedirectResponse(context.build_link("/search", **fields), 303)
    try:
        return await search_page(context, SearchForm.model_validate(fields))
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None


@router.get("/opensearch.xml", include_in_schema=False)
async def get_opensearch_description(context: VisitorContext) -> Response:
    text = render_template(context, "opensearch.xml")
    return Response(text, media_type="application/opensearchdescription+xml")


def build_logging_task(
    context: RequestContext, query: str, response: SearchResults
) -> BackgroundTask | None:
    """Return a task that counts `query`, if the log is on and `response` is its first page."""
    if response.offset or not context.state.settings.search.log_queries:
        return None
    data_directory = context.state.collection.data_directory
    return BackgroundTask(log_query, data_directory, query, is_answered=_has_full_match(response))


async def _run_search(context: RequestContext, form: SearchForm) -> SearchResults:
    is_feed = form.format == "atom"
    search = partial(
        context.reader.search,
        limit=atom.MAX_FEED_ENTRIES if is_feed else PAGE_SIZE,
        for_site=form.for_site.strip() or None,
        archive=form.archive,
        explain=form.explain,
        sort=form.sort or ("date" if is_feed else "relevance"),
        hide=list(filter(None, form.hide)),
        refine=form.format in ("html", "json"),
        facets=form.format == "html",
    )
    # Filters are prepended, so that an unclosed quotation mark cannot absorb them.
    filters = "".join(f"{operator} " for operator in form.filters)

    async def run_query(filter_prefix: str, offset: int) -> SearchResults:
        response = await search(filter_prefix + form.q, offset=offset)
        response.suggestion = response.suggestion and response.suggestion.removeprefix(
            filter_prefix
        )
        response.corrected = response.corrected and response.corrected.removeprefix(filter_prefix)
        for refinement in response.refine:
            refinement.query = refinement.query.removeprefix(filter_prefix)
        return response

    offset = 0 if is_feed else (form.page_number - 1) * PAGE_SIZE
    language = _LANGUAGE_CODE.match(form.language)
    if not language or not form.q.strip() or "lang:" in form.q.lower():
        return await run_query(filters, offset)
    # The first page decides whether the language filter applies, so that pagination is consistent.
    filter_prefix = f"lang:{language[0]} {filters}"
    response = await run_query(filter_prefix, 0)
    if not _has_full_match(response):
        any_language = await run_query(filters, 0)
        if _has_full_match(any_language) or not response.total:
            filter_prefix, response = filters, any_language
    return await run_query(filter_prefix, offset) if offset else response


def _has_full_match(response: SearchResults) -> bool:
    return any(result.all_words for result in response.results)


def _render_results(
    context: RequestContext,
    form: SearchForm,
    response: SearchResults,
    *,
    is_empty: bool,
) -> Response:
    def remove_operator(operator: re.Match[str]) -> str:
        return " ".join((form.q[: operator.start()] + form.q[operator.end() :]).split())

    last_page = min(-(-response.total // PAGE_SIZE), _LAST_PAGE)
    return render_page(
        context,
        "search.html",
        form=form,
        response=response,
        last_page=last_page
        if len(response.results) == PAGE_SIZE
        else min(last_page, form.page_number),
        operators={
            match[0]: remove_operator(match)
            for match in list(_FILTER_OPERATOR.finditer(form.q))[:10]
        },
        is_empty=is_empty,
        literal_query=_quote_corrected_words(form.q, response.corrected or form.q),
        add_filter=lambda operator: append_condition(form.q, operator).strip(),
        # Without `sort`, a feed would list the newest matches instead of this page's results.
        feed_link=context.build_current_link(
            format="atom", sort=form.sort or "relevance", page=None, pageno=None
        ),
        # Several `site:` operators are ORed, so the new one replaces the existing ones.
        restrict_to_site=lambda site: append_condition(
            _SITE_OPERATOR.sub("", form.q).strip(), f"site:{site}"
        ).strip(),
        link_search=partial(context.build_current_link, page=None, pageno=None),
    )


def _quote_corrected_words(query: str, corrected: str) -> str:
    """Return `query` with quotes around the words that were corrected, to search them as typed."""
    unchanged = set(corrected.lower().split())
    return " ".join(
        word if word.lower() in unchanged or '"' in word else f'"{word}"' for word in query.split()
    )


def _build_feed_entries(response: SearchResults) -> list[atom.AtomEntry]:
    """Return entries for the results that match every query word."""
    return [
        atom.AtomEntry(
            id=result.url,
            url=result.url,
            title=result.title,
            summary=result.snippet,
            updated=result.changed or result.published,
            published=result.published,
        )
        for result in response.results
        if result.all_words
    ]
