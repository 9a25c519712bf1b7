"""Builds the ASGI application: its routers and middleware."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache

from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from dewline.collection import Collection
from dewline.model.settings import Web
from dewline.web.context import AppState
from dewline.web.errors import install_error_handlers
from dewline.web.limits import MAX_BODY_SIZE
from dewline.web.middleware import SecurityMiddleware
from dewline.web.process import WebConfig
from dewline.web.routes import (
    api,
    history,
    home,
    metrics,
    push,
    search,
    sign_in,
    trends,
    webmasters,
)
from dewline.web.routes.admin import (
    alerts,
    backup,
    hosts,
    mutes,
    reports,
    settings,
    sources,
    submissions,
    withheld,
)
from dewline.web.views.templates import STATIC_DIRECTORY

_THREAD_POOL_SIZE = 6  # Each thread keeps its own database connections open.
_SETTINGS_POLL_SECONDS = 0.5
ADMIN_PAGES = alerts, backup, hosts, mutes, reports, settings, sources, submissions, withheld


def create_app(collection: Collection, config: WebConfig) -> ASGIApp:
    state, http_metrics = AppState(collection, config), metrics.HttpMetrics()
    app = FastAPI(
        openapi_url=None,  # FastAPI's documentation pages would load scripts from a CDN.
        redirect_slashes=False,
        lifespan=lambda _: _run_lifespan(state),
        max_body_size=MAX_BODY_SIZE,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    install_error_handlers(app)
    routers = [api.search_router, search.router, home.router, sign_in.router]
    routers += [push.create_websub_router(collection), webmasters.create_key_router(collection)]
    if not config.search_only:
        routers += [trends.router, history.router, api.public_router, api.operator_router]
        routers += [page.router for page in ADMIN_PAGES]
        routers += [webmasters.create_router(collection), push.create_router(collection)]
        routers += [metrics.create_router(state, http_metrics)]
    for router in routers:
        app.include_router(router)
    app.mount("/static", StaticFiles(directory=STATIC_DIRECTORY))

    @lru_cache(maxsize=1)
    def build_middleware(web_settings: Web) -> ASGIApp:
        secured_app = SecurityMiddleware(app, state, http_metrics)
        if not web_settings.cors:
            return secured_app
        # CORS never allows credentials, so a cross-origin script sees only public data.
        origins = [origin.rstrip("/") for origin in web_settings.cors]
        return CORSMiddleware(secured_app, origins, expose_headers=["Retry-After"])

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        await build_middleware(state.settings.web)(scope, receive, send)

    return dispatch


@asynccontextmanager
async def _run_lifespan(state: AppState) -> AsyncIterator[None]:
    current_default_thread_limiter().total_tokens = _THREAD_POOL_SIZE
    tasks = [asyncio.create_task(job) for job in (state.search_pool.run(), _watch_settings(state))]
    yield
    for task in tasks:
        task.cancel()


async def _watch_settings(state: AppState) -> None:
    while True:
        await asyncio.sleep(_SETTINGS_POLL_SECONDS)
        state.reload_settings()
