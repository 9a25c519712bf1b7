"""Answers the requests that Chromium makes while it renders one page."""

import asyncio
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

from dewline.model.rendering import Resource, ResourceRequest

type LoadResource = Callable[[ResourceRequest], Awaitable[Resource | None]]

MAX_REQUESTS_PER_PATH = 20  # more requests that differ only in their query are a polling loop
MAX_POST_BYTES = 100_000
_STATIC_TYPES, _DATA_TYPES = ("Script", "Stylesheet"), ("XHR", "Fetch")
# `sandbox` closes popups, forms, downloads and dialogs; `connect-src` closes WebSockets.
_DOCUMENT_POLICY = "sandbox allow-scripts allow-same-origin; connect-src http: https: data: blob:"
# The fetcher sets these itself, or they describe a connection that the browser does not have.
_OMITTED_HEADER_PREFIXES = (
    *("accept-encoding", "cache-control", "connection", "content-length", "cookie", "host"),
    *("if-", "pragma", "proxy-", "range", "referer", "sec-", "signature", "upgrade", "user-agent"),
)
_CACHEABLE = "Cache-Control", "max-age=600"


class RequestInterceptor:
    """Serves `document` as the page itself, and its other requests through `load_resource`.

    The time spent waiting for `load_resource` does not count toward `timeout`.
    """

    def __init__(
        self, document: Resource, load_resource: LoadResource, timeout: asyncio.Timeout
    ) -> None:
        self._document, self._load_resource, self._timeout = document, load_resource, timeout
        self._main_frame_id: str | None = None
        self._request_counts: Counter[str] = Counter()
        self._pending_count = 0
        self._remaining_seconds = 0.0
        self.idle = asyncio.Event()
        self.idle.set()
        self.script_urls: set[str] = set()  # those that were served
        self.navigation_url: str | None = None  # where a script tried to send the page
        self.is_closed = False

    @property
    def has_served_document(self) -> bool:
        return self._main_frame_id is not None

    async def handle_request(self, event: dict[str, Any]) -> dict[str, Any] | None:
        """Return the arguments of Fetch.fulfillRequest for a paused request, or None to fail it."""
        request, resource_type = event["request"], event["resourceType"]
        if resource_type == "Document":
            return self._handle_navigation(event["frameId"], request)
        if not self.has_served_document:  # from the tab's previous page
            return None
        if request["method"] == "OPTIONS":
            return _answer_preflight(request["headers"])
        resource_request = _convert_request(request, resource_type)
        if resource_request is None:
            return None
        self._request_counts[path := resource_request.url.partition("?")[0]] += 1
        if self._request_counts[path] > MAX_REQUESTS_PER_PATH:
            return None
        if (resource := await self._load_without_timeout(resource_request)) is None:
            return None
        if resource_request.is_static and resource.status == 200:
            self.script_urls.add(resource_request.url)
            return _build_response(resource, _CACHEABLE)  # the tab then keeps it compiled
        return _build_response(resource, ("Cache-Control", "no-store"))

    def _handle_navigation(self, frame_id: str, request: dict[str, Any]) -> dict[str, Any]:
        if not self.has_served_document:
            self._main_frame_id = frame_id
            return _build_response(self._document, ("Content-Security-Policy", _DOCUMENT_POLICY))
        if frame_id == self._main_frame_id and request["method"] == "GET":
            self.navigation_url = self.navigation_url or request["url"]
        return {"responseCode": 204}  # cancels the navigation and keeps the current document

    async def _load_without_timeout(self, request: ResourceRequest) -> Resource | None:
        loop = asyncio.get_running_loop()
        if self.is_closed or self._timeout.expired():
            return None
        if not self._pending_count:
            self._remaining_seconds = (self._timeout.when() or 0.0) - loop.time()
            self._timeout.reschedule(None)
            self.idle.clear()
        self._pending_count += 1
        try:
            return await self._load_resource(request)
        finally:
            self._pending_count -= 1
            if not (self._pending_count or self.is_closed):
                self._timeout.reschedule(loop.time() + self._remaining_seconds)
                self.idle.set()


def _convert_request(request: dict[str, Any], resource_type: str) -> ResourceRequest | None:
    """Return None for what is never fetched, such as images, fonts, media and beacons."""
    if any(name.lower() in ("purpose", "sec-purpose") for name in request["headers"]):  # prefetch
        return None
    is_script_file = request["url"].partition("?")[0].endswith((".js", ".mjs"))
    if resource_type == "Other" and is_script_file:  # a web worker's script
        resource_type = "Script"
    if resource_type not in _STATIC_TYPES + _DATA_TYPES or request["method"] not in ("GET", "POST"):
        return None
    body = None
    if request["method"] == "POST":
        parts = request.get("postDataEntries", [])
        body = b"".join(b64decode(part.get("bytes", "")) for part in parts)
        if len(body) > MAX_POST_BYTES:
            return None
    headers = sorted(
        (name.lower(), value)
        for name, value in request["headers"].items()
        if value.isascii() and not name.lower().startswith(_OMITTED_HEADER_PREFIXES)
    )
    return ResourceRequest(request["url"], tuple(headers), body, resource_type in _STATIC_TYPES)


def _answer_preflight(headers: dict[str, str]) -> dict[str, Any]:
    """Allow the request. The browser still checks the CORS headers of the real response."""
    values = {name.lower(): value for name, value in headers.items()}
    allowances = [
        ("Access-Control-Allow-Origin", values.get("origin", "*")),
        ("Access-Control-Allow-Headers", values.get("access-control-request-headers", "*")),
        ("Access-Control-Allow-Credentials", "true"),
    ]
    return _build_response(Resource(204, allowances, b""), ("Cache-Control", "no-store"))


def _build_response(resource: Resource, extra_header: tuple[str, str]) -> dict[str, Any]:
    headers = [field for field in resource.headers if field[0].lower() != "cache-control"]
    return {
        "responseCode": resource.status,
        "responsePhrase": "-",  # Chromium rejects a status code for which it knows no phrase
        "responseHeaders": [
            {"name": name, "value": value} for name, value in [*headers, extra_header]
        ],
        "body": b64encode(resource.body).decode(),
    }
