"""Error responses: an HTML page for browsers, and `{"error": …}` for other clients."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from msgspec import Struct
from starlette.exceptions import HTTPException

from dewline.errors import BusyError, ClusterError, DewlineError, UsageError
from dewline.history.cached_pages import NoCopyError
from dewline.web.context import RequestContext
from dewline.web.views.templates import build_json_response, render_page

_STATUS_CODES = {UsageError: 400, NoCopyError: 404}


class Refusal(Struct):
    error: str


def build_error_response(context: RequestContext, error: HTTPException) -> Response:
    request, status = context.request, error.status_code
    accepts_html = "text/html" in request.headers.get("accept", "")
    if accepts_html and not context.path.startswith("/api/"):
        if status == 401:
            # After a POST, signing in returns to the dashboard, because the form is gone.
            next_path = context.current_path if request.method == "GET" else ""
            response = render_page(
                context, "sign_in.html", message=error.detail, next_path=next_path
            )
        else:
            heading = HTTPStatus(status).phrase.capitalize()
            response = render_page(
                context, "error.html", heading=heading, message=error.detail, status=status
            )
    else:
        response = build_json_response(Refusal(error.detail))
    response.status_code = status
    response.headers.update(error.headers or {})
    return response


@contextmanager
def map_errors_to(status: int) -> Iterator[None]:
    """Report a generic `DewlineError` as HTTP `status`, where the request is at fault."""
    try:
        yield
    except UsageError, BusyError, ClusterError:
        raise
    except DewlineError as error:
        raise HTTPException(status, str(error)) from None


def install_error_handlers(app: FastAPI) -> None:
    async def handle_error(request: Request, error: Exception) -> Response:
        context: RequestContext = request.scope["context"]
        return build_error_response(context, _to_http_exception(error, context))

    for error_type in (
        HTTPException,
        RequestValidationError,
        DewlineError,
        sqlite3.OperationalError,
    ):
        app.add_exception_handler(error_type, handle_error)


def _to_http_exception(error: Exception, context: RequestContext) -> HTTPException:
    if isinstance(error, HTTPException):
        is_default_404 = error.status_code == 404 and error.detail == "Not Found"
        return HTTPException(404, "There is nothing at this URL.") if is_default_404 else error
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        name = next((part for part in reversed(first["loc"]) if isinstance(part, str)), "")
        return HTTPException(400, f"{name}: {first['msg']}")
    message = str(error)
    if not context.is_operator:
        message = message.replace(str(context.state.config.data), "the data directory")
    status = next(
        (code for error_type, code in _STATUS_CODES.items() if isinstance(error, error_type)), 503
    )
    return HTTPException(status, message)
