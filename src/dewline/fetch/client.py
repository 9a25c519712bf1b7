"""The only code that sends a request to a site.

It follows no redirect, stores no cookie and never retries: the URL server decides those. It
connects only to the IP addresses in the lease.
"""

import os
import re
import time
from collections.abc import Callable
from math import ceil
from typing import Any
from urllib.parse import urlencode

import pycurl
from multidict import CIMultiDict

from dewline.fetch.content_encoding import ACCEPT_ENCODING, create_size_error
from dewline.fetch.identity import build_user_agent
from dewline.fetch.read_lag import measure_read_lag
from dewline.fetch.response import Response
from dewline.fetch.tls import build_trust_options
from dewline.fetch.transfer import BodyLimit, LargeBodyQueue, Transfer
from dewline.model.messages import Fault, FetchRequest, Lease
from dewline.model.secrets import expand_secret
from dewline.model.settings import Settings
from dewline.model.units import format_duration
from dewline.urls.normalize import get_host, get_hostname, get_origin, is_ip_address

MAX_IDLE_CONNECTIONS = 4000
IDLE_TIMEOUT = 15  # seconds
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_UNSENDABLE = "its address or headers cannot be sent"
_DROPPED_ERRORS = (
    *(pycurl.E_GOT_NOTHING, pycurl.E_SEND_ERROR, pycurl.E_RECV_ERROR),
    *(pycurl.E_COULDNT_CONNECT, pycurl.E_ABORTED_BY_CALLBACK),  # `Transfer` refused a retry
)


class FetchError(Exception):
    def __init__(self, fault: Fault, reason: str) -> None:
        super().__init__(reason)
        self.fault = fault


