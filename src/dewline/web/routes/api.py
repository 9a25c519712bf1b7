"""The JSON API: one route per reporting command, returning what its --json option prints.

Each route's `name` determines its OpenAPI operation ID, which is public.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import batched
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import StreamingResponse

import dewline
from dewline.alerts.rules import Alert
from dewline.collection import Collection
from dewline.export.lines import Chunk, Deletion, ExportedPage, ExportFormat, ExportLine
from dewline.history.cached_pages import KeptVersion, PageText
from dewline.history.change_feed import Change, Diff
from dewline.history.outline import Outline
from dewline.push.models import Submission
from dewline.reports.census import Census
from dewline.reports.explain import Explanation
from dewline.reports.queries import QueryReport
from dewline.reports.site_report import SiteReport
from dewline.reports.sources import SourceStatus
from dewline.reports.status import HostStatus, Status
from dewline.search.models import Citations, Context, SearchResults, SimilarSite
from dewline.trends.models import Chart, ChartName, Item, Movement, Order
from dewline.trends.mutes import Mute
from dewline.web.context import OperatorContext, VisitorContext
from dewline.web.errors import map_errors_to
from dewline.web.openapi import describe_responses
from dewline.web.routes.search import build_logging_task
from dewline.web.views.templates import build_json_response

search_router = APIRouter(prefix="/api", tags=["search"])
public_router = APIRouter(prefix="/api", tags=["public"])
operator_router = APIRouter(prefix="/api", tags=["operator"])

_JSON_LINES = "application/x-ndjson"

Limit = Annotated[int, Query(ge=0, le=1000)]
Offset = Annotated[int, Query(ge=0, le=10**9)]
Sites = Annotated[list[str] | None, Query(max_length=50)]
Time = Annotated[str | None, Query(description="ISO 8601, or a duration meaning that long ago")]


@search_router.get("/search", name="search", responses=describe_responses(SearchResults))
async def search_pages(
    context: VisitorContext,
    q: Annotated[str, Query(description="Words and operators")] = "",
    limit: Limit = 10,
    offset: Offset = 0,
    for_site: Annotated[str | None, Query(alias="for", max_length=500)] = None,
    archive: bool = False,
    explain: bool = False,
    sort: Literal["relevance", "date"] = "relevance",
    boost: Sites = None,
    hide: Sites = None,
    prefix: Annotated[bool, Query(description="The last word may be incomplete")] = False,
    refine: Annotated[bool | None, Query(description="Default: true, unless prefix")] = None,
    facets: Annotated[bool | None, Query(description="Default: true, unless prefix")] = None,
    final: Annotated[bool, Query(description="Count this prefix search in the query log")] = False,
) -> Response:
    """Ranked results, with the topic's communities and link collections."""
    context.check_result_limit(limit)
    with map_errors_to(400 if for_site else 503):
        response = await context.reader.search(
            q,
            limit=limit,
            offset=offset,
            for_site=for_site or None,
            archive=archive,
            explain=explain,
            sort=sort,
            boost=boost or (),
            hide=hide or (),
            prefix=prefix,
            refine=refine,
            facets=facets,
        )
    json_response = build_json_response(response)
    if final or not prefix:
        json_response.background = build_logging_task(context, q, response)
    return json_response


@search_router.get("/context", responses=describe_responses(Context))
async def get_context(
    context: VisitorContext,
    q: Annotated[str, Query(description="Words and operators")] = "",
    max_tokens: Annotated[
        int, Query(ge=1, le=20_000, description="A token is 4 characters")
    ] = 2000,
) -> Response:
    """The best sections for a query, whole and as Markdown, within a token budget."""
    with map_errors_to(503):
        passages = await context.reader.submit(Collection.context, query=q, max_tokens=max_tokens)
    return build_json_response(passages)


@search_router.get(
    "/complete", name="complete", responses=describe_responses(list[str | list[str]])
)
async def complete_query(context: VisitorContext, q: str = "") -> Response:
    """Query completions in the OpenSearch suggestions format: `[q, [completion, …]]`."""
    return build_json_response([q, await context.reader.submit(Collection.complete, prefix=q)])


@public_router.get("/trends", name="trends", responses=describe_responses(Chart))
@public_router.get("/trends/{chart}", name="trends", responses=describe_responses(Chart))
def get_chart(
    context: VisitorContext,
    chart: ChartName = "links",
    at: Time = None,
    window: str | None = None,
    limit: Annotated[int | None, Query(ge=1, le=1000)] = None,
    query: str | None = None,
    tag: str | None = None,
    by: Order = "score",
    movement: Movement = "24h",
) -> Response:
    """A chart, now or as it stood at a past time."""
    context.check_result_limit(limit)
    result = context.reader.trends(
        chart,
        at=at,
        window=window,
        limit=limit,
        query=query,
        tag=tag,
        by=by,
        movement=movement,
    )
    return build_json_response(result)


@public_router.get("/blog", name="blog", responses=describe_responses(Item))
def get_blog(context: VisitorContext, site: str, at: Time = None, by: Order = "score") -> Response:
    """One blog's entry in the `blogs` chart, with the sources that cite it."""
    if (item := context.reader.blog(site, at=at, by=by)) is None:
        raise HTTPException(404, f"{site[:200]} is not one of this collection's blogs")
    return build_json_response(item)


@public_router.get("/similar", name="similar", responses=describe_responses(list[SimilarSite]))
def list_similar_sites(context: VisitorContext, site: str, limit: Limit = 10) -> Response:
    """The sites most like this one."""
    context.check_result_limit(limit)
    with map_errors_to(404):
        return build_json_response(context.reader.similar(site, limit=limit))


