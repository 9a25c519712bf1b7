"""Signing in and out: a token is exchanged for a session cookie."""

from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Response

from dewline.web.access import AccessLevel
from dewline.web.context import RequestContext, VisitorContext
from dewline.web.notices import Notice
from dewline.web.sessions import SESSION_SECONDS
from dewline.web.views.templates import render_page

router = APIRouter(prefix="/admin", include_in_schema=False)


@router.get("/sign-in")
async def show_sign_in(context: VisitorContext) -> Response:
    return render_page(context, "sign_in.html", message="Enter your token.", next_path="")


@router.post("/sign-in")
def sign_in(
    context: VisitorContext,
    token: Annotated[str, Form()] = "",
    next_path: Annotated[str, Form(alias="next")] = "",
) -> Response:
    if not (access := context.state.get_token_access(token)):
        if "text/html" not in context.request.headers.get("accept", ""):
            raise HTTPException(401, "That is not this collection’s token.")
        notice = Notice("That is not this collection’s token.", "error")
        return context.redirect(next_path or "/admin/sign-in", notice)
    default_path = "/admin" if access is AccessLevel.OPERATOR else "/"
    return start_session(context, access, context.redirect(next_path or default_path))


@router.post("/sign-out")
def sign_out(context: VisitorContext) -> Response:
    state, response = context.state, context.redirect("/")
    for token in state.secrets.values():
        state.sessions.revoke_session(context.request.cookies.get(state.cookie_name, ""), token)
    response.delete_cookie(state.cookie_name, path=state.prefix or "/")
    return response


def start_session(context: RequestContext, access: AccessLevel, response: Response) -> Response:
    """Add the cookie of a new session at level `access` to `response`, and return it."""
    state = context.state
    response.set_cookie(
        state.cookie_name,
        state.sessions.create_session(state.secrets[access]),
        max_age=SESSION_SECONDS,
        path=state.prefix or "/",
        secure=context.request.url.scheme == "https",
        httponly=True,
        samesite="lax",
    )
    return response