class HttpClient:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._large_bodies = settings, LargeBodyQueue()
        self._multi = pycurl.AsyncCurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, MAX_IDLE_CONNECTIONS)
        self._idle_handles: list[pycurl.Curl] = []
        self._descriptors: dict[str, int] = {}  # of the last socket opened, by origin
        proxy = expand_secret(settings.proxy or "")
        self._options: dict[int, Any] = {
            pycurl.USERAGENT: build_user_agent(settings).encode(),
            pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,  # the version that WARC tools read
            pycurl.PATH_AS_IS: True,
            pycurl.TIMEOUT_MS: ceil(settings.limits.timeout * 1000),
            pycurl.MAXAGE_CONN: IDLE_TIMEOUT,
            pycurl.NOSIGNAL: True,
            # Empty values keep libcurl from reading these two from the environment.
            pycurl.PROXY: proxy.encode(),
            pycurl.NOPROXY: "",
            pycurl.PROXYPORT: 443 if proxy.startswith("https:") else 80,  # if `proxy` names none
            **build_trust_options(settings.ca_bundle),
        }
        self._sign: Callable[[str], dict[str, str]] | None = None
        if settings.signing_key:
            from dewline.fetch.signing import Signer

            self._sign = Signer(settings).sign_request

    async def close(self) -> None:
        await self._multi.aclose()

    async def fetch(
        self, request: FetchRequest, lease: Lease, get_body_limit: BodyLimit
    ) -> Response:
        """Raise FetchError if there is no usable response, or UnreadableError if it is too big."""
        handle = self._idle_handles.pop() if self._idle_handles else self._create_handle()
        try:
            self._set_request_options(handle, request, lease)
        except ValueError:
            raise FetchError(Fault.NONE, _UNSENDABLE) from None
        transfer = Transfer(
            handle,
            request.url,
            None if self._settings.proxy else lease.ip_addresses,
            get_body_limit,
            self._large_bodies,
            is_private=bool(lease.credentials) or request.has_session,
        )
        error = None
        try:
            await self._multi.add_handle(handle)
        except pycurl.error as curl_error:
            error = self._to_fetch_error(curl_error, handle, transfer)
        finally:
            transfer.finalize_response()
        self._idle_handles.append(handle)
        response = _get_usable_response(transfer, error)
        response.time_span = None if error else self._measure_time_span(request.url, transfer)
        return response

    def _measure_time_span(self, url: str, transfer: Transfer) -> tuple[float, float]:
        """Return when the request was sent, and by when its response had surely arrived."""
        origin, sent_at = get_origin(url), transfer.sent_at or 0.0
        if transfer.opened_descriptor is not None:
            self._descriptors[origin] = transfer.opened_descriptor
        descriptor = self._descriptors.get(origin, -1)
        lag = measure_read_lag(descriptor, *transfer.connection, time.monotonic() - sent_at)
        return sent_at, time.monotonic() - lag

    def _create_handle(self) -> pycurl.Curl:
        handle = pycurl.Curl()
        for option, value in self._options.items():
            handle.setopt(option, value)
        return handle

    def _set_request_options(
        self, handle: pycurl.Curl, request: FetchRequest, lease: Lease
    ) -> None:
        """Raise ValueError if the URL or a header of `request` must not be sent."""
        hostname = get_hostname(request.url)
        if not is_ip_address(hostname):
            if not self._settings.proxy:
                handle.setopt(pycurl.RESOLVE, [_format_dns_entry(request.url, lease.ip_addresses)])
        elif hostname not in lease.ip_addresses:
            raise ValueError(f"{hostname} has not been checked")
        handle.setopt(pycurl.URL, request.url)
        headers = self._build_headers(request, lease)
        body = urlencode(request.form).encode() if request.form else request.body
        if body is None:
            handle.setopt(pycurl.HTTPGET, True)
        else:
            handle.setopt(pycurl.POSTFIELDS, body)
            if not request.form:
                headers.setdefault("Content-Type", "application/octet-stream")
        lines = [f"{name}: {value}" if value else f"{name};" for name, value in headers.items()]
        if _CONTROL_CHARACTER.search("".join(lines)):
            raise ValueError("a header has a control character")
        handle.setopt(pycurl.HTTPHEADER, [line.encode() for line in lines])

    def _build_headers(self, request: FetchRequest, lease: Lease) -> CIMultiDict[str]:
        # As a plain header, so that libcurl leaves the body compressed.
        headers = CIMultiDict({"Accept-Encoding": ACCEPT_ENCODING})
        headers.update(request.headers or ())
        headers.update(lease.credentials)
        if request.etag:
            headers["If-None-Match"] = request.etag
        if request.last_modified:
            headers["If-Modified-Since"] = request.last_modified
        if request.cookie:
            headers["Cookie"] = "; ".join(filter(None, [headers.get("Cookie"), request.cookie]))
        if self._sign:
            headers.update(self._sign(request.url))
        return headers

    def _to_fetch_error(
        self, error: pycurl.error, handle: pycurl.Curl, transfer: Transfer
    ) -> FetchError:
        code, message = error.args[0], error.args[-1]
        detail = ascii(message)[1:-1][:150]
        if code == pycurl.E_OPERATION_TIMEDOUT:
            limit = format_duration(self._settings.limits.timeout)
            return FetchError(Fault.TIMEOUT, f"no complete answer within the time limit of {limit}")
        if code == pycurl.E_URL_MALFORMAT:
            return FetchError(Fault.NONE, _UNSENDABLE)
        if transfer.response and code in (pycurl.E_PARTIAL_FILE, pycurl.E_RECV_ERROR):
            return FetchError(Fault.OVERLOADED, "the body was cut short")
        if transfer.sent_at is not None:
            if code in _DROPPED_ERRORS:
                return FetchError(Fault.OVERLOADED, "the server dropped the connection")
            return FetchError(Fault.OVERLOADED, f"the answer is not valid HTTP: {detail}")
        if code == pycurl.E_PEER_FAILED_VERIFICATION:
            return FetchError(Fault.UNREACHABLE, f"its TLS certificate is not trusted: {detail}")
        if code == pycurl.E_SSL_CONNECT_ERROR:
            return FetchError(Fault.UNREACHABLE, f"the TLS handshake failed: {detail}")
        if (status := handle.getinfo(pycurl.HTTP_CONNECTCODE)) >= 300:
            return FetchError(Fault.UNREACHABLE, f"the proxy answered {status}")
        # libcurl's own message may quote the proxy URL, with its password.
        error_number = handle.getinfo(pycurl.OS_ERRNO)
        cause = os.strerror(error_number).lower() if error_number else "no address answered"
        target = " to the proxy" if self._settings.proxy else ""
        return FetchError(Fault.UNREACHABLE, f"could not connect{target}: {cause}")


def _get_usable_response(transfer: Transfer, error: FetchError | None) -> Response:
    if (response := transfer.response) is None:
        raise error or FetchError(Fault.OVERLOADED, "the server dropped the connection")
    if response.status == 407:  # from a proxy, so it says nothing about the site
        raise FetchError(Fault.UNREACHABLE, "the proxy answered 407")
    if transfer.is_over_limit and not transfer.allows_truncation:
        raise create_size_error(transfer.body_limit)
    # Of an error or a redirect, only the headers, such as Retry-After, are needed.
    if error and not transfer.is_over_limit and response.status < 300:
        raise error
    response.is_complete = error is None
    return response


def _format_dns_entry(url: str, ip_addresses: list[str]) -> str:
    """Return a CURLOPT_RESOLVE entry. With it no DNS server is asked, which prevents rebinding."""
    hostname, _, port = get_host(url).partition(":")
    addresses = ",".join(f"[{address}]" if ":" in address else address for address in ip_addresses)
    return f"+{hostname}:{port or (443 if url.startswith('https:') else 80)}:{addresses}"
