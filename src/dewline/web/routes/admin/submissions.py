"""The sites that visitors have submitted: those that wait, and those that were rejected."""

from fastapi import Response

from dewline.web.context import OperatorContext, RequestContext
from dewline.web.notices import Notice
from dewline.web.routes.admin.forms import (
    PageNumber,
    PostedForm,
    create_admin_router,
    paginate,
    register_action,
)
from dewline.web.views.templates import render_page

router = create_admin_router("/submissions")


@router.get("")
def list_submissions(
    context: OperatorContext, rejected: bool = False, page_number: PageNumber = 1
) -> Response:
    submissions, has_more = paginate(context.collection.submissions(rejected=rejected), page_number)
    return render_page(
        context,
        "admin/submissions.html",
        submissions=submissions,
        rejected=rejected,
        page_number=page_number,
        has_more=has_more,
    )


@register_action(router, "/accept")
def accept_submission(context: RequestContext, form: PostedForm) -> Notice:
    source = context.collection.accept(form["url"])
    if source.problem:
        return Notice(f"Accepted {source.url}, but {source.problem}.", "warning")
    return Notice(f"Accepted {source.url} as a source.")


@register_action(router, "/reject")
def reject_submission(context: RequestContext, form: PostedForm) -> Notice:
    return Notice(f"Rejected {context.collection.reject(form['url'])}.")
