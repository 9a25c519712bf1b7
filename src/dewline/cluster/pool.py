"""The URL server's pool of spiders that run as actors on a Ray cluster."""

import asyncio
from collections import defaultdict
from pathlib import Path

import msgspec

from dewline.cluster import spider_protocol
from dewline.cluster.driver_process import DriverProcess
from dewline.errors import ClusterError
from dewline.ipc.channel import Channel
from dewline.model.messages import Message, SpiderCommand
from dewline.model.settings import Settings
from dewline.spider.pool import SpiderListener

FILE_SETTINGS = ("ca_bundle", "signing_key")
_encode = msgspec.msgpack.Encoder().encode
_decode_event = msgspec.msgpack.Decoder(spider_protocol.SupervisorEvent).decode
_decode_messages = msgspec.msgpack.Decoder(list[Message]).decode


class RayPool:
    def __init__(self, settings: Settings) -> None:
        assert settings.ray
        self._settings = settings
        self._driver = DriverProcess("spider_supervisor", settings.ray)
        self._receive_task: asyncio.Task[None] | None = None
        self._channel: Channel | None = None
        self._generation = 0  # one lasts from `ensure_started` to `close`
        self._is_started = False
        self._nodes: dict[str, str] = {}  # node name, by the name of each spider of this generation
        self._pending_commands: defaultdict[str, list[bytes]] = defaultdict(list)

    def ensure_started(self, listener: SpiderListener) -> None:
        if not self._is_started:
            self._generation, self._is_started = self._generation + 1, True
            self._receive_task = self._receive_task or asyncio.create_task(
                self._receive_events(listener)
            )
            self._send_start_command()

    def send(self, spider: str, command: SpiderCommand) -> None:
        if not self._pending_commands:
            asyncio.get_running_loop().call_soon(self._forward_commands)
        self._pending_commands[spider].append(_encode(command))

    def kill_spider(self, spider: str) -> None:
        self._send_command(spider_protocol.KillSpider(spider))

    def get_node_name(self, spider: str) -> str:
        return self._nodes[spider]

    def close(self) -> None:
        """Stop the spiders. Once the event loop has stopped, stop the driver process too."""
        self._is_started = False
        self._nodes.clear()
        if self._receive_task and not self._receive_task.done():
            self._send_command(spider_protocol.StopSpiders())
        elif not (self._receive_task and self._receive_task.get_loop().is_running()):
            self._driver.close()

    def _send_start_command(self) -> None:
        if self._channel and self._is_started:
            paths = {name: getattr(self._settings, name) for name in FILE_SETTINGS}
            files = {name: Path(p).expanduser().read_bytes() for name, p in paths.items() if p}
            self._send_command(
                spider_protocol.StartSpiders(
                    self._generation, spider_protocol.SpiderConfig(self._settings, files)
                )
            )

    def _forward_commands(self) -> None:
        self._send_command(spider_protocol.ForwardCommands(self._pending_commands))
        self._pending_commands.clear()

    def _send_command(self, command: spider_protocol.SupervisorCommand) -> None:
        if self._channel:
            self._channel.send(_encode(command))

    async def _receive_events(self, listener: SpiderListener) -> None:
        channel = self._channel = await Channel.open(self._driver.socket.dup())
        try:
            self._send_start_command()
            while event := await channel.receive():
                self._handle_event(_decode_event(event), listener)
                await asyncio.sleep(0)  # a stream of results must not delay new leases
            raise ClusterError(
                f"The Ray cluster at {self._driver.address} is gone, or this machine has left it. "
                "Nothing stored is lost: run again to resume."
            )
        except Exception as error:
            listener.abort(error)
        finally:
            channel.close()

    def _handle_event(
        self, event: spider_protocol.SupervisorEvent, listener: SpiderListener
    ) -> None:
        match event:
            case spider_protocol.SpiderMessages(spider, messages) if spider in self._nodes:
                listener.on_messages(spider, _decode_messages(messages))
            case spider_protocol.SpiderStarted(spider, node, generation) if (
                self._is_started and generation == self._generation
            ):
                self._nodes[spider] = node
            case spider_protocol.SpiderLost(spider, is_dead) if (
                self._nodes.pop(spider, None) is not None
            ):
                listener.on_spider_lost(spider, is_dead=is_dead)
            case spider_protocol.SupervisorFailed(reason):
                raise ClusterError(reason)
