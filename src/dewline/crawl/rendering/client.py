"""Sends pages to the spiders that run a browser: one spider on each node."""

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from dewline.model.messages import Message, RenderRequest, RenderResult, ResourceCall, ResourceReply
from dewline.model.rendering import Resource, ResourceRequest
from dewline.spider.pool import SpiderPool

# Called with a page's request and the function that takes its response, or None for a refusal.
type ServeResource = Callable[[ResourceRequest, Callable[[Resource | None], None]], None]


class _PendingRender(NamedTuple):
    spider: str
    serve_resource: ServeResource
    result: asyncio.Future[RenderResult | None]


class RenderClient:
    def __init__(self, pool: SpiderPool) -> None:
        self._pool = pool
        self._nodes: dict[str, str] = {}  # by spider, oldest first
        self._pending: dict[int, _PendingRender] = {}  # by page ID

    async def render_page(
        self, request: RenderRequest, serve_resource: ServeResource
    ) -> RenderResult | None:
        """Return the result of `request`, or None if its spider was lost."""
        spiders = {node: spider for spider, node in reversed(self._nodes.items())}.values()
        loads = Counter(pending.spider for pending in self._pending.values())
        if (spider := min(spiders, key=loads.__getitem__, default=None)) is None:
            return None
        pending = _PendingRender(spider, serve_resource, asyncio.get_running_loop().create_future())
        self._pending[request.page.id] = pending
        try:
            self._pool.send(spider, request)
            return await pending.result
        finally:
            del self._pending[request.page.id]

    def on_messages(self, spider: str, messages: list[Message]) -> None:
        if spider not in self._nodes:
            self._nodes[spider] = self._pool.get_node_name(spider)
        for message in messages if self._pending else ():
            if isinstance(message, ResourceCall):
                self._serve_call(spider, message)
            elif isinstance(message, RenderResult):
                pending = self._pending.get(message.result.request_id)
                if pending and pending.spider == spider and not pending.result.done():
                    pending.result.set_result(message)

    def remove_spider(self, spider: str) -> None:
        self._nodes.pop(spider, None)
        for pending in self._pending.values():
            if pending.spider == spider and not pending.result.done():
                pending.result.set_result(None)

    def remove_all_spiders(self) -> None:
        for spider in list(self._nodes):
            self.remove_spider(spider)

    def _serve_call(self, spider: str, call: ResourceCall) -> None:
        def send_reply(resource: Resource | None) -> None:
            if spider in self._nodes:
                self._pool.send(spider, ResourceReply(call.id, resource))

        if pending := self._pending.get(call.page_id):
            pending.serve_resource(call.request, send_reply)
        else:
            send_reply(None)
