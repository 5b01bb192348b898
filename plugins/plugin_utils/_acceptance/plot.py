"""Lays out the histogram of one spread. Its size does not grow with the fleet."""

from __future__ import annotations

import collections
import math
from typing import NamedTuple

from . import outliers
from .outliers import LIKE_BOARDS, Spread

WIDTH, MARGIN, BASE, TALLEST = 460, 24, 70, 52
BINS = 60
MOST_NAMED = 5
LINE = 15


class Bar(NamedTuple):
    x: float
    height: float
    boards: int
    is_slow: bool


class Label(NamedTuple):
    x: float
    y: float
    text: str


class Plot(NamedTuple):
    spread: Spread
    unit: str
    bars: list[Bar]
    bar_width: float
    # The median and the tolerance, by their place on the axis.
    median: float
    threshold: float
    ends: tuple[float, float]
    labels: list[Label]
    unnamed: int
    height: float


def plot(spread: Spread, tolerance: float) -> Plot:
    values, median = [figure.value for figure in spread.figures], spread.median
    threshold = median * (1 - tolerance / 100)
    low, high = max(min(*values, median * (1 - tolerance / 50)), 0), max(*values, median * (1 + tolerance / 100), 1)
    width = (WIDTH - 2 * MARGIN) / BINS

    def place(value: float) -> float:
        """The middle of its bar."""
        return round(MARGIN + width * (min(int(BINS * (value - low) / (high - low)), BINS - 1) + 0.5), 1)

    counts = collections.Counter((place(value), value < threshold) for value in values)
    most = max(counts.values())
    # By the square root, so that one board shows beside a thousand.
    bars = [
        Bar(x, round(max(4, TALLEST * math.sqrt(count / most)), 1), count, is_slow)
        for (x, is_slow), count in sorted(counts.items(), key=lambda item: item[0][1])
    ]
    slow = [(host, one) for host, one in outliers.find(spread, tolerance) if one["against"] == LIKE_BOARDS]
    named = sorted(slow, key=lambda item: item[1]["value"])[:MOST_NAMED]
    # The slowest has the lowest line, so that no text crosses another's pointer.
    labels = [
        Label(
            place(one["value"]), BASE + LINE * (line + 2), f"{host} GPU {one['index']}, \N{MINUS SIGN}{one['below']}%"
        )
        for line, (host, one) in enumerate(reversed(named))
    ]
    return Plot(
        spread=spread,
        unit=spread.figures[0].result["unit"] or "",
        bars=bars,
        bar_width=round(width - 1, 1),
        median=place(median),
        threshold=place(threshold),
        ends=(low, high),
        labels=labels,
        unnamed=len(slow) - len(named),
        height=BASE + LINE * (len(labels) + 1.5),
    )