@public_router.get("/citations", name="citations", responses=describe_responses(Citations))
def list_citations(
    context: VisitorContext, url: str = "", site: str = "", target: str = "", limit: Limit = 100
) -> Response:
    """Who links to a page or a site, and since when. Name it in any one of the parameters."""
    context.check_result_limit(limit)
    target_name = url or site or target
    return build_json_response(context.reader.citations(target_name, limit=limit))


@public_router.get("/explain", name="explain", responses=describe_responses(Explanation))
def explain_url(context: VisitorContext, url: str) -> Response:
    """Why a URL is or is not in the index, and when it is next due."""
    return build_json_response(context.reader.explain(url))


@public_router.get("/status", name="status", responses=describe_responses(Status))
def get_status(context: VisitorContext) -> Response:
    """Collection and crawler status. Without the token it has only counts, and names no host."""
    return build_json_response(context.reader.get_status())


@public_router.get("/changes", name="changes", responses=describe_responses(list[Change]))
def list_changes(
    context: VisitorContext, since: Time = None, site: str | None = None, limit: Limit = 100
) -> Response:
    """Significant edits to pages seen before, newest first."""
    context.check_result_limit(limit)
    result = context.reader.changes(since=since, site=site, limit=limit)
    return build_json_response(result)


@public_router.get("/read", name="read", responses=describe_responses(PageText, Outline))
def read_page(
    context: VisitorContext, url: str, version: int | None = None, outline: bool = False
) -> Response:
    """A stored page or the section `url#fragment`, as Markdown and plain text; or its outline."""
    read_page = context.reader.outline if outline else context.reader.read
    return build_json_response(read_page(url, version=version))


@public_router.get("/versions", name="versions", responses=describe_responses(list[KeptVersion]))
def list_versions(context: VisitorContext, url: str) -> Response:
    """The versions of a page that are kept, oldest first."""
    return build_json_response(context.reader.versions(url))


@public_router.get("/diff", name="diff", responses=describe_responses(Diff))
def get_diff(context: VisitorContext, url: str, version: int) -> Response:
    """A version of a page, word by word, against the one before."""
    return build_json_response(context.reader.diff(url, version))


@public_router.get(
    "/report", name="report", responses=describe_responses(Census, SiteReport, QueryReport)
)
def get_report(
    context: VisitorContext,
    site: str | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    queries: bool = False,
) -> Response:
    """Collection statistics, the crawl problems of one site, or the operator's query report."""
    if queries:
        return build_json_response(context.collection.report(queries=True, limit=limit))
    context.check_result_limit(limit)
    with map_errors_to(404):
        return build_json_response(context.reader.report(site or None, limit=limit))


@operator_router.get(
    "/export",
    name="export",
    responses=describe_responses(ExportedPage, Chunk, Deletion, media_type=_JSON_LINES),
)
def export_pages(
    context: OperatorContext,
    since: str | None = None,
    format: Literal[ExportFormat, "llms", "llms-full"] = "text",
    links: bool = True,
) -> Response:
    """JSON Lines of the indexed pages; with a cursor, of those that changed or left since."""
    with map_errors_to(410), ExitStack() as stack:
        # The response is iterated on different threads, so it needs its own database connections.
        collection = stack.enter_context(dewline.open(context.collection.data_directory.path))
        if format == "llms" or format == "llms-full":
            pieces = collection.export_llms(full=format == "llms-full", links=links)
            return StreamingResponse(_stream_text(pieces, stack.pop_all()), media_type="text/plain")
        lines = collection.export(since=since, format=format, links=links)
        return StreamingResponse(_encode_json_lines(lines, stack.pop_all()), media_type=_JSON_LINES)


@operator_router.get("/sources", name="sources", responses=describe_responses(list[SourceStatus]))
def list_sources(context: OperatorContext, tag: str | None = None) -> Response:
    """The sources. A private feed's URL may contain a secret."""
    return build_json_response(context.collection.sources(tag=tag))


@operator_router.get(
    "/submissions", name="submissions", responses=describe_responses(list[Submission])
)
def list_submissions(context: OperatorContext, rejected: bool = False) -> Response:
    """The sites that wait for a decision, or those that were rejected."""
    return build_json_response(context.collection.submissions(rejected=rejected))


@operator_router.get("/mutes", name="mutes", responses=describe_responses(list[Mute]))
def list_mutes(context: OperatorContext) -> Response:
    """The words, sites and stories that are muted in the charts."""
    return build_json_response(context.collection.mutes())


@operator_router.get("/alerts", name="alerts", responses=describe_responses(list[Alert]))
def list_alerts(context: OperatorContext) -> Response:
    """Saved searches, digests and operator alerts, with their channels masked."""
    return build_json_response(context.collection.alerts())


@operator_router.get("/hosts", name="hosts", responses=describe_responses(list[HostStatus]))
def list_hosts(
    context: OperatorContext, limit: Limit = 100, offset: Offset = 0, containing: str = ""
) -> Response:
    """Each host's crawl delay and backoff state; hosts with errors first."""
    return build_json_response(
        context.collection.hosts(limit=limit, offset=offset, containing=containing)
    )


def _stream_text(pieces: Iterator[str], stack: ExitStack) -> Iterator[str]:
    with stack:
        yield from pieces


def _encode_json_lines(lines: Iterator[ExportLine], readers: ExitStack) -> Iterator[bytes]:
    """Yield `lines` as batches of JSON Lines, and close `readers` at the end."""
    with readers:
        for batch in batched(lines, 100, strict=False):
            yield msgspec.json.Encoder().encode_lines(batch)
