"""The sums of limits and of measured draw, over hosts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterable

from .budgets import show_watts

if TYPE_CHECKING:
    from ...module_utils._power.limits import Figures


def total(hosts: Iterable[Figures]) -> Figures:
    found = list(hosts)
    # Only where both are known, or the two sums would be of different hosts.
    measured = [host for host in found if host["draw_before"] is not None and host["draw_after"] is not None]
    return {
        "limit_before": sum(host["limit_before"] for host in found),
        "limit_after": sum(host["limit_after"] for host in found),
        "draw_before": _sum([host["draw_before"] for host in measured or found]),
        "draw_after": _sum([host["draw_after"] for host in measured]),
    }


def _sum(draws: list[float | None]) -> float | None:
    known = [draw for draw in draws if draw is not None]
    return sum(known) if known else None


def describe(figures: Figures) -> str:
    text = (
        f"Sum of the limits: {show_watts(figures['limit_before'])} before, {show_watts(figures['limit_after'])} after."
    )
    before, after = figures["draw_before"], figures["draw_after"]
    if before is None:
        return f"{text} No GPU tells its draw."
    return f"{text} Measured draw: {show_watts(before)} before" + (
        "." if after is None else f", {show_watts(after)} after."
    )
