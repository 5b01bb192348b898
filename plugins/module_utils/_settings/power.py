"""The power limit. Users speak of watts, and NVML of milliwatts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from .._errors import Invalid
from .._text import number, shown, word
from .base import Seen, Setting

if TYPE_CHECKING:
    from .._gpu import Gpu

# No board draws this many watts, so such a figure is milliwatts.
IMPLAUSIBLE_WATTS = 10_000


def watts(milliwatts: int) -> float:
    return milliwatts // 1000 if milliwatts % 1000 == 0 else milliwatts / 1000


class PowerWish(NamedTuple):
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


def parse_power(raw: Any, what: str) -> PowerWish:
    if word(raw) in ("min", "max", "default"):
        return PowerWish(word(raw))
    for unit, pattern in (("W", "w|watts?"), ("%", "%")):
        amount = number(raw, pattern)
        if amount is not None:
            return PowerWish(unit, amount)
    raise Invalid(
        f'{what} {shown(raw)} is not a power. Allowed: watts (300, "300 W"), a share of the default limit ("80%"), '
        "min, max, default."
    )


class PowerLimit(Setting[int]):
    name = "power_limit"

    def parse(self, raw: Any) -> PowerWish:
        return parse_power(raw, self.name)

    def read(self, gpu: Gpu) -> int:
        # Not the enforced limit, which includes caps set out of band.
        return gpu.call("GetPowerManagementLimit")

    def limits(self, gpu: Gpu) -> dict[str, int]:
        low, high = gpu.call("GetPowerManagementLimitConstraints")
        return {"min": low, "max": high, "default": gpu.call("GetPowerManagementDefaultLimit")}

    def resolve(self, wish: PowerWish, seen: Seen) -> int:
        low, high = seen.limits["min"], seen.limits["max"]
        value = wish.milliwatts(seen.limits)
        if low <= value <= high:
            return value
        asked = f"{wish} ({watts(value)} W)" if wish.unit == "%" else wish
        hint = ""
        if wish.unit == "W" and wish.amount >= IMPLAUSIBLE_WATTS:
            hint = f" The unit is watts, not milliwatts: did you mean {wish.amount / 1000:.12g}?"
        raise Invalid(f"power_limit {asked} is outside {watts(low)}-{watts(high)} W.{hint}")

    def write(self, gpu: Gpu, value: int) -> None:
        gpu.call("SetPowerManagementLimit", value)

    def show(self, value: int) -> float:
        return watts(value)

    def show_limits(self, limits: dict[str, int]) -> dict[str, float]:
        return {name: watts(value) for name, value in limits.items()}


def ceiling(cap: PowerWish, seen: Seen) -> int:
    """The most that an emergency cap allows this board. It stops at the board's minimum."""
    return max(cap.milliwatts(seen.limits), seen.limits["min"])
