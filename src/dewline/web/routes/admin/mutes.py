"""Muting words, sites and stories in the charts."""

from typing import cast

from fastapi import Response

from dewline.trends.models import MuteKind
from dewline.web.context import OperatorContext, RequestContext
from dewline.web.notices import Notice
from dewline.web.routes.admin.forms import PostedForm, create_admin_router, register_action
from dewline.web.views.templates import render_page

router = create_admin_router("/mutes")


@router.get("")
def list_mutes(context: OperatorContext) -> Response:
    return render_page(context, "admin/mutes.html", mutes=context.collection.mutes())


@register_action(router, "/add")
def add_mute(context: RequestContext, form: PostedForm) -> Notice:
    mute = context.collection.mute(cast(MuteKind, form["kind"]), form["value"])
    return Notice(f"Muted the {mute.kind} {mute.title or mute.value}.")


@register_action(router, "/remove")
def remove_mute(context: RequestContext, form: PostedForm) -> Notice:
    mute = context.collection.unmute(cast(MuteKind, form["kind"]), form["value"])
    return Notice(f"Unmuted the {mute.kind} {mute.title or mute.value}.")
