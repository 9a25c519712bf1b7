"""URLs that are kept out of the index, by reason, and overruling a heuristic for a host."""

from collections import defaultdict
from typing import NamedTuple

from fastapi import Response

from dewline.errors import UsageError
from dewline.model.settings import Heuristic
from dewline.model.states import POSTPONED, State
from dewline.store.settings_file import edit_settings
from dewline.urls.normalize import get_host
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

router = create_admin_router("/withheld")


class WithholdingReason(NamedTuple):
    description: str
    heuristics: tuple[Heuristic, ...] = ()  # The values of `overrule` that turn it off.


REASONS: dict[str, WithholdingReason] = {
    State.TRAP: WithholdingReason("Part of an unbounded URL space, like a calendar.", ("trap",)),
    State.SOFT_404: WithholdingReason("An error page served with status 200.", ("soft-404",)),
    State.DUPLICATE: WithholdingReason("The same content as another URL.", ("duplicate",)),
    State.MIRROR: WithholdingReason("A copy of a page on another site.", ("mirror", "duplicate")),
    State.ROBOTS: WithholdingReason("Disallowed by the site's robots.txt."),
    State.NOINDEX: WithholdingReason("The site asks that it not be indexed."),
    State.BLOCKED: WithholdingReason("Blocked by you. Unblock it on the Hosts page."),
    State.OUT_OF_SCOPE: WithholdingReason("Outside every source's scope, or excluded."),
    State.CHALLENGE: WithholdingReason("The site answered with a bot challenge."),
    State.NEEDS_JAVASCRIPT: WithholdingReason("Empty without JavaScript rendering."),
    State.UNSUPPORTED: WithholdingReason("In a format that cannot be read."),
    POSTPONED: WithholdingReason(
        "Queued for later by a budget or a learned rule.", ("mirror", "parameters")
    ),
}


@router.get("")
def list_withheld_urls(
    context: OperatorContext, state: str = "", page_number: PageNumber = 1
) -> Response:
    collection, offset = context.collection, (page_number - 1) * PAGE_SIZE
    if state and state not in REASONS:
        raise UsageError(f"state must be one of {', '.join(REASONS)}")
    pages = collection.list_urls(state, limit=PAGE_SIZE + 1, offset=offset) if state else []
    hosts = defaultdict(list)
    for page in pages[:PAGE_SIZE]:
        hosts[get_host(page.url)].append(page)
    state_counts = collection.status().states
    counts: dict[str, int | None] = {name: count for name, count in state_counts.items() if count}
    if collection.list_urls(POSTPONED, limit=1):
        counts[POSTPONED] = None  # These are part of the queue, and are not counted separately.
    return render_page(
        context,
        "admin/withheld.html",
        reasons=REASONS,
        counts={name: counts[name] for name in REASONS if name in counts},
        state=state,
        hosts=hosts,
        page_number=page_number,
        has_more=len(pages) > PAGE_SIZE,
    )


@register_action(router, "/overrule")
def overrule_verdict(context: RequestContext, form: PostedForm) -> Notice:
    host, reason = form["host"], REASONS.get(form["state"])
    if not (reason and reason.heuristics):
        raise UsageError(f"The state {form['state'][:40]!r} cannot be overruled")
    current = context.state.settings.get_site(host).overrule
    _save_overrule(context, host, [*dict.fromkeys([*current, *reason.heuristics])])
    return Notice(f"Overruled “{form['state']}” on {host}. The crawler will check its URLs again.")


@register_action(router, "/restore")
def restore_heuristics(context: RequestContext, form: PostedForm) -> Notice:
    _save_overrule(context, form["host"], [])
    return Notice(f"Nothing is overruled on {form['host']} any more.")


def _save_overrule(context: RequestContext, host: str, values: list[str]) -> None:
    edit_settings(context.collection.data_directory, {("site", host, "overrule"): values or None})
    context.state.reload_settings(immediately=True)
