"""Atom feeds of searches, charts and changes. Every field is plain text."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

from fastapi import Response
from msgspec import Struct

from dewline.web.context import RequestContext
from dewline.web.views.templates import render_template

ATOM_MEDIA_TYPE = "application/atom+xml"
MAX_FEED_ENTRIES = 40
PageOrFeed = Literal["html", "atom"]


class AtomEntry(Struct, kw_only=True):
    id: str  # Stable across polls, so that a feed reader shows the entry once.
    url: str
    title: str
    summary: str
    updated: datetime | None
    published: datetime | None = None


def render_feed(context: RequestContext, title: str, entries: Sequence[AtomEntry]) -> Response:
    text = render_template(
        context,
        "feed.xml",
        title=title,
        entries=entries,
        updated=max((e.updated for e in entries if e.updated), default=datetime.now(UTC)),
        feed_url=context.build_absolute_url(context.path, **context.get_parameters()),
        page_url=context.build_absolute_url(context.path, **context.get_parameters(format=None)),
    )
    return Response(text, media_type=f"{ATOM_MEDIA_TYPE}; charset=utf-8")
