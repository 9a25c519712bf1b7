"""SVG path data for small charts, which templates render without JavaScript."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from math import floor, log10

WIDTH = HEIGHT = 100


def build_line_path(values: Sequence[float], axis_maximum: float) -> str:
    """Return a line through evenly spaced `values`. A single value gives a horizontal line."""
    values = [*values, *values] if len(values) == 1 else values
    step = WIDTH / max(len(values) - 1, 1)
    points = (
        f"{n * step:.1f} {_scale_y(value, axis_maximum):.1f}" for n, value in enumerate(values)
    )
    return "M" + "L".join(points)


def build_area_path(values: Sequence[float], axis_maximum: float) -> str:
    return f"{build_line_path(values, axis_maximum)}V{HEIGHT}H0Z"


def build_bar_path(values: Sequence[float], axis_maximum: float, min_height: float = 0.0) -> str:
    """Return one bar per value. `min_height` is the height of a bar for zero."""
    step = WIDTH / max(len(values), 1)
    heights = (min(_scale_y(value, axis_maximum), HEIGHT - min_height) for value in values)
    return "".join(
        f"M{(n + 0.12) * step:.2f} {HEIGHT}V{height:.1f}h{0.76 * step:.2f}V{HEIGHT}Z"
        for n, height in enumerate(heights)
        if height < HEIGHT
    )


def stack_layers(layers: Sequence[Sequence[int]]) -> list[list[int]]:
    """Return cumulative `layers`: each is the sum of itself and those before it."""
    columns = (accumulate(column) for column in zip(*layers, strict=True))
    return [list(layer) for layer in zip(*columns, strict=True)]


def resample_totals(days: Sequence[datetime], totals: Sequence[int]) -> list[int]:
    """Resample the running `totals`, known on `days`, at even intervals starting from 0."""
    steps = min((days[-1] - days[0]).days, WIDTH)
    sample_times = (days[0] + (days[-1] - days[0]) * (n / steps) for n in range(steps))
    return [
        0,
        *(totals[bisect_right(days, sample_time) - 1] for sample_time in sample_times),
        totals[-1],
    ]


def compute_axis_maximum(values: Sequence[float]) -> int:
    """Return the smallest round number that is not less than any of `values`."""
    maximum = max([1, *values])
    unit: int = 10 ** floor(log10(maximum))
    return next(unit * factor for factor in (1, 2, 3, 4, 5, 6, 8, 10) if unit * factor >= maximum)


def _scale_y(value: float, axis_maximum: float) -> float:
    return HEIGHT * (1 - value / (axis_maximum or 1))
