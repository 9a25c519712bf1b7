"""A Ray actor that wraps a spider."""

import asyncio
import gc
import os
import tempfile
from pathlib import Path

import msgspec

from dewline.cluster.spider_protocol import SpiderConfig
from dewline.model.messages import Message, SpiderCommand

_encode = msgspec.msgpack.Encoder().encode
_decode_command = msgspec.msgpack.Decoder(SpiderCommand).decode


class SpiderActor:
    async def start(self, config: SpiderConfig) -> int:
        """Create the spider and return the actor's process ID."""
        from dewline.spider.spider import (
            Spider,  # imported here because the driver does not need it
        )

        self._outbox: list[Message] = []
        self._has_messages = asyncio.Event()
        # The spider reads these files in its constructor, so no key stays on the node's disk.
        with tempfile.TemporaryDirectory() as directory:
            paths = {name: str(Path(directory, name)) for name in config.files}
            for name, path in paths.items():
                Path(path).write_bytes(config.files[name])
            self._spider = Spider(
                msgspec.structs.replace(config.settings, **paths), self._queue_messages
            )
        gc.freeze()
        gc.set_threshold(20_000)
        return os.getpid()

    async def handle_commands(self, commands: list[bytes]) -> None:
        for command in commands:
            self._spider.handle_command(_decode_command(command))

    async def collect_messages(self) -> bytes:
        """Wait for messages and return all that are queued, encoded as one batch."""
        await self._has_messages.wait()
        self._has_messages.clear()
        messages, self._outbox = self._outbox, []
        return _encode(messages)

    def _queue_messages(self, messages: list[Message]) -> None:
        self._outbox += messages
        self._has_messages.set()
