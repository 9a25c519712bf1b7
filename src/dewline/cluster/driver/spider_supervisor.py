"""Runs spider actors on every node, and relays commands to them and their messages back.

Ray neither restarts a spider nor retries a call. A spider that fails one call is replaced under a
new name, so that no lease or fetch result is lost unnoticed.
"""

import asyncio
import logging
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any

import msgspec
import ray
import uvloop
from ray.exceptions import RayError

from dewline.cluster import spider_protocol
from dewline.cluster.driver.nodes import NO_CPU_MESSAGE, Node, list_worker_nodes, summarize_error
from dewline.cluster.driver.spider_actor import SpiderActor
from dewline.ipc.channel import Channel

NODE_POLL_INTERVAL = 2.0  # seconds between polls of the node list
MAX_START_FAILURES = 3
PROCESS_EXIT_TIMEOUT = 2.0
NODE_PROBE_TIMEOUT = 6.0

_log = logging.getLogger(__name__)
_spider_numbers = count(1)
_spider_actor_class: Any = ray.remote(SpiderActor)

SendEvent = Callable[[spider_protocol.SupervisorEvent], None]


def serve(parent: socket.socket) -> None:
    # `uvloop.run` would join threads that may be blocked on a head node that is gone.
    uvloop.new_event_loop().run_until_complete(_handle_commands(parent))


async def _handle_commands(parent: socket.socket) -> None:
    channel = await Channel.open(parent)
    encode, decode = (
        msgspec.msgpack.Encoder().encode,
        msgspec.msgpack.Decoder(spider_protocol.SupervisorCommand).decode,
    )
    proxies: dict[str, SpiderProxy] = {}
    supervisor_task: asyncio.Task[None] | None = None
    async with asyncio.TaskGroup() as tasks:
        while message := await channel.receive():
            match decode(message):
                case spider_protocol.ForwardCommands(commands):
                    for name in commands.keys() & proxies.keys():
                        proxies[name].queue_commands(commands[name])
                case spider_protocol.KillSpider(name) if name in proxies:
                    proxies[name].stop()
                case spider_protocol.StartSpiders() as start_command:
                    supervisor = SpiderSupervisor(
                        start_command, proxies, lambda event: channel.send(encode(event))
                    )
                    supervisor_task = tasks.create_task(supervisor.run())
                case spider_protocol.StopSpiders() if supervisor_task:
                    supervisor_task.cancel()
        if supervisor_task:
            supervisor_task.cancel()


class SpiderProxy:
    """The driver's handle on one spider actor."""

    def __init__(self, node: Node) -> None:
        self.name = f"spider-{next(_spider_numbers)}"
        self.actor = _spider_actor_class.options(**node.placement_options).remote()
        self._commands: list[bytes] = []
        self._commands_queued, self._stop_requested = asyncio.Event(), asyncio.Event()

    def queue_commands(self, commands: list[bytes]) -> None:
        self._commands += commands
        self._commands_queued.set()

    def stop(self) -> None:
        self._stop_requested.set()

    async def relay_messages(self, send_event: SendEvent) -> None:
        """Relay in both directions until `stop` is called or an actor call fails."""
        try:
            async with asyncio.TaskGroup() as tasks:
                relay_tasks = (
                    tasks.create_task(self._forward_commands()),
                    tasks.create_task(self._forward_messages(send_event)),
                )
                await self._stop_requested.wait()
                for relay_task in relay_tasks:
                    relay_task.cancel()
        except* RayError:
            pass

    async def _forward_commands(self) -> None:
        while await self._commands_queued.wait():
            self._commands_queued.clear()
            commands, self._commands = self._commands, []
            await self.actor.handle_commands.remote(commands)

    async def _forward_messages(self, send_event: SendEvent) -> None:
        while True:
            send_event(
                spider_protocol.SpiderMessages(
                    self.name, await self.actor.collect_messages.remote()
                )
            )


