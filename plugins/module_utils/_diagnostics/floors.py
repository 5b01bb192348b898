"""The least speed of a sound GPU, from what its driver says of the hardware. None where it says too little."""

from __future__ import annotations

from typing import NamedTuple

from .._health.check import Problem
from .._health.findings import FAIL, NONE, REBOOT, WARN
from .request import SPEED_UNITS
from .results import Outcome

# Shares of the nominal rate. Each lies above a half, so that a halved link, bus or chip is caught.
LINK_SHARE, MEMORY_SHARE, COMPUTE_SHARE = 0.55, 0.6, 0.6
_GB_PER_LANE = {1: 0.25, 2: 0.5, 3: 0.985, 4: 1.969, 5: 3.938, 6: 7.563}
# Copies pass through the chip, so they slow down with it below these shares of its top clock.
_LINK_KNEE, _MEMORY_KNEE = 0.33, 0.7


class Clocks(NamedTuple):
    """In MHz, as read under load. So they hold the site's power limit, application clocks and clock locks."""

    sm: int | None
    top_sm: int | None
    memory: int | None

    def allowance(self, knee: float) -> float:
        return min(1.0, self.sm / (knee * self.top_sm)) if self.sm and self.top_sm else 1.0


def pcie_lane(generation: int | None, clocks: Clocks) -> float | None:
    """For one lane. How many there should be is known only when all like boards have been seen."""
    rate = _GB_PER_LANE.get(min(generation or 0, max(_GB_PER_LANE)))
    return rate and rate * LINK_SHARE * clocks.allowance(_LINK_KNEE)


def memory_bandwidth(bus_bits: int | None, clocks: Clocks, share: float) -> float | None:
    if not (bus_bits and clocks.memory):
        return None
    nominal = 2 * clocks.memory * bus_bits / 8 / 1000  # Two transfers in each cycle.
    return nominal * share * MEMORY_SHARE * clocks.allowance(_MEMORY_KNEE)


def peer(nvlinks: int, capability: tuple[int, int], clocks: Clocks) -> float | None:
    """Over PCIe there is none, since sound chipsets differ tenfold."""
    rate = 50 if capability >= (10, 0) else 14 if capability == (8, 6) else 25
    return nvlinks * rate * LINK_SHARE * clocks.allowance(_LINK_KNEE) or None


def compute(sms: int, capability: tuple[int, int], clocks: Clocks) -> float | None:
    lanes = 64 if capability <= (8, 0) else 128
    return clocks.sm and sms * lanes * 2 * clocks.sm / 1000 * COMPUTE_SHARE


def judged(test: str, outcome: Outcome, site_floor: float | None) -> Outcome:
    """Missing our floor warns, and missing the site's fails."""
    floor = outcome.floor if site_floor is None else site_floor
    outcome = outcome._replace(floor=None if outcome.value is None else floor)
    if outcome.value is None or floor is None or outcome.value >= floor:
        return outcome
    severity, whose = (WARN, "the") if site_floor is None else (FAIL, "the site's")
    message = f"It reached {outcome.value:.1f} {SPEED_UNITS[test]}, below {whose} floor of {floor:.1f}."
    return outcome.with_problems(Problem(severity, REBOOT if test in ("pcie", "peer") else NONE, message))


def judged_pcie(outcome: Outcome, site_floor: float | None, site_width: int | None, widest: int) -> Outcome:
    """The outcome's floor is for one lane. A floor that follows from the site's width is the site's."""
    width = site_width or widest
    outcome = outcome._replace(floor=outcome.floor * width if outcome.floor and width else None)
    if outcome.pcie_width and outcome.pcie_width < width:
        source = "min_pcie_width asks for" if site_width else "its model has had on this node"
        message = f"Under load its PCIe link is x{outcome.pcie_width}, not the x{width} that {source}."
        outcome = outcome.with_problems(Problem(FAIL if site_width else WARN, REBOOT, message))
    return judged("pcie", outcome, outcome.floor if site_floor is None and site_width else site_floor)
