"""The HTTP client, against loopback servers that send exact bytes."""

import asyncio
import ssl
import sys
import time
from contextlib import asynccontextmanager, suppress

import pytest
import trustme
import uvloop

from dewline.errors import UnreadableError
from dewline.fetch.client import FetchError, HttpClient
from dewline.model.messages import Fault, FetchRequest, Lease
from dewline.model.settings import Settings
from dewline.model.states import Role

OK = b"HTTP/1.1 200 OK\r\n"
HELLO = OK + b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
LEASE = Lease(1, ["127.0.0.1"], [], {})


@asynccontextmanager
async def run_server(handle_connection, ssl_context=None):
    """Yield the port of a server that calls `handle_connection`, and then closes the socket."""

    async def on_connection(reader, writer):
        with suppress(EOFError, OSError):
            await handle_connection(reader, writer)
        writer.close()

    server = await asyncio.start_server(on_connection, "127.0.0.1", 0, ssl=ssl_context)
    yield server.sockets[0].getsockname()[1]
    server.close()


def fetch_replies(*replies, limit=100, allow_truncation=False, path="/", **request_fields):
    """Fetch once for each of `replies`, which one connection sends in turn before it closes.

    Return the last response, and a list of request heads for each connection.
    """
    pending, connections = list(replies), []

    async def send_replies(reader, writer):
        connections.append(heads := [])
        while pending:
            heads.append(await reader.readuntil(b"\r\n\r\n"))
            writer.write(pending.pop(0))

    async def fetch_all():
        client = HttpClient(Settings())
        async with run_server(send_replies) as port:
            url = f"http://pinned.invalid:{port}{path}"
            request = FetchRequest(1, url, Role.PAGE, **request_fields)
            try:
                for _ in replies:
                    response = await client.fetch(
                        request, LEASE, lambda _: (limit, allow_truncation)
                    )
            finally:
                await client.close()
        return response

    return uvloop.run(fetch_all()), connections


@pytest.mark.parametrize(
    "reply",
    [
        HELLO,
        HELLO + b"HTTP/1.1 404 Extra\r\nContent-Length: 0\r\n\r\n",
        HELLO + b"trailing bytes",
        CHUNKED + b"2 \r\nhe\r\n3;a=b\r\nllo\r\n0\r\nLocation: /trailer\r\n\r\n",
        OK + b"Content-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n0\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\nhello",
        b"HTTP/1.1 200\nEmpty:\nFolded: a\n b\nContent-Length: 5\n\nhello",
        b"HTTP/1.1 103 Early Hints\r\nLocation: /hint\r\n\r\n" + HELLO,
        OK + b"Upgrade: h2\r\nConnection: Upgrade\r\nContent-Length: 5\r\n\r\nhello",
    ],
)
def test_message_framing_gives_the_same_body(reply):
    response, _ = fetch_replies(reply)

    assert (response.status, response.body, response.is_complete) == (200, b"hello", True)
    assert response.location is None
    assert b"transfer-encoding" not in response.head.lower()


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (b"", "dropped the connection"),
        (b"SSH-2.0\r\n", "not valid HTTP"),
        (HELLO[:-1], "cut short"),
        (CHUNKED + b"5\r\nhello\r\n", "cut short"),
        (OK + b"A: b\r\n" * 100_000 + b"\r\n", "not valid HTTP"),
        (OK + b"A: " + b"b" * 600_000, "not valid HTTP"),
        (b"HTTP/1.1 101 \r\nUpgrade: x\r\nConnection: Upgrade\r\n\r\n", "dropped"),
    ],
    ids=range(7),
)
def test_broken_response_fails_with_its_cause(reply, message):
    with pytest.raises(FetchError, match=message) as error:
        fetch_replies(reply)

    assert error.value.fault is Fault.OVERLOADED


def test_connection_is_reused_after_bodiless_and_large_responses():
    large = OK + b"Content-Length: 3000000\r\n\r\n" + b"x" * 3_000_000
    not_modified = b"HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n"

    response, connections = fetch_replies(not_modified, large, HELLO, limit=3_000_000)

    assert response.body == b"hello"
    assert list(map(len, connections)) == [3]


def test_request_dropped_on_a_reused_connection_is_not_repeated():
    with pytest.raises(FetchError, match="dropped the connection"):
        fetch_replies(HELLO, b"")


@pytest.mark.parametrize("head", [OK + b"\r\n", OK + b"Content-Length: 3000000\r\n\r\n"])
def test_body_over_the_limit_is_refused_or_truncated(head):
    reply = head + b"x" * 3_000_000

    with pytest.raises(UnreadableError, match="larger than the limit"):
        fetch_replies(reply, limit=2_000_000)
    response, _ = fetch_replies(reply, limit=2_000_000, allow_truncation=True)

    assert (len(response.body), response.is_complete) == (2_000_000, False)


