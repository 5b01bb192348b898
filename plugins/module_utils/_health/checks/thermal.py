"""Checks of what slows a GPU down: heat and power."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Iterator

from ..._base.errors import Unsupported
from ..._nvml import fields
from ..check import CannotTell, Check, Option, Problem, percentage, whole_number
from ..findings import FAIL, NONE, WARN
from .pcie import is_busy

if TYPE_CHECKING:
    from ..._nvml.gpu import Gpu
    from ..node import Node

MIN_MARGIN = Option("min_temperature_margin", 5, whole_number(most=100))
MAX_THERMAL_VIOLATION: Option[float] = Option("max_thermal_violation", 1, percentage)
MAX_POWER_VIOLATION: Option[float] = Option("max_power_violation", 90, percentage)

_CORE_SENSOR = 0
_SLOWDOWN_THRESHOLD, _SLOWDOWN_MARGIN_FIELD = 1, 194
_PLAUSIBLE_DEGREES = range(50, 150)
_HARDWARE, _SOFTWARE_THERMAL, _HARDWARE_THERMAL, _POWER_BRAKE = 0x8, 0x20, 0x40, 0x80
_SHORTEST_SPAN = 3600.0  # Or a few seconds would be a large share just after boot.
_NEAR_THE_LIMIT = 0.8


def temperature(node: Node, gpu: Gpu) -> Iterator[Problem]:
    try:
        margin, limit = gpu.call("GetMarginTemperature"), "maximum operating"
        beyond = _slowdown_margin(gpu) - margin if margin < 0 else 0
    except Unsupported:
        threshold = gpu.call("GetTemperatureThreshold", _SLOWDOWN_THRESHOLD)
        if threshold not in _PLAUSIBLE_DEGREES:
            raise CannotTell(
                "the board gives its limits as margins, which this driver or nvidia-ml-py cannot read"
            ) from None
        margin, limit = threshold - _newest(gpu, "GetTemperatureV", "GetTemperature", _CORE_SENSOR), "slowdown"
        beyond = -margin
    least = node.options[MIN_MARGIN]
    if beyond > 0:
        yield Problem(FAIL, NONE, f"it is {beyond} C above its slowdown temperature. Check the cooling.")
    elif margin < 0:
        yield Problem(WARN, NONE, f"it is {-margin} C above its {limit} temperature. Check the cooling.")
    elif margin < least:
        yield Problem(WARN, NONE, f"it is {margin} C from its {limit} temperature (limit {least}). Check the cooling.")


def _slowdown_margin(gpu: Gpu) -> int:
    """Where slowdown begins, a few degrees below a margin of 0. If the board does not say, `slowdown` sees it begin."""
    try:
        return fields.field(gpu, _SLOWDOWN_MARGIN_FIELD)
    except Unsupported:
        return -1000


def degrees_limit(gpu: Gpu, kind: int) -> int | None:
    limit = gpu.call_or_none("GetTemperatureThreshold", kind)
    return limit if limit in _PLAUSIBLE_DEGREES else None


def _newest(gpu: Gpu, call: str, deprecated: str, *args: int) -> int:
    try:
        return gpu.call(call, *args)
    except Unsupported:
        return gpu.call(deprecated, *args)


def slowdown(node: Node, gpu: Gpu) -> Iterator[Problem]:
    reasons = _newest(gpu, "GetCurrentClocksEventReasons", "GetCurrentClocksThrottleReasons")
    if reasons & _HARDWARE_THERMAL:
        yield Problem(FAIL, NONE, "heat has put it into hardware slowdown. Check the cooling.")
    elif reasons & _SOFTWARE_THERMAL:
        yield Problem(WARN, NONE, "the driver has lowered its clocks because of heat. Check the cooling.")
    if reasons & _POWER_BRAKE:
        yield Problem(FAIL, NONE, "the power brake has put it into hardware slowdown. Check the power supplies.")
    if reasons & (_HARDWARE | _HARDWARE_THERMAL | _POWER_BRAKE) == _HARDWARE:
        # nvml.h says that this bit alone also shows for a moment while clocks change.
        yield Problem(
            WARN, NONE, "it is in hardware slowdown. If that lasts, check the power supplies and the cooling."
        )


def thermal_violation(node: Node, gpu: Gpu) -> Iterator[Problem]:
    try:
        total = fields.field(gpu, fields.THERMAL_VIOLATION)
    except Unsupported:
        if not fields.has_slowdown_fields(gpu):
            raise
        total = max(fields.field(gpu, number) for number in fields.THERMAL_SLOWDOWNS)
    # The total starts with the driver, so its share of the time since boot never overstates.
    yield from _violation(total, time.monotonic(), node.options[MAX_THERMAL_VIOLATION], "heat")


def power_violation(node: Node, gpu: Gpu) -> Iterator[Problem]:
    total, now = fields.field(gpu, fields.POWER_VIOLATION), time.monotonic()
    notes, key = node.observations.notes, f"idle {gpu.uuid}"
    # The counter also runs on an idle board that is far below its limit, so it counts only from the last such reading.
    # Without one, the time before is held against a board only if it is at its limit.
    if not (key in notes and is_busy(gpu)) and not _is_at_its_limit(gpu):
        notes[key] = [now, total]
        return
    since, before = notes.get(key, (0, 0))
    held = total - before if total >= before else total
    for problem in _violation(held, now - since, node.options[MAX_POWER_VIOLATION], "its power limit"):
        if gpu.call("GetPowerManagementLimit") < gpu.call("GetPowerManagementDefaultLimit"):
            raise CannotTell("the power limit is set below the default, so it is meant to hold the clocks down")
        yield problem


def _is_at_its_limit(gpu: Gpu) -> bool:
    """This also works under MIG, which hides the utilisation."""
    draw, limit = gpu.call_or_none("GetPowerUsage"), gpu.call_or_none("GetEnforcedPowerLimit")
    return bool(draw and limit and draw >= _NEAR_THE_LIMIT * limit)


def _violation(nanoseconds: int, span: float, most: float, cause: str) -> Iterator[Problem]:
    seconds = nanoseconds / 1e9
    share = min(100.0, 100 * seconds / max(span, _SHORTEST_SPAN))
    if share > most:
        text = f"{cause} has held its clocks down for {seconds:.0f} s, {share:.1f}% of the time (limit {most:g}%)."
        yield Problem(WARN, NONE, text)


CHECKS = (
    Check("temperature", on_gpu=[temperature], options=[MIN_MARGIN], advisory=False),
    Check("slowdown", on_gpu=[slowdown], advisory=False),
    Check("thermal_violation", on_gpu=[thermal_violation], options=[MAX_THERMAL_VIOLATION], advisory=False),
    Check("power_violation", on_gpu=[power_violation], options=[MAX_POWER_VIOLATION], advisory=False),
)
