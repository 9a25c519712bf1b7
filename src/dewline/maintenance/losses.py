"""The result of a verification that a repair acts on."""

from msgspec import Struct


class Losses(Struct):
    """The lost data, whose references a repair must delete."""

    captures: list[int] = []
    versions: list[int] = []
    pages: list[int] = []  # indexed, but without a copy
    sizes: dict[int, int] = {}  # The remaining size of each damaged file, by file id.
    derived: bool = False
