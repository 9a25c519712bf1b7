"""A stateless worker that fetches the requests of its leases and parses the responses.

The same class runs in a local process and in a Ray actor.
"""

import asyncio
import os
import resource
import time
import traceback
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from dewline.errors import UnreadableError
from dewline.fetch.client import FetchError, HttpClient
from dewline.fetch.response import Response
from dewline.model.messages import (
    Fault,
    FetchRequest,
    FetchResult,
    Heartbeat,
    Lease,
    LeaseResult,
    Message,
    RenderRequest,
    ResourceReply,
    SpiderCommand,
)
from dewline.model.reasons import Reason, Verdict
from dewline.model.settings import Settings
from dewline.parse.stages import Stages, interleave_stages
from dewline.spider.render_worker import RenderWorker
from dewline.spider.response_parser import get_body_limit, parse_response_in_stages
from dewline.spider.sandbox import Sandbox, needs_sandbox

HEARTBEAT_INTERVAL = 1.0
MAX_LEASE_BYTES = 2_000_000
# Parse for this many seconds without yielding: each switch to I/O costs both processes a wake-up
# and their CPU caches.
PARSE_TIME_SLICE = 0.03
MAX_PARSE_BATCH_SIZE = 32


class Spider:
    def __init__(self, settings: Settings, send: Callable[[list[Message]], None]) -> None:
        _raise_open_file_limit()
        self._settings, self._send = settings, send
        self._client = HttpClient(settings)
        self._sandbox = Sandbox(settings)
        self._render_worker = RenderWorker(settings, lambda message: send([message]))
        self._sandbox_lock = asyncio.Lock()
        self._parse_queue: asyncio.Queue[tuple[FetchRequest, Response]] = asyncio.Queue()
        self._outbox: list[Message] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._start_task(self._parse_responses())
        self._start_task(self._send_heartbeats())
        self._start_task(self._render_worker.close_idle_browser())

    def handle_command(self, command: SpiderCommand) -> None:
        match command:
            case Lease():
                self._start_task(self._run_lease(command))
            case RenderRequest():
                self._start_task(self._render_worker.render_page(command))
            case ResourceReply():
                self._render_worker.on_resource_reply(command)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await self._client.close()
        self._sandbox.close()
        await self._render_worker.close()

    async def _run_lease(self, lease: Lease) -> None:
        """Fetch all requests before parsing, so that the lease is released early."""
        lease_result = LeaseResult(lease.id, request_count=0)
        fetched: list[tuple[FetchRequest, Response]] = []
        byte_count = 0
        for request in lease.requests:
            started_at = time.monotonic()
            if started_at > lease.start_deadline:
                break
            response = await self._fetch_response(request, lease, lease_result)
            lease_result.request_count += 1
            time_span = response and response.time_span
            sent_at, lease_result.ended_at = time_span or (started_at, time.monotonic())
            if lease_result.fault is not Fault.TIMEOUT:  # a timeout has its own back-off
                response_time = lease_result.ended_at - sent_at
                lease_result.response_time = max(lease_result.response_time, response_time)
            if response:
                fetched.append((request, response))
                byte_count += len(response.body)
            if lease_result.fault or lease_result.retry_after or byte_count > MAX_LEASE_BYTES:
                break
        self._outbox.append(lease_result)
        if len(fetched) != 1:  # a single result follows soon, and one message saves a wake-up
            self._flush_outbox()
        for item in fetched:
            self._parse_queue.put_nowait(item)

    async def _fetch_response(
        self, request: FetchRequest, lease: Lease, lease_result: LeaseResult
    ) -> Response | None:
        try:
            response = await self._client.fetch(
                request, lease, partial(get_body_limit, request, self._settings)
            )
        except (FetchError, UnreadableError) as error:
            if isinstance(error, FetchError):
                lease_result.fault, lease_result.error_message = error.fault, str(error)
            verdict = Verdict(Reason.ERROR, str(error))
            self._outbox.append(
                FetchResult(request.id, time.time(), 0, lease_result.fault, verdict)
            )
            return None
        if response.status >= 300:
            lease_result.retry_after = response.retry_after
        if response.status == 429 or response.status >= 500:
            lease_result.fault, lease_result.error_status = Fault.OVERLOADED, response.status
            lease_result.error_message = f"it answered {response.status}"
        return response

    async def _parse_responses(self) -> None:
        while True:
            batch = await self._take_parse_batch()
            yield_at = time.monotonic() + PARSE_TIME_SLICE
            for result in interleave_stages(batch):
                if result:
                    self._outbox.append(result)
                if time.monotonic() > yield_at:
                    self._flush_outbox()
                    await asyncio.sleep(0)  # let pending I/O run
                    yield_at = time.monotonic() + PARSE_TIME_SLICE
            self._flush_outbox()
            await asyncio.sleep(0)

    async def _take_parse_batch(self) -> list[Stages[FetchResult]]:
        """Wait for responses, and start the sandbox for those that need it. Return the others."""
        queue = self._parse_queue
        items = [await queue.get()]
        items += [queue.get_nowait() for _ in range(min(queue.qsize(), MAX_PARSE_BATCH_SIZE - 1))]
        batch = []
        for request, response in items:
            if needs_sandbox(request, response):
                self._start_task(self._parse_in_sandbox(request, response))
            else:
                batch.append(parse_response_in_stages(request, response, self._settings))
        return batch

    async def _parse_in_sandbox(self, request: FetchRequest, response: Response) -> None:
        async with self._sandbox_lock:
            result = await asyncio.to_thread(self._sandbox.parse_response, request, response)
        self._outbox.append(result)
        self._flush_outbox()

    async def _send_heartbeats(self) -> None:
        while True:
            self._outbox.append(Heartbeat(time.monotonic()))
            self._flush_outbox()
            await asyncio.sleep(HEARTBEAT_INTERVAL)

    def _flush_outbox(self) -> None:
        if self._outbox:
            messages, self._outbox = self._outbox, []
            self._send(messages)

    def _start_task(self, coroutine: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            # A broken spider would hold its leases for ever, whereas one that exits is replaced.
            traceback.print_exception(error)
            os._exit(1)


def _raise_open_file_limit() -> None:
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (hard_limit if hard_limit > 0 else 10_240, hard_limit)
        )
