"""Keyword alerts and digests."""

from fastapi import Response

from dewline.errors import UsageError
from dewline.trends.models import CHART_TITLES
from dewline.web.context import OperatorContext, RequestContext
from dewline.web.notices import Notice
from dewline.web.routes.admin.forms import PostedForm, create_admin_router, register_action
from dewline.web.views.templates import render_page

router = create_admin_router("/alerts")


@router.get("")
def list_alerts(context: OperatorContext, query: str = "") -> Response:
    alerts = context.collection.alerts()
    return render_page(
        context, "admin/alerts.html", alerts=alerts, query=query, chart_titles=CHART_TITLES
    )


@register_action(router, "")
def add_alert(context: RequestContext, form: PostedForm) -> Notice:
    collection, is_digest = context.collection, "digest" in form.values
    charts = [name for name in CHART_TITLES if form[name]]
    if is_digest and not charts:
        raise UsageError("Choose at least one chart for the digest.")
    if not (form["notify"] or collection.settings.notify):
        raise UsageError("Enter an Apprise URL that says where to send the messages.")
    existing_ids = {alert.id for alert in collection.alerts()}
    alert = collection.add_alert(
        None if is_digest else form["query"],
        notify=form["notify"] or (),
        digest=form["digest"] if is_digest else None,
        zone=form["zone"] or None,
        charts=charts,
        tag=form["tag"] or None,
        private=bool(form["private"]),
    )
    if alert.id in existing_ids:
        return Notice("That alert already exists.", "warning")
    return Notice(f"Added the {'digest' if is_digest else 'alert'}.")


@register_action(router, "/test")
def send_test_message(context: RequestContext, form: PostedForm) -> Notice:
    deliveries = context.collection.test_alerts(_parse_id(form) if form["id"] else None)
    details = [f"{item.channel}: {'sent' if item.sent else 'failed'}" for item in deliveries]
    if all(item.sent for item in deliveries):
        return Notice("Sent a test message.", details=details)
    return Notice("The test message could not be sent to every channel.", "error", details)


@register_action(router, "/remove")
def remove_alert(context: RequestContext, form: PostedForm) -> Notice:
    context.collection.remove_alert(_parse_id(form))
    return Notice("Removed the alert.")


def _parse_id(form: PostedForm) -> int:
    if not form["id"].isdecimal() or len(form["id"]) > 18:
        raise UsageError(f"id must be an alert's number, got {form['id'][:40]!r}")
    return int(form["id"])
