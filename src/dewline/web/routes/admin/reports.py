"""The overview, the census, the site report and the explanation of one URL."""

import time
from typing import Annotated

from fastapi import Query, Response

from dewline.errors import DewlineError, UsageError
from dewline.model.units import DAY
from dewline.web.context import OperatorContext, RequestContext
from dewline.web.notices import Notice
from dewline.web.routes.admin.forms import create_admin_router
from dewline.web.routes.sign_in import start_session
from dewline.web.views.templates import render_page
from dewline.web.views.time_buckets import TIME_RANGES, Period, aggregate_activity, choose_period

router = create_admin_router()


@router.get("")
def show_overview(
    context: OperatorContext, span: Period | None = None, token: str = ""
) -> Response:
    if not token:
        return _render_overview(context, span)
    # A browser is redirected, so that the token does not stay in its address bar.
    is_browser = "text/html" in context.request.headers.get("accept", "")
    response = context.redirect("/admin") if is_browser else _render_overview(context, span)
    return start_session(context, context.access, response)


@router.get("/census")
def show_census(context: OperatorContext) -> Response:
    collection = context.collection
    queries = collection.report(queries=True, limit=20)
    return render_page(context, "admin/census.html", census=collection.report(), queries=queries)


@router.get("/report")
def show_site_report(
    context: OperatorContext, site: str = "", limit: Annotated[int, Query(ge=1, le=10**9)] = 100
) -> Response:
    try:
        # One extra entry shows whether a list is truncated.
        report, notice = context.collection.report(site, limit=limit + 1) if site else None, None
    except DewlineError as error:
        report, notice = None, Notice(str(error), "error")
    return render_page(context, "admin/report.html", notice, site=site, report=report, limit=limit)


@router.get("/explain")
def show_explanation(context: OperatorContext, url: str = "") -> Response:
    try:
        explanation, notice = context.collection.explain(url) if url else None, None
    except UsageError as error:
        explanation, notice = None, Notice(str(error), "error")
    return render_page(context, "admin/explain.html", notice, url=url, explanation=explanation)


def _render_overview(context: RequestContext, period: Period | None) -> Response:
    collection = context.collection
    status, submission_count = collection.status(), len(collection.submissions())
    if not (status.sources or status.urls or submission_count):
        return render_page(context, "welcome.html")
    period = period or choose_period(status.crawl.seconds if status.crawl else DAY)
    time_range, minutes = TIME_RANGES[period], collection.activity(period)
    return render_page(
        context,
        "admin/overview.html",
        status=status,
        submission_count=submission_count,
        freshness=collection.freshness(),
        time_ranges=TIME_RANGES,
        time_range=time_range,
        series=aggregate_activity(minutes, time_range, time.time(), status.queued),
    )
