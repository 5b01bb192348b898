"""Waiting for something that gives no signal."""

from __future__ import annotations

import time
from typing import Callable, TypeVar

T = TypeVar("T")


def poll(look: Callable[[], T], done: Callable[[T], object], seconds: float, longest_pause: float = 2) -> T:
    """Looks until done or out of time, at least once, and returns what it saw last."""
    deadline = time.monotonic() + seconds
    pause = min(0.2, longest_pause)
    while True:
        seen = look()
        left = deadline - time.monotonic()
        if done(seen) or left <= 0:
            return seen
        time.sleep(min(pause, left))
        pause = min(pause * 1.5, longest_pause)
