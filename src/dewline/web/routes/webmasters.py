"""Routes for site owners: who operates the crawler, how to block it, and how to submit a site."""

import time
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Response

from dewline.collection import Collection
from dewline.errors import UsageError
from dewline.fetch.identity import build_user_agent
from dewline.fetch.signing import DIRECTORY_PATH, Signer
from dewline.politeness.delay import MAX_BACKOFF, RESPONSE_TIME_FACTOR
from dewline.push.models import Answer, Receipt
from dewline.rate_limit import ClientRateLimiter
from dewline.web.context import RequestContext, VisitorContext
from dewline.web.middleware import enforce_rate_limit
from dewline.web.notices import Notice
from dewline.web.views.templates import render_page

FormText = Annotated[str, Form()]

_FORM_POSTS_PER_MINUTE = 10
_MAX_RETAINED_INPUT = 2048  # characters per field


def create_router(collection: Collection) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    limiter = ClientRateLimiter(_FORM_POSTS_PER_MINUTE)

    def handle_form(
        context: RequestContext, action: Callable[..., Receipt], **fields: str
    ) -> Response:
        """Call `action(**fields)`, and redirect to the form with the result."""
        if context.client_key:
            enforce_rate_limit(limiter.try_acquire(context.client_key, time.monotonic()))
        try:
            receipt = action(**fields)
        except UsageError as error:
            receipt = Receipt(Answer.REFUSED, str(error))
        if receipt.ok:
            return context.redirect(context.path, Notice(receipt.message))
        values = {name: value[:_MAX_RETAINED_INPUT] for name, value in fields.items()}
        return context.redirect(context.path, Notice(receipt.message, "error", form_values=values))

    @router.get("/bot")
    async def show_bot_page(context: VisitorContext) -> Response:
        return render_page(
            context,
            "bot.html",
            settings=collection.settings,
            user_agent=build_user_agent(collection.settings),
            response_times=RESPONSE_TIME_FACTOR,
            max_backoff=MAX_BACKOFF,
            key_directory_path=DIRECTORY_PATH,
        )

    @router.post("/bot")
    def reread_robots(context: VisitorContext, url: FormText = "") -> Response:
        return handle_form(context, collection.reread_robots, url=url)

    @router.get("/submit")
    async def show_submission_form(context: VisitorContext, url: str = "") -> Response:
        return render_page(context, "submit.html", url=url)

    @router.post("/submit")
    def submit_site(context: VisitorContext, url: FormText = "", title: FormText = "") -> Response:
        return handle_form(context, collection.submit, url=url, title=title)

    return router


def create_key_router(collection: Collection) -> APIRouter:
    """Return the key directory, which sites fetch to verify the crawler's signed requests."""
    router = APIRouter(include_in_schema=False)

    @router.get(DIRECTORY_PATH)
    def get_signing_keys(context: VisitorContext) -> Response:
        if not collection.settings.signing_key:
            raise HTTPException(404, "This crawler does not sign its requests.")
        body, headers = Signer(collection.settings).build_key_directory(context.request.url.netloc)
        return Response(body, headers=headers)

    return router
