"""What a reverse proxy says about its client, and whether to trust it."""

import os
from ipaddress import ip_address, ip_network

from fastapi import Request
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from dewline.model.settings import Web


def apply_proxy_headers(app: ASGIApp) -> ASGIApp:
    """Apply X-Forwarded-For and X-Forwarded-Proto, keeping the connection's own address too."""
    trusted_hosts = os.environ.get("FORWARDED_ALLOW_IPS", "127.0.0.1,::1")
    proxied_app: ASGIApp = ProxyHeadersMiddleware(app, trusted_hosts)  # type: ignore[arg-type, assignment]

    async def record_peer(scope: Scope, receive: Receive, send: Send) -> None:
        scope["peer"] = scope.get("client")
        await proxied_app(scope, receive, send)

    return record_peer


def is_proxy_authenticated(request: Request, settings: Web) -> bool:
    """Return whether `request` has `reader_header` and comes from one of `trusted_proxies`."""
    if not (settings.reader_header and request.headers.get(settings.reader_header, "").strip()):
        return False
    if (peer := request.scope.get("peer")) is None:
        return False
    address = ip_address(peer[0].removeprefix("::ffff:"))
    return any(address in ip_network(proxy, strict=False) for proxy in settings.trusted_proxies)
