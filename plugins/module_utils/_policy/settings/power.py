"""The power limit. Users speak of watts, and NVML of milliwatts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from ..._base.errors import Invalid
from ..._base.values import as_keyword, number, quoted
from .base import Reading, Setting

if TYPE_CHECKING:
    from ..._nvml.gpu import Gpu

# No board draws this many watts, so such a figure is milliwatts.
IMPLAUSIBLE_WATTS = 10_000


def watts(milliwatts: int) -> float:
    return milliwatts // 1000 if milliwatts % 1000 == 0 else milliwatts / 1000


class DesiredPower(NamedTuple):
    unit: str  # W, %, min, max or default
    amount: float = 0

    def milliwatts(self, limits: dict[str, int]) -> int:
        if self.unit == "W":
            return round(min(self.amount, 1e12) * 1000)
        if self.unit == "%":
            return round(limits["default"] * min(self.amount, 1e12) / 100)
        return limits[self.unit]

    def __str__(self) -> str:
        return {"W": f"{self.amount:.12g} W", "%": f"{self.amount:.12g}%"}.get(self.unit, self.unit)


def parse_power(raw: Any, what: str) -> DesiredPower:
    if as_keyword(raw) in ("min", "max", "default"):
        return DesiredPower(as_keyword(raw))
    for unit, pattern in (("W", "w|watts?"), ("%", "%")):
        amount = number(raw, pattern)
        if amount is not None:
            return DesiredPower(unit, amount)
    raise Invalid(
        f'{what} {quoted(raw)} is not a power. Allowed: watts (300, "300 W"), a share of the default limit ("80%"), '
        "min, max, default."
    )


class PowerLimit(Setting[int]):
    name = "power_limit"

    def parse(self, raw: Any) -> DesiredPower:
        return parse_power(raw, self.name)

    def read(self, gpu: Gpu) -> int:
        # Not the enforced limit, which includes caps set out of band.
        return gpu.call("GetPowerManagementLimit")

    def limits(self, gpu: Gpu) -> dict[str, int]:
        low, high = gpu.call("GetPowerManagementLimitConstraints")
        return {"min": low, "max": high, "default": gpu.call("GetPowerManagementDefaultLimit")}

    def resolve(self, desired: DesiredPower, reading: Reading) -> int:
        low, high = reading.limits["min"], reading.limits["max"]
        value = desired.milliwatts(reading.limits)
        if low <= value <= high:
            return value
        asked = f"{desired} ({watts(value)} W)" if desired.unit == "%" else desired
        hint = ""
        if desired.unit == "W" and desired.amount >= IMPLAUSIBLE_WATTS:
            hint = f" The unit is watts, not milliwatts: did you mean {desired.amount / 1000:.12g}?"
        raise Invalid(f"power_limit {asked} is outside {watts(low)}-{watts(high)} W.{hint}")

    def write(self, gpu: Gpu, value: int) -> None:
        gpu.call("SetPowerManagementLimit", value)

    def show(self, value: int) -> float:
        return watts(value)

    def show_limits(self, limits: dict[str, int]) -> dict[str, float]:
        return {name: watts(value) for name, value in limits.items()}


POWER_LIMIT = PowerLimit()


def ceiling(cap: DesiredPower, reading: Reading) -> int:
    """The most that an emergency cap allows this board. It stops at the board's minimum."""
    return max(cap.milliwatts(reading.limits), reading.limits["min"])
