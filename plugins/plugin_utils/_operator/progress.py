"""Waiting for work that goes from node to node, and so takes as long as the cluster is large."""

from __future__ import annotations

import time
from typing import Callable

from ...module_utils._base.polling import poll
from ...module_utils._base.values import listed
from .._kubernetes.cluster import ApiError, TimedOut

REPORT_SECONDS = 30
Report = Callable[[str], None]


def wait_while_progressing(what: str, obstacles: Callable[[], list[str]], seconds: int, report: Report) -> None:
    """Gives up when no obstacle has gone for that long. One that comes back, as in a crash loop, counts only once."""
    last: list[str] = []
    gone: set[str] = set()
    progress_at = reported_at = time.monotonic()
    reported: list[str] = []

    def look() -> list[str]:
        nonlocal last, progress_at, reported, reported_at
        try:
            found = obstacles()
        except ApiError as error:  # The toolkit restarts k3s and RKE2.
            if not error.transient:
                raise
            return [str(error), *last]
        if cleared := set(last) - set(found) - gone:
            gone.update(cleared)
            progress_at = time.monotonic()
        if found and found != reported and time.monotonic() - reported_at >= REPORT_SECONDS:
            report(f"Waiting for the GPU Operator: {listed(found, '; ', most=4)}.")
            reported, reported_at = found, time.monotonic()
        last = found
        return found

    def over(found: list[str]) -> bool:
        return not found or time.monotonic() - progress_at >= seconds

    if found := poll(look, over, float("inf"), longest_pause=10):
        message = f"After {seconds} seconds without progress, {what}: {listed(found, '; ')}."
        raise TimedOut(message, not_ready=found[:100])
