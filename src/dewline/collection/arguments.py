"""The flexible argument types of the facade, and their conversion."""

import os
from collections.abc import Iterable
from datetime import timedelta

Strings = str | Iterable[str]
File = str | os.PathLike[str]
Seeds = File | bytes | Iterable[File | bytes]  # seed lists, as paths or as content
Locations = File | Iterable[File]  # URLs or directories
Duration = str | float | timedelta


def to_tuple(values: Strings) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(values)


def to_patterns(patterns: Strings | None) -> tuple[str, ...] | None:
    """Drop empty patterns, so that `--exclude ''` clears the list. None leaves it unchanged."""
    return None if patterns is None else tuple(filter(None, to_tuple(patterns)))


def to_seed_lists(seeds: Seeds) -> list[File | bytes]:
    return [seeds] if isinstance(seeds, str | bytes | os.PathLike) else list(seeds)


def to_locations(values: Locations) -> list[str]:
    """Convert each path to a string that cannot be taken for a host name."""
    items = [values] if isinstance(values, str | os.PathLike) else values
    return [item if isinstance(item, str) else os.path.abspath(item) for item in items]  # noqa: PTH100
