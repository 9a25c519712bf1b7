"""The list of hosts, and pausing, recrawling and blocking a host or a URL prefix."""

from fastapi import Response

from dewline.errors import UsageError
from dewline.model.units import format_count
from dewline.reports.status import HostStatus
from dewline.urls.normalize import strip_scheme_and_www
from dewline.web.context import OperatorContext, RequestContext
from dewline.web.notices import Notice
from dewline.web.routes.admin.forms import (
    PAGE_SIZE,
    PageNumber,
    PostedForm,
    create_admin_router,
    register_action,
)
from dewline.web.views.templates import render_page

router = create_admin_router("/hosts")


@router.get("")
def list_hosts(
    context: OperatorContext, containing: str = "", page_number: PageNumber = 1
) -> Response:
    collection, offset = context.collection, (page_number - 1) * PAGE_SIZE
    hosts = collection.hosts(limit=PAGE_SIZE + 1, offset=offset, containing=containing.lower())
    # Actions apply to the http, https and www variants of a host together, so they share a row.
    rows: dict[str, HostStatus] = {}
    for host in hosts[:PAGE_SIZE]:
        rows.setdefault(strip_scheme_and_www(host.host), host)
    return render_page(
        context,
        "admin/hosts.html",
        hosts=rows.values(),
        blocks=collection.status().blocks,
        containing=containing,
        page_number=page_number,
        has_more=len(hosts) > PAGE_SIZE,
    )


@router.get("/block")
def preview_block(context: OperatorContext, target: str = "") -> Response:
    try:
        preview = context.collection.preview_block(target)
    except UsageError as error:
        notice = Notice(str(error), "error", form_values={"target": target})
        return context.redirect(router.prefix, notice)
    return render_page(context, "admin/block.html", preview=preview)


@register_action(router, "/block")
def block_target(context: RequestContext, form: PostedForm) -> Notice:
    result = context.collection.block(form["target"])
    return Notice(f"Blocked {result.target}; {format_count(result.pages, 'page')} withdrawn.")


@register_action(router, "/unblock")
def unblock_target(context: RequestContext, form: PostedForm) -> Notice:
    result = context.collection.unblock(form["target"])
    return Notice(f"Unblocked {result.target}; {format_count(result.pages, 'page')} restored.")


@register_action(router, "/pause")
def pause_host(context: RequestContext, form: PostedForm) -> Notice:
    context.collection.pause(form["target"])
    return Notice(f"Paused {form['target']}.")


@register_action(router, "/resume")
def resume_host(context: RequestContext, form: PostedForm) -> Notice:
    context.collection.pause(form["target"], paused=False)
    return Notice(f"Resumed {form['target']}.")


@register_action(router, "/recrawl")
def recrawl_prefix(context: RequestContext, form: PostedForm) -> Notice:
    return schedule_recrawl(context, form["target"])


def schedule_recrawl(context: RequestContext, prefix: str) -> Notice:
    """Recrawl `prefix`, and report the page count with every reason why the pages will wait."""
    result = context.collection.schedule_recrawl(prefix)
    if not result.pages:
        return Notice(
            f"No page under {prefix} can be recrawled: it is unknown or blocked.", "warning"
        )
    if not context.collection.status().running:
        result.delays.append("No crawler is running.")
    message = f"{format_count(result.pages, 'page')} will be recrawled"
    if result.delays:
        return Notice(f"{message}, but will have to wait:", "warning", result.delays)
    return Notice(f"{message}.")