class SpiderSupervisor:
    """Keeps the configured number of spider actors running on each node."""

    def __init__(
        self,
        start_command: spider_protocol.StartSpiders,
        proxies: dict[str, SpiderProxy],
        send_event: SendEvent,
    ) -> None:
        self._start_command, self._proxies, self._send_event = start_command, proxies, send_event
        self._node_tasks: dict[Node, asyncio.Task[None]] = {}
        self._node_errors: dict[Node, str] = {}
        self._has_started_spider = False

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            has_no_node = False
            while True:
                nodes = await asyncio.to_thread(list_worker_nodes)
                for node in nodes:
                    if node not in self._node_tasks:
                        self._node_tasks[node] = tasks.create_task(self._supervise_node(node))
                for node in self._node_tasks.keys() - nodes:
                    del self._node_tasks[node]  # its spiders exit by themselves
                    _log.warning("Node %s has left the cluster.", node.name)
                had_no_node, has_no_node = (
                    has_no_node,
                    all(node in self._node_errors for node in nodes),
                )
                if has_no_node and not had_no_node:
                    self._report_no_usable_node(
                        "; ".join(self._node_errors[node] for node in nodes) or NO_CPU_MESSAGE
                    )
                await asyncio.sleep(NODE_POLL_INTERVAL)

    def _report_no_usable_node(self, error_message: str) -> None:
        if self._has_started_spider or self._start_command.generation > 1:
            _log.warning("Waiting for a node that can run spiders: %s.", error_message)
        else:
            self._send_event(
                spider_protocol.SupervisorFailed(
                    f"No node of the cluster can run spiders: {error_message}."
                )
            )

    async def _supervise_node(self, node: Node) -> None:
        while node in self._node_tasks:
            try:
                error_message = node.check_version(await node.request_version())
            except RayError:  # unreachable, and Ray has not yet declared it dead
                await asyncio.sleep(NODE_POLL_INTERVAL)
                continue
            if error_message is None:
                spider_count = self._start_command.config.settings.workers or node.cpu_count
                error_message, *_ = await asyncio.gather(
                    *(self._supervise_spider(node) for _ in range(spider_count))
                )
            if error_message:
                self._node_errors[node] = error_message
                if len(self._node_tasks) > 1:
                    _log.warning("A node is left out: %s.", error_message)
            return

    async def _supervise_spider(self, node: Node) -> str | None:
        """Restart a spider while `node` exists. Return an error message if none can start on it."""
        start_failure_count = 0
        while node in self._node_tasks:
            proxy = SpiderProxy(node)
            try:
                pid = await proxy.actor.start.remote(self._start_command.config)
            except RayError as error:
                start_failure_count += await _is_node_reachable(node)
                if start_failure_count >= MAX_START_FAILURES:
                    return f"spiders cannot start on node {node.name} ({summarize_error(error)})"
                await asyncio.sleep(NODE_POLL_INTERVAL)
            else:
                start_failure_count = 0
                await self._run_spider(proxy, node, pid)
        return None

    async def _run_spider(self, proxy: SpiderProxy, node: Node, pid: int) -> None:
        self._has_started_spider, self._proxies[proxy.name] = True, proxy
        self._send_event(
            spider_protocol.SpiderStarted(proxy.name, node.name, self._start_command.generation)
        )
        try:
            await proxy.relay_messages(self._send_event)
        finally:
            del self._proxies[proxy.name]
            # ray.kill blocks on the head node, which must not delay other spiders.
            asyncio.get_running_loop().run_in_executor(None, ray.kill, proxy.actor)
        is_dead = await _has_process_exited(node, pid)
        self._send_event(spider_protocol.SpiderLost(proxy.name, is_dead))
        description = "has died" if is_dead else "is out of reach"
        _log.warning("A spider on node %s %s; its work goes to others.", node.name, description)


async def _is_node_reachable(node: Node) -> bool:
    with suppress(RayError, TimeoutError):
        await asyncio.wait_for(node.request_version(), NODE_PROBE_TIMEOUT)
        return True
    return False


async def _has_process_exited(node: Node, pid: int) -> bool:
    """Ask `node` whether `pid` has exited; Ray reports a partitioned actor as dead too."""
    with suppress(RayError, TimeoutError):
        return bool(
            await asyncio.wait_for(node.run_task(_wait_for_process_exit, pid), NODE_PROBE_TIMEOUT)
        )
    return False


def _wait_for_process_exit(pid: int) -> bool:
    deadline = time.monotonic() + PROCESS_EXIT_TIMEOUT
    while time.monotonic() < deadline:
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return True
        time.sleep(0.05)
    return False
