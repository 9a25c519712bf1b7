"""Push endpoints: sitemap pings, IndexNow, weblog pings and WebSub.

All are public and rate-limited.
"""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

import msgspec
from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse, Response
from msgspec import Struct

from dewline.errors import BusyError, DewlineError, UsageError
from dewline.push import xmlrpc
from dewline.push.models import Answer, Receipt
from dewline.rate_limit import ClientRateLimiter
from dewline.web.limits import MAX_BODY_SIZE, get_client_key
from dewline.web.middleware import enforce_rate_limit

if TYPE_CHECKING:
    from dewline.collection import Collection

PINGS_PER_MINUTE = 120
_MAX_PING_SIZE = 16_384
_KEY_CHECK_TIMEOUT = 2.0
_PLAIN_TEXT_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
_ERROR_STATUS_CODES = {Answer.REFUSED: 403, Answer.THROTTLED: 429}
_PENDING_ANSWERS = (Answer.CHECKING, Answer.SUBMITTED, Answer.ADDED)


class _IndexNowRequest(Struct, rename="camel"):
    host: str
    key: str
    url_list: list[str]
    key_location: str | None = None


def create_router(collection: Collection) -> APIRouter:
    router = APIRouter(tags=["pings"])
    ping_limiter = ClientRateLimiter(PINGS_PER_MINUTE, burst=PINGS_PER_MINUTE)
    # Waiting for key verification blocks a thread, so only one request may wait.
    key_check_lock = asyncio.Lock()

    @router.get("/ping", name="sitemap_ping")
    async def handle_sitemap_ping(request: Request, sitemap: str = "") -> Response:
        """A sitemap has changed."""
        _check_rate_limit(ping_limiter, request)
        if not sitemap:
            raise HTTPException(400, "Name a sitemap, as in /ping?sitemap=URL")
        return _build_text_response(await _run_ping(lambda: collection.ping_sitemap(sitemap)))

    @router.get("/indexnow", name="index_one")
    async def handle_indexnow_url(
        request: Request,
        url: str = "",
        key: str = "",
        keyLocation: str | None = None,  # noqa: N803
    ) -> Response:
        """IndexNow, for one URL."""
        _check_rate_limit(ping_limiter, request)
        if not (url and key):
            raise HTTPException(400, "Give a url and a key")
        return await submit_urls([url], key, None, keyLocation)

    @router.post("/indexnow", name="index_many")
    async def handle_indexnow_batch(request: Request) -> Response:
        """IndexNow, for up to 10,000 URLs: JSON with host, key, urlList and perhaps keyLocation."""
        _check_rate_limit(ping_limiter, request)
        try:
            payload = msgspec.json.decode(
                await _read_body(request, MAX_BODY_SIZE), type=_IndexNowRequest
            )
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise HTTPException(400, f"This is not an IndexNow request: {error}") from None
        return await submit_urls(payload.url_list, payload.key, payload.host, payload.key_location)

    async def submit_urls(
        urls: list[str], key: str, host: str | None, location: str | None
    ) -> Response:
        notify = partial(collection.index_now, urls, key, host=host, key_location=location)
        if key_check_lock.locked():
            receipt = await _run_ping(notify, invalid_status=422)
        else:
            async with key_check_lock:
                receipt = await _run_ping(
                    partial(notify, wait=_KEY_CHECK_TIMEOUT), invalid_status=422
                )
        return _build_text_response(receipt, 202 if receipt.answer in _PENDING_ANSWERS else 200)

    @router.post("/RPC2", name="weblog_ping")
    async def handle_weblog_ping(request: Request) -> Response:
        """XML-RPC: weblogUpdates.ping and weblogUpdates.extendedPing."""
        _check_rate_limit(ping_limiter, request)
        body = await _read_body(request, _MAX_PING_SIZE)
        try:
            title, url, *extra_urls = xmlrpc.parse_ping(body)
            receipt = await run_in_threadpool(collection.ping, url, title=title, also=extra_urls)
        except xmlrpc.XmlRpcError as error:
            return Response(xmlrpc.encode_fault(error), media_type="text/xml")
        except DewlineError as error:
            receipt = Receipt(Answer.REFUSED, _get_public_message(error))
        return Response(xmlrpc.encode_response(receipt), media_type="text/xml")

    @router.get("/pingSiteForm", name="form_ping")
    async def handle_form_ping(
        request: Request,
        url: str = "",
        name: str = "",
        changesURL: str = "",  # noqa: N803
    ) -> Response:
        """A weblog ping without XML."""
        _check_rate_limit(ping_limiter, request)
        return _build_text_response(
            await _run_ping(lambda: collection.ping(url, title=name, also=[changesURL]))
        )

    @router.post("/pingSiteForm", include_in_schema=False)
    async def handle_posted_form_ping(request: Request) -> Response:
        body = (await _read_body(request, _MAX_PING_SIZE)).decode(errors="replace")
        form = {**request.query_params, **dict(parse_qsl(body))}
        return await handle_form_ping(
            request, *(form.get(f, "") for f in ("url", "name", "changesURL"))
        )

    return router


