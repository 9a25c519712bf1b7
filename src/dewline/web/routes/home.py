"""The home page, and the small routes that every server mode has."""

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, PlainTextResponse, RedirectResponse

from dewline.web import openapi
from dewline.web.context import VisitorContext
from dewline.web.views.templates import STATIC_DIRECTORY, build_json_response, render_page

router = APIRouter(include_in_schema=False)


@router.get("/")
def show_home(context: VisitorContext, q: str | None = None) -> Response:
    if q is not None:  # SearXNG searches at the root path, and some of its clients rely on that.
        return RedirectResponse(context.build_link("/search", **context.get_parameters()))
    if context.state.config.search_only:
        return render_page(context, "home.html")
    reader, status = context.reader, context.reader.get_status()
    if not (status.sources or status.urls):
        return render_page(context, "welcome.html")
    return render_page(
        context,
        "home.html",
        status=status,
        stories=reader.trends("stories", limit=6, movement="midnight"),
        links=reader.trends("links", movement="midnight"),
        words=reader.trends("words", limit=8),
        news_words=reader.trends("news-words", limit=5),
    )


@router.get("/help")
async def show_help(context: VisitorContext) -> Response:
    return render_page(context, "help.html")


@router.get("/widget.js")
async def get_widget_script() -> Response:
    """Other sites embed this URL without a content hash, so it is cached only briefly."""
    headers = {"Cache-Control": "max-age=3600", "Cross-Origin-Resource-Policy": "cross-origin"}
    return FileResponse(STATIC_DIRECTORY / "widget.js", headers=headers)


@router.get("/openapi.json")
def get_openapi_document(context: VisitorContext) -> Response:
    return build_json_response(openapi.build_document(context.request.app, context.state.prefix))


@router.get("/healthz")
async def check_health() -> Response:
    return build_json_response({"status": "ok"})


@router.get("/robots.txt")
async def get_robots_txt(context: VisitorContext) -> Response:
    """Disallow search and chart URLs, which are unbounded, and cached copies of other sites."""
    allowed = "".join(
        f"Allow: {context.build_link(path)}\n" for path in ("/$", "/bot$", "/static/")
    )
    return PlainTextResponse(f"User-agent: *\n{allowed}Disallow: {context.build_link('/')}\n")
