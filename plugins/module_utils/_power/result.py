"""The result of the module power_cap."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypedDict

from .._policy.settings.power import watts
from .limits import Outcome, PowerReport, report

if TYPE_CHECKING:
    from .._policy.types import ReasonRow


class UncappedRow(TypedDict):
    index: int
    uuid: str | None
    reason: str
    above_cap: bool
    needs_persistence: bool


class CapResult(PowerReport):
    power_cap: str | None
    until: str | None
    watts_shed: float
    uncapped: list[UncappedRow]
    still_capped: list[ReasonRow]
    below_minimum: bool
    notes: list[str]  # Those of the warnings that belong in a summary.


def cap_result(outcomes: list[Outcome], notes: list[str]) -> CapResult:
    """With no cap in force. A limit that the driver will forget has shed nothing."""
    shed = sum(one.before - one.after for one in outcomes if one.persistent or one.after > one.before)
    return {
        **report(outcomes, notes),
        "power_cap": None,
        "until": None,
        "watts_shed": watts(shed),
        "uncapped": [],
        "still_capped": [],
        "below_minimum": False,
        "notes": notes,
    }