def create_websub_router(collection: Collection) -> APIRouter:
    """Return the callback routes, which are needed whenever the crawler subscribes to hubs."""
    router = APIRouter()
    hub_limiter = ClientRateLimiter(10 * PINGS_PER_MINUTE)  # One hub delivers many feeds.

    @router.get("/websub/{token}", include_in_schema=False)
    async def verify_websub_intent(request: Request, token: str) -> Response:
        _check_rate_limit(hub_limiter, request)
        mode, topic, challenge, lease = (
            request.query_params.get(f"hub.{name}", "")
            for name in ("mode", "topic", "challenge", "lease_seconds")
        )
        seconds = float(lease) if lease.isascii() and lease.isdigit() else None
        is_complete = challenge or mode == "denied"
        if is_complete and await run_in_threadpool(
            collection.websub_confirm, token, mode, topic, seconds
        ):
            return PlainTextResponse(challenge, headers=_PLAIN_TEXT_HEADERS)
        raise HTTPException(404, "There is no such subscription")

    # A delivery may be the whole feed, so it has a feed's size limit.
    max_size = collection.settings.limits.listing

    @router.post("/websub/{token}", include_in_schema=False, max_body_size=max_size)
    async def handle_websub_delivery(request: Request, token: str) -> Response:
        _check_rate_limit(hub_limiter, request)
        # Only a hub that knows a token may make the server buffer that much.
        subscribed = await run_in_threadpool(collection.has_websub_token, token)
        if subscribed:
            body = await _read_body(request, max_size)
            signature = request.headers.get("X-Hub-Signature", "")
            subscribed = await run_in_threadpool(collection.websub_deliver, token, body, signature)
        # An invalid signature gets the same status as a valid one, so the response is no oracle.
        return Response(status_code=202 if subscribed else 410)

    return router


def _check_rate_limit(limiter: ClientRateLimiter, request: Request) -> None:
    client = get_client_key(request.client.host if request.client else "")
    enforce_rate_limit(limiter.try_acquire(client, time.monotonic()))


async def _read_body(request: Request, limit: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise HTTPException(413, f"The request is larger than the limit of {limit:,} bytes")
    return bytes(body)


async def _run_ping(ping: Callable[[], Receipt], invalid_status: int = 400) -> Receipt:
    try:
        return await run_in_threadpool(ping)
    except DewlineError as error:
        status = invalid_status if isinstance(error, UsageError) else 503
        raise HTTPException(status, _get_public_message(error)) from None


def _get_public_message(error: DewlineError) -> str:
    """Return a message for the sender that reveals only what is wrong with its own request."""
    if isinstance(error, UsageError):
        return str(error)
    return (
        "The crawler is busy; try again later"
        if isinstance(error, BusyError)
        else "The ping could not be processed"
    )


def _build_text_response(receipt: Receipt, success: int = 200) -> Response:
    wait = {"Retry-After": "60"} if receipt.answer is Answer.THROTTLED else {}
    status = _ERROR_STATUS_CODES.get(receipt.answer, success)
    return PlainTextResponse(f"{receipt.message}\n", status, _PLAIN_TEXT_HEADERS | wait)
