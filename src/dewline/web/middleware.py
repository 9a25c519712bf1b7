"""Middleware that checks each request's host, size, credentials, origin and rate."""

import ipaddress
import socket
import time
from math import ceil
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dewline.rate_limit import ClientRateLimiter
from dewline.urls.normalize import is_ip_address, parse_url
from dewline.web.access import AccessLevel
from dewline.web.context import AppState, RequestContext
from dewline.web.errors import build_error_response
from dewline.web.limits import (
    MAX_QUERY_PARAMETERS,
    MAX_URL_LENGTH,
    get_client_key,
)
from dewline.web.proxies import is_proxy_authenticated
from dewline.web.routes.metrics import HttpMetrics

_CONTENT_SECURITY_POLICY = (
    b"default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    b"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_SECURITY_HEADERS = {
    b"content-security-policy": _CONTENT_SECURITY_POLICY,
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"same-origin",  # Result sites never receive the query in a Referer header.
}
_PROXY_HEADERS = frozenset({b"x-forwarded-for", b"forwarded", b"x-real-ip", b"via"})
# These domains cannot be registered, so they cannot be used for DNS rebinding.
_LOCAL_DOMAIN_SUFFIXES = (".localhost", ".local", ".internal", ".home.arpa")
_UNLIMITED_PATHS = ("/static/", "/widget.js", "/healthz")
_INDEXABLE_PATHS = ("/", "/bot")
_EXPENSIVE_PATHS = (
    "/trends",
    "/site",
    "/citations",
    "/changes",
    "/report",
    "/copy",
    "/versions",
    "/diff",
)
_EXPENSIVE_REQUEST_COST = 3  # In units of one search.
# These accept cross-site POSTs, because their effect does not depend on credentials.
_CSRF_EXEMPT_PATHS = ("/search", "/ping", "/indexnow", "/RPC2", "/websub")


class SecurityMiddleware:
    def __init__(self, app: ASGIApp, state: AppState, http_metrics: HttpMetrics) -> None:
        self._app, self._state, self._http_metrics = app, state, http_metrics
        self._limiter = ClientRateLimiter(state.settings.web.rate)
        self._allowed_hosts = {
            state.public_url.hostname,
            state.config.host.lower(),
            socket.gethostname().lower(),
        }
        # A proxy that adds no header looks like a local client, so no client counts as local.
        self._is_behind_proxy = not _is_loopback(state.public_url.hostname or "localhost")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if scope["method"] == "HEAD":  # The server omits the response body.
            scope = {**scope, "method": "GET"}
        started, request = time.monotonic(), Request(self._apply_path_prefix(scope))
        host = parse_url(f"http://{request.headers.get('host', 'localhost')}")
        hostname = host.hostname.strip("[]").removesuffix(".") if host else ""
        access = self._get_access_level(request)
        is_operator = access is AccessLevel.OPERATOR
        client_key = None if is_operator else self._get_client_key(request, hostname)
        context = scope["context"] = RequestContext(self._state, request, access, client_key)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                default_headers = _get_default_headers(context)
                existing_names = {name for name, _ in message["headers"]}
                added = (
                    header for header in default_headers.items() if header[0] not in existing_names
                )
                message["headers"] = [*message["headers"], *added]
                self._http_metrics.record_response(
                    scope, message["status"], time.monotonic() - started
                )
            await send(message)

        try:
            self._validate_request(context, hostname, started)
        except HTTPException as error:
            return await build_error_response(context, error)(scope, receive, send_with_headers)
        return await self._app(scope, receive, send_with_headers)

    def _apply_path_prefix(self, scope: Scope) -> Scope:
        """Normalize the path in `scope` to include the prefix, which a proxy may keep or strip."""
        if prefix := self._state.prefix:
            path = "/" if scope["path"] == prefix and not scope["query_string"] else scope["path"]
            scope["path"] = path if path.startswith(f"{prefix}/") else prefix + path
            scope["root_path"] = prefix
        return scope

    def _get_access_level(self, request: Request) -> AccessLevel:
        """Return the highest level that the bearer token, `?token=`, cookie or proxy grants."""
        state, levels = self._state, [AccessLevel.ANONYMOUS]
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            levels.append(state.get_token_access(bearer))
        if b"token=" in request["query_string"]:
            levels.append(state.get_token_access(request.query_params.get("token", "")))
        if session_id := request.cookies.get(state.cookie_name):
            levels.append(state.get_session_access(session_id))
        if is_proxy_authenticated(request, state.settings.web):
            levels.append(AccessLevel.READER)
        return max(levels)

    def _get_client_key(self, request: Request, hostname: str) -> str | None:
        """Return the rate-limit key of the client, or None for a local client."""
        peer = request.client.host if request.client else ""
        forwarded = self._is_behind_proxy or any(
            name in _PROXY_HEADERS for name, _ in request.headers.raw
        )
        is_local = not forwarded and _is_loopback(peer) and _is_loopback(hostname)
        return None if is_local else get_client_key(peer)

    def _validate_request(self, context: RequestContext, hostname: str, now: float) -> None:
        scope = context.request.scope
        if len(scope["path"]) + len(scope["query_string"]) > MAX_URL_LENGTH:
            raise HTTPException(414, f"A URL may have at most {MAX_URL_LENGTH:,} bytes.")
        if scope["query_string"].count(b"&") >= MAX_QUERY_PARAMETERS:
            raise HTTPException(400, f"A URL may have at most {MAX_QUERY_PARAMETERS} parameters.")
        if not self._is_allowed_host(hostname):
            raise HTTPException(
                403,
                f"The host name “{hostname[:100]}” is not allowed. "
                "To allow it, start the server with --public-url.",
            )
        is_unsafe_method = scope["method"] not in ("GET", "OPTIONS")
        if (
            is_unsafe_method
            and not context.path.startswith(_CSRF_EXEMPT_PATHS)
            and self._is_cross_site(context.request)
        ):
            raise HTTPException(403, "This request came from another site, so it was ignored.")
        if context.client_key and not context.path.startswith(_UNLIMITED_PATHS):
            cost = (
                _EXPENSIVE_REQUEST_COST
                if context.path.removeprefix("/api").startswith(_EXPENSIVE_PATHS)
                else 1
            )
            enforce_rate_limit(self._limiter.try_acquire(context.client_key, now, cost))

    def _is_allowed_host(self, hostname: str) -> bool:
        """Reject DNS rebinding, which requires a `hostname` that an attacker controls."""
        return bool(hostname) and (
            hostname in self._allowed_hosts
            or "." not in hostname
            or is_ip_address(hostname)
            or hostname.endswith(_LOCAL_DOMAIN_SUFFIXES)
        )

    def _is_cross_site(self, request: Request) -> bool:
        """Detect CSRF from Sec-Fetch-Site, Origin or Referer, which a page cannot forge."""
        if fetch_site := request.headers.get("sec-fetch-site"):
            return fetch_site not in ("same-origin", "none")
        if (origin := request.headers.get("origin") or request.headers.get("referer")) is None:
            return False
        url = parse_url(origin)
        own_hosts = request.headers.get("host"), self._state.public_url.netloc
        return url is None or urlsplit(url.href).netloc not in own_hosts


def enforce_rate_limit(retry_after: float) -> None:
    """Raise HTTP 429 if `retry_after`, in seconds, is not zero."""
    if retry_after:
        message = f"Too many requests. Try again in {ceil(retry_after)} s."
        raise HTTPException(429, message, {"Retry-After": str(ceil(retry_after))})


def _get_default_headers(context: RequestContext) -> dict[bytes, bytes]:
    headers = dict(_SECURITY_HEADERS)
    if context.path.startswith("/static/"):  # Static URLs contain a content hash.
        headers[b"cache-control"] = b"max-age=86400"
    elif context.access is not AccessLevel.ANONYMOUS:
        headers[b"cache-control"] = b"no-store"
    # Other pages are unbounded in number, or repeat other sites' text.
    if context.path not in _INDEXABLE_PATHS:
        headers[b"x-robots-tag"] = b"noindex"
    return headers


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
