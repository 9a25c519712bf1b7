"""The list of sources, the page of each source, and the OPML export."""

from typing import Any

from fastapi import Response

from dewline.errors import DewlineError, UsageError
from dewline.model.settings import Settings
from dewline.model.units import format_count
from dewline.reports.sources import SourceStatus
from dewline.urls.normalize import get_host
from dewline.web.context import OperatorContext, RequestContext
from dewline.web.notices import Notice
from dewline.web.routes.admin.forms import (
    PageNumber,
    PostedForm,
    create_admin_router,
    paginate,
    register_action,
)
from dewline.web.routes.admin.hosts import schedule_recrawl
from dewline.web.views.templates import render_page, render_template

router = create_admin_router("/sources")

_MAX_PROBLEMS_SHOWN = 20
_PATTERN_FIELDS = "include", "exclude"
_SEPARATORS = {"tags": ","} | dict.fromkeys(_PATTERN_FIELDS, "\n")


@router.get("")
def list_sources(
    context: OperatorContext, containing: str = "", page_number: PageNumber = 1
) -> Response:
    """List the sources that have a problem first, and then the newest."""
    matches = [
        source
        for source in reversed(context.collection.sources())
        if containing.lower() in " ".join([source.url, source.title, *source.tags]).lower()
    ]
    matches.sort(key=lambda source: not source.problem)
    sources, has_more = paginate(matches, page_number)
    return render_page(
        context,
        "admin/sources.html",
        sources=sources,
        total=len(matches),
        containing=containing,
        page_number=page_number,
        has_more=has_more,
    )


@router.get(".opml")
def export_opml(context: OperatorContext) -> Response:
    text = render_template(context, "sources.opml", sources=context.collection.sources())
    headers = {"Content-Disposition": 'attachment; filename="sources.opml"'}
    return Response(text, media_type="text/x-opml", headers=headers)


@register_action(router, "")
def add_sources(context: RequestContext, form: PostedForm) -> Notice:
    seed_lists = [
        form["urls"].encode(errors="replace"),
        form.upload.file.read() if form.upload else b"",
    ]
    if not any(seed_lists):
        raise UsageError("Paste some URLs, or choose a file.")
    choices = {name: form[name] for name in ("kind", "scope") if form[name]}
    added = context.collection.add_sources(
        seeds=filter(None, seed_lists),
        tags=form.split_field("tags", ","),
        private=bool(form["private"]) or None,
        **choices,  # type: ignore[arg-type]  # The collection validates them.
    )
    if not added.problems:
        return Notice(added.describe(), "success" if added.new or added.updated else "warning")
    details = added.problems[:_MAX_PROBLEMS_SHOWN]
    if omitted_count := len(added.problems) - len(details):
        details.append(f"… and {omitted_count:,} more")
    return Notice(added.describe(), "warning" if added.sources else "error", details, form.values)


@router.get("/{source_id}")
def show_source(context: OperatorContext, source_id: int) -> Response:
    collection = context.collection
    if not (source := collection.get_source(source_id)):
        notice = context.pop_notice() or Notice("That source no longer exists.", "error")
        return context.redirect(router.prefix, notice)
    return render_page(
        context,
        "admin/source.html",
        source=source,
        progress=collection.get_source_progress(source_id),
        current_values=_get_form_values(context.state.settings, source),
    )


@register_action(router, "/{source_id}")
def edit_source(context: RequestContext, form: PostedForm) -> Notice:
    """Apply only the fields that differ, so that a default stays a default."""
    source, settings = _get_posted_source(context, form), context.state.settings
    form.values |= {name: "\n".join(form.split_field(name, "\n")) for name in _PATTERN_FIELDS}
    changes: dict[str, Any] = {
        name: form.split_field(name, _SEPARATORS[name]) if name in _SEPARATORS else form[name]
        for name, value in _get_form_values(settings, source).items()
        if form[name] != value
    }
    if not changes:
        return Notice("Nothing was changed.", "warning")
    if changes.get("scope") == "web" and not settings.contact:
        raise UsageError("Following links to other sites needs a contact URL. Add one in Settings.")
    if "private" in changes:
        changes["private"] = bool(changes["private"])
    edited = context.collection.edit_source(source.url, **changes)
    context.state.reload_settings(immediately=True)
    if edited.private and not form["private"]:
        reason = "it stays private, because its pages need credentials or are marked private"
        return Notice(f"Saved the source, but {reason}.", "warning")
    return Notice("Saved the source.")


@register_action(router, "/{source_id}/recrawl")
def recrawl_source(context: RequestContext, form: PostedForm) -> Notice:
    return schedule_recrawl(context, _get_posted_source(context, form).url)


@register_action(router, "/{source_id}/remove")
def remove_source(context: RequestContext, form: PostedForm) -> Notice:
    source = _get_posted_source(context, form)
    withdrawn = format_count(context.collection.remove_sources(source.url), "page")
    return Notice(f"Removed {source.url}; {withdrawn} withdrawn.")


def _get_form_values(settings: Settings, source: SourceStatus) -> dict[str, str]:
    site = settings.get_site(get_host(source.url))
    return {
        "kind": source.kind,
        "tier": site.tier or source.tier,
        "scope": source.scope,
        "tags": ", ".join(source.tags),
        "include": "\n".join(source.include),
        "exclude": "\n".join(source.exclude),
        "private": "1" if source.private else "",
        "delay": "" if site.delay is None else f"{site.delay:g}s",
        "render": site.render or "",
        "content_selector": site.content_selector,
        "exclude_selector": site.exclude_selector,
    }


def _get_posted_source(context: RequestContext, form: PostedForm) -> SourceStatus:
    """Return the source that the form names. A stale page must not act on a reused ID."""
    is_valid_id = form["source_id"].isdecimal() and len(form["source_id"]) < 20
    source = context.collection.get_source(int(form["source_id"])) if is_valid_id else None
    if source is None or form["url"] not in ("", source.url):
        raise DewlineError("That source no longer exists.")
    return source
