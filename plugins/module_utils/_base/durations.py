"""Lengths of time, as people type and read them."""

from __future__ import annotations

import time
from typing import Any

from .errors import Invalid
from .values import number, quoted

DAY = 86400.0
_UNITS = {1: "s|secs?|seconds?", 60: "m|mins?|minutes?", 3600: "h|hrs?|hours?", 86400: "d|days?", 604800: "w|weeks?"}


def with_unit(raw: Any) -> float | None:
    """Seconds, or None for anything but a number with a unit."""
    for seconds, unit in _UNITS.items():
        amount = number(raw, unit)
        if amount is not None and number(raw) is None:
            return amount * seconds
    return None


def duration(raw: Any, where: str, least: float, most: float, unit: float = 1) -> float:
    """Seconds. A bare number counts in `unit`s."""
    bare = number(raw)
    seconds = with_unit(raw) if bare is None else bare * unit
    if seconds is None or not least <= seconds <= most:
        raise Invalid(
            f"{where} {quoted(raw)} is not allowed. Allowed: a number with s, m, h or d, "
            f"from {span(least)} to {span(most)}."
        )
    return seconds


def span(seconds: float) -> str:
    """A duration in the largest unit that it fills."""
    size, name = next((unit for unit in ((DAY, "d"), (3600, "h"), (60, "m")) if seconds >= unit[0]), (1, "s"))
    return f"{round(seconds / size, 1):g}{name}"


def timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