def test_more_large_bodies_than_may_be_read_at_once_all_arrive():
    async def send_large_body(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(OK + b"\r\n" + b"x" * 1_500_000)
        await asyncio.sleep(0.1)
        writer.write(b"end")

    async def fetch_all():
        client = HttpClient(Settings())
        async with run_server(send_large_body) as port:
            request = FetchRequest(1, f"http://127.0.0.1:{port}/", Role.PAGE)
            fetches = [client.fetch(request, LEASE, lambda _: (10**7, False)) for _ in range(20)]
            responses = await asyncio.gather(*fetches)
        await client.close()
        return responses

    assert {response.body for response in uvloop.run(fetch_all())} == {b"x" * 1_500_000 + b"end"}


def test_post_leaves_nothing_behind_for_the_next_request():
    messages = []

    async def record_request(reader, writer):
        messages.append(await reader.readuntil(b"\r\n\r\n"))
        if messages[-1].startswith(b"POST"):
            messages.append(await reader.readexactly(3))
        writer.write(OK + b"Connection: close\r\nContent-Length: 0\r\n\r\n")

    async def post_then_get():
        client = HttpClient(Settings())
        async with run_server(record_request) as port:
            for fields in ({"body": b"a\0b", "cookie": "secret=1"}, {}):
                request = FetchRequest(1, f"http://127.0.0.1:{port}/", Role.PAGE, **fields)
                await client.fetch(request, LEASE, lambda _: (100, False))
        await client.close()

    uvloop.run(post_then_get())
    _, body, second_head = messages

    assert body == b"a\0b"
    assert second_head.startswith(b"GET ")
    assert b"secret" not in second_head and b"Content-" not in second_head


def test_connections_raise_the_audit_event_that_the_test_guard_checks():
    addresses = []
    sys.addaudithook(lambda event, args: event == "socket.connect" and addresses.append(args[1]))

    fetch_replies(HELLO)

    assert [address[0] for address in addresses] == ["127.0.0.1"]


def test_request_names_its_host_and_omits_the_fragment():
    _, [[head]] = fetch_replies(HELLO, path="/a%20b?c#/route", headers={"accept": "text/css"})

    assert head.startswith(b"GET /a%20b?c HTTP/1.1\r\nHost: pinned.invalid:")
    assert head.lower().count(b"\r\naccept: ") == 1
    assert b"text/css" in head


@pytest.mark.parametrize("fields", [{"cookie": "a\r\nB: c"}, {"path": "/a b"}, {"path": "/\n"}])
def test_request_that_would_corrupt_the_message_is_not_sent(fields):
    with pytest.raises(FetchError, match="cannot be sent"):
        fetch_replies(HELLO, **fields)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reports when data arrived")
def test_response_time_excludes_the_time_that_the_event_loop_was_blocked():
    unblocked_at = []

    async def reply_and_block(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(HELLO)
        time.sleep(0.3)
        unblocked_at.append(time.monotonic())
        await reader.read()

    async def fetch_page():
        client = HttpClient(Settings())
        async with run_server(reply_and_block) as port:
            request = FetchRequest(1, f"http://127.0.0.1:{port}/", Role.PAGE)
            response = await client.fetch(request, LEASE, lambda _: (100, False))
        await client.close()
        return response

    sent_at, completed_at = uvloop.run(fetch_page()).time_span

    assert sent_at <= completed_at < unblocked_at[0]


@pytest.mark.parametrize("proxy_scheme", ["http", "https"])
def test_https_is_tunnelled_through_the_proxy(proxy_scheme, tmp_path):
    authority, heads = trustme.CA(), []
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("site.invalid", "127.0.0.1").configure_cert(context)

    async def run_tunnel(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(OK + b"\r\n")
        await writer.start_tls(context)
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(HELLO)

    async def fetch_page():
        async with run_server(run_tunnel, context if proxy_scheme == "https" else None) as port:
            proxy = f"{proxy_scheme}://user:p%40ss@127.0.0.1:{port}"
            client = HttpClient(Settings(proxy=proxy, ca_bundle=str(tmp_path / "ca.pem")))
            request = FetchRequest(1, "https://site.invalid/page", Role.PAGE)
            response = await client.fetch(request, Lease(1, [], [], {}), lambda _: (100, False))
            await client.close()
            return response

    assert uvloop.run(fetch_page()).body == b"hello"
    assert heads[0].startswith(b"CONNECT site.invalid:443 ")
    assert b"Proxy-Authorization: Basic dXNlcjpwQHNz\r\n" in heads[0]
    assert heads[1].startswith(b"GET /page ")
    assert b"Proxy-Authorization" not in heads[1]
