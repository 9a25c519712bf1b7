"""Routes for cached pages, their versions and the change feed."""

import mimetypes

from fastapi import APIRouter, Response

from dewline.errors import UsageError
from dewline.history.change_feed import Change
from dewline.urls.normalize import parse_user_url
from dewline.web.access import CollectionReader
from dewline.web.context import VisitorContext
from dewline.web.views import atom
from dewline.web.views.atom import PageOrFeed
from dewline.web.views.markdown import MAX_COPY_LENGTH, fold_unchanged_runs, render_markdown
from dewline.web.views.templates import render_page

router = APIRouter(include_in_schema=False)

_MAX_CHANGES = 50


@router.get("/copy")
def show_copy(context: VisitorContext, url: str, version: int | None = None) -> Response:
    text = context.reader.read_cached_page(url, version)
    return render_page(
        context,
        "cached_page.html",
        text=text,
        body=render_markdown(text.markdown),
        is_truncated=len(text.markdown) > MAX_COPY_LENGTH,
    )


@router.get("/copy/original")
def download_original(context: VisitorContext, url: str, version: int | None = None) -> Response:
    """Return the response body as fetched, as a download, so that it never runs on this origin."""
    stored = context.reader.stored_copy(url, version=version)
    extension = mimetypes.guess_extension(stored.media_type) or ".bin"
    headers = {
        "Content-Disposition": f'attachment; filename="copy-{stored.version}{extension}"',
        "Content-Security-Policy": "default-src 'none'; sandbox",
    }
    return Response(stored.body, media_type="application/octet-stream", headers=headers)


@router.get("/versions")
def show_versions(context: VisitorContext, url: str, version: int | None = None) -> Response:
    """Render the history of `url` with the diff of `version`, by default the latest change."""
    latest = context.reader.read_cached_page(url)
    stored_versions = context.reader.versions(url)
    edits = [stored_version for stored_version in stored_versions[1:] if stored_version.significant]
    version = version or (edits[-1].id if edits else None)
    diff = context.reader.diff(url, version) if version else None
    return render_page(
        context,
        "versions.html",
        text=latest,
        first=stored_versions[0] if stored_versions else None,
        edits=edits[::-1],
        diff=diff,
        runs=fold_unchanged_runs(diff.parts) if diff else [],
    )


@router.get("/changes")
def show_changes(
    context: VisitorContext, site: str = "", since: str = "", format: PageOrFeed = "html"
) -> Response:
    site = site.strip()
    prefix = _find_prefix(context.reader, site) if site else None
    is_unknown_site = bool(site and not prefix)
    limit = 0 if is_unknown_site else _MAX_CHANGES
    changes = context.reader.changes(since=since or None, site=prefix, limit=limit)
    if format == "html":
        return render_page(
            context,
            "changes.html",
            changes=changes,
            site=site,
            since=since,
            is_unknown_site=is_unknown_site,
            feed_link=context.build_current_link(format="atom"),
        )
    entries = [
        atom.AtomEntry(
            id=f"{change.url}#version-{change.version}",
            url=context.build_absolute_url("/versions", url=change.url, version=change.version),
            title=change.title or change.url,
            summary=_summarize_change(change),
            updated=change.at,
        )
        for change in changes
    ]
    return atom.render_feed(context, f"Changes to {site}" if site else "Changes", entries)


def _find_prefix(reader: CollectionReader, site: str) -> str | None:
    """Return the URL prefix that `site`, a source's title or a URL, stands for."""
    for source in reader.list_source_labels():
        if source.title.casefold() == site.casefold():
            return source.prefix
    try:
        return parse_user_url(site)
    except UsageError:
        return None


def _summarize_change(change: Change) -> str:
    sides = {"Added": change.added, "Removed": change.removed}
    return " ".join(f"{side}: “{words[:1000]}”" for side, words in sides.items() if words)
