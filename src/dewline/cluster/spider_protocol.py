"""Messages between the URL server and the spider supervisor.

Spider commands and their results pass through the supervisor as bytes, which it never decodes.
"""

from msgspec import Struct

from dewline.model.settings import Settings


class SpiderConfig(Struct):
    """The settings and files that a spider needs, because nodes share no file system."""

    settings: Settings
    files: dict[str, bytes]  # file content, by the name of the setting that holds its path


class StartSpiders(Struct, array_like=True, tag=0):
    """Keep spiders running on every node until `StopSpiders`."""

    generation: int
    config: SpiderConfig


class ForwardCommands(Struct, array_like=True, tag=1, gc=False):
    commands: dict[str, list[bytes]]  # by spider name


class KillSpider(Struct, array_like=True, tag=2):
    spider: str


class StopSpiders(Struct, array_like=True, tag=3):
    pass


class SpiderStarted(Struct, array_like=True, tag=0):
    spider: str
    node: str
    generation: int


class SpiderMessages(Struct, array_like=True, tag=1, gc=False):
    spider: str
    messages: memoryview


class SpiderLost(Struct, array_like=True, tag=2):
    spider: str
    is_dead: bool


class SupervisorFailed(Struct, array_like=True, tag=3):
    reason: str


SupervisorCommand = StartSpiders | ForwardCommands | KillSpider | StopSpiders
SupervisorEvent = SpiderStarted | SpiderMessages | SpiderLost | SupervisorFailed
