"""The values that describe a browser's requests and their responses."""

from enum import IntEnum

from msgspec import Struct


class RenderHint(IntEnum):
    """Which HTML responses a spider returns for rendering. Each value includes the lower ones."""

    NEVER = 0
    SHELL = 1  # pages that are empty without scripts
    SHORT_PAGE = 2  # pages with little text and a sign of client-side rendering
    ANY_PAGE = 3  # pages of any length with such a sign
    ALWAYS = 4  # pages with a script


class ResourceRequest(Struct, frozen=True, omit_defaults=True):
    """A request that a page makes. It is stored, by field name, as a dependency of the page."""

    url: str
    headers: tuple[tuple[str, str], ...] = ()
    body: bytes | None = None  # set for a POST
    is_static: bool = False  # a script or a style sheet


class Resource(Struct, array_like=True, gc=False):
    """A response as the browser gets it: decompressed, and without cookies."""

    status: int
    headers: list[tuple[str, str]]
    body: bytes
